"""The folds on which AutoGNN compares its models."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from gnnauto.graph import Nodes

Split = tuple[np.ndarray, np.ndarray]

# One hold-out is enough when it has hundreds of nodes, and dozens outside the largest class.
_LABELS_FOR_HOLD_OUT = 2000
_MINORITY_FOR_HOLD_OUT = 300
# Above this many edges, five fits for each trial would leave too few trials.
_EDGES_FOR_FIVE_FOLDS = 50_000


class Labelled(NamedTuple):
    """Nodes with their labels, and perhaps a weight for each."""

    X: Nodes
    y: np.ndarray
    weights: np.ndarray | None = None

    def rows(self, rows: np.ndarray) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.X[rows], self.y[rows], weights)


class Fold(NamedTuple):
    train: Labelled
    held_out: Labelled


def make_folds(cv: Any, data: Labelled, seed: int) -> tuple[list[Fold], Labelled]:
    """Return the folds, and all their held-out nodes one after another."""
    if isinstance(cv, str | numbers.Integral):
        splits = _stratified(cv, data, np.random.default_rng(seed))
    else:
        positions = np.arange(len(data.y))
        pairs = check_cv(cv, data.y, classifier=True).split(data.X, data.y)
        splits = [(positions[train], positions[test]) for train, test in pairs]
        if not splits:
            raise ValueError("cv gave no splits. A generator can be used once: pass a list.")
    if data.weights is not None:
        # A label of weight 0 must not stop or select a model either.
        splits = [(train, test[data.weights[test] > 0]) for train, test in splits]
        splits = [split for split in splits if len(split[1])]
    folds = [Fold(data.rows(train), data.rows(test)) for train, test in splits]
    return folds, data.rows(np.concatenate([test for _, test in splits]))


def _stratified(cv: Any, data: Labelled, rng: np.random.Generator) -> list[Split]:
    """Deal each class out over the folds. Every class is in every training set."""
    # A node that X lists twice must not be on both sides.
    _, first, node_of_row = np.unique(data.X.positions, return_index=True, return_inverse=True)
    _, codes, counts = np.unique(data.y[first], return_inverse=True, return_counts=True)
    order = rng.permutation(len(first))
    order = order[np.argsort(codes[order], kind="stable")]
    order = order[counts[codes[order]] > 1]
    if not len(order):
        raise ValueError(
            "AutoGNN compares models on held-out labels, but each class has only one. Add labels, "
            "pass X_val and y_val, or fit GATClassifier or ChebNetClassifier directly."
        )
    n_parts, n_folds = _count_parts(counts, data.X.graph.n_edges) if cv == "auto" else (cv, cv)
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
    return int(np.clip(n_labels // 1000, 5, 10)), 1
