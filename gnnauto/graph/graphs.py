"""Many graphs as the examples of a task: one prediction for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property
from operator import getitem
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import freeze, stack_csr
from gnnauto.graph.edge_features import EdgeTable, stack_tables
from gnnauto.graph.examples import Examples
from gnnauto.graph.graph import Graph, as_nodes
from gnnauto.graph.ids import IdIndex, examples
from gnnauto.graph.node_features import Features
from gnnauto.graph.nodes import Nodes, row_key
from gnnauto.graph.structure import disjoint_union


class Graphs(Examples):
    """Some graphs of a list, which slices as `Nodes` does and copies no graph.

    Parameters
    ----------
    members : iterable of Graph
        They must have the same features and edge features.
    """

    noun, pools = "graphs", True

    def __init__(self, members: Iterable[Graph]) -> None:
        self._members = tuple(members)
        self._graph = _join(self._members)
        self._positions = freeze(np.arange(len(self._members)))
        self._whole: Graphs | None = None

    @property
    def members(self) -> list[Graph]:
        """The graphs as they were given."""
        return [self._members[position] for position in self._positions.tolist()]

    @property
    def ids(self) -> np.ndarray:
        """Each graph's position in this list."""
        return np.arange(len(self))

    @property
    def node_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        offsets = np.asarray(self._graph.offsets)
        return offsets[self._positions], offsets[self._positions + 1]

    def alone(self) -> Graphs:
        # A slice shares the union of the whole list.
        return Graphs(self.members)

    def without_direction(self) -> Graphs:
        if not self._graph.directed:
            return self
        return (self if self._whole is None else self._whole)._undirected[self._positions]

    @cached_property
    def _undirected(self) -> Graphs:
        return Graphs(member.without_direction() for member in self._members)

    def __iter__(self) -> Iterator[Graph]:
        return iter(self.members)

    def __getitem__(self, key: Any) -> Graphs:
        part = copy(self)
        part._whole = self if self._whole is None else self._whole
        part._positions = freeze(self._positions[row_key(key, "Graphs")])
        return part

    def __copy__(self) -> Graphs:
        twin = object.__new__(Graphs)
        vars(twin).update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        # The union would double the size. It is built again, once for all parts in a pickle.
        if self._whole is None:
            return Graphs, (self._members,)
        return getitem, (self._whole, self._positions)

    def __repr__(self) -> str:
        return f"Graphs({len(self):,} of {len(self._members):,}, together {self._graph!r})"


def as_examples(X: Any) -> Examples | None:
    """Give the nodes or the graphs that `X` stands for, and None for a plain table."""
    if isinstance(X, Examples):
        return X
    if isinstance(X, np.ndarray | pd.Series) and X.dtype == object and X.ndim == 1:
        X = X.tolist()
    if not isinstance(X, list | tuple):
        return as_nodes(X)
    if not X or _is_foreign_graph(X[0]) or any(isinstance(item, Graph) for item in X):
        return Graphs(X)
    return None


def _is_foreign_graph(item: Any) -> bool:
    return isinstance(item, Nodes) or hasattr(item, "is_multigraph") or hasattr(item, "edge_index")


def _join(members: tuple[Graph, ...]) -> Graph:
    if not members:
        raise ValueError("X is empty. Give at least one example.")
    for number, member in enumerate(members):
        if not isinstance(member, Graph):
            raise TypeError(
                f"Item {number} of the list of graphs is a {type(member).__name__}, not a gnnauto "
                "Graph. Build each with Graph, Graph.from_networkx, Graph.from_pyg or "
                "graph.subgraph."
            )
    _check_alike(
        members,
        lambda member: member.lineage,
        lambda member: f"went through the MapFeatures steps {list(member.lineage)}",
    )
    structure = disjoint_union([member._structure for member in members])
    index = IdIndex(range(structure.incoming.shape[0]))
    features, edge_table = _join_features(members), _join_edge_features(members)
    return Graph._of(index, structure, edge_table, features, members[0].lineage)


def _check_alike(
    members: tuple[Graph, ...], trait: Callable[[Graph], Any], describe: Callable[[Graph], str]
) -> None:
    expected = trait(members[0])
    for number, member in enumerate(members):
        if trait(member) != expected:
            raise ValueError(
                f"Graph {number} {describe(member)}, but graph 0 {describe(members[0])}. "
                "Give all graphs the same features."
            )


def _feature_layout(graph: Graph) -> Any:
    is_frame = isinstance(graph._features, pd.DataFrame)
    return set(graph._features.columns.tolist()) if is_frame else graph.n_features  # type: ignore[union-attr]


def _describe_features(graph: Graph) -> str:
    if isinstance(graph._features, pd.DataFrame):
        return f"has the feature columns {examples(graph._features.columns, 20)}"
    return f"has {graph.n_features:,} features"


def _join_features(members: tuple[Graph, ...]) -> Features:
    _check_alike(members, _feature_layout, _describe_features)
    blocks: list[Any] = [member._features for member in members]
    if blocks[0] is None:
        return None
    if isinstance(blocks[0], pd.DataFrame):
        # A column that one graph leaves blank must not turn the others' numbers into objects.
        return pd.concat(blocks, ignore_index=True).infer_objects()
    if all(isinstance(block, np.ndarray) for block in blocks):
        return freeze(np.concatenate(blocks, dtype=np.float32))
    blocks = [b if sp.issparse(b) else sp.csr_array(np.asarray(b, np.float32)) for b in blocks]
    data, indices, indptr = stack_csr(blocks)
    return freeze(sp.csr_array((data, indices, indptr), (len(indptr) - 1, blocks[0].shape[1])))


def _join_edge_features(members: tuple[Graph, ...]) -> EdgeTable | None:
    tables = {
        n: m.edge_table for n, m in enumerate(members) if m.edge_table and len(m.edge_table.numbers)
    }
    if not tables:
        return None
    for number, member in enumerate(members):
        if number not in tables and member.incoming.nnz:
            raise ValueError(
                f"Graph {number} has edges but no edge features, while graph {next(iter(tables))} "
                "has them. Give edge_features to all graphs or to none."
            )
    return stack_tables(tables)
