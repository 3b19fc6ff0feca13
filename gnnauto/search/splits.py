"""AutoGNN's labelled data, and the folds on which it compares its models."""

import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from gnnauto.estimators.inductive import restrict
from gnnauto.estimators.tasks import Task, task_for
from gnnauto.estimators.validation import (
    _check_order,
    check_sample_weight,
    check_targets,
    check_validation_set,
)
from gnnauto.graph import Nodes, as_examples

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

    def sample(self, share: float, task: Task, seed: int, per_class: float = 100) -> "Labelled":
        """Return about that share of the rows, and `per_class` or so of each rarer class."""
        if share >= 1:
            return self
        _, first, codes, counts = np.unique(
            task.strata(self.y), return_index=True, return_inverse=True, return_counts=True
        )
        chances = np.maximum(share, per_class / counts)[codes]
        chances[first] = 1
        return self.rows(np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < chances))


class Fold(NamedTuple):
    train: Labelled
    held_out: Labelled

    def restricted(self) -> "Fold":
        """Return it with a training graph that has no other nodes than the training ones."""
        X, X_val = restrict(self.train.X, self.held_out.X)
        return Fold(self.train._replace(X=X), self.held_out._replace(X=X_val))


def check_labelled(
    X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, regression: bool
) -> tuple[Labelled, Labelled | None]:
    """Return the training data, and the validation data if there is any."""
    X = _require_graph(X)
    if not len(X):
        raise ValueError("X holds no nodes. Choose the labelled ones with graph.nodes(ids).")
    data = Labelled(X, check_targets(X, y, regression))
    if sample_weight is not None:
        data = data._replace(weights=check_sample_weight(X, sample_weight))
    labels = check_validation_set(X, data.y, X_val, y_val, regression)
    return data, None if labels is None else Labelled(_require_graph(X_val), labels)


def _require_graph(X: Any) -> Any:
    if (examples := as_examples(X)) is None:
        raise ValueError(
            "X must be a Graph, graph.nodes(ids) or a list of Graph, but a "
            f"{type(X).__name__} has no edges. In a Pipeline, wrap each transformer in "
            "MapFeatures. For a table with no graph, tune a network with n_neighbors=k in "
            "TunerSearchCV."
        )
    return examples


class Partition(NamedTuple):
    """The training data, its folds, and all their held-out rows one after another."""

    data: Labelled
    folds: list[Fold]
    held_out: Labelled
    task: Task
    inductive: bool


def partition(
    data: Labelled,
    validation: Labelled | None,
    *,
    regression: bool,
    cv: Any = "auto",
    groups: Any,
    seed: int,
    inductive: bool,
) -> Partition:
    """Settle the task, and hold out the validation data or else the folds of `cv`."""
    # Values of weight 0 must not set the scale.
    counted = data.weights > 0 if regression and data.weights is not None else ...
    task = task_for(data.y[counted], regression)
    if validation is not None:
        fold = Fold(data, validation).restricted() if inductive else Fold(data, validation)
        return Partition(fold.train, [fold], fold.held_out, task, inductive)
    data = data.restricted() if inductive else data
    return Partition(data, *make_folds(cv, data, task, seed, inductive, groups), task, inductive)


def make_folds(
    cv: Any, data: Labelled, task: Task, seed: int, inductive: bool = False, groups: Any = None
) -> tuple[list[Fold], Labelled]:
    """Return the folds, and all their held-out nodes one after another."""
    if groups is not None:
        groups = _check_groups(data.X, groups)
    if isinstance(cv, str | numbers.Integral):
        splits = _stratified(cv, data, task, groups, np.random.default_rng(seed))
    else:
        positions = np.arange(len(data.y))
        splitter = check_cv(cv, data.y, classifier=task.kind == "classes")
        pairs = splitter.split(data.X, data.y, *[groups] * (groups is not None))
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
        warnings.warn(message, stacklevel=6)
    return usable


def _check_groups(X: Any, groups: Any) -> np.ndarray:
    if isinstance(X, Nodes):
        _check_order(X, groups, "groups")
    groups = np.asarray(groups)
    if groups.shape != (len(X),):
        raise ValueError(
            f"groups has shape {groups.shape}, expected ({len(X)},): one for each row."
        )
    if pd.isna(groups).any():
        raise ValueError("groups has missing values. Give each such row a group of its own.")
    return groups


def _stratified(
    cv: Any, data: Labelled, task: Task, groups: np.ndarray | None, rng: np.random.Generator
) -> list[Split]:
    """Deal each stratum's units out over the folds. Every class is in every training set."""
    unit_of_row = _units(data.X.positions, groups)
    sizes = np.bincount(unit_of_row)
    _, first = np.unique(data.X.positions, return_index=True)
    strata = np.unique(task.strata(data.y), return_inverse=True)[1]
    counts = np.bincount(strata[first], minlength=strata.max() + 1)
    # A unit is dealt with the rarest stratum that it holds.
    by_rarity = first[np.argsort(counts[strata[first]], kind="stable")]
    codes = strata[by_rarity[np.unique(unit_of_row[by_rarity], return_index=True)[1]]]
    order = rng.permutation(len(sizes))
    if groups is not None:
        order = order[np.argsort(sizes[order], kind="stable")]
    order = order[np.argsort(codes[order], kind="stable")]
    order = order[counts[codes[order]] > 1]
    n_parts, n_folds = _count_parts(counts, data.X.graph.n_edges) if cv == "auto" else (cv, cv)
    part = np.full(len(sizes), -1)
    part[order] = np.arange(len(order)) % n_parts
    if groups is not None and task.kind == "classes":
        _keep_classes_in_training(part, unit_of_row, strata, sizes)
    part = part[unit_of_row]
    held = np.bincount(part[part >= 0], minlength=n_parts)
    folds = np.flatnonzero((held > 0) & (held < len(part)))
    if not len(folds):
        lack = "each class has only one, or there is just one. Add labels"
        if groups is not None and len(order):
            lack = "no group can be held out without a whole class, or all rows. Use finer groups"
        raise ValueError(
            f"AutoGNN compares models on held-out labels, but {lack}, pass X_val and y_val, or "
            "fit a GAT or a ChebNet directly."
        )
    if groups is not None and n_folds < len(folds):  # a large group makes its part large
        folds = folds[np.argsort(np.abs(held[folds] - len(part) / n_parts), kind="stable")]
    return [(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in folds[:n_folds]]


def _units(positions: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Number the sets of rows that must not be on both sides: a group, and a node's repeats."""
    nodes = np.unique(positions, return_inverse=True)[1]
    if groups is None:
        return nodes
    n_rows = len(nodes)
    links = np.ones(n_rows, bool), (nodes, n_rows + pd.factorize(groups)[0])
    components = connected_components(sp.coo_array(links, (2 * n_rows,) * 2), directed=False)[1]
    return np.unique(components[nodes], return_inverse=True)[1]


def _keep_classes_in_training(
    part: np.ndarray, unit_of_row: np.ndarray, classes: np.ndarray, sizes: np.ndarray
) -> None:
    """Of each class that lies in one part alone, take the smallest unit out of that part."""
    units = pd.DataFrame({"unit": unit_of_row, "part": part[unit_of_row]}).groupby(classes)
    for alone in np.flatnonzero(units["part"].nunique() == 1):
        members = units.get_group(alone)["unit"].to_numpy()
        if (part[members] >= 0).all():
            part[members[sizes[members].argmin()]] = -1


def _count_parts(class_counts: np.ndarray, n_edges: int) -> tuple[int, int]:
    """Return how many parts to cut, and how many of them to hold out in turn."""
    n_labels = int(class_counts.sum())
    if n_labels < _LABELS_FOR_HOLD_OUT:
        n_folds = 5 if n_edges <= _EDGES_FOR_FIVE_FOLDS else 3
        return n_folds, n_folds
    if n_labels - class_counts.max() < _MINORITY_FOR_HOLD_OUT:
        return 3, 3
    return max(int(np.clip(n_labels // 1000, 5, 10)), n_labels // _MOST_HELD_OUT), 1
