"""The sparse matrices along which messages pass: row i lists what node i hears."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from gnnauto.graph.cache import remember
from gnnauto.graph.graph import Graph

_ENTRIES_PER_BAND = 2**20  # float64 temporaries are made for so many edges at a time

# Gives the mask of the nodes whose outputs are needed. It is called only if that matters.
Reached = Callable[[], np.ndarray]


class UnstableFilterError(ValueError):
    """A layer would blow up on this directed graph."""


@dataclass(frozen=True)
class Operator:
    """A recipe for a graph's message matrix. A subclass is a frozen dataclass too."""

    def build(self, graph: Graph) -> sp.csr_array:
        """A float32 matrix with sorted rows, each of which depends on nothing far away."""
        raise NotImplementedError

    @property
    def has_units(self) -> bool:
        """Whether multiplying all the weights changes the matrix."""
        return False

    @property
    def mark(self) -> str:
        """What tells a Keras layer that prepared edges are its own kind."""
        return type(self).__name__

    def scale_up(self, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The values of sampled entries, each of which stands for `shares` entries."""
        return values * shares

    def edge_features(self, graph: Graph, features: np.ndarray) -> np.ndarray:
        """Features of the entries of ``graph.incoming`` as those of the matrix's entries."""
        return features


@remember(lambda operator, graph: (operator, graph.structure_key, graph.n_anchored), entries=8)
def message_matrix(operator: Operator, graph: Graph) -> sp.csr_array:
    return operator.build(graph)


def bands(matrix: sp.csr_array) -> Iterator[tuple[slice, slice]]:
    """Runs of rows, and their entries."""
    marks = np.arange(_ENTRIES_PER_BAND, matrix.nnz, _ENTRIES_PER_BAND, dtype=np.int32)
    bounds = np.unique([0, *np.searchsorted(matrix.indptr, marks), matrix.shape[0]])
    for low, high in pairwise(bounds):
        yield slice(low, high), slice(matrix.indptr[low], matrix.indptr[high])


def row_sums(matrix: sp.csr_array) -> np.ndarray:
    sums, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    for rows, entries in bands(matrix):
        starts = matrix.indptr[rows][filled[rows]] - entries.start
        sums[rows][filled[rows]] = np.add.reduceat(matrix.data[entries].astype(np.float64), starts)
    return sums


def with_diagonal(matrix: sp.csr_array, diagonal: np.ndarray) -> sp.csr_array:
    if not diagonal.any():
        return matrix
    return matrix + sp.diags_array(diagonal.astype(np.float32), format="csr")


def normalised(
    adjacency: sp.csr_array,
    degrees: np.ndarray,
    kind: str,
    factors: np.ndarray | float = 1.0,
    dtype: type = np.float32,
) -> sp.csr_array:
    """D^-½ A D^-½ for "sym", D⁻¹ A for "rw" or A for "none", with rows multiplied by `factors`."""
    scale = np.where(degrees > 0, degrees, 1) ** {"sym": -0.5, "rw": -1.0, "none": 0}[kind]
    by_row, counts = scale * factors, np.diff(adjacency.indptr)
    values = np.empty(adjacency.nnz, dtype)
    for rows, entries in bands(adjacency):
        band = adjacency.data[entries] * np.repeat(by_row[rows], counts[rows])
        if kind == "sym":
            # Along a one-way edge a source may hear less than it sends, or nothing.
            theirs = degrees.take(adjacency.indices[entries])
            band /= np.sqrt(np.maximum(theirs, adjacency.data[entries], out=theirs), out=theirs)
        values[entries] = band
    return sp.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)
