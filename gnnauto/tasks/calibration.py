"""Probabilities that mean what they say."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

# A floor under likelihoods, so that one confident miss does not outweigh all the rest.
LEAST_PROBABILITY = 1e-4
_POWERS = 0.2, 10.0
_TINY = 1e-10


class Calibration(NamedTuple):
    """The arguments of `Task.adjusted`: a temperature, and a bias for each class or label."""

    power: float
    odds: np.ndarray


def fit_calibration(
    outputs: np.ndarray, ideal: np.ndarray, weights: np.ndarray, most_cells: int, *, exclusive: bool
) -> Calibration:
    """Return what makes the held-out labels likeliest, judging by at most so many outputs.

    A model that a ranking score stopped early has the right order, and any bias. A unit Gaussian
    prior on the log power and the biases keeps a few labels from moving them far.
    """
    rows = np.random.default_rng(0).permutation(len(outputs))
    rows = rows[: max(most_cells // outputs.shape[1], 1)]
    found, ideal = outputs[rows].astype(np.float64), ideal[rows]
    weights = weights[rows] / (weights[rows].mean() or 1.0)
    is_labels = not exclusive
    logits = np.log(found + _TINY) - is_labels * np.log(np.maximum(1 - found, 0) + _TINY)
    # In units of about one standard error, the search takes few steps.
    units = 1 / np.sqrt(1 + np.r_[len(rows), weights @ ideal] / 2)

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        point = steps * units
        sharpened = np.exp(point[0]) * logits
        if is_labels:
            chances = expit(sharpened + point[1:])
            of_truth = np.where(ideal, chances, 1 - chances)
        else:
            chances = softmax(sharpened + point[1:], axis=1)
            of_truth = chances[ideal][:, None]
        slopes = (chances - ideal) * (weights[:, None] * of_truth / (of_truth + LEAST_PROBABILITY))
        value = point @ point / 2 - (weights @ np.log(of_truth + LEAST_PROBABILITY)).sum()
        return value, units * (point + np.r_[np.vdot(slopes, sharpened), slopes.sum(axis=0)])

    bounds = [tuple(np.log(_POWERS) / units[0]), *[(None, None)] * (len(units) - 1)]
    options = {"maxfun": 25, "gtol": 0.02}
    steps = minimize(loss, 0 * units, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    power, *odds = np.exp(steps * units)
    return Calibration(float(power), np.array(odds, np.float32))


def sharpened(probabilities: np.ndarray, power: float) -> np.ndarray:
    return (probabilities + np.float32(_TINY)) ** np.float32(power)
