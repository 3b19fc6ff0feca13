"""Scores of held-out predictions, and how far chance alone would move them."""

import math
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from gnnauto.tasks.base import Task
from gnnauto.tasks.calibration import Calibration
from gnnauto.tasks.labelled import Labelled

_FEWEST_SWAPS = 10


class Scorer:
    """Scores a task's outputs for a fixed set of labelled examples.

    With ``scoring=None`` the score is weighted as the training loss is. ``class_weights`` has an
    entry for each class, and is for that task alone. An estimate of noise aims to take no more
    than ``spare_seconds``.
    """

    def __init__(
        self,
        scoring: Any,
        task: Task,
        data: Labelled,
        class_weights: np.ndarray | None = None,
        spare_seconds: float = math.inf,
    ) -> None:
        self.spare_seconds = spare_seconds
        # What the quickest call took.
        self.seconds = 0.0
        self.scoring = scoring
        self.task = task
        self.data = data
        n_rows = len(data.y)
        # The groups that a resample keeps.
        self.codes = task.strata(data.y) if task.gives_probabilities else np.zeros(n_rows, int)
        self.weights = np.ones(n_rows) if data.weights is None else data.weights
        if class_weights is not None:
            self.weights = self.weights * class_weights[self.codes]

    @cached_property
    def ideal(self) -> np.ndarray:
        return self.task.ideal(self.data.y)

    @cached_property
    def takes_all_outputs(self) -> bool:
        """Whether the scorer can score these labels as they are, though they may lack a class."""
        if self.task.is_complete(self.data.y):
            return True
        return self.task.is_exclusive and not self._problem_with(self._score_unaided)

    def __call__(self, outputs: np.ndarray, rows: np.ndarray | None = None) -> float:
        """Score the outputs, which have one row for each of ``rows`` (default: all)."""
        started = time.perf_counter()
        score = self._score(outputs, slice(None) if rows is None else rows)
        seconds = time.perf_counter() - started
        self.seconds = min(self.seconds or seconds, seconds)
        return score

    def has_time_for(self, n_calls: int) -> bool:
        return n_calls * self.seconds <= self.spare_seconds

    def _score(self, outputs: np.ndarray, chosen: Any) -> float:
        if self.scoring is None or self.scoring == self.task.default_scoring:
            weights = self.weights[chosen] if self.scoring is None else np.ones(len(outputs))
            return self.task.default_score(self.ideal[chosen], outputs, weights)
        X, y = self.data.X[chosen], self.data.y[chosen]
        return self.task.score_held_out(self.scoring, outputs.astype(np.float64), X, y)

    def errors(self, outputs: np.ndarray) -> np.ndarray:
        return (self.task.standardised(outputs) - self.ideal).astype(np.float32)

    def likelihood(self, outputs: np.ndarray) -> float:
        return float(self.weights @ self.task.log_likelihoods(self.ideal, outputs))

    def calibrate(self, outputs: np.ndarray, most_cells: int) -> Calibration:
        return self.task.calibrate(outputs, self.ideal, self.weights, most_cells)

    def decision_odds(self, outputs: np.ndarray) -> np.ndarray:
        """Shift probability towards the rare classes, if the scorer clearly gains by it.

        Under F1 or balanced accuracy, the likeliest class is not the best answer.
        """
        shares = (self.ideal.sum(axis=0) + 1) / (len(outputs) + 2)
        odds = shares if self.task.is_exclusive else shares / (1 - shares)
        options = [odds**-power for power in (0, 0.25, 0.5, 0.75, 1)]
        shifted = [self.task.adjusted(outputs, odds=factors) for factors in options]
        scores = np.nan_to_num([self(each) for each in shifted], nan=-np.inf)
        best = int(scores.argmax())
        gain = scores[best] - scores[0]
        is_clear = gain > 1e-9 and gain > self.standard_error(shifted[best], shifted[0])
        return options[best if is_clear else 0]

    def problem(self) -> str | None:
        """Say why the scorer cannot score these labels, if it cannot."""
        return self._problem_with(self)

    def _score_unaided(self, outputs: np.ndarray) -> float:
        return self.task.score(self.scoring, outputs, self.data.X, self.data.y)

    def _problem_with(self, score: Callable[[np.ndarray], float]) -> str | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                value = score(self.task.guesses(self.data.y, np.random.default_rng(0)))
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None if math.isfinite(value) else f"its value is {value}"

    def resample(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a bootstrap sample of rows within each class, so that no class is lost."""
        order = np.argsort(self.codes, kind="stable")
        counts = np.bincount(self.codes)
        codes = self.codes[order]
        return order[(np.cumsum(counts) - counts)[codes] + rng.integers(counts[codes])]

    def standard_error(self, outputs: np.ndarray, rival: np.ndarray | None = None) -> float:
        """Estimate the noise of a score, or of its lead over a rival on the same examples."""
        rng = np.random.default_rng(0)
        n_samples = int(np.clip(2e6 // outputs.size, 6, 30))
        scores = []
        for rows in (self.resample(rng) for _ in range(n_samples)):
            baseline = 0.0 if rival is None else self(rival[rows], rows)
            scores.append(self(outputs[rows], rows) - baseline)
        return float(np.nan_to_num(np.std(scores, ddof=1)))

    def chance_lead(self, outputs: np.ndarray, rival: np.ndarray) -> float:
        """Return the typical lead of one model over the other, if they swap rows at random.

        Unlike a bootstrap, this is not 0 where one model wins on all of a few rows.
        """
        rng = np.random.default_rng(0)
        leads = []
        for _ in range(int(np.clip(1e6 // outputs.size, _FEWEST_SWAPS, 50))):
            swapped = rng.random((len(outputs), 1)) < 0.5
            first, second = np.where(swapped, rival, outputs), np.where(swapped, outputs, rival)
            leads.append(self(first) - self(second))
            if len(leads) > 1 and not self.has_time_for(2 * len(leads) + 2):
                break
        # A few swaps may understate it.
        doubt = math.sqrt(max(1, _FEWEST_SWAPS / len(leads)))
        return doubt * float(np.sqrt(np.mean(np.square(np.nan_to_num(leads)))))
