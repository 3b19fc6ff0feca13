"""Cheap models that compete with the networks, and show what the graph adds."""

import math
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms
from threadpoolctl import ThreadpoolController

from gnnauto.automl import format_1
from gnnauto.automl.costs import FEWEST_ITERATIONS, FEWEST_PER_CLASS, linear_iteration
from gnnauto.automl.networks import MLP
from gnnauto.automl.node_tables import (
    FeatureTable,
    ValuesById,
    averaging,
    link_directions,
    member_table,
    neighbour_table,
    rounded,
)
from gnnauto.automl.plain import LinearModel, Trees, as_plain
from gnnauto.graph import Nodes
from gnnauto.tasks import Labelled, Task

# The kind of model behind each name, and what it sees. Each view adds to the one before: a node's
# own features, those of its neighbours, who the neighbours are, and their training labels.
TABLE_BASELINES = {
    "linear": ("linear", "own"),
    "boosted trees": ("boosting", "own"),
    "linear + neighbours": ("linear", "neighbours"),
    "boosted trees + neighbours": ("boosting", "neighbours"),
    "extra trees + neighbours": ("forest", "neighbours"),
    "extra trees + links": ("forest", "links"),
    "extra trees + labels": ("forest", "labels"),
    "boosted trees + links": ("boosting", "links"),
    "extra trees": ("forest", "own"),
}
# Rows × columns × outputs: a sample of rows keeps a baseline cheap on any graph.
_MAX_CELLS = 5e7
_MOST_ITERATIONS = 60
# The mean of the neighbours' labels is drawn towards the overall mean, as by so many neighbours.
_PRIOR_NEIGHBOURS = 2

# Gives a fitted baseline's held-out score.
Rate = Callable[[Any], float]
IsLate = Callable[[], bool]


def view_of(family: str) -> str:
    """Return what a table baseline sees; any other model stands for itself."""
    return TABLE_BASELINES[family][1] if family in TABLE_BASELINES else family


def uses_graph(family: str) -> bool:
    return view_of(family) not in ("constant", "own", MLP)


def knows_ids(family: str) -> bool:
    """Whether a baseline can predict only on a graph that holds its training nodes."""
    return view_of(family) in ("label propagation", "links", "labels")


_thread_pools = cache(ThreadpoolController)


def _threads_for(rows: Any) -> Any:
    """On a small table, threads spend longer waiting for each other than working."""
    # The BLAS limit is shared by all threads, so overlapping calls could fail to restore it.
    api = None if threading.current_thread() is threading.main_thread() else "openmp"
    return _thread_pools().limit(limits=1 if rows.size < 1e6 else None, user_api=api)


class Constant:
    """Predicts the mean, or the share of each class or label: the score of knowing nothing.

    The other baselines build on it. `odds` multiplies each label's odds, as class weights would.
    """

    def __init__(self, task: Task, odds: np.ndarray | None = None) -> None:
        self.task = task
        self.odds = odds
        self.direction = "forward"

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        targets = self.task.encode(train.y)
        if self.task.is_exclusive:
            totals = np.bincount(targets, train.weights, self.task.n_outputs)
            self.mean_ = totals / totals.sum()
        else:
            self.mean_ = np.average(targets, axis=0, weights=train.weights)
        return self

    def covers(self, X: Any) -> np.ndarray:
        """Return the rows that it can speak for: all, unless it knows nodes by id."""
        by_id = getattr(self, "labels_", None) or getattr(self, "links_", None)
        return np.ones(len(X), bool) if by_id is None else by_id.reaches(self._heard(X))

    def _heard(self, X: Any) -> Any:
        return X.without_direction() if self.direction == "ignore" else X

    def outputs(self, X: Any) -> np.ndarray:
        X = self._heard(X)
        found = self._standardised_outputs(X) if len(X) else np.zeros((0, self.task.n_outputs))
        if not self.task.gives_probabilities:
            return self.task.outputs(found)
        return found if self.odds is None else self.task.adjusted(found, odds=self.odds)

    def _standardised_outputs(self, X: Any) -> np.ndarray:
        return np.tile(self.mean_, (len(X), 1))


def labels_by_id(table: FeatureTable, train: Labelled, task: Task) -> ValuesById:
    """Return each node's weighted labels, then their weight: zeros where there is no label."""
    weights = train.weights_or_ones
    known = np.column_stack([task.ideal(train.y), np.ones(len(weights), np.float32)])
    labels = np.zeros((train.X.graph.n_nodes, task.n_outputs + 1), np.float32)
    np.add.at(labels, train.X.positions, known * (weights / weights.mean())[:, None])
    return ValuesById(table, train.X.graph, labels)


def labels_heard(X: Nodes, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the rows of `labels` one and two hops from each node, never its own.

    A node's edges have a mean weight of 1, so that the totals count neighbours.
    """
    means = averaging(X.graph.incoming_weights)
    neighbours = means[X.positions]
    neighbours = sp.diags_array(np.diff(neighbours.indptr).astype(float)) @ neighbours
    echoes = neighbours.multiply(means.T.tocsr()[X.positions]).sum(axis=1)[:, None]
    return neighbours @ labels, neighbours @ (means @ labels) - echoes * labels[X.positions]


class TableBaseline(Constant):
    """scikit-learn models on a table of nodes or graphs. ``name`` is a key of TABLE_BASELINES."""

    def __init__(
        self,
        task: Task,
        odds: np.ndarray | None,
        name: str,
        table: FeatureTable,
        seed: int,
        n_folds: int,
        seconds: float = math.inf,
    ) -> None:
        super().__init__(task, odds)
        self.kind, self.view = TABLE_BASELINES[name]
        self.table = table
        self.seed = seed
        # With many classes, one stage may outlast this unless it is made smaller.
        self.seconds = seconds
        # The folds' forests are averaged, so each needs fewer trees; a vote fewer than a mean.
        self.n_trees = max((120 if task.is_exclusive else 240) // n_folds, 30)

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        """Fit ever more flexible models while the held-out score rises, and keep the best."""
        super().fit(train, rate, is_late)
        knows_ids = self.view in ("links", "labels")
        self.links_ = link_directions(self.table, train.X) if knows_ids else None
        self.labels_ = labels_by_id(self.table, train, self.task) if self.view == "labels" else None
        train = self._sample(train)
        rows = self._rows(train.X)
        targets = self._divide_outputs(train.y)
        self.models_: list[LinearModel | Trees] = []
        growing: list[Any] = []
        best, best_score, n_worse = None, -math.inf, 0
        with (
            _threads_for(rows),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            warnings.filterwarnings("ignore", "The number of unique classes")
            for stage in self._stages(rows):
                for index, target in enumerate(targets):
                    if index and is_late():
                        break
                    if index == len(growing):
                        growing.append(clone(stage))
                    model = growing[index].set_params(**stage.get_params())
                    model.fit(rows, target, sample_weight=train.weights)
                self.models_ = [as_plain(model) for model in growing]
                # More trees never make a forest worse.
                score = 0.0 if self.kind == "forest" else rate(self)
                n_worse = n_worse + 1 if score < best_score else 0
                if best is None or score >= best_score:
                    best, best_score = self.models_, score
                if is_late() or n_worse == 2:
                    break
        self.models_ = best or []
        return self

    def _divide_outputs(self, y: np.ndarray) -> list[np.ndarray]:
        """Return what each model learns, and note in `columns_` the outputs that it gives."""
        targets = self.task.encode(y)
        if self.task.is_exclusive:
            self.columns_ = [np.unique(targets)]
            return [targets]
        varied = np.flatnonzero(np.ptp(targets, axis=0))
        is_joint = self.kind == "forest" or (
            self.kind == "linear" and not self.task.gives_probabilities
        )
        self.columns_ = [varied] if is_joint and len(varied) else list(varied[:, None])
        return [targets[:, each if len(each) > 1 else each[0]] for each in self.columns_]

    def _standardised_outputs(self, X: Any) -> np.ndarray:
        rows, found = self._rows(X), super()._standardised_outputs(X)
        # An output that is constant, or that there was no time for, keeps its mean.
        for model, columns in zip(self.models_, self.columns_, strict=False):
            # A classifier of one label gives its absence first.
            found[:, columns] = model.predict(rows)[:, -len(columns) :]
        return found

    def _stages(self, rows: Any) -> Iterator[Any]:
        # Prediction needs none of these.
        from sklearn import ensemble
        from sklearn.linear_model import LogisticRegression, Ridge

        n_rows, is_vote = rows.shape[0], self.task.is_exclusive
        are_values = not self.task.gives_probabilities
        model: Any
        if self.kind == "linear":
            scale = float(row_norms(rows, squared=True).mean()) or 1.0
            affordable = self.seconds / self._iteration_seconds(rows, n_rows)
            n_steps = int(np.clip(affordable, FEWEST_ITERATIONS, _MOST_ITERATIONS))
            n_steps = n_steps if is_vote else _MOST_ITERATIONS
            for strength in (0.3, 3, 30, 300):
                if are_values:
                    yield Ridge(scale / strength * 10, max_iter=200)
                else:
                    yield LogisticRegression(C=strength / scale, max_iter=n_steps, warm_start=True)
        elif self.kind == "boosting":
            # An iteration grows a tree for each output.
            is_expensive = self.task.n_outputs > 2
            boosting = (
                ensemble.HistGradientBoostingRegressor
                if are_values
                else ensemble.HistGradientBoostingClassifier
            )
            model = boosting(
                learning_rate=0.15 if is_expensive else 0.06,
                max_leaf_nodes=int(np.clip(n_rows // 100, 6, 31)),
                min_samples_leaf=int(np.clip(n_rows // 40, 1, 20)),
                l2_regularization=1.0,
                max_features=0.3,
                max_bins=63,
                early_stopping=False,
                warm_start=True,
                random_state=self.seed,
            )
            for n_iterations in (10, 30, 70) if is_expensive else (25, 60, 120, 250, 500):
                yield model.set_params(max_iter=n_iterations)
        else:
            model = (ensemble.ExtraTreesClassifier if is_vote else ensemble.ExtraTreesRegressor)(
                max_features=0.3 if are_values else "sqrt",
                min_samples_leaf=2,
                max_leaf_nodes=500,
                warm_start=True,
                random_state=self.seed,
            )
            for share in (4, 2, 1):
                yield model.set_params(n_estimators=self.n_trees // share)

    def _rows(self, X: Any) -> Any:
        if X.pools:
            return member_table(self.table, X.graph, self.view != "own")[X.positions]
        if self.view == "own":
            columns = self.table.encoded if self.kind == "linear" else self.table.narrow
            return columns(X.graph, X.positions)
        blocks = [neighbour_table(self.table, X.graph)[X.positions]]
        undirected = self.table.reads_undirected
        if self.links_ is not None:
            edges = X.graph.undirected if undirected else X.graph.incoming_weights
            neighbours = edges[X.positions].astype(np.float64)
            neighbours = normalize(neighbours if undirected else averaging(neighbours))
            blocks.append(rounded(neighbours @ self.links_.in_graph(X.graph)))
        if self.labels_ is not None:
            hear = format_1.labels_heard if undirected else labels_heard
            for heard in hear(X, self.labels_.in_graph(X.graph)):
                totals = heard[:, :-1] + _PRIOR_NEIGHBOURS * self.mean_
                blocks.append(rounded(totals / (heard[:, -1:] + _PRIOR_NEIGHBOURS)))
        return np.hstack(blocks)

    def _sample(self, train: Labelled) -> Labelled:
        probe = self._rows(train.X[:100])
        cells_per_row = max(probe.size / probe.shape[0], 1) * max(self.task.n_outputs, 8)
        share, per_class = _MAX_CELLS / cells_per_row / len(train.y), 100.0
        if self.task.is_exclusive:
            one_of_each = FEWEST_ITERATIONS * self._iteration_seconds(probe, self.task.n_outputs)
            per_class = np.clip(self.seconds / one_of_each, FEWEST_PER_CLASS, per_class)
        return train.sample(share, self.task, self.seed, per_class)

    def _iteration_seconds(self, rows: Any, n_rows: int) -> float:
        values_per_row = rows.size / rows.shape[0]
        return linear_iteration(n_rows, self.task.n_outputs, values_per_row, rows.shape[1])
