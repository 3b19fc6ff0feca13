"""The sparse matrices along which each family passes messages: row i lists what node i hears."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, eigsh

from gnnauto.graph.cache import remember
from gnnauto.graph.graph import Graph

LAPLACIANS = ("sym", "rw", "none")
_MOST_NODES_FOR_DENSE_SPECTRUM = 200
_SPECTRUM_TOLERANCE = 1e-4  # lets a rounded lambda_max pass


class Operator(Protocol):
    """A hashable recipe for a graph's message matrix."""

    def build(self, graph: Graph) -> sp.csr_array: ...

    def __hash__(self) -> int: ...


@remember(
    lambda operator, graph: (operator, graph.structure_key, graph.n_anchored),
    entries=8,
    megabytes=1024,
    size=lambda matrix: 8 * matrix.nnz + 4 * matrix.shape[0],
)
def message_matrix(operator: Operator, graph: Graph) -> sp.csr_array:
    return operator.build(graph)


def _row_sums(matrix: sp.csr_array) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1])


@dataclass(frozen=True)
class AttentionEdges:
    """The logarithm of each edge's weight, with a loop of the node's mean incoming weight."""

    def build(self, graph: Graph) -> sp.csr_array:
        incoming = graph.incoming
        counts = np.diff(incoming.indptr)
        loops = np.where(counts > 0, _row_sums(incoming) / np.maximum(counts, 1), 1)
        matrix = incoming + sp.diags_array(loops.astype(np.float32), format="csr")
        np.log(matrix.data, out=matrix.data)
        return matrix


@dataclass(frozen=True)
class ScaledLaplacian:
    """2 L / λmax − I on the undirected graph, whose spectrum lies in [−1, 1]."""

    laplacian: str = "sym"
    lambda_max: float | str | None = None

    def __post_init__(self) -> None:
        if self.laplacian not in LAPLACIANS:
            raise ValueError(f"laplacian must be one of {LAPLACIANS}, got {self.laplacian!r}.")
        value = self.lambda_max
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if not (0 < float(value or 0) < np.inf if is_number else value in (None, "auto")):
            raise ValueError(f"lambda_max must be None, 'auto' or a number > 0, got {value!r}.")

    def build(self, graph: Graph) -> sp.csr_array:
        # New rows of a k-NN graph hear the training rows, and must not be heard back.
        adjacency = graph.undirected if graph.n_anchored is None else graph.incoming
        factor = 2 / self._largest_eigenvalue(graph, adjacency[: graph.n_anchored])
        diagonal, neighbours = _laplacian_parts(adjacency, self.laplacian)
        neighbours.data = (neighbours.data * -factor).astype(np.float32)
        diagonal = (diagonal * factor - 1).astype(np.float32)
        return neighbours + sp.diags_array(diagonal, format="csr")

    def _largest_eigenvalue(self, graph: Graph, rows: sp.csr_array) -> float:
        normalised = self.laplacian != "none"
        if self.lambda_max is None and normalised:
            return 2.0
        square = rows[:, : rows.shape[0]]
        if self.lambda_max in (None, "auto"):
            return largest_eigenvalue(square, normalised) or 1.0  # no edges: any scale gives −I
        unit = 1.0 if normalised else graph.undirected_weight_scale
        given = float(self.lambda_max) / unit  # type: ignore[arg-type]
        if given < _spectrum_bound(square, normalised):
            true = largest_eigenvalue(square, normalised)
            if given < true * (1 - _SPECTRUM_TOLERANCE):
                raise ValueError(
                    f"lambda_max={self.lambda_max} lies below this graph's largest eigenvalue, "
                    f"{true * unit:.5g}, so the filter would blow up. Use lambda_max='auto'."
                )
        return given


def _laplacian_parts(adjacency: sp.csr_array, kind: str) -> tuple[np.ndarray, sp.csr_array]:
    """The diagonal d and the matrix N of L = diag(d) − N, in float64."""
    degrees, values = _row_sums(adjacency), adjacency.data.astype(np.float64)
    if kind != "none":
        scale = np.where(degrees > 0, degrees, 1) ** (-0.5 if kind == "sym" else -1)
        values *= np.repeat(scale, np.diff(adjacency.indptr))
        if kind == "sym":
            values *= scale[adjacency.indices]
    neighbours = sp.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)
    return degrees if kind == "none" else np.ones_like(degrees), neighbours


def _spectrum_bound(adjacency: sp.csr_array, normalised: bool) -> float:
    if normalised:
        return 2.0
    degrees = _row_sums(adjacency)  # Anderson and Morley: the largest degree sum over an edge
    sums = np.repeat(degrees, np.diff(adjacency.indptr)) + degrees[adjacency.indices]
    return float(sums.max(initial=0))


def largest_eigenvalue(adjacency: sp.csr_array, normalised: bool) -> float:
    """λmax of the Laplacian. Where it converges too slowly, a number a little above it."""
    # "rw" has the spectrum of "sym", and only "sym" is symmetric.
    diagonal, neighbours = _laplacian_parts(adjacency, "sym" if normalised else "none")
    if adjacency.nnz == 0:
        return float(diagonal[0])
    laplacian = sp.diags_array(diagonal) - neighbours
    if len(diagonal) <= _MOST_NODES_FOR_DENSE_SPECTRUM:
        return float(np.linalg.eigvalsh(laplacian.toarray())[-1])
    bound = _spectrum_bound(adjacency, normalised)
    start = np.random.default_rng(0).standard_normal(len(diagonal))
    for tolerance in (1e-6, 1e-3):
        try:
            (value,), _ = eigsh(laplacian, 1, which="LA", v0=start, tol=tolerance, maxiter=60)
        except ArpackError:
            continue
        return min(bound, float(value) * (1 + tolerance))
    return bound
