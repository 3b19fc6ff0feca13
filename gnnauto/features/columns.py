"""Reading a column as numbers, dates, categories or text, the way that it was read in training."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from gnnauto.features import parsing
from gnnauto.features.scaling import Scaler
from gnnauto.features.words import MAX_CHARACTERS, count_words, find_words
from gnnauto.graph.arrays import content_key, sample_rows
from gnnauto.graph.cache import remember
from gnnauto.graph.cells import arrow
from gnnauto.graph.ids import examples

MAX_CATEGORIES = 1000
MAX_WORDS = 8192
FEW_CATEGORIES = 50

# A column of text is read as numbers or dates if this share of its cells are.
MOSTLY = 0.9
# With fewer rows, distinct values say nothing about being an identifier.
MIN_ROWS_TO_TELL = 30
# The words of a column are chosen from about this much of it.
_SAMPLE_CHARACTERS = 2**23
_CODE_WORDS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "phone"}
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MULTIPLE = re.compile(r"\b(?:[MB]|(?i:k|[mb]n|mm?io|mrd|lakh|crore|thousand|[mb]illion)s?)\b")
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


def written_as(column: pd.Series) -> Mapping[str, Any]:
    """Give what the reader of a file noted of its numbers: "decimal", "unit" and "unclear"."""
    return column.attrs.get(parsing.NUMBERS, {}).get(column.name, {})


class Number:
    """A column of numbers, booleans or durations, with what is needed to read it from text.

    `decimal` is None if training showed no decimal mark, and `unit` is "" if it showed no unit.
    Models from format 1 have `unit` None, and accept any.
    """

    width = 1

    def __init__(
        self,
        name: Hashable,
        decimal: str | None = None,
        strays: list[str] | None = None,
        unit: str = "",
    ) -> None:
        self.name = name
        self.decimal = decimal
        self.strays = strays or []
        self.unit: str | None = unit

    def read(self, column: pd.Series) -> np.ndarray:
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        written = written_as(column)
        if is_number_dtype(column.dtype):
            self.check_written(written)
        else:
            text = parsing.as_text(column, "NFKC" if self.unit is None else None)
            text = parsing.without_gap_marks(text)
            if self.strays:
                text = text.mask(text.isin(self.strays))
            column = self.parse(text, bool(written.get("unclear")))
            if (unread := text.notna().to_numpy() & column.isna().to_numpy()).any():
                in_unit = f" in {self.unit!r}" if self.unit else ""
                refuse_unread(self.name, text[unread], f"numbers{in_unit}")
        return clip_to_float32(column.to_numpy(np.float64, na_value=np.nan))

    def parse(self, text: pd.Series, unclear: bool = False) -> pd.Series:
        """Read text by the decimal mark that it shows, or else by that of training."""
        if self.unit is None:
            return _parse_any_unit(text, self.decimal or ".")
        as_programs_write = self.decimal != "," and not unclear and not _MULTIPLE.search(self.unit)
        if as_programs_write and (plain := parsing.plain_numbers(text)) is not None:
            return plain
        text = text.str.lower().map(_TRUTH).fillna(text).astype(parsing.TEXT)
        decimal = parsing.decimal_mark(text) or self.decimal
        if unclear and decimal is None:
            refuse_unclear(text)
        unit = parsing.unit_of(text)
        unit = unit if self._agrees_with(unit) else self.unit
        numbers = parsing.parse_numbers(text, decimal or ".", unit)
        if unit and self._agrees_with(""):
            numbers = numbers.fillna(parsing.parse_numbers(text, decimal or ".", ""))
        return numbers

    def check_written(self, written: Mapping[str, Any]) -> None:
        """Refuse numbers that were read from a file otherwise than those of training were."""
        if self.unit is None:
            return
        if "unit" in written and not self._agrees_with(written["unit"] or ""):
            now, then = (repr(unit) if unit else "no unit" for unit in (written["unit"], self.unit))
            raise ValueError(
                f"Column {self.name!r} was in {then} in training, but is now in {now}. Convert it."
            )
        if written.get("unclear") and self.decimal not in (None, written.get("decimal") or "."):
            raise ValueError(
                f"Column {self.name!r} had {self.decimal!r} as its decimal mark in training, but "
                "was now read with the other, as its numbers do not show which is meant. Load it "
                "with load_tables(..., **model.table_options_)."
            )

    def _agrees_with(self, unit: str) -> bool:
        """A unit may be left off, unless it multiplies as "M" does. A currency may be added."""
        if not self.unit:
            return parsing.is_currency(unit)
        return unit == self.unit or not (unit or _MULTIPLE.search(self.unit))


def _parse_any_unit(text: pd.Series, decimal: str) -> pd.Series:
    """Read numbers as format 1 did, which dropped any currency and any one unit."""
    text = text.str.lower().replace(_TRUTH)
    decimal = parsing.decimal_mark(text) or decimal
    if decimal == "." and (plain := parsing.plain_numbers(text)) is not None:
        return plain
    bare, units = parsing.split_units(text)
    words = units.str.lstrip(parsing.CURRENCIES + " ").fillna("")
    numbers = parsing.bare_numbers(bare, decimal)
    if words[words != ""].nunique() > 1:
        numbers = numbers.where(words == "")
    return numbers / np.where(text.str.endswith("%").to_numpy(bool, na_value=False), 100, 1)


class Date:
    """A column of dates: the time itself, and its place in the year, the week and the day."""

    _PERIODS_IN_DAYS = (365.2425, 7.0, 1.0)

    def __init__(self, column: pd.Series, day_first: bool | None, strays: list[str]) -> None:
        self.name = column.name
        self.day_first = day_first
        self.strays = strays
        self.guess_century = False  # as models from format 1 do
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
            day_first = parsing.is_day_first(text, self.day_first)
            column = parsing.parse_dates(text, day_first, self.guess_century)
            if (unread := text.notna().to_numpy() & column.isna().to_numpy()).any():
                refuse_unread(self.name, text[unread], "dates")
        moments = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        days = (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D")
        # Rounded, so that a time of day that never changes is seen to be constant.
        turns = np.round(days[:, None] / self._PERIODS_IN_DAYS % 1, 6)
        angles = 2 * np.pi * turns
        return np.column_stack([days, np.sin(angles), np.cos(angles), np.isnan(days)])


class Category:
    """A column of categories, one-hot. Missing is a category; a rare or unseen one is all zeros.

    The `limit` commonest of `counts` are kept, if they occur `fewest` times in any spelling.
    """

    values_per_row = 1

    def __init__(
        self,
        name: Hashable,
        counts: Mapping[str, int],
        fewest: int = 1,
        limit: int = MAX_CATEGORIES,
        from_numbers: bool = False,
    ) -> None:
        self.name = name
        spellings = parsing.respellings(counts)
        totals: Counter[str] = Counter()
        for cell in sorted(counts):
            totals[spellings.get(cell, cell)] += counts[cell]
        self.categories = sorted(cell for cell, n in totals.most_common(limit) if n >= fewest)
        self.width = len(self.categories)
        self.matches_loosely = False  # as models from format 1 do
        self.from_numbers = from_numbers

    def transform(self, column: pd.Series) -> sp.csr_array:
        codes = self.codes(column)
        starts = np.append(0, np.cumsum(codes >= 0))
        parts = np.ones(starts[-1]), codes[codes >= 0], starts
        return sp.csr_array(parts, (len(codes), self.width))

    def codes(self, column: pd.Series) -> np.ndarray:
        """Give the position of each cell among the categories, or -1."""
        cells = arrow(category_text(column, "NFKC" if self.matches_loosely else None))
        found = pc.index_in(cells, value_set=pa.array(self.categories, cells.type))
        codes = np.array(found.fill_null(-1))
        if found.null_count:
            others = cells.filter(codes < 0).dictionary_encode()
            respelt = np.array(self._respelt(others.dictionary.to_pylist()))
            codes[codes < 0] = respelt[np.asarray(others.indices)]
        return codes

    def _respelt(self, cells: list[str]) -> list[int]:
        """Another file may give "PARIS" for "Paris", True for "true", or 1.5 for "1.50"."""
        if self.matches_loosely:
            loose = {_loose(category): code for code, category in enumerate(self.categories)}
            return [loose.get(_loose(cell), -1) for cell in cells]
        by_spelling, by_value = self._codes_by(parsing.spelling_key), self._codes_by(_loose)

        def find(cell: str) -> int:
            # Programs drop zeros and never add them, so a new "3.10" is not the text "3.1".
            is_padded = not self.from_numbers and re.fullmatch(r"-?0\d+|-?\d*\.\d+0", cell)
            if is_padded or not parsing.is_plainly_cased(cell):
                return -1
            return by_spelling.get(parsing.spelling_key(cell), by_value.get(_loose(cell), -1))

        return list(map(find, cells))

    def _codes_by(self, key_of: Callable[[str], str]) -> dict[str, int]:
        """Give -1 for a key that several categories share, or whose letter case matters."""
        codes: dict[str, int] = {}
        for code, category in enumerate(self.categories):
            key = key_of(category)
            codes[key] = code if key not in codes and parsing.is_plainly_cased(category) else -1
        return codes


class Strays(Category):
    """An indicator for each cell, such as "<18", that stands among numbers and is none."""

    def _respelt(self, cells: list[str]) -> list[int]:
        by_spelling = self._codes_by(parsing.spelling_key)
        return [by_spelling.get(parsing.spelling_key(cell), -1) for cell in cells]


class Text:
    """A column of texts, as TF-IDF over the words that occur in several, but not in nearly all."""

    def __init__(self, text: pd.Series) -> None:
        self.name = text.name
        self.with_symbols = True  # models from format 1 drop them
        cells = arrow(text)
        usual_size = np.minimum(pc.binary_length(cells), MAX_CHARACTERS).mean()
        cells = cells.take(sample_rows(len(cells), int(_SAMPLE_CHARACTERS / max(usual_size, 1))))
        words, counts = find_words(cells)
        n_texts = np.bincount(counts.indices, minlength=len(words))
        useful = np.flatnonzero((n_texts > 1) & (n_texts <= 0.9 * len(cells)))
        kept = np.sort(useful[np.argsort(-counts.sum(axis=0)[useful], kind="stable")[:MAX_WORDS]])
        self.words = words[kept].tolist()
        self.idf = np.log((1 + len(cells)) / (1 + n_texts[kept])) + 1
        self.width = len(self.words)
        self.values_per_row = float(n_texts[kept].sum() / len(cells))

    def transform(self, column: pd.Series) -> sp.csr_array:
        if column.empty:
            return sp.csr_array((0, self.width))
        text = parsing.as_text(column, None if self.with_symbols else "NFKC")
        codes, distinct = pd.factorize(text.fillna(""), sort=True)
        counts = _count_words(arrow(distinct), self.words, self.with_symbols)[codes]
        counts.data *= self.idf[counts.indices]
        return sp.csr_array(normalize(counts, copy=False))


@remember(
    lambda texts, words, with_symbols: content_key(texts.to_pylist(), words, with_symbols),
    entries=8,
)
def _count_words(texts: pa.Array, words: list[str], with_symbols: bool) -> sp.csr_array:
    """Splitting is slow, and permutation importance asks for the same texts again and again."""
    if with_symbols:
        return count_words(texts, words)
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(token_pattern=r"(?u)\b\w+\b", vocabulary=words, dtype=np.float64)
    return sp.csr_array(counter.transform(texts.to_pylist()))


def has_code_name(name: Hashable) -> bool:
    """Say whether a name, such as "branch_id" or "zip", marks digits as no quantity."""
    words = name_words(name)
    return bool(words) and words[-1] in _CODE_WORDS


def has_leading_zeros(text: pd.Series) -> bool:
    """Say whether some cell is a code such as "007"."""
    return bool(text.str.fullmatch(r"0\d+").any())


def category_text(column: pd.Series, form: parsing.Form = None) -> pd.Series:
    """Give each cell as text, and a blank one as ""."""
    text = parsing.as_text(column, form).fillna("")
    # Integers turn into floats as soon as one is missing.
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def _loose(cell: str) -> str:
    cell = _TRUTH.get(cell.casefold(), parsing.spelling_key(cell))
    try:
        return repr(float(cell)) if len(cell) < 16 else cell
    except ValueError:
        return cell


def refuse_unclear(text: pd.Series) -> None:
    """Refuse numbers such as "12.500" when nothing shows the decimal mark."""
    raise ValueError(
        f"Column {text.name!r} holds numbers such as "
        f"{examples(text[text.str.contains('[.,]').fillna(False)], 1)}, whose mark could be for "
        "decimals or for thousands. Write them with no thousands separator."
    )


def refuse_unread(name: Hashable, unread: pd.Series, kind: str) -> None:
    """Refuse cells that are not of the kind that their column held in training."""
    raise ValueError(
        f"Column {name!r} held {kind} in training, but {len(unread):,} of its cells now do "
        f"not: {examples(unread.unique())}. Correct them, or leave them blank."
    )
