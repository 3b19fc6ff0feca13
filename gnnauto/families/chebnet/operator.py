"""The scaled Laplacian, its largest eigenvalue, and where its Chebyshev terms are stable."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from gnnauto.graph import Graph
from gnnauto.graph.cache import remember
from gnnauto.graph.direction import check_direction
from gnnauto.graph.operators import (
    Operator,
    Reached,
    UnstableFilterError,
    bands,
    message_matrix,
    normalised,
    row_sums,
    with_diagonal,
)

LAPLACIANS = ("sym", "rw", "none")
_MOST_NODES_FOR_DENSE_SPECTRUM = 200
_SPECTRUM_TOLERANCE = 1e-4  # lets a rounded lambda_max pass
_MOST_GAIN = 30  # of a Chebyshev term over the first; five terms stay under it on any graph
ALWAYS_STABLE_TERMS = 5


@dataclass(frozen=True)
class ScaledLaplacian(Operator):
    """2 L / λmax − I, whose spectrum lies in [−1, 1] or, if directed, in the unit disc.

    In a union of graphs, each has its own λmax.
    """

    laplacian: str = "sym"
    lambda_max: float | str | None = None
    direction: str = "forward"
    max_degree: float | None = None
    """For laplacian="none": λmax is twice this, or twice a node's own degree if that is more."""
    mark = ""  # saved Keras models have no input for one

    def __post_init__(self) -> None:
        if self.laplacian not in LAPLACIANS:
            raise ValueError(f"laplacian must be one of {LAPLACIANS}, got {self.laplacian!r}.")
        check_direction(self.direction)
        value = self.lambda_max
        is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if not (0 < float(value or 0) < np.inf if is_number else value in (None, "auto")):
            raise ValueError(f"lambda_max must be None, 'auto' or a number > 0, got {value!r}.")

    @property
    def has_units(self) -> bool:
        is_fixed = self.max_degree is not None or self.lambda_max not in (None, "auto")
        return self.laplacian == "none" and is_fixed

    def build(self, graph: Graph) -> sp.csr_array:
        graph = self._heard(graph)
        # A λmax that is computed or checked is in the units of `incoming`.
        is_relative = self.laplacian == "none" and self.max_degree is None
        adjacency = graph.incoming if is_relative else graph.incoming_weights
        factors = 2 / self._largest_eigenvalues(graph)
        diagonal, neighbours = _laplacian_parts(adjacency, self.laplacian, -factors, np.float32)
        return with_diagonal(neighbours, diagonal * factors - 1)

    def check_stable(self, graph: Graph, n_terms: int, reached: Reached | None = None) -> None:
        """Refuse so many terms that they grow out of hand, as they can along one-way edges."""
        if n_terms <= ALWAYS_STABLE_TERMS or not self._heard(graph).directed:
            return
        # A trained filter gets room, to outlast small changes to its graph.
        limit = _MOST_GAIN if reached is None else 3 * _MOST_GAIN
        n_stable = _stable_terms(self, graph, n_terms, limit)
        if reached is not None and n_stable.min() < n_terms:
            n_stable = n_stable[reached()]
        if n_stable.min() < n_terms:
            raise UnstableFilterError(
                f"A Chebyshev filter with K={n_terms} is not stable on this directed graph: "
                f"its terms grow over {limit}-fold along the one-way edges. Fit with "
                f"K={n_stable.min()} or less, or another family, or with "
                'direction="ignore" to filter on the undirected graph, where a node also hears '
                "its targets."
            )

    def _heard(self, graph: Graph) -> Graph:
        # New rows of a k-NN graph hear the training rows, and must not be heard back.
        ignores = self.direction == "ignore" and graph.n_anchored is None
        return graph.without_direction() if ignores else graph

    def _largest_eigenvalues(self, graph: Graph) -> np.ndarray:
        """The λmax by which each node's row is divided."""
        if self.lambda_max is None and self.laplacian != "none":
            return np.full(graph.n_nodes, 2.0)
        if self.max_degree is not None:
            degrees = np.maximum(row_sums(graph.incoming_weights), self.max_degree)
            return 2 * np.where(degrees > 0, degrees, 1)
        adjacency, scales = graph.incoming, graph.member_scales
        if graph.offsets is None or scales is None:
            n_heard = graph.n_anchored
            square = adjacency if n_heard is None else adjacency[:n_heard, :n_heard]
            one_way = graph.directed and n_heard is None
            return np.full(graph.n_nodes, self._settle(square, graph.weight_scale, one_way))
        squares = (adjacency[low:high, low:high] for low, high in pairwise(graph.offsets))
        values = [
            self._settle(square, unit, graph.directed and (square != square.T).nnz > 0)
            for square, unit in zip(squares, scales, strict=True)
        ]
        return np.repeat(values, np.diff(graph.offsets))

    def _settle(self, square: sp.csr_array, weight_scale: float, one_way: bool) -> float:
        is_normalised = self.laplacian != "none"

        def largest() -> float:
            if one_way:  # the eigenvalues are complex, so Gershgorin's bound stands in
                return 2.0 if is_normalised else 2 * row_sums(square).max()
            return largest_eigenvalue(square, is_normalised)

        if self.lambda_max in (None, "auto"):
            return largest() or 1.0  # no edges: any scale gives −I
        unit = 1.0 if is_normalised else weight_scale
        given = float(self.lambda_max) / unit  # type: ignore[arg-type]
        may_be_below = one_way or given < _spectrum_bound(square, is_normalised)
        if may_be_below and given < (true := largest()) * (1 - _SPECTRUM_TOLERANCE):
            raise (UnstableFilterError if one_way else ValueError)(
                f"lambda_max={self.lambda_max} lies below this graph's largest eigenvalue, "
                f"{true * unit:.5g}, so the filter would blow up. Use lambda_max='auto'"
                + (', or direction="ignore".' if one_way else ".")
            )
        return given


@remember(lambda operator, graph, *sizes: (operator, graph.structure_key, sizes), entries=4)
def _stable_terms(operator: ScaledLaplacian, graph: Graph, n_terms: int, gain: int) -> np.ndarray:
    """For each node, how many of the terms magnify random signs by less than `gain`."""
    matrix, n_stable = message_matrix(operator, graph), np.full(graph.n_nodes, n_terms, np.int32)
    previous = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (graph.n_nodes, 2))
    current = matrix @ previous
    limit = gain * max(1, np.abs(current).max())
    for term in range(2, n_terms):
        previous, current = current, np.clip(2 * (matrix @ current) - previous, -1e20, 1e20)
        if term >= ALWAYS_STABLE_TERMS:
            n_stable[(np.abs(current).max(axis=1) > limit) & (n_stable > term)] = term
    return n_stable


def _laplacian_parts(
    adjacency: sp.csr_array, kind: str, factors: np.ndarray | float, dtype: type
) -> tuple[np.ndarray, sp.csr_array]:
    """The diagonal d of L = diag(d) − N, and N with its rows multiplied by `factors`."""
    degrees = row_sums(adjacency)
    neighbours = normalised(adjacency, degrees, kind, factors, dtype)
    return degrees if kind == "none" else np.ones_like(degrees), neighbours


def _spectrum_bound(adjacency: sp.csr_array, is_normalised: bool) -> float:
    if is_normalised:
        return 2.0
    # Anderson and Morley: the largest degree sum over an edge.
    degrees, counts, bound = row_sums(adjacency), np.diff(adjacency.indptr), 0.0
    for rows, entries in bands(adjacency):
        sums = np.repeat(degrees[rows], counts[rows]) + degrees[adjacency.indices[entries]]
        bound = sums.max(initial=bound)
    return float(bound)


def largest_eigenvalue(adjacency: sp.csr_array, is_normalised: bool) -> float:
    """λmax of the Laplacian. Where it converges too slowly, a number a little above it."""
    # "rw" has the spectrum of "sym", and only "sym" is symmetric.
    diagonal, neighbours = _laplacian_parts(
        adjacency, "sym" if is_normalised else "none", 1.0, float
    )
    if adjacency.nnz == 0:
        return float(diagonal[0])
    if len(diagonal) <= _MOST_NODES_FOR_DENSE_SPECTRUM:
        return float(np.linalg.eigvalsh(np.diag(diagonal) - neighbours.toarray())[-1])
    laplacian = LinearOperator(
        adjacency.shape, lambda x: diagonal * x - neighbours @ x, dtype=float
    )
    bound = _spectrum_bound(adjacency, is_normalised)
    start = np.random.default_rng(0).standard_normal(len(diagonal))
    for tolerance in (1e-6, 1e-3):
        try:
            (value,), _ = eigsh(laplacian, 1, which="LA", v0=start, tol=tolerance, maxiter=60)
        except ArpackError:
            continue
        return min(bound, float(value) * (1 + tolerance))
    return bound
