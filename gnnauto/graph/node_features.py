"""Checking and copying the features that a graph is given."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import compact_csr, freeze, row_slices
from gnnauto.graph.cells import arrow, holds_lists, owned_cells
from gnnauto.graph.ids import examples

Features: TypeAlias = np.ndarray | sp.csr_array | pd.DataFrame | None


def own_features(features: Any) -> Features:
    """Give a checked copy: a read-only float32 matrix, a DataFrame or None.

    A read-only memory map is checked and kept as it is.
    """
    if features is None:
        return None
    if isinstance(features, pd.DataFrame | pd.Series):
        frame = features.to_frame() if isinstance(features, pd.Series) else features
        return checked_frame(frame).copy(deep=True)
    if np.ma.is_masked(features):
        raise ValueError("features has masked values. Pass a DataFrame, where NaN means missing.")
    given = features if sp.issparse(features) else as_numbers(features, "features")
    if given.ndim != 2:
        raise ValueError(
            f"features must have shape (n_nodes, n_features), but has shape {given.shape}. "
            "For a single feature, use features.reshape(-1, 1)."
        )
    _refuse_complex(given, "features")
    with np.errstate(over="ignore"):
        if sp.issparse(given):
            owned = compact_csr(given.astype(np.float32, copy=True))
        elif is_read_only_map(given):
            owned = given
        else:
            owned = np.array(given, dtype=np.float32, order="C")
        values = owned.data if sp.issparse(owned) else owned
        # The extremes carry any NaN, and need no array of flags.
        extremes = np.array([values.min(initial=0), values.max(initial=0)], np.float32)
        if not np.isfinite(extremes).all():
            raise ValueError(_not_finite(given, owned))
    return freeze(owned)


def take_rows(features: Features, rows: np.ndarray) -> Features:
    """Give some rows, with no trace of the categories or types that only the others have."""
    if not isinstance(features, pd.DataFrame):
        return None if features is None else freeze(features[rows])
    frame = features.iloc[rows].infer_objects()
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame


def is_read_only_map(array: Any) -> bool:
    """Say whether an array is, or is a view of, a file that was mapped for reading only."""
    while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
        array = array.base
    return isinstance(array, np.memmap) and array.mode == "r"


def as_numbers(values: Any, what: str) -> np.ndarray:
    """Give an array of real numbers, without a copy if it is one."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        array = array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{what} must be rows of numbers, all of one length ({error}). Pass a DataFrame "
            "for text, categories or dates, and use load_tables to read files."
        ) from None
    _refuse_complex(array, what)
    return array


def _refuse_complex(values: Any, what: str) -> None:
    if values.dtype.kind == "c":
        raise ValueError(f"{what} holds complex numbers. Split them into two real columns.")


def _not_finite(given: Any, owned: Any) -> str:
    if sp.issparse(owned):
        entries = owned.tocoo()
        bad = ~np.isfinite(entries.data)
        row, column, count = entries.row[bad][0], entries.col[bad][0], bad.sum()
        given = sp.csr_array(given)
    else:
        count = 0
        for part in row_slices(*owned.shape):
            cells = np.argwhere(~np.isfinite(owned[part].astype(np.float32)))
            if len(cells) and not count:
                row, column = part.start + cells[0, 0], cells[0, 1]
            count += len(cells)
    first = given[row, column]
    if np.isnan(first):
        fault, cure = "NaN", "Fill them in, or pass a DataFrame, where NaN means missing."
    elif np.isinf(first):
        fault, cure = "infinity", "Replace them with finite numbers."
    else:
        fault, cure = f"{first:.3g}, too large for float32,", "Rescale that column."
    return (
        f"features holds {fault} at row {row}, column {column} "
        f"({count:,} unusable values in all). {cure}"
    )


def checked_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """Refuse repeated names, complex numbers and infinity, and give lists as Arrow lists."""
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"Feature columns need distinct names, but {examples(repeated)} repeat.")
    checked = frame.copy(deep=False)
    # NumPy's numbers are cleared in one step, since taking a Series of each is slow.
    kinds = np.array([dtype.kind if isinstance(dtype, np.dtype) else "O" for dtype in frame.dtypes])
    needs_look = ~np.isin(kinds, list("biumM"))
    if len(floats := np.flatnonzero(kinds == "f")):
        needs_look[floats] = np.isinf(frame.iloc[:, floats].to_numpy()).any(axis=0)
    for position, (name, given) in zip(
        np.flatnonzero(needs_look), frame.iloc[:, needs_look].items(), strict=True
    ):
        _refuse_complex(given, f"Column {name!r}")
        if (column := owned_cells(given)) is not given:
            checked.isetitem(position, column.array)
        values = np.asarray(arrow(column).flatten()) if holds_lists(column) else column
        if values.dtype.kind == "f" and (count := np.count_nonzero(np.isinf(np.asarray(values)))):
            raise ValueError(
                f"Column {name!r} holds infinity in {count:,} rows. Replace it with a finite "
                "number, or leave it blank (NaN) for a missing value."
            )
    return checked
