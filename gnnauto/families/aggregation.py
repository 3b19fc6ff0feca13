"""What layers have in common that pass one projection of their input along the edges."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from gnnauto import ops
from gnnauto.families.convolution import Convolution, Noise, Piece, Weight, Weights, runs
from gnnauto.families.convolution import bias as bias_weight
from gnnauto.families.convolution import kernel as kernel_weight
from gnnauto.ops import Sparse, Tensor


@dataclass(frozen=True)
class Aggregation(Convolution):
    """operator @ x @ kernel + bias, aggregated at the narrower of the two widths."""

    units: int

    def output_width(self, width: int) -> int:
        return self.units

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        return [kernel_weight("kernel", width, self.units), bias_weight(self.units)]

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        kernel, bias = weights["kernel"], weights["bias"]
        if ops.is_sparse(x) or kernel.shape[1] < kernel.shape[0]:
            return ops.aggregate(ops.dense(x, kernel), edges, reach, bias)
        return ops.dense(ops.aggregate(x, edges, reach), kernel, bias)

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        for columns in runs(self.units, widest):
            project = partial(ops.dense, kernel=np.ascontiguousarray(weights["kernel"][:, columns]))
            yield Piece(columns, project, partial(ops.aggregate, bias=weights["bias"][columns]))
