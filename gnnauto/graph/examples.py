"""What the rest of the package may ask of X, whatever its kind."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

if TYPE_CHECKING:
    from gnnauto.graph.graph import Graph


class Examples:
    """The rows that get a prediction each: a view of a graph that scikit-learn can slice."""

    noun: ClassVar[str]
    """What the rows are, in the plural."""
    pools: ClassVar[bool]
    """Whether a row stands for a whole graph of its own, whose nodes are pooled."""

    ndim = 2
    _graph: Graph
    _positions: np.ndarray

    @property
    def graph(self) -> Graph:
        """The graph that passes the messages: all of it, whichever rows these are."""
        return self._graph

    @property
    def positions(self) -> np.ndarray:
        """Each row's place among all the graph's examples. They may repeat."""
        return self._positions

    @property
    def node_positions(self) -> np.ndarray | None:
        """The positions if they are those of nodes, and None for whole graphs."""
        return None if self.pools else self._positions

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of node features."""
        return len(self), self._graph.n_features

    @property
    def ids(self) -> np.ndarray:
        """What the user calls each row."""
        raise NotImplementedError

    @property
    def node_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first node in `graph`, and the one after its last."""
        raise NotImplementedError

    def alone(self) -> Self:
        """Give the same rows on a graph that holds nothing else."""
        raise NotImplementedError

    def without_direction(self) -> Self:
        """Give the same rows on the undirected graph."""
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Self:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._positions)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
