"""A weighted average of models, chosen on held-out predictions without learning their noise.

Greedy selection (Caruana et al. 2004) overfits a few hundred labels, so it is bagged: it runs on
many bootstrap samples, each with a random half of the models, and the weights are averaged. Each
step weighs only a short list, made by the squared error (the Brier score), which is far less
noisy than a count of hits; the user's scorer picks from that list.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gnnauto.estimators.tasks import Task
from gnnauto.search.judge import Judge
from gnnauto.search.node_tables import UnrelatedGraphError
from gnnauto.search.outputs import adjusted, outputs_of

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
    # The labels that each model learned from: the first folds of a time series have few.
    n_labels: list[int] | None = None

    def outputs(self, X: Any, task: Task) -> np.ndarray:
        sizes = np.array((self.n_labels or [1] * len(self.models))[: len(self.models)])
        total: Any = 0.0
        for model, share in zip(self.models, sizes / sizes.sum(), strict=True):
            total = total + share * adjusted(outputs_of(model, X, task), task, self.sharpness)
        return total


@dataclass
class Ensemble:
    """The fitted average. ``reserve`` stands in for members that cannot predict on a graph."""

    members: list[Member]
    reserve: Member | None
    task: Task
    # Multiplies the odds of each class or label, for a scorer that values the rare ones more.
    class_factors: np.ndarray

    def outputs(self, X: Any) -> np.ndarray:
        total = np.zeros((len(X), self.task.n_outputs))
        absent = 0.0
        for member in self.members:
            try:
                total += member.weight * member.outputs(X, self.task)
            except UnrelatedGraphError:
                if self.reserve is None:
                    raise
                absent += member.weight
        if self.reserve is not None and absent:
            total += absent * self.reserve.outputs(X, self.task)
        return adjusted(total, self.task, odds=self.class_factors)


def best_sharpness(outputs: np.ndarray, judge: Judge) -> float:
    """Return the power that makes the held-out labels likeliest: temperature scaling."""
    rows = np.arange(0, len(outputs), -(-outputs.size // 200_000))
    return max(
        _SHARPNESSES,
        key=lambda power: judge.likelihood(adjusted(outputs[rows], judge.task, power), rows),
    )


def choose_weights(
    predictions: np.ndarray, judge: Judge, seed: int, is_late: Callable[[], bool]
) -> np.ndarray:
    """Return a weight for each model, given ``predictions[model, example, output]``."""
    rng = np.random.default_rng(seed)
    scores = np.array([judge(each) for each in predictions])
    leader = int(scores.argmax())
    noise = judge.standard_error(predictions[leader])
    top = np.argsort(-scores, kind="stable")[:_MAX_TIED]
    tied = top[scores[top] >= scores[leader] - noise]
    errors = np.stack([judge.errors(each) for each in predictions])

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
