"""Reading a column whose cells each hold a vector or a list of tags, as lists or as text."""

import json
import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gnnauto.features import parsing
from gnnauto.features.columns import (
    FEW_CATEGORIES,
    MAX_WORDS,
    MIN_ROWS_TO_TELL,
    MOSTLY,
    Category,
    clip_to_float32,
    refuse_unread,
)
from gnnauto.graph.arrays import sample_rows
from gnnauto.graph.cells import arrow, holds_lists, lengths
from gnnauto.graph.ids import examples

_SEPARATORS = "|;,"
_SAMPLE_CELLS = 300
_MOST_WORDS_A_TAG = 3
_LONGEST_VALUE = 80
# Fewer whole numbers with spaces between them may be a telephone or card number.
_FEWEST_SPACED_NUMBERS = 8
_NUMBER = r"(?i)^(?:[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|none|null|na)$"
_NO_NUMBER = pa.array(["nan", "none", "null", "na"], pa.large_string())
_BRACKETED = re.compile(r"\[[^\[{]*\]|\{[^:\[{]*\}|\[['\"].*['\"]\]|\(['\"].*['\"],?\)", re.DOTALL)
_ITEM = re.compile(r"""("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)'|([^,;|\s][^,;|]*)""", re.DOTALL)
_LIKE_A_LIST = re.compile(r"[|;,\[{]|\d\.?\s+[-+.]?\d")


class Vector:
    """A column with `width` numbers in each cell, which are read as so many columns."""

    def __init__(self, name: Hashable, width: int, strays: list[str]) -> None:
        self.name = name
        self.width = width
        self.strays = strays

    def read(self, column: pd.Series) -> np.ndarray:
        if not _holds_numbers(column):
            column = parsing.without_gap_marks(parsing.as_text(column))
            column = column.mask(column.isin(self.strays))
        sizes, values, unread = _numbers_in(column)
        if unread.any():
            refuse_unread(self.name, parsing.as_text(column[unread]), "vectors")
        if len(others := np.setdiff1d(sizes, [0, self.width])):
            raise ValueError(
                f"Column {self.name!r} held vectors of {self.width:,} numbers in training, but "
                f"some now have {examples(others)}. Make them as in training."
            )
        matrix = np.full((len(column), self.width), np.nan)
        matrix[sizes > 0] = values.reshape(-1, self.width)
        return clip_to_float32(matrix)


class Tags:
    """A column of lists of tags, with an indicator for each tag and one for a blank cell."""

    def __init__(self, column: pd.Series, separator: str, limit: int) -> None:
        self.name = column.name
        rows, tags = _tags_in(column, separator)
        counts = tags[~pd.DataFrame({"row": rows, "tag": tags}).duplicated()].value_counts()
        repeated = 2 if len(counts) > FEW_CATEGORIES else 1
        self.tags = Category(self.name, counts.to_dict(), fewest=repeated, limit=limit)
        # Lists may later come as text, with any separator that is no part of a tag.
        written = "".join(self.tags.categories)
        self.separators = separator or "".join(s for s in _SEPARATORS if s not in written)
        self.width = self.tags.width
        self.values_per_row = min(self.width, len(tags) / len(column))

    def transform(self, column: pd.Series) -> sp.csr_array:
        rows, tags = _tags_in(column, self.separators)
        codes = self.tags.codes(tags)
        cells = np.ones(len(rows), bool)[codes >= 0], (rows[codes >= 0], codes[codes >= 0])
        return sp.csr_array(cells, (len(column), self.width)).astype(np.float64)


def list_reader(column: pd.Series, most_tags: int = MAX_WORDS) -> Vector | Tags | None:
    """Recognise vectors or tags in a column of Arrow lists, or of text from `as_text`."""
    if _holds_numbers(column):
        return _as_vector(column) or Tags(column, "", most_tags)
    if holds_lists(column):
        # As `str.split` leaves a vector.
        sample = parsing.as_text(column.iloc[sample_rows(len(column), _SAMPLE_CELLS)]).dropna()
        is_numeric = len(sample) and _looks_like_numbers(sample)
        vector = _as_vector(parsing.as_text(column)) if is_numeric else None
        return vector or Tags(column, "", most_tags)
    filled = parsing.without_gap_marks(column)
    sample = filled.dropna()
    sample = sample.iloc[sample_rows(len(sample), _SAMPLE_CELLS)]
    cells = sample.tolist()
    if not any(map(_LIKE_A_LIST.search, cells)):
        return None
    is_short = max(map(len, cells)) <= _LONGEST_VALUE
    if is_short and _commas_are_within_values(sample):
        return None
    _refuse_shortened(sample)
    if _looks_like_numbers(sample) and (vector := _as_vector(filled)):
        return vector
    if np.mean([bool(_BRACKETED.fullmatch(cell)) for cell in cells]) >= MOSTLY:
        return Tags(column, "", most_tags)
    separator = next((s for s in _SEPARATORS if _separates_tags(s, cells)), None)
    return Tags(column, separator, most_tags) if separator else None


def _holds_numbers(column: pd.Series) -> bool:
    return holds_lists(column) and column.dtype.pyarrow_dtype.value_type != pa.large_string()


def _commas_are_within_values(sample: pd.Series) -> bool:
    """Recognise such as "1,200 kg", "1,000 to 1,999" and "(0, 10]"."""
    cells = sample[sample.str.contains("[|;,]")]
    bare = parsing.split_units(cells)[0]
    are_values = cells.str.fullmatch(r"\([^,]*,[^,]*\]|\[[^,]*,[^,]*\)")
    are_values |= cells.str.fullmatch(r"(?:[^|;,\[]*\d,\d{3}[^|;,\d])+[^|;,]*\d,\d{3}[^|;,]*")
    for mark in ".,":
        are_values |= parsing.bare_numbers(bare, mark).notna()
    return len(cells) > 0 and bool(are_values.mean() >= MOSTLY)


def _looks_like_numbers(sample: pd.Series) -> bool:
    items = _split_numbers(sample)
    sizes, flat = lengths(items), items.flatten()
    if _with_other_items(items).mean() > 1 - MOSTLY or _any_match(flat, r"^0\d+$"):
        return False
    if _any_match(flat, r"\d\.|^-"):
        return True
    # Whole numbers in quotes are codes.
    if sample.str.contains(r"[|;,\[{]").any():
        return not sample.str.contains(r"\[['\"]").any()
    return bool(np.median(sizes) >= _FEWEST_SPACED_NUMBERS)


def _as_vector(column: pd.Series) -> Vector | None:
    """Give None for lists of varying length whose numbers are codes, and so tags."""
    sizes, values, unread = _numbers_in(column)
    seen, counts = np.unique(sizes[sizes > 0], return_counts=True)
    if len(seen) == 1:
        strays = sorted(column[unread].unique()) if unread.any() else []
        return Vector(column.name, int(seen[0]), strays)
    if not len(seen):
        return None
    usual = seen[counts.argmax()]
    nearly_even = usual > 1 and counts.max() >= MOSTLY * counts.sum()
    if (values % 1 > 0).any():
        are_codes = not nearly_even and len(pd.unique(values)) <= len(values) / 2
    else:
        items = pd.DataFrame({"row": np.repeat(np.arange(len(sizes)), sizes), "value": values})
        are_codes = not (nearly_even and items.duplicated().any())
    if are_codes:
        return None
    raise ValueError(
        f"Column {column.name!r} holds vectors of several lengths: most have {usual:,} numbers, "
        f"but others have {examples(seen[seen != usual])}. Give all one length, put a summary "
        "such as their mean in their place, or leave the column out."
    )


def _numbers_in(column: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give how many numbers each cell has, all of them, and the mask of cells with other things."""
    if _holds_numbers(column):
        lists = arrow(column)
        values = lists.flatten().cast(pa.float64(), safe=False)
        return lengths(lists), np.asarray(values), np.zeros(len(lists), bool)
    lists = _split_numbers(column)
    with suppress(pa.ArrowInvalid):
        values = lists.flatten().cast(pa.float64())
        return lengths(lists), np.asarray(values), np.zeros(len(lists), bool)
    unread = _with_other_items(lists)
    items = lists.filter(~unread).flatten()
    items = pc.if_else(pc.is_in(pc.utf8_lower(items), _NO_NUMBER), None, items)
    return np.where(unread, 0, lengths(lists)), np.asarray(items.cast(pa.float64())), unread


def _split_numbers(text: pd.Series) -> pa.Array:
    cells = arrow(text)
    if pc.any(pc.match_substring(cells, "(")).as_py():
        # As NumPy, PyTorch and R print them.
        cells = pc.replace_substring_regex(cells, r"np\.\w+\(([^)]*)\)", r"\1")
        cells = pc.replace_substring_regex(cells, r"^(array|tensor|c)\(|,\s*dtype=[\w.]+\)$", "")
    cells = pc.replace_substring(cells, ", ", " ")
    # Where something else separates the numbers, a comma is their decimal mark.
    is_decimal = pc.and_(
        pc.invert(pc.match_substring(cells, ".")),
        pc.match_substring_regex(cells, r"[;|]|\d [-+]?\d"),
    )
    cells = pc.if_else(is_decimal, pc.replace_substring(cells, ",", "."), cells)
    for separator in _SEPARATORS + "'\"":
        cells = pc.replace_substring(cells, separator, " ")
    cells = pc.ascii_trim(cells, "[](){} \t\r\n")
    return pc.ascii_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))


def _with_other_items(lists: pa.Array) -> np.ndarray:
    is_number = np.asarray(pc.match_substring_regex(lists.flatten(), _NUMBER).fill_null(True))
    rows = np.repeat(np.arange(len(lists)), lengths(lists))
    return np.bincount(rows[~is_number], minlength=len(lists)) > 0


def _any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _refuse_shortened(sample: pd.Series) -> None:
    number = r"[-+.\deE,\s]+"
    if len(cut := sample[sample.str.fullmatch(rf"\w*\(?\[{number}\s\.\.\.{number}\].*")]):
        raise ValueError(
            f"Column {sample.name!r} holds vectors whose middle was left out when they were "
            f"printed: {examples(cut, 1)}. Write each whole, with tolist(), or use Parquet."
        )


def _separates_tags(separator: str, cells: list[str]) -> bool:
    """Tags are short, and recur. Prose and "Paris, France" have commas too, so those must mix."""
    distinct = set(cells)
    if sum(separator in cell for cell in distinct) <= len(distinct) / 50:
        return False
    lists = [_split_tags(cell, separator) for cell in (distinct if separator == "," else cells)]
    counts = Counter(tag for tags in lists for tag in set(tags))
    joined = [tag for tags in lists if len(tags) > 1 for tag in tags]
    for tags in (joined, list(counts.elements())):
        if not tags or np.mean([len(tag.split()) for tag in tags]) > _MOST_WORDS_A_TAG:
            return False
    recurring = np.mean([counts[tag] > 1 for tag in joined])
    if separator == ",":
        return bool(recurring > 0.5)
    return bool(recurring >= 0.2 or len(cells) < MIN_ROWS_TO_TELL)


def _tags_in(column: pd.Series, separators: str) -> tuple[np.ndarray, pd.Series]:
    """Give each tag's row, and the tags. A blank cell has the tag ""."""
    if holds_lists(column):
        lists = arrow(column)
    else:
        cells = arrow(parsing.as_text(column)).dictionary_encode()
        split = [_split_tags(cell, separators) for cell in cells.dictionary.to_pylist()]
        lists = pa.array(split, pa.large_list(pa.large_string())).take(cells.indices)
    items = pd.Series(pd.array(lists.flatten().cast(pa.large_string()), parsing.TEXT))
    tags = parsing.as_text(items)
    rows = np.repeat(np.arange(len(lists)), lengths(lists))[tags.notna()]
    blank = np.flatnonzero(lists.is_null())
    blanks = pd.Series([""] * len(blank), dtype=parsing.TEXT)
    return np.append(rows, blank), pd.concat([tags.dropna(), blanks], ignore_index=True)


def _split_tags(cell: str, separators: str) -> list[str]:
    if not _BRACKETED.fullmatch(cell):
        parts = re.split(f"[{separators}]", cell) if separators else [cell]
    elif re.fullmatch(r"[\d\s]*", cell[1:-1]):
        parts = cell[1:-1].split()
    else:
        parts = [
            _unquoted(double) if double else single.replace("\\'", "'") or bare
            for double, single, bare in _ITEM.findall(cell[1:-1])
            if bare.strip() not in ("nan", "None", "null")
        ]
    return [tag for part in parts if (tag := part.strip())]


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item, strict=False))
    except ValueError:
        return item[1:-1]
