"""Fused edge attention, with no edges × heads × width tensor.

A node's row is cut into vectors of 8 columns, each within one head, and the edge kernels take 8
vectors at a time. A lane of a score stands for one vector, so the vectors of a wide head repeat
their head's score. Every shape thereby runs the code of 8 heads × 8 columns. Gradients are linear
in each vector's share, and are added up within a head afterwards, per node instead of per edge.
"""

import numba
import numpy as np

from gnnauto.kernels.lanes import (
    LANES,
    exp,
    fma,
    keep_lanes,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where_positive,
)
from gnnauto.kernels.threads import (
    FLOATS_IN,
    INDICES,
    INTEGER,
    MATRIX,
    NUMBER,
    ROWS_OUT,
    kernel,
    next_chunk,
)
from gnnauto.kernels.tiles import CACHE_LINE, EDGES_AHEAD, TILE, dot_by_vector, sum_rows_by_vector

_SLOPE = 0.2
# What the backward pass reads per edge about the target, side by side in two cache lines.
_SCORE, _PEAK, _INVERSE_SUM, EXPECTED = range(0, 4 * LANES, LANES)
_COLUMNS = np.arange(LANES, dtype=np.int32)


@numba.njit(inline="always")
def _add_within_heads(scores: np.ndarray, row: int, n_vectors: int, per_head: int) -> None:
    if per_head > 1:
        for head in range(0, n_vectors, per_head):
            total = np.float32(0)
            for vector in range(head, head + per_head):
                total += scores[row, np.uint64(vector)]
            for vector in range(head, head + per_head):
                scores[row, np.uint64(vector)] = total


@kernel(MATRIX, MATRIX, INTEGER, ROWS_OUT, ROWS_OUT)
def score_nodes(
    job: np.ndarray,
    z: np.ndarray,
    attention: np.ndarray,
    per_head: int,
    as_source: np.ndarray,
    as_target: np.ndarray,
) -> None:
    n_vectors = z.shape[1] // LANES
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for role, scores in enumerate((as_source, as_target)):
            for node in range(chunk[0], min(chunk[1], len(scores))):
                for tile in range(0, z.shape[1], TILE):
                    width = min(TILE, z.shape[1] - tile)
                    dots = dot_by_vector(z, node, attention, role, tile, width)
                    store(scores, node, tile // LANES, dots)
                _add_within_heads(scores, node, n_vectors, per_head)
        chunk = next_chunk(job, chunk)


@kernel(
    INDICES, INDICES, FLOATS_IN, *[MATRIX] * 5, INDICES, INTEGER, NUMBER, INTEGER, *[MATRIX] * 2
)
def attend(
    job: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    log_weights: np.ndarray,
    values: np.ndarray,
    as_source: np.ndarray,
    as_target: np.ndarray,
    edge_scores: np.ndarray,
    bias: np.ndarray,
    heads: np.ndarray,
    n_heads: int,
    rate: float,
    seed: int,
    out: np.ndarray,
    summary: np.ndarray,
) -> None:
    width, last = values.shape[1], np.uint64(len(indices) - 1)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        longest = 1
        for target in range(chunk[0], chunk[1]):
            longest = max(longest, indptr[target + 1] - indptr[target])
        weights = np.empty((longest, LANES), np.float32)
        for target in range(chunk[0], chunk[1]):
            start, count = indptr[target], indptr[target + 1] - indptr[target]
            own, peak = load(as_target, target, 0), splat(-np.inf)
            for position in range(count):
                edge = np.uint64(start + position)
                ahead = indices[min(edge + np.uint64(EDGES_AHEAD), last)]
                prefetch(as_source, ahead, 0)
                for line in range(0, TILE, CACHE_LINE):
                    prefetch(values, ahead, min(line, width - 1))
                score = own + load(as_source, indices[edge], 0)
                if len(edge_scores):
                    score = score + load(edge_scores, edge, 0)
                logit = maximum(score, score * splat(_SLOPE)) + splat(log_weights[edge])
                store(weights, position, 0, logit)
                peak = maximum(logit, peak)
            total = splat(0.0)
            for position in range(count):
                weight = exp(load(weights, position, 0) - peak)
                total = total + weight
                if rate > 0:
                    weight = weight * keep_lanes((start + position) * n_heads, heads, seed, rate)
                store(weights, position, 0, weight)
            sum_rows_by_vector(out, target, values, width, indices, start, count, weights)
            inverse = splat(1.0) / maximum(splat(1.0), total)  # the sum is under 1 only if empty
            store(weights, 0, 0, inverse * splat(1 / (1 - rate)))
            for vector in range(width // LANES):
                column = vector * LANES
                summed, scale = load(out, target, column), splat(weights[0, vector])
                store(out, target, column, fma(summed, scale, load(bias, 0, column)))
            if len(summary):
                store(summary, target, _SCORE, own)
                store(summary, target, _PEAK, peak)
                store(summary, target, _INVERSE_SUM, inverse)
        chunk = next_chunk(job, chunk)


@kernel(*[MATRIX] * 5)
def complete_summary(
    job: np.ndarray,
    gradient: np.ndarray,
    out: np.ndarray,
    bias: np.ndarray,
    summary: np.ndarray,
    completed: np.ndarray,
) -> None:
    """Add the mean of gradient · value under the attention, which the softmax's gradient needs."""
    width = out.shape[1]
    row = np.empty((1, TILE), np.float32)
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for target in range(chunk[0], chunk[1]):
            for column in range(0, width, LANES):
                store(row, 0, column, load(out, target, column) - load(bias, 0, column))
            store(completed, target, EXPECTED, dot_by_vector(gradient, target, row, 0, 0, width))
            for column in range(0, EXPECTED, LANES):
                store(completed, target, column, load(summary, target, column))
        chunk = next_chunk(job, chunk)


@kernel(
    INDICES, INDICES, FLOATS_IN, INDICES, *[MATRIX] * 5,
    INDICES, INTEGER, NUMBER, INTEGER, *[MATRIX] * 3,
)  # fmt: skip
def attend_backward(
    job: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    log_weights: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    as_source: np.ndarray,
    summary: np.ndarray,
    edge_scores: np.ndarray,
    gradient: np.ndarray,
    heads: np.ndarray,
    n_heads: int,
    rate: float,
    seed: int,
    d_values: np.ndarray,
    d_as_source: np.ndarray,
    d_edges: np.ndarray,
) -> None:
    """Walk the transposed edges, so that each source is summed by one thread."""
    width, last = values.shape[1], np.uint64(len(indices) - 1)
    scale = splat(1 / (1 - rate))
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        longest = 1
        for source in range(chunk[0], chunk[1]):
            longest = max(longest, indptr[source + 1] - indptr[source])
        weights = np.empty((longest, LANES), np.float32)
        plain = np.empty((longest, LANES), np.float32)
        slopes = np.empty((longest, LANES), np.float32)
        for source in range(chunk[0], chunk[1]):
            start, count = indptr[source], indptr[source + 1] - indptr[source]
            while count > 0 and indices[start + count - 1] >= len(gradient):
                count -= 1
            own, total = load(as_source, source, 0), splat(0.0)
            for position in range(count):
                entry = np.uint64(start + position)
                later = min(entry + np.uint64(EDGES_AHEAD), last)
                if indices[later] < len(gradient):
                    prefetch(summary, indices[later], _SCORE)
                    prefetch(summary, indices[later], _INVERSE_SUM)
                    prefetch(d_edges, order[later], 0)
                    for line in range(0, TILE, CACHE_LINE):
                        prefetch(gradient, indices[later], min(line, width - 1))
                target, edge = indices[entry], order[entry]
                score = load(summary, target, _SCORE) + own
                if len(edge_scores):
                    score = score + load(edge_scores, edge, 0)
                logit = maximum(score, score * splat(_SLOPE)) + splat(log_weights[entry])
                weight = exp(logit - load(summary, target, _PEAK))
                weight = weight * load(summary, target, _INVERSE_SUM)
                store(plain, position, 0, weight * load(summary, target, EXPECTED))
                store(slopes, position, 0, where_positive(score, splat(1.0), splat(_SLOPE)))
                if rate > 0:
                    weight = weight * scale * keep_lanes(edge * n_heads, heads, seed, rate)
                store(weights, position, 0, weight)
            for position in range(count):
                entry = np.uint64(start + position)
                dots = dot_by_vector(gradient, indices[entry], values, source, 0, width)
                d_logit = load(weights, position, 0) * dots - load(plain, position, 0)
                d_score = d_logit * load(slopes, position, 0)
                store(d_edges, order[entry], 0, d_score)
                total = total + d_score
            store(d_as_source, source, 0, total)
            sum_rows_by_vector(d_values, source, gradient, width, indices, start, count, weights)
        chunk = next_chunk(job, chunk)


@kernel(INDICES, MATRIX, MATRIX)
def sum_by_target(job: np.ndarray, indptr: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        for target in range(chunk[0], chunk[1]):
            total = splat(0.0)
            for edge in range(indptr[target], indptr[target + 1]):
                total = total + load(edges, edge, 0)
            store(out, target, 0, total)
        chunk = next_chunk(job, chunk)


@kernel(MATRIX, MATRIX, INTEGER, INTEGER, ROWS_OUT, ROWS_OUT, NUMBER, INTEGER, MATRIX, MATRIX)
def score_nodes_backward(
    job: np.ndarray,
    z: np.ndarray,
    attention: np.ndarray,
    n_heads: int,
    units: int,
    d_as_source: np.ndarray,
    d_as_target: np.ndarray,
    rate: float,
    seed: int,
    d_z: np.ndarray,
    parts: np.ndarray,
) -> None:
    """Turn `d_z` from the gradient of the dropped values into that of z, scores included."""
    n_vectors = z.shape[1] // LANES
    per_head = n_vectors // n_heads
    # Dropout numbers the values as they were before padding.
    vectors = np.arange(n_vectors)
    counters = vectors // per_head * units + vectors % per_head * LANES
    scale = splat(1 / (1 - rate))
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        part = 2 * chunk[2]
        for column in range(0, z.shape[1], LANES):
            store(parts, part, column, splat(0.0))
            store(parts, part + 1, column, splat(0.0))
        for node in range(chunk[0], chunk[1]):
            is_target = node < len(d_as_target)
            _add_within_heads(d_as_source, node, n_vectors, per_head)
            if is_target:
                _add_within_heads(d_as_target, node, n_vectors, per_head)
            for vector in range(n_vectors):
                column = vector * LANES
                value, total = load(z, node, column), load(d_z, node, column)
                if rate > 0:
                    counter = node * n_heads * units + counters[vector]
                    total = total * scale * keep_lanes(counter, _COLUMNS, seed, rate)
                d_score = splat(d_as_source[np.uint64(node), vector])
                total = fma(d_score, load(attention, 0, column), total)
                store(parts, part, column, fma(d_score, value, load(parts, part, column)))
                if is_target:
                    d_score = splat(d_as_target[np.uint64(node), vector])
                    total = fma(d_score, load(attention, 1, column), total)
                    summed = fma(d_score, value, load(parts, part + 1, column))
                    store(parts, part + 1, column, summed)
                store(d_z, node, column, total)
        chunk = next_chunk(job, chunk)
