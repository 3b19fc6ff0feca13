"""What is predicted: a class, several labels, or numbers.

A task's "outputs" are float64, with a row for each example: the probability of each class, the
probability of each label, or values in the units of y.
"""

from typing import Any, ClassVar

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, get_scorer, r2_score

from gnnauto.tasks.calibration import Calibration


class Task:
    kind: ClassVar[str]
    """Also names the loss, in `gnnauto.training.objectives.LOSSES`."""
    default_scoring: ClassVar[str]
    """The scorer that `default_score` computes."""
    gives_probabilities: ClassVar[bool] = True
    is_exclusive: ClassVar[bool] = False
    """Whether the outputs compete, so that each example has exactly one."""
    n_outputs: int

    @property
    def output_names(self) -> np.ndarray:
        """What the user calls each output."""
        return np.arange(self.n_outputs)

    def unit_of(self, output: int) -> tuple[float, float]:
        """The scale and the shift that turn a logit into what explanations show."""
        return 1.0, 0.0

    def encode(self, y: np.ndarray) -> np.ndarray:
        """`y` as the network learns it: class numbers, or a column for each output."""
        raise NotImplementedError

    def strata(self, y: np.ndarray) -> np.ndarray:
        """A group number for each row, such that splits should keep the groups' shares."""
        raise NotImplementedError

    def balance(self, class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A factor for each column of `targets`, as `class_weight` asks."""
        raise NotImplementedError

    def targets(self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted examples as the loss takes them, added up in the given output rows."""
        raise NotImplementedError

    def total_weight(self, targets: np.ndarray) -> float:
        """What to divide `targets` by for the loss to be a mean."""
        return float(targets.sum())

    def first_bias(self, targets: np.ndarray) -> np.ndarray | float:
        """Where the output's bias starts."""
        return 0.0

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """What ``predict`` gives."""
        raise NotImplementedError

    def score(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        """What a scorer, its name, or None for ``score``, gives a model with these outputs."""
        with sklearn.config_context(skip_parameter_validation=True):
            if scoring is None:
                metric = accuracy_score if self.gives_probabilities else r2_score
                return float(metric(y, self.decide(outputs)))
            answers = (_Probabilities if self.gives_probabilities else _Estimates)(self, outputs)
            return float(get_scorer(scoring)(answers, X, y))

    def score_held_out(self, scoring: Any, outputs: np.ndarray, X: Any, y: np.ndarray) -> float:
        """`score`, leaving out the outputs that `y` lacks if the scorer cannot take them."""
        return self.score(scoring, outputs, X, y)

    def is_complete(self, y: np.ndarray) -> bool:
        """Whether `y` has examples for and against every output."""
        return True

    def default_score(self, ideal: np.ndarray, outputs: np.ndarray, weights: np.ndarray) -> float:
        """`default_scoring`, weighted and quick: a search scores thousands of times."""
        raise NotImplementedError

    def ideal(self, y: np.ndarray) -> np.ndarray:
        """The `standardised` outputs of a model that knows `y`."""
        return self.encode(y)

    def standardised(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs on one scale, so that none counts for more by its unit."""
        return outputs

    def log_likelihoods(self, ideal: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Minus each row's training loss, but for a factor, with a floor under probabilities."""
        raise NotImplementedError

    def guesses(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Random outputs that any scorer of this task should take."""
        return rng.dirichlet([1] * self.n_outputs, len(y))

    def adjusted(self, outputs: np.ndarray, power: float = 1.0, odds: Any = 1.0) -> np.ndarray:
        """Raise probabilities to a power and multiply their odds. Values stay as they are."""
        return outputs

    def calibrate(
        self, outputs: np.ndarray, ideal: np.ndarray, weights: np.ndarray, most_cells: int
    ) -> Calibration:
        """The arguments of `adjusted` that fit best, judging by at most so many outputs."""
        return Calibration(1.0, np.ones(self.n_outputs))

    def decision_odds(self, class_weight: Any, y: np.ndarray) -> np.ndarray | None:
        """The factor on each output's odds that `class_weight` amounts to, if there is any."""
        return None

    def accepts(self, other: "Task") -> bool:
        """Whether a network of this task can go on learning the other."""
        return self.kind == other.kind and self.n_outputs == other.n_outputs


def add_up(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    totals = np.zeros((rows.max() + 1, values.shape[1]))
    np.add.at(totals, rows, values)
    return totals


class _Answers(BaseEstimator):
    """A model that knows its answers for one X."""

    def __init__(self, task: Any, outputs: np.ndarray) -> None:
        self.task, self.outputs = task, outputs

    def predict(self, X: Any) -> np.ndarray:
        return self.task.decide(self.outputs)


class _Estimates(RegressorMixin, _Answers):
    pass


class _Probabilities(ClassifierMixin, _Answers):
    @property
    def classes_(self) -> np.ndarray:
        return self.task.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.outputs
