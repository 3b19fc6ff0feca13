"""Inductive training, and edge features."""

import numpy as np
import pandas as pd
import pytest

from gnnauto import GATClassifier, Graph


def _with_other_future(data, first, featureless=False):
    """Two graphs that differ in all that touches the nodes from `first` on."""
    random, graphs = np.random.default_rng(1), []
    past = (data.edges < first).all(axis=1)
    for scale in (1, 1000):
        frame = pd.DataFrame(data.features.copy()).assign(kind=np.where(data.y, "a", "b"))
        frame.loc[::7, "kind"] = "c"
        frame.loc[1::5, "kind"] = "b"
        frame.iloc[first:, :5] *= scale
        frame.iloc[first:, 5] = f"new {scale}"
        future = np.c_[random.integers(first, 240, 300), random.integers(240, size=300)]
        weights = np.r_[data.weights[past], scale * random.uniform(1, 3, 300)]
        edges = np.r_[data.edges[past], future]
        features = None if featureless else frame
        graphs.append(
            Graph(features, edges=edges, weights=weights, edge_features=weights, ids=range(240))
        )
    return graphs


def _same_weights(a, b):
    return all(
        np.array_equal(*pair) for pair in zip(a.weights_.values(), b.weights_.values(), strict=True)
    )


@pytest.mark.parametrize("featureless", [False, True])
@pytest.mark.parametrize("validated", [False, True])
def test_held_out_nodes_leave_no_trace(make, data, validated, featureless):
    def fit(graph, **options):
        X = graph.nodes()
        validation = {"X_val": X[120:160], "y_val": data.y[120:160]} if validated else {}
        return make(**options).fit(X[:120], data.y[:120], **validation)

    graphs = _with_other_future(data, 160 if validated else 120, featureless)
    first, second = (fit(graph, inductive=True) for graph in graphs)
    assert _same_weights(first, second)
    assert first.history_ == second.history_
    assert len(first.predict(graphs[0])) == 240
    assert fit(graphs[0]).history_["loss"][0] != fit(graphs[1]).history_["loss"][0]


def test_validation_nodes_only_choose_the_epoch(make, data):
    losses = [
        make(inductive=True)
        .fit(graph[:120], data.y[:120], X_val=graph[120:], y_val=data.y[120:])
        .history_["loss"]
        for graph in _with_other_future(data, 120)
    ]
    assert losses[0] == losses[1]


@pytest.mark.parametrize("options", [{}, {"batch_size": 100, "fanout": 4}], ids=["full", "sampled"])
def test_an_edge_feature_tells_which_neighbour_counts(options):
    random, n_nodes = np.random.default_rng(0), 600
    colours = random.integers(2, size=n_nodes)
    sources = (np.arange(n_nodes)[:, None] + [3, 50, 171, 320]) % n_nodes
    edges = np.c_[sources.ravel(), np.repeat(np.arange(n_nodes), 4)]
    kinds = pd.DataFrame({"kind": ["parent", "other", "other", "other"] * n_nodes})
    y = colours[sources[:, 0]]

    def fit(edge_features):
        graph = Graph(colours[:, None], edges=edges, edge_features=edge_features, directed=True)
        model = GATClassifier(n_layers=1, max_epochs=150, learning_rate=0.05, random_state=0)
        return model.set_params(**options).fit(graph[:400], y[:400]), graph

    (model, graph), (blind, bare) = fit(kinds), fit(None)
    assert model.score(graph[400:], y[400:]) == 1
    assert blind.score(bare[400:], y[400:]) < 0.8
    np.testing.assert_array_equal(blind.predict(graph), blind.predict(bare))
    with pytest.raises(ValueError, match="edge features"):
        model.predict(bare)
