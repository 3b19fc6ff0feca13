"""Telling an exact copy of the target, which is refused, from a column that merely gives it."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from gnnauto.features.leaks.inputs import category_codes
from gnnauto.features.parsing import as_text, parse_numbers
from gnnauto.graph.cells import comparable

# Numbers that repeat this often, such as ratings, are checked as classes too.
_REPEATS_OF_A_LEVEL = 10
# A copy that is rounded to this many values still gives the target away.
_FINE_LEVELS = 20


def find_copies(
    table: pd.DataFrame, y: np.ndarray, regression: bool, needed: float
) -> list[Hashable]:
    """Name the columns that are a copy or a recoding of a column of `y`.

    That is one column whose values pair off with the labels, or several, such as one-hot columns,
    that do so together. In regression it is also a column that puts the rows in the target's
    order, or in the reverse. Chance must give such a match less often than exp(-needed).
    """
    codes = {name: category_codes(column) for name, column in table.items()}
    numbers = {name: _numbers(column) for name, column in table.items()} if regression else {}
    for target in y.T:
        labels = pd.factorize(target)[0]
        copies = [name for name, each in numbers.items() if _is_in_order(each, target, needed)]
        if not regression or len(labels) >= _REPEATS_OF_A_LEVEL * (labels.max() + 1):
            copies = copies or _paired_off(codes, labels, needed)
        if copies:
            return copies
    return []


def _paired_off(
    columns: dict[Hashable, np.ndarray], labels: np.ndarray, needed: float
) -> list[Hashable]:
    following = {name: codes for name, codes in columns.items() if _follows(codes, labels)}

    def recodes(codes: np.ndarray, rows: Any = slice(None)) -> bool:
        return _pairs_off(codes[rows], labels[rows]) and _surprise(labels[rows]) > needed

    # A copy may have gaps, or a gap may be the code of one class.
    copies = [
        name for name, codes in following.items() if recodes(codes) or recodes(codes, codes >= 0)
    ]
    varied = {name: codes for name, codes in following.items() if 0 <= codes.min() < codes.max()}
    if not copies and len(varied) > 1:
        joint = np.unique(np.column_stack(list(varied.values())), axis=0, return_inverse=True)[1]
        copies = list(varied) if recodes(joint.ravel()) else []
    return copies


def _is_in_order(values: np.ndarray, target: np.ndarray, needed: float) -> bool:
    """Say whether the values never fall, or never rise, as the target rises."""
    pairs = np.column_stack([values, target])[~np.isnan(values)]
    steps = (np.diff(way[np.lexsort([way, pairs[:, 1]])]) for way in (pairs[:, 0], -pairs[:, 0]))
    if not any(each.any() and (each >= 0).all() for each in steps):
        return False
    ties, target_ties, joint_ties = (
        np.unique(part, axis=0, return_counts=True)[1] for part in (*pairs.T, pairs)
    )
    # A coarse summary, such as whether the target is above 0, may well be known beforehand.
    is_fine = min(len(ties), len(target_ties)) >= min(_FINE_LEVELS, len(joint_ties))
    # Minus the log of the chance that a shuffled column is in order too, up or down.
    surprise = _log_orders(len(pairs)) + _log_orders(joint_ties) - math.log(2)
    return is_fine and surprise - _log_orders(ties) - _log_orders(target_ties) > needed


def _numbers(column: pd.Series) -> np.ndarray:
    """Give numbers, dates and numbers written as text as float64, and other cells as NaN."""
    if column.dtype.kind in "mM":
        column = column.rank()
    elif column.dtype.kind not in "biuf":
        column = parse_numbers(as_text(comparable(column)))
    return column.to_numpy(np.float64, na_value=np.nan)


def _log_orders(counts: Any) -> float:
    """Give the log of the number of ways to order each of some groups."""
    return gammaln(np.add(counts, 1)).sum()


def _follows(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Say whether the label decides the code, where there is one."""
    present = codes >= 0
    codes, labels = codes[present], labels[present]
    code_of = np.zeros(labels.max(initial=0) + 1, codes.dtype)
    code_of[labels] = codes
    return np.array_equal(code_of[labels], codes)


def _pairs_off(codes: np.ndarray, labels: np.ndarray) -> bool:
    return _follows(codes + 1, labels) and _follows(labels, codes + 1)


def _surprise(labels: np.ndarray) -> float:
    """Give minus the log of the chance that a shuffled copy of the labels pairs off with them."""
    counts = np.unique(labels, return_counts=True)[1]
    equal_sizes = np.unique(counts, return_counts=True)[1]
    return _log_orders(len(labels)) - _log_orders(counts) - _log_orders(equal_sizes)
