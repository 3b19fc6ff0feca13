"""Pictures of a fitted model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from gnnauto.graph import as_examples
from gnnauto.inspection.unwrap import require_network
from gnnauto.plot.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    colour_by,
    largest_classes,
    spans_magnitudes,
    tidy_axes,
)
from gnnauto.tasks.checks import check_targets

MOST_CLASSES = 20
_MOST_CLASSES_WITH_COUNTS = 12
_FEWEST_FOR_TSNE = 10
_MOST_POINTS = 2000


def learning_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Show the training and validation loss in each epoch.

    Parameters
    ----------
    model : estimator
        A fitted network, or a search or Pipeline that holds one: its best is shown.
    ax : matplotlib Axes, optional
    """
    history = require_network(model).estimator.history_
    ax = tidy_axes(ax)
    for name, label, colour in (("loss", "training", BLUE), ("val_loss", "validation", ORANGE)):
        if losses := history.get(name):
            marker = "o" if len(losses) == 1 else ""
            ax.plot(range(1, len(losses) + 1), losses, color=colour, label=label, marker=marker)
    ax.set(xlabel="epoch", ylabel="loss")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize=9)
    return ax


def confusion_matrix(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Count the predictions for each true class, shaded by their share of that class.

    Past 20 classes, the smallest are merged.

    Parameters
    ----------
    model : estimator
        A fitted classifier.
    X : Nodes, Graph or list of Graph
        For a fair picture, nodes that the model was not trained on.
    y : array of labels
    ax : matplotlib Axes, optional
    """
    if is_regressor(model):
        raise TypeError("A regressor has no classes to confuse. Use predicted_against_true.")
    if (truth := check_targets(X, y, False)).ndim == 2:
        raise ValueError(
            "With several labels for each example, there is a confusion matrix for each label. "
            "Use sklearn.metrics.multilabel_confusion_matrix."
        )
    return draw_confusion(truth, model.predict(X), ax)


def draw_confusion(truth: np.ndarray, predicted: np.ndarray, ax: Axes | None) -> Axes:
    codes, names = largest_classes(np.concatenate([truth, predicted]), MOST_CLASSES)
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (codes[: len(truth)], codes[len(truth) :]), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = tidy_axes(ax, None, height=4.6)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.1, aspect="auto", interpolation="none")
    if len(names) <= _MOST_CLASSES_WITH_COUNTS:
        size = 12 if len(names) < 6 else 8
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else INK if count else GREY
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    crowded = len(names) * max(map(len, names)) > 40
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(names)), names, **slant)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="predicted", ylabel="true")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def predicted_against_true(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Show a regressor's predictions against the true values, with a colour for each output.

    Past 2,000 examples, a fixed random sample is shown.

    Parameters
    ----------
    model : estimator
        A fitted regressor.
    X : Nodes, Graph or list of Graph
        For a fair picture, ones that the model was not trained on.
    y : array of numbers
    ax : matplotlib Axes, optional
    """
    if not is_regressor(model):
        raise TypeError("predicted_against_true needs a regressor. Use confusion_matrix.")
    return draw_predicted(check_targets(X, y, True), model.predict(X), ax)


def draw_predicted(truth: np.ndarray, predicted: np.ndarray, ax: Axes | None) -> Axes:
    rows = np.random.default_rng(0).permutation(len(truth))[:_MOST_POINTS]
    truth, predicted = (each[rows].reshape(len(rows), -1) for each in (truth, predicted))
    ax = tidy_axes(ax, "both", height=4.6)
    if spans_magnitudes(truth):
        # Logarithmic, but with room for zeros and for negative predictions.
        unit = 10 ** np.floor(np.log10(np.quantile(truth[truth > 0], 0.1)))
        ax.set_xscale("symlog", linthresh=unit, linscale=0.5)
        ax.set_yscale("symlog", linthresh=unit, linscale=0.5)
    for output, pair in enumerate(zip(truth.T, predicted.T, strict=True)):
        colour = COLOURS[output % len(COLOURS)]
        ax.scatter(*pair, s=14, c=colour, alpha=0.6, linewidths=0, label=f"output {output}")
    ends = truth.min(), truth.max()
    ax.plot(ends, ends, color=INK, linewidth=1)
    if truth.shape[1] > 1:
        ax.legend(frameon=False, fontsize=9)
    ax.set(xlabel="true", ylabel="predicted")
    return ax


def embeddings(
    model: Any, X: Any, y: Any = None, *, max_nodes: int = 1000, ax: Axes | None = None
) -> Axes:
    """Lay the embeddings out in two dimensions, by t-SNE if they have more.

    Parameters
    ----------
    model : estimator
        A fitted network, or a search or Pipeline that holds one: its best is used.
    X : Nodes, Graph or list of Graph
    y : array-like, optional
        Classes, labels or numbers that colour the points; of several outputs, the first. By
        default, the predictions do.
    max_nodes : int, default=1000
        From more nodes, a fixed random sample is shown.
    ax : matplotlib Axes, optional
    """
    found, are_amounts = require_network(model), is_regressor(model)
    X = X if (examples := as_examples(X)) is None else examples
    rows = np.random.default_rng(0).permutation(np.shape(X)[0])[:max_nodes]
    sample = _safe_indexing(X, rows)
    values = model.predict(sample) if y is None else check_targets(X, y, are_amounts)[rows]
    if values.ndim == 2 and are_amounts:
        values = values[:, 0]
    elif values.ndim == 2:
        values = np.array([" + ".join(map(str, np.flatnonzero(row))) or "none" for row in values])
    points = _in_two_dimensions(np.asarray(found.estimator.transform(found.transform(sample))))

    ax = tidy_axes(ax, None, height=4.6)
    colour_by(ax, points, values, are_amounts, s=16, alpha=0.8, linewidths=0)
    ax.set_axis_off()
    return ax


def _in_two_dimensions(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    if vectors.shape[1] > 2 and len(vectors) >= _FEWEST_FOR_TSNE and np.ptp(vectors, axis=0).any():
        perplexity = min(30, (len(vectors) - 1) / 3)
        return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)
    directions, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    return np.pad(directions * lengths, ((0, 0), (0, 2)))[:, :2]
