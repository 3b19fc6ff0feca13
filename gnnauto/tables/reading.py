"""Reading a file or a DataFrame into a table. Cells from text files stay text, as written."""

import codecs
import io
import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineWorkbook

from gnnauto.features.parsing import TEXT
from gnnauto.features.table import loose_name
from gnnauto.graph.ids import examples, whole_number
from gnnauto.tables import layout, limits

# The longest row that can be read.
MAX_ROW_BYTES = 4 * 2**20
MAX_COLUMNS = 100_000

_SAMPLE_ROWS = 200
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_TEXT_FAILURES = (
    UnicodeError,
    OSError,
    pa.ArrowException,
    pd.errors.ParserError,
    pd.errors.EmptyDataError,
)
_UNSUPPORTED = (".zip", ".tar", ".xz", ".7z", ".json", ".jsonl", ".npy", ".npz", ".pkl")


@dataclass
class Table:
    """Rows under named columns, and what was noticed on the way."""

    frame: pd.DataFrame
    title: str
    # Whether the cells are text whose types have yet to be found.
    is_text: bool = False
    separator: str | None = None
    has_header: bool = True
    unnamed: list[Hashable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def column(self, key: Any, option: str) -> Hashable:
        """Give the name of the column that `key` names, or whose position it is."""
        names = self.frame.columns.tolist()
        if isinstance(key, bool) or not isinstance(key, Hashable):
            raise TypeError(f"{option} takes a column's name or position, not {key!r}.")
        if key in names:
            return key
        if isinstance(key, Integral | str) and (position := whole_number(key)) is not None:
            if -len(names) <= position < len(names):
                return names[position]
        else:
            alike = [name for name in names if loose_name(name) == loose_name(key)]
            if len(alike) == 1:
                return alike[0]
        listing = (
            f"Its {len(names):,} columns are {examples(names, 20)}."
            if self.has_header
            else f"It seems to have no header: give a position from 0 to {len(names) - 1}."
        )
        raise ValueError(f"{option}: {self.title} has no column {key!r}. {listing}")


class Source:
    """A path or a DataFrame. `rows` has the first rows of a text file, or all those of a sheet."""

    def __init__(self, source: Any, role: str, encoding: str) -> None:
        self._encoding = encoding
        self.rows: layout.Rows = []
        self._frame: pd.DataFrame | None = None
        self._separator: str | None = None
        self._notes: list[str] = []
        self._unpacked: pa.Buffer | None = None
        if isinstance(source, pd.DataFrame):
            self.title, self._frame = f"the {role} table", source
            return
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"{role}s must be a path or a DataFrame, not {type(source).__name__}.")
        self._path = Path(source).expanduser()
        self.title = self._path.name
        suffix = self._path.suffix.lower()
        if not self._path.exists():
            raise FileNotFoundError(f"The {role} table {str(source)!r} does not exist.")
        if suffix in _UNSUPPORTED or (self._path.is_dir() and suffix not in _PARQUET):
            raise ValueError(
                f"{self.title} is not a table that can be read. Give one CSV, TSV, gzip, Parquet "
                "or Excel file (unpack an archive first), or a DataFrame."
            )
        with self._explaining_failures():
            if suffix in _PARQUET:
                limits.check_parquet(self._path)
                self._frame = pd.read_parquet(self._path)
            elif suffix in _WORKBOOKS:
                limits.check_workbook(self._path)
                self._read_sheet(role)
            else:
                if suffix in _COMPRESSIONS:
                    self._unpacked = limits.unpack_text(self._path, _COMPRESSIONS[suffix])
                self._read_first_lines(allow_spaces=role == "edge" or suffix != ".csv")
        if self._frame is None and not any(map(any, self.rows)):
            raise ValueError(f"{self.title} is empty.")
        if (width := layout.usual_width(self.rows[:_SAMPLE_ROWS])[0]) > MAX_COLUMNS:
            raise ValueError(
                f"{self.title} has {width:,} columns, but the limit is {MAX_COLUMNS:,}. Give so "
                "many features to Graph as a sparse matrix."
            )

    def read(self, hints: layout.Hints) -> Table:
        """Read the whole table."""
        if self._frame is not None:
            self._check_names(self._frame.columns.tolist())
            return Table(self._frame, self.title)
        header, start = layout.find_header(self.rows[:_SAMPLE_ROWS], hints)
        width = layout.usual_width(self.rows[:_SAMPLE_ROWS])[0]
        self._note_rows_above(start if header is None else header, header is not None, width)
        with self._explaining_failures():
            if self._separator is None:
                frame = pd.DataFrame(self.rows[start:], columns=range(width), dtype=TEXT)
            else:
                frame = self._read_text(self._starts[start], width)
        self._unpacked = None

        headings = [""] * width if header is None else self.rows[header]
        while len(headings) > 1 and not headings[-1] and (frame.iloc[:, -1] == "").all():
            headings, frame = headings[:-1], frame.iloc[:, :-1]
        names = [heading or f"column_{position}" for position, heading in enumerate(headings)]
        self._check_names(names)
        frame = _without_filler_rows(frame.set_axis(names, axis=1), headings)
        unnamed: list[Hashable] = [n for n, given in zip(names, headings, strict=True) if not given]
        has_header = header is not None
        return Table(frame, self.title, True, self._separator, has_header, unnamed, self._notes)

    def _open(self) -> pa.NativeFile:
        stream = pa.input_stream(self._path if self._unpacked is None else self._unpacked, None)
        return pa.transcoding_input_stream(stream, self._encoding, "utf-8")

    def _read_first_lines(self, allow_spaces: bool) -> None:
        with self._open() as stream:
            start = stream.read(MAX_ROW_BYTES)
        self._bom = len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)
        lines = start[self._bom :].splitlines(keepends=True)
        if len(start) == MAX_ROW_BYTES and len(lines := lines[:-1]) == 0:
            raise ValueError(self._too_long())
        self._lines = [line.decode() for line in lines[:_SAMPLE_ROWS]]
        self._separator = layout.find_separator(self._lines, allow_spaces)
        self.rows, self._starts = layout.split_lines(self._lines, self._separator)

    def _read_sheet(self, role: str) -> None:
        """Read the sheet named "nodes" or "edges" if there is one, else the first with a table."""
        with CalamineWorkbook.from_path(self._path) as workbook:
            names = workbook.sheet_names
            named = [name for name in names if loose_name(name) in (role, role + "s")]
            sheets = (
                workbook.get_sheet_by_name(n, load_merged_cells=False) for n in named or names
            )
            sheet = first = next(sheets)
            if min(first.height, first.width) < 2:
                sheet = next(
                    (other for other in sheets if min(other.height, other.width) > 1), first
                )
            cells = sheet.to_python()
        if len(names) > 1:
            self.title += f", sheet {sheet.name!r}"
        self.rows = [[_cell_text(cell) for cell in row] for row in cells]

    def _read_text(self, first_line: int, width: int) -> pd.DataFrame:
        assert self._separator is not None
        names = [str(position) for position in range(width)]
        body = [line for line in self._lines[first_line:] if not layout.is_remark(line)]
        if not body and len(self._lines) < _SAMPLE_ROWS:
            return pd.DataFrame(columns=names, dtype=TEXT)
        padded = width > 1 and all(self._separator + " " in line for line in body[:20])
        padded &= all(line.count(self._separator + " ") >= width - 2 for line in body[:20])
        with self._open() as stream:
            stream.read(self._bom + len("".join(self._lines[:first_line]).encode()))
            if padded or self._separator == layout.WHITESPACE:
                return self._read_padded(stream, names)
            return self._read_with_arrow(stream, names)

    def _read_padded(self, stream: pa.NativeFile, names: list[str]) -> pd.DataFrame:
        """Read cells with spaces before them, which Arrow would keep, quotes and all."""
        assert self._separator is not None
        text = stream.read()
        frame = pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if self._separator == layout.WHITESPACE else self._separator,
            header=None,
            dtype=TEXT,
            na_filter=False,
            skipinitialspace=True,
        )
        if frame.shape[1] != len(names):
            raise ValueError(self._ragged(frame.iloc[0].tolist(), frame.shape[1], len(names)))
        if (frame.iloc[:, -1] == "").any():  # pandas fills up a short row without a word
            lines = [line.decode() for line in text.splitlines(keepends=True)]
            for row in layout.split_lines(lines, self._separator)[0]:
                if len(row) < len(names) and not layout.is_remark("".join(row)):
                    raise ValueError(self._ragged(row, len(row), len(names)))
        return frame

    def _read_with_arrow(self, stream: pa.NativeFile, names: list[str]) -> pd.DataFrame:
        misfits = []

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            if layout.is_remark(row.text):
                return "skip"
            misfits.append(row)
            return "error"

        try:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_misfit,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            if not misfits:
                raise
            row = misfits[0]
            raise ValueError(self._ragged(row.text, row.actual_columns, len(names))) from None
        self._refuse_runaway_quotes(table)
        return table.to_pandas(types_mapper=lambda _: TEXT)

    def _refuse_runaway_quotes(self, table: pa.Table) -> None:
        """Find a cell that has swallowed the rows after it."""
        last = table.columns[-1][-1:].to_pylist()
        cells = [cell for cell in last if cell.endswith(("\n", "\r")) and self._separator in cell]
        if self._separator == "\t" and table.num_columns > 2:
            # Many programs write tab-separated text with no regard for quotes.
            for column in table.columns:
                cells += column.filter(pc.match_substring_regex(column, "\t.*\n.*\t")).to_pylist()
        if cells:
            raise ValueError(
                f"{self.title} has a quote that is never closed, before {examples(cells[:1])}. "
                "Remove it, or put the cell in quotes and double those inside."
            )

    def _too_long(self) -> str:
        return (
            f"{self.title} has a row above the limit of {MAX_ROW_BYTES:,} bytes, or a quote that "
            "is never closed."
        )

    def _ragged(self, row: Any, count: int, width: int) -> str:
        return (
            f"In {self.title}, the row {examples([row])} has {count} cells, but most rows have "
            f"{width}. Give each row a cell for every column, and put quotes around a cell that "
            f"holds {self._separator!r}."
        )

    def _note_rows_above(self, n_rows: int, has_header: bool, width: int) -> None:
        above = [row for row in self.rows[:n_rows] if any(row)]
        texts = [" ".join(filter(None, row)) for row in above]
        # Several cells right above a table with no header are a header or a row gone wrong.
        if above and not has_header and self.rows[n_rows - 1] is above[-1]:
            count = len(above[-1])
            if 1 < count != width and not layout.is_remark(texts[-1]):
                raise ValueError(self._ragged(texts[-1], count, width))
        if above:
            self._notes.append(f"Skipped above the table in {self.title}: {examples(texts, 3)}.")

    def _check_names(self, names: list[Any]) -> None:
        index = pd.Index(names)
        if not index.is_unique:
            raise ValueError(
                f"{self.title} has several columns named "
                f"{examples(index[index.duplicated()].unique())}. Rename or remove them."
            )

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (PermissionError, MemoryError):
            raise
        except BaseException as e:
            # The readers of binary formats fail in every way, down to a panic in Rust.
            is_binary = self._path.suffix.lower() in (*_PARQUET, *_WORKBOOKS)
            is_failure = isinstance(e, Exception) or type(e).__name__ == "PanicException"
            if isinstance(e, limits.TooLargeError) or not (
                is_failure if is_binary else isinstance(e, _TEXT_FAILURES)
            ):
                raise
            if "straddl" in str(e):
                raise ValueError(self._too_long()) from None
            if not is_binary and (isinstance(e, UnicodeError) or "invalid UTF8" in str(e)):
                raise ValueError(
                    f"{self.title} is not UTF-8 text. Save it as UTF-8 (in Excel: 'CSV UTF-8'), or "
                    "give a Parquet, Excel or gzip file its usual extension."
                ) from None
            raise ValueError(
                f"{self.title} cannot be read: {str(e).strip()[:300]}. Is it damaged, cut short, "
                "or of another format than its extension says?"
            ) from None


def _cell_text(cell: Any) -> str:
    """Write a spreadsheet's cell, where every number is a float, as a CSV file would have it."""
    if isinstance(cell, float) and abs(cell) >= 2**53:
        return f"{cell:.16E}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _without_filler_rows(frame: pd.DataFrame, headings: list[str]) -> pd.DataFrame:
    """Drop empty rows, and the repeats of the header that joining files leaves."""
    first = pa.array(frame.iloc[:, 0])
    is_suspect = pc.or_(pc.equal(first, ""), pc.equal(first, headings[0] or " "))
    if not pc.any(is_suspect).as_py():
        return frame
    suspects = frame[np.asarray(is_suspect)]
    cells = suspects.apply(lambda column: column.str.strip())
    filler = (cells == "").all(axis=1) | (cells == headings).all(axis=1)
    return frame.drop(index=suspects.index[filler]).reset_index(drop=True)
