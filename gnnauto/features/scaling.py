"""Scaling a matrix of numbers. The result depends on the numbers, never on their container."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gnnauto.graph.arrays import compact_csr, row_slices

# A matrix at least this wide, with at most this share of non-zeros, is handled as sparse.
SPARSE_MIN_WIDTH = 64
SPARSE_MAX_DENSITY = 0.4

ROW_NORMS = {"row": 1, "unit": 2}
# Row normalisation suits counts of like things, not rows that one column dominates.
_MAX_COLUMN_SHARE = 0.2
# A column that reaches this many robust deviations from its median has a heavy tail.
_HEAVY_TAIL = 8.0
_ROBUST_LIMIT = 10.0
_QUANTILE_ROWS = 4096


def is_mostly_zeros(values_per_row: float, width: int) -> bool:
    """Say whether a matrix is better held sparse."""
    return width >= SPARSE_MIN_WIDTH and values_per_row <= SPARSE_MAX_DENSITY * width


def join_blocks(blocks: list[Any], sparse: bool) -> Any:
    """Put matrices side by side, as a canonical CSR matrix or a C-order array of float32."""
    if sparse:
        blocks = [sp.csr_array(block) for block in blocks]
        return compact_csr(blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr"))
    blocks = [_dense(block) for block in blocks]
    return np.ascontiguousarray(blocks[0] if len(blocks) == 1 else np.hstack(blocks), np.float32)


class Scaler:
    """Scale the columns or rows of an array or CSR matrix. NaN becomes its column's mean.

    `scaling` is None, "row", "unit", "standard", "robust", or "auto" for "unit" or "robust".
    """

    def __init__(self, matrix: Any, scaling: str | None) -> None:
        n_rows, self.width = matrix.shape
        n_values = _count_nonzero(matrix)
        self.sparse = is_mostly_zeros(n_values / n_rows, self.width)
        self.values_per_row = n_values / n_rows if self.sparse else self.width
        if self.sparse:
            matrix = sp.csr_array(matrix)
        if scaling == "auto":
            scaling = "unit" if self.sparse and _looks_like_counts(matrix) else "robust"
        self.scaling = scaling

        self.columns: _Standardiser | None = None
        if scaling in ("standard", "robust") and self.sparse:
            self._fit_sparse(matrix)
        elif scaling in ("standard", "robust"):
            self.columns = _Standardiser(matrix, robust=scaling == "robust")

    def transform(self, matrix: Any, positions: np.ndarray) -> Any:
        """Give the scaled rows at `positions`, as a new float32 matrix."""
        if self.sparse:
            return self._transform_sparse(sp.csr_array(matrix[positions]))
        out = np.empty((len(positions), self.width), np.float32)
        for part in row_slices(*out.shape):
            rows = _dense(matrix[positions[part]]).astype(np.float64, copy=False)
            if self.columns is not None:
                rows = self.columns.apply(rows)
            else:
                rows[np.isnan(rows)] = 0
            if self.scaling in ROW_NORMS:
                rows /= _nonzero(np.linalg.norm(rows, ROW_NORMS[self.scaling], 1, keepdims=True))
            out[part] = rows
        return out

    def _fit_sparse(self, matrix: sp.csr_array) -> None:
        values = np.nan_to_num(matrix.data.astype(np.float64))
        n_rows = matrix.shape[0]

        def total(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(matrix.indices, weights, self.width)

        counts = total(None)
        if self.scaling == "standard":
            mean = total(values) / n_rows
            squares = total((values - mean[matrix.indices]) ** 2) + (n_rows - counts) * mean**2
            self.unit = _nonzero(np.sqrt(squares / n_rows))
            return
        # The geometric mean of a column's non-zeros, which no outlier can move far.
        self.unit = np.exp(total(np.log(_nonzero(np.abs(values)))) / _nonzero(counts))
        # Columns that are mostly filled can be centred at little cost.
        self.filled = np.flatnonzero(counts > n_rows / 2)
        if len(self.filled):
            self.columns = _Standardiser(matrix[:, self.filled], robust=True)

    def _transform_sparse(self, rows: sp.csr_array) -> sp.csr_array:
        values = np.nan_to_num(rows.data.astype(np.float64))
        if self.scaling in ROW_NORMS:
            power = ROW_NORMS[self.scaling]
            row_of = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            values /= _nonzero(np.bincount(row_of, np.abs(values) ** power) ** (1 / power))[row_of]
        elif self.scaling is not None:
            values /= self.unit[rows.indices]
        if self.scaling == "robust":
            values = np.arcsinh(values)
        if self.columns is not None:
            values[np.isin(rows.indices, self.filled)] = 0
        scaled = sp.csr_array((values, rows.indices, rows.indptr), rows.shape)
        if self.columns is not None:
            block = sp.csr_array(self.columns.apply(rows[:, self.filled].toarray().astype(float)))
            scaled += sp.csr_array(
                (block.data, self.filled[block.indices], block.indptr), rows.shape
            )
        return compact_csr(scaled)


class _Standardiser:
    """Give columns mean 0 and variance 1. If robust, first compress heavy tails with asinh."""

    def __init__(self, matrix: Any, robust: bool) -> None:
        n_rows, width = matrix.shape
        self.robust = robust
        low, high = np.full(width, np.nan), np.full(width, np.nan)
        for part in row_slices(n_rows, width):
            rows = _dense(matrix[part])
            low = np.fmin(low, np.fmin.reduce(rows))
            high = np.fmax(high, np.fmax.reduce(rows))
        low, high = np.nan_to_num(low), np.nan_to_num(high)

        # Sums are taken about the median, so that a small spread near 1e6 is not rounded away.
        size = min(n_rows, _QUANTILE_ROWS)
        chosen = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        sample = np.array(_dense(matrix[chosen]).T, np.float64, order="C")
        self.median = _row_medians(sample, fallback=low)
        distances = np.abs(sample - self.median[:, None])
        distances[distances == 0] = np.nan
        spread = 1.4826 * _row_medians(distances, fallback=_nonzero(high - low))
        reach = np.maximum(high - self.median, self.median - low)
        self.heavy = np.flatnonzero(robust & (reach > _HEAVY_TAIL * spread))
        self.spread = spread[self.heavy]

        counts, sums, squares = np.zeros((3, width))
        for part in row_slices(n_rows, width):
            rows = self._compress(_dense(matrix[part]).astype(np.float64))
            counts += len(rows)
            if (missing := np.isnan(rows)).any():
                rows[missing] = 0
                counts -= missing.sum(axis=0)
            sums += rows.sum(axis=0)
            squares += np.einsum("ij,ij->j", rows, rows)
        self.mean = sums / _nonzero(counts)
        deviation = np.sqrt(np.maximum(squares / _nonzero(counts) - self.mean**2, 0))
        self.factor = 1 / _nonzero(deviation)
        if robust and (low == high).all():
            # A constant signal still lets a graph filter see the degrees; zeros would not.
            self.factor = 1 / _nonzero(self.median)
            self.mean = -self.median
        elif robust:
            # Nothing can be learned about a constant column, so other values must not count.
            self.factor[low == high] = 0

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Scale float64 rows in place."""
        rows = self._compress(rows)
        rows -= self.mean
        rows *= self.factor
        rows[np.isnan(rows)] = 0
        limit = _ROBUST_LIMIT if self.robust else float(np.finfo(np.float32).max)
        return np.clip(rows, -limit, limit, out=rows)

    def _compress(self, rows: np.ndarray) -> np.ndarray:
        rows -= self.median
        if len(self.heavy):
            tails = np.arcsinh(rows[:, self.heavy] / self.spread)
            rows[:, self.heavy] = np.clip(tails, -_ROBUST_LIMIT, _ROBUST_LIMIT)
        return rows


def _row_medians(rows: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Give each row's lower median, skipping NaN. `numpy.nanmedian` would loop in Python."""
    counts = np.count_nonzero(~np.isnan(rows), axis=1)
    middle = np.sort(rows, axis=1)[np.arange(len(rows)), (counts - 1) // 2]
    return np.where(counts > 0, middle, fallback)


def _looks_like_counts(matrix: sp.csr_array) -> bool:
    if not (matrix.data >= 0).all():
        return False
    totals = np.bincount(matrix.indices, matrix.data, matrix.shape[1])
    return bool(totals.max() <= _MAX_COLUMN_SHARE * totals.sum())


def _count_nonzero(matrix: Any) -> int:
    if sp.issparse(matrix):
        return matrix.nnz
    return sum(int(np.count_nonzero(matrix[part] != 0)) for part in row_slices(*matrix.shape))


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def _nonzero(divisors: np.ndarray) -> np.ndarray:
    return np.where(divisors == 0, 1.0, divisors)
