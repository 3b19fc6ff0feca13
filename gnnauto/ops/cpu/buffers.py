"""Output arrays for the kernels: aligned, so that TensorFlow takes them without a copy."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gnnauto.ops.cpu.lanes import LANES
from gnnauto.ops.cpu.threads import INTEGER, MATRIX, ROWS_OUT, kernel, launch, next_chunk

_ALIGNMENT = 64
_SMALLEST_REUSED = 2**15  # in bytes; a smaller array is quicker to copy than to align
_Memory = tuple[int, int, np.ndarray]  # bytes, aligned address, owner
_free: list[_Memory] = []
_users: list[object] = []
_lock = threading.RLock()


@contextmanager
def reusing_buffers() -> Iterator[None]:
    """Recycle the kernels' arrays meanwhile: fresh pages cost more than most kernels do."""
    _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            _free.clear()


class _Lease:
    """The base of an array, which gives the memory back when its last view is gone."""

    def __init__(self, memory: _Memory, shape: tuple[int, ...]) -> None:
        self.memory, self.users, self.free = memory, _users, _free  # globals vanish at exit
        self.__array_interface__ = {
            "data": (memory[1], False),
            "shape": shape,
            "typestr": "<f4",
            "version": 3,
        }

    def __del__(self) -> None:
        if self.users:
            self.free.append(self.memory)


def _take(size: int) -> _Memory | None:
    """The tightest fit, and of those the most recently used, which is likeliest to be cached."""
    with _lock:
        best, best_size = -1, 4 * size
        for position, memory in enumerate(_free):
            if size <= memory[0] <= best_size:
                best, best_size = position, memory[0]
        return _free.pop(best) if best >= 0 else None


def empty(*shape: int) -> np.ndarray:
    size = 4 * math.prod(shape)
    if size < _SMALLEST_REUSED:
        return np.empty(shape, np.float32)
    memory = _take(size)
    if memory is None:
        owner = np.empty(size + _ALIGNMENT, np.uint8)
        memory = size, -(-owner.ctypes.data // _ALIGNMENT) * _ALIGNMENT, owner
    return np.asarray(_Lease(memory, shape))


def whole_vectors(width: int) -> int:
    return -(-width // LANES) * LANES


@kernel(MATRIX, INTEGER, ROWS_OUT)
def _copy_columns(job: np.ndarray, x: np.ndarray, width: int, out: np.ndarray) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        block = out[chunk[0] : chunk[1]]
        if width < out.shape[1]:
            block[:] = 0
        source = x[chunk[0] : chunk[1]]
        for column in range(width):
            for row in range(len(block)):
                block[row, column] = source[row, column]
        chunk = next_chunk(job, chunk)


def with_width(x: np.ndarray, width: int, groups: int = 1) -> np.ndarray:
    """Cut or zero-pad each of a row's `groups` equal parts to `width` columns."""
    old = x.shape[-1] // groups
    if old == width:
        return x
    rows = x.reshape(-1, old)
    out = empty(len(rows), width)
    launch(_copy_columns, len(rows), 128, 2 * rows.size, rows, min(old, width), out)
    return out.reshape(*x.shape[:-1], groups * width)


def padded(x: np.ndarray, groups: int = 1) -> np.ndarray:
    """`x` with each group of columns widened to whole vectors."""
    return with_width(x, whole_vectors(x.shape[-1] // groups), groups)
