"""Copies of X in which one thing is shuffled and all else is kept."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.random import Generator

from gnnauto.graph import Examples, Graph, Graphs, Nodes
from gnnauto.graph.arrays import compact_csr, square_csr
from gnnauto.graph.structure import merge_edges


class Shuffler:
    """Each method gives the examples again, on a changed graph. Columns are given by position."""

    def __init__(self, examples: Any) -> None:
        self.examples, self.graph = examples, examples.graph
        self.values, self.table = self.graph.features, self.graph.edge_table
        is_frame = isinstance(self.values, pd.DataFrame)
        self.feature_names = list(self.values if is_frame else range(self.graph.n_features))
        self.edge_feature_names = [] if self.table is None else list(self.table.sources)

    def features(self, columns: Any, random: Generator) -> Any:
        order = random.permutation(self.graph.n_nodes)
        return self._with(_reorder(self.values, columns, order), self.table)

    def edge_features(self, columns: Any, random: Generator) -> Any:
        first_entries, edge_of_entry = self._edges
        order = random.permutation(first_entries)[edge_of_entry]
        names, table = {self.edge_feature_names[column] for column in columns}, self.table
        numbers = [at for at, name in enumerate(table.number_names) if name in names]
        table = replace(table, numbers=_reorder(table.numbers, numbers, order))
        if shares := [at for at, (name, _) in enumerate(table.categories) if name in names]:
            table = replace(table, shares=_reorder(table.shares, shares, order))
        return self._with(self.values, table)

    def edges(self, random: Generator) -> Any:
        raise NotImplementedError

    def _with(self, features: Any, table: Any) -> Any:
        raise NotImplementedError

    @cached_property
    def _edges(self) -> tuple[np.ndarray, np.ndarray]:
        return _distinct_edges(self.graph)


class _OfNodes(Shuffler):
    def edges(self, random: Generator) -> Nodes:
        # Moving the nodes leaves the ids and edges as they are, which models that know nodes by
        # their ids insist on, and the graph's matrices need not be built again.
        places = random.permutation(self.graph.n_nodes)
        moved = self._with(_rows(self.values, np.argsort(places)), self.table)
        return Nodes(moved.graph, places[self.examples.positions])

    def _with(self, features: Any, table: Any) -> Nodes:
        return Nodes(_changed(self.graph, features, table), self.examples.positions)


class _OfGraphs(Shuffler):
    def edges(self, random: Generator) -> Graphs:
        return Graphs(_rewired(member, random) for member in self.examples)

    def _with(self, features: Any, table: Any) -> Graphs:
        offsets = self.graph.offsets
        spans = zip(pairwise(offsets), pairwise(self.graph.incoming.indptr[offsets]), strict=True)
        return Graphs(
            _changed(member, _rows(features, slice(*rows)), table and table.take(slice(*entries)))
            for member, (rows, entries) in zip(self.examples, spans, strict=True)
        )


def shuffler_for(examples: Examples) -> Shuffler:
    return _OfGraphs(examples.alone()) if examples.pools else _OfNodes(examples)


def _changed(graph: Graph, features: Any, table: Any, structure: Any = None) -> Graph:
    return Graph._of(graph._index, structure or graph._structure, table, features, graph.lineage)


def _rows(features: Any, rows: Any) -> Any:
    if isinstance(features, pd.DataFrame):
        return features.iloc[rows]
    return None if features is None else features[rows]


def _reorder(matrix: Any, columns: Any, order: np.ndarray) -> Any:
    """Give a copy in which these columns have their rows in that order."""
    chosen = np.isin(np.arange(matrix.shape[1]), columns)
    if isinstance(matrix, pd.DataFrame):
        moved = matrix.iloc[order, chosen].set_axis(matrix.index)
        return pd.concat([matrix.iloc[:, ~chosen], moved], axis=1)[matrix.columns]
    if sp.issparse(matrix):
        inside, outside = (sp.diags_array(mask, dtype=matrix.dtype) for mask in (chosen, ~chosen))
        return compact_csr(matrix @ outside + (matrix @ inside)[order])
    matrix = np.array(matrix)
    matrix[:, chosen] = matrix[:, chosen][order]
    return matrix


def _distinct_edges(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Give one entry of each edge, and each entry's edge. An undirected edge has two entries."""
    ends = np.stack(graph.incoming.tocoo(copy=False).coords).astype(np.int64)
    first, second = ends if graph.directed else np.sort(ends, axis=0)
    return np.unique(first * graph.n_nodes + second, return_index=True, return_inverse=True)[1:]


def _rewired(graph: Graph, random: Generator) -> Graph:
    """Move each edge, with its weight and features, to a random pair of nodes."""
    n_nodes, entries = graph.n_nodes, _distinct_edges(graph)[0]
    if not len(entries):
        return graph
    # Pair k links node k % n to the node k // n + 1 places further round a circle.
    n_pairs = n_nodes * (n_nodes - 1) // (1 if graph.directed else 2)
    distances, sources = np.divmod(random.choice(n_pairs, len(entries), replace=False), n_nodes)
    targets = (sources + distances + 1) % n_nodes
    numbered: Any = merge_edges(sources, targets, entries + 1.0, n_nodes, graph.directed)
    entries, old, links = numbered.weights.astype(np.intp) - 1, graph._structure, numbered.incoming
    structure = replace(
        old,
        incoming=square_csr(old.incoming.data[entries], links.indices, links.indptr),
        weights=_rows(old.weights, entries),
    )
    table = graph.edge_table and graph.edge_table.take(entries)
    return _changed(graph, graph.features, table, structure)
