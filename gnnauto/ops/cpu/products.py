"""Dense × dense and sparse × dense products. Right-hand sides are whole vectors wide.

The dense product is ours because BLAS and Eigen split a tall matrix's inner axis by thread, which
would make a fit's result depend on the thread count.
"""

from typing import NamedTuple

import numpy as np

from gnnauto.ops.cpu.buffers import empty
from gnnauto.ops.cpu.lanes import LANES, fma, keep, load, prefetch, splat, store
from gnnauto.ops.cpu.threads import (
    FLOATS_IN,
    INDICES,
    INTEGER,
    MATRIX,
    NUMBER,
    kernel,
    launch,
    next_chunk,
    split_for_sums,
)
from gnnauto.ops.cpu.tiles import (
    CACHE_LINE,
    PRODUCT_COLUMNS,
    PRODUCT_ROWS,
    TILE,
    multiply_tile,
    sum_rows,
)

NOTHING = np.zeros((0, 0), np.float32)
_INNER_BLOCK = 64  # rows of both operands that stay in the first-level cache


class Sparse(NamedTuple):
    """A CSR matrix, its transpose, and the dropout to apply to its values as they are read."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    t_indptr: np.ndarray
    t_indices: np.ndarray
    t_values: np.ndarray
    rate: float = 0.0
    seed: int = 0


@kernel(MATRIX, MATRIX, MATRIX, MATRIX)
def _dense(
    job: np.ndarray, a: np.ndarray, b: np.ndarray, start: np.ndarray, out: np.ndarray
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(chunk[0], chunk[1], PRODUCT_ROWS):
            for column in range(0, b.shape[1], PRODUCT_COLUMNS):
                width = min(PRODUCT_COLUMNS, b.shape[1] - column)
                multiply_tile(out, start, a, b, row, chunk[1], column, width, 0, len(b))
        chunk = next_chunk(job, chunk)


@kernel(MATRIX, MATRIX, MATRIX)
def _dense_transposed(job: np.ndarray, a: np.ndarray, b: np.ndarray, parts: np.ndarray) -> None:
    n_rows, transposed = a.shape[1], a.T
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        out = parts[chunk[2] * n_rows : (chunk[2] + 1) * n_rows]
        for row in range(n_rows):
            for column in range(0, b.shape[1], LANES):
                store(out, row, column, splat(0.0))
        for low in range(chunk[0], chunk[1], _INNER_BLOCK):
            high = min(low + _INNER_BLOCK, chunk[1])
            for row in range(0, n_rows, PRODUCT_ROWS):
                # Going down columns defeats the hardware's prefetch, so fetch the next block.
                share = _INNER_BLOCK * PRODUCT_ROWS
                for ahead in range(row * _INNER_BLOCK, row * _INNER_BLOCK + share, CACHE_LINE):
                    prefetch(a, high, ahead)
                for column in range(0, b.shape[1], PRODUCT_COLUMNS):
                    width = min(PRODUCT_COLUMNS, b.shape[1] - column)
                    multiply_tile(out, out, transposed, b, row, n_rows, column, width, low, high)
        chunk = next_chunk(job, chunk)


@kernel(MATRIX, MATRIX)
def _column_sums(job: np.ndarray, x: np.ndarray, parts: np.ndarray) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for column in range(0, x.shape[1], LANES):
            store(parts, chunk[2], column, splat(0.0))
        for row in range(chunk[0], chunk[1]):
            for column in range(0, x.shape[1], LANES):
                total = load(parts, chunk[2], column) + load(x, row, column)
                store(parts, chunk[2], column, total)
        chunk = next_chunk(job, chunk)


@kernel(
    INDICES, INDICES, FLOATS_IN, MATRIX, NUMBER, MATRIX, NUMBER, MATRIX,
    NUMBER, INTEGER, INTEGER, INTEGER, MATRIX,
)  # fmt: skip
def _sparse(
    job: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    scale: float,
    plus: np.ndarray,
    plus_scale: float,
    minus: np.ndarray,
    rate: float,
    seed: int,
    row_step: int,
    column_step: int,
    out: np.ndarray,
) -> None:
    totals = np.empty((1, TILE), np.float32)
    longest = len(x) if rate > 0 else 0
    kept_indices, kept_values = np.empty(longest, np.int32), np.empty(longest, np.float32)
    mask = np.empty(longest, np.int32)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(chunk[0], chunk[1]):
            start, stop = np.int64(indptr[row]), np.int64(indptr[row + 1])
            while stop > start and indices[stop - 1] >= len(x):
                stop -= 1
            n_kept = np.uint64(0)
            if rate > 0:
                # Unsigned positions spare the test for negative ones, so this loop vectorises.
                first, count = np.uint64(start), np.uint64(stop - start)
                for entry in range(count):
                    counter = row * row_step + indices[first + entry] * column_step
                    mask[entry] = keep(counter, seed, rate) > 0
                for entry in range(count):
                    kept_indices[n_kept] = indices[first + entry]
                    kept_values[n_kept] = values[first + entry]
                    n_kept += np.uint64(mask[entry])
            for tile in range(0, x.shape[1], TILE):
                width = min(TILE, x.shape[1] - tile)
                if rate > 0:
                    last = np.int64(n_kept) - 1
                    sum_rows(totals, x, tile, width, kept_indices, kept_values, 0, n_kept, last)
                else:
                    sum_rows(totals, x, tile, width, indices, values, start, stop, len(indices) - 1)
                for column in range(tile, tile + width, LANES):
                    result = load(totals, 0, column - tile) * splat(scale)
                    if row < len(plus):
                        result = fma(load(plus, row, column), splat(plus_scale), result)
                    if row < len(minus):
                        result = result - load(minus, row, column)
                    store(out, row, column, result)
        chunk = next_chunk(job, chunk)


def sparse_product(
    matrix: Sparse,
    x: np.ndarray,
    n_rows: int,
    *,
    transpose: bool = False,
    scale: float = 1.0,
    plus: np.ndarray = NOTHING,
    plus_scale: float = 1.0,
    minus: np.ndarray = NOTHING,
) -> np.ndarray:
    """The first `n_rows` of scale · matrix @ x + plus_scale · plus − minus.

    Rows that `x`, `plus` or `minus` lack count as zeros.
    """
    indptr, indices, values = matrix[3:6] if transpose else matrix[:3]
    if n_rows >= len(indptr):
        raise ValueError(f"Expected a sparse matrix of {n_rows} rows, got {len(indptr) - 1}.")
    steps = (1, n_rows) if transpose else (len(x), 1)  # number values as a dense matrix would
    out = empty(n_rows, x.shape[1])
    work = (int(indptr[n_rows]) + 4 * n_rows) * (2 + x.shape[1] // LANES)
    launch(
        _sparse, n_rows, max(8, min(256, n_rows // 32)), work,
        indptr, indices, values, x, scale / (1 - matrix.rate), plus, plus_scale, minus,
        matrix.rate, matrix.seed, *steps, out,
    )  # fmt: skip
    return out


def count_rows(a: np.ndarray | Sparse) -> int:
    return len(a.indptr) - 1 if isinstance(a, Sparse) else len(a)


def multiply(
    a: np.ndarray | Sparse,
    b: np.ndarray,
    n_rows: int,
    start: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """start + a[:n_rows] @ b. `start` is a row or a matrix; with a dense `a` it may be `out`."""
    if start is None:
        start = np.zeros(b.shape[1], np.float32)
    if start.ndim == 1:
        start = np.ndarray((n_rows, len(start)), np.float32, start, strides=(0, 4))
    if isinstance(a, Sparse):
        return sparse_product(a, b, n_rows, plus=start)
    if len(a) < n_rows or a.shape[1] < len(b):
        raise ValueError(f"Expected features of shape {(n_rows, len(b))}, got {a.shape}.")
    if out is None:
        out = empty(n_rows, b.shape[1])
    work = n_rows * (4 + len(b) // 2) * b.shape[1] // LANES
    launch(_dense, n_rows, 16 * PRODUCT_ROWS, work, a, b, start, out)
    return out


def multiply_transposed(a: np.ndarray | Sparse, b: np.ndarray, n_features: int) -> np.ndarray:
    """a[:len(b), :n_features].T @ b."""
    if isinstance(a, Sparse):
        return sparse_product(a, b, n_features, transpose=True)
    chunk, n_parts = split_for_sums(len(b), smallest=max(256, n_features))
    parts = empty(n_parts * n_features, b.shape[1])
    work = b.size * (4 + n_features // 2) // LANES
    launch(_dense_transposed, len(b), chunk, work, a[:, :n_features], b, parts)
    out = empty(n_features, b.shape[1])
    return np.add.reduce(parts.reshape(n_parts, *out.shape), out=out)


def column_sums(x: np.ndarray) -> np.ndarray:
    chunk, n_parts = split_for_sums(len(x))
    parts = empty(n_parts, x.shape[1])
    launch(_column_sums, len(x), chunk, x.size // 2, x, parts)
    return parts.sum(axis=0)
