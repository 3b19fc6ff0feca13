"""Permutation importance that keeps the graph."""

import math
import time
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.metrics import check_scoring
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from gnnauto.features.recognition import recognising_once
from gnnauto.graph import as_examples
from gnnauto.inspection.shuffling import shuffler_for
from gnnauto.seeds import draw_seed
from gnnauto.tasks.checks import check_targets

_FEWEST_REPEATS = 2

Shuffle = Callable[[np.random.Generator], Any]


def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    max_features: int = 20,
    max_samples: int = 10_000,
    time_budget: float | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Measure how far the score falls when a feature, or the edges, are shuffled.

    A feature is shuffled among all the nodes of the graph, so it counts also where it reaches a
    node through its neighbours. For the edges, each node keeps its features and takes a random
    node's place; each graph of a list gets as many random edges as it had.

    Parameters
    ----------
    model : estimator
        Any fitted model that takes X.
    X : Nodes, Graph or list of Graph
        For a fair answer, ones that the model was not trained on.
    y : array-like
    scoring : str or scorer, optional
        By default, the model's ``score``.
    n_repeats : int, default=5
    max_features : int, default=20
        The most features, and the most edge features, to measure one by one. Of more, those that
        move the predictions most are found by halving groups of them, and the rest share a row.
    max_samples : int, default=10000
        From a larger X, a random sample is scored.
    time_budget : float, optional
        Seconds to aim for, by lowering `n_repeats` to 2 and then `max_features` to 0.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    DataFrame
        ``feature``; ``kind``, which is "feature", "edge feature", "edges" or "group";
        ``importance``, the mean fall; and its ``std`` over the repeats. The largest comes first.
    """
    check_is_fitted(model)
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    check_scalar(max_features, "max_features", Integral, min_val=0)
    check_scalar(max_samples, "max_samples", Integral, min_val=1)
    if time_budget is not None:
        check_scalar(time_budget, "time_budget", Real, min_val=0)
    if (examples := as_examples(X)) is None:
        raise TypeError(
            f"X must be a Graph, graph.nodes(ids) or a list of Graph, got {type(X).__name__}. "
            "For a plain table, use sklearn.inspection.permutation_importance."
        )
    y = check_targets(examples, y, is_regressor(model))
    random = np.random.default_rng(draw_seed(random_state))
    if len(y) > max_samples:
        rows = np.sort(random.choice(len(y), max_samples, replace=False))
        examples, y = examples[rows], y[rows]

    with recognising_once():
        score = partial(check_scoring(model, scoring), model)
        intact, shuffler = score(examples, y), shuffler_for(examples)
        kinds = {
            "feature": (shuffler.feature_names, shuffler.features),
            "edge feature": (shuffler.edge_feature_names, shuffler.edge_features),
        }
        if time_budget is not None:
            # The first call may have traced the network, so another is timed.
            started = time.perf_counter()
            score(shuffler.edges(np.random.default_rng(0)), y)
            affordable = time_budget / (time.perf_counter() - started) - 1
            widths = [len(names) for names, _ in kinds.values()]
            n_repeats, max_features = _fit_into(affordable, widths, n_repeats, max_features)

        shuffles: list[tuple[Any, str, Shuffle]] = [("(edges)", "edges", shuffler.edges)]
        for kind, (names, shuffle) in kinds.items():
            chosen = _most_telling(model, examples, shuffle, len(names), max_features, random)
            shuffles += [(names[each], kind, partial(shuffle, [each])) for each in chosen]
            if len(others := np.setdiff1d(np.arange(len(names)), chosen)):
                title = (
                    f"({len(others):,} {'other ' * bool(chosen)}{kind}{'s' * (len(others) > 1)})"
                )
                shuffles.append((title, "group", partial(shuffle, others)))
        measured = []
        for name, kind, shuffled in shuffles:
            falls = [intact - score(shuffled(random), y) for _ in range(n_repeats)]
            measured.append((name, kind, np.mean(falls), np.std(falls)))
    table = pd.DataFrame(measured, columns=["feature", "kind", "importance", "std"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _most_telling(
    model: Any,
    X: Any,
    shuffle: Callable[..., Any],
    width: int,
    count: int,
    random: np.random.Generator,
) -> list[int]:
    """Find `count` columns that move the predictions most, in about 2 × count × log₂ width calls.

    Labels play no part, so the choice does not flatter the falls that are measured afterwards.
    """
    if width <= count or not count:
        return list(range(min(width, count)))
    predict = getattr(model, "predict_proba", model.predict)
    intact = np.asarray(predict(X))
    seed = random.integers(2**31)

    def change(columns: np.ndarray) -> float:
        moved = np.asarray(predict(shuffle(columns, np.random.default_rng(seed))))
        return float(np.mean((moved - intact) ** 2 if moved.dtype.kind == "f" else moved != intact))

    # In a random order, so that columns that are alike and adjacent do not share a group.
    groups = np.array_split(random.permutation(width), count)
    while max(map(len, groups)) > 1:
        halves = [half for group in groups for half in np.array_split(group, 2) if len(half)]
        groups = sorted(halves, key=change, reverse=True)[:count]
    return sorted(int(group[0]) for group in groups)


def _fit_into(
    affordable: float, widths: list[int], n_repeats: int, max_features: int
) -> tuple[int, int]:
    """Give the repeats and the features that take no more predictions than are affordable."""

    def calls(repeats: int, count: int) -> int:
        rows = 1 + sum(min(width, count + 1) for width in widths)
        halvings = sum(math.ceil(math.log2(width / count)) for width in widths if width > count > 0)
        return repeats * rows + 2 * count * halvings

    max_features = min(max_features, max(widths))
    while n_repeats > _FEWEST_REPEATS and calls(n_repeats, max_features) > affordable:
        n_repeats -= 1
    while max_features and calls(n_repeats, max_features) > affordable:
        max_features -= 1
    return n_repeats, max_features
