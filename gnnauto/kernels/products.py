"""Matrix products. Right-hand sides are whole vectors wide.

The dense product is ours because BLAS and Eigen split a tall matrix's inner axis by thread, which
would make a fit's result depend on the thread count.
"""

import numpy as np

from gnnauto.kernels.buffers import empty
from gnnauto.kernels.elementwise import Gathered
from gnnauto.kernels.lanes import LANES, load, prefetch, splat, store
from gnnauto.kernels.sparse import CSR, SparseRows, sparse_product
from gnnauto.kernels.threads import (
    MATRIX,
    kernel,
    launch,
    next_chunk,
    split_for_sums,
)
from gnnauto.kernels.tiles import (
    CACHE_LINE,
    PRODUCT_COLUMNS,
    PRODUCT_ROWS,
    multiply_tile,
)

_INNER_BLOCK = 64  # rows of both operands that stay in the first-level cache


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


def count_rows(a: np.ndarray | CSR | Gathered) -> int:
    if isinstance(a, Gathered):
        return len(a.rows)
    return len(a.indptr) - 1 if isinstance(a, CSR) else len(a)


def operand(
    a: np.ndarray | CSR | Gathered, n_features: int, transpose: bool = False
) -> np.ndarray | SparseRows:
    """`a` as `multiply`, or with `transpose` as `multiply_transposed`, takes it."""
    if isinstance(a, Gathered):
        return a.array()
    return a.rows(transpose, n_features) if isinstance(a, CSR) else a


def multiply(
    a: np.ndarray | SparseRows,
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
    if isinstance(a, SparseRows):
        return sparse_product(a, b, n_rows, plus=start)
    if len(a) < n_rows or a.shape[1] < len(b):
        raise ValueError(f"Expected features of shape {(n_rows, len(b))}, got {a.shape}.")
    if out is None:
        out = empty(n_rows, b.shape[1])
    work = n_rows * (4 + len(b) // 2) * b.shape[1] // LANES
    launch(_dense, n_rows, 16 * PRODUCT_ROWS, work, a, b, start, out)
    return out


def multiply_transposed(a: np.ndarray | SparseRows, b: np.ndarray, out: np.ndarray) -> np.ndarray:
    """out = a[:len(b), :len(out)].T @ b. `SparseRows` are those of the transpose already."""
    n_features = len(out)
    if isinstance(a, SparseRows):
        return sparse_product(a, b, n_features, out=out)
    chunk, n_parts = split_for_sums(len(b), smallest=max(256, n_features))
    parts = empty(n_parts * n_features, b.shape[1])
    work = b.size * (4 + n_features // 2) // LANES
    launch(_dense_transposed, len(b), chunk, work, a[:, :n_features], b, parts)
    return np.add.reduce(parts.reshape(n_parts, *out.shape), out=out)


def column_sums(x: np.ndarray) -> np.ndarray:
    chunk, n_parts = split_for_sums(len(x))
    parts = empty(n_parts, x.shape[1])
    launch(_column_sums, len(x), chunk, x.size // 2, x, parts)
    return parts.sum(axis=0)
