"""A weighted average of models, chosen on held-out predictions without learning their noise.

Greedy selection (Caruana et al. 2004) overfits a few hundred labels, so it is bagged: it runs on
many bootstrap samples, each with a random half of the models, and the weights are averaged. Each
step weighs only a short list, made by the squared error (the Brier score), which is far less
noisy than a count of hits; the user's scorer picks from that list.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gnnauto.automl.baselines import knows_ids
from gnnauto.automl.outputs import outputs_of
from gnnauto.search.trial import Trial
from gnnauto.tasks import Task
from gnnauto.tasks.scorer import Scorer

if TYPE_CHECKING:
    from gnnauto.automl.evaluation import FoldEvaluator

_N_BAGS = 12
_N_STEPS = 8
_SHORT_LIST = 3
_MAX_TIED = 12
_MAX_MEMBERS = 20
# The held-out outputs by which a member, and the whole, are calibrated.
MEMBER_CELLS, _ENSEMBLE_CELLS = 60_000, 600_000
SCORER_CALLS = _N_BAGS * _N_STEPS * (_SHORT_LIST + 1) + 100
# With no time for so many calls of the scorer, the best trial stands alone.
FEWEST_CALLS = 12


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
    # Multiplies the odds of each class or label, to undo the model's bias.
    odds: Any = 1.0

    def covers(self, X: Any) -> np.ndarray:
        """Return the rows that it can speak for."""
        if not knows_ids(self.name):
            return np.ones(len(X), bool)
        return np.all([model.covers(X) for model in self.models], axis=0)

    def outputs(self, X: Any, task: Task) -> np.ndarray:
        sizes = np.array((self.n_labels or [1] * len(self.models))[: len(self.models)])
        total: Any = 0.0
        for model, share in zip(self.models, sizes / sizes.sum(), strict=True):
            found = outputs_of(model, X, task)
            total = total + share * task.adjusted(found, self.sharpness, self.odds)
        return total


@dataclass
class Ensemble:
    """The fitted average. ``reserve`` stands in where a member knows no node nearby."""

    members: list[Member]
    reserve: Member | None
    task: Task
    # The calibration of the average: a factor on the odds of each class or label, and a power.
    class_factors: np.ndarray
    sharpness: float
    # Multiplies the odds once more before a class is chosen, for class_weight or for the scorer.
    decision_factors: np.ndarray | None

    def outputs(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, or values."""
        total, absent = np.zeros((len(X), self.task.n_outputs)), np.zeros((len(X), 1))
        for member in self.members:
            covered = member.covers(X) | (self.reserve is None)
            if covered.any():
                total[covered] += member.weight * member.outputs(X, self.task)[covered]
            absent[~covered] += member.weight
        if self.reserve is not None and absent.any():
            total += absent * self.reserve.outputs(X, self.task)
        return self.task.adjusted(total, self.sharpness, self.class_factors)

    def for_decisions(self, outputs: np.ndarray) -> np.ndarray:
        """Return `outputs` shifted so that the task's plain decision is the one to make."""
        if self.decision_factors is None:
            return outputs
        return self.task.adjusted(outputs, odds=self.decision_factors)


def build_ensemble(
    evaluator: FoldEvaluator, trials: list[Trial]
) -> tuple[Ensemble, float, dict[Any, float]]:
    """Return the ensemble of trials (best first), its held-out score, and each key's weight."""
    scorer, task = evaluator.scorer, evaluator.task
    is_quick = scorer.has_time_for(FEWEST_CALLS)
    raw: list[Any] = [trial.outputs for trial in trials]
    calibrations = [scorer.calibrate(outputs, MEMBER_CELLS) for outputs in raw]
    predictions = np.stack(
        [task.adjusted(outputs, *each) for outputs, each in zip(raw, calibrations, strict=True)]
    )
    deadline = max(evaluator.clock.deadline, time.time()) + 1
    weights = np.eye(len(trials))[0]
    if is_quick:
        weights = choose_weights(
            predictions, scorer, evaluator.seed, lambda: time.time() > deadline
        )
    n_labels = [len(fold.train.y) for fold in evaluator.folds]
    members = [
        Member(trial.family, trial.models, float(weight), power, n_labels, odds)
        for trial, weight, (power, odds) in zip(trials, weights, calibrations, strict=True)
    ]
    blend = np.tensordot(weights, predictions, 1)
    # Class weights say what to decide, and not how likely a class is.
    power, odds = Scorer(None, task, evaluator.held_out).calibrate(blend, _ENSEMBLE_CELLS)
    blend = task.adjusted(blend, power, odds)
    factors = evaluator.decision_odds
    is_up_to_scorer = evaluator.scoring is not None and evaluator.class_weight is None
    if is_up_to_scorer and is_quick and task.gives_probabilities:
        factors = scorer.decision_odds(blend)
    ensemble = Ensemble(
        sorted((each for each in members if each.weight), key=lambda each: -each.weight),
        next((each for each in members if not knows_ids(each.name)), None),
        task,
        odds,
        power,
        factors,
    )
    score = scorer(blend)
    # A scorer that sharpening moves reads probabilities, which the decision leaves alone.
    if factors is not None and score == scorer(task.adjusted(blend, 2.0)):
        score = scorer(ensemble.for_decisions(blend))
    return ensemble, score, {each.key: float(w) for each, w in zip(trials, weights, strict=True)}


def choose_weights(
    predictions: np.ndarray, scorer: Scorer, seed: int, is_late: Callable[[], bool]
) -> np.ndarray:
    """Return a weight for each model, given ``predictions[model, example, output]``."""
    rng = np.random.default_rng(seed)
    scores = np.array([scorer(each) for each in predictions])
    leader = int(scores.argmax())
    noise = scorer.standard_error(predictions[leader])
    top = np.argsort(-scores, kind="stable")[:_MAX_TIED]
    tied = top[scores[top] >= scores[leader] - noise]
    errors = np.stack([scorer.errors(each) for each in predictions])

    weights = np.zeros(len(predictions))
    for _ in range(_N_BAGS):
        # Without one of the leaders, a bag would only dilute a clear winner.
        anchor = int(rng.choice(tied))
        bag = np.union1d(np.flatnonzero(rng.random(len(predictions)) < 0.5), [anchor])
        rows = scorer.resample(rng)
        first = int(np.searchsorted(bag, anchor))
        sample = np.ix_(bag, rows)
        weights[bag] += _select(predictions[sample], errors[sample], first, scorer, rows, is_late)
        if is_late():
            break
    # The labels cannot tell the leaders apart, so half of the weight is shared among them equally.
    weights /= weights.sum()
    weights[tied] += 1 / len(tied)
    weights[np.argsort(-weights, kind="stable")[_MAX_MEMBERS:]] = 0
    weights /= weights.sum()
    # The leader owes part of its score to luck, so only a clear defeat gives up the average.
    if not scorer(np.tensordot(weights, predictions, 1)) >= scores[tied].mean() - 2 * noise:
        return np.eye(len(weights))[leader]
    return weights


def _select(
    predictions: np.ndarray,
    errors: np.ndarray,
    first: int,
    scorer: Scorer,
    rows: np.ndarray,
    is_late: Callable[[], bool],
) -> np.ndarray:
    """Greedy selection with replacement, from the model ``first``."""
    # The Brier score of any mixture is a quadratic form in these products.
    flat = (errors * np.sqrt(scorer.weights[rows], dtype=np.float32)[:, None]).reshape(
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
        scores = [scorer((total + predictions[model]) / size, rows) for model in listed]
        chosen = listed[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
        counts[chosen] += 1
        total = total + predictions[chosen]
        if is_late():
            break
    return counts / counts.sum()
