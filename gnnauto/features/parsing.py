"""Reading numbers and dates that are written as text."""

import re
import warnings
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

TEXT = pd.StringDtype("pyarrow")
# The key in a DataFrame's attrs that says, by column, how its dates were written.
DAY_FIRST = "gnnauto.day_first"

# What programs write for a missing value, and what people type where a number or date belongs.
NULL_MARKS = ("", "nan", "null", "<na>", "nat", "#n/a", "\\n")
_GAP_MARKS = (*NULL_MARKS, "na", "n/a", "n.a.", "none", "-", "--", "–", "—", "?", ".")
_SPREADSHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_WORDS = ("no", "ok")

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


class AmbiguousDatesError(ValueError):
    """Dates that read as well with the day first as with the month first."""


def as_text(column: pd.Series, form: Literal["NFC", "NFKC"] = "NFKC") -> pd.Series:
    """Give each cell as normalised text with no spaces around it. A blank cell is missing."""
    text = column.astype(TEXT)
    if not pc.all(pc.string_is_ascii(pa.array(text)), min_count=0).as_py():
        text = text.str.normalize(form).astype(TEXT)
    text = text.str.strip()
    return text.mask(text.isin([""]))


def without_gap_marks(text: pd.Series) -> pd.Series:
    """Make cells such as "n/a" and "-" missing."""
    lower = text.str.lower()
    return text.mask(lower.isin(_GAP_MARKS) | lower.isin(_SPREADSHEET_ERRORS))


def spelling_key(cell: str) -> str:
    """Give what "Paris", "PARIS" and "Paris." have in common. Codes such as "a" keep their case."""
    return cell.casefold().removesuffix(".") if len(cell) > 2 or cell.lower() in _WORDS else cell


def respellings(counts: pd.Series) -> dict[str, str]:
    """Map each rarer spelling of a value to the commonest one, given the count of each."""
    counts = counts.sort_index().sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    chosen = {cell: usual.setdefault(spelling_key(cell), cell) for cell in counts.index}
    return {cell: spelling for cell, spelling in chosen.items() if cell != spelling}


def respell(text: pd.Series, spellings: dict[str, str]) -> pd.Series:
    """Replace whole cells, in one pass however many spellings there are."""
    return text.map(spellings).fillna(text).astype(TEXT) if spellings else text


def parse_numbers(text: pd.Series, decimal: str = ".") -> pd.Series:
    """Read numbers such as "1,234.5", "$12", "(3)" and "15%" as float64. Other cells give NaN.

    A unit after the number is dropped if it is the same throughout.
    """
    if decimal == ".":
        try:
            numbers = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
            return pd.Series(numbers, text.index)
        except pa.ArrowInvalid:
            pass
    bare = (
        text.str.replace("’", "'")
        .str.replace("−", "-")
        .str.replace(r" ?[$€£¥₹%] ?", "", regex=True)
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)
    )
    with_unit = bare[bare.str.contains(r"\d \D+$").fillna(False)]
    if len(with_unit) and with_unit.str.replace(r"^.*\d ", "", regex=True).nunique() == 1:
        bare = bare.str.replace(r"(\d) \D+$", r"\1", regex=True)
    bare = bare.where(bare.str.fullmatch(_NUMBER_PATTERNS[decimal]).fillna(False))
    bare = bare.str.replace("[,' ]" if decimal == "." else "[.' ]", "", regex=True)
    numbers = pa.array(bare.str.replace(",", ".")).cast(pa.float64())
    percent = text.str.endswith("%").to_numpy(bool, na_value=False)
    return pd.Series(numbers.to_numpy(zero_copy_only=False) / np.where(percent, 100, 1), text.index)


def decimal_mark(text: pd.Series) -> str | None:
    """Give the decimal mark that reads more cells than the other one; None if they tie."""
    marked = text[text.str.contains("[.,]").fillna(False)].drop_duplicates()
    if marked.empty:
        return None
    point, comma = (parse_numbers(marked, mark).count() for mark in ".,")
    if comma > point and marked.str.contains(",").any():
        return ","
    return "." if point > comma else None


def looks_like_dates(text: pd.Series) -> pd.Series:
    """Say which cells have the shape of a date."""
    return text.str.lower().str.fullmatch(_DATE).fillna(False).astype(bool)


def is_day_first(text: pd.Series, default: bool | None = None) -> bool | None:
    """Settle how dates such as 01/02/2024 read. None if the cells hold no such date."""
    parts = text[text.str.match(_YEAR_LAST).fillna(False)].drop_duplicates()
    if parts.empty:
        return None
    first, second = parts.str.extract(r"(\d+)\D(\d+)").astype(int).to_numpy().T
    if (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if default is not None and (first <= 12).all():
        return default
    # Nobody writes the month first with dots.
    if (first == second).all() or parts.str.match(r"\d+\.").all():
        return True
    raise AmbiguousDatesError(
        f"Column {text.name!r} holds dates such as {parts.iloc[(first != second).argmax()]!r} "
        "that do not show whether the day or the month comes first. Write them as year-month-day, "
        "or convert them with pandas.to_datetime."
    )


def parse_dates(text: pd.Series, day_first: bool | None) -> pd.Series:
    """Read dates and times, in UTC if they name a zone. Other cells give NaT."""
    codes, cells = pd.factorize(text.where(looks_like_dates(text)))
    distinct = pd.Series(cells)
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
