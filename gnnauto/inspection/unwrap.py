"""Finding the network inside a Pipeline or a search."""

import warnings
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.base import GraphEstimator


class Unwrapped(NamedTuple):
    """A fitted network, and the Pipeline steps that its X goes through."""

    estimator: Any
    steps: list[Any]
    in_ensemble: bool

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def examples(self, X: Any) -> Any:
        """Give the `Nodes` or `Graphs` that the network is run on."""
        if not len(examples := self.estimator._examples(self.transform(X))):
            raise ValueError("X is empty. Choose some nodes with graph.nodes(ids).")
        return examples


def find_network(model: Any) -> Unwrapped | None:
    """Give the model itself, or the best network of a search, at any depth."""
    check_is_fitted(model)
    steps, in_ensemble = [], False
    while model is not None and not isinstance(model, GraphEstimator):
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model[-1]
        else:
            in_ensemble |= hasattr(model, "ensemble_")
            model = getattr(model, "best_estimator_", None)
    return None if model is None else Unwrapped(model, steps, in_ensemble)


def require_network(model: Any, *, warn: bool = False) -> Unwrapped:
    """As `find_network`. With `warn`, say so if the model predicts with more than that network."""
    if (found := find_network(model)) is None:
        raise ValueError(
            f"This {type(model).__name__} holds no trained gnnauto network. Pass a fitted network, "
            "a Pipeline that ends in one, or a search that kept its best one."
        )
    if warn and found.in_ensemble:
        warnings.warn(
            f"AutoGNN predicts with an ensemble, but this describes only its best network, a "
            f"{type(found.estimator).__name__}. Pass best_estimator_ if that is what you want; "
            "permutation_importance covers the whole ensemble.",
            stacklevel=3,
        )
    return found
