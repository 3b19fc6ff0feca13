"""Label propagation, the baseline that uses the graph and no features."""

import math
from typing import Self

import numpy as np
import scipy.sparse as sp

from gnnauto.automl import format_1
from gnnauto.automl.baselines import Constant, IsLate, Rate, labels_by_id
from gnnauto.automl.node_tables import FeatureTable, averaging, over_source_degree
from gnnauto.graph import Graph, Nodes
from gnnauto.tasks import Labelled, Task

# How much of each step is passed on, with the steps that this needs.
_SPREADS = ((0.8, 15), (0.5, 8), (0.95, 40))


class LabelPropagation(Constant):
    """F ← α D^-½ A D^-½ F + (1 − α) Y (Zhou et al. 2004), with Y tied to its nodes by id.

    The labels' weights spread alike, and dividing by them gives a mean of labels or of values.
    """

    def __init__(self, task: Task, odds: np.ndarray | None, table: FeatureTable) -> None:
        super().__init__(task, odds)
        self.table = table
        self.reads_undirected = False  # as models from format 1 do

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        """Take the labels, and choose α by the held-out score."""
        self.relabel(train, self.table)
        scores = {}
        for self.alpha_, self.n_steps_ in _SPREADS:
            scores[self.alpha_, self.n_steps_] = np.nan_to_num(rate(self), nan=-math.inf)
            if is_late():
                break
        self.alpha_, self.n_steps_ = max(scores, key=scores.__getitem__)
        return self

    def relabel(self, train: Labelled, table: FeatureTable) -> Self:
        """Take other labels, and the table that was fitted on their graph."""
        self.table, self.labels_ = table, labels_by_id(table, train, self.task)
        return self

    def _standardised_outputs(self, X: Nodes) -> np.ndarray:
        labels = self.labels_.in_graph(X.graph)
        normalised = format_1.normalised_edges if self.reads_undirected else _normalised_edges
        step = self.alpha_ * normalised(X.graph)
        spread = labels
        for _ in range(self.n_steps_):
            spread = step @ spread + labels
        # A node that no label reaches gets the mean.
        totals = self.labels_.values.sum(axis=0, dtype=np.float64)
        spread = spread[X.positions] + 1e-9 * totals / totals[-1]
        return spread[:, :-1] / spread[:, -1:]


def _normalised_edges(graph: Graph) -> sp.csr_array:
    """D^-½ A D^-½: the geometric mean of an edge's shares at its target and at its source."""
    edges = averaging(graph.incoming_weights)
    edges.data = np.sqrt(edges.data * over_source_degree(graph.incoming_weights).data)
    return edges.astype(np.float32)
