"""A graph's edges as one canonical sparse matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import content_key, freeze, square_csr, stack_csr
from gnnauto.graph.ids import examples, id_series
from gnnauto.graph.merging import Merge, unweighted_matrix

_PAIRS = "edges must be (source, target) pairs, of shape (n_edges, 2)"


@dataclass(frozen=True, eq=False)
class Structure:
    """Who hears whom. Graphs that differ only in their features share one."""

    incoming: sp.csr_array
    directed: bool
    # Before scaling and rounding, so that a subgraph owes nothing to the weights outside it.
    weights: np.ndarray | None = None
    weight_scale: float = 1.0
    # A symmetric matrix lists each edge twice, so its two directions are not added up.
    from_matrix: bool = False
    n_anchored: int | None = None
    # Of a disjoint union: where each member starts, its weight scale and, if some member is
    # directed, the members themselves, which each have their own way of going both ways.
    offsets: np.ndarray | None = None
    member_scales: np.ndarray | None = None
    members: tuple["Structure", ...] = ()

    def __post_init__(self) -> None:
        for value in (self.incoming, self.weights, self.offsets, self.member_scales):
            freeze(value)

    def __getstate__(self) -> dict[str, Any]:
        # The key goes along where hashing again would take longer than a small graph's pickle.
        names = (*self.__dataclass_fields__, *["key"] * (self.incoming.nnz > 10_000))
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})

    @property
    def weighted(self) -> bool:
        return self.weights is not None

    @property
    def incoming_weights(self) -> sp.csr_array:
        if self.weights is None and self.weight_scale == 1:
            return self.incoming
        indices, indptr = self.incoming.indices, self.incoming.indptr
        data = np.full(len(indices), self.weight_scale) if self.weights is None else self.weights
        return square_csr(data, indices, indptr)

    @property
    def _symmetry_rule(self) -> tuple[bool, bool]:
        """What decides `undirected`, besides the matrix."""
        return self.directed, self.directed and self.weighted and not self.from_matrix

    @cached_property
    def key(self) -> str:
        rules = np.array([part._symmetry_rule for part in (self, *self.members)])
        union = self.offsets, self.member_scales
        # Weights that are too small for float32, beside the largest, differ only in `weights`.
        lost = [self.weights] * bool(self.weighted and self.incoming.data.min(initial=1) < 1e-29)
        return content_key(self.incoming, self.weight_scale, rules, self.n_anchored, *union, *lost)

    def is_symmetric(self) -> bool:
        return not self.directed or (self.incoming != self.incoming.T).nnz == 0

    @property
    def undirected(self) -> "Structure":
        """The same edges, going both ways."""
        return self._both_ways if self.directed else self

    @cached_property
    def _both_ways(self) -> "Structure":
        if self.members:
            return disjoint_union([member.undirected for member in self.members])
        if self.from_matrix and self.is_symmetric():
            return replace(self, directed=False)
        entries = self.incoming.tocoo(copy=False)
        merged = merge_edges(entries.col, entries.row, self.weights, entries.shape[0], False)
        scale = merged.weight_scale if self.weighted else self.weight_scale
        return replace(merged, weight_scale=scale, from_matrix=self.from_matrix)

    def induced(self, kept: np.ndarray) -> tuple["Structure", np.ndarray]:
        """Give the edges among a mask of nodes, and the mask of their entries."""
        degrees = np.diff(self.incoming.indptr)
        renumbered = np.where(kept, np.cumsum(kept, dtype=np.int32), 0) - 1
        entries = np.repeat(kept, degrees)
        indices = renumbered[self.incoming.indices[entries]]
        inside = indices >= 0
        entries[entries] = inside
        indices = indices[inside]
        indptr = np.zeros(np.count_nonzero(kept) + 1, np.int32)
        indptr[1:] = np.cumsum(degrees[kept])
        before = np.zeros(len(inside) + 1, np.int32)
        before[1:] = inside
        indptr = np.cumsum(before, out=before, dtype=np.int32)[indptr]
        del before, inside
        weights = None if self.weights is None else self.weights[entries]
        part = _structure(indices, indptr, weights, self.directed)
        if not self.weighted and len(indices):
            part = replace(part, weight_scale=self.weight_scale)
        elif self.from_matrix and (part.incoming.data == 1).all():
            part = replace(part, weights=None)
        n_anchored = None if self.n_anchored is None else int(kept[: self.n_anchored].sum())
        return replace(part, from_matrix=self.from_matrix, n_anchored=n_anchored), entries


def disjoint_union(members: Sequence[Structure]) -> Structure:
    """Put structures side by side. Each keeps its own scale, so that none affects another."""
    matrices = [member.incoming for member in members]
    data, indices, indptr = stack_csr(matrices)
    offsets = np.cumsum([0, *(len(matrix.indptr) - 1 for matrix in matrices)])
    indices += np.repeat(offsets[:-1].astype(np.int32), np.diff(indptr[offsets]))
    directed = any(member.directed for member in members)
    return Structure(
        square_csr(data, indices, indptr),
        directed,
        weights=data if any(member.weighted for member in members) else None,
        offsets=offsets,
        member_scales=np.array([member.weight_scale for member in members]),
        members=tuple(members) if directed else (),
    )


def edge_ends(edges: Any) -> list[pd.Series]:
    """Split pairs of ids into the sources and the targets."""
    if sp.issparse(edges):
        raise TypeError(f"{_PAIRS}. Pass a sparse matrix as adjacency= instead.")
    ends: list[Any]
    if hasattr(edges, "__array__"):
        table = edges if isinstance(edges, pd.DataFrame) else np.asarray(edges)
        if table.shape[1:] == (2,):
            by_position = table.iloc if isinstance(table, pd.DataFrame) else table
            ends = [by_position[:, 0], by_position[:, 1]]
        elif table.size == 0 or (table.ndim == 1 and table.dtype == object):
            ends = _unzip(np.asarray(table).reshape(-1))
        else:
            raise ValueError(f"{_PAIRS}, but have shape {table.shape}. {_shape_cure(table.shape)}")
    elif isinstance(edges, Iterable) and not isinstance(edges, str):
        ends = _unzip(edges)
    else:
        raise TypeError(f"{_PAIRS}, not a {type(edges).__name__}. To read files, use load_tables.")
    return [id_series(ends[0], "edge sources"), id_series(ends[1], "edge targets")]


def _unzip(edges: Iterable[Any]) -> list[Any]:
    pairs = list(edges)
    for position, pair in enumerate(pairs):
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(
                f"{_PAIRS}, but edge {position} is {examples([pair])}. Pair two lists with "
                "zip(sources, targets), and pass weights as weights=."
            )
    return [[source for source, _ in pairs], [target for _, target in pairs]]


def _shape_cure(shape: tuple[int, ...]) -> str:
    if len(shape) == 2 and shape[0] == 2:
        return "Transpose them: edges=edges.T."
    return "Pass weights as weights=, and a square matrix as adjacency=."


def check_weights(weights: Any, n_edges: int, what: str = "weights") -> np.ndarray:
    """Give one finite, non-negative float64 for each edge."""
    try:
        values = np.asarray(weights).astype(np.float64, copy=False, casting=_casting(weights))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {what} must be real numbers: {error}") from None
    if values.shape != (n_edges,):
        raise ValueError(
            f"There are {n_edges:,} edges, but the {what} have shape {values.shape}. "
            "Give one weight for each edge."
        )
    bad = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if len(bad):
        raise ValueError(
            f"{len(bad):,} of the {what} are negative, NaN or infinite: {examples(values[bad])}. "
            "A weight is the strength of an edge, and 0 means no edge."
        )
    return values


def _casting(values: Any) -> Any:
    return "safe" if np.iscomplexobj(values) else "unsafe"


def from_adjacency(adjacency: Any, *, directed: bool) -> Structure:
    """Read a matrix with a row for each source. It is unweighted if its values are all alike."""
    if not sp.issparse(adjacency):
        adjacency = np.asarray(adjacency)
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise ValueError(
            f"adjacency must be a square matrix, but has shape {adjacency.shape}. "
            "Pass (source, target) pairs as edges=."
        )
    what = "weights in adjacency"
    if not sp.issparse(adjacency) and adjacency.dtype not in (bool, np.float32, np.int64):
        adjacency = check_weights(adjacency.ravel(), adjacency.size, what).reshape(adjacency.shape)
    entries = sp.coo_array(adjacency)
    weights = check_weights(entries.data, entries.nnz, what)
    if adjacency.dtype != bool and not getattr(adjacency, "has_canonical_format", True):
        # SciPy's meaning of a repeated entry is the sum.
        entries = sp.csr_array((weights, entries.coords), entries.shape).tocoo()
        weights = check_weights(entries.data, entries.nnz, what)
    real = (weights > 0) & (entries.row != entries.col)
    sources, targets, weights = entries.row[real], entries.col[real], weights[real]
    if len(weights) and weights.min() < weights.max():
        merged = merge_edges(sources, targets, weights, entries.shape[0], directed=True)
        merged = replace(merged, from_matrix=True)
        return merged if directed else merged.undirected
    merged = merge_edges(sources, targets, None, entries.shape[0], directed=directed)
    return replace(merged, weight_scale=float(weights.max(initial=0)) or 1.0)


def merge_edges(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    n_nodes: int,
    directed: bool,
) -> Structure:
    """Merge edges between positions into a matrix with a row for each target."""
    if weights is None:
        return Structure(unweighted_matrix(sources, targets, n_nodes, directed), directed)
    return from_merge(Merge(sources, targets, weights, n_nodes, directed), weights, directed)


def from_merge(merge: Merge, weights: np.ndarray | None, directed: bool) -> Structure:
    """Add up the weights of repeated edges."""
    sums = None
    if weights is not None:
        sums = merge.sums(weights)
        if np.isinf(sums.max(initial=0)):
            sums = merge.sums(weights / 2**32)
    return _structure(merge.indices, merge.indptr, sums, directed)


def _structure(
    indices: np.ndarray, indptr: np.ndarray, weights: np.ndarray | None, directed: bool
) -> Structure:
    """Divide positive weights by the largest. None becomes 0 in float32."""
    data, largest = np.ones(len(indices), np.float32), 1.0
    if weights is not None:
        largest = float(weights.max(initial=0)) or 1.0
        np.divide(weights, largest, out=data, dtype=np.float64)
        np.maximum(data, np.finfo(np.float32).tiny, out=data)
    return Structure(square_csr(data, indices, indptr), directed, weights, largest)
