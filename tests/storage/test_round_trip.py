"""A loaded model is the model that was saved."""

import math
import multiprocessing
import runpy
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from gnnauto import (
    AutoGNNClassifier,
    ChebNetClassifier,
    ChebNetRegressor,
    GATClassifier,
    GATRegressor,
    Graph,
    MapFeatures,
    TunerSearchCV,
    load,
    save,
)
from gnnauto.automl.plain import as_plain
from gnnauto.storage.schemas import SCHEMAS

pytestmark = pytest.mark.filterwarnings("error::UserWarning:gnnauto.tables")


def gat(**options):
    return GATClassifier(max_epochs=5, random_state=0, **options)


def assert_same_predictions(loaded, model, X):
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)


F1 = make_scorer(f1_score, average="macro")
MODELS = {
    "gat": gat(monitor=F1, class_weight={0: 1, 1: 2.5}),
    "chebnet": ChebNetClassifier(max_epochs=5, random_state=np.random.RandomState(0)),
    "pipeline": make_pipeline(
        MapFeatures(make_pipeline(StandardScaler(), FunctionTransformer(np.tanh), PCA(4))), gat()
    ),
    "grid": GridSearchCV(gat(), {"l2": [0, 0.1]}, scoring=F1, cv=StratifiedKFold(2)),
    "tuner": TunerSearchCV(gat(), {"l2": stats.loguniform(1e-5, 1)}, max_trials=2, cv=2, verbose=0),
    "calibrated": CalibratedClassifierCV(gat(), cv=2, method="isotonic"),
    "threshold": TunedThresholdClassifierCV(gat(), cv=2),
    "one against the rest": OneVsRestClassifier(gat()),
    "stack": StackingClassifier([("gat", gat())], cv=2),
    "vote": VotingClassifier(
        [
            ("gat", gat()),
            ("forest", RandomForestClassifier(3)),
            ("boosting", HistGradientBoostingClassifier(max_iter=3)),
        ],
        voting="soft",
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model(name, rings, reloaded, recwarn):
    X = rings.graph.nodes()
    model = clone(MODELS[name]).fit(X, rings.y)
    recwarn.clear()
    loaded = reloaded(model)
    assert not recwarn.list
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    if schema := SCHEMAS.get(type(model).__name__):
        assert not schema.take_apart(model)[1]
    assert_same_predictions(loaded, model, X)
    assert loaded.score(X, rings.y) == model.score(X, rings.y)
    if hasattr(model, "cv_results_"):
        pd.testing.assert_frame_equal(*(pd.DataFrame(m.cv_results_) for m in (loaded, model)))


def test_mixed_columns_and_text_labels(mixed, rings, reloaded):
    model = gat().fit(mixed, np.where(rings.y, "fraud", "ok").astype(object))
    loaded = reloaded(model)
    assert_same_predictions(loaded, model, mixed)
    np.testing.assert_array_equal(loaded.transform(mixed), model.transform(mixed))
    assert (loaded.history_, loaded.config_) == (model.history_, model.config_)


def test_a_table_with_no_graph_keeps_its_training_rows(mixed, rings, reloaded):
    model = gat(n_neighbors=3).fit(mixed.features[:100], rings.y[:100])
    assert_same_predictions(reloaded(model), model, mixed.features[100:])


def test_training_goes_on_after_loading(rings, reloaded):
    model = gat(warm_start=True).fit(rings.graph, rings.y)
    loaded = reloaded(model)
    assert_same_predictions(*(m.fit(rings.graph, rings.y) for m in (loaded, model)), rings.graph)
    assert loaded.n_iter_ == 10


@pytest.fixture(scope="module")
def featureless(rings):
    graph = Graph(adjacency=rings.graph.incoming)
    model = AutoGNNClassifier(max_trials=1, cv=2, random_state=0, verbose=0)
    return graph, model.fit(graph, rings.y)


def test_an_ensemble_of_a_graph_with_no_features(featureless, reloaded):
    graph, model = featureless
    loaded = reloaded(reloaded(model))
    assert_same_predictions(loaded, model, graph)
    pd.testing.assert_frame_equal(loaded.leaderboard_, model.leaderboard_)


def test_fit_sets_only_declared_attributes(featureless):
    for model in (featureless[1], featureless[1].best_estimator_):
        assert not SCHEMAS[type(model).__name__].take_apart(model)[1]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_predicts_after_a_fit(featureless):
    graph, model = featureless
    trees = load(Path(__file__).parent / "format_2" / "auto_classifier.gnnauto")
    with_fees = runpy.run_path(str(Path(__file__).parent / "format_1" / "cases.py"))["graph"]
    pairs = [(model, graph), (model.best_estimator_, graph), (trees, with_fees(fees=True))]
    expected = [each.predict_proba(X) for each, X in pairs]

    def predict():
        for (each, X), probabilities in zip(pairs, expected, strict=True):
            np.testing.assert_allclose(each.predict_proba(X), probabilities, atol=1e-6)

    child = multiprocessing.get_context("fork").Process(target=predict, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), ExtraTreesClassifier(5), HistGradientBoostingClassifier(max_iter=5)],
    ids=type,
)
def test_plain_models_equal_scikit_learns(model, n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(400, 5)).astype(np.float32) / 2
    model = clone(model).fit(X, (X[:, 0] + X[:, 1]).astype(int) % n_classes)
    # Quarters lie exactly on the thresholds between halves.
    new = rng.integers(12, size=(300, 5)).astype(np.float32) / 4
    plain = as_plain(model)
    assert plain is not model
    np.testing.assert_allclose(plain.predict(new), model.predict_proba(new), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (Ridge(), 0),
        (Ridge(), [0, 1]),
        (ExtraTreesRegressor(5), 0),
        (ExtraTreesRegressor(5), [0, 1]),
        (HistGradientBoostingRegressor(max_iter=5), 0),
    ],
)
def test_plain_regressors_equal_scikit_learns(model, columns):
    X, new = np.random.default_rng(0).normal(size=(2, 200, 4)).astype(np.float32)
    model = clone(model).fit(X, X[:, columns] ** 3)
    expected = model.predict(new).reshape(200, -1)
    np.testing.assert_allclose(as_plain(model).predict(new), expected, atol=1e-5)


def test_regressors_labels_and_edge_features(rings, reloaded):
    rng = np.random.default_rng(0)
    about = pd.DataFrame({"amount": rng.random(400), "kind": rng.choice(["a", "b"], 400)})
    graph = Graph(rings.graph.features, edges=rng.integers(150, size=(400, 2)), edge_features=about)
    values = 1e9 * graph.features[:, :2]
    for model, y in [
        (GATRegressor(max_epochs=3), values),
        (ChebNetRegressor(max_epochs=3, batch_size=64), values[:, 0]),
        (gat(), values > 0),
    ]:
        loaded = reloaded(model.fit(graph, y))
        np.testing.assert_array_equal(loaded.predict(graph), model.predict(graph), strict=True)
        assert loaded.config_ == model.config_


def test_the_file_does_not_grow_with_the_graph(tmp_path):
    rng, sizes = np.random.default_rng(0), []
    for n in (200, 20_000):
        graph = Graph(rng.normal(size=(n, 4)), edges=rng.integers(n, size=(3 * n, 2)))
        save(gat().fit(graph.nodes(range(50)), np.arange(50) % 2), tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


KEYS = st.none() | st.booleans() | st.integers() | st.text(max_size=4)
ODD_IDS = st.uuids() | st.decimals() | st.binary(max_size=4)
VALUES = st.recursive(
    KEYS | st.floats(allow_nan=False) | st.just(math.nan) | st.dates() | ODD_IDS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
)


@given(VALUES)
def test_values_keep_their_types(tmp_path_factory, value):
    path = tmp_path_factory.mktemp("values") / "model"
    save(GATClassifier(class_weight=value), path)
    assert repr(load(path).class_weight) == repr(value)


@pytest.mark.parametrize(
    "make_id", [lambda n: UUID(int=n), lambda n: Decimal(f"{n}.50"), lambda n: bytes([n, 255])]
)
def test_nodes_are_known_by_ids_from_a_database(make_id, reloaded):
    ids = [make_id(n) for n in range(6)]
    graph = Graph(edges=list(pairwise(ids)), ids=ids)
    model = GATClassifier(max_epochs=1).fit(graph, [0, 1] * 3)
    reordered = Graph(edges=list(pairwise(ids)), ids=ids[::-1]).nodes(ids)
    np.testing.assert_allclose(
        reloaded(model).predict_proba(reordered), model.predict_proba(graph), atol=1e-6
    )


def test_callbacks_are_left_out_loudly(rings, reloaded):
    import keras

    callbacks = [keras.callbacks.TerminateOnNaN(), lambda epoch, logs: False]
    model = gat(callbacks=callbacks).fit(rings.graph, rings.y)
    with pytest.warns(UserWarning, match="<lambda> in callbacks, TerminateOnNaN in callbacks"):
        loaded = reloaded(model)
    assert model.callbacks is callbacks
    assert_same_predictions(loaded, model, rings.graph)
    with pytest.raises(ValueError, match="Set callbacks again"):
        loaded.fit(rings.graph, rings.y)
    assert loaded.set_params(callbacks=None).fit(rings.graph, rings.y).n_iter_ == 5


def test_a_search_with_functions_of_its_own(rings, reloaded):
    search = TunerSearchCV(
        gat(),
        lambda hp: {"l2": hp.Choice("l2", [0.0, 0.1])},
        scoring=make_scorer(lambda truth, predicted: 1.0),
        cv=StratifiedKFold(2).split(rings.y, rings.y),
        verbose=0,
    ).fit(rings.graph, rings.y)
    with pytest.warns(UserWarning, match="in space.*in scoring.*in cv"):
        loaded = reloaded(search)
    assert_same_predictions(loaded, search, rings.graph)
    with pytest.raises(ValueError, match="Set scoring again"):
        loaded.score(rings.graph, rings.y)


class Shift(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def double(X):
    return 2 * X


@pytest.mark.parametrize(
    ("step", "code"), [(Shift(), Shift), (FunctionTransformer(double), double)]
)
def test_code_that_prediction_needs_must_be_trusted(step, code, rings, tmp_path):
    model = make_pipeline(MapFeatures(step), gat()).fit(rings.graph, rings.y)
    with pytest.warns(UserWarning, match="trusted="):
        save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=f"{code.__name__}, which gnnauto does not load unasked"):
        load(tmp_path / "model")
    assert_same_predictions(load(tmp_path / "model", trusted=[code]), model, rings.graph)


def test_a_lambda_that_prediction_needs_is_refused(tmp_path):
    with pytest.raises(TypeError, match="needs a lambda"):
        save(MapFeatures(FunctionTransformer(lambda X: X)), tmp_path / "model")
    assert not list(tmp_path.iterdir())
