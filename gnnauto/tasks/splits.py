"""Stratified hold-outs and folds, for early stopping, the searches and the command."""

import numbers
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import check_cv

from gnnauto.tasks.base import Task
from gnnauto.tasks.checks import check_order
from gnnauto.tasks.labelled import Fold, Labelled

Split = tuple[np.ndarray, np.ndarray]

# One hold-out is enough when it has hundreds of nodes, and dozens outside the largest class.
_LABELS_FOR_HOLD_OUT = 2000
_MINORITY_FOR_HOLD_OUT = 300
# Every trial's held-out predictions are kept, and scored hundreds of times.
_MOST_HELD_OUT = 30_000
# Above this many edges, five fits for each trial would leave too few trials.
_EDGES_FOR_FIVE_FOLDS = 50_000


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
    task = data.task(regression)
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
        splitter = check_cv(cv, data.y, classifier=task.is_exclusive)
        pairs = splitter.split(data.X, data.y, *[groups] * (groups is not None))
        splits = [(positions[train], positions[test]) for train, test in pairs]
        if not splits:
            raise ValueError("cv gave no splits. A generator can be used once: pass a list.")
        if task.is_exclusive:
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
    check_order(X, groups, "groups")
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
    order = _shuffled(rng, *[sizes] * (groups is not None), codes)
    order = order[counts[codes[order]] > 1]
    n_parts, n_folds = _count_parts(counts, data.X.graph.n_edges) if cv == "auto" else (cv, cv)
    part = np.full(len(sizes), -1)
    part[order] = np.arange(len(order)) % n_parts
    if groups is not None and task.is_exclusive:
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
            "fit a network directly."
        )
    if groups is not None and n_folds < len(folds):  # a large group makes its part large
        folds = folds[np.argsort(np.abs(held[folds] - len(part) / n_parts), kind="stable")]
    return [(np.flatnonzero(part != k), np.flatnonzero(part == k)) for k in folds[:n_folds]]


def _shuffled(rng: np.random.Generator, *keys: np.ndarray) -> np.ndarray:
    """Return an order that sorts by the keys, the last one first, and is random among equals."""
    order = rng.permutation(len(keys[0]))
    return order[np.lexsort([key[order] for key in keys])]


def hold_out(
    strata: np.ndarray, units: np.ndarray, share: float, seed: int, *, fewest: int, spared: int
) -> np.ndarray:
    """Mark that share of each stratum's rows.

    Parameters
    ----------
    strata, units : (n_rows,)
        Rows of one unit go together, in the stratum of the first of them.
    fewest, spared : int
        Each stratum gives at least `fewest` units, as long as `spared` of them remain.
    """
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    _, codes, counts = np.unique(strata[firsts], return_inverse=True, return_counts=True)
    quotas = np.minimum(np.round(share * counts).clip(fewest), counts - spared)
    order = _shuffled(np.random.default_rng(seed), codes)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    is_held = np.isin(units, order[ranks < np.repeat(quotas, counts)])
    # A unit with several labels may have taken all of a class with it.
    return is_held & ~np.isin(units, units[~np.isin(strata, strata[~is_held])])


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
