"""How nearly one input alone gives a target.

Sort the examples by the input, and guess each one's target from the one before. That is
leave-one-out prediction by the nearest neighbour, so an input with a value of its own for each
example earns nothing. Chatterjee's (2021) correlation is the share of mistakes that this avoids.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Target:
    """One column of y, as class numbers or as ranks from 0 to 1.

    Attributes
    ----------
    values : ndarray of shape (n,)
    chance : ndarray of shape (n,)
        The mistake to expect from guessing an example's target by a random example's.
    shares : ndarray of shape (n,)
        The share of its class that each example is. A range of numbers counts as two classes.
    """

    def __init__(self, y: np.ndarray, regression: bool) -> None:
        self.regression = regression
        _, codes, counts = np.unique(pd.factorize(y, sort=regression)[0], False, True, True)
        if regression:
            weights = counts / len(y)
            ranks = weights.cumsum() - weights / 2
            below = ranks * weights.cumsum() - (weights * ranks).cumsum()
            self.chance = (2 * below + 0.5 - ranks)[codes]
            self.values, self.shares = ranks[codes].astype(np.float32), np.full(len(y), 2 / len(y))
        else:
            self.chance = 1 - counts[codes] / len(y)
            self.values, self.shares = codes.astype(np.int32), 1 / counts[codes]

    def mistakes(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Give the cost, from 0 to 1, of taking some of `values` for others."""
        return np.abs(first - second) if self.regression else first != second


class Dependence(NamedTuple):
    """Each has shape (3, n_inputs): on all examples, where the input is filled, and where not 0."""

    # The share of the avoidable mistakes that the input avoids.
    strength: np.ndarray
    # Their number. Chance alone avoids that many with a probability of about exp(-avoided).
    avoided: np.ndarray
    # How many classes those examples amount to.
    classes: np.ndarray


class SortedInputs:
    """Inputs of shape (n_inputs, n), with the examples in a random order and NaN for a gap."""

    def __init__(self, values: np.ndarray) -> None:
        filled = ~np.isnan(values)
        # NaN sorts last, so the examples that count come first.
        order = np.argsort(values, axis=1)
        nonzero = filled & (values != 0)
        by_nonzero = order
        if not np.array_equal(nonzero, filled):
            by_nonzero = np.argsort(np.where(nonzero, values, np.nan), axis=1)
        self._readings = [(order, np.ones_like(filled)), (order, filled), (by_nonzero, nonzero)]

    def dependence(self, target: Target) -> Dependence:
        found = []
        for order, counted in self._readings:
            guesses = target.values[order]
            mistakes = target.mistakes(guesses[:, 1:], guesses[:, :-1])
            mistakes *= np.arange(1, order.shape[1]) < counted.sum(axis=1, keepdims=True)
            chance, classes = (counted @ np.column_stack([target.chance, target.shares])).T
            avoided = chance - mistakes.sum(axis=1)
            # Even a copy is wrong once wherever the next class begins.
            avoidable = chance - np.maximum(classes - 1, 0)
            found.append((avoided / np.maximum(avoidable, 1), avoided, classes))
        return Dependence(*np.stack(found, axis=1))
