"""Exact passes over a whole graph that hold little more than one layer's input and output.

Rows are encoded and projected a few at a time, and messages are passed a few columns at a time.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from gnnauto import ops
from gnnauto.families.convolution import Convolution, Weights, runs
from gnnauto.graph.arrays import aligned_empty
from gnnauto.network.architecture import Architecture
from gnnauto.network.stage import Stage, within
from gnnauto.ops import NO_DROPOUT, Sparse

WIDEST_PIECE = 32
_VALUES_PER_CHUNK = 2**22


class Rows(NamedTuple):
    """A matrix that is read in slices of rows."""

    read: Callable[[slice], np.ndarray | Sparse]
    n_rows: int
    width: int
    values_per_row: float

    @classmethod
    def of(cls, array: np.ndarray) -> "Rows":
        return cls(lambda rows: array[rows], len(array), array.shape[1], array.shape[1])

    def map(
        self, function: Callable[[Any], np.ndarray], out: np.ndarray | None = None
    ) -> np.ndarray:
        for rows in runs(
            self.n_rows, int(_VALUES_PER_CHUNK / max(self.values_per_row, WIDEST_PIECE))
        ):
            result = function(self.read(rows))
            out = aligned_empty(self.n_rows, result.shape[1]) if out is None else out
            out[rows] = result
        assert out is not None
        return out


def layer_by_layer(
    architecture: Architecture, weights: Weights, x: Rows, edges: Sparse, embed: bool
) -> np.ndarray:
    """What `Architecture.forward` gives for every node."""
    steps = [
        (stage, within(weights, prefix), activation)
        for prefix, stage, activation in architecture.steps(embed)
    ]
    finishers: list[Callable[[np.ndarray], np.ndarray]] = [
        partial(_finish, *step) for step in steps
    ]
    if len(steps) > 1 and not steps[0][0].projects:
        # A filter commutes with the kernel after it, which spares a copy of all the features.
        dense, finish_dense = steps.pop(1)[1], finishers.pop(1)
        x = Rows.of(x.map(partial(ops.dense, kernel=dense["dense.kernel"])))
        finishers[0] = lambda rows: finish_dense(rows + dense["dense.bias"])
    for (stage, own, _), finish in zip(steps, finishers, strict=True):
        out, pieces = None, []
        if stage.units is not None:
            out = x.map(partial(ops.dense, kernel=own["dense.kernel"], start=own.get("dense.bias")))
        if stage.layer is not None:
            pieces = list(stage.layer.pieces(within(own, "layer."), x.width, WIDEST_PIECE))
        n_rows, width = x.n_rows, stage.output_width if stage.projects else x.width
        for piece in pieces:
            projected = x.map(piece.project)
            if piece is pieces[-1]:
                del x  # frees the layer before
            spread = piece.spread(projected, edges)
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


def _finish(stage: Stage, weights: Weights, activation: str, rows: np.ndarray) -> Any:
    return ops.dropout(stage.normalise(weights, rows), NO_DROPOUT, activation)


def precompute_terms(layer: Convolution, x: Rows, edges: Sparse, rows: np.ndarray) -> np.ndarray:
    """The layer's terms at some rows, side by side: (rows, (hops + 1) × width)."""
    terms = np.empty((len(rows), layer.hops + 1, x.width), np.float32)
    for columns in runs(x.width, WIDEST_PIECE):
        some = x.map(itemgetter((slice(None), columns)))
        propagations = layer.terms(some, edges)
        del some
        for k, term in enumerate(propagations):
            terms[:, k, columns] = term[rows]
    return terms.reshape(len(rows), -1)
