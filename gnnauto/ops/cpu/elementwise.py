"""Activation and dropout, in one pass over memory."""

import numpy as np

from gnnauto.ops.cpu.buffers import empty
from gnnauto.ops.cpu.lanes import exp, keep, maximum, where_positive
from gnnauto.ops.cpu.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    INTEGER,
    NUMBER,
    kernel,
    launch,
    next_chunk,
)

ACTIVATIONS = ("linear", "relu", "elu")
LINEAR, RELU, ELU = range(3)
_CHUNK = 2**14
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
