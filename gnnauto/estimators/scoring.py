"""Applies scikit-learn's scorers to probabilities that are already computed."""

from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer


class _Answers(ClassifierMixin, BaseEstimator):
    """A classifier that knows its answers for one X."""

    def __init__(self, classes: np.ndarray, probabilities: np.ndarray) -> None:
        self.classes_ = self.classes = classes
        self.probabilities = probabilities

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.probabilities

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.probabilities.argmax(axis=1)]


def score_probabilities(
    scoring: Any, classes: np.ndarray, probabilities: np.ndarray, X: Any, y: np.ndarray
) -> float:
    """What `scoring` (a scorer, its name, or None for accuracy) gives a model with this output."""
    answers = _Answers(classes, probabilities)
    if scoring is None or scoring == "accuracy":  # the scorer's checks cost more than an epoch
        return float(np.mean(answers.predict(X) == y))
    with sklearn.config_context(skip_parameter_validation=True):
        return float(get_scorer(scoring)(answers, X, y))
