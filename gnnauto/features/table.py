"""Encoding a DataFrame of mixed types."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gnnauto.features import parsing
from gnnauto.features.changes import Cells
from gnnauto.features.choosing import choose_readers
from gnnauto.features.columns import (
    MIN_ROWS_TO_TELL,
    Number,
    Strays,
    clip_to_float32,
    is_number_dtype,
)
from gnnauto.features.lists import Vector
from gnnauto.features.scaling import Scaler
from gnnauto.graph.cells import holds_lists
from gnnauto.graph.ids import examples


class TableEncoder:
    """A block of scaled numbers, one that flags the missing ones, then one per other column."""

    def __init__(self, frame: pd.DataFrame, scaling: str | None) -> None:
        self.notes: list[str] = []
        readers = [r for _, column in frame.items() for r in choose_readers(column, self.notes)]
        self.numbers = [reader for reader in readers if isinstance(reader, Number | Vector)]
        self.others = [reader for reader in readers if not isinstance(reader, Number | Vector)]
        self.scaler: Scaler | None = None
        self.gapped = np.empty(0, np.intp)
        matrix = self.read_numbers(frame)
        if self.numbers and not self.others and _tells_no_rows_apart(matrix):
            self.notes.append(f"Left out for having only one value: {examples(self.names)}.")
            self.numbers = []
        if self.numbers:
            self.scaler = Scaler(matrix, scaling)
            self.gapped = gapped_columns(matrix, self.number_sources)

        parts: list[Any] = [*self.others, *([self.scaler] if self.scaler else [])]
        self.width = len(self.gapped) + sum(part.width for part in parts)
        self.values_per_row = sum(part.values_per_row for part in parts)

    @property
    def names(self) -> list[Hashable]:
        """The columns that are used."""
        return list(dict.fromkeys(reader.name for reader in (*self.numbers, *self.others)))

    @property
    def number_sources(self) -> list[Hashable]:
        """The column behind each of `read_numbers`."""
        return [reader.name for reader in self.numbers for _ in range(reader.width)]

    @property
    def sources(self) -> list[Hashable]:
        """The column behind each encoded one."""
        numbers = self.number_sources
        others = [reader.name for reader in self.others for _ in range(reader.width)]
        return [*numbers, *(numbers[column] for column in self.gapped), *others]

    def transform(self, frame: pd.DataFrame) -> list[Any]:
        frame = select_columns(frame, self.names)
        blocks = []
        if self.scaler is not None:
            matrix = self.read_numbers(frame)
            blocks.append(self.scaler.transform(matrix, np.arange(len(matrix))))
            if len(self.gapped):
                blocks.append(np.isnan(matrix[:, self.gapped]).astype(np.float32))
        return blocks + [reader.transform(frame[reader.name]) for reader in self.others]

    def read_numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """Give the numbers and vectors, unscaled."""
        chosen = frame[[reader.name for reader in self.numbers]]
        are_plain = all(isinstance(reader, Number) for reader in self.numbers)
        are_plain = are_plain and not chosen.attrs.get(parsing.NUMBERS)
        if are_plain and all(map(is_number_dtype, chosen.dtypes)):
            return clip_to_float32(chosen.to_numpy(np.float64, na_value=np.nan))
        columns = [reader.read(chosen[reader.name]) for reader in self.numbers]
        return np.column_stack(columns) if columns else np.empty((len(frame), 0))

    def known_cells(self, frame: pd.DataFrame) -> list[Cells]:
        """For each column of other things than numbers: which cells are filled, and which known."""
        found: dict[Hashable, Cells] = {}
        for reader in self.others:
            if not isinstance(reader, Strays):
                column = frame[reader.name]
                is_text = column.dtype.kind == "O" and not holds_lists(column)
                filled = (parsing.as_text(column) if is_text else column).notna().to_numpy()
                rows = reader.transform(column)
                known = filled if isinstance(rows, np.ndarray) else np.diff(rows.indptr) > 0
                # Of words and whole texts, the words are the more lenient.
                found.setdefault(reader.name, (reader.name, filled, known))
        return list(found.values())


def gapped_columns(matrix: np.ndarray, sources: Sequence[Hashable]) -> np.ndarray:
    """Give the columns whose gaps need a flag. One serves for vectors that are missing whole."""
    gaps = np.isnan(matrix)
    flags: dict[Hashable, int] = {}
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)).tolist():
        flags.setdefault((sources[column], np.packbits(gaps[:, column]).tobytes()), column)
    return np.array(list(flags.values()), np.intp)


def _tells_no_rows_apart(matrix: np.ndarray) -> bool:
    if len(matrix) < MIN_ROWS_TO_TELL:
        return bool(np.isnan(matrix).all())
    return all(np.array_equal(column[1:], column[:-1], equal_nan=True) for column in matrix.T)


def loose_name(name: Hashable) -> str:
    """Give what "Unit Price" and "unit_price" have in common."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def select_columns(frame: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """Pick columns by name, exactly or else up to letter case. Other columns are ignored."""
    present, wanted = set(frame.columns), set(names)
    respelt = {loose_name(name): name for name in frame.columns if name not in wanted}
    found = [name if name in present else respelt.get(loose_name(name), name) for name in names]
    if missing := [name for name in found if name not in present]:
        raise ValueError(
            f"{len(missing):,} of the {len(names):,} feature columns used in training are "
            f"missing: {examples(missing)}. The table has {frame.shape[1]:,}: "
            f"{examples(frame.columns, 10)}."
        )
    chosen = frame[found].set_axis(list(names), axis=1)
    if written := frame.attrs.get(parsing.NUMBERS):
        renamed = zip(names, found, strict=True)
        chosen.attrs[parsing.NUMBERS] = parsing.ByColumn(
            {name: written[given] for name, given in renamed if given in written}
        )
    return chosen
