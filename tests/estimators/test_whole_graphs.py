"""A list of graphs as X."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from gnnauto import ChebNetClassifier, ChebNetRegressor, GATClassifier, Graph


@pytest.fixture(scope="module")
def shapes():
    """Stars and rings of many sizes, with features that say nothing."""
    random, graphs = np.random.default_rng(0), []
    y = np.arange(80) % 2
    for is_ring, size in zip(y, random.integers(5, 15, len(y)), strict=True):
        nodes = np.arange(size)
        edges = np.c_[nodes, (nodes + 1) % size * is_ring]
        weights = random.uniform(1, 2, size) * 10.0 ** random.integers(3)
        graphs.append(Graph(random.normal(size=(size, 2)), edges=edges, weights=weights))
    return graphs, y


def test_structure_alone_tells_graphs_apart(make, shapes):
    graphs, y = [graph.with_features(None) for graph in shapes[0]], shapes[1]
    model = make().fit(graphs[:60], y[:60])
    assert model.score(graphs[60:], y[60:]) == 1
    assert model.config_["batch_size"] == 32
    assert model.transform(graphs[:3]).shape == (3, 64)


@pytest.mark.parametrize(
    "model",
    [
        GATClassifier(readout="attention", norm="batch"),
        GATClassifier(readout="max", linear_head=False),
        ChebNetClassifier(readout="mean", laplacian="none"),
        ChebNetClassifier(filter="interpolated", K=3, lambda_max="auto", batch_size=None),
    ],
    ids=repr,
)
def test_a_graphs_prediction_does_not_depend_on_the_others(model, shapes):
    graphs, y = shapes
    model.set_params(max_epochs=3, random_state=0).fit(graphs, y)
    odd = [Graph([[1.0, 2.0]], edges=[]), Graph(np.eye(2), edges=[], directed=True), *graphs[:5]]
    for method in (model.predict_proba, model.transform):
        alone = np.vstack([method([graph]) for graph in odd])
        np.testing.assert_allclose(method(odd), alone, atol=1e-5)
        assert len(np.unique(alone, axis=0)) == len(odd)


def test_validation_and_prediction_in_groups_change_nothing(make, shapes, monkeypatch):
    graphs, y = shapes

    def run():
        model = make(max_epochs=3, monitor="neg_log_loss")
        model.fit(graphs[:40], y[:40], X_val=graphs[40:], y_val=y[40:])
        history = model.history_
        return np.r_[history["val_loss"], history["val_score"], model.predict_proba(graphs)[:, 0]]

    together = run()
    monkeypatch.setattr("gnnauto.network.planning._PREDICTION_LIMIT", 1e5)
    np.testing.assert_allclose(run(), together, atol=1e-5)


def test_a_grid_search_finds_that_counting_needs_a_sum(shapes):
    graphs = [graph.with_features(np.ones((graph.n_nodes, 1))) for graph in shapes[0]]
    model = ChebNetRegressor(K=1, random_state=0)
    search = GridSearchCV(model, {"readout": ["mean", "sum"]}, cv=2)
    search.fit(graphs, [graph.n_nodes for graph in graphs])
    assert search.best_params_ == {"readout": "sum"}
    assert search.best_score_ > 0.9


def test_nodes_and_graphs_are_never_taken_for_each_other(shapes, data):
    graphs, y = shapes
    on_graphs = GATClassifier(max_epochs=1).fit(graphs, y)
    with pytest.raises(ValueError, match=r"Pass \[graph\]"):
        on_graphs.predict(graphs[0])
    with pytest.raises(ValueError, match="fitted on nodes"):
        GATClassifier(max_epochs=1).fit(*data.train).predict([data.graph])
    with pytest.raises(ValueError, match="readout pools whole graphs"):
        GATClassifier(readout="sum").fit(*data.train)
    with pytest.raises(ValueError, match="one for each graph"):
        on_graphs.fit(graphs, y[:5])
    with pytest.raises(ValueError, match="overlaps"):
        on_graphs.fit(graphs, y, X_val=graphs[:5], y_val=y[:5])
