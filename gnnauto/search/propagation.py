"""Label propagation, the baseline that uses the graph and no features."""

import math
from typing import Self

import numpy as np
import scipy.sparse as sp

from gnnauto.graph import Nodes
from gnnauto.search.baselines import Constant, IsLate, Rate, labels_by_id
from gnnauto.search.splits import Labelled

# How much of each step is passed on, with the steps that this needs.
_SPREADS = ((0.8, 15), (0.5, 8), (0.95, 40))


class LabelPropagation(Constant):
    """F ← α D^-½ A D^-½ F + (1 − α) Y (Zhou et al. 2004), with Y tied to its nodes by id.

    The labels' weights spread alike, and dividing by them gives a mean of labels or of values.
    """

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
        self.labels_ = labels_by_id(train, self.task)
        return self

    def _standardised_outputs(self, X: Nodes) -> np.ndarray:
        labels = self.labels_.in_graph(X.graph)
        edges = X.graph.undirected
        degrees = edges.sum(axis=1)
        scale = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
        step = self.alpha_ * (scale @ edges @ scale)
        spread = labels
        for _ in range(self.n_steps_):
            spread = step @ spread + labels
        # A node that no label reaches gets the mean.
        totals = self.labels_.values.sum(axis=0, dtype=np.float64)
        spread = spread[X.positions] + 1e-9 * totals / totals[-1]
        return spread[:, :-1] / spread[:, -1:]
