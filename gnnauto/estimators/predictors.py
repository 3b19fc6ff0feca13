"""What makes an estimator a classifier or a regressor, for any family."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.base import GraphEstimator
from gnnauto.estimators.parameters import ClassifierOptions
from gnnauto.tasks.checks import check_targets


class GraphClassifier(ClassifierOptions, ClassifierMixin, GraphEstimator):
    """Predicts a class or, if y is an indicator matrix, several labels."""

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.task_.classes  # type: ignore[attr-defined]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of ``classes_``, or of each label."""
        return self.outputs(X, warn=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. With several labels, a row counts only if all are right."""
        return float(super().score(X, check_targets(X, y, regression=False), sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class GraphRegressor(RegressorMixin, GraphEstimator):
    """Predicts one or several numbers."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs."""
        return float(super().score(X, check_targets(X, y, regression=True), sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
