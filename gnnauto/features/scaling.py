"""Scaling a matrix of numbers. The result depends on the numbers, never on their container."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gnnauto.features.standardising import Standardiser, dense, nonzero
from gnnauto.graph.arrays import aligned_empty, compact_csr, row_slices

# A matrix at least this wide, with at most this share of non-zeros, is handled as sparse.
SPARSE_MIN_WIDTH = 64
SPARSE_MAX_DENSITY = 0.4

ROW_NORMS = {"row": 1, "unit": 2}
# Row normalisation suits counts of like things, not rows that one column dominates.
_MAX_COLUMN_SHARE = 0.2
_SPARSE_CHUNK_VALUES = 2**19


def is_mostly_zeros(values_per_row: float, width: int) -> bool:
    """Say whether a matrix is better held sparse."""
    return width >= SPARSE_MIN_WIDTH and values_per_row <= SPARSE_MAX_DENSITY * width


def join_blocks(blocks: list[Any], sparse: bool) -> Any:
    """Put matrices side by side, as a canonical CSR matrix or a C-order array of float32."""
    if sparse:
        blocks = [sp.csr_array(block) for block in blocks]
        return compact_csr(blocks[0] if len(blocks) == 1 else sp.hstack(blocks, format="csr"))
    blocks = [dense(block) for block in blocks]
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
        if scaling == "auto":
            scaling = "unit" if self.sparse and self._looks_like_counts(matrix) else "robust"
        self.scaling = scaling

        self.columns: Standardiser | None = None
        if scaling in ("standard", "robust") and self.sparse:
            self._fit_sparse(matrix)
        elif scaling in ("standard", "robust"):
            self.columns = Standardiser(matrix, robust=scaling == "robust")

    def transform(self, matrix: Any, positions: np.ndarray) -> Any:
        """Give the scaled rows at `positions`, as a new float32 matrix."""
        if self.sparse:
            return self._transform_sparse(_as_csr(matrix[positions]))
        if self.columns is not None:
            return self.columns.apply(matrix, positions)
        out = aligned_empty(len(positions), self.width)
        for part in row_slices(*out.shape):
            rows = dense(matrix[positions[part]]).astype(np.float64, copy=False)
            rows[np.isnan(rows)] = 0
            if self.scaling in ROW_NORMS:
                rows /= nonzero(np.linalg.norm(rows, ROW_NORMS[self.scaling], 1, keepdims=True))
            out[part] = rows
        return out

    def _looks_like_counts(self, matrix: Any) -> bool:
        # A negative or missing value spoils its column's total.
        totals = _column_totals(
            matrix, self.values_per_row, lambda x, _: np.where(x < 0, np.nan, x)
        )
        return bool(totals.max() <= _MAX_COLUMN_SHARE * totals.sum())

    def _fit_sparse(self, matrix: Any) -> None:
        n_rows = matrix.shape[0]

        def total(term: Callable[..., Any]) -> np.ndarray:
            return _column_totals(
                matrix, self.values_per_row, lambda x, columns: term(np.nan_to_num(x), columns)
            )

        counts = total(lambda x, _: None)
        if self.scaling == "standard":
            mean = total(lambda x, _: x) / n_rows
            squares = total(lambda x, at: (x - mean[at]) ** 2) + (n_rows - counts) * mean**2
            self.unit = nonzero(np.sqrt(squares / n_rows))
            return
        # The geometric mean of a column's non-zeros, which no outlier can move far.
        self.unit = np.exp(total(lambda x, _: np.log(nonzero(np.abs(x)))) / nonzero(counts))
        # Columns that are mostly filled can be centred at little cost.
        self.filled = np.flatnonzero(counts > n_rows / 2)
        if len(self.filled):
            self.columns = Standardiser(matrix[:, self.filled], robust=True)

    def _transform_sparse(self, rows: sp.csr_array) -> sp.csr_array:
        values = np.nan_to_num(rows.data.astype(np.float64))
        if self.scaling in ROW_NORMS:
            power = ROW_NORMS[self.scaling]
            row_of = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            values /= nonzero(np.bincount(row_of, np.abs(values) ** power) ** (1 / power))[row_of]
        elif self.scaling is not None:
            values /= self.unit[rows.indices]
        if self.scaling == "robust":
            values = np.arcsinh(values)
        if self.columns is not None:
            values[np.isin(rows.indices, self.filled)] = 0
        scaled = sp.csr_array((values, rows.indices, rows.indptr), rows.shape)
        if self.columns is not None:
            block = sp.csr_array(self.columns.apply(rows[:, self.filled], np.arange(rows.shape[0])))
            scaled += sp.csr_array(
                (block.data, self.filled[block.indices], block.indptr), rows.shape
            )
        return compact_csr(scaled)


def _column_totals(matrix: Any, values_per_row: float, term: Callable[..., Any]) -> np.ndarray:
    """Add up term(values, columns) over each column's non-zeros, a piece of rows at a time."""
    n_rows, width = matrix.shape
    step = max(1, int(max(_SPARSE_CHUNK_VALUES, width) / max(1, values_per_row)))
    totals = np.zeros(width)
    for start in range(0, n_rows, step):
        rows = _as_csr(matrix[start : start + step])
        totals += np.bincount(rows.indices, term(rows.data.astype(np.float64), rows.indices), width)
    return totals


def _as_csr(rows: Any) -> sp.csr_array:
    if sp.issparse(rows) or rows.dtype in (np.float32, np.float64):
        return sp.csr_array(rows)
    # A memory map may have a type that SciPy does not take.
    places = np.nonzero(rows)
    return sp.csr_array((rows[places].astype(np.float64), places), rows.shape)


def _count_nonzero(matrix: Any) -> int:
    if sp.issparse(matrix):
        return matrix.nnz
    return sum(int(np.count_nonzero(matrix[part] != 0)) for part in row_slices(*matrix.shape))
