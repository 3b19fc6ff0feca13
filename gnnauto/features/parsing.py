"""Reading numbers and dates that are written as text. A reading is certain, or is not made."""

import datetime
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from gnnauto.graph.cells import CURRENCIES, arrow, comparable
from gnnauto.graph.cells import TEXT as TEXT

# The keys in a DataFrame's attrs that say, by column, how its dates and its numbers were written.
DAY_FIRST = "gnnauto.day_first"
NUMBERS = "gnnauto.numbers"

Form = Literal["NFC", "NFKC"] | None

# What programs write for a missing value, and what people type where a number or date belongs.
NULL_MARKS = ("", "nan", "null", "<na>", "nat", "#n/a", "\\n")
_GAP_MARKS = (*NULL_MARKS, "na", "n/a", "n.a.", "none", "-", "--", "–", "—", "?", ".")
_SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
GAP_MARKS = frozenset((*_GAP_MARKS, *_SPREADSHEET_ERRORS))
_WORDS = ("no", "ok")
# Anything but raised, lowered, circled and fractional digits, which NFKC would make plain ones.
_NOT_SPECIAL_DIGITS = re.compile("[^²³¹¼-¾⁰-₟⅐-⅟①-⓿]+")

_NUMBER = r"[+-]?(?:(?:{digits})(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?"
_DIGITS = r"\d+|[1-9]\d{{0,2}}(?:[{groups}' ]\d{{2,3}})*[{groups}' ]\d{{3}}"
_NUMBER_PATTERNS = {
    ".": _NUMBER.format(digits=_DIGITS.format(groups=","), mark=r"\."),
    ",": _NUMBER.format(digits=_DIGITS.format(groups="."), mark=","),
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = r"\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|\d{2})"
_DATE = (
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}|{_YEAR_LAST}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}})(?:,?[ t]\d{{1,2}}:\d\d.*)?"
)


_SHORT_YEAR = r"^(\D*\d{1,2}(?:[-/.]\d{1,2}[-/.]|\D*[A-Za-z]{3}\D*))(\d\d)((?:[^\d:].*)?)$"


class AmbiguousDatesError(ValueError):
    """Dates that do not show whether the day or the month is first, or which century is meant."""


class ByColumn(dict[Hashable, Any]):
    """An entry of a DataFrame's attrs. pandas would copy a plain dict for each column taken."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def as_text(column: pd.Series, form: Form = None) -> pd.Series:
    """Give each cell as normalised text with no spaces around it. A blank cell is missing.

    The default form is NFKC, but for digits such as the "²" of "10²", which are kept.
    """
    try:
        text = arrow(comparable(column).astype(TEXT))
    except UnicodeDecodeError:
        raise ValueError(
            f"Column {column.name!r} holds bytes that are not UTF-8 text. Decode them, or leave "
            "the column out."
        ) from None
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        distinct = text.dictionary_encode()
        cells = [_normalised(cell, form) for cell in distinct.dictionary.to_pylist()]
        text = pa.array(cells, text.type).take(distinct.indices)
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.binary_length(text).cast(pa.bool_()), text, None)
    return pd.Series(pd.array(text, TEXT), column.index, name=column.name, copy=False)


def _normalised(cell: str, form: Form) -> str:
    if form is not None:
        return unicodedata.normalize(form, cell)
    return _NOT_SPECIAL_DIGITS.sub(lambda part: unicodedata.normalize("NFKC", part[0]), cell)


def without_gap_marks(text: pd.Series) -> pd.Series:
    """Make cells such as "n/a" and "-" missing."""
    cells = arrow(text)
    is_gap = pc.is_in(pc.utf8_lower(cells), pa.array(GAP_MARKS, cells.type))
    return text.mask(np.asarray(is_gap)) if is_gap.true_count else text


def spelling_key(cell: str) -> str:
    """Give what "Paris", "PARIS" and "Paris." have in common. Codes such as "a" keep their case."""
    return cell.casefold().removesuffix(".") if len(cell) > 2 or cell.lower() in _WORDS else cell


def respellings(counts: pd.Series | Mapping[str, int]) -> dict[str, str]:
    """Map each rarer spelling of a word to the commonest one, given the count of each.

    Nothing is mapped where letter case plainly matters, as it does if "AaBb" and "aabb" both occur.
    """
    alike = defaultdict(list)
    for cell, _ in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
        alike[spelling_key(cell)].append(cell)
    groups = [cells for cells in alike.values() if len(cells) > 1]
    if not all(is_plainly_cased(cell) for cells in groups for cell in cells):
        return {}
    words = (cells for cells in groups if not any(map(str.isdigit, cells[0])))
    return {cell: usual for usual, *others in words for cell in others}


def is_plainly_cased(cell: str) -> bool:
    """Say whether each word is in small letters, in capitals, or starts with its only capital."""
    return all(
        word in (word.lower(), word.upper(), word.capitalize())
        for word in re.findall(r"[^\W\d_]+", cell)
    )


def respell(text: pd.Series, spellings: dict[str, str]) -> pd.Series:
    """Replace whole cells, in one pass however many spellings there are."""
    return text.map(spellings).fillna(text).astype(TEXT) if spellings else text


def parse_numbers(text: pd.Series, decimal: str = ".", unit: str | None = None) -> pd.Series:
    """Read numbers such as "1,234.5", "$12", "(3)" and "15%" as float64. Other cells give NaN.

    So does a cell whose currency or unit is not `unit`, by default that of `unit_of`. A currency
    sign may be left off, as spreadsheets do.
    """
    if decimal == "." and is_currency(unit or "") and (plain := plain_numbers(text)) is not None:
        return plain
    bare, units = split_units(text)
    unit = _usual(units) if unit is None else unit
    numbers = bare_numbers(bare, decimal)
    may_be_bare = (numbers == 0) | is_currency(unit)
    numbers = numbers.where(((units == unit) | ((units == "") & may_be_bare)).fillna(False))
    return numbers / np.where(text.str.contains("%").to_numpy(bool, na_value=False), 100, 1)


def plain_numbers(text: pd.Series) -> pd.Series | None:
    """Read a column of nothing but numbers as programs write them, in one step; else give None."""
    cells = arrow(text)
    try:
        # A cast that fails still visits every cell, so try a few first.
        cells[:100].cast(pa.float64())
        return pd.Series(cells.cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)
    except pa.ArrowInvalid:
        return None


def split_units(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Give each cell with no currency, unit or "%", and its unit, such as "kg", "$ M" or ""."""
    bare = text.str.replace("’", "'").str.replace("−", "-")
    units = text.str.slice(0, 0)
    # A search takes a fraction of the time of a replacement, which most columns do not need.
    if bare.str.contains(f"[{CURRENCIES}%]").any():
        units = text.str.replace(f"[^{CURRENCIES}]+", "", regex=True)
        bare = bare.str.replace(f" ?[{CURRENCIES}%] ?", "", regex=True)
    if bare.str.contains(r"[)-]$").any():
        bare = bare.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    if (has_word := bare.str.contains(r"\d \D+$").fillna(False)).any():
        words = bare.str.replace(r"^.*\d ", "", regex=True).where(has_word, "")
        units = (units + " " + words).str.strip()
        bare = bare.str.replace(r"(\d) \D+$", r"\1", regex=True)
    return bare, units


def bare_numbers(bare: pd.Series, decimal: str) -> pd.Series:
    """Read digits, which may be in groups, with a sign, a decimal mark and an exponent."""
    bare = bare.where(bare.str.fullmatch(_NUMBER_PATTERNS[decimal]).fillna(False))
    bare = bare.str.replace("[,' ]" if decimal == "." else "[.' ]", "", regex=True)
    numbers = arrow(bare.str.replace(",", ".")).cast(pa.float64())
    return pd.Series(numbers.to_numpy(zero_copy_only=False), bare.index)


def unit_of(text: pd.Series) -> str:
    """Give the currency or unit that most cells have, or the only currency; else ""."""
    return _usual(split_units(text)[1])


def _usual(units: pd.Series) -> str:
    counts = units.value_counts()
    signs = [unit for unit in counts.index if unit and is_currency(unit)]
    if len(counts) and counts.index[0] and counts.iloc[0] > counts.sum() / 2:
        return str(counts.index[0])
    return signs[0] if len(signs) == 1 else ""


def is_currency(unit: str) -> bool:
    """Say whether a unit is no more than a currency sign."""
    return not unit.strip(CURRENCIES)


def decimal_mark(text: pd.Series) -> str | None:
    """Give the decimal mark that reads more cells than the other one; None if they tie."""
    marked = text[text.str.contains("[.,]").fillna(False)].drop_duplicates()
    if marked.empty:
        return None
    bare = split_units(marked)[0]
    point, comma = (bare_numbers(bare, mark).count() for mark in ".,")
    if comma > point and marked.str.contains(",").any():
        return ","
    return "." if point > comma else None


def looks_like_dates(text: pd.Series) -> pd.Series:
    """Say which cells have the shape of a date."""
    return text.str.lower().str.fullmatch(_DATE).fillna(False).astype(bool)


def is_day_first(text: pd.Series, default: bool | None = None) -> bool | None:
    """Settle how dates such as 01/02/2024 read. None if no cell depends on that."""
    parts = text[text.str.match(_YEAR_LAST).fillna(False)].drop_duplicates()
    if parts.empty:
        return None
    first, second = parts.str.extract(r"(\d+)\D(\d+)").astype(int).to_numpy().T
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if default is not None and (first <= 12).all():
        return default
    if (first == second).all():
        return default
    # Nobody writes the month first with dots.
    if parts.str.match(r"\d+\.").all():
        return True
    raise AmbiguousDatesError(
        f"Column {text.name!r} holds dates such as {parts.iloc[(first != second).argmax()]!r} "
        "that do not show whether the day or the month comes first. Write them as year-month-day, "
        "or convert them with pandas.to_datetime."
    )


def parse_dates(text: pd.Series, day_first: bool | None, guess_century: bool = False) -> pd.Series:
    """Read dates and times, in UTC if they name a zone. Other cells give NaT."""
    codes, cells = pd.factorize(text.where(looks_like_dates(text)))
    distinct = pd.Series(cells, name=text.name)
    if not guess_century:
        distinct = _with_centuries(distinct)
    dates = np.full(len(distinct) + 1, np.datetime64("NaT"), "datetime64[us]")
    year_last = distinct.str.match(_YEAR_LAST).to_numpy(bool)
    for chosen, flag in ((year_last, bool(day_first)), (~year_last, False)):
        left = distinct[chosen]
        if left.empty:
            continue
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            guess = guess_datetime_format(left.iloc[0], dayfirst=flag)
        # One format for all is fast; "mixed" reads the rest cell by cell.
        is_iso = re.match(r"\d{4}-", left.iloc[0])
        for form in ("ISO8601" if is_iso else guess or "mixed", "mixed"):
            found = pd.to_datetime(left, format=form, dayfirst=flag, errors="coerce", utc=True)
            dates[left.index] = found.dt.tz_localize(None).to_numpy("datetime64[us]")
            left = left[found.isna()]
    return pd.Series(dates[codes], text.index)


def _with_centuries(dates: pd.Series) -> pd.Series:
    """Write out two-digit years, from 1969 to this year. Any other may be past or to come."""
    short = dates[dates.str.match(_SHORT_YEAR)]
    if short.empty:
        return dates
    before, year, after = (part for _, part in short.str.extract(_SHORT_YEAR).items())
    years = year.astype(int) + np.where(year.astype(int) >= 69, 1900, 2000)
    if (unclear := years > datetime.date.today().year).any():
        raise AmbiguousDatesError(
            f"Column {dates.name!r} holds dates such as {short[unclear].iloc[0]!r} that do not "
            "show their century. Write the year with four digits."
        )
    return dates.mask(dates.index.isin(short.index), before + years.astype(TEXT) + after)
