"""The attention layer, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gnnauto import ops
from gnnauto.families.convolution import (
    Convolution,
    Noise,
    Piece,
    Weight,
    Weights,
    bias,
    kernel,
    runs,
)
from gnnauto.families.gat.operator import AttentionEdges
from gnnauto.ops import Sparse, Tensor


@dataclass(frozen=True)
class Attention(Convolution):
    """`heads` of `units` each, side by side or, with ``merge="mean"``, averaged."""

    units: int
    heads: int = 1
    merge: str = "concat"

    operator = AttentionEdges()
    ordered_edges = True
    reads_edge_features = True

    @property
    def averages(self) -> bool:
        return self.merge == "mean" and self.heads > 1

    def output_width(self, width: int) -> int:
        return self.units * (1 if self.averages else self.heads)

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        of_edges = kernel("edge_kernel", n_edge_features, self.heads, on_input=False)
        return [
            kernel("kernel", width, self.heads * self.units),
            kernel("attention", 2, self.heads, self.units, on_input=False),
            bias(self.output_width(width)),
            *[of_edges] * bool(n_edge_features),
        ]

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        out = ops.attend(
            ops.dense(x, weights["kernel"]),
            weights["attention"],
            self._bias_by_head(weights),
            edges,
            reach,
            edge_scores=_edge_scores(weights.get("edge_kernel"), edges),
            drop_attention=noise.edges,
            drop_values=noise.values,
        )
        return self._merged(out)

    def attention_weights(
        self, weights: Weights, x: np.ndarray | Sparse, edges: Sparse, n_targets: int
    ) -> np.ndarray:
        """The softmax that `apply` sums by: (entries in the first `n_targets` rows, heads)."""
        z = ops.dense(x, weights["kernel"]).reshape(-1, self.heads, self.units)
        as_source, as_target = np.einsum("nhu,ehu->enh", z, weights["attention"])
        indptr = edges["indptr"][: n_targets + 1]
        entries, counts = slice(indptr[-1]), np.diff(indptr)
        scores = as_source[edges["indices"][entries]] + as_target[:n_targets].repeat(counts, 0)
        if (of_edges := _edge_scores(weights.get("edge_kernel"), edges)) is not None:
            scores += of_edges[entries]
        scores = np.maximum(scores, 0.2 * scores) + edges["values"][entries, None]
        # Every row has its loop, so none is empty.
        scores = np.exp(scores - np.maximum.reduceat(scores, indptr[:-1]).repeat(counts, 0))
        return scores / np.add.reduceat(scores, indptr[:-1]).repeat(counts, 0)

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        return (self._piece(weights, heads) for heads in runs(self.heads, widest // self.units))

    def _piece(self, weights: Weights, heads: slice) -> Piece:
        columns = slice(heads.start * self.units, heads.stop * self.units)
        attention = weights["attention"][:, heads].copy()
        edge_kernel = weights["edge_kernel"][:, heads].copy() if "edge_kernel" in weights else None
        own_bias = self._bias_by_head(weights)[columns]

        def spread(z: np.ndarray, edges: Sparse) -> np.ndarray:
            scores = _edge_scores(edge_kernel, edges)
            return self._merged(ops.attend(z, attention, own_bias, edges, edge_scores=scores))

        project = partial(ops.dense, kernel=weights["kernel"][:, columns].copy())
        return Piece(slice(None) if self.averages else columns, project, spread)

    def _bias_by_head(self, weights: Weights) -> Tensor:
        own = weights["bias"]
        return ops.namespace(own).tile(own, [self.heads]) if self.averages else own

    def _merged(self, out: Tensor) -> Tensor:
        """Some heads' share of the output."""
        if not self.averages:
            return out
        xp = ops.namespace(out)
        by_head = xp.reshape(out, (-1, out.shape[1] // self.units, self.units))
        return xp.sum(by_head, axis=1) / self.heads


def _edge_scores(edge_kernel: Tensor | None, edges: Sparse) -> Tensor | None:
    expected = 0 if edge_kernel is None else edge_kernel.shape[0]
    given = edges["features"].shape[1] if "features" in edges else 0
    if given != expected:
        raise ValueError(f"Expected {expected} edge features, as when built, got {given}.")
    return None if edge_kernel is None else ops.dense(edges["features"], edge_kernel)
