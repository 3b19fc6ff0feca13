"""Giving the columns of a text file their types."""

from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnnauto.features import parsing
from gnnauto.features.columns import MAX_CATEGORIES, has_leading_zeros
from gnnauto.graph.ids import examples
from gnnauto.tables.reading import Table

_SAMPLE_ROWS = 1000


class Cells:
    """Read a table's columns as features, labels or weights, noting what a user should know."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._day_first: dict[Hashable, bool] = {}

    def features(self, names: list[Hashable]) -> pd.DataFrame:
        """Give numbers, booleans and dates their dtypes, where a whole column is of one kind."""
        frame = self.table.frame[names]
        if not self.table.is_text:
            return frame
        typed = pd.DataFrame(
            {name: self._typed(cells) for name, cells in frame.items()}, frame.index
        )
        if self._day_first:
            typed.attrs[parsing.DAY_FIRST] = self._day_first
        return typed

    def edge_features(self, names: list[Hashable]) -> pd.DataFrame:
        """The same, but dates are settled here: a graph keeps its edges' as numbers."""
        frame = self.features(names).copy(deep=False)
        for name, column in frame.items():
            if column.dtype.kind == "O" and column.count():
                sample = parsing.without_gap_marks(parsing.as_text(_sample(column.dropna())))
                if sample.count() and parsing.looks_like_dates(sample.dropna()).all():
                    text = parsing.as_text(column)
                    frame[name] = parsing.parse_dates(text, parsing.is_day_first(text))
        return frame

    def targets(self, names: list[Hashable]) -> tuple[np.ndarray, pd.DataFrame]:
        """Give the mask of the rows that have all of several labels, and those labels."""
        masks, columns = zip(*map(self.labels, names), strict=True)
        labelled = np.logical_and.reduce(masks)
        if count := np.count_nonzero(np.logical_or.reduce(masks) & ~labelled):
            gapped = [
                n
                for n, mask in zip(names, masks, strict=True)
                if (np.any(masks, axis=0) & ~mask).any()
            ]
            raise ValueError(
                f"In {self.table.title}, {count:,} rows have some targets but lack others "
                f"({examples(gapped)}). Fill those in (0 for a label that does not apply), or "
                "leave all the row's targets blank."
            )
        return labelled, pd.DataFrame(dict(zip(names, columns, strict=True)))

    def labels(self, name: Hashable) -> tuple[np.ndarray, np.ndarray]:
        """Give the mask of the rows that have a label, and those labels."""
        column = self.table.frame[name]
        if column.dtype.kind == "O":
            # Each distinct cell is read once. Missing ones have the code -1.
            codes, distinct = pd.factorize(column)
            values = pd.Series(distinct, name=name)
            if self.table.is_text:
                values = self._label_values(values, np.bincount(codes))
            known = np.append(parsing.as_text(values).notna(), False)
            labelled = known[codes]
            classes = pd.Series(np.asarray(values[known[:-1]])).infer_objects().to_numpy()
            labels = classes[(np.cumsum(known) - 1)[codes[labelled]]]
        else:
            labelled = column.notna().to_numpy()
            labels = np.array(column[labelled])
        if labels.dtype == object and pd.api.types.infer_dtype(labels) == "decimal":
            labels = labels.astype(np.float64)
        if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and (labels % 1 == 0).all():
            labels = labels.astype(np.int64)
        return labelled, labels

    def weights(self, name: Hashable) -> np.ndarray:
        """Give a column that must hold a number in every row."""
        column = self.table.frame[name]
        numbers = column
        if column.dtype.kind not in "biuf":
            plain = _plain_numbers(column) if self.table.is_text and self._mark != "," else None
            numbers = self._numbers(parsing.as_text(column)) if plain is None else plain
        if (unread := numbers.isna()).any():
            raise ValueError(
                f"In {self.table.title}, {unread.sum():,} of the weights in column {name!r} are "
                f"blank or not numbers: {examples(column[unread].unique())}. Give each edge one."
            )
        return numbers.to_numpy(np.float64)

    def _label_values(self, distinct: pd.Series, counts: np.ndarray) -> pd.Series:
        text = parsing.as_text(distinct, "NFC")
        text = text.mask(text.str.lower().isin(parsing.NULL_MARKS))
        values = self._values(text, counts)
        if values is not None:
            return values
        marks = text[parsing.without_gap_marks(text).isna()].dropna()
        if len(marks):
            self.table.notes.append(
                f"These labels count as classes: {examples(marks)}. Leave the cell blank for a "
                "node with no label."
            )
        return self._respelt(text, counts)

    def _typed(self, cells: pd.Series) -> pd.Series:
        plain = _plain_numbers(cells)
        if plain is not None and (plain.dtype.kind == "i" or self._mark != ","):
            return plain
        codes, distinct = pd.factorize(cells)
        values = self._feature_values(pd.Series(distinct, name=cells.name), np.bincount(codes))
        if values.dtype == "Int64":
            values = values.astype(float if values.hasnans else np.int64)
        return values.take(codes).set_axis(cells.index)

    def _feature_values(self, distinct: pd.Series, counts: np.ndarray) -> pd.Series:
        text = parsing.as_text(distinct)
        values = self._values(text, counts)
        if values is not None:
            return values
        filled = parsing.without_gap_marks(text)
        if parsing.looks_like_dates(_sample(filled.dropna())).all():
            # The encoder settles ambiguous dates by its training data, or refuses them.
            with suppress(parsing.AmbiguousDatesError):
                day_first = parsing.is_day_first(filled)
                dates = parsing.parse_dates(filled, day_first)
                if dates.count() == filled.count():
                    if day_first is not None:
                        self._day_first[text.name] = day_first
                    return dates
        return self._respelt(text, counts)

    def _values(self, text: pd.Series, counts: np.ndarray) -> pd.Series | None:
        """Read a column whose cells are all booleans or all numbers; else give None."""
        filled = parsing.without_gap_marks(text)
        sample = _sample(filled.dropna())
        if len(sample) and sample.str.lower().isin(["true", "false"]).all():
            truth = filled.str.lower()
            if truth.dropna().isin(["true", "false"]).all():
                return (truth == "true").astype("boolean" if truth.hasnans else bool)
        if sample.empty and text.count():
            return None
        read = [parsing.parse_numbers(sample, mark).count() for mark in ".,"]
        if max(read) < len(sample) / 2 or has_leading_zeros(filled):
            return None
        plain = _plain_numbers(filled.dropna())
        if plain is not None and plain.dtype.kind == "i":
            return plain.astype("Int64").reindex(text.index)
        numbers = self._numbers(filled)
        unread = filled[numbers.isna()].dropna()
        if len(unread) and counts[unread.index].sum() > counts[numbers.notna()].sum():
            return None
        if len(unread):
            self.table.notes.append(
                f"Column {text.name!r} is mostly numbers, but is read as text because of "
                f"{examples(unread.unique(), 3)}."
            )
            return None
        return numbers

    def _numbers(self, text: pd.Series) -> pd.Series:
        mark = parsing.decimal_mark(text) or self._mark
        if mark is None and self.table.separator in (";", "\t", "|"):
            unclear = text[text.str.fullmatch(r"\D*[1-9]\d{0,2},\d{3}\D*").fillna(False)]
            if len(unclear):
                raise ValueError(
                    f"In {self.table.title}, column {text.name!r} holds numbers such as "
                    f"{unclear.iloc[0]!r}, where the comma could mark decimals or thousands. "
                    "Write them with a decimal point and no thousands separator."
                )
        return parsing.parse_numbers(text, mark or ".")

    def _respelt(self, text: pd.Series, counts: np.ndarray) -> pd.Series:
        # Values that seldom repeat are names or free text, not categories.
        if len(text) > min(MAX_CATEGORIES, max(20, counts.sum() / 10)):
            return text
        spellings = parsing.respellings(pd.Series(counts).groupby(text).sum())
        if spellings:
            rare, usual = next(iter(spellings.items()))
            more = f", and {len(spellings) - 1:,} more like it" * (len(spellings) > 1)
            self.table.notes.append(
                f"In column {text.name!r}, {rare!r} is read as {usual!r}{more}."
            )
        return parsing.respell(text, spellings)

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark of the file as a whole, for columns such as 1.234 that do not tell."""
        if not self.table.is_text or self.table.separator in (",", None):
            return None
        cells = _sample(self.table.frame).iloc[:, :100].to_numpy(object).ravel()
        return parsing.decimal_mark(parsing.as_text(pd.Series(cells)))


def _plain_numbers(cells: pd.Series) -> pd.Series | None:
    """Read a column of bare numbers and blanks in one step. Codes such as "007" are not numbers."""
    text = pa.array(cells)
    if pc.any(blank := pc.equal(text, "")).as_py():
        text = pc.if_else(blank, None, text)
    for dtype in (pa.int64(), pa.float64()):
        try:
            # A cast that fails still visits every cell, so try a few first.
            text[:100].cast(dtype)
            numbers = text.cast(dtype).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
        is_code = dtype == pa.int64() and _starts_with_zero(text)
        return None if is_code else pd.Series(numbers, cells.index, name=cells.name)
    return None


def _starts_with_zero(text: pa.Array) -> bool:
    return bool(pc.any(pc.and_(pc.starts_with(text, "0"), pc.not_equal(text, "0"))).as_py())


def _sample(rows: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return rows.iloc[:: max(1, len(rows) // _SAMPLE_ROWS)]
