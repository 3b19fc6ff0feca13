"""Exact passes over a whole graph that hold little more than one layer's input and output.

Rows are encoded and projected a few at a time, and messages are passed a few columns at a time.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnnauto import ops
from gnnauto.graph.arrays import aligned_empty
from gnnauto.layers.base import runs
from gnnauto.ops import NO_DROPOUT, Sparse, Tensor
from gnnauto.training.network import Network, Stage

WIDEST_PIECE = 32
_VALUES_PER_CHUNK = 2**22


class Rows(NamedTuple):
    """A matrix that is read in slices of rows."""

    read: Callable[[slice], Tensor | Sparse]
    n_rows: int
    width: int
    values_per_row: float

    @classmethod
    def of(cls, array: np.ndarray) -> "Rows":
        return cls(
            lambda rows: ops.as_tensor(array[rows]), len(array), array.shape[1], array.shape[1]
        )

    def map(self, function: Callable[[Any], Tensor], out: np.ndarray | None = None) -> np.ndarray:
        for rows in runs(
            self.n_rows, int(_VALUES_PER_CHUNK / max(self.values_per_row, WIDEST_PIECE))
        ):
            result = np.asarray(function(self.read(rows)))
            out = aligned_empty(self.n_rows, result.shape[1]) if out is None else out
            out[rows] = result
        assert out is not None
        return out


def layer_by_layer(network: Network, x: Rows, edges: Sparse, embed: bool) -> np.ndarray:
    """What ``network.forward`` gives for every node."""
    steps = [(stage, _finisher(stage, activation)) for stage, activation in network.steps(embed)]
    if len(steps) > 1 and not steps[0][0].projects:
        # A filter commutes with the kernel after it, which spares a copy of all the features.
        dense, finish_dense = steps.pop(1)
        x = Rows.of(x.map(partial(ops.dense, kernel=dense.kernel.value)))
        steps[0] = steps[0][0], lambda rows: finish_dense(rows + dense.bias.value)
    for stage, finish in steps:
        out = None if stage.units is None else x.map(stage.add_dense)
        pieces = [] if stage.layer is None else list(stage.layer.pieces(x.width, WIDEST_PIECE))
        n_rows, width = x.n_rows, stage.width if stage.projects else x.width
        for piece in pieces:
            projected = ops.as_tensor(x.map(piece.project))
            if piece is pieces[-1]:
                del x  # frees the layer before
            spread = np.asarray(piece.spread(projected, edges))
            del projected
            if out is None:
                out = np.zeros((n_rows, width), np.float32)
            out[:, piece.columns] += spread
            del spread
        assert out is not None
        x = Rows.of(out)
        x.map(finish, out)
    assert out is not None
    return out


def _finisher(stage: Stage, activation: str) -> Callable[[Tensor], Tensor]:
    return lambda rows: ops.dropout(stage.normalise(rows), NO_DROPOUT, activation)


def chebyshev_terms(x: Rows, edges: Sparse, n_terms: int, rows: np.ndarray) -> np.ndarray:
    """T_k(L̂) x for each k, side by side, at some rows."""
    terms = np.empty((len(rows), n_terms, x.width), np.float32)
    doubling = tf.constant([0.0, 2.0])
    for columns in runs(x.width, WIDEST_PIECE):
        previous, current = None, x.map(lambda chunk, columns=columns: chunk[:, columns])  # type: ignore[misc]
        terms[:, 0, columns] = current[rows]
        for k in range(1, n_terms):
            doubled = np.asarray(ops.chebyshev_filter(ops.as_tensor(current), doubling, edges))
            if previous is None:
                previous = np.multiply(doubled, 0.5, out=aligned_empty(*doubled.shape))
            else:
                np.subtract(doubled, previous, out=previous)
            previous, current = current, previous
            terms[:, k, columns] = current[rows]
    return terms.reshape(len(rows), -1)
