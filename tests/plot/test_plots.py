"""Each picture shows the model's own numbers."""

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gnnauto import (
    AutoGNNClassifier,
    ChebNetRegressor,
    GATClassifier,
    MapFeatures,
    TunerSearchCV,
    plot,
)
from gnnauto.datasets import make_fraud_rings

RINGS = make_fraud_rings(150, fraud_share=0.3, n_features=4)
X, y = RINGS.graph.nodes(), RINGS.y


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def grid():
    network = GATClassifier(max_epochs=15, validation_fraction=0.2, random_state=0)
    space = {"gatclassifier__learning_rate": [1e-6, 0.03], "gatclassifier__l2": [0, 1e-6]}
    return GridSearchCV(make_pipeline(MapFeatures(StandardScaler()), network), space, cv=2).fit(
        X, y
    )


def texts(labels):
    return [label.get_text() for label in labels]


def test_graph_gain(ax):
    model = AutoGNNClassifier(max_trials=1, cv=2, random_state=0, verbose=0).fit(X, y)
    plot.graph_gain(model, ax=ax)
    shown = zip(texts(ax.get_yticklabels()), ax.collections[0].get_offsets()[:, 0], strict=True)
    assert dict(shown) == model.leaderboard_.groupby("model")["score"].max().to_dict()


def test_leaderboard(grid, ax):
    plot.leaderboard(grid, top=3, ax=ax)
    best = sorted(grid.cv_results_["mean_test_score"], reverse=True)[:3]
    assert ax.collections[0].get_offsets()[:, 0].tolist() == best
    assert "learning_rate=0.03" in texts(ax.get_yticklabels())[0]


def test_score_over_time(grid, ax):
    seconds, best = plot.score_over_time(grid, ax=ax).lines[0].get_data()
    assert (np.diff(seconds) > 0).all()
    np.testing.assert_array_equal(best, np.maximum.accumulate(grid.cv_results_["mean_test_score"]))


def test_the_parameter_that_matters_comes_first(grid):
    first, second = plot.parameter_effects(grid, figure=Figure()).axes
    assert first.get_title().endswith("learning_rate") and second.get_title().endswith("l2")
    assert texts(first.get_xticklabels()) == ["1e-06", "0.03"]


def test_a_parameter_with_many_values_is_shown_in_ranges():
    space = {"random_state": list(range(9))}
    search = TunerSearchCV(DummyClassifier(strategy="uniform"), space, oracle="random", verbose=0)
    (ax,) = plot.parameter_effects(search.fit(X, y), figure=Figure()).axes
    assert texts(ax.get_xticklabels()) == ["0 –\n2", "3 –\n5", "6 –\n8"]


def test_learning_curves(grid, ax):
    history = grid.best_estimator_[-1].history_
    lines = plot.learning_curves(grid, ax=ax).lines
    assert [list(line.get_ydata()) for line in lines] == [history["loss"], history["val_loss"]]


def test_confusion_matrix(grid, ax):
    expected = metrics.confusion_matrix(y, grid.predict(X))
    assert texts(plot.confusion_matrix(grid, X, y, ax=ax).texts) == list(map(str, expected.flat))


def test_the_smallest_of_many_classes_are_merged(ax):
    labels = np.arange(150) % 30
    plot.confusion_matrix(DummyClassifier().fit(X, labels), X, labels, ax=ax)
    assert texts(ax.get_yticklabels()) == [*map(str, range(19)), "11 others"]


@pytest.mark.parametrize("n_nodes", [1, 5, 100])
def test_embeddings(grid, ax, n_nodes):
    plot.embeddings(grid, X, np.where(y, "_fraud", "$ok^$"), max_nodes=n_nodes, ax=ax)
    points = ax.collections[0].get_offsets()
    assert points.shape == (n_nodes, 2) and np.isfinite(points).all()
    ax.figure.draw_without_rendering()
    if n_nodes == 100:
        assert "_fraud" in texts(ax.get_legend().get_texts())
        colours = ax.collections[0].get_facecolors()[:, 0]
        nearest = metrics.pairwise_distances(np.asarray(points)).argsort(axis=1)[:, 1]
        assert (colours[nearest] == colours).mean() > 0.75


def test_a_regressor_of_whole_graphs(ax):
    graphs = [RINGS.graph.subgraph(range(start, start + 5)) for start in range(0, 40, 5)]
    amounts = 10.0 ** np.arange(8)
    model = ChebNetRegressor(max_epochs=2, random_state=0).fit(graphs, amounts)
    points = plot.predicted_against_true(model, graphs, amounts, ax=ax).collections[0].get_offsets()
    assert dict(points.tolist()) == dict(zip(amounts, model.predict(graphs), strict=True))
    assert ax.get_xscale() == "symlog"
    dots = plot.embeddings(model, graphs, amounts, ax=Figure().add_subplot()).collections[0]
    assert sorted(dots.get_array()) == amounts.tolist()
    with pytest.raises(TypeError, match="Use predicted_against_true"):
        plot.confusion_matrix(model, graphs, amounts)


def test_several_labels(ax):
    labels = np.column_stack([np.arange(150) % 3 == 0, np.arange(150) % 2])
    model = GATClassifier(max_epochs=2, random_state=0).fit(X, labels)
    legend = plot.embeddings(model, X, labels, max_nodes=40, ax=ax).get_legend()
    assert set(texts(legend.get_texts())) == {"none", "0", "1", "0 + 1"}
    with pytest.raises(ValueError, match="multilabel_confusion_matrix"):
        plot.confusion_matrix(model, X, labels)
    with pytest.raises(TypeError, match="needs a regressor"):
        plot.predicted_against_true(model, X, labels)


def test_with_no_axes_there_is_a_pyplot_figure_and_no_setting_changes(grid):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    assert plot.leaderboard(grid).figure is pyplot.gcf()
    pyplot.close()
    assert dict(matplotlib.rcParams) == before


def test_a_model_that_cannot_be_pictured(grid):
    with pytest.raises(NotFittedError):
        plot.learning_curves(GATClassifier())
    with pytest.raises(TypeError, match="needs a search"):
        plot.leaderboard(grid.best_estimator_)
    with pytest.raises(TypeError, match="needs an AutoGNNClassifier"):
        plot.graph_gain(grid)
    with pytest.raises(ValueError, match="no trained gnnauto network"):
        plot.embeddings(DummyClassifier().fit(X, y), X)
