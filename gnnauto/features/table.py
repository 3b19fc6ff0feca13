"""Encoding a DataFrame of mixed types."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gnnauto.features.columns import (
    MIN_ROWS_TO_TELL,
    Number,
    choose_reader,
    clip_to_float32,
    is_number_dtype,
)
from gnnauto.features.scaling import Scaler
from gnnauto.graph.ids import examples


class TableEncoder:
    """A block of scaled numbers, one that flags the missing ones, then one per other column."""

    def __init__(self, frame: pd.DataFrame, scaling: str | None) -> None:
        self.notes: list[str] = []
        readers = [choose_reader(column, self.notes) for _, column in frame.items()]
        self.numbers = [reader for reader in readers if isinstance(reader, Number)]
        self.others = [r for r in readers if r is not None and not isinstance(r, Number)]
        self.others = [reader for reader in self.others if reader.width]
        self.scaler: Scaler | None = None
        self.gapped = np.empty(0, np.intp)
        matrix = self._read_numbers(frame)
        if self.numbers and not self.others and _tells_no_rows_apart(matrix):
            self.notes.append(f"Left out for having only one value: {examples(self.names)}.")
            self.numbers = []
        if self.numbers:
            self.scaler = Scaler(matrix, scaling)
            gaps = np.isnan(matrix)
            self.gapped = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))

        parts: list[Any] = [*self.others, *([self.scaler] if self.scaler else [])]
        self.width = len(self.gapped) + sum(part.width for part in parts)
        self.values_per_row = sum(part.values_per_row for part in parts)

    @property
    def names(self) -> list[Hashable]:
        """The columns that are used."""
        return [reader.name for reader in (*self.numbers, *self.others)]

    def transform(self, frame: pd.DataFrame) -> list[Any]:
        frame = select_columns(frame, self.names)
        blocks = []
        if self.scaler is not None:
            matrix = self._read_numbers(frame)
            blocks.append(self.scaler.transform(matrix, np.arange(len(matrix))))
            if len(self.gapped):
                blocks.append(np.isnan(matrix[:, self.gapped]).astype(np.float32))
        return blocks + [reader.transform(frame[reader.name]) for reader in self.others]

    def _read_numbers(self, frame: pd.DataFrame) -> np.ndarray:
        chosen = frame[[reader.name for reader in self.numbers]]
        if all(map(is_number_dtype, chosen.dtypes)):
            return clip_to_float32(chosen.to_numpy(np.float64, na_value=np.nan))
        return np.column_stack([reader.read(chosen[reader.name]) for reader in self.numbers])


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
    return frame[found].set_axis(list(names), axis=1)
