"""Deciding what each column of a table holds, and saying what that reading does not tell apart."""

import re
from collections import defaultdict
from collections.abc import Hashable
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from gnnauto.features import parsing
from gnnauto.features.columns import (
    FEW_CATEGORIES,
    MAX_CATEGORIES,
    MIN_ROWS_TO_TELL,
    MOSTLY,
    Category,
    Date,
    Number,
    Strays,
    Text,
    category_text,
    has_code_name,
    has_leading_zeros,
    is_number_dtype,
    name_words,
    refuse_unclear,
    written_as,
)
from gnnauto.features.lists import Tags, Vector, list_reader
from gnnauto.features.words import MAX_CHARACTERS
from gnnauto.graph.arrays import sample_rows
from gnnauto.graph.cells import arrow, holds_lists
from gnnauto.graph.ids import examples

Reader = Number | Vector | Date | Category | Tags | Text

_SAMPLE_ROWS = 1000
_SERIAL_WORDS = {"number", "no", "nr", "serial", "ssn", "isbn", "account"}
# No number or date is longer.
_LIKE_A_VALUE = re.compile(r"(?=.{1,80}$)\D*\d")
_MAY_BE_A_LIST = re.compile(r"[|;,\[{\d]")


def choose_readers(column: pd.Series, notes: list[str]) -> list[Reader]:
    """Decide how to read a column; with no reader it is left out.

    What a user should know goes in `notes`, above all which different cells are encoded alike.
    """
    name, dtype = column.name, column.dtype
    if is_number_dtype(dtype):
        if _is_numeric_identifier(column):
            return _left_out(name, "looks like an identifier", notes)
        if _holds_codes(column):
            return _for_labels(category_text(column), notes, from_numbers=True)
        written = written_as(column)
        return [Number(name, written.get("decimal"), unit=written.get("unit") or "")]
    if dtype.kind == "m" or (column.dtype == object and infer_dtype(column) == "boolean"):
        return [Number(name)]
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return [Date(column, column.attrs.get(parsing.DAY_FIRST, {}).get(name), [])]
    if holds_lists(column):
        return _for_lists(column, notes)

    _refuse_records(column)
    text = parsing.as_text(column)
    cells = arrow(text).drop_null()
    sample = cells.take(sample_rows(len(cells), _SAMPLE_ROWS))
    shown = sample.unique().to_pylist()
    readers: list[Reader] = []
    if not isinstance(dtype, pd.CategoricalDtype) and any(map(_LIKE_A_VALUE.match, shown)):
        readers = _for_values(text, sample, bool(written_as(column).get("unclear")), notes)
    if not readers and any(map(_MAY_BE_A_LIST.search, shown)):
        readers = _for_lists(text, notes)
    return readers or _for_labels(text.fillna(""), notes)


def _for_values(text: pd.Series, sample: pa.Array, unclear: bool, notes: list[str]) -> list[Reader]:
    """Recognise numbers and dates that are written as text."""
    name = text.name
    filled = parsing.without_gap_marks(text)
    some = parsing.without_gap_marks(pd.Series(pd.array(sample, parsing.TEXT))).dropna()
    reader: Number | Date
    if _are_mostly_numbers(some):
        if has_code_name(name) or _has_codes(filled):
            return []
        reader = _number_reader(filled, unclear, notes)
    elif parsing.looks_like_dates(some).mean() >= MOSTLY:
        cells = filled.dropna()
        day_first = parsing.is_day_first(cells)
        unread = parsing.parse_dates(cells, day_first).isna()
        if 1 - unread.mean() < MOSTLY:
            return []
        reader = Date(text, day_first, sorted(cells[unread].unique()))
    else:
        return []
    return [reader, *_for_gaps(text, filled, reader.strays, notes)]


def _are_mostly_numbers(cells: pd.Series) -> bool:
    if parsing.plain_numbers(cells) is not None:
        return True
    if np.mean(pc.match_substring_regex(arrow(cells), r"^[^\pL\d]*\d[^\pL]*([eE ]|$)")) < MOSTLY:
        return False
    return parsing.parse_numbers(cells, parsing.decimal_mark(cells) or ".").notna().mean() >= MOSTLY


def _has_codes(text: pd.Series) -> bool:
    """Leading zeros mark a code, and so do more digits than a float can hold."""
    return has_leading_zeros(text) or bool(text.str.fullmatch(r"-?\d{16,}").any())


def _number_reader(filled: pd.Series, unclear: bool, notes: list[str]) -> Number:
    name, cells = filled.name, filled.dropna()
    decimal: str | None = "."
    unit = ""
    if unclear or (numbers := parsing.plain_numbers(cells)) is None:
        decimal, unit = parsing.decimal_mark(cells), parsing.unit_of(cells)
        if unclear and decimal is None:
            refuse_unclear(cells)
        numbers = parsing.parse_numbers(cells, decimal or ".", unit)
    written, values = arrow(cells), numbers.to_numpy()
    read = ~np.isnan(values)
    if len(written.filter(read).unique()) > len(pd.unique(values[read])):
        pairs = pd.DataFrame({"cell": cells.array, "value": values})[read].drop_duplicates()
        twins = pairs[pairs.duplicated("value", keep=False)].sort_values(["value", "cell"])
        notes.append(
            f"In column {name!r}, these are read by their value, not as they are written: "
            f"{examples(twins['cell'], 10)}."
        )
    return Number(name, decimal, sorted(written.filter(~read).unique().to_pylist()), unit)


def _for_gaps(
    text: pd.Series, filled: pd.Series, strays: list[str], notes: list[str]
) -> list[Reader]:
    """Name the cells that are no values, and keep such as "<18" and ">65" apart."""
    is_gap = np.asarray(arrow(filled).is_null())
    marks = sorted(arrow(text).filter(is_gap).drop_null().unique().to_pylist())
    if strays or marks:
        missing = examples([*strays, *marks], 10)
        notes.append(f"In column {text.name!r}, these count as missing: {missing}.")
    if len(strays) + is_gap.any() < 2:
        return []
    counts = text[text.isin(strays)].value_counts().to_dict()
    return [Strays(text.name, counts, limit=FEW_CATEGORIES)]


def _for_lists(column: pd.Series, notes: list[str]) -> list[Reader]:
    reader = list_reader(column)
    if isinstance(reader, Vector) and not holds_lists(column):
        return [reader, *_for_gaps(column, parsing.without_gap_marks(column), reader.strays, notes)]
    if isinstance(reader, Tags):
        if not any(reader.tags.categories):
            is_final = holds_lists(column)
            return _left_out(column.name, "has no tag that recurs", notes) if is_final else []
        if alike := _encoded_alike(reader, parsing.as_text(column)):
            notes.append(
                f"Column {column.name!r} is read as tags, whose order and spelling do not count. "
                f"So some cells are encoded alike: {examples(chain(*alike), 10)}."
            )
    return [] if reader is None else [reader]


def _for_labels(text: pd.Series, notes: list[str], from_numbers: bool = False) -> list[Reader]:
    """Read categories or free text. A blank cell is ""."""
    name, cells = text.name, arrow(text)
    distinct, totals = cells.value_counts().flatten()
    counts = np.asarray(totals)[np.asarray(pc.not_equal(distinct, ""))]
    mostly_distinct = len(counts) > counts.sum() / 2
    readers: list[Reader] = []
    are_many = mostly_distinct or len(counts) > FEW_CATEGORIES
    if are_many and not from_numbers:
        _note_mixed_units(text, notes)
    if are_many and _has_words(cells, counts.sum()):
        words = Text(text)
        if words.width and (mostly_distinct or words.values_per_row >= 1):
            if (pc.max(pc.utf8_length(distinct)).as_py() or 0) > MAX_CHARACTERS:
                notes.append(
                    f"In column {name!r}, the first {MAX_CHARACTERS:,} characters of each text "
                    "are read."
                )
            alike = _encoded_alike(words, text)
            if not alike or mostly_distinct or len(counts) > MAX_CATEGORIES:
                _note_alike_texts(name, alike, notes)
                return [words]
            # Where a few texts recur, their words need not be all that tells them apart.
            readers = [words]

    enough = len(text) >= MIN_ROWS_TO_TELL
    all_distinct = len(distinct) == len(text) and len(counts) > 1
    if all_distinct or (mostly_distinct and len(counts) >= MIN_ROWS_TO_TELL):
        return _left_out(name, "looks like an identifier", notes)
    found = dict(zip(distinct.to_pylist(), totals.to_pylist(), strict=True))
    category = Category(name, found, fewest=2 if enough else 1, from_numbers=from_numbers)
    spellings = parsing.respellings(found)
    if len(found) - len(spellings) < 2 or not category.width:
        return _left_out(name, "has at most one value", notes)
    if spellings:
        merged = ", ".join(f"{a!r} is read as {b!r}" for a, b in list(spellings.items())[:10])
        notes.append(f"In column {name!r}, {merged}{', ...' if len(spellings) > 10 else '.'}")
    rare = sorted(found.keys() - spellings.keys() - set(category.categories))
    if len(rare) > 1 or (rare and category.codes(pd.Series(rare))[0] >= 0):
        notes.append(
            f"In column {name!r}, {len(rare):,} values are too rare to be told apart: "
            f"{examples(rare, 10)}."
        )
    return [*readers, category]


def _has_words(cells: pa.Array, n_filled: int) -> bool:
    return pc.match_substring(cells, " ").true_count > 0.3 * n_filled


def _encoded_alike(reader: Tags | Text, text: pd.Series) -> list[list[str]]:
    """Give the groups of different cells that are encoded alike, among a sample."""
    cells = text.dropna().drop_duplicates()
    cells = cells.iloc[sample_rows(len(cells), _SAMPLE_ROWS)]
    direction = np.random.default_rng(0).random(reader.width)
    groups = defaultdict(list)
    for place, cell in zip((reader.transform(cells) @ direction).round(10), cells, strict=True):
        groups[place].append(cell)
    return [group for group in groups.values() if len(group) > 1]


def _note_alike_texts(name: Hashable, alike: list[list[str]], notes: list[str]) -> None:
    """That the order of words does not count goes without saying."""
    differ = (g for g in alike if len({frozenset(cell.lower().split()) for cell in g}) > 1)
    if shown := examples(chain.from_iterable(differ), 10):
        notes.append(
            f"Column {name!r} is read as words, without punctuation and the rarest and commonest "
            f"of them. So some texts are encoded alike: {shown}."
        )


def _note_mixed_units(text: pd.Series, notes: list[str]) -> None:
    sample = text.iloc[sample_rows(len(text), _SAMPLE_ROWS)]
    sample = sample[sample != ""]
    if sample.str.fullmatch(r"[^A-Za-z]+(?: [^\d ]+)?").mean() < MOSTLY:
        return
    bare, units = parsing.split_units(sample)
    n_numbers = max(parsing.bare_numbers(bare, mark).count() for mark in ".,")
    if n_numbers >= MOSTLY * len(sample) and units.nunique() > 1:
        notes.append(
            f"Column {text.name!r} is not read as numbers, because it mixes units: "
            f"{examples(sample[~units.duplicated()])}. Convert them to one."
        )


def _left_out(name: Hashable, reason: str, notes: list[str]) -> list[Reader]:
    notes.append(f"Column {name!r} is left out: it {reason}.")
    return []


def _holds_codes(column: pd.Series) -> bool:
    if column.dtype.kind == "b" or not has_code_name(column.name):
        return False
    return not (column.to_numpy(np.float64, na_value=np.nan) % 1 > 0).any()


def _is_numeric_identifier(column: pd.Series) -> bool:
    """Recognise row numbers, serial numbers and a copy of the ids. Amounts may be distinct too."""
    if column.dtype.kind not in "iu" or len(column) < MIN_ROWS_TO_TELL:
        return False
    if not isinstance(column.dtype, np.dtype) and column.hasnans:
        return False
    values = column.to_numpy()
    low, high = int(values.min()), int(values.max())
    counts_rows = low in (0, 1) and high - low + 1 == len(column)
    if counts_rows or _SERIAL_WORDS.intersection(name_words(column.name)[-1:]):
        return bool(column.is_unique)
    ends = zip(values[[0, 1, -1]], column.index.values[[0, 1, -1]], strict=True)
    return all(str(value) == str(label) for value, label in ends) and np.array_equal(
        column.astype(str), column.index.astype(str)
    )


def _refuse_records(column: pd.Series) -> None:
    if column.dtype != object:
        return
    for cell in column.dropna().iloc[:100]:
        items = cell if isinstance(cell, list | np.ndarray) else ()
        if isinstance(cell, dict) or any(map(pd.api.types.is_list_like, items)):
            raise ValueError(
                f"Column {column.name!r} holds records or nested lists, such as "
                f"{examples([cell])}. A cell may hold one value, a vector or a list of tags: "
                "spread records over columns with pandas.json_normalize."
            )
