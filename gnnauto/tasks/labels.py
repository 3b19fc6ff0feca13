"""The task of any number of labels for each example."""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import expit, logit

from gnnauto.tasks.base import Task, add_up
from gnnauto.tasks.calibration import LEAST_PROBABILITY, Calibration, fit_calibration, sharpened


class Labels(Task):
    """Any number of labels for each example, given as an indicator matrix."""

    kind, default_scoring = "labels", "average_precision"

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
        return add_up(rows, weights[:, None] * self._present_and_absent(y))

    def first_bias(self, targets: np.ndarray) -> np.ndarray:
        """The labels' log odds, which would otherwise take the first hundred epochs to learn."""
        present, absent = np.split(targets.sum(axis=0, dtype=np.float64), 2)
        return logit(np.clip(present / (present + absent), 1e-3, 1 - 1e-3))

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits, dtype=np.float64)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0.5).astype(self.dtype)

    def score_held_out(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        with warnings.catch_warnings(action="ignore"):
            varied = np.flatnonzero(_varied(y))
            if not 0 < len(varied) < y.shape[1]:
                return self.score(scoring, outputs, X, y)
            with suppress(ValueError):
                if math.isfinite(score := self.score(scoring, outputs, X, y)):
                    return score
            # One column would not be an indicator matrix.
            varied = np.resize(varied, max(len(varied), 2))
            return Labels(y[:, varied]).score(scoring, outputs[:, varied], X, y[:, varied])

    def is_complete(self, y: np.ndarray) -> bool:
        return bool(_varied(y).all())

    def default_score(self, ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        return _average_precision(ideal, outputs, weights)

    def log_likelihoods(self, ideal: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.log(np.where(ideal, outputs, 1 - outputs) + LEAST_PROBABILITY).sum(axis=1)

    def adjusted(self, outputs: np.ndarray, power: float = 1.0, odds: Any = 1.0) -> np.ndarray:
        raised = sharpened(outputs, power) * odds
        return raised / (raised + sharpened(np.maximum(1 - outputs, 0), power))

    def calibrate(
        self, outputs: np.ndarray, ideal: np.ndarray, weights: np.ndarray, most_cells: int
    ) -> Calibration:
        return fit_calibration(outputs, ideal, weights, most_cells, exclusive=False)

    def decision_odds(self, class_weight: Any, y: np.ndarray) -> np.ndarray | None:
        if class_weight is None:
            return None
        return np.divide(*np.split(self.balance(class_weight, y, np.ones(len(y))), 2))

    def _present_and_absent(self, y: np.ndarray) -> np.ndarray:
        return np.hstack([self.encode(y), 1 - self.encode(y)])


def _varied(indicators: np.ndarray) -> np.ndarray:
    return indicators.max(axis=0) != indicators.min(axis=0)


def _average_precision(ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the labels that occur, all sorted at once."""
    order = np.argsort(-outputs.T, axis=1)
    ranked = np.take_along_axis(outputs.T, order, axis=1)
    hits = np.take_along_axis(ideal.T, order, axis=1) * weights[order]
    found = hits.cumsum(axis=1)
    # Rows that tie share the precision at the last of them.
    ends = np.where(np.diff(ranked, append=-np.inf) < 0, np.arange(len(weights)), len(weights) - 1)
    ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
    precisions = np.take_along_axis(found / weights[order].cumsum(axis=1), ends, axis=1)
    occurs = found[:, -1] > 0
    areas = (hits * precisions).sum(axis=1)[occurs] / found[occurs, -1]
    return float(areas.mean()) if occurs.any() else 0.0
