"""Giving the columns of a text file their types, and saying which cells became one value."""

from collections.abc import Hashable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gnnauto.features import parsing
from gnnauto.features.columns import MAX_CATEGORIES, has_leading_zeros
from gnnauto.graph.ids import examples
from gnnauto.tables.numbers import Numbers
from gnnauto.tables.plain import TRUTHS, plain_words
from gnnauto.tables.table import Table

_SAMPLE_ROWS = 1000
_CELLS_NAMED = 30


class Cells:
    """Read a table's columns as features or weights, noting what a user should know."""

    def __init__(self, table: Table, decimal: str | None, trained: dict[str, Any]) -> None:
        self.table = table
        self.numbers = Numbers(table, decimal, trained)

    def features(self, names: list[Hashable]) -> pd.DataFrame:
        """Give numbers, booleans and dates their dtypes, where a whole column is of one kind."""
        rows, styles = pd.RangeIndex(self.table.n_rows), self.numbers.styles
        if not self.table.is_text:
            frame = pd.DataFrame({name: self.table[name] for name in names}, rows, copy=False)
            frame.attrs = self.table.attrs
            for name, dtype in frame.dtypes.items():
                styles[name] = {"text": True} if dtype.kind == "O" else {}
            return frame
        typed: dict[Hashable, Any] = self.numbers.read_plain(names)
        for name, column in plain_words(self.table, [name for name in names if name not in typed]):
            is_text = column.dtype != bool
            if is_text or not (self.numbers.trained_style(name) or {}).get("text"):
                typed[name], styles[name] = column, {"text": True} if is_text else {}
        frame = _frame_of(
            {name: typed[name] if name in typed else self._typed(name) for name in names}, rows
        )
        for name in names:
            self.numbers.refuse_pairs(name)
        days = {name: styles[name]["day_first"] for name in names if "day_first" in styles[name]}
        written = {
            name: styles[name] for name in names if styles[name].keys() - {"text", "day_first"}
        }
        frame.attrs[parsing.DAY_FIRST] = parsing.ByColumn(days)
        frame.attrs[parsing.NUMBERS] = parsing.ByColumn(written)
        self.note_gaps("as missing")
        return frame

    def edge_features(self, names: list[Hashable]) -> pd.DataFrame:
        """The same, but dates are settled here: a graph keeps its edges' as numbers."""
        frame = self.features(names).copy(deep=False)
        for name, column in frame.items():
            if column.dtype.kind == "O" and column.count() and self.table.holds_scalars(name):
                sample = parsing.without_gap_marks(parsing.as_text(_sample(column.dropna())))
                if sample.count() and parsing.looks_like_dates(sample.dropna()).all():
                    frame[name] = self._dates(parsing.as_text(column))
        return frame

    def weights(self, name: Hashable) -> np.ndarray:
        """Give a column that must hold a number in every row."""
        numbers = column = self.table[name]
        if column.dtype.kind not in "biuf":
            plain = self.numbers.read_plain([name]) if self.table.is_text else {}
            if plain:
                numbers = pd.Series(plain[name])
            else:
                column = column.astype(parsing.TEXT)
                codes, distinct = pd.factorize(column, use_na_sentinel=False)
                text = parsing.as_text(pd.Series(distinct, name=name))
                numbers = self.numbers.read(parsing.without_gap_marks(text)).take(codes)
        if (unread := numbers.isna().to_numpy()).any():
            raise ValueError(
                f"In {self.table.title}, {unread.sum():,} of the weights in column {name!r} are "
                f"blank or not numbers: {examples(column[unread].unique())}. Give each edge one."
            )
        return numbers.to_numpy(np.float64)

    def values(self, filled: pd.Series, counts: np.ndarray) -> pd.Series | None:
        """Read distinct cells that are all booleans, or all numbers of one unit; else give None."""
        name, sample = filled.name, _sample(filled.dropna())
        trained = self.numbers.trained_style(name) or {}
        if trained.get("text"):
            return None
        if len(sample) and sample.str.lower().isin(TRUTHS).all():
            truth = filled.str.lower()
            if truth.dropna().isin(TRUTHS).all():
                return (truth == "true").astype("boolean" if truth.hasnans else bool)
        bare = parsing.split_units(sample)[0]
        read = [parsing.bare_numbers(bare, mark).count() for mark in ".,"]
        if max(read) < len(sample) / 2 or has_leading_zeros(filled):
            return None
        numbers = self.numbers.read(filled)
        if (unread := filled[numbers.isna()].dropna()).empty:
            if not filled.dropna().str.fullmatch(r"-?\d+").all() or not filled.count():
                return numbers
            with suppress(pa.ArrowInvalid):
                whole = pa.array(filled).cast(pa.int64())
                return whole.to_pandas(types_mapper=lambda _: pd.Int64Dtype())
            return None  # Too long for a number, so these are codes.
        problem = f"{examples(unread.unique(), 3)}"
        if trained.keys() & {"unit", "percent"} or trained.get("decimal") == ",":
            raise ValueError(
                f"In {self.table.title}, column {name!r} held numbers of one unit in training, but "
                f"now also holds {problem}. Correct those cells, or leave them blank."
            )
        if max(read) == len(sample) or counts[unread.index].sum() <= counts[numbers.notna()].sum():
            self.table.notes.append(
                f"Column {name!r} is mostly numbers, but is read as text because of {problem}."
            )
        return None

    def words(self, text: pd.Series, counts: np.ndarray) -> pd.Series:
        """Keep distinct cells as text, with each word in its commonest spelling."""
        self.numbers.styles.setdefault(text.name, {})["text"] = True
        # Values that seldom repeat are names or free text, not categories.
        if len(text) > min(MAX_CATEGORIES, max(20, counts.sum() / 10)):
            return text
        return parsing.respell(text, parsing.respellings(pd.Series(counts).groupby(text).sum()))

    def note_merges(self, cells: pd.Series, values: pd.Series) -> None:
        """Name the distinct cells that have become one value, or missing."""
        is_gap = values.isna().to_numpy()
        self.numbers.gaps |= dict.fromkeys(cell for cell in cells[is_gap].tolist() if cell != "")
        if values.dtype == cells.dtype and (values[~is_gap] == cells[~is_gap]).all():
            return
        is_merged = values.duplicated(keep=False).to_numpy() & ~is_gap
        if is_merged.any():
            groups = cells[is_merged].groupby(pd.factorize(values[is_merged])[0])
            named = [examples(group, _CELLS_NAMED) for _, group in islice(groups, _CELLS_NAMED)]
            more = groups.ngroups - len(named)
            self.table.notes.append(
                f"In column {cells.name!r}, these are read as one value: {'; '.join(named)}"
                + (f"; and {more:,} more like them." if more else ".")
            )

    def note_gaps(self, meaning: str) -> None:
        if self.numbers.gaps:
            marks = examples(self.numbers.gaps, _CELLS_NAMED)
            self.table.notes.append(f"In {self.table.title}, these count {meaning}: {marks}.")
            self.numbers.gaps.clear()

    def _typed(self, name: Hashable) -> Any:
        codes, distinct = pd.factorize(self.table[name])
        cells, counts = pd.Series(distinct, name=name), np.bincount(codes)
        text = parsing.as_text(cells)
        filled = parsing.without_gap_marks(text)
        self.numbers.styles[name] = {}
        values = self.values(filled, counts) if filled.count() or not text.count() else None
        if values is None and filled.count():
            values = self._all_dates(filled)
        if values is None:
            values = self.words(text.mask(text.isin(["\\N"])), counts)
        elif values.dtype == "Int64" and not values.hasnans:
            values = values.astype(np.int64)
        elif values.dtype == "Int64" and values.abs().max() < 2**53:
            values = values.astype(float)
        self.note_merges(cells, values)
        return values.array.take(codes)

    def _all_dates(self, filled: pd.Series) -> pd.Series | None:
        if parsing.looks_like_dates(_sample(filled.dropna())).all():
            # The encoder settles ambiguous dates by its training data, or refuses them.
            with suppress(parsing.AmbiguousDatesError):
                dates = self._dates(filled)
                if dates.count() == filled.count():
                    return dates
        return None

    def _dates(self, text: pd.Series) -> pd.Series:
        trained = self.numbers.trained_style(text.name) or {}
        day_first = parsing.is_day_first(text, trained.get("day_first"))
        dates = parsing.parse_dates(text, day_first)
        self.numbers.styles[text.name] = {} if day_first is None else {"day_first": day_first}
        return dates


def _frame_of(columns: dict[Hashable, Any], rows: pd.Index) -> pd.DataFrame:
    """Give pandas the NumPy columns in blocks, since it is slow to take thousands one by one."""
    blocks: dict[Any, dict[Hashable, Any]] = {None: {}}
    for name, column in columns.items():
        blocks.setdefault(column.dtype if isinstance(column, np.ndarray) else None, {})[name] = (
            column
        )
    frames = [pd.DataFrame(blocks.pop(None), rows)]
    for block in blocks.values():
        frames.append(pd.DataFrame(np.array([*block.values()]).T, rows, [*block], copy=False))
    return pd.concat(frames, axis=1).reindex(columns=list(columns))


def _sample(cells: pd.Series) -> pd.Series:
    return cells.iloc[:: max(1, len(cells) // _SAMPLE_ROWS)]
