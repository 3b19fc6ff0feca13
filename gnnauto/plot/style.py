"""What the pictures have in common. No global matplotlib setting is changed."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness, and then three more.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933"),
)
BLUE, ORANGE, GREY, INK = COLOURS[0], COLOURS[1], "#9aa4b1", "#1f2933"


def new_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def tidy_axes(ax: Axes | None, grid: Any = "y", height: float = 3.6) -> Axes:
    ax = new_figure(6, height).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK)
    if grid:
        ax.grid(axis=grid, color="#e8ebef")
        ax.set_axisbelow(True)
    return ax


def as_label(value: Any, limit: int = 24) -> str:
    """Give a user's value as a short line that matplotlib will not read as a formula."""
    text = f"{value:.3g}" if isinstance(value, float) else str(value)
    text = "".join(char if char.isprintable() else " " for char in text)
    return (text if len(text) <= limit else text[: limit - 1] + "…").replace("$", r"\$")


def score_format(scores: Any) -> str:
    """Give one format for scores that stand together. Errors may be of any size."""
    largest = float(np.nan_to_num(np.abs(scores), posinf=0).max()) or 1.0
    if not 1e-5 <= largest < 1e9:
        return ".3g"
    return f"z,.{max(0, 3 - math.floor(math.log10(largest)) - (largest < 1))}f"


def spans_magnitudes(values: np.ndarray) -> bool:
    """Say whether a linear scale would crowd most of these numbers into one corner."""
    return bool(values.min() >= 0 and values.max() > 30 * np.median(values) > 0)


def colour_by(ax: Axes, points: np.ndarray, values: Any, are_amounts: bool, **style: Any) -> None:
    """Scatter points, coloured by class with a legend, or by amount with a colour bar."""
    if are_amounts:
        norm = LogNorm() if values.min() > 0 and spans_magnitudes(values) else None
        ax.figure.colorbar(
            ax.scatter(points[:, 0], points[:, 1], c=values, norm=norm, **style), ax=ax, shrink=0.7
        )
        return
    codes, names = largest_classes(values, len(COLOURS))
    colours = np.array(COLOURS)
    ax.scatter(points[:, 0], points[:, 1], c=colours[codes], **style)
    keys = [ax.plot([], [], "o", color=colour)[0] for colour in colours[: len(names)]]
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "handletextpad": 0.1}
    legend = ax.legend(keys, ["class"] * len(keys), frameon=False, fontsize=9, **place)
    # Set afterwards, because a legend may skip a name that starts with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def largest_classes(labels: np.ndarray, limit: int) -> tuple[np.ndarray, list[str]]:
    """Give each label's code and the codes' names, with the smallest classes as one."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) <= limit:
        return np.searchsorted(classes, labels), [as_label(str(each)) for each in classes]
    kept = classes[np.sort(np.argsort(-counts, kind="stable")[: limit - 1])]
    names = [*(as_label(str(each)) for each in kept), f"{len(classes) - len(kept):,} others"]
    return pd.Index(kept).get_indexer(labels) % limit, names
