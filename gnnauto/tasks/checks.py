"""Checks targets, weights and validation data."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from gnnauto.features.same_nodes import same_nodes
from gnnauto.graph import Examples, Graph, Nodes, as_examples, as_nodes
from gnnauto.graph.cache import remember
from gnnauto.graph.ids import examples


def check_targets(X: Any, y: Any, regression: bool, name: str = "y") -> np.ndarray:
    """The target of each row of `X`: class labels, an indicator matrix, or float64 values."""
    if y is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target y is None.")
    given = _complete_array(y, name)
    targets = _values(given, y, name) if regression else _labels(given, name)
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if len(targets) != n_rows:
        is_list = getattr(as_examples(X), "pools", False)
        raise ValueError(
            f"{name.replace('y', 'X')} and {name} have inconsistent numbers of samples: "
            f"{n_rows:,} {'graphs' if is_list else 'nodes'} and {len(targets):,} labels. "
            + ("Give one for each graph." if is_list else "Choose nodes with graph.nodes(ids).")
        )
    check_order(X, y, name)
    return targets


def _complete_array(y: Any, name: str) -> np.ndarray:
    # NumPy would turn a list's NaN into the string "nan".
    is_list = isinstance(y, list | tuple)
    given = y.toarray() if sp.issparse(y) else np.asarray(y, dtype=object if is_list else None)
    if given.ndim not in (1, 2) or 0 in given.shape[1:]:
        raise ValueError(f"{name} must be a column or a matrix, but has shape {given.shape}.")
    missing = pd.isna(given)
    if given.dtype.kind in "OUT":
        missing[~missing] = [isinstance(v, str) and not v.strip() for v in given[~missing]]
    if missing.any():
        raise ValueError(
            f"{name} contains NaN, None or '' in {missing.sum():,} places. Leave unlabelled nodes "
            "out; they still pass messages: known = y.notna() & (y != ''); "
            "fit(X[known], y[known])."
        )
    if given.dtype == object:
        if given.size and isinstance(given.flat[0], list | tuple | set | np.ndarray):
            raise ValueError(
                f"Unknown label type: {name} holds a collection in each row. For several labels, "
                "pass an indicator matrix: MultiLabelBinarizer().fit_transform(y)."
            )
        kind = pd.api.types.infer_dtype(given.ravel())
        if kind == "mixed-integer" and all(isinstance(v, int | np.bool_) for v in given.flat):
            kind = "integer"  # a table with boolean and integer columns
        if kind in ("mixed", "mixed-integer"):
            raise ValueError(f"Unknown label type: {name} mixes text and numbers. Use one kind.")
        if kind != "string" or is_list:
            given = np.array(given.tolist(), float if kind == "decimal" else None)
    if given.dtype.kind == "f" and np.isinf(given).any():
        raise ValueError(f"{name} contains infinity. Leave those rows out.")
    return given


def _values(given: np.ndarray, y: Any, name: str) -> np.ndarray:
    is_category = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if given.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split {name} into two real columns.")
    if is_category or given.dtype.kind not in "biuf":
        raise ValueError(
            f"A regressor predicts numbers, but {name} holds "
            f"{'categories' if is_category else 'values'} such as {examples(given.ravel()[:3])}. "
            "Use a classifier for classes, or convert them to numbers."
        )
    return given.astype(np.float64)


def _labels(given: np.ndarray, name: str) -> np.ndarray:
    if given.ndim == 2 and given.shape[1] > 1:
        if given.dtype.kind not in "biuf" or not ((given == 0) | (given == 1)).all():
            raise ValueError(
                f"Unknown label type: {name} has {given.shape[1]} columns, so it must be an "
                "indicator matrix of 0 and 1. Fit a classifier for each column of classes, or a "
                "regressor for numbers."
            )
        return given
    labels = column_or_1d(given, warn=True)
    if labels.dtype.kind == "f" and (fractions := labels[labels % 1 != 0]).size:
        raise ValueError(
            f"Unknown label type: {name} is continuous ({examples(fractions[:3])}), and a "
            "classifier needs classes. Use a regressor, such as AutoGNNRegressor."
        )
    with warnings.catch_warnings():  # one label per class is ordinary on a graph
        warnings.filterwarnings("ignore", "The number of unique classes")
        check_classification_targets(labels)
    if labels.dtype.kind in "if" and labels.min(initial=0) == -1 and {0, 1} <= set(labels):
        warnings.warn(
            f"{name} holds -1 beside 0 and 1. Here -1 is a class like any other. If it means "
            "unlabelled, leave those nodes out: fit(X[y != -1], y[y != -1]).",
            stacklevel=5,
        )
    return labels


def check_order(X: Any, values: Any, name: str) -> None:
    """Refuse a column that is indexed by the ids of X's nodes, in another order."""
    if not isinstance(values, pd.Series | pd.DataFrame) or (nodes := as_nodes(X)) is None:
        return
    ids = pd.Index(nodes.ids, tupleize_cols=False)
    index = values.index
    if index.equals(ids):
        return
    # Whole numbers may be mere row numbers, and count as ids only if they are just these nodes'.
    if pd.api.types.is_integer_dtype(index):
        by_id = index.isin(ids).all() and ids.isin(index).all()
    else:
        by_id = index.isin(nodes.graph.ids).all()
    if by_id:
        raise ValueError(
            f"{name} is indexed by the nodes' ids, but in another order. Pass {name}.loc[X.ids] "
            f"to match by id, or {name}.to_numpy() to match by position."
        )


def check_sample_weight(nodes: Examples | np.ndarray, sample_weight: Any) -> np.ndarray:
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(nodes), sample_weight)
    check_order(nodes, sample_weight, "sample_weight")
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (len(nodes),):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({len(nodes)},).")
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero number.")
    return weights


def weigh_classes(
    class_weight: Any, y: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The weight of each class, in sorted order."""
    classes, codes = np.unique(y, return_inverse=True)
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, dict):
        if class_weight != "balanced":
            raise ValueError(
                f'class_weight must be None, "balanced" or a dict; got {class_weight!r}.'
            )
        totals = np.bincount(codes, weights)
        return totals.mean() / np.where(totals > 0, totals, np.inf)
    # Looked up here, since scikit-learn reads a label such as "1" as a number.
    names = classes.tolist()
    unknown = [key for key in class_weight if key not in names]
    if unknown and not all(name in class_weight for name in names):
        raise ValueError(f"class_weight names {examples(unknown)}, but y holds {examples(names)}.")
    found = np.array([class_weight.get(name, 1) for name in names], float)
    if not (np.isfinite(found) & (found >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, got {class_weight}.")
    return found


def check_validation_set(
    X: Any, y: np.ndarray, X_val: Any, y_val: Any, regression: bool = False
) -> np.ndarray | None:
    """Refuse validation data that would mislead; give its targets, or None if there is none."""
    if X_val is None and y_val is None:
        return None
    if X_val is None or y_val is None:
        raise ValueError("X_val and y_val must be given together.")
    targets = check_targets(X_val, y_val, regression, "y_val")
    if not len(targets):
        raise ValueError("X_val is empty. Leave it out, or choose some nodes.")
    if targets[:1].size != y[:1].size:
        raise ValueError(f"y has {y[:1].size} columns, but y_val has {targets[:1].size}.")
    if y.ndim == 1 and not regression:
        classes = pd.Index(np.unique(y))
        unknown = pd.unique(targets[classes.get_indexer(pd.Index(targets)) < 0])
        if len(unknown):
            raise ValueError(
                f"y_val holds labels that y does not: {examples(unknown)}; y has "
                f"{examples(classes)}. Encode both alike, and give each class at least one "
                "training node."
            )
    _check_apart(as_examples(X), as_examples(X_val))
    return targets.reshape(-1, *y.shape[1:])


def _check_apart(training: Any, held_out: Any) -> None:
    if type(training) is not type(held_out):
        raise ValueError(
            "X and X_val must be of one kind: both nodes, both lists of graphs, or both tables."
        )
    if training is None:
        return
    if training.graph.lineage != held_out.graph.lineage:
        raise ValueError(
            "X and X_val did not go through the same MapFeatures steps. In a Pipeline, set "
            'transform_input=["X_val"].'
        )
    if training.pools:
        if common := set(map(_identity, training)) & set(map(_identity, held_out)):
            raise ValueError(
                f"X_val overlaps X in {len(common):,} graphs. Validation graphs must not be "
                "trained on."
            )
    elif len(shared := held_out.ids[also_in(training, held_out.graph)[held_out.positions]]):
        raise ValueError(
            f"X_val overlaps the training nodes in {len(set(shared)):,} ids, such as "
            f"{examples(pd.unique(shared))}. Validation nodes must not be trained on."
        )


def _identity(member: Graph) -> Any:
    """MapFeatures makes a graph anew, but shares its edges."""
    return (id(member.incoming), member.features_key) if member.lineage else id(member)


def also_in(nodes: Nodes, graph: Graph) -> np.ndarray:
    """Mark the nodes of `graph` that are among `nodes`, which may be of another graph."""
    is_among = np.zeros(nodes.graph.n_nodes + 1, bool)  # the last stands for no node
    is_among[nodes.positions] = True
    # MapFeatures may give a training node other features in X's graph, but shares the edges.
    is_same = nodes.graph is graph or (graph.lineage and nodes.graph.incoming is graph.incoming)
    return is_among[:-1] if is_same else is_among[_same_nodes(nodes.graph, graph)]


_same_nodes = remember(
    lambda *graphs: tuple((each.ids_key, each.features_key, each.structure_key) for each in graphs),
    entries=10,
)(same_nodes)
