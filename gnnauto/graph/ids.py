"""Node ids, and finding the position of each."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from gnnauto.graph.arrays import content_key, freeze, map_in_threads
from gnnauto.graph.cells import TEXT, arrow

UNKNOWN = -1
AMBIGUOUS = -2

_LARGEST_EXACT_FLOAT = 2**53
# Below this many text ids, loading the compiled table costs more than it saves.
_IDS_WORTH_COMPILING = 500_000
_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,100})(\.0*)?")
# As R, NumPy and Java write them. A code such as "12E3" has neither a point nor a sign.
_WITH_EXPONENT = re.compile(r"[+-]?([0-9](?:\.[0-9]{1,30}|(?=[eE]\+)))([eE]\+?)([0-9]{1,3})")
# What `%g` and spreadsheets round to.
_ROUNDED_DIGITS = 6


class UnmatchedIdError(ValueError):
    """An id that is no node's, or could be several nodes'."""


def examples(values: Iterable[Any], limit: int = 5) -> str:
    """Show the first few values, for an error message."""
    shown: list[str] = []
    for value in values:
        if len(shown) == limit:
            return ", ".join(shown) + ", ..."
        text = repr(value.item() if isinstance(value, np.generic) else value)
        shown.append(text if len(text) <= 60 else text[:57] + "...")
    return ", ".join(shown)


def whole_number(value: Any) -> int | None:
    """Give the integer that 100, 100.0, "100", "100.0" and "1e+02" all stand for, or None."""
    if isinstance(value, str):
        match = _WHOLE_NUMBER.fullmatch(value)
        if match is None:
            return _with_exponent(value)
        number = int(match[1])
        # Such text was written from a float, which has lost its last digits.
        return None if match[2] and abs(number) > _LARGEST_EXACT_FLOAT else number
    if isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value) if value.adjusted() < 100 else None
    return None


def _with_exponent(text: str) -> int | None:
    """Give None unless the text is exact: it has all its digits, or is a short form of R's."""
    match = _WITH_EXPONENT.fullmatch(text)
    number = match and whole_number(Decimal(text))
    if match is None or number is None or abs(number) >= _LARGEST_EXACT_FLOAT:
        return None
    n_digits = len(match[1].replace(".", ""))
    is_short = n_digits < _ROUNDED_DIGITS and match[2] != "E+" and len(text) <= len(str(number))
    return number if n_digits > int(match[3]) or is_short else None


def _value_of(one: Any) -> Any:
    """Give what an id has in common with the other ways of writing it; None if there are none."""
    if (number := whole_number(one)) is not None:
        return number
    return str(one) if isinstance(one, UUID | Decimal) else None


def id_series(values: Any, what: str) -> pd.Series:
    """Check a sequence of ids, and give it an integer, text or object dtype without loss."""
    series = _as_series(values, what)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = pd.Series(np.asarray(series))
    elif isinstance(series.dtype, pd.ArrowDtype):
        series = _from_arrow(series)
    may_have_gaps = not isinstance(series.dtype, np.dtype) or series.dtype.kind not in "iu"
    if may_have_gaps and series.hasnans:
        rows = np.flatnonzero(series.isna())
        raise ValueError(
            f"{len(rows):,} of the {what} are missing (None or NaN), at positions "
            f"{examples(rows)}. Fill them in or drop those rows."
        )
    if series.dtype.kind in "iu":
        return series
    if series.dtype.kind == "f":
        numbers = series.to_numpy()
        _check_floats_are_exact(numbers, what)
        whole = numbers.astype(np.int64)
        return pd.Series(whole, copy=False) if (whole == numbers).all() else series.astype(object)
    if infer_dtype(series) == "string":
        return series.astype(TEXT)
    items = list(map(_plain, series))
    _check_floats_are_exact(np.array([item for item in items if isinstance(item, float)]), what)
    if all(type(item) is int and abs(item) < 2**63 for item in items):
        return pd.Series(items, dtype=np.int64)
    return pd.Series(items, dtype=object)


def _plain(one: Any) -> Any:
    if isinstance(one, Decimal) and (number := whole_number(one)) is not None:
        return number
    return one.item() if isinstance(one, np.number | np.str_) else one


def _from_arrow(series: pd.Series) -> pd.Series:
    cells = arrow(series)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pd.Series(pd.array(cells.cast(pa.large_string()), TEXT))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return pd.Series(np.asarray(cells))
    return pd.Series(cells.to_pylist(), dtype=object)


def _as_series(values: Any, what: str) -> pd.Series:
    if isinstance(values, pd.MultiIndex):
        values = values.to_flat_index()
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values, copy=False)
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.ndim != 1:
            raise ValueError(f"The {what} must be one-dimensional, but have shape {values.shape}.")
        return pd.Series(values, dtype=object if values.dtype.kind in "OS" else None, copy=False)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"The {what} must be a list or an array; for one, write [{values!r}].")
    return pd.Series(list(values), dtype=object)


def _check_floats_are_exact(numbers: np.ndarray, what: str) -> None:
    bits = np.finfo(numbers.dtype).nmant + 1
    # 2**bits itself may be 2**bits + 1, rounded.
    rounded = numbers[np.abs(numbers) >= 2.0**bits]
    if len(rounded):
        raise ValueError(
            f"{len(rounded):,} of the {what} are floats of 2^{bits} or above, which have lost "
            f"their last digits: {examples(rounded)}. Read ids as integers or as text."
        )


def _is_text(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.StringDtype)


class IdIndex:
    """Distinct ids in a fixed order.

    An id is found by exact match or, failing that, by its value if just one node has it: a whole
    number's, or the text of a UUID or a decimal.
    """

    def __init__(self, ids: Any) -> None:
        if isinstance(ids, range) and ids == range(len(ids)):
            # Lists of small graphs build thousands of these, and pandas is slow to start.
            self.values: np.ndarray = freeze(np.arange(len(ids), dtype=np.int64))
            self._is_text, self._is_range = False, True
            return
        series = id_series(ids, "node ids")
        if series.dtype.kind in "iu":
            fits = series.empty or series.max() < 2**63
            values = series.to_numpy(np.int64 if fits else object, copy=True)
        else:
            values = series.to_numpy(object, copy=True)
        self.values = freeze(values)
        self._is_text = _is_text(series)
        if self._is_text:
            self._text = pa.array(series)
        self._is_range = values.dtype != object and np.array_equal(values, np.arange(len(values)))
        compiled = self._compiled_table
        if not self._is_range and (compiled.has_repeats if compiled else not series.is_unique):
            repeated = series[series.duplicated()].unique()
            raise ValueError(
                f"Node ids must be distinct, but {len(repeated):,} are repeated: "
                f"{examples(repeated)}. Keep one row for each node."
            )

    def __len__(self) -> int:
        return len(self.values)

    def __getstate__(self) -> dict[str, Any]:
        # The lookup tables are quicker to rebuild than to send.
        if self._is_range:
            return {"count": len(self)}
        return {name: getattr(self, name) for name in ("values", "_is_text", "_is_range", "key")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "count" in state:
            state = vars(IdIndex(range(state["count"])))
        vars(self).update({name: freeze(value) for name, value in state.items()})

    @cached_property
    def key(self) -> str:
        return content_key(self.values)

    def find(self, ids: pd.Series) -> np.ndarray:
        """Give the int32 position of each id from `id_series`, or UNKNOWN or AMBIGUOUS."""
        if self._is_range and ids.dtype.kind in "iu":
            numbers = ids.to_numpy()
            positions = numbers.astype(np.int32)
            positions[(numbers < 0) | (numbers >= len(self))] = UNKNOWN
            return positions
        if self.values.dtype != object and ids.dtype.kind == "i":
            return self._table.get_indexer(ids.to_numpy()).astype(np.int32)
        positions = self._find_exactly(ids)
        missed = np.flatnonzero(positions < 0)
        if len(missed) and (self._by_value or ids.dtype == object):
            codes, distinct = pd.factorize(ids.iloc[missed])
            positions[missed] = self._find_by_value(distinct.tolist())[codes]
        return positions

    def require(self, columns: list[pd.Series], what: str, cure: str) -> list[np.ndarray]:
        """Find each column of ids. `what` names the rows in the error if some are not found."""
        found = map_in_threads(self.find, columns, len(columns[0]))
        if all(positions.min(initial=0) >= 0 for positions in found):
            return found
        for fault, problem, advice in (
            (AMBIGUOUS, "matches several nodes by its value", "Write it as the node's id is."),
            (UNKNOWN, "is unknown", cure),
        ):
            masks = [positions == fault for positions in found]
            if count := np.count_nonzero(np.logical_or.reduce(masks)):
                pairs = zip(columns, masks, strict=True)
                culprits = dict.fromkeys(one for ids, mask in pairs for one in ids[mask][:1000])
                raise UnmatchedIdError(
                    f"In {count:,} of the {len(found[0]):,} {what} the id {problem}: "
                    f"{examples(culprits)}. The graph's ids are {examples(self.values, 3)}. "
                    f"{advice}"
                )
        return found

    def _find_exactly(self, ids: pd.Series) -> np.ndarray:
        if self._is_text and _is_text(ids):
            if self._compiled_table:
                return self._compiled_table.find(pa.array(ids))
            found = pc.index_in(pa.array(ids), value_set=self._text).fill_null(UNKNOWN)
            return np.array(found, dtype=np.int32)
        codes, distinct = pd.factorize(ids)
        # As objects, because pandas would compare signed with unsigned integers as floats.
        wanted = pd.Index(distinct.to_numpy(object), dtype=object, tupleize_cols=False)
        return self._table.astype(object).get_indexer(wanted).astype(np.int32)[codes]

    def _find_by_value(self, ids: list[Any]) -> np.ndarray:
        # Text is the value of a UUID or a decimal, so it is looked up as it is.
        values = [one if (value := _value_of(one)) is None else value for one in ids]
        found = np.array([self._by_value.get(value, UNKNOWN) for value in values], np.int32)
        written = [at for at, value in enumerate(values) if isinstance(value, str)]
        if self._is_text and written:
            found[written] = self._find_exactly(pd.Series(values).iloc[written].astype(TEXT))
        return found

    @cached_property
    def _text(self) -> pa.Array:
        return pa.array(self.values, pa.large_string())

    @cached_property
    def _compiled_table(self) -> Any:
        if not self._is_text or len(self) < _IDS_WORTH_COMPILING:
            return None
        from gnnauto.graph.text_table import TextTable

        return TextTable(self._text)

    @cached_property
    def _table(self) -> pd.Index:
        table = pd.Index(self.values, dtype=self.values.dtype, tupleize_cols=False)
        # pandas fills the hash table on first use, which is not safe once threads share it.
        table.get_indexer(table[:1])
        return table

    @cached_property
    def _by_value(self) -> dict[Any, int]:
        positions: dict[Any, int] = {}
        for position, value in enumerate(map(_value_of, self.values.tolist())):
            if value is not None:
                positions[value] = AMBIGUOUS if value in positions else position
        return positions


def distinct_ids(columns: list[pd.Series]) -> pd.Series:
    """List the ids that occur in some columns from `id_series`, sorted where they can be."""
    parts = [column.drop_duplicates() for column in columns]
    if len({part.dtype for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]
    distinct = pd.concat(parts, ignore_index=True).drop_duplicates()
    return distinct.sort_values(
        key=(lambda ids: ids.map(repr)) if infer_dtype(distinct).startswith("mixed") else None
    )
