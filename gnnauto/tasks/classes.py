"""The task of one class for each example."""

import math
import warnings
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from gnnauto.tasks.base import Task
from gnnauto.tasks.calibration import LEAST_PROBABILITY, Calibration, fit_calibration, sharpened
from gnnauto.tasks.checks import weigh_classes


class Classes(Task):
    """One class for each example."""

    kind, default_scoring = "classes", "accuracy"
    is_exclusive = True

    def __init__(self, y: np.ndarray) -> None:
        self.classes = np.unique(y)
        self.n_outputs = len(self.classes)
        if self.n_outputs < 2:
            raise ValueError(f"y holds {self.n_outputs} class, and training needs at least 2.")

    @property
    def output_names(self) -> np.ndarray:
        return self.classes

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

    def score_held_out(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        outputs = outputs + 1e-30
        outputs /= outputs.sum(axis=1, keepdims=True)
        if self.is_complete(y):
            return self.score(scoring, outputs, X, y)
        # Scorers such as neg_log_loss refuse a column whose class has no member in y.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            if math.isfinite(score := self.score(scoring, outputs, X, y)):
                return score
        present, narrower = np.unique(self.encode(y)), copy(self)
        narrower.classes, outputs = self.classes[present], outputs[:, present]
        return narrower.score(scoring, outputs / outputs.sum(axis=1, keepdims=True), X, y)

    def is_complete(self, y: np.ndarray) -> bool:
        return len(pd.unique(y)) == self.n_outputs

    def default_score(self, ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        hits = ideal[np.arange(len(ideal)), outputs.argmax(axis=1)]
        return float(np.average(hits, weights=weights))

    def ideal(self, y: np.ndarray) -> np.ndarray:
        return self.encode(y)[:, None] == np.arange(self.n_outputs)

    def log_likelihoods(self, ideal: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.log(outputs[ideal] + LEAST_PROBABILITY)

    def adjusted(self, outputs: np.ndarray, power: float = 1.0, odds: Any = 1.0) -> np.ndarray:
        raised = sharpened(outputs, power) * odds
        return raised / raised.sum(axis=1, keepdims=True)

    def calibrate(
        self, outputs: np.ndarray, ideal: np.ndarray, weights: np.ndarray, most_cells: int
    ) -> Calibration:
        return fit_calibration(outputs, ideal, weights, most_cells, exclusive=True)

    def decision_odds(self, class_weight: Any, y: np.ndarray) -> np.ndarray | None:
        return None if class_weight is None else self.balance(class_weight, y, np.ones(len(y)))

    def accepts(self, other: Task) -> bool:
        return isinstance(other, Classes) and np.array_equal(self.classes, other.classes)
