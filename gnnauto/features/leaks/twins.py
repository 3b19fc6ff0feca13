"""Finding records that are repeated under several ids, whose labels a model could memorise."""

import math
import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.features.leaks.finding import LeakWarning
from gnnauto.features.leaks.inputs import category_codes
from gnnauto.graph import Nodes
from gnnauto.graph.arrays import content_key, row_slices
from gnnauto.graph.cache import remember

# Records are twins if independent columns would give fewer copies of them than this.
_CHANCE_COPIES = 0.1
# With fewer different records, or more copies of one, they are categories and not individuals.
_FEWEST_RECORDS, _LARGEST_SHARE = 30, 0.05
_LONG_TEXT = 20
_SHARE_TO_WARN, _FEWEST_TO_WARN = 0.05, 5
_MOST_VALUES = 2**22


def record_groups(nodes: Nodes) -> np.ndarray | None:
    """Give each node the row of its first twin, or else its own. None if there are no twins.

    Twins have the same features, in more detail than chance explains. Nodes that merely agree in a
    few coarse columns are no twins. No label plays a part.
    """
    features = nodes.features
    if features is None or features.shape[0] < _FEWEST_RECORDS:
        return None
    matrix = _as_codes(features) if isinstance(features, pd.DataFrame) else features
    _, firsts, records, counts = np.unique(_hash_rows(matrix), True, True, True)
    if not _FEWEST_RECORDS <= len(counts) < len(records):
        return None
    # Each record counts once here, or its own copies would make it seem common.
    log_chances = _log_chances(matrix[firsts])
    if isinstance(features, pd.DataFrame) and any(_fine_columns(features.iloc[firsts])):
        log_chances *= 2
    are_twins = (counts > 1) & (counts <= max(_LARGEST_SHARE * len(records), 2))
    # Columns are seldom independent, so a common record must be the more unlikely to count.
    are_twins &= log_chances + np.log(len(records) * counts**1.5) < math.log(_CHANCE_COPIES)
    if not are_twins.any():
        return None
    return np.where(are_twins[records], firsts[records], np.arange(len(records)))


def check_no_twins(X: Any, y: np.ndarray, X_held: Any, y_held: np.ndarray) -> None:
    """Warn if many held-out nodes could be answered by looking up a twin among the training nodes.

    Only nodes of one graph are compared.
    """
    if X.pools or X.graph.features_key != X_held.graph.features_key:
        return
    asked, twins, n_asked = _pair_twins(X, X_held)
    if len(asked) < max(_SHARE_TO_WARN * n_asked, _FEWEST_TO_WARN):
        return
    truth, looked_up = (np.reshape(each, (len(asked), -1)) for each in (y_held[asked], y[twins]))
    by_chance = np.random.default_rng(0).permutation(looked_up)
    if (truth != looked_up).sum() < (truth != by_chance).sum() / 2:
        warnings.warn(
            f"Possible leak: {len(asked) / n_asked:.0%} of the held-out nodes repeat the features "
            "of a training node exactly, so a model could score by memorising their labels. Keep "
            "identical records on one side of the split.",
            LeakWarning,
            stacklevel=2,
        )


def _key(train: Nodes, held_out: Nodes) -> Hashable:
    return train.graph.features_key, content_key(train.positions, held_out.positions)


@remember(_key, entries=32)
def _pair_twins(train: Nodes, held_out: Nodes) -> tuple[np.ndarray, np.ndarray, int]:
    """Give held-out rows, a training row that is the twin of each, and how many were looked at.

    A large table is sampled, so some of its twins are missed.
    """
    features = train.graph.features
    width = features.nnz / features.shape[0] if sp.issparse(features) else train.shape[1]
    size, random = math.ceil(_MOST_VALUES / (width + 32)), np.random.default_rng(0)
    known = random.permutation(np.unique(train.positions, return_index=True)[1])[:size]
    asked = random.permutation(np.flatnonzero(~np.isin(held_out.positions, train.positions)))[:size]
    positions = np.concatenate([train.positions[known], held_out.positions[asked]])
    groups = record_groups(Nodes(train.graph, positions))
    firsts = (np.arange(len(positions)) if groups is None else groups)[len(known) :]
    return asked[firsts < len(known)], known[firsts[firsts < len(known)]], len(asked)


def _as_codes(frame: pd.DataFrame) -> np.ndarray:
    """Number each column's values. Serial numbers and names, which tell twins apart, become 0."""
    matrix = np.zeros(frame.shape, np.float32, order="F")
    for out, (_, column) in zip(matrix.T, frame.items(), strict=True):
        codes = category_codes(column)
        is_name = column.dtype.kind in "iuO" and not pd.api.types.is_list_like(column.iloc[0])
        out[:] = 0 if is_name and codes.max() == len(codes) - 1 else codes
    return matrix


def _fine_columns(records: pd.DataFrame) -> Iterator[bool]:
    """Say of each column whether it could identify a record alone, as a text or a vector does."""
    for _, column in records.items():
        if column.dtype.kind == "O" and len(cells := column.dropna().iloc[:100].astype(object)):
            is_long = np.median([len(str(cell)) for cell in cells]) > _LONG_TEXT
            yield bool(is_long and category_codes(column).max() >= 0.9 * len(column))


def _hash_rows(matrix: Any) -> np.ndarray:
    factors = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64)

    def bits(values: np.ndarray) -> np.ndarray:
        words = (values.astype(np.float32) + 0).view(np.uint32).astype(np.uint64)
        return words ^ (words >> 23)  # Whole numbers end in zeros, which a product would keep.

    if sp.issparse(matrix):
        parts = bits(matrix.data), matrix.indices, matrix.indptr
        return sp.csr_array(parts, matrix.shape) @ factors
    return np.concatenate([bits(matrix[rows]) @ factors for rows in row_slices(*matrix.shape)])


def _log_chances(matrix: Any) -> np.ndarray:
    """Give the log of each row's chance, if its cells were drawn from their columns one by one."""
    if sp.issparse(matrix):
        shares = np.bincount(matrix.indices, minlength=matrix.shape[1]) / matrix.shape[0]
        return (matrix != 0) @ np.log(np.where(shares > 0, shares, 1))
    total = np.zeros(len(matrix))
    for column in matrix.T:
        codes = pd.factorize(column)[0]
        total += np.log(np.bincount(codes) / len(codes))[codes]
    return total
