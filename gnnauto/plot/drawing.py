"""A drawing of the nodes round one node."""

from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from sklearn.utils import check_scalar

from gnnauto.graph import Graph, as_nodes
from gnnauto.plot.inspections import one_explanation
from gnnauto.plot.style import BLUE, GREY, INK, ORANGE, as_label, colour_by, tidy_axes

_FOR_AND_AGAINST = LinearSegmentedColormap.from_list("for and against", [ORANGE, "#f4f4f4", BLUE])


class _Tree(NamedTuple):
    """Rows of the graph, the centre first and parents before their children."""

    nodes: np.ndarray
    parents: np.ndarray
    """Positions in `nodes`."""
    depths: np.ndarray


def neighbourhood(
    graph: Graph,
    id: Any,
    *,
    hops: int = 2,
    labels: Any = None,
    explanation: Any = None,
    max_nodes: int = 40,
    ax: Axes | None = None,
) -> Axes:
    """Draw a node amid those near it, with a ring for each hop.

    Parameters
    ----------
    graph : Graph
    id : id
        The node in the centre.
    hops : int, default=2
    labels : Series by id, dict, or array with an entry for each node, optional
        Classes or numbers that colour the nodes. Nodes without one stay white.
    explanation : Bunch, optional
        From `gnnauto.inspection.explain`, for this node or for this graph alone. Contributions
        then colour the nodes, and the largest are drawn first.
    max_nodes : int, default=40
        "+n" after an id counts its neighbours that are not drawn.
    ax : matplotlib Axes, optional
    """
    if (given := as_nodes(graph)) is None:
        raise TypeError(f"graph must be one Graph, got {type(graph).__name__}.")
    if labels is not None and explanation is not None:
        raise ValueError("Nodes take one colour: give either labels or explanation.")
    check_scalar(hops, "hops", Integral, min_val=1)
    check_scalar(max_nodes, "max_nodes", Integral, min_val=1)
    graph, contributions = given.graph, np.zeros(given.graph.n_nodes)
    if explanation is not None:
        rows = _contributions(explanation, id)
        contributions[graph.positions(rows["node"])] = rows["contribution"]
    edges = graph.undirected
    tree = _prune(_grow(edges, graph.positions([id]), hops), np.abs(contributions), max_nodes)
    angles = _angles(tree)
    # A crowded first ring is widened.
    radii = (tree.depths + np.count_nonzero(tree.depths == 1) / 20) * (tree.depths > 0)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    ax = tidy_axes(ax, None, height=5.4)
    _draw_edges(ax, graph, tree, points)
    sizes = np.where(tree.depths, 110, 300)
    style: Any = {"s": sizes, "edgecolors": INK, "linewidths": 0.7, "zorder": 3}
    ax.scatter(points[:, 0], points[:, 1], c="white", **style)
    if explanation is not None:
        scale: Any = {"cmap": _FOR_AND_AGAINST, "norm": CenteredNorm()}
        dots = ax.scatter(points[:, 0], points[:, 1], c=contributions[tree.nodes], **scale, **style)
        ax.figure.colorbar(dots, ax=ax, label="contribution", shrink=0.6)
    elif labels is not None:
        values = _by_node(graph, labels).reindex(tree.nodes)
        if (known := values.notna().to_numpy()).any():
            shown = values[known].infer_objects().to_numpy()
            is_amount = shown.dtype.kind == "f" and (shown % 1 != 0).any()
            colour_by(ax, points[known], shown, is_amount, **style | {"s": sizes[known]})

    heard = edges[tree.nodes]
    hidden = (np.diff(heard.indptr) - np.diff(heard[:, tree.nodes].indptr)) * (tree.depths < hops)
    for node, point, angle, more in zip(tree.nodes, points, angles, hidden, strict=True):
        text = as_label(str(graph.ids[node]), 14) + (f" +{more:,}" if more else "")
        _write_beside(ax, text, point, angle, is_centre=not point.any())
    limit = max(radii.max(), 1) * 1.35
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    ax.set_axis_off()
    return ax


def _contributions(explained: Any, id: Any) -> pd.DataFrame:
    of_graphs = isinstance(explained, dict) and "hops" not in explained.get("nodes", ["hops"])
    if of_graphs and explained["predictions"]["id"].nunique() > 1:
        raise ValueError("This explanation is of several graphs. Pass explain(model, [graph]).")
    return one_explanation(explained, None if of_graphs else id, None)[1]["nodes"]


def _by_node(graph: Graph, labels: Any) -> pd.Series:
    if isinstance(labels, pd.Series | dict):
        labels = pd.Series(labels)
        return pd.Series(labels.to_numpy(object), graph.positions(labels.index))
    if np.shape(labels) != (graph.n_nodes,):
        raise ValueError(
            f"labels needs an entry for each of the {graph.n_nodes:,} nodes, but has shape "
            f"{np.shape(labels)}. For some nodes only, pass a Series indexed by id."
        )
    return pd.Series(np.asarray(labels, object))


def _grow(edges: sp.csr_array, centre: np.ndarray, hops: int) -> _Tree:
    """Search breadth first."""
    tree = _Tree(centre, np.zeros(1, int), np.zeros(1, int))
    for depth in range(hops):
        ring = np.flatnonzero(tree.depths == depth)
        links = edges[tree.nodes[ring]].tocoo()
        is_new = ~np.isin(links.col, tree.nodes)
        found, first = np.unique(links.col[is_new], return_index=True)
        added = found, ring[links.row[is_new][first]], np.full(len(found), depth + 1)
        tree = _Tree(*map(np.concatenate, zip(tree, added, strict=True)))
    return tree


def _prune(tree: _Tree, priorities: np.ndarray, limit: int) -> _Tree:
    """Keep the nodes of highest priority with their paths, then the nearest, parents in turn."""
    turns = pd.Series(tree.parents).groupby(tree.parents).cumcount().to_numpy()
    order = np.lexsort((turns, tree.depths, -priorities[tree.nodes]))
    kept = {0}
    for node in order[: 10 * limit]:
        path = set()
        while node not in kept:
            path.add(node)
            node = tree.parents[node]
        if len(kept) + len(path) <= limit:
            kept |= path
    rows = np.array(sorted(kept))
    return _Tree(tree.nodes[rows], np.searchsorted(rows, tree.parents[rows]), tree.depths[rows])


def _angles(tree: _Tree) -> np.ndarray:
    """Give each node a slice of the circle for its label, amid those of its children."""

    def in_order(node: int) -> list[int]:
        children = np.flatnonzero(tree.parents == node).tolist()
        branches = [in_order(child) for child in children if child]
        half = len(branches) // 2
        return [*chain(*branches[:half]), node, *chain(*branches[half:])]

    around = [node for node in in_order(0) if node]
    angles = np.zeros(len(tree.nodes))
    angles[around] = np.linspace(0, 2 * np.pi, len(around), endpoint=False)
    return angles


def _draw_edges(ax: Axes, graph: Graph, tree: _Tree, points: np.ndarray) -> None:
    among = graph.incoming[tree.nodes][:, tree.nodes]
    links = (among if graph.directed else sp.triu(among)).tocoo()
    in_tree = (tree.parents[links.row] == links.col) | (tree.parents[links.col] == links.row)
    # The many other links of a dense group would otherwise hide the paths from the centre.
    faintness = min(0.4, 25 / max(1, int((~in_tree).sum())))
    alphas = np.where(in_tree, 0.9, max(faintness, 0.1))
    widths = 0.4 + (1.8 if graph.weighted else 0.6) * links.data / links.data.max(initial=1e-30)
    ends = np.stack([points[links.col], points[links.row]], axis=1)
    if not graph.directed and len(ends):
        ax.add_collection(LineCollection(list(ends), colors=GREY, linewidths=widths, alpha=alphas))
        return
    for (source, target), width, alpha in zip(ends, widths, alphas, strict=True):
        arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": width, "alpha": alpha}
        ax.annotate("", target, source, arrowprops=arrow | {"shrinkA": 6, "shrinkB": 8}, zorder=1)


def _write_beside(ax: Axes, text: str, point: Any, angle: float, *, is_centre: bool) -> None:
    """Write along the radius, where labels cannot meet however many there are."""
    backing = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.7, "linewidth": 0}
    style: Any = {"textcoords": "offset points", "va": "center", "color": INK, "bbox": backing}
    if is_centre:
        ax.annotate(text, point, (0, -17), ha="center", size=9, weight="bold", **style)
        return
    on_left = np.cos(angle) < 0
    style |= {"rotation": np.degrees(angle) + 180 * on_left, "rotation_mode": "anchor"}
    offset = 8 * np.cos(angle), 8 * np.sin(angle)
    ax.annotate(text, point, offset, ha="right" if on_left else "left", size=8, **style)
