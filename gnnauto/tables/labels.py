"""Reading the labels: which rows have one, and which cells are one class."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from gnnauto.features import parsing
from gnnauto.features.columns import MIN_ROWS_TO_TELL
from gnnauto.graph.ids import examples
from gnnauto.tables.cells import Cells

# What programs write for a missing value, in their exact spelling: NAT and Nan are names.
_NULL_MARKS = ("NaN", "nan", "NULL", "null", "#N/A", "\\N", "<NA>", "NaT")
# What means "no label" among numbers, but may be a class among words.
_DOUBTFUL_MARKS = (*parsing.GAP_MARKS, "unknown", "unk", "unlabelled", "unlabeled", "missing")


def read_targets(
    cells: Cells, names: list[Hashable], marks: list[Any] | None
) -> tuple[np.ndarray, pd.DataFrame]:
    """Give the mask of the rows that have all of several labels, and those labels."""
    masks, columns = zip(*(_read_labels(cells, name, marks) for name in names), strict=True)
    cells.note_gaps("as unlabelled")
    labelled, has_some = np.all(masks, axis=0), np.any(masks, axis=0)
    if count := np.count_nonzero(has_some & ~labelled):
        gapped = [n for n, mask in zip(names, masks, strict=True) if (has_some & ~mask).any()]
        raise ValueError(
            f"In {cells.table.title}, {count:,} rows have some targets but lack others "
            f"({examples(gapped)}). Fill those in (0 for a label that does not apply), or "
            "leave all the row's targets blank."
        )
    if not labelled.any():
        raise ValueError(
            f"The target {examples(names)} is blank for every node. If there are no labels, "
            "pass target=None."
        )
    return labelled, pd.DataFrame(dict(zip(names, columns, strict=True)))


def _read_labels(
    cells: Cells, name: Hashable, marks: list[Any] | None
) -> tuple[np.ndarray, np.ndarray]:
    if not cells.table.holds_scalars(name):
        raise ValueError(
            f"The target {name!r} holds lists. Give each label a column of 0 and 1, and pass the "
            "list of those columns as target."
        )
    column = cells.table[name]
    if column.dtype.kind == "O":
        # Each distinct cell is read once. Missing ones have the code -1.
        codes, distinct = pd.factorize(column)
        written = pd.Series(distinct, name=name)
        values = _label_values(cells, written, np.bincount(codes[codes >= 0]), marks)
        cells.note_merges(written, values)
        known = np.append(values.notna(), False)
        labelled = known[codes]
        classes = pd.Series(np.asarray(values[known[:-1]])).infer_objects().to_numpy()
        labels = classes[(np.cumsum(known) - 1)[codes[labelled]]]
    else:
        labelled = (column.notna() & ~column.isin(_as_numbers(marks or []))).to_numpy(bool)
        labels = np.array(column[labelled])
    if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return labelled, labels


def _label_values(
    cells: Cells, written: pd.Series, counts: np.ndarray, marks: list[Any] | None
) -> pd.Series:
    """Give the label of each distinct cell, missing where it stands for none."""
    table, name = cells.table, written.name
    text = parsing.as_text(written, "NFC")
    text = text.mask(text.isin(_NULL_MARKS if marks != [] else ()))
    has_blanks = text.hasnans
    if marks:
        is_mark = text.isin([str(mark).strip() for mark in marks])
        if numbers := _as_numbers(marks):
            is_mark |= pd.to_numeric(text.astype(object), errors="coerce").isin(numbers)
        text = text.mask(is_mark)
    is_doubtful = text.str.lower().isin(_DOUBTFUL_MARKS if marks != [] else ())
    others = parsing.as_text(text.mask(is_doubtful))
    values = cells.values(others, counts) if table.is_text and others.count() else None
    if values is not None and _may_be_numbers(cells, others, values, counts):
        cells.numbers.refuse_pairs(name)
        return values
    if values is not None or _are_digits(others):
        text = text.mask(is_doubtful)
    elif is_doubtful.any():
        if marks is None and not (table.has_nulls or has_blanks):
            _refuse_na(text, table.title)
        table.notes.append(
            f"These labels count as classes: {examples(text[is_doubtful])}. If they mean that a "
            "node has no label, list them in missing_labels."
        )
    if not table.is_text:
        if pd.api.types.infer_dtype(written) == "string":
            cells.numbers.styles[name] = {"text": True}
        return written.where(text.notna())
    return cells.words(_in_usual_form(text, counts), counts)


def _in_usual_form(text: pd.Series, counts: np.ndarray) -> pd.Series:
    """Write labels that differ only in their Unicode form, as "ｏｋ" and "ok" do, as most are."""
    by_count = text.iloc[np.argsort(-counts, kind="stable")]
    return by_count.groupby(parsing.as_text(by_count)).transform("first").reindex(text.index)


def _are_digits(text: pd.Series) -> bool:
    return bool(text.count()) and bool(text.dropna().str.fullmatch(r"[+-]?\d[\d.]*").all())


def _may_be_numbers(cells: Cells, text: pd.Series, values: pd.Series, counts: np.ndarray) -> bool:
    """Say whether labels may be numbers. Among classes, 3.1 and 3.10 are two."""
    read = pd.DataFrame({"text": text, "value": values}).dropna().drop_duplicates()
    merged = read["text"][read["value"].duplicated(keep=False)]
    n_rows = counts[values.notna().to_numpy()].sum()
    seldom_repeat = n_rows >= MIN_ROWS_TO_TELL and len(read) > n_rows / 2
    if merged.empty or values.dtype.kind == "b" or seldom_repeat or (read["value"] % 1 == 0).all():
        return True
    cells.table.notes.append(
        f"The target {text.name!r} is read as text, so that {examples(merged)} stay distinct. If "
        "they are numbers, write equal ones alike."
    )
    return False


def _refuse_na(text: pd.Series, title: str) -> None:
    if len(found := text[text.isin(["NA", "N/A", "n/a"])]):
        mark = found.iloc[0]
        raise ValueError(
            f"In {title}, the label {mark!r} of {text.name!r} could be a class, or mean that a "
            f"node has no label. Pass missing_labels=[{mark!r}] if it means no label, or "
            "missing_labels=[] if it is a class."
        )


def _as_numbers(marks: list[Any]) -> list[Any]:
    return pd.to_numeric(pd.Series(marks, dtype=object), errors="coerce").dropna().tolist()
