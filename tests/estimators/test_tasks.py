"""Regression and multilabel classification."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import average_precision_score, log_loss, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from gnnauto import ChebNetRegressor, GATClassifier, GATRegressor
from gnnauto.tasks import Values


@pytest.fixture(params=[GATRegressor, ChebNetRegressor], ids=["gat", "chebnet"])
def regressor(request):
    return lambda **options: request.param(**{"max_epochs": 20, "random_state": 0} | options)


@pytest.fixture(scope="module")
def values(data):
    """Two numbers for each node, which follow its neighbours' features."""
    edges = data.graph.incoming
    return edges @ data.features[:, :2] / np.maximum(edges.sum(axis=1), 1e-9)[:, None]


def test_values_are_learned_from_the_neighbours(regressor, data, values):
    model = regressor(max_epochs=100, l2=1e-4, residual=True).fit(data.X[:180], values[:180])
    predicted = model.predict(data.X[180:])
    assert r2_score(values[180:], predicted, multioutput="raw_values").min() > 0.7
    assert model.score(data.X[180:], values[180:]) == r2_score(values[180:], predicted)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e200, 0), (1e-3, 1e6)])
def test_the_scale_of_the_target_changes_nothing(regressor, data, values, scale, shift):
    y = values[:, 0]
    expected = regressor().fit(data.X, y).predict(data.X)
    scaled = regressor().fit(data.X, y * scale + shift).predict(data.X)
    np.testing.assert_allclose((scaled - shift) / scale, expected, atol=1e-3)


def test_a_constant_output_is_predicted_exactly(regressor, data, values):
    y = np.c_[values[:, 0], np.full(len(values), 7.0)]
    assert (regressor().fit(data.X, y).predict(data.X)[:, 1] == 7).all()


def test_the_loss_of_values_is_the_mean_squared_error(regressor, data, values):
    rows = np.r_[60:120, 60:70]
    y_val = values[rows] + np.linspace(0, 1, len(rows))[:, None]  # repeats disagree
    model = regressor().fit(data.X[:60], values[:60], X_val=data.X[rows], y_val=y_val)
    errors = (model.predict(data.X[rows]) - y_val) / values[:60].std(axis=0)
    assert min(model.history_["val_loss"]) == pytest.approx(np.mean(errors**2), rel=1e-4)


def test_a_scorer_chooses_the_regressors_epoch(regressor, data, values):
    held_out = {"X_val": data.X[60:], "y_val": values[60:, 0]}
    model = regressor(monitor="r2").fit(data.X[:60], values[:60, 0], **held_out)
    assert max(model.history_["val_score"]) == pytest.approx(model.score(*held_out.values()))


def test_a_regressor_in_a_grid_search(data, values):
    search = GridSearchCV(ChebNetRegressor(max_epochs=40, random_state=0), {"K": [1, 3]}, cv=2)
    assert search.fit(data.X, values).best_params_ == {"K": 3}


@pytest.mark.parametrize(
    "y", [["1", "2", "3"], pd.Series([1, 2, 3], dtype="category"), np.arange(3).astype("M8[D]")]
)
def test_a_regressor_takes_numbers_only(data, y):
    with pytest.raises(ValueError, match="predicts numbers"):
        GATRegressor().fit(data.X[:3], y)


@pytest.mark.parametrize("n_labels", [2, 3])
def test_labels_are_learned_and_scored(make, data, values, n_labels):
    y = np.c_[values > 0.3, data.y == 0][:, :n_labels].astype(int)
    predicted = cross_val_predict(make(max_epochs=60), data.X, y, cv=2, method="predict_proba")
    scores = cross_val_score(make(max_epochs=60), data.X, y, cv=2, scoring="average_precision")
    halves = [average_precision_score(y[at], predicted[at]) for at in np.s_[:120, 120:]]
    np.testing.assert_allclose(scores, halves)
    assert min(scores) > 0.8


def test_the_loss_of_labels_is_the_mean_log_loss(make, data, values):
    y = np.c_[values > 0.3, data.y == 0]
    model = make().fit(data.X[:60], sp.csr_array(y[:60]), X_val=data.X[60:], y_val=y[60:])
    probabilities = model.predict_proba(data.X[60:])
    expected = log_loss(y[60:].ravel(), probabilities.ravel())
    assert min(model.history_["val_loss"]) == pytest.approx(expected, rel=1e-4)
    assert model.predict(data.X[60:]).dtype == bool


def test_balancing_raises_a_rare_label(make, data, values):
    y = np.c_[values[:, 0] > 1.5, data.y == 0]
    plain, balanced = (
        make(class_weight=weight).fit(data.X, y).predict_proba(data.X)[:, 0].mean()
        for weight in (None, "balanced")
    )
    assert balanced > 2 * plain


def test_one_hot_classes_do_not_pass_for_labels_unnoticed(data):
    with pytest.warns(UserWarning, match="argmax"):
        GATClassifier(max_epochs=1).fit(data.X, np.eye(3)[data.y])


@pytest.mark.parametrize("scorer", ["neg_mean_squared_log_error", "neg_mean_gamma_deviance"])
def test_a_scorer_of_positive_numbers_survives_a_prediction_below_zero(scorer):
    y = np.array([1.0, 10.0, 100.0])
    assert Values(y).score(scorer, np.array([[-5.0], [10], [100]]), np.zeros((3, 1)), y) == 0
