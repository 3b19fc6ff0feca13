"""Checking and copying the features that a graph is given."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import compact_csr, freeze
from gnnauto.graph.ids import examples

Features: TypeAlias = np.ndarray | sp.csr_array | pd.DataFrame | None


def own_features(features: Any) -> Features:
    """Give a checked copy: a read-only float32 matrix, a DataFrame or None."""
    if features is None:
        return None
    if isinstance(features, pd.DataFrame | pd.Series):
        return _own_frame(features.to_frame() if isinstance(features, pd.Series) else features)
    if np.ma.is_masked(features):
        raise ValueError("features has masked values. Pass a DataFrame, where NaN means missing.")
    given = features if sp.issparse(features) else _as_array(features)
    if given.ndim != 2:
        raise ValueError(
            f"features must have shape (n_nodes, n_features), but has shape {given.shape}. "
            "For a single feature, use features.reshape(-1, 1)."
        )
    if given.dtype.kind == "c":
        raise ValueError("features holds complex numbers. Split them into two real columns.")
    with np.errstate(over="ignore"):
        if sp.issparse(given):
            owned = compact_csr(given.astype(np.float32, copy=True))
        else:
            owned = np.array(given, dtype=np.float32, order="C")
    values = owned.data if sp.issparse(owned) else owned
    # The extremes carry any NaN, and need no array of flags.
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise ValueError(_not_finite(given, owned))
    return freeze(owned)


def _as_array(features: Any) -> np.ndarray:
    try:
        array = np.asarray(features)
        if array.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        return array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"features must be rows of numbers, all of one length ({error}). Pass a DataFrame "
            "for text, categories or dates, and use load_tables to read files."
        ) from None


def _not_finite(given: Any, owned: Any) -> str:
    if sp.issparse(owned):
        entries = owned.tocoo()
        bad = ~np.isfinite(entries.data)
        rows, columns = entries.row[bad], entries.col[bad]
        given = sp.csr_array(given)
    else:
        rows, columns = np.nonzero(~np.isfinite(owned))
    first = given[rows[0], columns[0]]
    if np.isnan(first):
        fault, cure = "NaN", "Fill them in, or pass a DataFrame, where NaN means missing."
    elif np.isinf(first):
        fault, cure = "infinity", "Replace them with finite numbers."
    else:
        fault, cure = f"{first:.3g}, too large for float32,", "Rescale that column."
    return (
        f"features holds {fault} at row {rows[0]}, column {columns[0]} "
        f"({len(rows):,} unusable values in all). {cure}"
    )


def _own_frame(frame: pd.DataFrame) -> pd.DataFrame:
    if not frame.columns.is_unique:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise ValueError(f"Feature columns need distinct names, but {examples(repeated)} repeat.")
    for name, column in frame.items():
        if column.dtype.kind == "c":
            raise ValueError(f"Column {name!r} holds complex numbers. Split it into two columns.")
        if column.dtype.kind == "f" and (count := np.isinf(column).sum()):
            raise ValueError(
                f"Column {name!r} holds infinity in {count:,} rows. Replace it with a finite "
                "number, or leave it blank (NaN) for a missing value."
            )
    return frame.copy(deep=True)
