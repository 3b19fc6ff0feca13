"""The edges that attention weighs."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gnnauto.graph import Graph
from gnnauto.graph.operators import Operator, bands, row_sums, with_diagonal


@dataclass(frozen=True)
class AttentionEdges(Operator):
    """The logarithm of each edge's weight over its target's mean, which is the loop's weight."""

    mark = ""  # saved Keras models have no input for one

    def build(self, graph: Graph) -> sp.csr_array:
        matrix = with_diagonal(graph.incoming, np.ones(graph.n_nodes))
        matrix.data = np.zeros(matrix.nnz, np.float32)  # pages never written take no memory
        if graph.weighted:
            weights = graph.incoming_weights
            counts = np.diff(weights.indptr)
            loops = np.log(np.where(counts > 0, row_sums(weights) / np.maximum(counts, 1), 1))
            for rows, entries in bands(weights):
                targets = np.repeat(np.arange(rows.start, rows.stop), counts[rows])
                # An entry moves on by the loops of the rows above it, and perhaps by its own row's.
                places = np.arange(entries.start, entries.stop) + targets
                places += weights.indices[entries] > targets
                matrix.data[places] = np.log(weights.data[entries]) - loops[targets]
        return matrix

    def scale_up(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return values + np.log(shares)

    def edge_features(self, graph: Graph, features: np.ndarray) -> np.ndarray:
        """A loop has the mean of its node's incoming edges."""
        indptr, indices = graph.incoming.indptr, graph.incoming.indices
        counts, edges = np.diff(indptr), np.arange(len(indices), dtype=np.int32)
        averaging = np.repeat(1 / np.maximum(counts, 1), counts).astype(np.float32), edges, indptr
        means = sp.csr_array(averaging, (len(counts), len(edges))) @ features
        targets = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        places = indptr[:-1] + np.bincount(targets[indices < targets], minlength=len(counts))
        return np.insert(features, places, means, axis=0)
