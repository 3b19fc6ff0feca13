"""Features for nodes that have none: where they stand in the graph, and who they are."""

import json
import warnings
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
from sklearn.utils.extmath import row_norms

from gnnauto.features.scaling import Scaler
from gnnauto.graph import Graph
from gnnauto.graph.ids import IdIndex, examples, id_series

# Small, so that a few labels are explained by who is linked to whom before by degrees.
STRUCTURE_SCALE = 0.1

# For each graph, and each fitted graph that it was compared with: the ids that they share.
_matches: WeakKeyDictionary[Graph, dict[str, np.ndarray]] = WeakKeyDictionary()


class IdentityEncoder:
    """Degree statistics, then a column per id, whose weights are that id's learned embedding.

    A node's row marks its own id and those that it hears. With its own id alone, a network
    memorises the labelled nodes, and the others keep their random starting embeddings.
    """

    def __init__(self, graph: Graph) -> None:
        self.scaler = Scaler(_degree_statistics(graph, np.arange(graph.n_nodes)), "robust")
        # A new graph shares no node with a list of others, so their ids would only be memorised.
        self.n_ids = graph.n_nodes if graph.offsets is None else 0
        self.width = self.scaler.width + self.n_ids
        self.values_per_row: float = self.scaler.width
        if self.n_ids:
            self._learn_ids(graph)

    def _learn_ids(self, graph: Graph) -> None:
        self.graph_key = graph.ids_key + graph.structure_key
        # One string is far quicker to store than a million.
        is_text = graph.ids.dtype == object and all(type(one) is str for one in graph.ids)
        self.ids = json.dumps(graph.ids.tolist()) if is_text else graph.ids
        self.values_per_row += 1 + graph.incoming.nnz / self.n_ids

        # One random neighbour of each node is enough to recognise the graph later.
        edges = graph.undirected
        self.degrees = np.diff(edges.indptr)
        linked = np.flatnonzero(self.degrees)
        offsets = np.random.default_rng(0).integers(self.degrees[linked])
        self.witnesses = np.full(self.n_ids, -1, np.int32)
        self.witnesses[linked] = edges.indices[edges.indptr[linked] + offsets]

    def transform(self, graph: Graph, positions: np.ndarray) -> list[Any]:
        statistics = _degree_statistics(graph, positions)
        scaled = self.scaler.transform(statistics, np.arange(len(positions)))
        if not self.n_ids:
            return [scaled]
        return [STRUCTURE_SCALE * scaled, self._marked_ids(graph, positions)]

    def _marked_ids(self, graph: Graph, positions: np.ndarray) -> sp.csr_array:
        heard = graph.incoming[positions].astype(np.float64)
        counts = np.diff(heard.indptr)
        own_weights = np.where(counts, heard.sum(axis=1) / np.maximum(counts, 1), 1)
        starts = np.arange(len(positions) + 1, dtype=np.int32)
        rows = heard + sp.csr_array((own_weights, positions.astype(np.int32), starts), heard.shape)
        if not self.is_fitted_on(graph):
            columns = self.fitted_rows(graph)[rows.indices]
            rows.data[columns < 0] = 0
            parts = rows.data, np.maximum(columns, 0), rows.indptr
            rows = sp.csr_array(parts, (len(positions), self.n_ids))
        rows.data /= np.repeat(np.maximum(row_norms(rows), 1e-300), np.diff(rows.indptr))
        return rows

    def is_fitted_on(self, graph: Graph) -> bool:
        return graph.ids_key + graph.structure_key == self.graph_key

    def fitted_rows(self, graph: Graph) -> np.ndarray:
        """Give each node's position in the fitted graph, or -1 for a new one."""
        if self.is_fitted_on(graph):
            return np.arange(graph.n_nodes)
        matches = _matches.setdefault(graph, {})
        if self.graph_key not in matches:
            matches[self.graph_key] = self._match(graph)
        return matches[self.graph_key]

    def _match(self, graph: Graph) -> np.ndarray:
        fitted = IdIndex(json.loads(self.ids) if isinstance(self.ids, str) else self.ids)
        columns = fitted.find(id_series(graph.ids, "node ids"))
        # Where "7" and a new "007" both match 7, only the one written alike keeps it.
        known = np.flatnonzero(columns >= 0)
        contested = known[np.bincount(columns[known])[columns[known]] > 1]
        written = [
            ids.astype(str) for ids in (graph.ids[contested], fitted.values[columns[contested]])
        ]
        columns[contested[written[0] != written[1]]] = -1
        if (columns < 0).all():
            warnings.warn(
                "The model learned from node ids, and knows none of this graph's "
                f"({examples(graph.ids, 3)}; it knows {examples(fitted.values, 3)}). Its "
                "predictions rest on degrees alone: include nodes that it was trained with.",
                stacklevel=2,
            )
        else:
            self._check_related(graph, columns)
        return columns

    def _check_related(self, graph: Graph, columns: np.ndarray) -> None:
        """Refuse a graph whose edges among known ids are nearer to chance than to the old ones."""
        edges = graph.undirected
        known = columns >= 0
        nodes = np.flatnonzero(known)
        rows = np.full(self.n_ids, -1)
        rows[columns[nodes]] = nodes
        witnesses = self.witnesses[columns[nodes]]
        tested = (witnesses >= 0) & (rows[witnesses] >= 0)
        nodes, witnesses = nodes[tested], rows[witnesses[tested]]
        if not len(nodes):
            return
        kept = np.count_nonzero(edges[nodes, witnesses])
        degrees = (edges.astype(bool) @ known.astype(np.float32))[nodes]
        if_related = np.minimum(1, degrees / self.degrees[columns[nodes]]).sum()
        by_chance = (degrees / max(1, known.sum() - 1)).sum()
        if if_related - by_chance >= 2 and kept < (if_related + by_chance) / 2:
            raise ValueError(
                "This graph reuses the node ids of the training graph, but seems unrelated: it "
                f"has only {kept:,} of {len(nodes):,} sampled training edges. With no features, "
                "the model learned an embedding of each id, which means nothing here. Fit on "
                "this graph or, if the nodes really are the same, include the earlier edges."
            )


def _degree_statistics(graph: Graph, positions: np.ndarray) -> np.ndarray:
    """Give log degree, log in-degree, the neighbours' mean log degree, and a one-step PageRank."""
    indptr = graph.undirected.indptr
    rows = graph.undirected[positions]
    degrees = np.diff(rows.indptr)
    in_degrees = graph.incoming.indptr[positions + 1] - graph.incoming.indptr[positions]
    theirs = (indptr[rows.indices + 1] - indptr[rows.indices]).astype(np.float32)

    def total(values: np.ndarray) -> np.ndarray:
        summed = sp.csr_array((values, rows.indices, rows.indptr), rows.shape, dtype=np.float64)
        return summed.sum(axis=1)

    statistics = [
        np.log1p(degrees),
        np.log1p(in_degrees),
        total(np.log1p(theirs)) / np.maximum(degrees, 1),
        np.log1p(total(1 / theirs)),
    ]
    # Rounded, so that the order of a sum cannot make a constant column look varied.
    return np.column_stack(statistics).round(6)
