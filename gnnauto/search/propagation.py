"""Label propagation, the baseline that uses the graph and no features."""

import math
from typing import Self

import numpy as np
import scipy.sparse as sp

from gnnauto.graph import Nodes
from gnnauto.search.baselines import IsLate, Rate
from gnnauto.search.node_tables import ValuesById
from gnnauto.search.splits import Labelled

# How much of each step is passed on, with the steps that this needs.
_SPREADS = ((0.8, 15), (0.5, 8), (0.95, 40))


class LabelPropagation:
    """F ← α D^-½ A D^-½ F + (1 − α) Y (Zhou et al. 2004), with Y tied to its nodes by id."""

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        """Take the labels, and choose α by the held-out score."""
        self.relabel(train)
        scores = {}
        for self.alpha_, self.n_steps_ in _SPREADS:
            scores[self.alpha_, self.n_steps_] = np.nan_to_num(rate(self), nan=-math.inf)
            if is_late():
                break
        self.alpha_, self.n_steps_ = max(scores, key=scores.__getitem__)
        return self

    def relabel(self, train: Labelled) -> Self:
        """Take other labels on the same graph."""
        self.classes_, codes = np.unique(train.y, return_inverse=True)
        weights = np.ones(len(codes)) if train.weights is None else train.weights
        labels = np.zeros((train.X.graph.n_nodes, len(self.classes_)), np.float32)
        np.add.at(labels, (train.X.positions, codes), weights / weights.mean())
        self.labels_ = ValuesById(train.X.graph, labels)
        return self

    def predict_proba(self, X: Nodes) -> np.ndarray:
        labels = self.labels_.in_graph(X.graph)
        edges = X.graph.undirected
        degrees = edges.sum(axis=1)
        scale = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
        step = self.alpha_ * (scale @ edges @ scale)
        spread = labels
        for _ in range(self.n_steps_):
            spread = step @ spread + labels
        # A node that no label reaches gets the share of each class.
        totals = self.labels_.values.sum(axis=0, dtype=np.float64)
        spread = spread[X.positions] + 1e-9 * totals / totals.sum()
        return spread / spread.sum(axis=1, keepdims=True)
