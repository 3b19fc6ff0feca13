"""AutoGNN's scikit-learn models as plain arrays, which no scikit-learn release can outdate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier


@dataclass
class LinearModel:
    weights: np.ndarray
    bias: np.ndarray
    gives_logits: bool

    def predict(self, rows: Any) -> np.ndarray:
        """Give a column for each class's probability, or for each value."""
        totals = rows @ self.weights + self.bias
        return _from_logits(totals) if self.gives_logits else totals


@dataclass
class Trees:
    """Decision trees, stored one after another. Their leaves are added to `start`."""

    roots: np.ndarray
    # The first output that each tree adds to: a boosted tree serves one class.
    outputs: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    # Left and right, counted from the tree's root; none above 0 for a leaf.
    children: np.ndarray
    values: np.ndarray
    start: np.ndarray
    gives_logits: bool

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Give a column for each class's probability, or for each value."""
        totals = np.tile(self.start, (len(rows), 1))
        splits = self.features, self.thresholds, self.children
        rows = np.ascontiguousarray(rows, np.float32)
        _compiled()(rows, self.roots, self.outputs, splits, self.values, totals)
        return _from_logits(totals) if self.gives_logits else totals


def as_plain(model: Any) -> LinearModel | Trees:
    """Give an equal model made of arrays."""
    from sklearn.ensemble import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
    )
    from sklearn.linear_model import LogisticRegression, Ridge

    if isinstance(model, LogisticRegression | Ridge):
        weights = np.atleast_2d(model.coef_).T.copy()
        return LinearModel(weights, np.array(model.intercept_, ndmin=1), is_classifier(model))
    if isinstance(model, ExtraTreesClassifier | ExtraTreesRegressor):
        trees = [each.tree_ for each in model.estimators_]
        parts = [
            (*_splits(tree), tree.value.reshape(tree.node_count, -1) / len(trees)) for tree in trees
        ]
        return _joined(parts, np.zeros(len(trees)), np.zeros(trees[0].value[0].size), False)
    if isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor):
        fields = ("feature_idx", "num_threshold", "left", "right", "value")
        trees = [tree for iteration in model._predictors for tree in iteration]
        parts = [tuple(tree.nodes[field] for field in fields) for tree in trees]
        outputs = np.arange(len(trees)) % model.n_trees_per_iteration_
        return _joined(parts, outputs, model._baseline_prediction.ravel(), is_classifier(model))
    raise TypeError(f"A {type(model).__name__} has no plain form.")


def _splits(tree: Any) -> tuple[np.ndarray, ...]:
    return tree.feature, tree.threshold, tree.children_left, tree.children_right


def _joined(parts: list[Any], outputs: np.ndarray, start: np.ndarray, logits: bool) -> Trees:
    features, thresholds, left, right, values = map(np.concatenate, zip(*parts, strict=True))
    roots = np.cumsum([0, *(len(part[0]) for part in parts[:-1])])
    is_leaf = left <= 0
    return Trees(
        roots.astype(np.int32),
        outputs.astype(np.int32),
        features.astype(np.int32),
        np.where(is_leaf, 0.0, thresholds),
        np.column_stack([left, right]).astype(np.int32),
        values.reshape(len(values), -1) * is_leaf[:, None],
        start.astype(np.float64),
        logits,
    )


def _from_logits(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:  # Two classes share one logit.
        logits = np.hstack([np.zeros_like(logits), logits])
    return softmax(logits, axis=1)


def _add_leaves(rows: Any, roots: Any, outputs: Any, splits: Any, values: Any, totals: Any) -> None:
    features, thresholds, children = splits
    for tree, root in enumerate(roots):
        for row in range(len(rows)):
            node = root
            while children[node, 0] > 0:
                child = root + children[node, int(rows[row, features[node]] > thresholds[node])]
                if child <= node:
                    raise ValueError("A tree of this model is damaged.")
                node = child
            for column in range(values.shape[1]):
                totals[row, outputs[tree] + column] += values[node, column]


@cache
def _compiled() -> Callable[..., None]:
    from gnnauto.graph.compiling import compiled

    # The indices come from a file, so they are checked.
    return compiled(boundscheck=True)(_add_leaves)
