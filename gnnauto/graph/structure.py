"""A graph's edges as one canonical sparse matrix."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import MAX_INDEX, compact_csr, content_key, freeze
from gnnauto.graph.ids import examples, id_series

_PAIRS = "edges must be (source, target) pairs, of shape (n_edges, 2)"


class Structure:
    """Who hears whom. Graphs that differ only in their features share one."""

    def __init__(
        self, incoming: sp.csr_array, directed: bool, weighted: bool, n_anchored: int | None = None
    ) -> None:
        self.incoming = freeze(incoming)
        self.directed = directed
        self.weighted = weighted
        self.n_anchored = n_anchored

    def __getstate__(self) -> dict[str, Any]:
        names = ("incoming", "directed", "weighted", "n_anchored", "key")
        return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})

    @cached_property
    def key(self) -> str:
        return content_key(self.incoming, self.directed, self.weighted, self.n_anchored)

    @cached_property
    def undirected(self) -> sp.csr_array:
        if not self.directed:
            return self.incoming
        entries = self.incoming.tocoo(copy=False)
        weights = entries.data if self.weighted else None
        n_nodes = entries.shape[0]
        return freeze(incoming_matrix(entries.col, entries.row, weights, n_nodes, directed=False))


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


def adjacency_edges(adjacency: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, int]:
    """Give the sources, targets, weights (None if all alike) and node count of a matrix."""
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
        entries = sp.csr_array((_relative(weights), entries.coords), entries.shape).tocoo()
        weights = entries.data
    real = (weights > 0) & (entries.row != entries.col)
    weights = weights[real]
    alike = not len(weights) or weights.min() == weights.max()
    return entries.row[real], entries.col[real], None if alike else weights, entries.shape[0]


def incoming_matrix(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    n_nodes: int,
    *,
    directed: bool,
) -> sp.csr_array:
    """Merge edges between positions into a matrix with a row for each target."""
    real = sources != targets
    if weights is not None:
        real &= weights > 0
    if not real.all():
        sources, targets = sources[real], targets[real]
        weights = None if weights is None else weights[real]
    if len(sources) * (1 if directed else 2) > MAX_INDEX:
        raise ValueError(
            f"{len(sources):,} edges are too many: the limit is {MAX_INDEX:,} directed edges, "
            "or half as many undirected ones."
        )
    if weights is None:
        return _unweighted(sources, targets, n_nodes, directed)
    matrix = sp.csr_array((_relative(weights), (targets, sources)), shape=(n_nodes, n_nodes))
    if not directed:
        matrix = matrix + matrix.T
    matrix.data = np.maximum(_relative(matrix.data), np.finfo(np.float32).tiny)
    return compact_csr(matrix)


def _relative(weights: np.ndarray) -> np.ndarray:
    """Divide by the largest, so that sums cannot overflow. No positive weight becomes 0."""
    tiny = np.finfo(np.float64).tiny
    scaled = np.divide(weights, weights.max(initial=0) or 1, dtype=np.float64)
    return np.maximum(scaled, tiny, out=scaled, where=weights > 0)


def _unweighted(
    sources: np.ndarray, targets: np.ndarray, n_nodes: int, directed: bool
) -> sp.csr_array:
    # One vectorised sort of (target, source) keys is several times faster than COO to CSR.
    ways = [(targets, sources)] if directed else [(targets, sources), (sources, targets)]
    keys = np.empty((len(ways), len(sources)), np.int64)
    for part, (rows, columns) in zip(keys, ways, strict=True):
        np.left_shift(rows, 32, out=part, dtype=np.int64)
        part |= columns
    flat = keys.reshape(-1)
    flat.sort()
    repeats = np.flatnonzero(flat[1:] == flat[:-1])
    indptr = np.searchsorted(flat, np.arange(n_nodes + 1, dtype=np.int64) << 32)
    indptr -= np.searchsorted(repeats, indptr)
    indices = flat.astype(np.int32)
    del keys, flat, part
    if len(repeats):
        indices = np.delete(indices, repeats)
    ones = np.ones(len(indices), np.float32)
    matrix = sp.csr_array((ones, indices, indptr.astype(np.int32)), shape=(n_nodes, n_nodes))
    matrix.has_canonical_format = True
    return matrix
