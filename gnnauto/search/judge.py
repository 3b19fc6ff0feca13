"""Scores of held-out predictions, and how far chance alone would move them."""

import math
import warnings
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from gnnauto.estimators.tasks import Labels
from gnnauto.search.outputs import ideal_outputs, standardised
from gnnauto.search.splits import Labelled

# What scoring=None means. A search scores thousands of times, so these are computed here.
DEFAULT_SCORING = {"classes": "accuracy", "labels": "average_precision", "values": "r2"}
# A floor under likelihoods, so that one confident miss does not outweigh all the rest.
LEAST_PROBABILITY = 1e-4


class Judge:
    """Scores a task's outputs for a fixed set of labelled examples.

    With ``scoring=None`` the score is weighted as the training loss is. ``class_weights`` has an
    entry for each class, and is for that task alone.
    """

    def __init__(
        self, scoring: Any, task: Any, data: Labelled, class_weights: np.ndarray | None = None
    ) -> None:
        self.scoring = scoring
        self.task = task
        self.data = data
        n_rows = len(data.y)
        # The groups that a resample keeps.
        self.codes = np.zeros(n_rows, int) if task.kind == "values" else task.strata(data.y)
        self.weights = np.ones(n_rows) if data.weights is None else data.weights
        if class_weights is not None:
            self.weights = self.weights * class_weights[self.codes]
        self.columns: np.ndarray | slice = slice(None)
        self.takes_all_classes = True
        if task.kind == "classes" and len(present := np.unique(self.codes)) < task.n_outputs:
            # Scorers such as neg_log_loss refuse a column whose class has no held-out member.
            self.takes_all_classes = self.problem() is None
            self.columns = slice(None) if self.takes_all_classes else present
        elif task.kind == "labels":
            self.takes_all_classes = bool(_varied(data.y).all())

    @cached_property
    def ideal(self) -> np.ndarray:
        return ideal_outputs(self.data.y, self.task)

    def __call__(self, outputs: np.ndarray, rows: np.ndarray | None = None) -> float:
        """Score the outputs, which have one row for each of ``rows`` (default: all)."""
        chosen, task = slice(None) if rows is None else rows, self.task
        if self.scoring is None or self.scoring == DEFAULT_SCORING[task.kind]:
            weights = self.weights[chosen] if self.scoring is None else np.ones(len(outputs))
            if task.kind == "classes":
                hits = outputs.argmax(axis=1) == self.codes[chosen]
                return float(np.average(hits, weights=weights))
            metric = _r2 if task.kind == "values" else _average_precision
            return metric(self.ideal[chosen], standardised(outputs, task), weights)
        X, y, outputs = self.data.X[chosen], self.data.y[chosen], outputs.astype(np.float64)
        if task.kind == "labels":
            return self._score_labels(outputs, X, y)
        if task.kind == "classes":
            task = copy(task)
            task.classes = task.classes[self.columns]
            outputs = outputs[:, self.columns] + 1e-30
            outputs /= outputs.sum(axis=1, keepdims=True)
        return float(task.score(self.scoring, outputs, X, y))

    def _score_labels(self, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        """Score all labels or, if the scorer cannot, those that some rows have and some lack."""
        with warnings.catch_warnings(action="ignore"):
            varied = np.flatnonzero(_varied(y))
            if not 0 < len(varied) < y.shape[1]:
                return float(self.task.score(self.scoring, outputs, X, y))
            with suppress(ValueError):
                if math.isfinite(score := self.task.score(self.scoring, outputs, X, y)):
                    return float(score)
            # One column would not be an indicator matrix.
            varied = np.resize(varied, max(len(varied), 2))
            return Labels(y[:, varied]).score(self.scoring, outputs[:, varied], X, y[:, varied])

    def errors(self, outputs: np.ndarray) -> np.ndarray:
        return (standardised(outputs, self.task) - self.ideal).astype(np.float32)

    def likelihood(self, outputs: np.ndarray) -> float:
        """Return minus the training loss, but for a factor, with a floor under probabilities."""
        ideal = self.ideal
        if self.task.kind == "values":
            by_row = -np.square(standardised(outputs, self.task) - ideal).sum(axis=1)
        elif self.task.kind == "labels":
            by_row = np.log(np.where(ideal, outputs, 1 - outputs) + LEAST_PROBABILITY).sum(axis=1)
        else:
            by_row = np.log(outputs[ideal] + LEAST_PROBABILITY)
        return float(self.weights @ by_row)

    def problem(self) -> str | None:
        """Say why the scorer cannot score these labels, if it cannot."""
        rng = np.random.default_rng(0)
        if self.task.kind == "values":
            guesses = rng.permutation(self.data.y.reshape(len(self.codes), -1))
        else:
            guesses = rng.dirichlet([1] * self.task.n_outputs, len(self.codes))
        try:
            with warnings.catch_warnings(action="ignore"):
                score = self(guesses)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None if math.isfinite(score) else f"its value is {score}"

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
        for _ in range(int(np.clip(1e6 // outputs.size, 10, 50))):
            swapped = rng.random((len(outputs), 1)) < 0.5
            first, second = np.where(swapped, rival, outputs), np.where(swapped, outputs, rival)
            leads.append(self(first) - self(second))
        return float(np.sqrt(np.mean(np.square(np.nan_to_num(leads)))))


def _varied(indicators: np.ndarray) -> np.ndarray:
    return indicators.max(axis=0) != indicators.min(axis=0)


def _r2(ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
    """The mean R² of standardised columns. One that is constant here counts as of variance 1."""
    shares = weights / weights.sum()
    variances = np.where(np.ptp(ideal, axis=0) > 0, shares @ (ideal - shares @ ideal) ** 2, 1)
    return float(np.mean(1 - shares @ (outputs - ideal) ** 2 / variances))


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
