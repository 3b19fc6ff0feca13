"""Rows of a graph that still know their neighbours."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import freeze
from gnnauto.graph.examples import Examples
from gnnauto.graph.ids import examples

if TYPE_CHECKING:
    from gnnauto.graph.graph import Graph


class Nodes(Examples):
    """Some nodes of a graph: the ``X`` that scikit-learn splits and slices.

    Get one from :meth:`Graph.nodes`. Indexing is by position, as for the rows of an array, and
    copies no graph. ``numpy.asarray(nodes)`` gives their features, so that an ordinary estimator
    can be fitted on the same ``X``.

    Parameters
    ----------
    graph : Graph
        The whole graph. Its other nodes still pass messages.
    positions : array of int
        Rows of the graph, which may repeat.
    """

    noun, pools = "nodes", False

    def __init__(self, graph: Graph, positions: Any) -> None:
        positions = np.asarray(positions)
        if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
            raise ValueError("positions must be a list of integers. For ids, use graph.nodes(ids).")
        if positions.size and not 0 <= positions.min() <= positions.max() < graph.n_nodes:
            raise IndexError(f"positions must lie between 0 and {graph.n_nodes - 1}.")
        self._graph = graph
        self._positions = freeze(positions.astype(np.intp))

    @property
    def ids(self) -> np.ndarray:
        """The id of each node."""
        return self._graph.ids[self._positions]

    @property
    def features(self) -> Any:
        """The nodes' rows of the graph's features, in the same kind of container."""
        features = self._graph.features
        if isinstance(features, pd.DataFrame):
            return features.iloc[self._positions]
        return None if features is None else features[self._positions]

    @property
    def node_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        return self._positions, self._positions + 1

    def alone(self, beside: np.ndarray | None = None) -> Nodes:
        """Give the same nodes on their subgraph, which also keeps the mask of nodes `beside`."""
        kept = np.zeros(self._graph.n_nodes, bool) if beside is None else beside.copy()
        kept[self._positions] = True
        if kept.all():
            return self
        return Nodes(self._graph.subgraph(kept), (np.cumsum(kept) - 1)[self._positions])

    def without_direction(self) -> Nodes:
        """Give the same nodes of the undirected graph."""
        return Nodes(self._graph.without_direction(), self._positions)

    def __getitem__(self, key: Any) -> Nodes:
        return Nodes(self._graph, self._positions[row_key(key, "Nodes")])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("The features of Nodes cannot be had without a copy.")
        rows = self.features
        if rows is None:
            rows = np.empty(self.shape, np.float32)
        array = np.asarray(rows.toarray() if sp.issparse(rows) else rows, dtype=dtype)
        return np.require(array, requirements="W")

    def __reduce__(self) -> tuple[Any, ...]:
        return Nodes, (self._graph, self._positions)

    def __repr__(self) -> str:
        return f"Nodes({len(self):,} of {self._graph!r}, ids=[{examples(self[:6].ids)}])"


def row_key(key: Any, what: str) -> Any:
    """Turn any way in which scikit-learn indexes rows into one that keeps a dimension."""
    if isinstance(key, tuple):
        if not key or not all(_is_everything(part) for part in key[1:]):
            raise IndexError(
                f"{what} are indexed by row only. To choose or change feature columns, "
                "use MapFeatures."
            )
        key = key[0]
    if isinstance(key, slice) or key is Ellipsis:
        return key
    key = np.atleast_1d(key)
    if key.size == 0:
        key = key.astype(np.intp)
    if key.ndim != 1 or key.dtype.kind not in "biu":
        raise IndexError(
            f"{what} are indexed by positions, a slice or a boolean mask. "
            "To choose nodes by id, use graph.nodes(ids)."
        )
    return key


def _is_everything(key: Any) -> bool:
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))
