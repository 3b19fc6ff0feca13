"""The ops in `keras.ops`, for GPUs and exported models. `gnnauto.ops` says what each computes."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from gnnauto.kernels.hashing import COUNTER_STEP, DRAW_BITS, MIX_STEPS
from gnnauto.ops import NO_DROPOUT, Dropout, Sparse, Tensor

namespace = ops


def _shift_right(state: Tensor, bits: int) -> Tensor:
    """A logical shift of signed integers."""
    shifted = ops.right_shift(state, ops.convert_to_tensor(bits, "int32"))
    return ops.bitwise_and(shifted, ops.convert_to_tensor(2 ** (32 - bits) - 1, "int32"))


def _drop(x: Tensor, drop: Dropout, counters: Tensor | None = None) -> Tensor:
    if drop is NO_DROPOUT:
        return x
    if counters is None:
        counters = ops.reshape(ops.arange(ops.size(x), dtype="int32"), ops.shape(x))
    state = counters * COUNTER_STEP + ops.cast(drop.seed, "int32")
    for shift, multiplier in MIX_STEPS:
        state = ops.bitwise_xor(state, _shift_right(state, shift)) * multiplier
    rate = ops.cast(drop.rate, "float32")
    kept = _shift_right(state, 32 - DRAW_BITS) >= ops.cast(rate * 2.0**DRAW_BITS, "int32")
    return x * ops.cast(kept, x.dtype) / ops.cast(1 - rate, x.dtype)


def _head(x: Tensor, n_rows: Tensor | None) -> Tensor:
    return x if n_rows is None else x[:n_rows]


def _at(reach: Tensor | None, hops: int) -> Tensor | None:
    return None if reach is None else reach[hops]


def _entries(matrix: Sparse, n_rows: Tensor | None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Rows, columns and values in the first `n_rows`, and the number of rows.

    For a whole matrix no shape depends on a value, as XLA requires.
    """
    indptr, columns, values = matrix["indptr"], matrix["indices"], matrix["values"]
    if n_rows is not None:
        indptr = indptr[: n_rows + 1]
        columns, values = columns[: indptr[-1]], values[: indptr[-1]]
    n_slots = ops.shape(columns)[0] + 1
    row_ends = ops.segment_sum(ops.ones_like(indptr[1:]), indptr[1:], num_segments=n_slots)
    return ops.cumsum(row_ends)[:-1], columns, values, ops.shape(indptr)[0] - 1


def _sparse_product(matrix: Sparse, x: Tensor, n_rows: Tensor | None) -> Tensor:
    rows, columns, values, count = _entries(matrix, n_rows)
    if "rate" in matrix:
        drop = Dropout(matrix["rate"], matrix["seed"])
        values = _drop(values, drop, rows * ops.shape(x)[0] + columns)
    messages = ops.take(x, columns, axis=0) * ops.cast(values, x.dtype)[:, None]
    return ops.segment_sum(messages, rows, num_segments=count)


def gather(x: Sparse) -> Tensor:
    rows = ops.take(x["matrix"], x["rows"], axis=0)
    return _drop(rows, Dropout(x["rate"], x["seed"])) if "rate" in x else rows


def dense(
    x: Tensor | Sparse, kernel: Tensor, start: Tensor | None, n_rows: Tensor | None
) -> Tensor:
    if isinstance(x, dict) and "rows" in x:
        x = gather(x)
    if isinstance(x, dict):
        product = _sparse_product(x, kernel, n_rows)
    else:
        product = ops.matmul(_head(x, n_rows), kernel)
    return product if start is None else product + start


def activate(x: Tensor, activation: str) -> Tensor:
    return keras.activations.get(activation)(x)


def dropout(x: Tensor, drop: Dropout, activation: str) -> Tensor:
    return _drop(activate(x, activation), drop)


def aggregate(x: Tensor, operator: Sparse, reach: Tensor | None, bias: Tensor | None) -> Tensor:
    summed = _sparse_product(operator, x, _at(reach, 0))
    return summed if bias is None else summed + bias


def pool(x: Tensor, members: Sparse, kind: str) -> Tensor:
    reduce = ops.segment_max if kind == "max" else ops.segment_sum
    return reduce(x, members["member"], ops.shape(members["sizes"])[0])


def _segment_softmax(logits: Tensor, segments: Tensor, n_segments: Tensor) -> Tensor:
    """The softmax of each column, among the rows of each segment."""
    peaks = ops.segment_max(ops.stop_gradient(logits), segments, num_segments=n_segments)
    weights = ops.exp(logits - ops.take(peaks, segments, axis=0))
    totals = ops.segment_sum(weights, segments, num_segments=n_segments)
    return weights / ops.take(totals, segments, axis=0)


def attention_weights(
    z: Tensor, attention: Tensor, edges: Sparse, reach: Tensor | None, edge_scores: Tensor | None
) -> Tensor:
    """The softmax that `attend` sums by: (entries in the targets' rows, heads)."""
    targets, sources, log_weights, n_targets = _entries(edges, _at(reach, 0))
    z = ops.reshape(z, (-1, *attention.shape[1:]))
    scores = ops.take(ops.sum(z * attention[0], axis=2), sources, axis=0)
    scores += ops.take(ops.sum(z * attention[1], axis=2), targets, axis=0)
    if edge_scores is not None:
        scores += edge_scores[: ops.shape(scores)[0]]
    logits = ops.leaky_relu(scores, 0.2) + ops.cast(log_weights, z.dtype)[:, None]
    return _segment_softmax(logits, targets, n_targets)


def attend(
    z: Tensor,
    attention: Tensor,
    bias: Tensor,
    edges: Sparse,
    reach: Tensor | None,
    edge_scores: Tensor | None,
    drop_attention: Dropout,
    drop_values: Dropout,
) -> Tensor:
    targets, sources, _, n_targets = _entries(edges, _at(reach, 0))
    _, heads, units = attention.shape
    weights = _drop(attention_weights(z, attention, edges, reach, edge_scores), drop_attention)
    values = _drop(ops.reshape(z, (-1, heads, units)), drop_values)
    messages = ops.take(values, sources, axis=0) * weights[:, :, None]
    summed = ops.segment_sum(messages, targets, num_segments=n_targets)
    return ops.reshape(summed, (-1, heads * units)) + bias


def _clenshaw(
    term: Callable[[int, Any], Tensor], n_terms: int, operator: Sparse, reach: Tensor | None
) -> Tensor:
    """Σ T_k(L) z_k, where `term(k, n_rows)` gives z_k."""
    previous, current = None, term(n_terms - 1, _at(reach, n_terms - 1))
    for k in reversed(range(n_terms - 1)):
        n_rows = _at(reach, k)
        following = term(k, n_rows) + min(k + 1, 2) * _sparse_product(operator, current, n_rows)
        if previous is not None:
            following -= _head(previous, n_rows)
        previous, current = current, following
    return current


def project_then_propagate(
    x: Tensor | Sparse, kernels: Tensor, bias: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    def term(k: int, n_rows: Tensor | None) -> Tensor:
        return dense(x, kernels[k], None, n_rows)

    return _clenshaw(term, kernels.shape[0], operator, reach) + bias


def propagate_then_project(
    x: Tensor, kernels: Tensor, bias: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    n_terms, n_targets = kernels.shape[0], _at(reach, 0)
    previous, current = None, x
    out = dense(x, kernels[0], bias, n_targets)
    for k in range(1, n_terms):
        n_rows = _at(reach, n_terms - 1 - k)
        following = min(k, 2) * _sparse_product(operator, current, n_rows)
        if previous is not None:
            following -= _head(previous, n_rows)
        previous, current = current, following
        out = dense(current, kernels[k], out, n_targets)
    return out


def chebyshev_filter(
    x: Tensor, coefficients: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    def term(k: int, n_rows: Tensor | None) -> Tensor:
        return coefficients[k] * _head(x, n_rows)

    return _clenshaw(term, coefficients.shape[0], operator, reach)


def rescale(x: Tensor, centre: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return (x - centre) * scale + shift


def _normalise(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float, axis: int) -> list[Tensor]:
    mean, variance = ops.mean(x, axis, keepdims=True), ops.var(x, axis, keepdims=True)
    return [rescale(x, mean, gamma * ops.rsqrt(variance + epsilon), beta), mean[0], variance[0]]


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> Tensor:
    return _normalise(x, gamma, beta, epsilon, axis=1)[0]


def batch_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> list[Tensor]:
    return _normalise(x, gamma, beta, epsilon, axis=0)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -ops.sum(targets * ops.log_softmax(logits))


def adam(
    state: list[Tensor],
    gradient: Tensor,
    groups: tuple[Tensor, Tensor, Tensor],
    betas: tuple[float, float],
    epsilon: float,
) -> list[Tensor]:
    (weights, mean, square), (sizes, rates, decays) = state, groups
    pull = ops.repeat(decays, sizes) * weights
    slope = gradient + pull
    mean += (1 - betas[0]) * (slope - mean)
    square += (1 - betas[1]) * (slope * slope - square)
    step = ops.repeat(rates, sizes) * mean / (ops.sqrt(square) + epsilon)
    return [weights - step, mean, square, ops.sum(pull * weights) / 2]
