"""Edge attention, forward and backward, as a sequence of kernel launches."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gnnauto.kernels import attention_kernels as kernels
from gnnauto.kernels.buffers import empty, padded, whole_vectors, with_width
from gnnauto.kernels.elementwise import LINEAR, activate
from gnnauto.kernels.lanes import LANES
from gnnauto.kernels.products import column_sums
from gnnauto.kernels.sparse import CSR, NOTHING, rows_per_chunk
from gnnauto.kernels.threads import launch, split_for_sums
from gnnauto.kernels.tiles import TILE


class Dropout(NamedTuple):
    attention_rate: float
    attention_seed: int
    value_rate: float
    value_seed: int


class Layout:
    """Where the heads lie among the vectors, and the parameters padded to match."""

    def __init__(
        self, attention: np.ndarray, bias: np.ndarray, edge_scores: np.ndarray | None = None
    ) -> None:
        _, self.n_heads, self.units = attention.shape
        self.per_head = whole_vectors(self.units) // LANES
        self.n_vectors = self.n_heads * self.per_head
        self.width = self.n_vectors * LANES
        self.heads, self.tiles = _lanes_and_tiles(self.n_heads, self.per_head)
        self.attention = self.pad(attention.reshape(2, -1))
        self.bias = self.pad(bias.reshape(1, -1))
        self.has_edge_scores = edge_scores is not None
        self.edge_scores = NOTHING if edge_scores is None else edge_scores.take(self.heads, axis=1)

    def pad(self, x: np.ndarray) -> np.ndarray:
        return padded(x, self.n_heads)

    def unpad(self, x: np.ndarray) -> np.ndarray:
        return with_width(x, self.units, self.n_heads)


@lru_cache(64)
def _lanes_and_tiles(n_heads: int, per_head: int) -> tuple[np.ndarray, list[list[slice]]]:
    """Each lane's head, and each tile's columns in the values, the scores and the summary."""
    lanes = np.arange(whole_vectors(n_heads * per_head), dtype=np.int32)
    return np.minimum(lanes // per_head, n_heads - 1), [
        [slice(tile * step, (tile + 1) * step) for step in (TILE, LANES, kernels.EXPECTED)]
        for tile in range(len(lanes) // LANES)
    ]


def _edge_job(n_rows: int, n_edges: int) -> tuple[int, int, int]:
    return n_rows, rows_per_chunk(n_rows), 30 * (n_edges + n_rows)


def attend(
    z: np.ndarray,
    layout: Layout,
    edges: CSR,
    n_targets: int,
    dropout: Dropout,
) -> list[np.ndarray]:
    """The output, then what `attend_backward` needs: z, values, source scores and summary."""
    if z.shape[1] != layout.n_heads * layout.units:
        raise ValueError(f"Expected {layout.n_heads} × {layout.units} columns, got {z.shape[1]}.")
    if layout.has_edge_scores and len(layout.edge_scores) != len(edges.indices):
        raise ValueError(f"Expected scores for {len(edges.indices)} edges.")
    wide_z = layout.pad(z)
    values = wide_z
    if dropout.value_rate > 0:
        values = layout.pad(activate(z, LINEAR, dropout.value_rate, dropout.value_seed))
    as_source, as_target = empty(len(z), len(layout.heads)), empty(n_targets, len(layout.heads))
    launch(
        kernels.score_nodes, len(z), 64, wide_z.size,
        wide_z, layout.attention, layout.per_head, as_source, as_target,
    )  # fmt: skip
    out = empty(n_targets, layout.width)
    has_backward = len(edges.t_indptr) > 0
    summary = empty(n_targets * has_backward, 3 * len(layout.heads))
    for columns, lanes, fields in layout.tiles:
        launch(
            kernels.attend, *_edge_job(n_targets, int(edges.indptr[n_targets])),
            *edges[:3], values[:, columns], as_source[:, lanes], as_target[:, lanes],
            layout.edge_scores[:, lanes], layout.bias[:, columns], layout.heads[lanes],
            layout.n_heads, dropout.attention_rate, dropout.attention_seed,
            out[:, columns], summary[:, fields],
        )  # fmt: skip
    return [layout.unpad(out), wide_z, values, as_source, summary]


def attend_backward(
    gradient: np.ndarray,
    saved: list[np.ndarray],
    layout: Layout,
    edges: CSR,
    order: np.ndarray,
    dropout: Dropout,
) -> list[np.ndarray]:
    """The gradients of z, attention, bias and, if there are any, the edge scores."""
    out, z, values, as_source, summary = saved
    gradient, out = layout.pad(gradient), layout.pad(out)
    n_targets, n_edges = len(out), int(edges.indptr[len(out)])
    if len(edges.t_indptr) <= len(z):
        raise ValueError("These edges were prepared for prediction only, and give no gradient.")
    d_z, d_as_source = empty(*z.shape), empty(*as_source.shape)
    d_as_target, completed = empty(n_targets, len(layout.heads)), empty(n_targets, 4 * LANES)
    d_edges = empty(n_edges, LANES)
    d_edge_scores = np.zeros((len(layout.edge_scores), layout.n_heads), np.float32)
    for columns, lanes, fields in layout.tiles:
        launch(
            kernels.complete_summary, n_targets, 256, 60 * n_targets,
            gradient[:, columns], out[:, columns], layout.bias[:, columns],
            summary[:, fields], completed,
        )  # fmt: skip
        launch(
            kernels.attend_backward, *_edge_job(len(z), n_edges),
            *edges[3:6], order, values[:, columns], as_source[:, lanes], completed,
            layout.edge_scores[:, lanes], gradient[:, columns], layout.heads[lanes],
            layout.n_heads, dropout.attention_rate, dropout.attention_seed,
            d_z[:, columns], d_as_source[:, lanes], d_edges,
        )  # fmt: skip
        arguments = edges.indptr, d_edges, d_as_target[:, lanes]
        launch(kernels.sum_by_target, n_targets, 256, 4 * n_edges, *arguments)
        if layout.has_edge_scores:
            for lane, head in enumerate(layout.heads[: layout.n_vectors][lanes]):
                d_edge_scores[:n_edges, head] += d_edges[:, lane]
    chunk, n_parts = split_for_sums(len(z))
    parts = empty(2 * n_parts, layout.width)
    launch(
        kernels.score_nodes_backward, len(z), chunk, 2 * z.size,
        z, layout.attention, layout.n_heads, layout.units, d_as_source, d_as_target,
        dropout.value_rate, dropout.value_seed, d_z, parts,
    )  # fmt: skip
    d_attention = layout.unpad(parts.reshape(n_parts, 2, layout.width).sum(axis=0))
    d_bias = layout.unpad(column_sums(gradient))
    results = [layout.unpad(d_z), d_attention.reshape(2, layout.n_heads, layout.units), d_bias]
    return [*results, d_edge_scores] if layout.has_edge_scores else results
