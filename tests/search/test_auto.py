import pickle
import signal
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score, make_scorer

from gnnauto import ChebNetClassifier, GATClassifier, Graph
from gnnauto.automl import AutoGNNClassifier, auto_search, evaluation
from gnnauto.automl.baselines import knows_ids
from gnnauto.datasets import make_fraud_rings
from gnnauto.estimators.predictors import GraphClassifier

pytestmark = pytest.mark.usefixtures("short_training")


def auto(**options):
    defaults = {"time_budget": None, "max_trials": 1, "random_state": 0, "verbose": 0}
    return AutoGNNClassifier(**defaults | options)


def networks(model):
    return model.leaderboard_.query("not baseline").sort_values("finished_at")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def fitted(rings, folder):
    return auto(max_trials=3, directory=folder).fit(rings.X, rings.y, **rings.validation)


@pytest.fixture
def few_baselines(monkeypatch):
    """For tests of the search's course, to which the slower baselines add nothing."""
    monkeypatch.setattr(auto_search.AutoSearch, "_baselines", lambda self: [{"family": "linear"}])


def test_it_beats_the_features_alone_and_says_so(fitted, rings):
    board = fitted.leaderboard_
    assert fitted.score(rings.X_test, rings.y_test) > 0.9
    assert fitted.graph_helps_ and fitted.graph_gain_ == pytest.approx(board["gain"].max())
    assert board["score"].is_monotonic_decreasing and board["weight"].sum() == pytest.approx(1)
    assert set(board.loc[~board["uses_graph"], "model"]) == {
        "constant", "linear", "boosted trees", "MLP",
    }  # fmt: skip
    assert {"label propagation", "boosted trees + neighbours", "GAT", "ChebNet"} < {*board["model"]}
    assert len(networks(fitted)) == 3


def test_the_reported_scores_are_those_of_the_kept_models(fitted, rings):
    X_val, y_val = rings.validation.values()
    assert fitted.best_score_ == fitted.score(X_val, y_val)
    assert fitted.best_estimator_.score(X_val, y_val) == networks(fitted)["score"].max()
    assert fitted.best_params_["hidden_size"] == fitted.best_estimator_.hidden_size
    assert fitted.best_params_.keys() < fitted.best_estimator_.get_params().keys()


def test_the_seed_fixes_the_result_and_a_folder_resumes_it(fitted, rings, folder, monkeypatch):
    fits, fit = [], GraphClassifier.fit_checked
    again = auto(max_trials=4).fit(rings.X, rings.y, **rings.validation)
    monkeypatch.setattr(
        GraphClassifier, "fit_checked", lambda *a, **k: fits.append(1) or fit(*a, **k)
    )
    resumed = auto(max_trials=4, directory=folder).fit(rings.X, rings.y, **rings.validation)
    assert len(fits) == 1
    np.testing.assert_array_equal(resumed.predict_proba(rings.X), again.predict_proba(rings.X))
    assert {file.suffix for file in folder.glob("*/*")} <= {".json", ".gnnauto", ".lock"}
    with pytest.raises(ValueError, match="another search"):
        auto(directory=folder).fit(rings.X, 1 - rings.y, **rings.validation)


def test_the_fitted_state_is_plain_data_without_the_graph(fitted, rings):
    expected = fitted.predict_proba(rings.X_test)
    pickled = pickle.dumps(fitted)
    assert b"gnnauto.graph.graph" not in pickled and b"keras" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(rings.X_test), expected)


def test_predictions_follow_ids_and_carry_over_to_another_graph(fitted, rings):
    assert any(knows_ids(member.name) for member in fitted.ensemble_.members)
    order = np.random.default_rng(0).permutation(rings.graph.n_nodes)
    edges = np.column_stack(rings.graph.incoming.nonzero())
    shuffled = Graph(rings.graph.features[order], edges=edges, ids=order)
    np.testing.assert_allclose(
        fitted.predict_proba(shuffled.nodes(rings.X_test.ids)),
        fitted.predict_proba(rings.X_test),
        atol=1e-4,
    )
    other = make_fraud_rings(500, fraud_share=0.3, random_state=1)
    assert fitted.score(other.graph, other.y) > 0.85
    assert fitted.predict_proba(rings.X[:0]).shape == (0, 2)


def test_a_rewired_graph_is_seen_not_to_help(split):
    data = make_fraud_rings(1500, fraud_share=0.4)
    edges = np.random.default_rng(0).integers(1500, size=(7500, 2))
    data.graph = Graph(data.graph.features, edges=edges)
    data = split(data)
    model = auto(max_trials=2, scoring="roc_auc").fit(data.X, data.y, **data.validation)
    assert not model.graph_helps_ and model.graph_gain_ < 0.02
    assert model.best_estimator_.history_["val_score"]
    assert model.best_score_ > model.leaderboard_.query("not uses_graph")["score"].max() - 0.01


def test_rare_fraud_is_ranked_far_better_than_without_the_graph(split):
    data = split(make_fraud_rings(12_030, fraud_share=1 / 401, ring_size=10))
    model = auto(scoring="average_precision").fit(data.X, data.y, **data.validation)
    graph_free = model.leaderboard_.query("not uses_graph")["score"].max()
    precision = average_precision_score(data.y_test, model.predict_proba(data.X_test)[:, 1])
    assert precision > 0.5 > 0.2 > graph_free


def test_folds_survive_tiny_classes_and_keep_labels_out_of_fold(rings):
    y = np.random.default_rng(0).choice(["a", "b"], 150).astype(object)
    y[:3] = "single", "pair", "pair"
    model = auto(scoring="roc_auc_ovr", cv=2).fit(rings.X[:150], y)
    assert list(model.classes_) == ["a", "b", "pair", "single"] and model.n_splits_ == 2
    assert model.leaderboard_["score"].between(0.2, 0.8).all()
    np.testing.assert_allclose(model.predict_proba(rings.X_test).sum(axis=1), 1)


def test_a_graph_without_features(rings):
    graph = Graph(adjacency=rings.graph.incoming)
    X_val, y_val = rings.validation.values()
    model = auto().fit(graph.nodes(rings.X.ids), rings.y, X_val=graph.nodes(X_val.ids), y_val=y_val)
    assert model.score(graph.nodes(rings.X_test.ids), rings.y_test) > 0.9 and model.graph_helps_


def test_class_weights_reach_the_models_and_the_score(rings, few_baselines):
    model = auto(class_weight="balanced").fit(rings.X, rings.y, **rings.validation)
    X_val, y_val = rings.validation.values()
    assert model.best_estimator_.class_weight == "balanced"
    assert model.best_score_ == pytest.approx(balanced_accuracy_score(y_val, model.predict(X_val)))


@pytest.mark.parametrize("options", [{"class_weight": "balanced"}, {"scoring": "recall"}])
def test_probabilities_stay_calibrated_while_decisions_shift(options, few_baselines, monkeypatch):
    monkeypatch.setattr(auto_search.AutoSearch, "_has_time_for", lambda _, params: len(params) == 1)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1))
    chance = 1 / (1 + np.exp(1.3 - x[:, 0]))
    X, y = Graph(x, edges=[]).nodes(), rng.random(3000) < chance
    with pytest.warns(UserWarning, match="No network"):
        model = auto(**options).fit(X, y)
    probabilities = model.predict_proba(X)[:, 1]
    assert np.abs(probabilities - chance).mean() < 0.03
    assert model.predict(X).mean() > 0.35 > 0.15 > (probabilities > 0.5).mean()
    assert not model.graph_helps_ and "no edges" in str(model.verdict_)


def test_a_budget_for_the_constant_alone_is_refused(rings, monkeypatch):
    y = np.arange(60_000) % 20_000
    graph = Graph(np.random.default_rng(0).normal(size=(len(y), 2)), edges=[(0, 1)])
    with pytest.raises(
        ValueError, match=r"Nothing but a constant.*20,000 outputs.*time_budget=\d+"
    ):
        auto(time_budget=2).fit(graph, y)
    monkeypatch.setattr(evaluation, "time_encoding", lambda *_: 100.0)
    with pytest.raises(ValueError, match="encoding the features takes about 100 s"):
        auto(time_budget=2).fit(rings.X, rings.y)


def test_the_least_budget_still_gives_more_than_the_constant(rings):
    with pytest.warns(UserWarning, match="No network"):
        model = auto(time_budget=1e-6).fit(rings.X, rings.y)
    assert set(model.leaderboard_["model"]) == {"constant", "linear"}


def test_labels_of_weight_zero_change_nothing(rings, few_baselines):
    splits = [(np.arange(200), np.arange(200, 300))]
    weights = (np.arange(300) % 4 > 0).astype(float)
    clean, spoilt = (
        auto(cv=splits).fit(rings.X, y, weights)
        for y in (rings.y, np.where(weights > 0, rings.y, 1 - rings.y))
    )
    assert clean.best_score_ == spoilt.best_score_
    np.testing.assert_allclose(
        clean.predict_proba(rings.X), spoilt.predict_proba(rings.X), atol=1e-3
    )


def test_trials_that_fail_or_would_not_fit_are_recorded(rings, few_baselines, monkeypatch):
    def diverge(self, *args, **kwargs):
        raise FloatingPointError("it diverged")

    monkeypatch.setattr(
        GATClassifier, "memory_needed", lambda self, X: 10 * evaluation.memory_size()
    )
    model = auto(max_trials=3).fit(rings.X, rings.y, **rings.validation)
    failed = networks(model).query("status == 'failed'")
    assert list(failed["model"]) == ["GAT"] and "MemoryError" in failed["error"].item()

    monkeypatch.setattr(ChebNetClassifier, "fit_checked", diverge)
    with pytest.raises(ValueError, match=r"(?s)All trials failed.*it diverged"):
        auto(max_trials=3).fit(rings.X, rings.y, **rings.validation)


def test_ctrl_c_in_an_epoch_keeps_that_network(rings, few_baselines):
    calls = []

    def scorer(model, X, y):
        calls.append(None)
        if len(calls) == 30:
            signal.raise_signal(signal.SIGINT)
        return np.mean(model.predict(X) == y)

    with pytest.warns(UserWarning, match="interrupted"):
        model = auto(max_trials=9, scoring=scorer).fit(rings.X, rings.y, **rings.validation)
    assert list(networks(model)["status"]) == ["interrupted"]
    assert model.best_estimator_.n_iter_ < 30 and model.score(rings.X_test, rings.y_test) > 0.8


def test_the_budget_is_shared_and_kept(rings, few_baselines, monkeypatch):
    now = [1e9]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def takes_a_second(self, epoch, logs):
        now[0] += 1
        return False

    monkeypatch.setattr(evaluation.Pruner, "__call__", takes_a_second)
    model = auto(time_budget=100, max_trials=None).fit(rings.X, rings.y, **rings.validation)
    assert 95 <= now[0] - 1e9 <= 102
    epochs = model.leaderboard_.query("epochs > 0")["epochs"]
    assert epochs.max() <= 32 and len(epochs) >= 4


def test_the_budget_is_kept_with_a_slow_scorer(rings, monkeypatch):
    now = [1e9]
    for clock in ("time", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: now[0])

    def takes_five_seconds(y, predicted):
        now[0] += 5
        return balanced_accuracy_score(y, predicted)

    model = auto(time_budget=100, max_trials=None, scoring=make_scorer(takes_five_seconds))
    model.fit(rings.X, rings.y, **rings.validation)
    assert now[0] - 1e9 <= 115
    assert model.ensemble_.members[0].name != "constant"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"cv": "kfold"}, "cv must be"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": "roc_auc"}, "cannot score these labels"),
        ({"class_weight": "balance"}, "class_weight must be"),
        ({"time_budget": 0}, "time_budget"),
    ],
)
def test_bad_options_are_named(rings, options, message):
    with pytest.raises(ValueError, match=message):
        auto(**options).fit(rings.X, np.arange(len(rings.y)) % 3)


def test_bad_data_is_named(rings):
    with pytest.raises(ValueError, match="has no edges"):
        auto().fit(pd.DataFrame(np.asarray(rings.X)), rings.y)
    with pytest.raises(ValueError, match="each class has only one"):
        auto().fit(rings.X[:2], [0, 1])
    with pytest.raises(ValueError, match="overlaps"):
        auto().fit(rings.X, rings.y, X_val=rings.X, y_val=rings.y)


def test_score_refuses_labels_in_another_order(fitted, rings):
    with pytest.raises(ValueError, match="another order"):
        fitted.score(rings.X_test, pd.Series(rings.y_test, rings.X_test.ids)[::-1])


def test_a_folder_resumes_with_its_own_scorer_only(rings, few_baselines, tmp_path):
    def fit(metric):
        model = auto(scoring=make_scorer(metric), directory=tmp_path)
        return model.fit(rings.X, rings.y, **rings.validation)

    first, second = (fit(lambda y, predicted: np.mean(y == predicted)) for _ in range(2))
    assert first.best_score_ == second.best_score_
    with pytest.raises(ValueError, match="differs in: scoring"):
        fit(lambda y, predicted: -np.sum(y != predicted))


def test_a_folder_of_failures_is_tried_again(rings, few_baselines, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Exception, match="GB"):
        patch.setattr(evaluation, "memory_size", lambda: 1)
        auto(directory=tmp_path).fit(rings.X, rings.y, **rings.validation)
    model = auto(directory=tmp_path).fit(rings.X, rings.y, **rings.validation)
    assert networks(model)["status"].tolist() == ["complete"]


def test_a_constant_alone_gives_no_verdict_on_the_graph(rings, monkeypatch):
    monkeypatch.setattr(auto_search.AutoSearch, "_baselines", lambda self: [{"family": "constant"}])
    model = auto().fit(rings.X, rings.y, **rings.validation)
    assert np.isnan(model.graph_gain_) and not model.graph_helps_
