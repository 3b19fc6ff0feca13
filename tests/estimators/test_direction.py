"""No network hears the future, unless it is told to ignore direction."""

import warnings

import numpy as np
import pytest

from gnnauto import ChebNetClassifier, ChebNetRegressor, Graph, SAGERegressor
from gnnauto.graph.operators import UnstableFilterError


def test_a_label_that_only_the_next_node_tells_is_not_learned(make):
    x = np.random.default_rng(0).normal(size=(1200, 1))
    graph = Graph(x, edges=np.arange(1200).reshape(-1, 2), directed=True)
    X, y = graph[::2], x[1::2, 0] > 0
    forward, ignoring = (
        make(direction=direction, max_epochs=40).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for direction in ("forward", "ignore")
    )
    assert forward < 0.6 < 0.85 < ignoring


@pytest.mark.parametrize("options", [{"filter": "interpolated"}, {"K": 9}, {"lambda_max": 1.9}])
def test_a_filter_that_would_blow_up_along_one_way_edges_is_refused(options):
    chain = Graph(np.eye(30)[:, :3], edges=[(i, i + 1) for i in range(29)], directed=True)
    with pytest.raises(UnstableFilterError, match='direction="ignore"'):
        ChebNetClassifier(**options).fit(chain, np.arange(30) % 2)


def test_a_long_filter_is_taken_where_it_is_stable():
    pairs = Graph(np.eye(30)[:, :3], edges=np.arange(30).reshape(-1, 2), directed=True)
    model = ChebNetClassifier(filter="interpolated", max_epochs=1).fit(pairs, np.arange(30) % 2)
    assert model.config_["K"] == 11


def test_a_trained_filter_is_refused_only_for_nodes_where_it_would_blow_up():
    pairs, chain = np.arange(30).reshape(-1, 2), [(i, i + 1) for i in range(30, 59)]
    x, y = np.eye(3)[np.arange(60) % 3], np.arange(60) % 2
    first, later = (Graph(x, edges=each, directed=True) for each in (pairs, [*pairs, *chain]))
    model = ChebNetClassifier(filter="interpolated", max_epochs=1).fit(first, y)
    np.testing.assert_allclose(model.predict_proba(later[:30]), model.predict_proba(first[:30]))
    with pytest.raises(UnstableFilterError, match="Fit with K="):
        model.predict(later[50:])
    with pytest.raises(UnstableFilterError):
        model.fit(first[:30], y[:30], X_val=later[50:], y_val=y[50:])


@pytest.mark.parametrize(
    "model", [SAGERegressor(aggregate="sum"), ChebNetRegressor(laplacian="none")]
)
def test_weights_in_other_units_draw_a_warning_where_their_size_matters(model):
    rng = np.random.default_rng(0)
    x, edges, weights = rng.normal(size=(50, 2)), rng.integers(50, size=(200, 2)), rng.random(200)
    model.set_params(max_epochs=1).fit(Graph(x, edges=edges, weights=weights), rng.random(50))
    with warnings.catch_warnings(action="error"):
        model.predict(Graph(x, edges=edges, weights=weights[::-1]))
    with pytest.warns(UserWarning, match="edge weights are on another scale"):
        model.predict(Graph(x, edges=edges, weights=100 * weights))


def test_a_warm_start_on_weights_asks_for_them_later():
    x, edges, y = np.eye(4), [(0, 1), (1, 2), (2, 3)], [0, 1, 0, 1]
    model = ChebNetClassifier(max_epochs=1, warm_start=True).fit(Graph(x, edges=edges), y)
    model.fit(Graph(x, edges=edges, weights=[1, 2, 3]), y)
    with pytest.raises(ValueError, match="trained on weighted"):
        model.predict(Graph(x, edges=edges))


def test_graphs_that_differ_only_beside_a_huge_weight_have_their_own_keys():
    edges = [(0, 1), (1, 2), (3, 4)]
    graphs = [Graph(edges=edges, weights=[1, second, 1e60]) for second in (1, 9)]
    assert graphs[0].structure_key != graphs[1].structure_key
