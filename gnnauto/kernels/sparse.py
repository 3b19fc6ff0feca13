"""Sparse × dense products."""

from typing import Any, NamedTuple

import numba
import numpy as np

from gnnauto.kernels.buffers import empty, whole_vectors, with_width
from gnnauto.kernels.lanes import LANES, keep, load, splat, store
from gnnauto.kernels.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    INDICES,
    INDICES_OUT,
    INTEGER,
    MATRIX,
    NUMBER,
    ROWS_IN,
    ROWS_OUT,
    kernel,
    launch,
    next_chunk,
)
from gnnauto.kernels.tiles import TILE, sum_narrow_rows, sum_rows

NOTHING = np.zeros((0, 0), np.float32)
PAIR = 2  # the width that two classes have, which gets a kernel of its own
_CACHED_VALUES = 2**18  # a dense operand this small needs no prefetching
ROWS = (INDICES, INDICES, INDICES, FLOATS_IN)


class SparseRows(NamedTuple):
    """A sparse matrix whose row i is the entries from starts[i] up to stops[i]."""

    starts: np.ndarray
    stops: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class CSR(NamedTuple):
    """A CSR matrix, its transpose, and the dropout to apply to its values."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    t_indptr: np.ndarray = np.zeros(0, np.int32)  # prediction needs no transpose
    t_indices: np.ndarray = np.zeros(0, np.int32)
    t_values: np.ndarray = np.zeros(0, np.float32)
    rate: float = 0.0
    seed: int = 0

    def rows(self, transpose: bool = False, n_columns: int = 0) -> SparseRows:
        """The matrix or its transpose, without the dropped entries."""
        indptr, indices, values = self[3:6] if transpose else self[:3]
        if not self.rate:
            return SparseRows(indptr[:-1], indptr[1:], indices, values)
        n_rows = len(indptr) - 1
        kept = empty(n_rows).view(np.int32), empty(len(indices)).view(np.int32), empty(len(indices))
        steps = (1, n_columns) if transpose else (n_columns, 1)  # number values as if dense
        launch(
            _drop_entries, n_rows, rows_per_chunk(n_rows), 4 * len(indices),
            indptr, indices, values, self.rate, self.seed, *steps, *kept,
        )  # fmt: skip
        return SparseRows(indptr[:-1], *kept)


def rows_per_chunk(n_rows: int) -> int:
    return max(8, min(256, n_rows // 32))


@kernel(INDICES, INDICES, FLOATS_IN, NUMBER, *[INTEGER] * 3, INDICES_OUT, INDICES_OUT, FLOATS_OUT)
def _drop_entries(
    job: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rate: float,
    seed: int,
    row_step: int,
    column_step: int,
    stops: np.ndarray,
    kept_indices: np.ndarray,
    kept_values: np.ndarray,
) -> None:
    # Unsigned positions spare the test for negative ones, so that the first loops vectorise.
    scale = np.float32(1) / (np.float32(1) - rate)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(chunk[0], chunk[1]):
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                kept_indices[entry] = row * row_step
        for entry in range(np.uint64(indptr[chunk[0]]), np.uint64(indptr[chunk[1]])):
            counter = kept_indices[entry] + indices[entry] * column_step
            kept_indices[entry] = keep(counter, seed, rate) > 0
        for row in range(chunk[0], chunk[1]):
            stop = np.uint64(indptr[row])
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                is_kept = np.uint64(kept_indices[entry])
                kept_indices[stop], kept_values[stop] = indices[entry], values[entry] * scale
                stop += is_kept
            stops[row] = stop
        chunk = next_chunk(job, chunk)


@numba.njit(inline="always")
def _stop_before(limit: int, indices: np.ndarray, start: Any, stop: Any) -> int:
    """Cut a sorted row at the column `limit`. Rows of a forward pass lie below it anyway."""
    while stop > start and indices[np.uint64(stop - 1)] >= limit:
        stop -= 1
    return stop


@kernel(*ROWS, MATRIX, NUMBER, MATRIX, MATRIX, MATRIX)
def wide_product(
    job: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    scale: float,
    plus: np.ndarray,
    minus: np.ndarray,
    out: np.ndarray,
) -> None:
    totals = np.empty((1, TILE), np.float32)
    last = len(indices) - 1 if len(x) * min(TILE, x.shape[1]) > _CACHED_VALUES else -1
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for tile in range(0, x.shape[1], TILE):
            width = min(TILE, x.shape[1] - tile)
            for row in range(chunk[0], chunk[1]):
                start = np.int64(starts[np.uint64(row)])
                stop = _stop_before(len(x), indices, start, np.int64(stops[np.uint64(row)]))
                sum_rows(totals, x, tile, width, indices, values, start, stop, last)
                for column in range(tile, tile + width, LANES):
                    result = load(totals, 0, column - tile) * splat(scale)
                    if row < len(plus):
                        result = result + load(plus, row, column)
                    if row < len(minus):
                        result = result - load(minus, row, column)
                    store(out, row, column, result)
        chunk = next_chunk(job, chunk)


@kernel(*ROWS, ROWS_IN, NUMBER, ROWS_IN, ROWS_IN, ROWS_OUT)
def narrow_product(
    job: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    scale: float,
    plus: np.ndarray,
    minus: np.ndarray,
    out: np.ndarray,
) -> None:
    """For one vector or a pair, where a row's fixed costs matter: the rest is done by chunk."""
    width, flat = x.shape[1], out.reshape(-1)
    added, subtracted = plus.reshape(-1), minus.reshape(-1)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            start = np.int64(starts[row])
            stop = _stop_before(len(x), indices, start, np.int64(stops[row]))
            sum_narrow_rows(out, row, x, width, indices, values, start, stop)
        low, high = np.uint64(chunk[0] * width), np.uint64(chunk[1] * width)
        for i in range(low, high):
            flat[i] *= scale
        for i in range(low, min(high, np.uint64(len(added)))):
            flat[i] += added[i]
        for i in range(low, min(high, np.uint64(len(subtracted)))):
            flat[i] -= subtracted[i]
        chunk = next_chunk(job, chunk)


def product_work(matrix: SparseRows, n_rows: int, width: int) -> int:
    return (int(matrix.stops[n_rows - 1]) + 8 * n_rows) * (3 + width // LANES) if n_rows else 0


def sparse_product(
    matrix: SparseRows,
    x: np.ndarray,
    n_rows: int,
    scale: float = 1.0,
    plus: np.ndarray = NOTHING,
    minus: np.ndarray = NOTHING,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """The first `n_rows` of scale · matrix @ x + plus − minus.

    `x` is whole vectors or a pair wide. Rows that `x`, `plus` or `minus` lack count as zeros.
    """
    if n_rows > len(matrix.starts):
        raise ValueError(f"Expected a sparse matrix of {n_rows} rows, got {len(matrix.starts)}.")
    width = x.shape[1]
    if out is None:
        out = empty(n_rows, width)
    work = product_work(matrix, n_rows, width)
    function = narrow_product if width <= LANES and plus.flags.c_contiguous else wide_product
    launch(
        function,
        n_rows,
        rows_per_chunk(n_rows),
        work,
        *matrix,
        x,
        scale,
        plus,
        minus,
        out,
    )
    return out


def for_propagation(x: np.ndarray, width: int) -> np.ndarray:
    """The first `width` columns of `x`, padded to a width that `sparse_product` takes."""
    wanted = PAIR if width <= PAIR else whole_vectors(width)
    if x.shape[1] == wanted and x.flags.c_contiguous:
        return x
    return with_width(x[:, :width], wanted)


def aggregate_rows(
    matrix: SparseRows, x: np.ndarray, n_rows: int, bias: np.ndarray | None = None
) -> np.ndarray:
    """The first `n_rows` of matrix @ x + bias, for an `x` of any width."""
    wide, plus = for_propagation(x, x.shape[1]), NOTHING
    if bias is not None:
        plus = np.broadcast_to(with_width(bias, wide.shape[1]), (n_rows, wide.shape[1]))
        if wide.shape[1] <= LANES:  # the narrow product adds whole chunks
            plus = np.tile(plus[:1].ravel(), n_rows).reshape(plus.shape)
    return with_width(sparse_product(matrix, wide, n_rows, plus=plus), x.shape[1])
