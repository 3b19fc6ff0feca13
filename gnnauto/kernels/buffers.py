"""Output arrays for the kernels: aligned, so that TensorFlow takes them without a copy."""

import bisect
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gnnauto.graph.arrays import ALIGNMENT
from gnnauto.kernels.lanes import LANES
from gnnauto.kernels.threads import INTEGER, MATRIX, ROWS_OUT, kernel, launch, next_chunk

_SMALLEST_REUSED = 2**15  # in bytes; a smaller array is quicker to copy than to align
_ARENA = 2**30  # in bytes; only the pages that get written take memory
_Span = tuple[int, int, int]  # the arena's number, the first address and the end


def _aligned_start(memory: np.ndarray) -> int:
    return -(-memory.ctypes.data // ALIGNMENT) * ALIGNMENT


class _Pool:
    """First-fit allocation in large arenas, which keeps the touched pages few and warm."""

    def __init__(self, arena_size: int = _ARENA) -> None:
        self.arena_size = arena_size
        self.users = 0
        self.lock = threading.Lock()
        self.arenas: list[np.ndarray] = []
        self.released: list[_Span] = []  # destructors append here, and so need no lock
        self.free: list[_Span] = []  # sorted

    def take(self, size: int) -> _Span:
        with self.lock:
            while self.released:
                self._merge(*self.released.pop())
            for position, (arena, start, end) in enumerate(self.free):
                if end - start >= size:
                    rest = [(arena, start + size, end)] if end - start > size else []
                    self.free[position : position + 1] = rest
                    return arena, start, start + size
            length = max(size, self.arena_size)
            self.arenas.append(np.empty(length + ALIGNMENT, np.uint8))
            start = _aligned_start(self.arenas[-1])
            self.free.append((len(self.arenas) - 1, start, start + length))
        return self.take(size)

    def _merge(self, arena: int, start: int, end: int) -> None:
        """Free a span. Arenas never touch, as each has spare bytes for its alignment."""
        free = self.free
        low = high = bisect.bisect(free, (arena, start, end))
        if low and free[low - 1][2] == start:
            low -= 1
            start = free[low][1]
        if high < len(free) and free[high][1] == end:
            end = free[high][2]
            high += 1
        free[low:high] = [(arena, start, end)]


_pool = _Pool()
_switch = threading.Lock()


@contextmanager
def reusing_buffers() -> Iterator[None]:
    """Recycle the kernels' arrays meanwhile: fresh pages cost more than most kernels do."""
    global _pool
    with _switch:
        _pool.users += 1
    try:
        yield
    finally:
        with _switch:
            _pool.users -= 1
            if not _pool.users:
                _pool = _Pool()


class _Lease:
    """The base of an array, which gives the memory back when its last view is gone."""

    def __init__(self, pool: _Pool, span: _Span, shape: tuple[int, ...]) -> None:
        self.pool, self.span = pool, span
        self.__array_interface__ = {
            "data": (span[1], False),
            "shape": shape,
            "typestr": "<f4",
            "version": 3,
        }

    def __del__(self) -> None:
        self.pool.released.append(self.span)


def empty(*shape: int) -> np.ndarray:
    size, pool = 4 * math.prod(shape), _pool
    if size < _SMALLEST_REUSED:
        return np.empty(shape, np.float32)
    if not pool.users:
        pool = _Pool(arena_size=0)
    return np.asarray(_Lease(pool, pool.take(-(-size // ALIGNMENT) * ALIGNMENT), shape))


def whole_vectors(width: int) -> int:
    return -(-width // LANES) * LANES


@kernel(MATRIX, INTEGER, ROWS_OUT, INTEGER, INTEGER)
def _copy_columns(
    job: np.ndarray, x: np.ndarray, width: int, out: np.ndarray, first: int, clear: int
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        source, block = x[chunk[0] : chunk[1]], out[chunk[0] : chunk[1]]
        if clear:
            block.reshape(-1)[:] = 0
        for column in range(width):
            for row in range(len(block)):
                block[row, np.uint64(first + column)] = source[row, column]
        chunk = next_chunk(job, chunk)


def copy_columns(
    x: np.ndarray, width: int, out: np.ndarray, first: int, clear: bool = False
) -> None:
    """out[:len(x), first:first + width] = x[:, :width]; NumPy is slow at this for narrow rows."""
    launch(_copy_columns, len(x), 128, 2 * len(x) * width, x, width, out, first, int(clear))


def with_width(x: np.ndarray, width: int, groups: int = 1) -> np.ndarray:
    """Cut or zero-pad each of a row's `groups` equal parts to `width` columns."""
    old = x.shape[-1] // groups
    if old == width and x.flags.c_contiguous:
        return x
    rows = x.reshape(-1, old)
    out = empty(len(rows), width)
    copy_columns(rows, min(old, width), out, 0, clear=old < width)
    return out.reshape(*x.shape[:-1], groups * width)


def padded(x: np.ndarray, groups: int = 1) -> np.ndarray:
    """`x` with each group of columns widened to whole vectors."""
    return with_width(x, whole_vectors(x.shape[-1] // groups), groups)
