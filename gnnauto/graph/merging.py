"""Merging a list of edges, with its repeats and self-loops, into the entries of a CSR matrix."""

import numpy as np
import scipy.sparse as sp

from gnnauto.graph.arrays import MAX_INDEX, square_csr

_NO_EDGE = -1


def unweighted_matrix(
    sources: np.ndarray, targets: np.ndarray, n_nodes: int, directed: bool
) -> sp.csr_array:
    """Give a one for each distinct edge. One vectorised sort is much faster than COO to CSR."""
    _check_count(len(sources), directed)
    ways = [(targets, sources)] if directed else [(targets, sources), (sources, targets)]
    keys = np.empty(len(ways) * len(sources), np.int64)
    loops = np.flatnonzero(sources == targets)
    for out, way in zip(keys.reshape(len(ways), -1), ways, strict=True):
        _pack(*way, out=out)[loops] = _NO_EDGE
    keys.sort()
    is_first = _firsts(keys)
    starts = _row_starts(keys, n_nodes)
    starts -= np.searchsorted(np.flatnonzero(~is_first), starts).astype(np.int32)
    indices = _columns(keys)[is_first]
    del keys, out, is_first
    return square_csr(np.ones(len(indices), np.float32), indices, starts)


class Merge:
    """Which of the given edges make each entry of the matrix, for merging what they carry.

    Sums run in the given order, so an entry's value does not depend on any other edge.
    """

    def __init__(
        self,
        sources: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        n_nodes: int,
        directed: bool,
    ) -> None:
        _check_count(len(sources), directed)
        rows, columns = targets, sources
        if not directed:
            rows, columns = np.maximum(sources, targets), np.minimum(sources, targets)
        keys = _pack(rows, columns, out=np.empty(len(sources), np.int64))
        keys[sources == targets] = _NO_EDGE
        if weights is not None:
            keys[weights == 0] = _NO_EDGE
        del rows, columns
        order = np.argsort(keys)
        keys.sort()
        is_first = _firsts(keys)
        # Distinct edges are numbered from 1, and 0 collects what is no edge.
        self._groups = np.empty(len(keys), np.int32)
        self._groups[order] = np.cumsum(is_first, dtype=np.int32)
        del order
        keys = keys[is_first]
        self._n_groups = len(keys) + 1
        numbers = np.arange(1, self._n_groups, dtype=np.int32)
        matrix = square_csr(numbers, _columns(keys).copy(), _row_starts(keys, n_nodes))
        del keys
        if not directed:
            matrix = matrix + matrix.T
        self.indices, self.indptr, self._group_of_entry = matrix.indices, matrix.indptr, matrix.data

    def sums(self, values: np.ndarray | None) -> np.ndarray:
        """Add up a value of each given edge, or count the edges, for each entry."""
        return np.bincount(self._groups, values, self._n_groups)[self._group_of_entry]

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average each column into float32, skipping NaN."""
        means = np.empty((len(self.indices), values.shape[1]), np.float32)
        repeats = np.bincount(self._groups, minlength=self._n_groups)
        for column, out in zip(values.T, means.T, strict=True):
            counts = repeats
            if (missing := np.isnan(column)).any():
                column = np.where(missing, 0, column)
                counts = np.bincount(self._groups, ~missing, self._n_groups)
            with np.errstate(invalid="ignore"):
                merged = np.bincount(self._groups, column, self._n_groups) / counts
            out[:] = merged.astype(np.float32)[self._group_of_entry]
        return means

    def shares(self, codes: np.ndarray, n_codes: int) -> sp.csr_array:
        """Give the share of each entry's edges that have each code. -1 is no code."""
        rows = np.flatnonzero(codes >= 0)
        cells = np.ones(len(rows)), (rows, codes[rows])
        return self.sparse_means(sp.coo_array(cells, (len(codes), n_codes)))

    def sparse_means(self, values: sp.sparray) -> sp.csr_array:
        """Average the rows of a sparse matrix, which has one for each given edge."""
        given = values.tocoo(copy=False)
        cells = given.data, (self._groups[given.row], given.col.astype(np.int32))
        counts = sp.csr_array(cells, (self._n_groups, given.shape[1]))[self._group_of_entry]
        counts.data /= np.repeat(self.sums(None), np.diff(counts.indptr))
        return counts.astype(np.float32)


def _check_count(n_edges: int, directed: bool) -> None:
    if n_edges * (1 if directed else 2) > MAX_INDEX:
        raise ValueError(
            f"{n_edges:,} edges are too many: the limit is {MAX_INDEX:,} directed edges, "
            "or half as many undirected ones."
        )


def _pack(rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Give keys that sort as a CSR matrix's entries do."""
    np.left_shift(rows, 32, out=out, dtype=np.int64)
    out |= columns
    return out


def _firsts(keys: np.ndarray) -> np.ndarray:
    """Mark the first of each edge's sorted keys."""
    is_first = np.empty(len(keys), bool)
    is_first[:1] = keys[:1] != _NO_EDGE
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    return is_first


def _row_starts(keys: np.ndarray, n_nodes: int) -> np.ndarray:
    return np.searchsorted(keys, np.arange(n_nodes + 1, dtype=np.int64) << 32).astype(np.int32)


def _columns(keys: np.ndarray) -> np.ndarray:
    """View the low half of each key."""
    return keys.view(np.int32)[(0 if np.little_endian else 1) :: 2]
