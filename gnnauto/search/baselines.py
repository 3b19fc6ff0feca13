"""Cheap models that compete with the networks, and show what the graph adds."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms
from threadpoolctl import ThreadpoolController

from gnnauto.graph import Nodes
from gnnauto.search.node_tables import FeatureTable, link_directions, neighbour_table, settle
from gnnauto.search.splits import Labelled

# The kind of model behind each name, and what it sees: a node's own features, those of its
# neighbours too, or both and who the neighbours are.
TABLE_BASELINES = {
    "linear": ("linear", "own"),
    "boosted trees": ("boosting", "own"),
    "linear + neighbours": ("linear", "neighbours"),
    "boosted trees + neighbours": ("boosting", "neighbours"),
    "extra trees + links": ("forest", "links"),
    "boosted trees + links": ("boosting", "links"),
}
# Rows × columns × outputs: a sample of rows keeps a baseline cheap on any graph.
_MAX_CELLS = 5e7

# Gives a fitted baseline's held-out score.
Rate = Callable[[Any], float]
IsLate = Callable[[], bool]


_thread_pools = cache(ThreadpoolController)


def _threads_for(rows: Any) -> Any:
    """On a small table, threads spend longer waiting for each other than working."""
    # The BLAS limit is shared by all threads, so overlapping calls could fail to restore it.
    api = None if threading.current_thread() is threading.main_thread() else "openmp"
    return _thread_pools().limit(limits=1 if rows.size < 1e6 else None, user_api=api)


class TableBaseline:
    """A scikit-learn classifier on a table of nodes. ``name`` is a key of TABLE_BASELINES."""

    def __init__(self, name: str, table: FeatureTable, seed: int, n_folds: int) -> None:
        self.kind, self.view = TABLE_BASELINES[name]
        self.table = table
        self.seed = seed
        # The folds' forests are averaged, so each needs fewer trees.
        self.n_trees = max(120 // n_folds, 30)

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        """Fit ever more flexible models while the held-out score rises, and keep the best."""
        self.classes_ = np.unique(train.y)
        self.links_ = link_directions(train.X.graph) if self.view == "links" else None
        train = self._sample(train)
        rows, codes = self._rows(train.X), np.searchsorted(self.classes_, train.y)
        best, best_score, n_worse = None, -math.inf, 0
        with (
            _threads_for(rows),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for model in self._stages(rows):
                self.model_ = model.fit(rows, codes, sample_weight=train.weights)
                score = rate(self)
                n_worse = n_worse + 1 if score < best_score else 0
                if best is None or score >= best_score:
                    best, best_score = deepcopy(model), score
                if is_late() or n_worse == 2:
                    break
        self.model_ = best
        return self

    def predict_proba(self, X: Nodes) -> np.ndarray:
        if not len(X):
            return np.zeros((0, len(self.classes_)))
        rows = self._rows(X)
        with _threads_for(rows):
            return self.model_.predict_proba(rows)

    def _stages(self, rows: Any) -> Iterator[Any]:
        n_rows = rows.shape[0]
        model: Any
        if self.kind == "linear":
            model = LogisticRegression(max_iter=60, tol=1e-4, warm_start=True)
            scale = float(row_norms(rows, squared=True).mean()) or 1.0
            for strength in (0.3, 3, 30, 300):
                yield model.set_params(C=strength / scale)
        elif self.kind == "boosting":
            model = HistGradientBoostingClassifier(
                learning_rate=0.15 if len(self.classes_) > 2 else 0.06,
                max_leaf_nodes=int(np.clip(n_rows // 100, 6, 31)),
                min_samples_leaf=int(np.clip(n_rows // 40, 1, 20)),
                l2_regularization=1.0,
                max_features=0.3,
                max_bins=63,
                early_stopping=False,
                warm_start=True,
                random_state=self.seed,
            )
            # An iteration grows a tree for each class.
            for n_iterations in (10, 30, 70) if len(self.classes_) > 2 else (25, 60, 120, 250, 500):
                yield model.set_params(max_iter=n_iterations)
        else:
            yield ExtraTreesClassifier(
                self.n_trees, min_samples_leaf=2, max_leaf_nodes=500, random_state=self.seed
            )

    def _rows(self, X: Nodes) -> Any:
        if self.view == "own":
            columns = self.table.encoded if self.kind == "linear" else self.table.narrow
            return columns(X.graph, X.positions)
        rows = neighbour_table(self.table, X.graph)[X.positions]
        if self.links_ is None:
            return rows
        neighbours = normalize(X.graph.undirected[X.positions].astype(np.float64))
        return np.hstack([rows, settle(neighbours @ self.links_.in_graph(X.graph))])

    def _sample(self, train: Labelled) -> Labelled:
        probe = self._rows(train.X[:100])
        cells_per_row = max(probe.size / probe.shape[0], 1) * max(len(self.classes_), 8)
        share = _MAX_CELLS / cells_per_row / len(train.y)
        if share >= 1:
            return train
        _, first, codes, counts = np.unique(
            train.y, return_index=True, return_inverse=True, return_counts=True
        )
        chances = np.maximum(share, 100 / counts)[codes]
        chances[first] = 1
        kept = np.random.default_rng(self.seed).random(len(codes)) < chances
        return train.rows(np.flatnonzero(kept))


class ClassShares:
    """Predicts the share of each class: the score of knowing nothing."""

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        self.classes_, codes = np.unique(train.y, return_inverse=True)
        totals = np.bincount(codes, train.weights)
        self.shares_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Nodes) -> np.ndarray:
        return np.tile(self.shares_, (len(X), 1))
