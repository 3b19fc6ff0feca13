"""Features for nodes that have none: where they stand in the graph, and who they are."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms

from gnnauto.features.recognition import KnownNodes, Recognition
from gnnauto.features.scaling import Scaler
from gnnauto.graph import Graph
from gnnauto.graph.ids import examples

# Small, so that a few labels are explained by who is linked to whom before by degrees.
STRUCTURE_SCALE = 0.1


class IdentityEncoder:
    """Degree statistics, then a column per id, whose weights are that id's learned embedding.

    A node's row marks its own id and those that it hears. With its own id alone, a network
    memorises the labelled nodes, and the others keep their random starting embeddings.
    """

    def __init__(self, graph: Graph) -> None:
        self.reads_undirected = False  # as models from format 1 do
        self.scaler = Scaler(self._degree_statistics(graph, np.arange(graph.n_nodes)), "robust")
        # A new graph shares no node with a list of others, so their ids would only be memorised.
        self.n_ids = graph.n_nodes if graph.offsets is None else 0
        self.width = self.scaler.width + self.n_ids
        self.values_per_row: float = self.scaler.width
        self.known: Any = KnownNodes(graph) if self.n_ids else None
        if self.n_ids:
            self.values_per_row += 1 + graph.incoming.nnz / self.n_ids

    def transform(self, graph: Graph, positions: np.ndarray) -> list[Any]:
        statistics = self._degree_statistics(graph, positions)
        scaled = self.scaler.transform(statistics, np.arange(len(positions)))
        if not self.n_ids:
            return [scaled]
        return [STRUCTURE_SCALE * scaled, self._marked_ids(graph, positions)]

    def _marked_ids(self, graph: Graph, positions: np.ndarray) -> sp.csr_array:
        edges = graph.incoming if self.reads_undirected else graph.incoming_weights
        heard = edges[positions].astype(np.float64)
        if heard.nnz and not self.reads_undirected:  # or the squares could overflow
            heard = normalize(heard, "l1", copy=False)
        counts = np.diff(heard.indptr)
        own_weights = np.where(counts, heard.sum(axis=1) / np.maximum(counts, 1), 1)
        starts = np.arange(len(positions) + 1, dtype=np.int32)
        rows = heard + sp.csr_array((own_weights, positions.astype(np.int32), starts), heard.shape)
        if graph.ids_key + graph.structure_key != self.known.graph_key:
            columns = self.fitted_rows(graph)[rows.indices]
            rows.data[columns < 0] = 0
            parts = rows.data, np.maximum(columns, 0), rows.indptr
            rows = sp.csr_array(parts, (len(positions), self.n_ids))
        rows.data /= np.repeat(np.maximum(row_norms(rows), 1e-300), np.diff(rows.indptr))
        return rows

    def fitted_rows(self, graph: Graph) -> np.ndarray:
        """Give each node's position in the fitted graph, or -1 for a new one."""
        found = self.known.recognise(graph)
        refuse_unrelated(found)
        n_namesakes, n_known = (np.count_nonzero(each >= 0) for each in found[:2])
        if not n_namesakes:
            warnings.warn(
                "The model learned from node ids, and knows none of this graph's "
                f"({examples(graph.ids, 3)}). Its predictions rest on degrees alone: include "
                "nodes that it was trained with.",
                stacklevel=2,
            )
        elif n_known < n_namesakes / 2:
            warnings.warn(
                f"{n_namesakes - n_known:,} nodes have ids from the training graph, but not its "
                "edges, so they count as new. If they are the same, include the earlier edges.",
                stacklevel=2,
            )
        return found.rows

    def _degree_statistics(self, graph: Graph, positions: np.ndarray) -> np.ndarray:
        """Give log degree, log in-degree, and of the sources the mean log degree and Σ 1/degree.

        Only in format 1 do the first two differ.
        """
        edges = graph.undirected if self.reads_undirected else graph.incoming
        rows = edges[positions]
        degrees = np.diff(rows.indptr)
        in_degrees = graph.incoming.indptr[positions + 1] - graph.incoming.indptr[positions]
        theirs = (edges.indptr[rows.indices + 1] - edges.indptr[rows.indices]).astype(np.float32)

        def total(values: np.ndarray) -> np.ndarray:
            summed = sp.csr_array((values, rows.indices, rows.indptr), rows.shape, dtype=np.float64)
            return summed.sum(axis=1)

        statistics = [
            np.log1p(degrees),
            np.log1p(in_degrees),
            total(np.log1p(theirs)) / np.maximum(degrees, 1),
            np.log1p(total(1 / np.maximum(theirs, 1))),
        ]
        # Rounded, so that the order of a sum cannot make a constant column look varied.
        return np.column_stack(statistics).round(6)


def refuse_unrelated(found: Recognition) -> None:
    """With no features, a model has nothing to say of a graph that only reuses its ids."""
    if found.is_unrelated:
        raise ValueError(
            "This graph reuses the node ids of the training graph, but seems unrelated: it has "
            "hardly more of the training edges than chance would give it. With no features, the "
            "model learned an embedding of each id, which means nothing here. Fit on this graph "
            "or, if the nodes really are the same, include the earlier edges."
        )
