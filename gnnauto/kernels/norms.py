"""Layer and batch normalisation, in loops plain enough for LLVM to vectorise."""

import numpy as np

from gnnauto.kernels.buffers import empty
from gnnauto.kernels.threads import (
    FLOATS_IN,
    NUMBER,
    ROWS_IN,
    ROWS_OUT,
    kernel,
    launch,
    next_chunk,
    split_for_sums,
)

_REORDER = {"reassoc", "contract"}
_ZERO = np.float32(0)


@kernel(ROWS_IN, FLOATS_IN, FLOATS_IN, NUMBER, ROWS_OUT, ROWS_OUT, fastmath=_REORDER)
def _layer_norm(
    job: np.ndarray,
    x: np.ndarray,
    gamma: np.ndarray,
    beta: np.ndarray,
    epsilon: float,
    out: np.ndarray,
    moments: np.ndarray,
) -> None:
    width = x.shape[1]
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            total = squares = _ZERO
            for column in range(width):
                total += x[row, column]
            mean = total / np.float32(width)
            for column in range(width):
                squares += (x[row, column] - mean) * (x[row, column] - mean)
            scale = np.float32(1) / np.sqrt(squares / np.float32(width) + epsilon)
            for column in range(width):
                out[row, column] = (x[row, column] - mean) * scale * gamma[column] + beta[column]
            moments[row, 0], moments[row, 1] = mean, scale
        chunk = next_chunk(job, chunk)


@kernel(ROWS_IN, ROWS_IN, FLOATS_IN, ROWS_IN, ROWS_OUT, ROWS_OUT, fastmath=_REORDER)
def _layer_norm_backward(
    job: np.ndarray,
    gradient: np.ndarray,
    x: np.ndarray,
    gamma: np.ndarray,
    moments: np.ndarray,
    d_x: np.ndarray,
    parts: np.ndarray,
) -> None:
    width = x.shape[1]
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        d_gamma, d_beta = parts[2 * chunk[2]], parts[2 * chunk[2] + 1]
        for row in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            mean, scale = moments[row, 0], moments[row, 1]
            level = tilt = _ZERO
            for column in range(width):
                slope = gradient[row, column] * gamma[column]
                level += slope
                tilt += slope * (x[row, column] - mean) * scale
            level, tilt = level / np.float32(width), tilt / np.float32(width)
            for column in range(width):
                unit = (x[row, column] - mean) * scale
                slope = gradient[row, column] * gamma[column]
                d_x[row, column] = (slope - level - unit * tilt) * scale
            for column in range(width):
                d_gamma[column] += gradient[row, column] * (x[row, column] - mean) * scale
                d_beta[column] += gradient[row, column]
        chunk = next_chunk(job, chunk)


def layer_norm(
    x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, epsilon: float
) -> list[np.ndarray]:
    """The output, and each row's mean and inverse deviation."""
    outputs = [empty(*x.shape), empty(len(x), 2)]
    launch(_layer_norm, len(x), 256, x.size, x, gamma, beta, epsilon, *outputs)
    return outputs


def layer_norm_backward(
    gradient: np.ndarray, x: np.ndarray, gamma: np.ndarray, moments: np.ndarray
) -> list[np.ndarray]:
    chunk, n_parts = split_for_sums(len(x))
    d_x, parts = empty(*x.shape), np.zeros((2 * n_parts, x.shape[1]), np.float32)
    launch(_layer_norm_backward, len(x), chunk, 2 * x.size, gradient, x, gamma, moments, d_x, parts)
    return [d_x, parts[::2].sum(axis=0), parts[1::2].sum(axis=0)]


@kernel(ROWS_IN, FLOATS_IN, ROWS_IN, FLOATS_IN, ROWS_OUT)
def _sum_centred(
    job: np.ndarray,
    a: np.ndarray,
    a_centre: np.ndarray,
    b: np.ndarray,
    b_centre: np.ndarray,
    parts: np.ndarray,
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        sums, products = parts[2 * chunk[2]], parts[2 * chunk[2] + 1]
        for row in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            for column in range(a.shape[1]):
                value = a[row, column] - a_centre[column]
                sums[column] += value
                products[column] += value * (b[row, column] - b_centre[column])
        chunk = next_chunk(job, chunk)


def _centred_sums(
    a: np.ndarray, a_centre: np.ndarray, b: np.ndarray, b_centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per column, Σ (a − a_centre) and Σ (a − a_centre)(b − b_centre)."""
    chunk, n_parts = split_for_sums(len(a))
    parts = np.zeros((2 * n_parts, a.shape[1]), np.float32)
    launch(_sum_centred, len(a), chunk, a.size, a, a_centre, b, b_centre, parts)
    return parts[::2].sum(axis=0), parts[1::2].sum(axis=0)


@kernel(ROWS_IN, FLOATS_IN, FLOATS_IN, FLOATS_IN, ROWS_IN, FLOATS_IN, ROWS_OUT)
def _rescale(
    job: np.ndarray,
    x: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    plus: np.ndarray,
    plus_scale: np.ndarray,
    out: np.ndarray,
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for row in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            for column in range(x.shape[1]):
                value = (x[row, column] - centre[column]) * scale[column] + shift[column]
                out[row, column] = value + plus[row, column] * plus_scale[column]
        chunk = next_chunk(job, chunk)


def rescale(x: np.ndarray, centre: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    out = empty(*x.shape)
    launch(_rescale, len(x), 256, x.size, x, centre, scale, shift, x, np.zeros_like(scale), out)
    return out


def batch_norm(
    x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, epsilon: float
) -> list[np.ndarray]:
    """The output, and each column's mean and variance."""
    # Centring on a rough mean keeps the one-pass variance from cancelling.
    rough = x[:: max(1, len(x) // 64)].mean(axis=0)
    offset, square = (total / np.float32(len(x)) for total in _centred_sums(x, rough, x, rough))
    mean, variance = rough + offset, np.maximum(square - offset * offset, _ZERO)
    return [rescale(x, mean, gamma / np.sqrt(variance + epsilon), beta), mean, variance]


def batch_norm_backward(
    gradient: np.ndarray,
    x: np.ndarray,
    gamma: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    epsilon: float,
) -> list[np.ndarray]:
    inverse, count = 1 / np.sqrt(variance + epsilon), np.float32(len(x))
    d_beta, products = _centred_sums(gradient, np.zeros_like(mean), x, mean)
    d_gamma, scale = products * inverse, gamma * inverse
    tilt, level = -scale * inverse * d_gamma / count, -scale * d_beta / count
    d_x = empty(*x.shape)
    launch(_rescale, len(x), 256, x.size, x, mean, tilt, level, gradient, scale, d_x)
    return [d_x, d_gamma, d_beta]
