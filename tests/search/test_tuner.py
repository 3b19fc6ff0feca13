import pickle
import random
import signal
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from gnnauto import ChebNetClassifier, GATClassifier, MapFeatures, TunerSearchCV

ORACLES = ["bayesian", "hyperband", "random"]
ONE_SPLIT = [(np.arange(60), np.arange(60, 120))]


class Bowl(ClassifierMixin, BaseEstimator):
    """Scores best at a=0.3, b=0.7, and remembers the epochs of each call to fit."""

    def __init__(self, a=0.0, b=0.0, other=None, max_epochs=90, warm_start=False):
        self.a = a
        self.b = b
        self.other = other
        self.max_epochs = max_epochs
        self.warm_start = warm_start

    def fit(self, X, y):
        if self.other == "fail":
            raise FloatingPointError("it diverged")
        self.classes_ = np.unique(y)
        self.calls_ = [*(self.calls_ if self.warm_start else []), self.max_epochs]
        return self

    def score(self, X, y):
        return -((self.a - 0.3) ** 2) - (self.b - 0.7) ** 2


SQUARE = {"a": stats.uniform(), "b": stats.uniform()}


def search(space=SQUARE, estimator=None, **options):
    options = {"cv": ONE_SPLIT, "verbose": 0, "random_state": 0} | options
    return TunerSearchCV(Bowl() if estimator is None else estimator, space, **options)


@pytest.mark.parametrize("oracle", ["bayesian", "random"])
@pytest.mark.parametrize("weighted", [False, True])
def test_an_exhausted_grid_equals_grid_search(table, oracle, weighted):
    grid = {"C": [0.001, 0.1, 10], "fit_intercept": [True, False]}
    params = {"sample_weight": np.linspace(0.1, 3, 120)} if weighted else {}
    options = {"cv": 3, "scoring": "neg_log_loss"}
    ours = search(grid, LogisticRegression(), oracle=oracle, **options).fit(*table, **params)
    theirs = GridSearchCV(LogisticRegression(), grid, **options).fit(*table, **params)

    order = [ours.cv_results_["params"].index(each) for each in theirs.cv_results_["params"]]
    assert len(ours.cv_results_["params"]) == 6
    assert theirs.cv_results_.keys() <= ours.cv_results_.keys()
    for name in ("mean_test_score", "std_test_score", "split1_test_score", "rank_test_score"):
        np.testing.assert_allclose(ours.cv_results_[name][order], theirs.cv_results_[name])
    assert ours.best_params_ == theirs.best_params_
    assert ours.cv_results_["params"][ours.best_index_] == ours.best_params_
    assert ours.score(*table) == pytest.approx(theirs.score(*table))
    np.testing.assert_allclose(ours.predict_proba(table[0]), theirs.predict_proba(table[0]))
    assert len(pd.DataFrame(ours.cv_results_)) == 6


def test_the_bayesian_oracle_closes_in_on_the_optimum(table):
    def late_trials(oracle):
        results = search(oracle=oracle, max_trials=24).fit(*table).cv_results_
        return np.median(results["mean_test_score"][12:])

    assert late_trials("bayesian") > -0.03 > late_trials("random")


@given(
    st.lists(st.sampled_from([None, True, 0, 0.5, "x", (1, 2), [3]]), min_size=1, unique_by=repr),
    st.integers(0, 2**32 - 1),
)
def test_each_option_is_tried_once_and_keeps_its_type(table, options, seed):
    fitted = search({"other": options}, oracle="random", random_state=seed).fit(*table)
    tried = [repr(params["other"]) for params in fitted.cv_results_["params"]]
    assert sorted(tried) == sorted(map(repr, options))


def test_distributions_and_arrays_give_plain_numbers(table):
    space = {"a": stats.randint(2, 5), "b": stats.loguniform(1e-4, 1), "other": np.arange(3)}
    tried = pd.DataFrame(search(space, oracle="random").fit(*table).cv_results_["params"])
    assert set(tried["a"]) == {2, 3, 4} and tried["a"].dtype.kind == "i"
    assert 1e-4 <= tried["b"].min() < 1e-3 and 0.1 < tried["b"].max() <= 1
    assert set(tried["other"]) == {0, 1, 2}


def test_a_function_space_may_branch_and_reuse_a_name(table):
    def space(hp):
        side = hp.Choice("side", ["low", "high"])
        with hp.conditional_scope("side", ["low"]):
            low = hp.Int("n", 1, 2)
        with hp.conditional_scope("side", ["high"]):
            high = hp.Int("n", 8, 9)
        extra = {"b": hp.Fixed("b", 0.5)} if side == "high" and hp.Boolean("extra") else {}
        return {"a": low or high, **extra}

    tried = search(space).fit(*table).cv_results_["params"]
    assert sorted((each["a"], each.get("b", 0)) for each in tried) == [
        (1, 0), (2, 0), (8, 0), (8, 0.5), (9, 0), (9, 0.5),
    ]  # fmt: skip


def test_hyperband_promotes_the_best_and_goes_on_from_their_weights(table):
    calls = []

    def scorer(model, X, y):
        calls.append(model.calls_)
        return model.score(X, y)

    fitted = search(oracle="hyperband", max_trials=13, scoring=scorer).fit(*table)
    results = pd.DataFrame(fitted.cv_results_)
    assert calls == [[10]] * 9 + [[10, 20]] * 3 + [[10, 20, 60]]
    assert list(results["epochs"]) == [10] * 9 + [30] * 3 + [90]
    assert set(results["promoted_from"][9:12]) == set(
        results["mean_test_score"][:9].nlargest(3).index
    )
    assert fitted.best_index_ == 12
    assert fitted.best_estimator_.calls_ == [90] and not fitted.best_estimator_.warm_start


def test_hyperband_promotes_in_a_tiny_space_and_after_failures(table):
    space = {"a": [0.0, 0.3], "other": ["fail", None]}
    with pytest.warns(FitFailedWarning):
        fitted = search(space, oracle="hyperband").fit(*table)
    assert fitted.best_params_ == {"a": 0.3, "other": None}
    assert fitted.cv_results_["epochs"][fitted.best_index_] == 90


@pytest.mark.parametrize("oracle", ORACLES)
def test_the_seed_fixes_the_trials_and_global_state_is_left_alone(table, oracle):
    def trials(seed):
        fitted = search(oracle=oracle, max_trials=8, random_state=seed).fit(*table)
        return [params["a"] for params in fitted.cv_results_["params"]]

    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    assert trials(0) == trials(np.int64(0))
    assert not set(trials(1)[:4]) & set(trials(2)[:4])
    assert trials(None) != trials(None)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


def test_a_second_search_is_its_own_and_no_file_is_written(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table
    tuner = search({"max_depth": [2, 3]}, DecisionTreeClassifier())
    first = tuner.fit(X, y).best_score_
    assert tuner.fit(np.column_stack([X, y]), y).best_score_ == 1 > first
    assert not list(tmp_path.iterdir())


def test_failures_are_recorded_and_the_search_goes_on(table):
    with pytest.warns(FitFailedWarning, match="5 of 10.*\n.*it diverged"):
        fitted = search({"a": [0, 1, 2, 3, 4], "other": ["fail", None]}).fit(*table)
    results = pd.DataFrame(fitted.cv_results_).query("status == 'failed'")
    assert results["mean_test_score"].isna().all() and (results["rank_test_score"] == 6).all()
    assert fitted.best_params_ == {"a": 0, "other": None}


def test_if_all_fail_the_error_gives_the_cause(table):
    with pytest.raises(ValueError, match="FloatingPointError: it diverged"):
        search(SQUARE | {"other": ["fail"]}, max_trials=None, time_budget=600).fit(*table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"oracle": "bayes"}, "oracle must be"),
        ({"max_trials": 0}, "max_trials"),
        ({"max_trials": None}, "would not end"),
        ({"time_budget": "2m"}, "time_budget"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"refit": "f1"}, "refit"),
        ({"random_state": -1}, "random_state"),
        ({"scoring": ["f1", "accuracy"]}, "one scorer"),
        ({"space": None}, "no search space of its own"),
        ({"space": {}}, "nothing to search"),
        ({"space": {"a": 3}}, "in a list"),
        ({"space": {"a": []}}, "is empty"),
        ({"space": {"aa": [1]}}, "Invalid parameter 'aa'"),
        ({"space": lambda hp: Bowl()}, "must return a dict"),
        ({"estimator": Ridge(), "oracle": "hyperband"}, "max_epochs"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        search(**options).fit(*table)


@pytest.mark.parametrize("how", ["signal", "exception"])
def test_ctrl_c_keeps_the_best_so_far(table, how):
    seen = []

    def scorer(model, X, y):
        if len(seen) == 3:
            if how == "exception":
                raise KeyboardInterrupt
            signal.raise_signal(signal.SIGINT)
        seen.append(model.score(X, y))
        return seen[-1]

    with pytest.warns(UserWarning, match="interrupted"):
        fitted = search(scoring=scorer).fit(*table)
    assert len(seen) <= 4 and fitted.best_score_ == max(seen)
    assert fitted.best_estimator_.calls_ == [90]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_the_budget_ends_the_search(table, monkeypatch):
    now = [1e9]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def takes_ten_seconds(model, X, y):
        now[0] += 10
        return model.score(X, y)

    options = {"scoring": takes_ten_seconds, "max_trials": None}
    assert len(search(time_budget=45, **options).fit(*table).cv_results_["params"]) == 5
    assert len(search(time_budget=1e-3, cv=3, **options).fit(*table).cv_results_["params"]) == 1


def test_it_looks_like_its_estimator(table):
    X, y = table
    tuner = search({"alpha": [1, 10]}, Ridge(), cv=GroupKFold(2))
    assert is_classifier(search()) and not is_classifier(tuner)
    with pytest.raises(NotFittedError):
        tuner.predict(X)
    tuner.fit(X, y, groups=np.arange(120) % 4)
    assert not hasattr(tuner, "predict_proba") and tuner.n_features_in_ == 6
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tuner)).predict(X), tuner.predict(X))
    unrefitted = clone(tuner).set_params(refit=False, cv=2).fit(X, y)
    assert not hasattr(unrefitted, "predict") and not hasattr(unrefitted, "best_estimator_")


def test_progress_shows_trials_and_the_best_score(table, capsys):
    fitted = search(max_trials=3, verbose=1).fit(*table)
    assert f"3/3 trials, best score {fitted.best_score_:.4f}" in capsys.readouterr().err
    search(max_trials=3).fit(*table)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("network", [GATClassifier, ChebNetClassifier])
def test_networks_have_a_space_of_their_own(rings, network):
    tuner = search(None, network(max_epochs=30), max_trials=2, cv=2).fit(rings.X, rings.y)
    assert {"hidden_size", "dropout", "l2"} < tuner.best_params_.keys()
    assert tuner.score(rings.X_test, rings.y_test) > 0.8
    assert tuner.best_estimator_.callbacks is None


def test_validation_nodes_pass_through_a_pipeline_and_are_never_trained_on(rings):
    pipeline = make_pipeline(
        MapFeatures(StandardScaler()), ChebNetClassifier(max_epochs=15, random_state=0)
    )
    tuner = search({"chebnetclassifier__l2": [0, 0.1]}, pipeline)
    best = tuner.fit(rings.X, rings.y, **rings.validation).best_estimator_
    assert tuner.best_score_ == best.score(*rings.validation.values())
    assert len(best[-1].history_["val_loss"]) == 15

    pipeline.set_params(**tuner.best_params_).fit(rings.X, rings.y)
    np.testing.assert_allclose(best[-1].history_["loss"], pipeline[-1].history_["loss"], rtol=1e-4)
    with pytest.raises(ValueError, match=r"^X_val overlaps"):
        tuner.fit(rings.X, rings.y, X_val=rings.X[:5], y_val=rings.y[:5])


def test_hyperband_continues_a_network(rings):
    losses = []

    def scorer(model, X, y):
        losses.append(list(model.history_["loss"]))
        return model.score(X, y)

    space = {"learning_rate": stats.loguniform(1e-3, 1e-1)}
    network = ChebNetClassifier(max_epochs=12)
    tuner = search(space, network, oracle="hyperband", max_trials=4, scoring=scorer)
    parent = tuner.fit(rings.X, rings.y, **rings.validation).cv_results_["promoted_from"][3]
    assert list(map(len, losses)) == [4, 4, 4, 12]
    assert losses[3][:4] == losses[parent] and losses[3][4] < losses[3][0]


def test_it_runs_inside_cross_validation(rings):
    tuner = search({"l2": [0, 1e-3]}, ChebNetClassifier(max_epochs=20), cv=2)
    assert cross_val_score(tuner, rings.X, rings.y, cv=2, scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize("scorer_is_weighted", [False, True])
def test_metadata_is_routed_as_by_grid_search(table, scorer_is_weighted):
    X, y = table
    params = {
        "sample_weight": np.random.default_rng(0).random(120) ** 4,
        "groups": np.arange(120) % 7,
    }
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        scorer = get_scorer("accuracy").set_score_request(sample_weight=scorer_is_weighted)
        ours, theirs = (
            kind(model, {"C": [0.1]}, scoring=scorer, cv=GroupKFold(3), verbose=0)
            for kind in (TunerSearchCV, GridSearchCV)
        )
        nested = [cross_val_score(each, X, y, cv=2, params=params) for each in (ours, theirs)]
        np.testing.assert_allclose(*nested)
        assert ours.fit(X, y, **params).best_score_ == theirs.fit(X, y, **params).best_score_


def test_routed_weights_pass_through_a_pipeline_with_a_validation_set(table):
    X, y = table
    weights = np.arange(60.0)
    with config_context(enable_metadata_routing=True):
        steps = StandardScaler(), Stopping()
        pipeline = make_pipeline(*(each.set_fit_request(sample_weight=True) for each in steps))
        search = TunerSearchCV(pipeline, {"stopping__a": [0.3]}, scoring=lambda *_: 0.0, verbose=0)
        search.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:], sample_weight=weights)
    scaler, last = search.best_estimator_
    np.testing.assert_allclose(scaler.mean_, np.average(X[:60], axis=0, weights=weights))
    np.testing.assert_array_equal(last.seen_[0], weights)
    np.testing.assert_allclose(last.seen_[1], scaler.transform(X[60:]))


class Stopping(Bowl):
    def fit(self, X, y, sample_weight=None, X_val=None, y_val=None):
        self.seen_ = sample_weight, X_val
        return self


def test_a_precomputed_kernel_is_split_as_by_grid_search(table):
    X, y = table
    ours, theirs = (
        kind(SVC(kernel="precomputed"), {"C": [0.01, 1]}, cv=3, verbose=0)
        for kind in (TunerSearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(
        *(cross_val_score(each, X @ X.T, y, cv=2) for each in (ours, theirs))
    )
    assert ours.fit(X @ X.T, y).best_score_ == theirs.fit(X @ X.T, y).best_score_
    with pytest.raises(ValueError, match="square"):
        ours.fit(X, y)
