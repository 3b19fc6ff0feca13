"""Activation and dropout, in one pass over memory."""

from typing import NamedTuple

import numpy as np

from gnnauto.kernels.buffers import empty
from gnnauto.kernels.lanes import exp, keep, maximum, prefetch, where_positive
from gnnauto.kernels.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    INDICES,
    INTEGER,
    NUMBER,
    ROWS_IN,
    ROWS_OUT,
    kernel,
    launch,
    next_chunk,
)
from gnnauto.kernels.tiles import CACHE_LINE

ACTIVATIONS = ("linear", "relu", "elu")
LINEAR, RELU, ELU = range(3)
_CHUNK = 2**14
_ROWS_AHEAD = 6
_ZERO, _ONE = np.float32(0), np.float32(1)


@kernel(FLOATS_IN, INTEGER, NUMBER, INTEGER, FLOATS_OUT)
def _activate(
    job: np.ndarray, x: np.ndarray, activation: int, rate: float, seed: int, out: np.ndarray
) -> None:
    scale = _ONE / (_ONE - rate)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        source, target = x[chunk[0] : chunk[1]], out[chunk[0] : chunk[1]]
        first = np.int32(chunk[0])
        if activation == ELU:
            for i in range(len(source)):
                target[i] = where_positive(source[i], source[i], exp(source[i]) - _ONE)
        floor = _ZERO if activation == RELU else np.float32(-np.inf)
        if rate > 0 and activation == ELU:
            for i in range(len(target)):
                target[i] *= keep(first + i, seed, rate) * scale
        elif rate > 0:
            for i in range(len(source)):
                target[i] = maximum(floor, source[i]) * keep(first + i, seed, rate) * scale
        elif activation != ELU:
            for i in range(len(source)):
                target[i] = maximum(floor, source[i])
        chunk = next_chunk(job, chunk)


@kernel(FLOATS_IN, FLOATS_IN, INTEGER, NUMBER, INTEGER, FLOATS_OUT)
def _activate_backward(
    job: np.ndarray,
    gradient: np.ndarray,
    result: np.ndarray,
    activation: int,
    rate: float,
    seed: int,
    out: np.ndarray,
) -> None:
    scale = _ONE / (_ONE - rate)
    # The slope where the result is not positive, as a line in the result.
    intercept = _ZERO if activation == RELU else scale
    rise = _ONE if activation == ELU else _ZERO
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        low, high = chunk[0], chunk[1]
        upstream, y, target = gradient[low:high], result[low:high], out[low:high]
        for i in range(len(y)):
            slope = where_positive(y[i], scale, intercept + rise * y[i])
            target[i] = upstream[i] * slope * keep(low + i, seed, rate)
        chunk = next_chunk(job, chunk)


@kernel(ROWS_IN, INDICES, NUMBER, INTEGER, ROWS_OUT)
def _gather(
    job: np.ndarray, matrix: np.ndarray, rows: np.ndarray, rate: float, seed: int, out: np.ndarray
) -> None:
    scale, width = _ONE / (_ONE - rate), matrix.shape[1]
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(chunk[0], chunk[1]):
            for column in range(0, width, CACHE_LINE):
                prefetch(matrix, rows[min(row + _ROWS_AHEAD, len(rows) - 1)], column)
            source, target, first = matrix[rows[row]], out[row], np.int32(row * width)
            for i in range(width):
                target[i] = source[i] * keep(first + i, seed, rate) * scale
        chunk = next_chunk(job, chunk)


class Gathered(NamedTuple):
    """Some rows of a matrix under dropout: cheaper to draw again than to keep."""

    matrix: np.ndarray
    rows: np.ndarray
    rate: float = 0.0
    seed: int = 0

    def array(self) -> np.ndarray:
        out = empty(len(self.rows), self.matrix.shape[1])
        launch(_gather, len(out), 256, out.size, *self, out)
        return out


def activate(x: np.ndarray, activation: int, rate: float, seed: int) -> np.ndarray:
    if activation == LINEAR and rate == 0:
        return x
    out = empty(*x.shape)
    launch(_activate, x.size, _CHUNK, x.size, x.ravel(), activation, rate, seed, out.ravel())
    return out


def activate_backward(
    gradient: np.ndarray, result: np.ndarray, activation: int, rate: float, seed: int
) -> np.ndarray:
    out = empty(*result.shape)
    arguments = gradient.ravel(), result.ravel(), activation, rate, seed, out.ravel()
    launch(_activate_backward, out.size, _CHUNK, out.size, *arguments)
    return out
