"""The graph convolutional network (Kipf and Welling 2017)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from gnnauto.families.aggregation import Aggregation
from gnnauto.families.base import Family, NetworkOptions
from gnnauto.families.options import with_parameters
from gnnauto.families.portfolio import DEEP, REGULARISED, UNIT_ROWS, Situation
from gnnauto.graph import Graph
from gnnauto.graph.operators import Operator, normalised, row_sums, with_diagonal


@dataclass(frozen=True)
class Renormalised(Operator):
    """D^-½ (A + loops) D^-½. A loop has its node's mean incoming weight, and D counts it."""

    def build(self, graph: Graph) -> sp.csr_array:
        adjacency = graph.incoming_weights
        counts = np.diff(adjacency.indptr)
        degrees = row_sums(adjacency) * (1 + 1 / np.maximum(counts, 1))
        return with_diagonal(normalised(adjacency, degrees, "sym"), 1 / (counts + 1))


@dataclass(frozen=True)
class RenormalisedAggregation(Aggregation):
    operator = Renormalised()


@with_parameters
class GCNOptions(NetworkOptions):
    """hidden_size : int or "auto", default="auto" """


class GCN(Family):
    name, title = "gcn", "GCN"
    Options = GCNOptions
    portfolio: ClassVar = {
        Situation.FEW_LABELS: {7.5: UNIT_ROWS | {"consistency": 1.0, "dropout": 0.7}},
        Situation.WIDE: {5.5: DEEP | REGULARISED | {"n_layers": 3, "width": 128}},
        Situation.HETEROPHILOUS_WIDE: {5.5: {"n_layers": 4, "scaling": "robust", "dropout": 0.2}},
    }

    def layer(self, options: GCNOptions, units: int) -> RenormalisedAggregation:
        return RenormalisedAggregation(units)
