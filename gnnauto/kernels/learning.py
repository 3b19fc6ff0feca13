"""The loss and the Adam step."""

import numpy as np

from gnnauto.kernels.buffers import empty
from gnnauto.kernels.lanes import exp
from gnnauto.kernels.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    INDICES,
    NUMBER,
    ROWS_IN,
    ROWS_OUT,
    kernel,
    launch,
    next_chunk,
)

_CHUNK = 2**14
_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-30)


@kernel(ROWS_IN, ROWS_IN, ROWS_OUT, FLOATS_OUT)
def _cross_entropy(
    job: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    d_logits: np.ndarray,
    losses: np.ndarray,
) -> None:
    n_classes = logits.shape[1]
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        loss = np.float64(0)
        x, y, out = (
            logits[chunk[0] : chunk[1]],
            targets[chunk[0] : chunk[1]],
            d_logits[chunk[0] : chunk[1]],
        )
        for row in range(len(x)):
            peak = x[row, 0]
            for column in range(1, n_classes):
                peak = max(peak, x[row, column])
            fit = _ZERO
            for column in range(n_classes):
                out[row, column] = x[row, column] - peak
                fit += y[row, column] * out[row, column]
            loss -= fit
        flat = out.reshape(-1)  # one long loop vectorises however few the classes are
        for i in range(len(flat)):
            flat[i] = exp(flat[i])
        for row in range(len(x)):
            total = weight = _ZERO
            for column in range(n_classes):
                total += out[row, column]
                weight += y[row, column]
            if weight > 0:
                loss += weight * np.log(total)
            share = weight / total
            for column in range(n_classes):
                out[row, column] = out[row, column] * share - y[row, column]
        losses[chunk[2]] = loss
        chunk = next_chunk(job, chunk)


def cross_entropy(logits: np.ndarray, targets: np.ndarray) -> list[np.ndarray]:
    """The loss and its gradient."""
    if logits.shape != targets.shape:
        raise ValueError(f"Expected targets of shape {logits.shape}, got {targets.shape}.")
    d_logits, losses = empty(*logits.shape), empty(-(-len(logits) // 256))
    work = 4 * logits.size + 20 * len(logits)
    launch(_cross_entropy, len(logits), 256, work, logits, targets, d_logits, losses)
    return [losses.sum(), d_logits]


def scaled(x: np.ndarray, factor: float) -> np.ndarray:
    return x if factor == 1 else x * factor


@kernel(
    *[FLOATS_IN] * 4,
    INDICES,
    FLOATS_IN,
    FLOATS_IN,
    *[NUMBER] * 3,
    *[FLOATS_OUT] * 4,
    fastmath={"reassoc"},
)
def _adam(
    job: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    sizes: np.ndarray,
    rates: np.ndarray,
    decays: np.ndarray,
    beta_1: float,
    beta_2: float,
    epsilon: float,
    new_weights: np.ndarray,
    new_mean: np.ndarray,
    new_square: np.ndarray,
    penalties: np.ndarray,
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        end, penalty = 0, _ZERO
        for group in range(len(sizes)):
            low, end = max(end, chunk[0]), end + sizes[group]
            rate, decay = rates[group], decays[group]
            for i in range(np.uint64(low), np.uint64(min(end, chunk[1]))):
                slope = gradient[i] + decay * weights[i]
                penalty += decay * weights[i] * weights[i]
                m = mean[i] + (_ONE - beta_1) * (slope - mean[i])
                v = square[i] + (_ONE - beta_2) * (slope * slope - square[i])
                w = weights[i] - rate * m / (np.sqrt(v) + epsilon)
                # Unused weights decay towards denormal numbers, on which many CPUs crawl.
                new_mean[i] = _ZERO if abs(m) < _TINY else m
                new_square[i] = _ZERO if v < _TINY else v
                new_weights[i] = _ZERO if w * w < _TINY else w
        penalties[chunk[2]] = penalty / 2
        chunk = next_chunk(job, chunk)


def adam(weights: np.ndarray, *arguments: np.ndarray) -> list[np.ndarray]:
    outputs = [empty(weights.size) for _ in range(3)]
    penalties = empty(-(-weights.size // _CHUNK))
    launch(_adam, weights.size, _CHUNK, 3 * weights.size, weights, *arguments, *outputs, penalties)
    return [*outputs, penalties.sum()]
