"""What the pictures have in common. No global matplotlib setting is changed."""

from typing import Any

from matplotlib.axes import Axes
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
