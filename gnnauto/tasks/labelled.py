"""Examples with their labels, checked alike for the estimators, the searches and the command."""

from typing import Any, NamedTuple

import numpy as np

from gnnauto.features.leaks import check_no_leak, check_no_twins
from gnnauto.graph import Examples, Graph, as_examples
from gnnauto.tasks.base import Task
from gnnauto.tasks.checks import also_in, check_sample_weight, check_targets, check_validation_set
from gnnauto.tasks.classes import Classes
from gnnauto.tasks.labels import Labels
from gnnauto.tasks.values import Values


def task_for(y: np.ndarray, regression: bool) -> Task:
    """The task of targets that `check_targets` has passed."""
    return Values(y) if regression else Labels(y) if y.ndim == 2 else Classes(y)


class Labelled(NamedTuple):
    """`Examples` with their labels, and perhaps a weight for each."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None

    def rows(self, rows: np.ndarray) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.X[rows], self.y[rows], weights)

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def counted(self) -> "Labelled":
        """Return the rows whose weight is above 0."""
        return self if self.weights is None else self.rows(np.flatnonzero(self.weights))

    def task(self, regression: bool) -> Task:
        # Values of weight 0 must not set the scale, but a class of weight 0 is still a class.
        return task_for((self.counted() if regression else self).y, regression)

    def restricted(self) -> "Labelled":
        """Return it on a graph that has no other nodes."""
        return self._replace(X=self.X.alone())

    def sample(self, share: float, task: Task, seed: int, per_class: float = 100) -> "Labelled":
        """Return about that share of the rows, and `per_class` or so of each rarer class."""
        if share >= 1:
            return self
        _, first, codes, counts = np.unique(
            task.strata(self.y), return_index=True, return_inverse=True, return_counts=True
        )
        chances = np.maximum(share, per_class / counts)[codes]
        chances[first] = 1
        return self.rows(np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < chances))


class Fold(NamedTuple):
    train: Labelled
    held_out: Labelled

    def restricted(self) -> "Fold":
        """Return it with a training graph that has no other nodes than the training ones.

        Held-out nodes stay beside those, as new nodes will, and no other node sways their score.
        """
        train, held_out = self
        if not train.X.pools:
            held_out = held_out._replace(X=held_out.X.alone(also_in(train.X, held_out.X.graph)))
        return Fold(train.restricted(), held_out)


def require_examples(X: Any, pooled: bool | None = None) -> Examples:
    """X with its edges. `pooled` is whether a fitted model predicts for whole graphs."""
    examples = as_examples(X)
    if examples is None:
        raise ValueError(
            "X must be graph.nodes(ids), a Graph or a list of graphs, got "
            f"{type(X).__name__}, which has no edges. If a Pipeline step made it, wrap that step: "
            "MapFeatures(StandardScaler()). Tools that copy X into an array, such as Bagging, "
            "OneVsOne, SelfTraining and scikit-learn's permutation_importance, lose the graph. For "
            "a table with no edges, give a network n_neighbors=k to link similar rows."
        )
    if pooled and not examples.pools:
        raise ValueError(
            "This model was fitted on a list of graphs, and predicts once for each graph. "
            + ("Pass [graph]." if isinstance(X, Graph) else "Pass a list of graphs, not nodes.")
        )
    if pooled is False and examples.pools:
        raise ValueError(
            "This model was fitted on nodes, but a list of graphs asks for one prediction for each "
            "graph. Pass one graph at a time."
        )
    return examples


def check_labelled(
    X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, *, regression: bool
) -> tuple[Labelled, Labelled | None]:
    """Return the training data, and the validation data if there is any.

    `X` is `Examples`, or plain rows for a model that will link them itself.
    """
    if not len(X):
        raise ValueError("X holds no nodes. Choose the labelled ones with graph.nodes(ids).")
    y = check_targets(X, y, regression)
    y_val = check_validation_set(X, y, X_val, y_val, regression)
    weights = None if sample_weight is None else check_sample_weight(X, sample_weight)
    held_out = X_val if (examples := as_examples(X_val)) is None else examples
    return Labelled(X, y, weights), None if y_val is None else Labelled(held_out, y_val)


def look_for_leaks(data: Labelled, held_out: Labelled | None, regression: bool) -> None:
    """Refuse or warn of inputs that give the answer away, and of held-out twins."""
    check_no_leak(data.X, data.y, regression)
    if held_out is not None:
        check_no_twins(data.X, data.y, held_out.X, held_out.y)
