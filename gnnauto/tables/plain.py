"""Reading, many columns in one step, the cells that need no care: bare numbers and plain words.

A column that is passed over here is read on its own, to the same values, by `Cells`.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnnauto.features.parsing import GAP_MARKS
from gnnauto.tables.table import Table

TRUTHS = ("true", "false")

_HEAD_ROWS = 20
# In longer tables, a column is worth a step of its own.
_MOST_ROWS_OF_WORDS = 1000
_GAPS = pa.array(["", "NA", "NaN", "nan", "NULL", "null", "N/A", "n/a", "\\N"], pa.large_string())
_WHOLE = r"-?(0|[1-9]\d{0,14})"
_BARE = {
    None: f"^{_WHOLE}$",
    ".": rf"^{_WHOLE}(\.\d+)?([eE][+-]?\d+)?$",
    ",": rf"^{_WHOLE}(,\d+)?([eE][+-]?\d+)?$",
}
_WORDS = "[A-Za-z][A-Za-z0-9_]*( [A-Za-z]+)*"
_SPECIAL_WORDS = {*GAP_MARKS, *TRUTHS, "inf", "infinity"}
# A number whose mark cannot be a separator of thousands.
_SHOWING = (
    r"^[-+($€£¥₹ ]*(?:\d[\d{group}' ]*{mark}(?:\d\d?|\d{{4,}})"
    r"|(?:0|\d[\d{group}' ]{{3,}}){mark}\d+)"
    r"(?:[eE][+-]?\d+)?\D*$"
)
SHOWS_MARK = {
    ".": _SHOWING.format(mark=r"\.", group=","),
    ",": _SHOWING.format(mark=",", group="."),
}


def matches(text: Any, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))


def plain_columns(
    table: Table, names: list[Hashable], mark: str | None, gaps: dict[str, None]
) -> Iterator[tuple[Hashable, np.ndarray, bool]]:
    """Give each column of whole numbers or, with a `mark`, of any bare ones.

    With its name and numbers comes whether it shows that the mark is for decimals. The cells that
    were read as missing are added to `gaps`.
    """
    if not names:
        return
    head = table.sample(names, _HEAD_ROWS).text(names).combine_chunks()
    is_bare = matches(head, _BARE[mark]) | np.asarray(pc.is_in(head, _GAPS))
    chosen = np.flatnonzero(is_bare.reshape(len(names), -1).all(axis=1))
    shows = matches(head, SHOWS_MARK[mark or "."]).reshape(len(names), -1)
    is_clear = {names[at]: shows[at].any() for at in chosen}
    for batch in table.batches(list(is_clear)):
        for name, numbers in _cast(table, batch, mark, gaps).items():
            if mark and not is_clear[name] and table.n_rows > _HEAD_ROWS:
                is_clear[name] = matches(table.text([name]), SHOWS_MARK[mark]).any()
            yield name, numbers, bool(is_clear[name])


def plain_words(table: Table, names: list[Hashable]) -> Iterator[tuple[Hashable, Any]]:
    """Give each short column of True and False, or of words that are spelt in one way."""
    for batch in table.batches(names if 0 < table.n_rows <= _MOST_ROWS_OF_WORDS else []):
        text = table.text(batch).combine_chunks()
        encoded = text.dictionary_encode()
        codes = encoded.indices.to_numpy().reshape(len(batch), -1)
        cells = pd.Series(encoded.dictionary.to_pylist(), dtype=object)
        lower = cells.str.lower()
        has_one_spelling = ~lower.duplicated(keep=False)
        is_word = cells.str.fullmatch(_WORDS) & ~lower.isin(_SPECIAL_WORDS) & has_one_spelling
        is_word, is_blank, is_truth, is_true = (
            mask.to_numpy(bool)[codes]
            for mask in (
                is_word,
                cells == "",
                lower.isin(TRUTHS) & has_one_spelling,
                lower == "true",
            )
        )
        for at in np.flatnonzero(is_truth.all(axis=1)):
            yield batch[at], is_true[at]
        text = pc.if_else(is_blank.ravel(), None, text)
        for at in np.flatnonzero((is_word | is_blank).all(axis=1) & is_word.any(axis=1)):
            column = text.slice(at * table.n_rows, table.n_rows)
            yield batch[at], pd.arrays.ArrowStringArray(column)


def _cast(
    table: Table, names: list[Hashable], mark: str | None, gaps: dict[str, None]
) -> dict[Hashable, np.ndarray]:
    written = table.text(names)
    if len(names) > 1:
        written = pa.chunked_array([written.combine_chunks()])
    is_gap = pc.is_in(written, _GAPS)
    text = pc.if_else(is_gap, None, written) if pc.any(is_gap).as_py() else written
    if mark == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", "x"), ",", ".")
    try:
        numbers = text.cast(pa.float64() if mark else pa.int64()).to_numpy().reshape(len(names), -1)
    except pa.ArrowInvalid:
        if len(names) == 1:
            return {}
        first, second = names[: len(names) // 2], names[len(names) // 2 :]
        return _cast(table, first, mark, gaps) | _cast(table, second, mark, gaps)

    blanks = is_gap.to_numpy().reshape(numbers.shape)
    # Arrow also reads "007", "0x1F" and "inf". Beyond 2**53, floats have lost their last digits.
    is_odd = matches(written, r"^[+-]?0[\dxX]").reshape(numbers.shape)
    if numbers.dtype.kind == "f":
        is_odd = is_odd | ~(blanks | (np.abs(numbers) < 2**53))
    # With no number beside it, "NA" may be a word.
    is_empty = pc.equal(written, "").to_numpy().reshape(numbers.shape).all(axis=1)
    is_fine = ~is_odd.any(axis=1) & (is_empty | ~blanks.all(axis=1))
    counts = _count_distinct(numbers)
    # Two cells are one number, as 3.1 and 3.10 are, where there are more cells than numbers.
    if (counts < np.count_nonzero(~blanks, axis=1)).any():
        codes = text.combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy()
        is_fine &= _count_distinct(codes.reshape(numbers.shape)) - blanks.any(axis=1) == counts
    if (is_read_gap := blanks & is_fine[:, None]).any():
        gaps |= dict.fromkeys(
            filter(None, written.filter(is_read_gap.ravel()).unique().to_pylist())
        )
    is_whole = ~blanks.any(axis=1) & (mark is None)
    return {
        names[at]: numbers[at].astype(np.int64, copy=False) if is_whole[at] else numbers[at]
        for at in np.flatnonzero(is_fine)
    }


def _count_distinct(rows: np.ndarray) -> np.ndarray:
    """Count the distinct values of each row, NaN aside."""
    ordered = np.sort(rows, axis=1)
    return np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) + ~np.isnan(ordered[:, 0])
