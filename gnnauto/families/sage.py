"""GraphSAGE (Hamilton et al. 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from gnnauto import ops
from gnnauto.families.aggregation import Aggregation
from gnnauto.families.base import Cost, Family, NetworkOptions
from gnnauto.families.convolution import Noise, Piece, Weight, Weights, kernel, runs
from gnnauto.families.options import fitted, option, with_parameters
from gnnauto.families.portfolio import DEEP, POOLED, Axis, Choices, Pick, Situation
from gnnauto.graph import Graph
from gnnauto.graph.operators import Operator, normalised, row_sums
from gnnauto.ops import Sparse, Tensor
from gnnauto.tasks.facts import Facts

AGGREGATES = ("mean", "sum")


@dataclass(frozen=True)
class Neighbours(Operator):
    """The weighted mean of a node's sources, or their sum with weights in `weight_unit`."""

    aggregate: str
    weight_unit: float

    @property
    def has_units(self) -> bool:
        return self.aggregate == "sum"

    @property
    def mark(self) -> str:
        return f"{self.aggregate}_of_neighbours"

    def build(self, graph: Graph) -> sp.csr_array:
        adjacency = graph.incoming_weights
        if self.aggregate == "mean":
            return normalised(adjacency, row_sums(adjacency), "rw")
        return normalised(adjacency, np.full(graph.n_nodes, self.weight_unit), "rw")


@dataclass(frozen=True)
class RootAndNeighbours(Aggregation):
    """x @ root_kernel + aggregate(x) @ kernel + bias."""

    aggregate: str = "mean"
    weight_unit: float = 1.0

    @property
    def operator(self) -> Neighbours:
        return Neighbours(self.aggregate, self.weight_unit)

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        return [*super().weights(width, 0), kernel("root_kernel", width, self.units)]

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        heard = super().apply(weights, x, edges, reach, noise)
        return ops.dense(x, weights["root_kernel"], heard, None if reach is None else reach[0])

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        yield from super().pieces(weights, width, widest)
        for columns in runs(self.units, widest):
            own = partial(ops.dense, kernel=weights["root_kernel"][:, columns].copy())
            yield Piece(columns, own, lambda rows, edges: rows)


@with_parameters
class SAGEOptions(NetworkOptions):
    """hidden_size : int or "auto", default="auto"
    aggregate : {"mean", "sum"}, default="mean"
        How a node's sources are joined. A sum counts weights in units of the training graph's mean.
    """

    aggregate: str = option(*AGGREGATES, default="mean", fixed=True)
    weight_unit: float = fitted(default=1.0)


class SAGE(Family):
    name, title = "sage", "SAGE"
    Options = SAGEOptions
    axes: ClassVar = {"aggregate": Axis(list(AGGREGATES), "mean")}
    # A sum counts neighbours, which no other family does.
    portfolio: ClassVar = {
        Situation.NARROW: {5.5: DEEP | {"aggregate": "sum"}},
        Situation.HETEROPHILOUS_NARROW: {6.5: DEEP | {"aggregate": "sum", "n_layers": 3}},
        Situation.WHOLE_GRAPHS: {4.5: POOLED | {"aggregate": "sum", "norm": "batch"}},
    }

    def draw(self, variant: str, pick: Pick) -> Choices:
        return super().draw(variant, pick) | {"aggregate": pick("aggregate"), "residual": False}

    def defaults(self, options: SAGEOptions, facts: Facts) -> dict[str, Any]:
        # The root's kernel is a residual already.
        return super().defaults(options, facts) | {"residual": False}

    def layer(self, options: SAGEOptions, units: int) -> RootAndNeighbours:
        return RootAndNeighbours(units, options.aggregate, options.weight_unit)

    def cost(self, options: SAGEOptions) -> Cost:
        return super().cost(options)._replace(n_kernels=2 + options.residual)

    def scales(self, options: SAGEOptions, graph: Graph) -> dict[str, Any]:
        if options.aggregate == "mean" or not graph.n_edges:
            return {}
        return {"weight_unit": float(graph.incoming_weights.data.mean(dtype=np.float64))}
