"""Pictures of a fitted model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.validation import check_labels
from gnnauto.graph import as_nodes
from gnnauto.plot.style import BLUE, COLOURS, GREY, INK, ORANGE, as_label, tidy_axes

MOST_CLASSES = 20
_MOST_CLASSES_WITH_COUNTS = 12
_FEWEST_FOR_TSNE = 10


def best_network(model: Any) -> tuple[Any, list[Any]]:
    """Give the network inside a search or a Pipeline, or None, and the steps before it."""
    check_is_fitted(model)
    steps = []
    while model is not None and not hasattr(model, "history_"):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model[-1]
        else:
            model = getattr(model, "best_estimator_", None)
    return model, steps


def _require_network(model: Any) -> tuple[Any, list[Any]]:
    network, steps = best_network(model)
    if network is None:
        raise ValueError(f"This {type(model).__name__} holds no trained gnnauto network.")
    return network, steps


def learning_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Show the training and validation loss in each epoch.

    Parameters
    ----------
    model : estimator
        A fitted network, or a search or Pipeline that holds one: its best is shown.
    ax : matplotlib Axes, optional
    """
    history = _require_network(model)[0].history_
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
        Fitted.
    X : Nodes
        For a fair picture, nodes that the model was not trained on.
    y : array of labels
    ax : matplotlib Axes, optional
    """
    return draw_confusion(check_labels(X, y), model.predict(X), ax)


def draw_confusion(truth: np.ndarray, predicted: np.ndarray, ax: Axes | None) -> Axes:
    codes, names = _largest_classes(np.concatenate([truth, predicted]), MOST_CLASSES)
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


def embeddings(
    model: Any, X: Any, y: Any = None, *, max_nodes: int = 1000, ax: Axes | None = None
) -> Axes:
    """Lay the nodes' embeddings out in two dimensions, by t-SNE if they have more.

    Parameters
    ----------
    model : estimator
        A fitted network, or a search or Pipeline that holds one: its best is used.
    X : Nodes or Graph
    y : array of labels, optional
        They colour the points. By default, the predicted classes do.
    max_nodes : int, default=1000
        From more nodes, a fixed random sample is shown.
    ax : matplotlib Axes, optional
    """
    network, steps = _require_network(model)
    X = X if (nodes := as_nodes(X)) is None else nodes
    rows = np.random.default_rng(0).permutation(np.shape(X)[0])[:max_nodes]
    sample = _safe_indexing(X, rows)
    labels = model.predict(sample) if y is None else check_labels(X, y)[rows]
    for step in steps:
        sample = step.transform(sample)
    points = _in_two_dimensions(np.asarray(network.transform(sample)))

    ax = tidy_axes(ax, None, height=4.6)
    codes, names = _largest_classes(labels, len(COLOURS))
    colours = np.array(COLOURS)
    ax.scatter(points[:, 0], points[:, 1], 16, colours[codes], alpha=0.8, linewidths=0)
    keys = [ax.plot([], [], "o", color=colour)[0] for colour in colours[: len(names)]]
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "handletextpad": 0.1}
    legend = ax.legend(keys, ["class"] * len(keys), frameon=False, fontsize=9, **place)
    # Set afterwards, because a legend may skip a name that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    ax.set_axis_off()
    return ax


def _in_two_dimensions(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    if vectors.shape[1] > 2 and len(vectors) >= _FEWEST_FOR_TSNE and np.ptp(vectors, axis=0).any():
        perplexity = min(30, (len(vectors) - 1) / 3)
        return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)
    directions, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    return np.pad(directions * lengths, ((0, 0), (0, 2)))[:, :2]


def _largest_classes(labels: np.ndarray, limit: int) -> tuple[np.ndarray, list[str]]:
    """Give each label's code and the codes' names, with the smallest classes as one."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) <= limit:
        return np.searchsorted(classes, labels), [as_label(str(each)) for each in classes]
    kept = classes[np.sort(np.argsort(-counts, kind="stable")[: limit - 1])]
    names = [*(as_label(str(each)) for each in kept), f"{len(classes) - len(kept):,} others"]
    return pd.Index(kept).get_indexer(labels) % limit, names
