"""Pictures of what the functions of `gnnauto.inspection` give."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from gnnauto.graph.ids import IdIndex, examples, id_series
from gnnauto.plot.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    as_label,
    new_figure,
    tidy_axes,
)

_MOST_COLUMNS_WITH_FIGURES = 10


def attention(
    weights: pd.DataFrame, target: Any = None, *, top: int = 15, ax: Axes | None = None
) -> Axes:
    """Show how much each head of each layer listens to each neighbour of one node.

    Parameters
    ----------
    weights : DataFrame
        From `gnnauto.inspection.attention`. For a list of graphs, the rows of one graph.
    target : id, optional
        By default, the first.
    top : int, default=15
        The most sources to show. The others share a row.
    ax : matplotlib Axes, optional
    """
    _require(weights, "self_loop", "attention")
    if "graph" in weights and weights["graph"].nunique() > 1:
        raise ValueError(
            "These weights are of several graphs. Choose one: weights[weights.graph == 0]."
        )
    rows = rows_of(weights, "target", target)
    codes, sources = pd.factorize(rows["source"])
    table = rows.assign(source=codes).pivot(
        index="source", columns=["layer", "head"], values="weight"
    )
    table = table.iloc[np.argsort(-table.mean(axis=1).to_numpy(), kind="stable")]
    own = codes[rows["self_loop"]]
    names = [
        as_label(str(sources[code])) + " (itself)" * (code in own) for code in table.index[:top]
    ]
    cells = table.to_numpy()[:top]
    # Equal weights come out pale, so that a preference stands out.
    brightest = max(cells.max(), min(1, 3 / len(table)))
    digits = 2 if brightest > 0.1 else 3
    if len(table) > top:
        names.append(f"{len(table) - top:,} others")
        cells = np.vstack([cells, table.iloc[top:].sum()])

    ax = tidy_axes(ax, None, height=1.5 + 0.28 * len(names))
    image = ax.imshow(
        cells, cmap="Blues", vmin=0, vmax=brightest, aspect="auto", interpolation="none"
    )
    if len(table) > top:  # Their sum would outshine the single sources.
        image.set_alpha(np.vstack([np.ones_like(cells[:-1]), np.zeros_like(cells[-1:])]))
    if cells.shape[1] <= _MOST_COLUMNS_WITH_FIGURES:
        for (row, column), weight in np.ndenumerate(cells):
            colour = "white" if row < top and weight > 0.6 * brightest else INK
            ax.text(
                column, row, f"{weight:.{digits}f}", ha="center", va="center", color=colour, size=8
            )
    else:
        ax.figure.colorbar(ScalarMappable(image.norm, image.cmap), ax=ax, label="weight")
        if len(table) > top:
            note = f"together {cells[-1].mean():.2f} on average"
            ax.text((cells.shape[1] - 1) / 2, top, note, ha="center", va="center", size=8)
    layers, starts, counts = np.unique(
        table.columns.get_level_values("layer"), return_index=True, return_counts=True
    )
    ax.vlines(starts[1:] - 0.5, -0.5, len(names) - 0.5, "white", linewidth=4)
    ax.set_xticks(starts + (counts - 1) / 2, [f"layer {layer}" for layer in layers])
    ax.set_yticks(range(len(names)), names)
    ax.set_title(f"Whom {as_label(str(rows['target'].iloc[0]))} listens to, by head", fontsize=11)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return ax


def explanation(
    explained: Any,
    id: Any = None,
    *,
    output: Any = None,
    top: int = 10,
    figure: Figure | None = None,
) -> Figure:
    """Show the nodes and the features that count most for and against one prediction.

    Parameters
    ----------
    explained : Bunch
        From `gnnauto.inspection.explain`.
    id, output : optional
        The node, or the number of the graph, and which of its outputs. By default, the first.
    top : int, default=10
        The most bars in a panel.
    figure : matplotlib Figure, optional
        It is given a panel for the nodes, the features and any edge features.
    """
    prediction, tables = one_explanation(explained, id, output)
    tables = {name: rows.head(top) for name, rows in tables.items() if len(rows) or name == "nodes"}
    n_bars = max(map(len, tables.values()))
    figure = new_figure(3.8 * len(tables), 1.4 + 0.28 * n_bars) if figure is None else figure
    panels = figure.subplots(1, len(tables), squeeze=False)[0]
    for ax, (name, rows) in zip(panels, tables.items(), strict=True):
        names = [as_label(str(each)) for each in rows["node" if name == "nodes" else "feature"]]
        if "hops" in rows:
            places = (
                rows["hops"]
                .map({0: "itself", 1: "1 hop"})
                .fillna(rows["hops"].map("{} hops".format))
            )
            names = [f"{node} ({place})" for node, place in zip(names, places, strict=True)]
        colours = [BLUE if each > 0 else ORANGE for each in rows["contribution"]]
        _draw_bars(tidy_axes(ax, "x"), names, rows["contribution"], colours)
        ax.set(xlabel="contribution", ylim=(max(n_bars, 1) - 0.4, -0.6))
        ax.set_title(name.replace("_", " "), fontsize=10, fontweight="bold", color=INK)
    subject = f"{as_label(str(prediction['id']))}, output {as_label(str(prediction['output']))}"
    figure.suptitle(
        f"{subject}: {prediction['value']:.3g} {explained.unit}, from a baseline of "
        f"{prediction['baseline']:.3g}".replace(" ,", ","),
        fontsize=11,
    )
    return figure


def importance(table: pd.DataFrame, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Show how far the score falls when each feature, or the edges, are shuffled.

    Parameters
    ----------
    table : DataFrame
        From `gnnauto.inspection.permutation_importance`.
    top : int, default=15
    ax : matplotlib Axes, optional
    """
    _require(table, "importance", "permutation_importance")
    rows = table.head(top)
    ax = tidy_axes(ax, "x", height=1.0 + 0.28 * len(rows))
    kinds = {"feature": BLUE, "group": GREY}
    colours = [kinds.get(kind, COLOURS[2]) for kind in rows["kind"]]
    names = [
        as_label(str(name), 30) + " (of edges)" * (kind == "edge feature")
        for name, kind in zip(rows["feature"], rows["kind"], strict=True)
    ]
    _draw_bars(ax, names, rows["importance"], colours, xerr=rows["std"], ecolor=INK)
    ax.set_xlabel("fall in the score when shuffled")
    return ax


def frequency_response(responses: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Show how strongly each filter of a ChebNet passes each graph frequency.

    Parameters
    ----------
    responses : DataFrame
        From `gnnauto.inspection.frequency_response`.
    ax : matplotlib Axes, optional
    """
    _require(responses, "response", "frequency_response")
    ax = tidy_axes(ax)
    for layer, rows in responses.groupby("layer"):
        colour = COLOURS[(layer - 1) % len(COLOURS)]
        ax.plot(rows["frequency"], rows["response"], color=colour, label=f"layer {layer}")
    if len(ax.lines) > 1:
        ax.legend(frameon=False, fontsize=9)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_xticks([0, 0.5, 1, 1.5, 2], ["0\nneighbours agree", "0.5", "1", "1.5", "2\nthey differ"])
    ax.set(xlabel="frequency", ylabel="response", xlim=(0, 2))
    return ax


def one_explanation(explained: Any, id: Any, output: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Give one prediction's row, and its rows of the other tables."""
    if not isinstance(explained, dict) or "predictions" not in explained:
        raise TypeError(
            f"Expected what gnnauto.inspection.explain gives, got {type(explained).__name__}."
        )
    rows = rows_of(rows_of(explained["predictions"], "id", id), "output", output)
    prediction = rows.head(1).to_dict("records")[0]
    tables = {name: explained[name] for name in ("nodes", "features", "edge_features")}
    return prediction, {
        name: table[
            table["id"].isin([prediction["id"]]) & table["output"].isin([prediction["output"]])
        ]
        for name, table in tables.items()
    }


def rows_of(table: pd.DataFrame, column: str, key: Any) -> pd.DataFrame:
    """Give the rows that hold `key`, matched as ids are, or the first value if it is None."""
    codes, values = pd.factorize(table[column])
    code = 0
    if key is not None and len(values):
        code = IdIndex(values).find(id_series([key], column))[0]
    if code < 0 or not len(values):
        raise ValueError(f"There is no {column} {key!r} here, but {examples(values) or 'no row'}.")
    return table[codes == code]


def _require(table: Any, column: str, function: str) -> None:
    if not isinstance(table, pd.DataFrame) or column not in table:
        raise TypeError(
            f"Expected the table that gnnauto.inspection.{function} gives, got "
            f"{type(table).__name__}."
        )


def _draw_bars(ax: Axes, names: list[str], lengths: Any, colours: list[str], **more: Any) -> None:
    ax.barh(range(len(names)), lengths, 0.7, color=colours, **more)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
