"""What the labels allow: the task, which to keep back, and what the metric means for them."""

from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from gnnauto.graph.ids import examples
from gnnauto.tasks import Labelled, Task
from gnnauto.tasks.scorer import Scorer
from gnnauto.tasks.splits import hold_out

MAX_CLASSES = 1000
# A score on fewer nodes says nothing, and their labels would be missed in training.
FEWEST_TEST_NODES = 5
_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")
_FEW_CLASSES = 20
ERRORS = {"mae": "neg_mean_absolute_error", "rmse": "neg_root_mean_squared_error"}


def choose_task(
    y: np.ndarray, target: str, asked: str | None, metric: str | None
) -> tuple[str, np.ndarray, list[str]]:
    """Give "classification" or "regression", the targets as it needs them, and what to tell."""
    task, notes = asked or "classification", []
    if asked is None and y.dtype.kind in "iuf":
        task, reason = _guess_task(y, metric)
        other = "regression" if task == "classification" else "classification"
        notes.append(f"Task: {task}, because {reason}. For {other}, add --task {other}.")
    if task == "regression":
        y = _as_amounts(y, target)
        return task, y, notes + _describe_tail(y)
    y = y.astype(str).astype(object) if y.dtype.kind == "f" else y
    _check_classes(y, target)
    return task, y, notes


def _guess_task(y: np.ndarray, metric: str | None) -> tuple[str, str]:
    values = np.unique(y)
    if metric is not None:
        is_for_numbers = _is_for_numbers(metric)
        reason = f"--metric {metric} scores {'numbers' if is_for_numbers else 'classes'}"
        return "regression" if is_for_numbers else "classification", reason
    if len(values) <= 2:
        return "classification", "the target takes no more than two values"
    if y.dtype.kind == "f":
        return "regression", "the target holds fractions"
    holds = f"the target holds {len(values):,} different whole numbers"
    if len(values) <= min(_FEW_CLASSES, len(y) / 2):
        return "classification", holds.replace("holds", "holds only")
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if counts_up and len(values) <= _most_classes(y):
        return "classification", f"{holds}, from {values[0]} with no gap, like codes"
    return "regression", f"{holds}, from {values[0]:,} to {values[-1]:,}"


def _is_for_numbers(metric: str) -> bool:
    words = "r2", "error", "deviance", "explained_variance"
    return any(word in metric for word in words)


def reads_probabilities(metric: str) -> bool:
    words = "roc_auc", "average_precision", "log_loss", "brier", "top_k"
    return any(word in metric for word in words)


def _most_classes(y: np.ndarray) -> float:
    return min(MAX_CLASSES, max(_FEW_CLASSES, len(y) / 2))


def _as_amounts(y: np.ndarray, target: str) -> np.ndarray:
    amounts = np.full(len(y), np.nan) if y.dtype.kind in "mM" else pd.to_numeric(y, errors="coerce")
    if (unread := ~np.isfinite(amounts := amounts.astype(np.float64))).any():
        raise ValueError(
            f"Regression needs finite numbers, but the target {target!r} holds "
            f"{examples(pd.unique(y[unread]), 3)}. A blank cell means unlabelled."
        )
    if not np.ptp(amounts):
        raise ValueError(f"The target {target!r} is {amounts[0]:g} everywhere: nothing to learn.")
    return amounts


def _describe_tail(y: np.ndarray) -> list[str]:
    squares = np.sort(((y - y.mean()) / np.ptp(y)) ** 2)
    share = squares[len(y) - len(y) // 100 :].sum() / squares.sum()
    if share < 0.5:
        return []
    return [
        f"1% of the labels hold {share:.0%} of the target's variance, so they decide R² and RMSE. "
        "If ratios matter more than differences, fit on the target's logarithm."
    ]


def _check_classes(y: np.ndarray, target: str) -> None:
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(
            f"The target {target!r} has only the class {examples(classes)}. Label nodes of at "
            "least two classes; a blank cell means unlabelled."
        )
    if len(classes) > _most_classes(y):
        raise ValueError(
            f"The target {target!r} holds amounts or names, not classes: {len(classes):,} distinct "
            f"values, such as {examples(classes, 3)}. Choose another --target, group them into "
            f"at most {MAX_CLASSES:,} classes or, for numbers, use --task regression."
        )


def split(
    data: Labelled, task: Task, share: float, seed: int, groups: np.ndarray | None = None
) -> tuple[Labelled, Labelled | None]:
    """Keep back that share of each class or range of values, whatever the order of the rows.

    Each class leaves two nodes for training, so that the search can hold one out in turn. A group
    of rows goes where the first of them, by id, goes.
    """
    by_id = np.argsort(data.X.ids.astype(str))
    data = data.rows(by_id)
    units = np.arange(len(by_id)) if groups is None else pd.factorize(groups[by_id])[0]
    is_test = hold_out(task.strata(data.y), units, share, seed, fewest=0, spared=2)
    if is_test.sum() < FEWEST_TEST_NODES or len(np.unique(data.y[is_test])) < 2:
        return data, None
    return data.rows(np.flatnonzero(~is_test)), data.rows(np.flatnonzero(is_test))


def positive_class(name: str, y: np.ndarray) -> Any:
    """Give the class that a metric such as f1 is about: 1 or True, else the rarer of the two."""
    classes, counts = np.unique(y, return_counts=True)
    if name not in _OF_ONE_CLASS or len(classes) != 2:
        return None
    labels = classes.tolist()
    return labels[labels.index(1) if 1 in labels else counts.argmin()]


def choose_scoring(name: str, task: Task, data: Labelled) -> Any:
    """Give the scorer, or its name, that --metric means for these labels."""
    is_regression = not task.gives_probabilities
    if name not in (known := metrics.get_scorer_names()):
        usual = ["r2", *ERRORS] if is_regression else ["accuracy", "f1_macro", "roc_auc"]
        close = get_close_matches(name, known, cutoff=0.4) or usual
        raise ValueError(f"--metric {name!r} is not a scikit-learn scorer. Try {examples(close)}.")
    if _is_for_numbers(name) != is_regression:
        kind, usual = ("numbers", ["r2", *ERRORS]) if is_regression else ("classes", ["accuracy"])
        raise ValueError(
            f"--metric {name} cannot score {kind}. Try {examples(usual)}, or another --task."
        )
    if is_regression:
        if problem := Scorer(name, task, data).problem():
            raise ValueError(f"--metric {name} cannot score these numbers. ({problem})")
        return name
    classes = np.unique(data.y)
    if (positive := positive_class(name, data.y)) is not None:
        method = "predict_proba" if name == "average_precision" else "predict"
        function = getattr(metrics, f"{name}_score")
        quiet = {"zero_division": 0} if method == "predict" else {}
        return metrics.make_scorer(function, response_method=method, pos_label=positive, **quiet)
    scoring = "roc_auc_ovr" if name == "roc_auc" and len(classes) > 2 else name
    if problem := Scorer(scoring, task, data).problem():
        cure = f"Use {name}_macro." if f"{name}_macro" in known else f"({problem})"
        raise ValueError(f"--metric {name} cannot score these {len(classes)} classes. {cure}")
    return scoring
