"""The folds on which AutoGNN compares its models."""

import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from gnnauto.estimators.inductive import restrict
from gnnauto.estimators.tasks import Task

Split = tuple[np.ndarray, np.ndarray]

# One hold-out is enough when it has hundreds of nodes, and dozens outside the largest class.
_LABELS_FOR_HOLD_OUT = 2000
_MINORITY_FOR_HOLD_OUT = 300
# Every trial's held-out predictions are kept, and scored hundreds of times.
_MOST_HELD_OUT = 30_000
# Above this many edges, five fits for each trial would leave too few trials.
_EDGES_FOR_FIVE_FOLDS = 50_000


class Labelled(NamedTuple):
    """Nodes or Graphs with their labels, and perhaps a weight for each."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None

    def rows(self, rows: np.ndarray) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.X[rows], self.y[rows], weights)

    def restricted(self) -> "Labelled":
        """Return it on a graph that has no other nodes."""
        return self._replace(X=restrict(self.X, None)[0])

    def sample(self, share: float, task: Task, seed: int) -> "Labelled":
        """Return about that share of the rows, and a hundred or so of each rarer class."""
        if share >= 1:
            return self
        _, first, codes, counts = np.unique(
            task.strata(self.y), return_index=True, return_inverse=True, return_counts=True
        )
        chances = np.maximum(share, 100 / counts)[codes]
        chances[first] = 1
        return self.rows(np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < chances))


class Fold(NamedTuple):
    train: Labelled
    held_out: Labelled

    def restricted(self) -> "Fold":
        """Return it with a training graph that has no other nodes than the training ones."""
        X, X_val = restrict(self.train.X, self.held_out.X)
        return Fold(self.train._replace(X=X), self.held_out._replace(X=X_val))


def make_folds(
    cv: Any, data: Labelled, task: Task, seed: int, inductive: bool = False
) -> tuple[list[Fold], Labelled]:
    """Return the folds, and all their held-out nodes one after another."""
    if isinstance(cv, str | numbers.Integral):
        splits = _stratified(cv, data.X, task.strata(data.y), np.random.default_rng(seed))
    else:
        positions = np.arange(len(data.y))
        pairs = check_cv(cv, data.y, classifier=task.kind == "classes").split(data.X, data.y)
        splits = [(positions[train], positions[test]) for train, test in pairs]
        if not splits:
            raise ValueError("cv gave no splits. A generator can be used once: pass a list.")
        if task.kind == "classes":
            splits = _with_several_classes(splits, data.y)
    if data.weights is not None:
        # A label of weight 0 must not stop or select a model either.
        splits = [(train, test[data.weights[test] > 0]) for train, test in splits]
        splits = [split for split in splits if len(split[1])]
    folds = [Fold(data.rows(train), data.rows(test)) for train, test in splits]
    folds = [fold.restricted() for fold in folds] if inductive else folds
    return folds, data.rows(np.concatenate([test for _, test in splits]))


def _with_several_classes(splits: list[Split], y: np.ndarray) -> list[Split]:
    """The first folds of a time series may come before the first case of a rare class."""
    usable = [(train, test) for train, test in splits if len(np.unique(y[train])) > 1]
    if not usable:
        raise ValueError("No split of cv trains on two classes. Use fewer splits, or cv='auto'.")
    if n_left_out := len(splits) - len(usable):
        message = f"{n_left_out} of cv's {len(splits)} splits train on one class, and are left out."
        warnings.warn(message, stacklevel=5)
    return usable


def _stratified(cv: Any, X: Any, strata: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Deal each stratum out over the folds. Every stratum is in every training set."""
    # A node that X lists twice must not be on both sides.
    _, first, node_of_row = np.unique(X.positions, return_index=True, return_inverse=True)
    _, codes, counts = np.unique(strata[first], return_inverse=True, return_counts=True)
    order = rng.permutation(len(first))
    order = order[np.argsort(codes[order], kind="stable")]
    order = order[counts[codes[order]] > 1]
    if not len(order):
        raise ValueError(
            "AutoGNN compares models on held-out labels, but each class has only one, or there "
            "is just one. Add labels, pass X_val and y_val, or fit a GAT or a ChebNet directly."
        )
    n_parts, n_folds = _count_parts(counts, X.graph.n_edges) if cv == "auto" else (cv, cv)
    part = np.full(len(first), -1)
    part[order] = np.arange(len(order)) % n_parts
    part = part[node_of_row]
    return [
        (np.flatnonzero(part != fold), np.flatnonzero(part == fold))
        for fold in range(min(n_folds, len(order)))
    ]


def _count_parts(class_counts: np.ndarray, n_edges: int) -> tuple[int, int]:
    """Return how many parts to cut, and how many of them to hold out in turn."""
    n_labels = int(class_counts.sum())
    if n_labels < _LABELS_FOR_HOLD_OUT:
        n_folds = 5 if n_edges <= _EDGES_FOR_FIVE_FOLDS else 3
        return n_folds, n_folds
    if n_labels - class_counts.max() < _MINORITY_FOR_HOLD_OUT:
        return 3, 3
    return max(int(np.clip(n_labels // 1000, 5, 10)), n_labels // _MOST_HELD_OUT), 1
