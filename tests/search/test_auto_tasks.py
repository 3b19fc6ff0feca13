"""AutoGNN and TunerSearchCV on values, several labels, whole graphs, and new nodes."""

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import TimeSeriesSplit

from gnnauto import ChebNetClassifier, ChebNetRegressor, Graph, TunerSearchCV, load, save
from gnnauto.automl import AutoGNNClassifier, AutoGNNRegressor, auto_search
from gnnauto.automl.baselines import knows_ids
from gnnauto.estimators.base import GraphEstimator
from gnnauto.graph import Graphs
from gnnauto.search.fingerprint import fingerprint

pytestmark = pytest.mark.usefixtures("short_training")
QUICK = {"time_budget": None, "max_trials": 1, "random_state": 0, "verbose": 0}
ONE_SPLIT = [(np.arange(200), np.arange(200, 300))]


@pytest.fixture(scope="module")
def graph():
    rng = np.random.default_rng(0)
    return Graph(rng.normal(size=(400, 3)), edges=rng.integers(400, size=(900, 2)))


@pytest.fixture(scope="module")
def heard(graph):
    """The mean of each node's neighbours' features."""
    edges = graph.incoming.toarray().astype(float)
    return edges @ graph.features / np.maximum(edges.sum(axis=1, keepdims=True), 1)


@pytest.fixture(scope="module")
def shapes():
    """Paths and stars with features that say nothing, and the largest degree of each."""
    rng, graphs, degrees = np.random.default_rng(0), [], []
    for number in range(100):
        n = int(rng.integers(5, 10))
        edges = [(i, 0 if number % 2 else i - 1) for i in range(1, n)]
        graphs.append(Graph(rng.normal(size=(n, 2)), edges=edges))
        degrees.append(n - 1 if number % 2 else 2)
    return graphs, np.array(degrees)


def assert_sound(model, X, path):
    assert not model.leaderboard_["error"].any()
    save(model, path / "model")
    predict = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    expected = getattr(model, predict)(X)
    np.testing.assert_allclose(getattr(load(path / "model"), predict)(X), expected, 1e-5, 1e-12)
    assert model.predict(X[:0]).shape == (0, *model.predict(X).shape[1:])


def test_several_values_of_any_scale(graph, heard, tmp_path):
    y = np.column_stack([1e12 + heard[:, 0], 1e-9 * heard[:, 1], np.full(400, 7.0)])
    X = graph.nodes()
    model = AutoGNNRegressor(**QUICK, cv=ONE_SPLIT, directory=tmp_path).fit(X[:300], y[:300])
    errors = model.predict(X[300:]) - y[300:]
    assert (errors.std(axis=0)[:2] < 0.3 * y.std(axis=0)[:2]).all() and model.graph_helps_
    np.testing.assert_allclose(errors[:, 2], 0, atol=1e-9)
    assert_sound(model, X, tmp_path)
    resumed = clone(model).fit(X[:300], y[:300])
    assert resumed.leaderboard_["seconds"].equals(model.leaderboard_["seconds"])
    np.testing.assert_array_equal(resumed.predict(X), model.predict(X))


def test_whole_numbers_stay_values_and_values_never_become_classes(graph, heard):
    X, y = graph.nodes(), np.round(3 * heard[:, 0]).astype(int)
    model = AutoGNNRegressor(**QUICK, scoring="neg_mean_absolute_error", n_jobs=2)
    with joblib.parallel_config(backend="threading"):
        model.fit(X[:200], y[:200], X_val=X[200:300], y_val=y[200:300])
    predicted = model.predict(X[200:300])
    assert predicted.shape == (100,) and (predicted % 1).any()
    assert model.best_score_ == pytest.approx(-np.abs(predicted - y[200:300]).mean())
    with pytest.raises(ValueError, match="AutoGNNRegressor"):
        AutoGNNClassifier(**QUICK).fit(X, heard[:, 0])
    with pytest.raises(ValueError, match="Use a classifier"):
        AutoGNNRegressor(**QUICK).fit(X, y.astype(str))


@pytest.mark.parametrize("options", [{}, {"scoring": "roc_auc", "class_weight": "balanced"}])
def test_labels_that_are_rare_or_absent(graph, heard, options, tmp_path):
    y = np.column_stack([heard[:, :2] > 0.3, np.arange(400) == 5, np.arange(400) == 250, [0] * 400])
    X = graph.nodes()
    model = AutoGNNClassifier(**QUICK, **options, cv=ONE_SPLIT).fit(X[:300], y[:300])
    probabilities = model.predict_proba(X[300:])
    assert average_precision_score(y[300:, :2], probabilities[:, :2]) > 0.9
    assert f1_score(y[300:, :2], model.predict(X[300:])[:, :2], average="macro") > 0.8
    assert probabilities.shape == (100, 5) and probabilities[:, 4].max() < 0.5
    assert_sound(model, X, tmp_path)


@pytest.mark.parametrize("kind", [AutoGNNClassifier, AutoGNNRegressor])
def test_whole_graphs(shapes, kind, tmp_path):
    graphs, degrees = shapes
    y = degrees > 2 if kind is AutoGNNClassifier else degrees
    model = kind(**QUICK, cv=2, inductive=kind is AutoGNNRegressor).fit(graphs[:70], y[:70])
    assert model.score(graphs[70:], y[70:]) > 0.9 and model.graph_helps_
    assert {"readout", "batch_size"} < model.best_params_.keys()
    assert not any(map(knows_ids, model.leaderboard_["model"]))
    alone, together = model.predict(graphs[75:76]), model.predict(graphs[70:])[5:6]
    np.testing.assert_allclose(alone.astype(float), together.astype(float), rtol=1e-4)
    assert_sound(model, Graphs(graphs), tmp_path)
    with pytest.raises(ValueError, match=r"Pass \[graph\]"):
        model.predict(graphs[0])


def test_an_inductive_search_never_sees_other_nodes(graph, heard, monkeypatch):
    rng = np.random.default_rng(1)
    edges = np.column_stack(graph.incoming.nonzero())
    new_edges = np.column_stack([rng.integers(400, size=500), rng.integers(300, 400, size=500)])
    other = Graph(
        np.vstack([graph.features[:300], 50 * rng.normal(size=(100, 3))]),
        edges=np.vstack([edges[edges.max(axis=1) < 300], new_edges]),
    )
    seen, fit = set(), GraphEstimator.fit_checked

    def watched(self, X, y, weights, X_val, y_val):
        seen.add((X.graph.n_nodes, X_val.graph.n_nodes))
        return fit(self, X, y, weights, X_val=X_val, y_val=y_val)

    monkeypatch.setattr(GraphEstimator, "fit_checked", watched)
    search = AutoGNNRegressor(**QUICK, inductive=True, cv=TimeSeriesSplit(2))
    first, second = (clone(search).fit(g.nodes()[:300], heard[:300, 0]) for g in (graph, other))
    assert seen == {(100, 200), (200, 300)} and first.best_estimator_.inductive
    assert not first.leaderboard_["error"].any()
    assert first.leaderboard_["score"].equals(second.leaderboard_["score"])
    past = graph.subgraph(np.arange(300))
    np.testing.assert_array_equal(first.predict(past), second.predict(past))
    assert first.score(graph.nodes()[300:], heard[300:, 0]) > 0.5


def test_early_splits_of_one_class_are_left_out(graph, heard, monkeypatch):
    monkeypatch.setattr(auto_search.AutoSearch, "_baselines", lambda self: [{"family": "linear"}])
    y = (heard[:, 0] > 0) & (np.arange(400) > 150)
    with pytest.warns(UserWarning, match="1 of cv's 2 splits train on one class"):
        model = AutoGNNClassifier(**QUICK, cv=TimeSeriesSplit(2)).fit(graph, y)
    assert model.n_splits_ == 1


def test_edge_features_reach_gat_and_the_baselines(tmp_path):
    rng = np.random.default_rng(0)
    edges, amounts = np.arange(600).reshape(-1, 2), rng.normal(size=(300, 1))
    graph = Graph(rng.normal(size=(600, 3)), edges=edges, edge_features=amounts)
    model = AutoGNNRegressor(**QUICK, cv=ONE_SPLIT).fit(graph[::2], amounts[:, 0])
    assert model.best_estimator_.edge_encoder_.n_features_out_ == 1 and model.best_score_ > 0.95
    assert_sound(model, graph.nodes(), tmp_path)
    changed = Graph(graph.features, edges=edges, edge_features=-amounts)
    assert model.score(changed[::2], -amounts[:, 0]) > 0.95
    assert fingerprint(changed.nodes()) != fingerprint(graph.nodes())


def test_fingerprints_tell_lists_of_graphs_apart():
    def split_at(n):
        return Graphs([Graph(part, edges=[]) for part in np.split(np.eye(4), [n])])

    assert fingerprint(split_at(1)) == fingerprint(split_at(1)) != fingerprint(split_at(2))


@pytest.mark.parametrize("case", ["values", "labels", "graphs"])
def test_the_tuner_searches_resumes_and_saves(case, graph, heard, shapes, tmp_path):
    X, y = {
        "values": (graph, heard[:, :2]),
        "labels": (graph, heard > 0),
        "graphs": (shapes[0], shapes[1] > 2),
    }[case]
    family = ChebNetRegressor if case == "values" else ChebNetClassifier
    network = family(max_epochs=3, inductive=case != "labels")
    space = None if case == "graphs" else {"l2": [0.0, 0.1]}
    search = TunerSearchCV(network, space, cv=2, directory=tmp_path, **QUICK).fit(X, y)
    assert ("readout" in search.best_params_) == (case == "graphs")
    again = clone(search).fit(X, y)
    assert again.cv_results_["mean_fit_time"] == search.cv_results_["mean_fit_time"]
    save(search, tmp_path / "model")
    assert load(tmp_path / "model").score(X, y) == search.score(X, y) == again.score(X, y)
    assert search.predict(X).shape == y.shape
