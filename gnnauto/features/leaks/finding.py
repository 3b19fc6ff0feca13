"""Finding the inputs that alone all but give the answer."""

import math
import warnings
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.features.leaks import inputs
from gnnauto.features.leaks.copies import find_copies
from gnnauto.features.leaks.dependence import Dependence, SortedInputs, Target
from gnnauto.graph import Examples, Nodes
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.graph.ids import examples as some_of

# Something is called a leak only if chance would give one less often than this.
_FALSE_ALARM_RATE = 1e-4
_FEWEST_EXAMPLES = 8  # Fewer have too few orders for that.
# What a copy reaches with 3% of two even classes changed, or with R² = 0.985.
_STRENGTH = 0.88
# The classes that an input must speak for: on all examples, where filled, and where not 0.
_CLASSES = np.array([[0], [0.5], [0.9]])
# Every input is screened on a few examples, with lower bars; the suspects are tried on many.
_SCREEN_STRENGTH, _SCREEN_AVOIDED, _SCREEN_CLASSES = 0.7, 4, 0.7 * _CLASSES
_SCREENED_VALUES, _SCREENED_ROWS, _SCREENED_OF_A_CLASS = 2**18, (256, 4096), 16
_MOST_SUSPECTS, _MOST_ROWS = 50, 50_000
# Numbers agree if their ranks are this close.
_CLOSE = 0.03


class LeakWarning(UserWarning):
    """Scores may be far better than the model will do in use."""


class Leak(NamedTuple):
    """An input that all but gives the answer."""

    # "column", "edge feature" or "edge weight".
    kind: str
    # A name, an array's position, or None for the weights.
    name: Hashable
    # Whether it is a table's column that repeats the target exactly, alone or with others.
    is_copy: bool = False


def check_no_leak(nodes: Examples, y: Any, regression: bool = False) -> None:
    """Refuse a table's copy of the target, and warn of any input that all but gives it.

    Raises
    ------
    ValueError
        If a DataFrame of node features holds a copy or a recoding of a target.

    Warns
    -----
    LeakWarning
        If a column, an edge feature or the weights alone all but give a target, or one class.
    """
    leaks = find_leaks(nodes, y, regression)
    if copies := [leak.name for leak in leaks if leak.is_copy]:
        raise ValueError(
            f"The features leak the target: {some_of(copies, 10)} "
            f"{'is' if len(copies) == 1 else 'are'} a copy or a recoding of it, so a model "
            "would only seem to work. Drop that from the table, or list the other columns in "
            "feature_columns."
        )
    if leaks:
        warnings.warn(_describe(leaks), LeakWarning, stacklevel=2)


def find_leaks(examples: Examples, y: Any, regression: bool = False) -> tuple[Leak, ...]:
    """Give the inputs that alone all but give a column of `y`, the most telling first."""
    # An example that is given twice agrees with itself in every column.
    firsts = np.unique(examples.positions, return_index=True)[1]
    if len(firsts) < _FEWEST_EXAMPLES:
        return ()
    targets = y.toarray() if sp.issparse(y) else np.asarray(y)
    targets = targets.reshape(len(targets), -1)
    if not regression:
        targets = np.column_stack([pd.factorize(column)[0] for column in targets.T])
    # In a random order, so that a table sorted by its target tells nothing.
    rows = np.random.default_rng(0).permutation(firsts)
    return _find(examples[rows], targets[rows].astype(np.float64), regression)


def _key(examples: Examples, y: np.ndarray, regression: bool) -> Hashable:
    graph = examples.graph
    parts = graph.features_key, graph.structure_key, graph.edge_features_key, graph.ids_key
    return parts, isinstance(examples, Nodes), content_key(examples.positions, y), regression


# A search fits on the same folds again and again.
@remember(_key, entries=32)
def _find(examples: Examples, y: np.ndarray, regression: bool) -> tuple[Leak, ...]:
    graph, features = examples.graph, examples.graph.features
    is_table = not examples.pools and isinstance(features, pd.DataFrame)
    if is_table and (
        copies := find_copies(features, examples.positions, y, regression, _FALSE_ALARM_RATE)
    ):
        return tuple(Leak(inputs.COLUMN, name, is_copy=True) for name in copies)

    width = max(1, graph.n_features + len(graph.edge_feature_names)) * y.shape[1]
    few = _balanced_sample(y, regression, int(np.clip(_SCREENED_VALUES // width, *_SCREENED_ROWS)))
    screened = _measure(examples[few], y[few], regression, None)
    suspects = [
        leak
        for leak in _passing(screened, _SCREEN_STRENGTH, _SCREEN_AVOIDED, _SCREEN_CLASSES)
        if not (is_table and leak.kind == inputs.COLUMN and inputs.is_left_out(features[leak.name]))
    ]
    if not suspects:
        return ()
    tried = _measure(examples[:_MOST_ROWS], y[:_MOST_ROWS], regression, suspects)
    return tuple(_passing(tried, _STRENGTH, math.log(width / _FALSE_ALARM_RATE), _CLASSES))


def _balanced_sample(y: np.ndarray, regression: bool, size: int) -> np.ndarray:
    """Choose rows, with as many of a rare class or label as of a common one."""
    if regression or len(y) <= size:
        return np.arange(min(size, len(y)))
    strata = y[:, 0]
    if y.shape[1] > 1:
        rarity = np.where(y, 1 - y.mean(axis=0), y.mean(axis=0))
        strata = rarity.argmax(axis=1)
    turns = pd.Series(strata).groupby(strata).cumcount().to_numpy() // _SCREENED_OF_A_CLASS
    chosen = np.lexsort([strata, turns])[:size]
    # Not in their own order, in which the last rows would all be of one class.
    return np.random.default_rng(0).permutation(chosen)


def _measure(
    examples: Examples, y: np.ndarray, regression: bool, only: list[Leak] | None
) -> Iterator[tuple[list[Leak], Dependence]]:
    """Give inputs, a few at a time, with the dependence of each target on them."""
    targets = [Target(column, regression) for column in y.T]

    def agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        mistakes = (each.mistakes(each.values[first], each.values[second]) for each in targets)
        return sum(mistakes) <= _CLOSE * len(targets)  # type: ignore[return-value]

    def names_of(kind: str) -> set[Hashable] | None:
        return None if only is None else {leak.name for leak in only if leak.kind == kind}

    of_nodes = inputs.node_inputs(examples, names_of(inputs.COLUMN))
    for block in chain(of_nodes, inputs.edge_inputs(examples, agree)):
        own = targets
        if 0 < len(block.rows) < len(y):
            own = [Target(column, regression) for column in y[block.rows].T]
        for names, values in block.chunks(names_of(block.kind)):
            leaks, ordered = [Leak(block.kind, name) for name in names], SortedInputs(values)
            yield from ((leaks, ordered.dependence(target)) for target in own)


def _passing(
    measured: Iterator[tuple[list[Leak], Dependence]],
    strength: float,
    avoided: float,
    classes: np.ndarray,
) -> list[Leak]:
    """Give the inputs that reach all three bars, those that avoid most mistakes first."""
    found: dict[Leak, float] = {}
    for leaks, each in measured:
        passes = (each.strength >= strength) & (each.avoided >= avoided) & (each.classes >= classes)
        for reading, at in np.argwhere(passes):
            found[leaks[at]] = max(found.get(leaks[at], 0), each.avoided[reading, at])
    return sorted(found, key=lambda leak: -found[leak])[:_MOST_SUSPECTS]


def _describe(leaks: tuple[Leak, ...]) -> str:
    parts = []
    for kind in dict.fromkeys(leak.kind for leak in leaks):
        names = [leak.name for leak in leaks if leak.kind == kind]
        listed = "" if kind == inputs.EDGE_WEIGHT else f" {some_of(names, 10)}"
        parts.append(f"the {kind}{'s' * (len(names) > 1)}{listed}")
    return (
        f"Possible leak: {'each of ' * (len(leaks) > 1)}{' and '.join(parts)} alone all but gives "
        "the answer. If that is made from the target, or is not known yet when you predict, leave "
        "it out: with it, a model would only seem to work."
    )
