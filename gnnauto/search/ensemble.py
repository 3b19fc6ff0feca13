"""A weighted average of models, chosen on held-out predictions without learning their noise.

Greedy selection (Caruana et al. 2004) overfits a few hundred labels, so it is bagged: it runs on
many bootstrap samples, each with a random half of the models, and the weights are averaged. Each
step weighs only a short list, made by the Brier score, which is far less noisy than a count of
hits; the user's scorer picks from that list.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gnnauto.graph import Nodes
from gnnauto.search.judge import Judge, spread_columns
from gnnauto.search.node_tables import UnrelatedGraphError

_N_BAGS = 12
_N_STEPS = 8
_SHORT_LIST = 3
_MAX_TIED = 12
_MAX_MEMBERS = 20
_SHARPNESSES = (1.0, 0.5, 0.7, 1.4, 2.0, 3.0)
SCORER_CALLS = _N_BAGS * _N_STEPS * (_SHORT_LIST + 1) + 100


@dataclass
class Member:
    """One trial's models, one for each fold, and their part in the ensemble."""

    name: str
    models: list[Any]
    weight: float
    # Probabilities are raised to this power, so that a bold model does not outvote a timid one.
    sharpness: float

    def predict_proba(self, X: Nodes, classes: np.ndarray) -> np.ndarray:
        total: Any = 0.0
        for model in self.models:
            probabilities = spread_columns(model.predict_proba(X), model.classes_, classes)
            total = total + sharpen(probabilities, self.sharpness)
        return total / len(self.models)


@dataclass
class Ensemble:
    """The fitted average. ``reserve`` stands in for members that cannot predict on a graph."""

    members: list[Member]
    reserve: Member | None
    classes: np.ndarray
    # Multiplies each class's probability, for a scorer that values the rare classes more.
    class_factors: np.ndarray

    def predict_proba(self, X: Nodes) -> np.ndarray:
        total = np.zeros((len(X), len(self.classes)))
        absent = 0.0
        for member in self.members:
            try:
                total += member.weight * member.predict_proba(X, self.classes)
            except UnrelatedGraphError:
                if self.reserve is None:
                    raise
                absent += member.weight
        if self.reserve is not None and absent:
            total += absent * self.reserve.predict_proba(X, self.classes)
        return _normalised(total * self.class_factors)


def _normalised(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=-1, keepdims=True)


def sharpen(probabilities: np.ndarray, power: float) -> np.ndarray:
    return _normalised((probabilities + np.float32(1e-10)) ** np.float32(power))


def best_sharpness(probabilities: np.ndarray, judge: Judge) -> float:
    """Return the power that makes the held-out labels likeliest: temperature scaling."""
    rows = np.arange(0, len(probabilities), -(-probabilities.size // 200_000))

    def likelihood(power: float) -> float:
        hits = sharpen(probabilities[rows], power)[np.arange(len(rows)), judge.codes[rows]]
        return float(judge.weights[rows] @ np.log(hits + 1e-4))

    return max(_SHARPNESSES, key=likelihood)


def choose_weights(
    predictions: np.ndarray, judge: Judge, seed: int, is_late: Callable[[], bool]
) -> np.ndarray:
    """Return a weight for each model, given ``predictions[model, node, class]``."""
    rng = np.random.default_rng(seed)
    scores = np.array([judge(each) for each in predictions])
    leader = int(scores.argmax())
    noise = judge.standard_error(predictions[leader])
    top = np.argsort(-scores, kind="stable")[:_MAX_TIED]
    tied = top[scores[top] >= scores[leader] - noise]
    errors = predictions.copy()
    errors[:, np.arange(len(judge.codes)), judge.codes] -= 1

    weights = np.zeros(len(predictions))
    for _ in range(_N_BAGS):
        # Without one of the leaders, a bag would only dilute a clear winner.
        anchor = int(rng.choice(tied))
        bag = np.union1d(np.flatnonzero(rng.random(len(predictions)) < 0.5), [anchor])
        rows = judge.resample(rng)
        first = int(np.searchsorted(bag, anchor))
        sample = np.ix_(bag, rows)
        weights[bag] += _select(predictions[sample], errors[sample], first, judge, rows, is_late)
        if is_late():
            break
    # The labels cannot tell the leaders apart, so half of the weight is shared among them equally.
    weights /= weights.sum()
    weights[tied] += 1 / len(tied)
    weights[np.argsort(-weights, kind="stable")[_MAX_MEMBERS:]] = 0
    weights /= weights.sum()
    # The leader owes part of its score to luck, so only a clear defeat gives up the average.
    if not judge(np.tensordot(weights, predictions, 1)) >= scores[tied].mean() - 2 * noise:
        return np.eye(len(weights))[leader]
    return weights


def _select(
    predictions: np.ndarray,
    errors: np.ndarray,
    first: int,
    judge: Judge,
    rows: np.ndarray,
    is_late: Callable[[], bool],
) -> np.ndarray:
    """Greedy selection with replacement, from the model ``first``."""
    # The Brier score of any mixture is a quadratic form in these products.
    flat = (errors * np.sqrt(judge.weights[rows], dtype=np.float32)[:, None]).reshape(
        len(errors), -1
    )
    products = flat @ flat.T
    counts = np.zeros(len(predictions))
    counts[first] = 1
    total = predictions[first]
    for size in range(2, _N_STEPS + 2):
        brier = 2 * products @ counts + products.diagonal()
        # The first model is always on the list, for a scorer that the Brier score misleads.
        listed = list(dict.fromkeys([*np.argsort(brier, kind="stable")[:_SHORT_LIST], first]))
        scores = [judge((total + predictions[model]) / size, rows) for model in listed]
        chosen = listed[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
        counts[chosen] += 1
        total = total + predictions[chosen]
        if is_late():
            break
    return counts / counts.sum()


def choose_class_factors(probabilities: np.ndarray, judge: Judge) -> np.ndarray:
    """Shift probability towards the rare classes, if the scorer clearly gains by it.

    Under F1 or balanced accuracy, the likeliest class is not the best answer.
    """
    shares = (np.bincount(judge.codes, minlength=probabilities.shape[1]) + 1) / len(judge.codes)
    options = [shares**-power for power in (0, 0.25, 0.5, 0.75, 1)]
    shifted = [_normalised(probabilities * factors) for factors in options]
    scores = np.nan_to_num([judge(each) for each in shifted], nan=-np.inf)
    best = int(scores.argmax())
    gain = scores[best] - scores[0]
    is_clear = gain > 1e-9 and gain > judge.standard_error(shifted[best], shifted[0])
    return options[best if is_clear else 0]
