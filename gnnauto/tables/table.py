"""A table as it was read: named columns, and what was noticed on the way."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gnnauto.features.parsing import TEXT
from gnnauto.features.table import loose_name
from gnnauto.graph.ids import examples, whole_number

# The name of a DataFrame's nameless index, and of a file's row numbers from 0.
INDEX = "(index)"
OTHER_LAYOUT = "Read it yourself, and give load_tables a DataFrame with a row for each {role}."

_BATCH_CELLS = 200_000
_SAMPLE_RUNS = 10


@dataclass
class Table:
    """The columns of a text file or a sheet are Arrow text, as written. Others are Series.

    They are kept apart because a DataFrame of thousands of text columns is slow at every step.
    """

    columns: dict[Hashable, Any]
    n_rows: int
    title: str
    # Whether the cells are text whose types have yet to be found.
    is_text: bool = False
    separator: str | None = None
    has_header: bool = True
    # Whether the format has its own mark for a missing cell, so that the text "NA" is a value.
    has_nulls: bool = True
    # Columns with no heading, those made from a DataFrame's index, and those that hold bytes.
    unnamed: set[Hashable] = field(default_factory=set)
    from_index: list[Hashable] = field(default_factory=list)
    binary: list[Hashable] = field(default_factory=list)
    # What a file of edges says of itself: its direction, and the size of its matrix.
    directed: bool | None = None
    matrix_size: int | None = None
    comments: list[str] = field(default_factory=list)
    attrs: dict[Hashable, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[Hashable]:
        return list(self.columns)

    def __getitem__(self, name: Hashable) -> pd.Series:
        column = self.columns[name]
        if isinstance(column, pd.Series):
            return column
        return pd.Series(pd.arrays.ArrowStringArray(column), name=name, copy=False)

    def column(self, key: Any, option: str) -> Hashable:
        """Give the name of the column that `key` names, or whose position it is."""
        if isinstance(key, bool) or not isinstance(key, Hashable):
            raise TypeError(f"{option} takes a column's name or position, not {key!r}.")
        if key in self.columns:
            return key.item() if isinstance(key, np.generic) else key
        names = [name for name in self.columns if name not in self.from_index]
        if isinstance(key, Integral | str) and (position := whole_number(key)) is not None:
            if -len(names) <= position < len(names):
                return names[position]
        else:
            alike = [name for name in self.columns if loose_name(name) == loose_name(key)]
            if len(alike) == 1:
                return alike[0]
        listing = (
            f"Its {len(self.columns):,} columns are {examples(self.columns, 20)}."
            if self.has_header
            else f"It seems to have no header: give a position from 0 to {len(names) - 1}."
        )
        raise ValueError(f"{option}: {self.title} has no column {key!r}. {listing}")

    def holds_scalars(self, name: Hashable) -> bool:
        """Say whether a column's cells are not lists or records. A tuple may be an id."""
        column = self.columns[name]
        cell = first_value(column) if isinstance(column, pd.Series) else None
        return isinstance(cell, tuple) or not pd.api.types.is_list_like(cell)

    def text(self, names: Sequence[Hashable]) -> pa.ChunkedArray:
        """Give the cells of some columns as text, one column after the other."""
        is_wide = 0 < self.n_rows < len(names) and self.n_rows * len(self.columns) < _BATCH_CELLS
        if is_wide and self.is_text and not self.from_index:
            cells, starts = self._joined
            places = np.add.outer([starts[name] for name in names], np.arange(self.n_rows))
            return cells.take(places.ravel())
        parts = [part for name in names for part in _text_chunks(self.columns[name])]
        return pa.chunked_array(parts, pa.large_string())

    @cached_property
    def _joined(self) -> tuple[pa.ChunkedArray, dict[Hashable, int]]:
        """All the cells, and where each column starts. Joining thousands is slow, so it is kept."""
        cells = pa.concat_arrays([part for one in self.columns.values() for part in one.chunks])
        starts = {name: at * self.n_rows for at, name in enumerate(self.columns)}
        return pa.chunked_array([cells]), starts

    def batches(self, names: Sequence[Hashable]) -> Iterator[list[Hashable]]:
        """Group columns, so that one call to Arrow has enough cells to be worth its cost."""
        size = max(1, _BATCH_CELLS // max(1, self.n_rows))
        return (list(names[start : start + size]) for start in range(0, len(names), size))

    def sample(self, names: Sequence[Hashable], n_rows: int) -> "Table":
        """Give about so many rows of some columns, from all over the table."""
        if self.n_rows <= n_rows:
            return self
        # Runs of rows, because picking single ones would first join all of Arrow's chunks.
        length = n_rows // _SAMPLE_RUNS
        starts = np.linspace(0, self.n_rows - length, _SAMPLE_RUNS).astype(int).tolist()
        rows = np.add.outer(starts, np.arange(length)).ravel()

        def pick(column: Any) -> Any:
            if isinstance(column, pd.Series):
                return column.iloc[rows]
            runs = [part for start in starts for part in column.slice(start, length).chunks]
            return pa.chunked_array([pa.concat_arrays(runs)])

        columns = {name: pick(self.columns[name]) for name in names}
        return replace(self, columns=columns, n_rows=len(rows))


def first_value(column: pd.Series) -> Any:
    """Give the first cell of a column of objects that is not missing; else None."""
    if column.dtype.kind != "O" or not len(column):
        return None
    present = column.notna().to_numpy()
    return column.iloc[present.argmax()] if present.any() else None


def may_hold(text: pa.ChunkedArray, character: str) -> bool:
    """Rule out an ASCII character, many times faster than a search of each cell does."""
    buffers = (chunk.buffers()[2] for chunk in text.chunks)
    return any(data and (np.frombuffer(data, np.uint8) == ord(character)).any() for data in buffers)


def _text_chunks(column: Any) -> list[pa.Array]:
    if isinstance(column, pd.Series):
        is_number = column.dtype.kind in "iu" or column.dtype == np.float64
        is_dense = not isinstance(column.dtype, pd.SparseDtype)
        column = pa.array(column if is_number and is_dense else column.astype(TEXT))
        column = column.cast(pa.large_string())
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]
