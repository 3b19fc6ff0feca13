"""Finding the target among the features."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from gnnauto.graph import Nodes
from gnnauto.graph.ids import examples

# A match is called a leak only if chance would give one less often than this.
_FALSE_ALARM_RATE = 1e-4
_SCREENED_ROWS = 256


def check_no_leak(nodes: Nodes, y: Any) -> None:
    """Refuse table columns that are a copy or a recoding of the target.

    That is one column whose values pair off with the labels, or several, such as one-hot columns,
    that do so together. Arrays are not checked, nor labels that repeat too little to tell.

    Raises
    ------
    ValueError
        Naming the columns.
    """
    frame = nodes.graph.features
    if not isinstance(frame, pd.DataFrame) or np.ndim(y) != 1:
        return
    labels = pd.factorize(np.asarray(y))[0]
    # Nearly every column is cleared by a few rows.
    few = np.arange(0, len(labels), max(1, len(labels) // _SCREENED_ROWS))
    suspects = [
        name
        for name, column in frame.iloc[nodes.positions[few]].items()
        if _follows(_codes(column), labels[few])
    ]
    columns = {name: _codes(frame[name].iloc[nodes.positions]) for name in suspects}
    columns = {name: codes for name, codes in columns.items() if _follows(codes, labels)}

    def recodes(codes: np.ndarray, rows: Any = slice(None), n_columns: int = 1) -> bool:
        tries = n_columns * math.log(frame.shape[1])
        return _pairs_off(codes[rows], labels[rows]) and _surprise(labels[rows]) > tries - math.log(
            _FALSE_ALARM_RATE
        )

    # A copy may have gaps, or a gap may be the code of one class.
    culprits = [
        name for name, codes in columns.items() if recodes(codes) or recodes(codes, codes >= 0)
    ]
    varied = {name: codes for name, codes in columns.items() if 0 <= codes.min() < codes.max()}
    if not culprits and len(varied) > 1:
        joint = np.unique(np.column_stack(list(varied.values())), axis=0, return_inverse=True)[1]
        culprits = list(varied) if recodes(joint.ravel(), n_columns=len(varied)) else []
    if culprits:
        raise ValueError(
            f"The features leak the target: {examples(culprits, 10)} "
            f"{'is' if len(culprits) == 1 else 'are'} a copy or a recoding of it, so a model would "
            "only seem to work. Drop that from the table, or list the other columns in "
            "feature_columns."
        )


def _codes(column: pd.Series) -> np.ndarray:
    """Give each distinct value a number, and missing ones -1."""
    try:
        return pd.factorize(column)[0]
    except TypeError:  # Cells such as lists, which the encoder refuses in its own words.
        return np.arange(len(column))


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
    return gammaln(len(labels) + 1) - gammaln(counts + 1).sum() - gammaln(equal_sizes + 1).sum()
