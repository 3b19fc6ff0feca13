"""Reading the user's own division of the nodes into train, val and test."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnnauto.features.columns import name_words
from gnnauto.features.parsing import as_text, without_gap_marks
from gnnauto.graph.ids import examples
from gnnauto.tables.table import Table

UNUSED = "unused"

_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
_PART_IN_NAME = re.compile("|".join(_PARTS), re.IGNORECASE)
_NO_PART = (UNUSED, "unassigned", "unlabelled", "unlabeled")
_MASK_WORDS = {"mask", "masks", "split", "set", "idx", "flag", "is", "in", "for", "node", "nodes"}
_SPLIT_WORDS = {"split", "set", "subset", "partition", "mask", "fold"}
_SPLIT_IN_NAME = re.compile("|".join(sorted(_SPLIT_WORDS)), re.IGNORECASE)
_TRUE, _FALSE = ("true", "t", "yes", "1", "1.0"), ("false", "f", "no", "0", "0.0")
_SAMPLE_ROWS = 100


def find_split_columns(table: Table, names: list[Hashable]) -> tuple[list[Hashable], bool]:
    """Give those of `names` that look like a split, and whether they can be nothing else."""
    masks = [name for name in names if _is_named_mask(name) and _is_mask(table[name])]
    so_called = [name for name in masks if "mask" in name_words(name)]
    masks = so_called or masks
    parts = [_part_named(name) for name in masks]
    is_certain = bool(so_called) or {"train", "test"} <= {*parts}
    if not is_certain and set(parts) <= {"val"}:
        masks = []  # "is_valid" is an ordinary feature.
    columns = [name for name in _text_columns(table, names) if _holds_parts(table[name])]
    if masks:
        return masks + columns, is_certain and not columns and len(set(parts)) == len(parts)
    # Nothing says which code is which part.
    coded = [name for name in names if name_words(name) == ["split"] and _holds_codes(table[name])]
    return columns + coded, len(columns) <= 1 and not coded


def read_split(table: Table, names: list[Hashable]) -> np.ndarray:
    """Give the part of each row, from one column of parts or from a mask for each."""
    if len(names) == 1 and not _is_mask(column := table[names[0]]):
        words = _words(column)
        if len(strays := words[~words.isin([*_PARTS, *_NO_PART])].dropna()):
            raise ValueError(
                f"split_column: {names[0]!r} must hold train, val, test or a blank, but holds "
                f"{examples(strays.unique())}. If it is no split, pass split_column=[]."
            )
        return words.map(_PARTS).fillna(UNUSED).to_numpy(str)

    parts = [_part_named(name) for name in names]
    usable = all(_is_mask(table[name]) for name in names)
    if not usable or None in parts or len(set(parts)) < len(parts):
        raise ValueError(
            "split_column takes one column of train, val and test, or a true/false column for "
            f"each part, named like 'train_mask' and 'test_mask'. {examples(names)} is neither."
        )
    masks = [_words(table[name]).isin(_TRUE).to_numpy(bool) for name in names]
    if count := np.count_nonzero(np.sum(masks, axis=0) > 1):
        raise ValueError(
            f"In {table.title}, {count:,} rows are in more than one of {examples(names)}. Put "
            "each row in one part at most."
        )
    rest = "train" if "train" not in parts else "test" if parts == ["train"] else UNUSED
    return np.select(masks, np.array(parts, str), rest)


def _words(column: pd.Series) -> pd.Series:
    return without_gap_marks(as_text(column)).str.lower()


def _part_named(name: Hashable) -> str | None:
    parts = {_PARTS[word] for word in name_words(name) if word in _PARTS}
    return parts.pop() if len(parts) == 1 else None


def _is_named_mask(name: Hashable) -> bool:
    if not _PART_IN_NAME.search(str(name)):
        return False
    others = [word for word in name_words(name) if word not in _PARTS and not word.isdigit()]
    return _part_named(name) is not None and ("mask" in others or _MASK_WORDS.issuperset(others))


def _is_mask(column: pd.Series) -> bool:
    return bool(_words(column).dropna().isin([*_TRUE, *_FALSE]).all())


def _text_columns(table: Table, names: list[Hashable]) -> list[Hashable]:
    """List the columns that are named like a split, or have a part among some of their cells."""
    if not table.is_text:
        names = [n for n in names if table[n].dtype.kind == "O" and table.holds_scalars(n)]
    sample = table.sample(names, _SAMPLE_ROWS)
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(sample.text(names).combine_chunks()))
    is_part = np.asarray(pc.is_in(cells, pa.array(list(_PARTS), cells.type)))
    has_part = np.count_nonzero(is_part.reshape(len(names), sample.n_rows), axis=1)
    return [
        name
        for name, has in zip(names, has_part, strict=True)
        if has or _SPLIT_IN_NAME.search(str(name))
    ]


def _holds_codes(column: pd.Series) -> bool:
    codes = set(_words(column).dropna().unique())
    return len(codes) > 1 and codes <= {"0", "1", "2", "3"}


def _holds_parts(column: pd.Series) -> bool:
    words = set(_words(column).dropna().unique()).difference(_NO_PART)
    parts = {_PARTS.get(word) for word in words}
    is_named = _SPLIT_WORDS.intersection(name_words(column.name))
    return "train" in parts and len(parts - {None}) > 1 and bool(is_named or None not in parts)
