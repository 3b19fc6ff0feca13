"""What the labels allow: which to keep back, and what the metric means for them."""

from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn import metrics

from gnnauto.graph.ids import examples
from gnnauto.search.judge import Judge
from gnnauto.search.splits import Labelled

MAX_CLASSES = 1000
# A score on fewer nodes says nothing, and their labels would be missed in training.
FEWEST_TEST_NODES = 5
_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard", "average_precision")


def check_classes(y: np.ndarray, target: str) -> None:
    classes = np.unique(y)
    if len(classes) < 2:
        raise ValueError(
            f"The target {target!r} has only the class {examples(classes)}. Label nodes of at "
            "least two classes; a blank cell means unlabelled."
        )
    if y.dtype.kind == "f" or len(classes) > min(MAX_CLASSES, max(20, len(y) / 2)):
        raise ValueError(
            f"The target {target!r} holds amounts or names, not classes: {len(classes):,} distinct "
            f"values, such as {examples(classes, 3)}. Choose another --target, or group them into "
            f"at most {MAX_CLASSES:,} classes."
        )


def split(data: Labelled, share: float, seed: int) -> tuple[Labelled, Labelled | None]:
    """Keep back that share of each class, whatever the order of the rows.

    Each class leaves two nodes for training, so that the search can hold one out in turn.
    """
    _, codes, counts = np.unique(data.y, return_inverse=True, return_counts=True)
    quotas = np.minimum(np.round(share * counts), counts - 2).clip(0)
    by_id = np.argsort(data.X.ids.astype(str))
    order = np.random.default_rng(seed).permutation(by_id)
    order = order[np.argsort(codes[order], kind="stable")]
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    is_test = np.zeros(len(order), bool)
    is_test[order] = ranks < np.repeat(quotas, counts)
    if is_test.sum() < FEWEST_TEST_NODES or np.count_nonzero(quotas) < 2:
        return data.rows(by_id), None
    return data.rows(by_id[~is_test[by_id]]), data.rows(by_id[is_test[by_id]])


def positive_class(name: str, y: np.ndarray) -> Any:
    """Give the class that a metric such as f1 is about: 1 or True, else the rarer of the two."""
    classes, counts = np.unique(y, return_counts=True)
    if name not in _OF_ONE_CLASS or len(classes) != 2:
        return None
    labels = classes.tolist()
    return labels[labels.index(1) if 1 in labels else counts.argmin()]


def choose_scoring(name: str, data: Labelled) -> Any:
    """Give the scorer, or its name, that --metric means for these labels."""
    if name not in (known := metrics.get_scorer_names()):
        close = get_close_matches(name, known, cutoff=0.4) or ["accuracy", "f1_macro", "roc_auc"]
        raise ValueError(f"--metric {name!r} is not a scikit-learn scorer. Try {examples(close)}.")
    classes = np.unique(data.y)
    if (positive := positive_class(name, data.y)) is not None:
        method = "predict_proba" if name == "average_precision" else "predict"
        function = getattr(metrics, f"{name}_score")
        quiet = {"zero_division": 0} if method == "predict" else {}
        return metrics.make_scorer(function, response_method=method, pos_label=positive, **quiet)
    scoring = "roc_auc_ovr" if name == "roc_auc" and len(classes) > 2 else name
    if problem := Judge(scoring, classes, data, np.ones(len(classes))).problem():
        cure = f"Use {name}_macro." if f"{name}_macro" in known else f"({problem})"
        raise ValueError(f"--metric {name} cannot score these {len(classes)} classes. {cure}")
    return scoring
