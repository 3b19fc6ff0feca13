"""Scores of held-out predictions, and how far chance alone would move them."""

import math
import warnings
from typing import Any

import numpy as np

from gnnauto.estimators.scoring import score_probabilities
from gnnauto.search.splits import Labelled


class Judge:
    """Scores class probabilities for a fixed set of labelled nodes.

    With ``scoring=None`` the score is accuracy, weighted as the training loss is.
    """

    def __init__(
        self, scoring: Any, classes: np.ndarray, data: Labelled, class_weights: np.ndarray
    ) -> None:
        self.scoring = scoring
        self.classes = classes
        self.data = data
        self.codes = np.searchsorted(classes, data.y)
        self.weights = class_weights[self.codes] * (1 if data.weights is None else data.weights)
        self.columns: np.ndarray | slice = slice(None)
        # Scorers such as neg_log_loss refuse a column whose class has no held-out member.
        present = np.unique(self.codes)
        self.takes_all_classes = len(present) == len(classes) or self.problem() is None
        if not self.takes_all_classes:
            self.columns = present

    def __call__(self, probabilities: np.ndarray, rows: np.ndarray | None = None) -> float:
        """Score the probabilities, which have one row for each of ``rows`` (default: all)."""
        chosen = slice(None) if rows is None else rows
        if self.scoring is None or self.scoring == "accuracy":
            hits = probabilities.argmax(axis=1) == self.codes[chosen]
            weights = self.weights[chosen] if self.scoring is None else None
            return float(np.average(hits, weights=weights))
        kept = probabilities[:, self.columns].astype(np.float64) + 1e-30
        kept /= kept.sum(axis=1, keepdims=True)
        X, y = self.data.X[chosen], self.data.y[chosen]
        return float(score_probabilities(self.scoring, self.classes[self.columns], kept, X, y))

    def problem(self) -> str | None:
        """Say why the scorer cannot score these labels, if it cannot."""
        guesses = np.random.default_rng(0).dirichlet([1] * len(self.classes), len(self.codes))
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

    def standard_error(self, probabilities: np.ndarray, rival: np.ndarray | None = None) -> float:
        """Estimate the noise of a score, or of its lead over a rival on the same nodes."""
        rng = np.random.default_rng(0)
        n_samples = int(np.clip(2e6 // probabilities.size, 6, 30))
        scores = []
        for rows in (self.resample(rng) for _ in range(n_samples)):
            baseline = 0.0 if rival is None else self(rival[rows], rows)
            scores.append(self(probabilities[rows], rows) - baseline)
        return float(np.nan_to_num(np.std(scores, ddof=1)))


def spread_columns(probabilities: np.ndarray, own: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give a model that saw only some classes a column for each."""
    spread = np.zeros((len(probabilities), len(classes)), np.float32)
    spread[:, np.searchsorted(classes, own)] = probabilities
    return spread
