"""Deciding what each column of a table holds, and reading it that way from then on."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import infer_dtype
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, normalize

from gnnauto.features import parsing
from gnnauto.features.scaling import Scaler
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.graph.ids import examples

MAX_CATEGORIES = 1000
MAX_WORDS = 8192

# A column of text is read as numbers or dates if this share of its cells are.
_MOSTLY = 0.9
# With fewer rows, distinct values say nothing about being an identifier.
MIN_ROWS_TO_TELL = 30
_FEW_CATEGORIES = 50
_WORD = r"(?u)\b\w+\b"
_CODE_WORDS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "phone"}
_SERIAL_WORDS = {"number", "no", "nr", "serial", "ssn", "isbn", "account"}
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def name_words(name: Hashable) -> list[str]:
    """Split a name such as "customerID" or "customer_id" into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", str(name)).lower())


def is_number_dtype(dtype: Any) -> bool:
    """Say whether a column's dtype is boolean, integer or float."""
    return dtype.kind in "biuf"


def clip_to_float32(values: np.ndarray) -> np.ndarray:
    """Keep float64 values in the range where their squares, and the network, stay finite."""
    return np.clip(values, -_FLOAT32_MAX, _FLOAT32_MAX)


class Number:
    """A column of numbers, booleans or durations, with what is needed to read it from text."""

    def __init__(self, name: Hashable, decimal: str = ".", strays: list[str] | None = None) -> None:
        self.name = name
        self.decimal = decimal
        self.strays = strays or []

    def read(self, column: pd.Series) -> np.ndarray:
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if not is_number_dtype(column.dtype):
            text = parsing.without_gap_marks(parsing.as_text(column))
            text = text.str.lower().replace(_TRUTH).mask(text.isin(self.strays))
            column = parsing.parse_numbers(text, parsing.decimal_mark(text) or self.decimal)
            _refuse_unread(self.name, text, column, "numbers")
        return clip_to_float32(column.to_numpy(np.float64, na_value=np.nan))


class Date:
    """A column of dates: the time itself, and its place in the year, the week and the day."""

    _PERIODS_IN_DAYS = (365.2425, 7.0, 1.0)

    def __init__(self, column: pd.Series, day_first: bool | None, strays: list[str]) -> None:
        self.name = column.name
        self.day_first = day_first
        self.strays = strays
        self.scaler = Scaler(self._expand(column), "robust")
        self.width = self.values_per_row = self.scaler.width

    def transform(self, column: pd.Series) -> np.ndarray:
        return self.scaler.transform(self._expand(column), np.arange(len(column)))

    def _expand(self, column: pd.Series) -> np.ndarray:
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype.kind != "M":
            text = parsing.without_gap_marks(parsing.as_text(column))
            text = text.mask(text.isin(self.strays))
            column = parsing.parse_dates(text, parsing.is_day_first(text, self.day_first))
            _refuse_unread(self.name, text, column, "dates")
        moments = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        days = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        # Rounded, so that a time of day that never changes is seen to be constant.
        turns = np.round(days[:, None] / self._PERIODS_IN_DAYS % 1, 6)
        angles = 2 * np.pi * turns
        return np.column_stack([days, np.sin(angles), np.cos(angles), np.isnan(days)])


class Category:
    """A column of categories, one-hot. Missing is a category; a rare or unseen one is all zeros."""

    values_per_row = 1

    def __init__(self, name: Hashable, counts: pd.Series) -> None:
        self.name = name
        common = counts.sort_index().sort_values(ascending=False, kind="stable")[:MAX_CATEGORIES]
        self.categories = sorted(common.index)
        self.width = len(self.categories)

    def transform(self, column: pd.Series) -> sp.csr_array:
        if column.empty:
            return sp.csr_array((0, self.width))
        codes, distinct = pd.factorize(_category_text(column))
        # Another file may give True for "true", or 1.5 for "1.50".
        known = set(self.categories)
        respelt = {_loose(category): category for category in self.categories}
        cells = [cell if cell in known else respelt.get(_loose(cell), cell) for cell in distinct]
        one_hot = OneHotEncoder(categories=[self.categories], handle_unknown="ignore")
        return sp.csr_array(one_hot.fit_transform(np.array(cells, object)[:, None]))[codes]


class Text:
    """A column of short texts, as TF-IDF over the words that occur more than once."""

    def __init__(self, text: pd.Series) -> None:
        self.name = text.name
        words = TfidfVectorizer(token_pattern=_WORD, min_df=2, max_df=0.9, max_features=MAX_WORDS)
        try:
            self.values_per_row = words.fit_transform(text.fillna("")).nnz / len(text)
        except ValueError:  # No word is left.
            self.width = 0
            return
        self.words = words.get_feature_names_out().tolist()
        self.idf = words.idf_
        self.width = len(self.words)

    def transform(self, column: pd.Series) -> sp.csr_array:
        if column.empty:
            return sp.csr_array((0, self.width))
        codes, distinct = pd.factorize(parsing.as_text(column).fillna(""), sort=True)
        counts = _count_words(distinct, self.words)[codes]
        counts.data *= self.idf[counts.indices]
        return sp.csr_array(normalize(counts, copy=False))


@remember(
    lambda texts, words: content_key(texts.to_numpy(object), words),
    entries=8,
    megabytes=256,
    size=lambda counts: 12 * counts.nnz,
)
def _count_words(texts: pd.Index, words: list[str]) -> sp.csr_array:
    """Splitting is slow, and permutation importance asks for the same texts again and again."""
    counter = CountVectorizer(token_pattern=_WORD, vocabulary=words, dtype=np.float64)
    return sp.csr_array(counter.transform(texts.tolist()))


Reader = Number | Date | Category | Text


def choose_reader(column: pd.Series, notes: list[str]) -> Reader | None:
    """Decide how to read a column; None leaves it out. What a user should know goes in `notes`."""
    name = column.name
    reader: Reader | None
    if is_number_dtype(column.dtype):
        if _is_numeric_identifier(column):
            reader = None
        else:
            reader = _for_text(column) if _holds_codes(column) else Number(name)
    elif column.dtype.kind == "m":
        reader = Number(name)
    elif column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        reader = Date(column, column.attrs.get(parsing.DAY_FIRST, {}).get(name), [])
    elif isinstance(column.dtype, pd.CategoricalDtype):
        reader = _for_text(column)
    else:
        _refuse_containers(column)
        reader = _for_written_values(column) or _for_text(column)

    if reader is None:
        reason = "looks like an identifier" if column.nunique() > 1 else "has at most one value"
        notes.append(f"Column {name!r} is left out: it {reason}.")
    elif isinstance(reader, Number | Date) and reader.strays:
        notes.append(f"In column {name!r}, these count as missing: {examples(reader.strays)}.")
    return reader


def _for_written_values(column: pd.Series) -> Number | Date | None:
    """Recognise numbers, booleans and dates in a column of text or objects."""
    if infer_dtype(column) == "boolean":
        return Number(column.name)
    text = parsing.without_gap_marks(parsing.as_text(column))
    cells = text.dropna()
    if cells.empty:
        return None
    sample = cells.iloc[:: max(1, len(cells) // 1000)]
    decimal = parsing.decimal_mark(sample) or "."
    if parsing.parse_numbers(sample, decimal).notna().mean() >= _MOSTLY:
        if has_code_name(column.name) or has_leading_zeros(cells):
            return None
        decimal = parsing.decimal_mark(cells) or "."
        unread = parsing.parse_numbers(cells, decimal).isna()
        return Number(column.name, decimal, sorted(cells[unread].unique()))
    if parsing.looks_like_dates(sample).mean() >= _MOSTLY:
        day_first = parsing.is_day_first(cells)
        unread = parsing.parse_dates(cells, day_first).isna()
        if 1 - unread.mean() >= _MOSTLY:
            return Date(column, day_first, sorted(cells[unread].unique()))
    return None


def _for_text(column: pd.Series) -> Category | Text | None:
    text = _category_text(column)
    if text.nunique() <= 10 * MAX_CATEGORIES:
        text = parsing.respell(text, parsing.respellings(text.value_counts()))
    counts = text.value_counts()
    filled = text[text != ""]
    n_distinct = len(counts) - (len(filled) < len(text))
    mostly_distinct = n_distinct > len(filled) / 2
    if (mostly_distinct or n_distinct > _FEW_CATEGORIES) and filled.str.contains(" ").mean() > 0.3:
        words = Text(text)
        if words.width and (mostly_distinct or words.values_per_row >= 1):
            return words
    if len(text) >= MIN_ROWS_TO_TELL:
        if mostly_distinct and n_distinct >= MIN_ROWS_TO_TELL:
            return None
        return Category(column.name, counts[counts > 1]) if len(counts) > 1 else None
    return Category(column.name, counts) if 1 < len(counts) < len(text) else None


def has_code_name(name: Hashable) -> bool:
    """Say whether a name, such as "branch_id" or "zip", marks digits as no quantity."""
    words = name_words(name)
    return bool(words) and words[-1] in _CODE_WORDS


def has_leading_zeros(text: pd.Series) -> bool:
    """Say whether some cell is a code such as "007"."""
    return bool(text.str.fullmatch(r"0\d+").any())


def _holds_codes(column: pd.Series) -> bool:
    if column.dtype.kind == "b" or not has_code_name(column.name):
        return False
    return bool((column.dropna() % 1 == 0).all())


def _is_numeric_identifier(column: pd.Series) -> bool:
    """Recognise row numbers, serial numbers and a copy of the ids. Amounts may be distinct too."""
    if column.dtype.kind not in "iu" or len(column) < MIN_ROWS_TO_TELL or column.hasnans:
        return False
    low, high = int(column.min()), int(column.max())
    counts_rows = low in (0, 1) and high - low + 1 == len(column)
    if counts_rows or _SERIAL_WORDS.intersection(name_words(column.name)[-1:]):
        return bool(column.is_unique)
    return str(column.iloc[0]) == str(column.index[0]) and np.array_equal(
        column.astype(str), column.index.astype(str)
    )


def _category_text(column: pd.Series) -> pd.Series:
    text = parsing.as_text(column).fillna("")
    # Integers turn into floats as soon as one is missing.
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def _loose(cell: str) -> str:
    cell = _TRUTH.get(cell.casefold(), parsing.spelling_key(cell))
    try:
        return repr(float(cell)) if len(cell) < 16 else cell
    except ValueError:
        return cell


def _refuse_containers(column: pd.Series) -> None:
    if column.dtype == object and any(map(pd.api.types.is_list_like, column.dropna().iloc[:100])):
        raise ValueError(
            f"Column {column.name!r} holds lists or other containers. Spread a vector over "
            "several columns, or join words into one text."
        )


def _refuse_unread(name: Hashable, text: pd.Series, values: pd.Series, kind: str) -> None:
    unread = text[text.notna().to_numpy() & values.isna().to_numpy()]
    if len(unread):
        raise ValueError(
            f"Column {name!r} held {kind} in training, but {len(unread):,} of its cells now do "
            f"not: {examples(unread.unique())}. Correct them, or leave them blank."
        )
