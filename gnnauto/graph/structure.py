"""A graph's edges as one canonical sparse matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import MAX_INDEX, compact_csr, content_key, freeze, map_in_threads
from gnnauto.graph.ids import examples, id_series

_PAIRS = "edges must be (source, target) pairs, of shape (n_edges, 2)"


@dataclass(frozen=True, eq=False)
class Structure:
    """Who hears whom. Graphs that differ only in their features share one."""

    incoming: sp.csr_array
    directed: bool
    weighted: bool = False
    weight_scale: float = 1.0
    # A symmetric matrix lists each edge twice, so its two directions are not added up.
    from_matrix: bool = False
    n_anchored: int | None = None

    def __post_init__(self) -> None:
        freeze(self.incoming)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.__dataclass_fields__, "key")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})

    @cached_property
    def key(self) -> str:
        adds_up = self.directed and self.weighted and not self.from_matrix
        return content_key(
            self.incoming, self.directed, self.weight_scale, adds_up, self.n_anchored
        )

    def is_symmetric(self) -> bool:
        return not self.directed or (self.incoming != self.incoming.T).nnz == 0

    @cached_property
    def undirected(self) -> "Structure":
        """The same edges, going both ways."""
        if not self.directed or (self.from_matrix and self.is_symmetric()):
            return replace(self, directed=False)
        entries = self.incoming.tocoo(copy=False)
        weights = entries.data if self.weighted else None
        merged = merge_edges(entries.col, entries.row, weights, entries.shape[0], directed=False)
        return replace(merged, weight_scale=merged.weight_scale * self.weight_scale)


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
    *,
    directed: bool,
) -> Structure:
    """Merge edges between positions into a matrix with a row for each target."""
    if len(sources) * (1 if directed else 2) > MAX_INDEX:
        raise ValueError(
            f"{len(sources):,} edges are too many: the limit is {MAX_INDEX:,} directed edges, "
            "or half as many undirected ones."
        )
    if weights is None:
        return Structure(_unweighted(sources, targets, n_nodes, directed), directed)
    real = (sources != targets) & (weights > 0)
    sources, targets, weights = sources[real], targets[real], weights[real]
    # Scaled before the sums too, so that they cannot overflow.
    weights, largest = _relative(weights)
    matrix = sp.csr_array((weights, (targets, sources)), shape=(n_nodes, n_nodes))
    if not directed:
        matrix = matrix + matrix.T
    matrix.data, largest_sum = _relative(matrix.data)
    return Structure(compact_csr(matrix), directed, True, largest * largest_sum)


def _relative(weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Divide positive weights by the largest, which is given too. None is 0 in float32."""
    largest = float(weights.max(initial=0)) or 1.0
    scaled = np.divide(weights, largest, dtype=np.float64)
    return np.maximum(scaled, np.finfo(np.float32).tiny, out=scaled), largest


def _unweighted(
    sources: np.ndarray, targets: np.ndarray, n_nodes: int, directed: bool
) -> sp.csr_array:
    ways = [(targets, sources)] if directed else [(targets, sources), (sources, targets)]
    patterns = map_in_threads(lambda way: _pattern(way[0], way[1], n_nodes), ways, len(sources))
    merged = patterns.pop() if directed else patterns.pop() + patterns.pop()
    ones = np.ones(merged.nnz, np.float32)
    matrix = sp.csr_array((ones, merged.indices, merged.indptr), shape=merged.shape)
    matrix.has_canonical_format = True
    return matrix


def _pattern(rows: np.ndarray, columns: np.ndarray, n_nodes: int) -> sp.csr_array:
    """Give a canonical boolean matrix. One vectorised sort is much faster than COO to CSR."""
    keys = np.left_shift(rows, 32, dtype=np.int64)
    keys |= columns
    loops = np.flatnonzero(rows == columns)
    keys[loops] = -1
    keys.sort()
    keys = keys[len(loops) :]
    indptr = np.searchsorted(keys, np.arange(n_nodes + 1, dtype=np.int64) << 32).astype(np.int32)
    matrix = sp.csr_array((np.ones(len(keys), bool), keys.astype(np.int32), indptr), (n_nodes,) * 2)
    matrix.has_sorted_indices = True
    matrix.sum_duplicates()
    return matrix
