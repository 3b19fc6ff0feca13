"""Putting the rows of labelled pandas objects in the order of their labels."""

from typing import Any

import numpy as np
import pandas as pd

from gnnauto.graph.ids import IdIndex, examples, id_series


def by_id(features: Any, index: IdIndex) -> Any:
    """Give a DataFrame whose index holds the ids in their order. Other rows go by position."""
    if not has_labels(features) or len(features) != len(index):
        return features
    labels = features.index.to_flat_index()
    try:
        found = index.find(id_series(labels, "labels of the features"))
    except ValueError:  # Labels with gaps, for one, are no ids.
        return features
    misplaced = (found >= 0) & (found != np.arange(len(found)))
    # Filtering or shuffling a DataFrame leaves row numbers behind, which may be ids by chance.
    may_be_rows = labels.dtype.kind in "iu" and labels.name is None
    if not misplaced.any() or (may_be_rows and not _is_permutation(found)):
        return features
    if not _is_permutation(found):
        raise ValueError(
            "The index of features holds some of the ids in other places, but not each id once: "
            f"{_differences(found, labels, index)}. Pass features.loc[ids] to go by id, or "
            "features.reset_index(drop=True) to go by position."
        )
    if may_be_rows and _is_permutation(labels.to_numpy()):
        raise ValueError(
            "The index of features holds the ids in another order, or else is left over from "
            "shuffling. Pass features.loc[ids] to go by id, or features.reset_index(drop=True) "
            "to go by position."
        )
    return features.iloc[np.argsort(found)]


def beside(values: Any, table: Any, name: str, table_name: str) -> Any:
    """Give a pandas object with the same index as `table`, but in another order, in that order."""
    labelled = pd.Series | pd.DataFrame
    if not (isinstance(values, labelled) and isinstance(table, labelled)):
        return values
    own, other = values.index, table.index
    if len(own) != len(other) or own.equals(other) or not own.is_unique:
        return values
    found = own.get_indexer(other)
    if not _is_permutation(found):
        return values
    if _counts_rows(own) or _counts_rows(other):
        raise ValueError(
            f"{name} and {table_name} have the same row numbers in another order. Pass "
            f"{name}.loc[{table_name}.index] to go by those, or reset both with "
            "reset_index(drop=True) to go by position."
        )
    return values.iloc[found]


def shares_index(ids: Any, features: Any) -> bool:
    """Say whether the ids are as good as a column of the features, and so name their rows."""
    return isinstance(ids, pd.Series) and has_labels(features) and ids.index.equals(features.index)


def labelled_adjacency(matrix: pd.DataFrame, ids: Any, has_ids: bool) -> tuple[np.ndarray, Any]:
    """Give a square DataFrame's values in the order of the ids, and the ids.

    `ids` may be None, or mere row numbers (not `has_ids`); then the matrix may name the nodes.
    """
    rows, columns = matrix.index, matrix.columns
    if len(rows) != len(columns) or (ids is not None and len(ids) != len(rows)):
        return matrix.to_numpy(), ids
    if _counts_rows(rows) and _counts_rows(columns):
        if not has_ids or not _are_row_numbers(ids):
            return matrix.to_numpy(), ids
        in_order = np.array_equal(_order(rows, IdIndex(ids), "rows"), rows)
        if isinstance(rows, pd.RangeIndex) and not in_order:
            raise ValueError(
                "adjacency is labelled 0, 1, 2, ..., which may be the ids in another order or "
                "only its row numbers. Pass adjacency.loc[ids, ids] to go by id, or "
                "adjacency.to_numpy() to go by position."
            )
    # A file with a header and no row names labels one side alone.
    elif _counts_rows(rows) and not _are_row_numbers(columns):
        rows = columns
    elif _counts_rows(columns) and not _are_row_numbers(rows):
        columns = rows
    elif isinstance(rows, pd.RangeIndex) and columns.dtype.kind not in "iu":
        rows = columns
    if ids is None or not (has_ids or _are_row_numbers(rows)):
        ids = rows
    index = IdIndex(ids)
    order = _order(rows, index, "rows"), _order(columns, index, "columns")
    return matrix.to_numpy()[np.ix_(*order)], ids


def has_labels(features: Any) -> bool:
    """Say whether features come with labels for their rows."""
    return isinstance(features, pd.DataFrame) and not _counts_rows(features.index)


def _order(labels: Any, index: IdIndex, side: str) -> np.ndarray:
    found = index.find(id_series(labels, f"labels of adjacency's {side}"))
    if not _is_permutation(found):
        raise ValueError(
            f"The labels of adjacency's {side} are not the node ids, each once: "
            f"{_differences(found, labels, index)}. Label them alike, or pass "
            "adjacency.to_numpy() if its rows and columns are in the order of the nodes."
        )
    return np.argsort(found)


def _differences(found: np.ndarray, labels: Any, index: IdIndex) -> str:
    absent = index.values[np.setdiff1d(np.arange(len(index)), found)]
    others = np.asarray(labels, object)[found < 0]
    return f"lacking {examples(absent)}" + (f"; unknown {examples(others)}" if len(others) else "")


def _counts_rows(labels: pd.Index) -> bool:
    """Say whether these are 0, 1, 2, ..., as pandas labels rows that have no labels."""
    is_numbered = labels.name is None and labels.dtype.kind in "iu"
    return is_numbered and labels.equals(pd.RangeIndex(len(labels)))


def _are_row_numbers(labels: Any) -> bool:
    """Say whether these are 0 to n - 1 in any order, as numbers or as text."""
    return _is_permutation(IdIndex(range(len(labels))).find(id_series(labels, "node ids")))


def _is_permutation(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and np.array_equal(np.sort(values), np.arange(len(values)))
