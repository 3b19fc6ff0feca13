"""Properties of every family's forward pass. The weights are random, so nothing is trained."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gnnauto import Graph
from gnnauto.estimators import GraphEstimator, estimator_class
from gnnauto.families import FAMILIES
from gnnauto.families.base import ACTIVATIONS
from gnnauto.graph import Graphs
from gnnauto.graph.blocks import READOUTS

N = 24
OWN_OPTIONS = {
    "gat": {"heads": [1, 3], "output_heads": [1, 2]},
    "chebnet": {
        "K": [1, 2, 4],
        "laplacian": ["sym", "rw", "none"],
        "filter": ["classic", "interpolated"],
    },
    "sage": {"aggregate": ["mean", "sum"]},
}
SHARED_OPTIONS = {
    "hidden_size": [2, 9],
    "n_layers": [1, 2, 3],
    "linear_head": [False, True],
    "residual": [False, True],
    "norm": [None, "layer", "batch"],
    "activation": ACTIVATIONS,
}
FEATURES = ["numbers", "sparse", "table", "none"]

pytestmark = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture(autouse=True, scope="module")
def random_weights_in_place_of_training():
    def draw(model, *_):
        rng = np.random.default_rng(0)
        first = model.architecture_.initial_weights(rng, 0.0, 3.0)
        model.weights_ = {
            name: array + rng.uniform(0.05, 0.3, array.shape).astype(np.float32)
            for name, array in first.items()
        }

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GraphEstimator, "_train", draw)
        yield


def draw_model(family, data, **options):
    choices = SHARED_OPTIONS | OWN_OPTIONS.get(family, {})
    options |= {name: data.draw(st.sampled_from(each), name) for name, each in choices.items()}
    return estimator_class(family, regression=True)(**options)


def draw_features(kind, rng, n_nodes=N):
    if kind == "sparse":
        return sp.random_array((n_nodes, 70), density=0.1, rng=rng, format="csr")
    if kind == "table":
        return pd.DataFrame({"x": rng.normal(size=n_nodes), "c": rng.choice(["u", "v"], n_nodes)})
    return rng.normal(size=(n_nodes, 3)) if kind == "numbers" else None


def draw_graph(kind, rng, directed):
    return Graph(
        draw_features(kind, rng),
        ids=range(N),
        edges=rng.integers(N, size=(40, 2)),
        weights=rng.uniform(0.5, 3, 40),
        edge_features=rng.normal(size=40),
        directed=directed,
    )


@settings(max_examples=12)
@given(st.data(), st.sampled_from(FEATURES), st.sampled_from([None, None, *READOUTS]))
def test_numpy_prediction_equals_the_keras_models(family, data, features, readout):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    direction = data.draw(st.sampled_from(["forward", "ignore"]))
    model = draw_model(family, data, direction=direction, readout=readout or "auto")
    graphs = [draw_graph(features, rng, data.draw(st.booleans())) for _ in range(3)]
    X = Graphs(graphs) if readout else graphs[0].nodes()
    found = model.fit(X, rng.normal(size=(len(X), 2))).predict(X)

    heard = X.without_direction().graph if direction == "ignore" else X.graph
    encoded, network = model.encoder_.transform(heard), model.model_
    edges = network.prepare(X, model.edge_encoder_ and model.edge_encoder_.transform(heard))
    logits = network([encoded.toarray() if sp.issparse(encoded) else encoded, edges])
    expected = model.task_.outputs(np.asarray(logits))
    assert_allclose(found, expected, atol=2e-3 * max(1, np.abs(expected).max()))
    assert [each.name for each in network.weights] == [n.split(".")[-1] for n in model.weights_]


def stacked(first, second):
    if first is None or isinstance(first, pd.DataFrame):
        return None if first is None else pd.concat([first, second], ignore_index=True)
    return sp.vstack([first, second], "csr") if sp.issparse(first) else np.vstack([first, second])


@settings(max_examples=15)
@given(st.data(), st.sampled_from(FEATURES), st.booleans(), st.sampled_from([1e-60, 5e3, 1e60]))
@pytest.mark.filterwarnings("ignore")
def test_nodes_with_no_path_to_a_node_leave_its_prediction_alone(
    family, data, features, directed, weight
):
    """The first half never hears the second, which on an undirected graph is a separate part."""
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    own_features = draw_features(features, rng)
    own = rng.integers(N, size=(50, 2)), rng.uniform(0.5, 3, 50), rng.normal(size=50)

    def with_others(n_others, scale):
        sources = rng.integers(0 if directed else N, N + n_others, size=60)
        edges = np.c_[sources, rng.integers(N, N + n_others, size=60)]
        others = edges, scale * rng.uniform(0.5, 3, 60), rng.normal(size=60)
        edges, weights, of_edges = map(np.concatenate, zip(own, others, strict=True))
        x = stacked(own_features, draw_features(features, rng, n_others))
        return build(x, N + n_others, edges, weights, of_edges)

    def build(x, n_nodes, edges, weights, of_edges):
        given = {"edges": edges, "weights": weights, "edge_features": of_edges}
        x = x.set_axis([f"n{i}" for i in range(n_nodes)]) if isinstance(x, pd.DataFrame) else x
        given["edges"] = np.char.add("n", edges.astype(str))
        return Graph(x, ids=[f"n{i}" for i in range(n_nodes)], directed=directed, **given)

    trained_on = with_others(N, 1)
    model = draw_model(family, data).fit(trained_on, rng.normal(size=2 * N))
    expected = model.predict(trained_on[:N])
    for other in (with_others(7, weight), with_others(3 * N, 1), build(own_features, N, *own)):
        assert_allclose(model.predict(other[:N]), expected, atol=1e-4 * np.abs(expected).max())


def test_ignoring_direction_is_the_undirected_graph(family):
    one_way, both_ways = (
        draw_graph("none", np.random.default_rng(0), way) for way in (True, False)
    )
    make, y = estimator_class(family, regression=True), np.arange(N)
    expected = make().fit(both_ways, y).predict(both_ways)
    assert_allclose(make(direction="ignore").fit(one_way, y).predict(one_way), expected, rtol=1e-5)
    assert not np.allclose(make().fit(one_way, y).predict(one_way), expected, rtol=1e-3)
    with pytest.raises(ValueError, match="directed=False"):
        make().fit(both_ways, y).predict(one_way)
