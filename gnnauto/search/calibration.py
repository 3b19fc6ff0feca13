"""Probabilities that mean what they say, and the decisions that a scorer wants from them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from gnnauto.search.judge import LEAST_PROBABILITY, Judge
from gnnauto.search.outputs import adjusted

_POWERS = 0.2, 10.0
_TINY = 1e-10


class Calibration(NamedTuple):
    """The arguments of `adjusted`: a temperature, and a bias for each class or label."""

    power: float
    odds: np.ndarray


def calibrate(outputs: np.ndarray, judge: Judge, most_cells: int) -> Calibration:
    """Return what makes the held-out labels likeliest, judging by at most so many outputs.

    A model that a ranking score stopped early has the right order, and any bias. A unit Gaussian
    prior on the log power and the biases keeps a few labels from moving them far.
    """
    if judge.task.kind == "values":
        return Calibration(1.0, np.ones(judge.task.n_outputs))
    rows = np.random.default_rng(0).permutation(len(outputs))
    rows = rows[: max(most_cells // outputs.shape[1], 1)]
    found, ideal = outputs[rows].astype(np.float64), judge.ideal[rows]
    weights = judge.weights[rows] / (judge.weights[rows].mean() or 1.0)
    is_labels = judge.task.kind == "labels"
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


def choose_class_factors(outputs: np.ndarray, judge: Judge) -> np.ndarray:
    """Shift probability towards the rare classes, if the scorer clearly gains by it.

    Under F1 or balanced accuracy, the likeliest class is not the best answer.
    """
    shares = (judge.ideal.sum(axis=0) + 1) / (len(outputs) + 2)
    odds = shares / (1 - shares) if judge.task.kind == "labels" else shares
    options = [odds**-power for power in (0, 0.25, 0.5, 0.75, 1)]
    shifted = [adjusted(outputs, judge.task, odds=factors) for factors in options]
    scores = np.nan_to_num([judge(each) for each in shifted], nan=-np.inf)
    best = int(scores.argmax())
    gain = scores[best] - scores[0]
    is_clear = gain > 1e-9 and gain > judge.standard_error(shifted[best], shifted[0])
    return options[best if is_clear else 0]
