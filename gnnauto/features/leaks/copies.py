"""Finding exact copies of the target in a table.

They are refused, so this test is a strict one. It needs fewer labels than the general test does.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from gnnauto.features.leaks.inputs import category_codes
from gnnauto.features.parsing import as_text, parse_numbers
from gnnauto.graph.cells import comparable

_SCREENED_ROWS = 256
# Numbers that repeat this often, such as ratings, are checked as classes too.
_REPEATS_OF_A_LEVEL = 10
# A copy that is rounded to this many values still gives the target away.
_FINE_LEVELS = 20

_Reader = Callable[[pd.Series], np.ndarray]


def find_copies(
    frame: pd.DataFrame, positions: np.ndarray, y: np.ndarray, regression: bool, rate: float
) -> list[Hashable]:
    """Name the columns that are a copy or a recoding of a column of `y`, at these `positions`.

    That is one column whose values pair off with the labels, or several, such as one-hot columns,
    that do so together. In regression it is also a column that puts the rows in the target's
    order, or in the reverse. Chance must give such a match less often than `rate`.
    """
    columns, needed = _Columns(frame, positions), math.log(y.shape[1] / rate)
    for target in y.T:
        labels = pd.factorize(target)[0]
        culprits = _in_same_order(columns, target, needed) if regression else []
        if not regression or len(labels) >= _REPEATS_OF_A_LEVEL * (labels.max() + 1):
            culprits = culprits or _paired_off(columns, labels, needed)
        if culprits:
            return culprits
    return []


class _Columns:
    """A table's labelled rows. Nearly every column is cleared by a few of them."""

    def __init__(self, frame: pd.DataFrame, positions: np.ndarray) -> None:
        self.frame, self.positions = frame, positions
        self.log_count = math.log(frame.shape[1])
        self._screened: dict[_Reader, dict[Hashable, np.ndarray]] = {}

    def passing(
        self, read: _Reader, test: Callable[..., bool], target: np.ndarray
    ) -> dict[Hashable, np.ndarray]:
        """Give each column, as `read` has it, for which test(column, target) holds."""
        if read not in self._screened:
            rows = self.frame.iloc[self.positions[:_SCREENED_ROWS]]
            self._screened[read] = {name: read(column) for name, column in rows.items()}
        some = target[:_SCREENED_ROWS]
        suspects = [name for name, values in self._screened[read].items() if test(values, some)]
        whole = ((name, read(self.frame[name].iloc[self.positions])) for name in suspects)
        return {name: values for name, values in whole if test(values, target)}


def _paired_off(columns: _Columns, labels: np.ndarray, needed: float) -> list[Hashable]:
    following = columns.passing(category_codes, _follows, labels)

    def recodes(codes: np.ndarray, rows: Any = slice(None), n_columns: int = 1) -> bool:
        enough = needed + n_columns * columns.log_count
        return _pairs_off(codes[rows], labels[rows]) and _surprise(labels[rows]) > enough

    # A copy may have gaps, or a gap may be the code of one class.
    culprits = [
        name for name, codes in following.items() if recodes(codes) or recodes(codes, codes >= 0)
    ]
    varied = {name: codes for name, codes in following.items() if 0 <= codes.min() < codes.max()}
    if not culprits and len(varied) > 1:
        joint = np.unique(np.column_stack(list(varied.values())), axis=0, return_inverse=True)[1]
        culprits = list(varied) if recodes(joint.ravel(), n_columns=len(varied)) else []
    return culprits


def _in_same_order(columns: _Columns, target: np.ndarray, needed: float) -> list[Hashable]:
    culprits = []
    for name, values in columns.passing(_numbers, _is_monotone, target).items():
        pairs = np.column_stack([values, target])[~np.isnan(values)]
        if (pairs[:, 0] == pairs[:1, 0]).all():
            continue
        ties, target_ties, joint_ties = (
            np.unique(part, axis=0, return_counts=True)[1] for part in (*pairs.T, pairs)
        )
        # A coarse summary, such as whether the target is above 0, may well be known beforehand.
        is_fine = min(len(ties), len(target_ties)) >= min(_FINE_LEVELS, len(joint_ties))
        # Minus the log of the chance that a shuffled column is in order too, up or down.
        surprise = _log_orders(len(pairs)) + _log_orders(joint_ties) - math.log(2)
        surprise -= _log_orders(ties) + _log_orders(target_ties)
        if is_fine and surprise > needed + columns.log_count:
            culprits.append(name)
    return culprits


def _numbers(column: pd.Series) -> np.ndarray:
    """Give numbers, dates and numbers written as text as float64, and other cells as NaN."""
    if column.dtype.kind in "mM":
        column = column.rank()
    elif column.dtype.kind not in "biuf":
        column = parse_numbers(as_text(comparable(column)))
    return column.to_numpy(np.float64, na_value=np.nan)


def _is_monotone(values: np.ndarray, target: np.ndarray) -> bool:
    """Say whether the values never fall, or never rise, as the target rises."""
    present = ~np.isnan(values)
    values, target = values[present], target[present]
    if not len(values) or values.min() == values.max():
        return True
    for way in (values, -values):
        # The two ends clear most columns without a sort.
        first, last = way[target == target.min()], way[target == target.max()]
        if first.min() == way.min() and last.max() == way.max():
            ordered = way[np.lexsort([way, target])]
            if (ordered[1:] >= ordered[:-1]).all():
                return True
    return False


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
