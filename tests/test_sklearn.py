"""The estimators inside scikit-learn's tools, on a graph where only the edges tell the label."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
    learning_curve,
    train_test_split,
    validation_curve,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier

from gnnauto import ChebNetClassifier, GATClassifier, Graph, MapFeatures

N_LABELLED = 120
GOOD = 0.9


def make_informants():
    """Labelled nodes all look alike. Each has one unlabelled neighbour that shows its label."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.arange(N_LABELLED) % 2)
    labelled, informants = np.split(rng.permutation(2 * N_LABELLED), 2)
    features = np.zeros((2 * N_LABELLED, 3))
    features[labelled, 2] = 1
    features[informants, labels] = 1
    ids = np.array([f"node {number}" for number in range(2 * N_LABELLED)])
    graph = Graph(features, edges=np.column_stack([ids[informants], ids[labelled]]), ids=ids)
    return graph.nodes(ids[labelled]), np.array(["no", "yes"])[labels]


X, y = make_informants()
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

QUICK = {
    "n_layers": 1,
    "hidden_size": 8,
    "dropout": 0.0,
    "learning_rate": 0.05,
    "max_epochs": 20,
    "validation_fraction": None,
    "consistency": 0,
    "random_state": 0,
}


def gat():
    return GATClassifier(heads=2, attention_dropout=0.0, **QUICK)


def chebnet():
    return ChebNetClassifier(K=2, filter="classic", **QUICK)


both_families = pytest.mark.parametrize("make", [gat, chebnet])


def test_features_alone_tell_nothing():
    assert cross_val_score(LogisticRegression(), X, y, cv=3).tolist() == [0.5] * 3


@both_families
def test_clone_is_unfitted_and_fits_alike(make):
    fitted = make().fit(X_train, y_train)
    copy = clone(fitted)
    assert copy.get_params() == make().get_params()
    assert not hasattr(copy, "classes_")
    copy.fit(X_train, y_train)
    np.testing.assert_array_equal(copy.predict_proba(X_test), fitted.predict_proba(X_test))


@pytest.mark.parametrize(
    ("search_class", "options"),
    [
        (GridSearchCV, {}),
        (RandomizedSearchCV, {"n_iter": 2, "random_state": 0}),
        (HalvingGridSearchCV, {"factor": 2, "random_state": 0}),
    ],
)
def test_search_picks_the_model_that_sees_edges(search_class, options):
    search = search_class(chebnet(), {"K": [1, 2]}, cv=2, error_score="raise", **options)
    search.fit(X_train, y_train)
    assert search.best_params_ == {"K": 2}
    assert search.score(X_test, y_test) > GOOD


@both_families
def test_cross_val_score(make):
    assert cross_val_score(make(), X, y, cv=2, error_score="raise").min() > GOOD


@both_families
def test_cross_val_predict_keeps_the_order_of_rows(make):
    assert np.mean(cross_val_predict(make(), X, y, cv=2) == y) > GOOD


def test_learning_curve():
    sizes, _, scores = learning_curve(gat(), X, y, train_sizes=[20, 60], cv=2, error_score="raise")
    assert sizes.tolist() == [20, 60]
    assert scores.min() > GOOD


def test_validation_curve():
    _, (blind, seeing) = validation_curve(chebnet(), X, y, param_name="K", param_range=[1, 2], cv=2)
    assert blind.tolist() == [0.5, 0.5]
    assert seeing.min() > GOOD


def members():
    return [("gat", gat()), ("chebnet", chebnet()), ("features", LogisticRegression())]


WRAPPERS = {
    "calibrated": lambda **jobs: CalibratedClassifierCV(gat(), cv=2, **jobs),
    "threshold": lambda **jobs: TunedThresholdClassifierCV(chebnet(), cv=2, **jobs),
    "voting": lambda **jobs: VotingClassifier(members(), voting="soft", **jobs),
    "stacking": lambda **jobs: StackingClassifier(members(), cv=2, **jobs),
    "one_vs_rest": lambda **jobs: OneVsRestClassifier(gat(), **jobs),
    "pipeline_search": lambda **jobs: GridSearchCV(
        make_pipeline(MapFeatures(PolynomialFeatures()), chebnet()),
        {"mapfeatures__transformer__degree": [1, 2]},
        cv=2,
        error_score="raise",
        **jobs,
    ),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrapper_keeps_the_graph_with_one_job_or_two(name):
    serial, parallel = (WRAPPERS[name](n_jobs=n_jobs).fit(X_train, y_train) for n_jobs in (1, 2))
    assert serial.score(X_test, y_test) > GOOD
    np.testing.assert_allclose(
        parallel.predict_proba(X_test), serial.predict_proba(X_test), atol=1e-5
    )


@both_families
def test_two_jobs_give_the_scores_of_one(make):
    serial, parallel = (
        cross_val_score(make(), X, y, cv=2, scoring="neg_log_loss", n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert serial.min() > -0.4  # guessing gives -0.69
    np.testing.assert_allclose(parallel, serial, atol=1e-5)


def test_pipeline_maps_the_validation_nodes_too():
    with config_context(enable_metadata_routing=True):
        model = gat().set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline(
            [("scale", MapFeatures(StandardScaler())), ("model", model)], transform_input=["X_val"]
        )
        pipeline.fit(X_train[:60], y_train[:60], X_val=X_train[60:], y_val=y_train[60:])
        assert np.mean(pipeline.predict(X_test) == y_test) > GOOD
    assert min(model.history_["val_loss"]) < 0.4


def test_embeddings_feed_another_classifier():
    pipeline = make_pipeline(gat(), LogisticRegression()).fit(X_train, y_train)
    assert pipeline.score(X_test, y_test) > GOOD


@both_families
@pytest.mark.parametrize(
    "wrap",
    [
        BaggingClassifier,
        OneVsOneClassifier,
        SelfTrainingClassifier,
        lambda model: make_pipeline(StandardScaler(), model),
    ],
)
def test_tool_that_would_lose_the_graph_fails_loudly(make, wrap):
    labels = (y_train == "yes").astype(int)
    if wrap is SelfTrainingClassifier:
        labels[:10] = -1
    with pytest.raises((TypeError, ValueError), match="n_neighbors"):
        wrap(make()).fit(X_train, labels)


def test_permutation_importance_fails_loudly():
    model = gat().fit(X_train, y_train)
    with pytest.raises((TypeError, ValueError), match="n_neighbors"):
        permutation_importance(model, X_test, y_test)
