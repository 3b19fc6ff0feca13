"""Building, freezing and hashing the arrays that a graph holds."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xxhash

from gnnauto.graph.cells import arrow, holds_lists, lengths

T = TypeVar("T")

MAX_INDEX = np.iinfo(np.int32).max
ALIGNMENT = 64  # TensorFlow's own ops abort on less
_SIZE_WORTH_THREADS = 100_000
_CHUNK_VALUES = 2**16


def freeze(value: T) -> T:
    """Make an array or a CSR matrix read-only, in place. Anything else passes through."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, sp.csr_array):
        for part in (value.data, value.indices, value.indptr):
            freeze(part)
    return value


def aligned_empty(*shape: int) -> np.ndarray:
    """Give a float32 array that TensorFlow can take without a copy."""
    memory = np.empty(4 * math.prod(shape) + ALIGNMENT, np.uint8)
    return np.ndarray(shape, np.float32, memory, -memory.ctypes.data % ALIGNMENT)


def map_in_threads(job: Callable[[Any], T], items: Sequence[Any], size: int) -> list[T]:
    """Run a job that releases the GIL on each of a few items, at once if `size` is large."""
    if size < _SIZE_WORTH_THREADS:
        return [job(item) for item in items]
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(job, items))


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces whose float64 copies stay in the processor's cache."""
    step = max(1, _CHUNK_VALUES // max(1, width))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Give at most `size` rows in order, the same on every call. A stride could follow a cycle."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def square_csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray) -> sp.csr_array:
    """Wrap the parts of a square matrix whose rows are sorted and free of repeats."""
    matrix = sp.csr_array((data, indices, indptr), (len(indptr) - 1,) * 2)
    matrix.has_canonical_format = True
    return matrix


def stack_csr(matrices: Sequence[sp.csr_array]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the data, indices and indptr of matrices one below the other.

    For many small matrices, SciPy's `vstack` and `block_diag` are several times slower.
    """
    counts = np.array([len(matrix.data) for matrix in matrices])
    if counts.sum() > MAX_INDEX:
        raise ValueError(f"The graphs have over {MAX_INDEX:,} edges or feature values together.")
    ends = [matrix.indptr[1:] for matrix in matrices]
    indptr = np.concatenate([[0], *ends], dtype=np.int32)
    indptr[1:] += np.repeat((counts.cumsum() - counts).astype(np.int32), list(map(len, ends)))
    data = np.concatenate([matrix.data for matrix in matrices])
    return data, np.concatenate([matrix.indices for matrix in matrices]), indptr


def compact_csr(matrix: Any) -> sp.csr_array:
    """Put a sparse matrix that nobody else holds in canonical float32, int32 form."""
    matrix = sp.csr_array(matrix)
    if max(matrix.nnz, *matrix.shape) > MAX_INDEX:
        raise ValueError(
            f"A sparse matrix of shape {matrix.shape} with {matrix.nnz:,} entries is too large: "
            f"the limit is {MAX_INDEX:,} rows, columns or entries."
        )
    matrix.sum_duplicates()
    matrix.data = matrix.data.astype(np.float32, copy=False)
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def content_key(*parts: Any) -> str:
    """Hash arrays, CSR matrices, DataFrames and plain values, alike in every process."""
    digest = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, sp.csr_array):
            part = content_key(part.shape, part.indptr, part.indices, part.data)
        elif isinstance(part, pd.DataFrame):
            part = [_column_key(column) for _, column in part.items()]
        elif isinstance(part, np.ndarray) and part.dtype == object:
            part = part.tolist()
        elif isinstance(part, np.ndarray):
            # In pieces, so that a memory map in another order is not copied whole.
            whole = part.flags.c_contiguous
            for rows in [...] if whole else row_slices(len(part), part[0].size):
                digest.update(np.ascontiguousarray(part[rows]).reshape(-1).view(np.uint8).data)
            part = (part.dtype.str, part.shape)
        digest.update(repr(part).encode(errors="backslashreplace") + b"\0")
    return digest.hexdigest()


def _column_key(column: pd.Series) -> str:
    if holds_lists(column):
        lists = arrow(column)
        parts = np.asarray(lists.is_null()), lengths(lists), np.asarray(lists.flatten())
        return content_key(column.name, *parts)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        hashes = pd.util.hash_array(column.to_numpy())
    else:
        # Object cells may be unhashable, such as dicts.
        cells = column.map(_in_full) if column.dtype == object else column
        hashes = pd.util.hash_pandas_object(cells, index=False).to_numpy()
    return content_key(column.name, str(column.dtype), hashes)


def _in_full(cell: Any) -> str:
    return repr(cell.tolist() if isinstance(cell, np.ndarray) else cell)
