"""What is predicted: a class, several labels, or numbers.

A task's "outputs" are float64, with a row for each example: the probability of each class, the
probability of each label, or values in the units of y.
"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import sklearn
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, get_scorer, r2_score

from gnnauto.estimators.validation import weigh_classes

_MOST_STRATA, _SMALLEST_STRATUM = 5, 10


class Task:
    kind: ClassVar[str]
    """Also names the loss, in `gnnauto.training.objectives.LOSSES`."""
    n_outputs: int

    def encode(self, y: np.ndarray) -> np.ndarray:
        """`y` as the network learns it: class numbers, or a column for each output."""
        raise NotImplementedError

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A group number for each row, such that splits should keep the groups' shares."""
        raise NotImplementedError

    def balance(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A factor for each column of `targets`, as `class_weight` asks."""
        raise NotImplementedError

    def targets(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted examples as the loss takes them, added up in the given output rows."""
        raise NotImplementedError

    def total_weight(self, targets: np.ndarray) -> float:
        """What to divide `targets` by for the loss to be a mean."""
        return float(targets.sum())

    def first_bias(self, targets: np.ndarray) -> np.ndarray | float:
        """Where the output's bias starts."""
        return 0.0

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """What ``predict`` gives."""
        raise NotImplementedError

    def score(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        """What a scorer, its name, or None for ``score``, gives a model with these outputs."""
        is_regression = isinstance(self, Values)
        with sklearn.config_context(skip_parameter_validation=True):
            if scoring is None:
                metric = r2_score if is_regression else accuracy_score
                return float(metric(y, self.decide(outputs)))
            answers = (_Estimates if is_regression else _Probabilities)(self, outputs)
            return float(get_scorer(scoring)(answers, X, y))

    def accepts(self, other: "Task") -> bool:
        """Whether a network of this task can go on learning the other."""
        return self.kind == other.kind and self.n_outputs == other.n_outputs


class Classes(Task):
    """One class for each example."""

    kind = "classes"

    def __init__(self, y: np.ndarray) -> None:
        self.classes = np.unique(y)
        self.n_outputs = len(self.classes)
        if self.n_outputs < 2:
            raise ValueError(f"y holds {self.n_outputs} class, and training needs at least 2.")

    def encode(self, y: np.ndarray) -> np.ndarray:
        return pd.Index(self.classes).get_indexer(pd.Index(y))

    strata = encode

    def balance(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weigh_classes(class_weight, y, weights)

    def targets(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        cells, size = rows * self.n_outputs + self.encode(y), (rows.max() + 1) * self.n_outputs
        return np.bincount(cells, weights, size).reshape(-1, self.n_outputs)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        out = logits.astype(np.float64)  # in place from here: there may be millions of rows
        out -= out.max(axis=1, keepdims=True)
        np.exp(out, out=out)
        out /= out.sum(axis=1, keepdims=True)
        return out

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self.classes[outputs.argmax(axis=1)]

    def score(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        if scoring is None or scoring == "accuracy":  # the scorer's checks cost more than an epoch
            return float(np.mean(self.decide(outputs) == y))
        return super().score(scoring, outputs, X, y)

    def accepts(self, other: Task) -> bool:
        return isinstance(other, Classes) and np.array_equal(self.classes, other.classes)


class Labels(Task):
    """Any number of labels for each example, given as an indicator matrix."""

    kind = "labels"

    def __init__(self, y: np.ndarray) -> None:
        self.n_outputs = y.shape[1]
        self.dtype = y.dtype.name
        # Scorers take two classes for a binary task, and would keep one column of two labels.
        self.classes = np.arange(self.n_outputs) if self.n_outputs > 2 else np.array([[0, 1]] * 2)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.float64)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row's rarest label."""
        by_rarity = y[:, np.argsort(y.sum(axis=0), kind="stable")].astype(bool)
        rarest = np.where(by_rarity.any(axis=1), by_rarity.argmax(axis=1), -1)
        return np.unique(rarest, return_inverse=True)[1]

    def balance(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if class_weight is None:
            return np.ones(2 * self.n_outputs)
        if not (isinstance(class_weight, str) and class_weight == "balanced"):
            raise ValueError(
                'With an indicator matrix as y, class_weight must be None or "balanced", which '
                f"weighs each label's presence and absence alike; got {class_weight!r}."
            )
        totals = weights @ self._present_and_absent(y)
        return weights.sum() / 2 / np.where(totals > 0, totals, weights.sum() / 2)

    def targets(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _add_up(rows, weights[:, None] * self._present_and_absent(y))

    def first_bias(self, targets: np.ndarray) -> np.ndarray:
        """The labels' log odds, which would otherwise take the first hundred epochs to learn."""
        present, absent = np.split(targets.sum(axis=0, dtype=np.float64), 2)
        return logit(np.clip(present / (present + absent), 1e-3, 1 - 1e-3))

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits, dtype=np.float64)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0.5).astype(self.dtype)

    def _present_and_absent(self, y: np.ndarray) -> np.ndarray:
        return np.hstack([self.encode(y), 1 - self.encode(y)])


class Values(Task):
    """One or several numbers for each example. The network learns them standardised."""

    kind = "values"

    def __init__(self, y: np.ndarray) -> None:
        self.flat = y.ndim == 1
        columns = y.reshape(len(y), -1)
        self.n_outputs = columns.shape[1]
        size = np.abs(columns).max(axis=0)
        size[size == 0] = 1  # dividing by it keeps squares from overflowing or vanishing
        self.mean = (columns / size).mean(axis=0) * size
        self.scale = (columns / size).std(axis=0) * size
        """0 for a constant column, which is then predicted exactly."""

    def encode(self, y: np.ndarray) -> np.ndarray:
        return (y.reshape(len(y), -1) - self.mean) / np.where(self.scale > 0, self.scale, np.inf)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Quantiles of the first output."""
        first = y.reshape(len(y), -1)[:, 0]
        count = min(_MOST_STRATA, max(1, len(y) // _SMALLEST_STRATUM))
        bins = np.searchsorted(np.quantile(first, np.arange(1, count) / count), first)
        return np.unique(bins, return_inverse=True)[1]

    def balance(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.ones(1 + 2 * self.n_outputs)

    def targets(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        powers = [np.ones((len(y), 1)), self.encode(y), self.encode(y) ** 2]
        return _add_up(rows, weights[:, None] * np.hstack(powers))

    def total_weight(self, targets: np.ndarray) -> float:
        return float(targets[:, 0].sum() * self.n_outputs)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return logits * self.scale + self.mean

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0] if self.flat else outputs

    def score(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        try:
            return super().score(scoring, outputs, X, y)
        except ValueError:  # logarithmic errors and deviances refuse a prediction below zero
            floor = np.where(y > 0, y, np.inf).min(axis=0).clip(max=self.scale)
            return super().score(scoring, np.where(outputs <= 0, floor, outputs), X, y)


def task_for(y: np.ndarray, regression: bool) -> Task:
    """The task of targets that `check_targets` has passed."""
    return Values(y) if regression else Labels(y) if y.ndim == 2 else Classes(y)


def _add_up(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.zeros((rows.max() + 1, values.shape[1]))
    np.add.at(totals, rows, values)
    return totals


class _Answers(BaseEstimator):
    """A model that knows its answers for one X."""

    def __init__(self, task: Any, outputs: np.ndarray) -> None:
        self.task, self.outputs = task, outputs

    def predict(self, X: Any) -> np.ndarray:
        return self.task.decide(self.outputs)


class _Estimates(RegressorMixin, _Answers):
    pass


class _Probabilities(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> np.ndarray:
        return self.task.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.outputs
