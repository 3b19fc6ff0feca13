"""A compiled hash table for matching millions of text ids.

A lookup waits on memory three times. Taking each step for a batch of ids at once lets those waits
overlap, which makes it several times faster than Arrow's `index_in`.
"""

from typing import Any

import numba
import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba.extending import intrinsic

from gnnauto.graph.compiling import compiled

_BATCH = 256
_MIX = np.uint64(0x9E3779B97F4A7C15)
_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


class TextTable:
    """The position of each of some strings. Of equal strings, the first is found."""

    def __init__(self, strings: pa.Array | pa.ChunkedArray) -> None:
        strings = strings.cast(pa.large_string())
        if isinstance(strings, pa.ChunkedArray):
            strings = strings.combine_chunks()
        self._offsets, self._data = _buffers(strings)
        # A slot holds the high half of a hash, then the position plus one. At most half are used.
        self._slots = np.zeros(2 << len(strings).bit_length(), np.uint64)
        self.has_repeats = bool(_fill(self._slots, self._offsets, self._data))

    def find(self, strings: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Give the int32 position of each string, or -1."""
        found = np.empty(len(strings), np.int32)
        start = 0
        for chunk in getattr(strings, "chunks", [strings]):
            part = found[start : start + len(chunk)]
            wanted = _buffers(chunk.cast(pa.large_string()))
            _find(self._slots, self._offsets, self._data, *wanted, part)
            start += len(chunk)
        return found


def _buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Copy out offsets from 0, and the bytes with room to read a whole word at the last one."""
    if not len(strings):
        return np.zeros(1, np.int64), np.zeros(8, np.uint8)
    _, offsets, data = strings.buffers()
    offsets = np.frombuffer(offsets, np.int64)[strings.offset : strings.offset + len(strings) + 1]
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return offsets - offsets[0], np.concatenate([used, np.zeros(8, np.uint8)])


@intrinsic
def _load_word(_: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), generate


@numba.njit(forceinline=True)
def _word(data: np.ndarray, at: int, end: int) -> Any:
    """Give the bytes from `at` up to `end`, at most 8, on a little-endian processor."""
    return _load_word(data, at) << np.uint64(8 * max(0, 8 - (end - at)))  # type: ignore[call-arg]


@numba.njit(forceinline=True)
def _hash(data: np.ndarray, start: int, end: int) -> Any:
    value = np.uint64(end - start)
    for at in range(start, end, 8):
        word = _word(data, at, end)
        value = (value ^ word ^ (word >> _HALF)) * _MIX
        value ^= value >> _HALF
    value *= _MIX
    return value ^ (value >> _HALF)


@numba.njit(forceinline=True)
def _equal(data: Any, start: int, end: int, other: Any, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    difference = np.uint64(0)
    for at in range(0, end - start, 8):
        difference |= _word(data, start + at, end) ^ _word(other, other_start + at, other_end)
    return difference == 0


@numba.njit(forceinline=True)
def _probe(slots: Any, offsets: Any, data: Any, value: Any, text: Any, start: int, end: int) -> int:
    """Give the slot that holds a string, or the empty one where it belongs."""
    slot = np.int64(value & np.uint64(len(slots) - 1))
    while slots[slot]:
        if slots[slot] >> _HALF == value >> _HALF:
            row = np.int64(slots[slot] & _LOW) - 1
            if _equal(data, offsets[row], offsets[row + 1], text, start, end):
                break
        slot = (slot + 1) & (len(slots) - 1)
    return slot  # type: ignore[return-value]


@compiled()
def _fill(slots: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> int:
    repeats = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        value = _hash(data, start, end)
        slot = _probe(slots, offsets, data, value, data, start, end)
        if slots[slot]:
            repeats += 1
        else:
            slots[slot] = (value & ~_LOW) | np.uint64(row + 1)
    return repeats


@compiled()
def _find(slots: Any, offsets: Any, data: Any, bounds: Any, text: Any, found: Any) -> None:
    hashes, entries = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    starts, ends = np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    heads = np.empty(_BATCH, np.uint8)
    last_slot = np.uint64(len(slots) - 1)
    for first in range(0, len(found), _BATCH):
        size = min(_BATCH, len(found) - first)
        for i in range(size):
            hashes[i] = _hash(text, bounds[first + i], bounds[first + i + 1])
        for i in range(size):
            entries[i] = slots[hashes[i] & last_slot]
        for i in range(size):
            slot = hashes[i] & last_slot
            while entries[i] and entries[i] >> _HALF != hashes[i] >> _HALF:
                slot = (slot + np.uint64(1)) & last_slot
                entries[i] = slots[slot]
            found[first + i] = np.int64(entries[i] & _LOW) - 1
        for i in range(size):
            row = found[first + i]
            starts[i], ends[i] = offsets[max(row, 0)], offsets[row + 1]
        for i in range(size):
            heads[i] = data[starts[i]]  # Read only to bring the bytes into the cache.
        for i in range(size):
            start, end = bounds[first + i], bounds[first + i + 1]
            if entries[i] and not (
                _equal(data, starts[i], ends[i], text, start, end)
                and (start == end or heads[i] == text[start])
            ):
                slot = _probe(slots, offsets, data, hashes[i], text, start, end)
                found[first + i] = np.int64(slots[slot] & _LOW) - 1
