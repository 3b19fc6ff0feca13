"""The task of one or several numbers for each example."""

from typing import Any

import numpy as np

from gnnauto.tasks.base import Task, add_up

_MOST_STRATA, _SMALLEST_STRATUM = 5, 10


class Values(Task):
    """One or several numbers for each example. The network learns them standardised."""

    kind, default_scoring = "values", "r2"
    gives_probabilities = False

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
        return add_up(rows, weights[:, None] * np.hstack(powers))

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
            if outputs.min() > 0:
                raise
            floor = np.where(y > 0, y, np.inf).min(axis=0).clip(max=self.scale)
            return super().score(scoring, np.where(outputs <= 0, floor, outputs), X, y)

    def default_score(self, ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        """The mean R² of the columns. One that is constant here counts as of variance 1."""
        shares = weights / weights.sum()
        variances = np.where(np.ptp(ideal, axis=0) > 0, shares @ (ideal - shares @ ideal) ** 2, 1)
        return float(np.mean(1 - shares @ (self.standardised(outputs) - ideal) ** 2 / variances))

    def standardised(self, outputs: np.ndarray) -> np.ndarray:
        return self.encode(outputs)

    def unit_of(self, output: int) -> tuple[float, float]:
        return self.scale[output], self.mean[output]

    def log_likelihoods(self, ideal: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return -np.square(self.standardised(outputs) - ideal).sum(axis=1)

    def guesses(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(y.reshape(len(y), -1))
