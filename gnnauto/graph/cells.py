"""Cells that hold more than one plain value: a vector, a list of tags, or a number and its unit."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

TEXT = pd.StringDtype("pyarrow")
CURRENCIES = "$€£¥₹"
_STRING = pa.large_string()


def written_unit(style: dict[str, Any]) -> str:
    """Give such as "kg", "$" or "%", from the record of how a column was written."""
    return style.get("unit", "") + "%" * style.get("percent", 0)


def units_differ(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Compare two such records. Spreadsheets add and drop a currency sign as they please."""
    one, other = written_unit(first), written_unit(second)
    return one != other and bool((one and other) or (one + other).strip(CURRENCIES))


def holds_lists(column: pd.Series) -> bool:
    """Say whether a column from `owned_cells` is an Arrow column of lists."""
    dtype = column.dtype
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_large_list(dtype.pyarrow_dtype)


def arrow(column: pd.Series) -> pa.Array:
    """Give an Arrow-backed column as one array."""
    cells = pa.array(column.array)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def owned_cells(column: pd.Series) -> pd.Series:
    """Give lists, arrays and sets as Arrow lists, which cannot change and are quick to read.

    Arrow types that pandas cannot compute with become ones that it can. Any other column is
    returned itself.
    """
    if isinstance(column.dtype, pd.ArrowDtype):
        kind = column.dtype.pyarrow_dtype
        if isinstance(kind, pa.BaseExtensionType):
            if pa.types.is_nested(kind.storage_type):
                return owned_cells(_like(column, arrow(column).storage))
            return pd.Series(arrow(column).to_pylist(), column.index, object, column.name)
        if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
            plain = _STRING if pa.types.is_string_view(kind) else pa.large_binary()
            return _like(column, arrow(column).cast(plain))
        if not pa.types.is_nested(kind):
            return column
        lists = _from_arrow(arrow(column))
    elif column.dtype == object and _has_lists(column):
        lists = _from_objects([_as_list(cell) for cell in column])
    else:
        return column
    if lists is not None:
        return _like(column, lists)
    cells = column if column.dtype == object else arrow(column).to_pylist()
    return pd.Series(list(map(_as_list, cells)), column.index, object, column.name)


def comparable(column: pd.Series) -> pd.Series:
    """Give lists as text such as ``[0.5, 2]`` or ``["a", "b"]``, and other columns as they are."""
    column = owned_cells(column)
    if not holds_lists(column):
        if column.dtype == object and _has_lists(column):
            return column.map(str, na_action="ignore")
        return column
    lists = arrow(column)
    items = lists.flatten()
    if pa.types.is_large_string(items.type):
        items = pc.replace_substring_regex(items, r'["\\]', r"\\\0")
        items = _enclosed('"', items, '"')
    elif pa.types.is_floating(items.type):
        items = items.cast(pa.float64())
    written = _regrouped(lists, items.cast(_STRING).fill_null("nan"))
    text = _enclosed("[", pc.binary_join(written, pa.scalar(", ", _STRING)), "]")
    return pd.Series(pd.array(text, TEXT), column.index, name=column.name)


def lengths(lists: pa.Array) -> np.ndarray:
    """Give the number of items in each list. A missing list has none."""
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _enclosed(before: str, text: pa.Array, after: str) -> pa.Array:
    start, end, nothing = (pa.scalar(part, _STRING) for part in (before, after, ""))
    return pc.binary_join_element_wise(start, text, end, nothing)


def _regrouped(lists: pa.Array, items: pa.Array) -> pa.Array:
    offsets = np.append(0, np.cumsum(lengths(lists), dtype=np.int64))
    return pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())


def _like(column: pd.Series, cells: pa.Array) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), column.index, name=column.name)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) > 0


def _has_lists(column: pd.Series) -> bool:
    may_have = infer_dtype(column).startswith(("mixed", "unknown"))
    return may_have and any(map(_is_list, column))


def _as_list(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if not _is_list(cell):
        return cell
    return list(cell) if isinstance(cell, list | tuple) else np.array(cell).ravel()


def _from_objects(cells: list[Any]) -> pa.Array | None:
    """Give None unless each cell is missing or a list of plain values."""
    if not all(_is_list(cell) or pd.isna(cell) for cell in cells):
        return None
    cells = [cell if _is_list(cell) else None for cell in cells]
    try:
        return _from_arrow(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        # The items are of several types.
        items = pd.Series([item for cell in cells if cell is not None for item in cell])
    if any(map(pd.api.types.is_list_like, items)):
        return None
    typed = pa.array(items if items.dtype.kind in "biuf" else items.astype(TEXT))
    shapes = pa.array([None if cell is None else [None] * len(cell) for cell in cells])
    return _regrouped(shapes, typed)


def _from_arrow(lists: pa.Array) -> pa.Array | None:
    """Give large lists of numbers or text; None for records, and lists of bytes or of lists."""
    kind = getattr(lists.type, "value_type", None)
    if kind is None or pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
        return None
    items = lists.flatten()
    if pa.types.is_decimal(kind) or pa.types.is_float16(kind) or pa.types.is_boolean(kind):
        items = items.cast(pa.float64())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        items = items.cast(_STRING)
    return _regrouped(lists, items)
