"""Refusing a small file that would unpack to fill the memory, before it does."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Real tables shrink 3 to 50 times. Any file may unpack to the allowance.
MAX_RATIO = 200
ALLOWANCE = 32 * 2**20

_PIECE = 2**20
# What a cell takes at least in a text file, and an empty one in the list of a sheet's cells.
_CELL_BYTES = 2
_SHEET_CELL_BYTES = 8
# A cell that is not empty, or a row whose cells do not say where they are.
_PLACE = re.compile(
    rb"""\sr=["']([A-Za-z]{0,9})([0-9]{1,20})["'][^<>/]{0,200}>(?!\s*<(?:\w+:)?c\s[^<>]{0,200}r=)"""
)
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>([0-9]{1,9})<""")
_SHARED_START = re.compile(rb"<(?:\w+:)?si[ />]")


class TooLargeError(ValueError):
    """A file that would unpack beyond the limit."""


def _check_size(n_bytes: float, path: Path, problem: str = "") -> None:
    if n_bytes > max(ALLOWANCE, MAX_RATIO * path.stat().st_size):
        raise TooLargeError(
            problem
            or f"{path.name} unpacks to over {MAX_RATIO} times its size, which real tables seldom "
            "do. If that is as it should be, unpack it first, or read it into a DataFrame."
        )


def unpack_text(path: Path, compression: str) -> pa.Buffer:
    """Give the contents of a compressed file."""
    contents = pa.BufferOutputStream()
    with pa.input_stream(path, compression) as stream:
        while piece := stream.read(_PIECE):
            contents.write(piece)
            _check_size(contents.tell(), path)
    return contents.getvalue()


def check_parquet(path: Path) -> None:
    """Check a Parquet file, or the files of a folder."""
    if path.is_dir():
        for part in path.glob("[!._]*"):
            check_parquet(part)
        return
    about = pq.read_metadata(path)
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    _check_size(_CELL_BYTES * sum(chunk.num_values for chunk in chunks), path)
    _check_size(sum(chunk.total_uncompressed_size for chunk in chunks), path)
    texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    # A long text is stored once however often it occurs. Large files are spared a second reading.
    if texts and path.stat().st_size < ALLOWANCE:
        with pq.ParquetFile(path, read_dictionary=texts) as file:
            columns = file.read(list(texts)).columns
        parts = [part for c in columns if pa.types.is_dictionary(c.type) for part in c.chunks]
        lengths = (pc.binary_length(part.dictionary).take(part.indices) for part in parts)
        _check_size(sum(pc.sum(part, min_count=0).as_py() for part in lengths), path)


def check_workbook(path: Path) -> None:
    """Check a zipped workbook, and what the sheets of an .xlsx one would take to read."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path)
        lengths, uses = np.zeros(1, np.int64), [np.empty(0, np.int64)]
        for member in archive.infolist():
            # Reading also finds a member that is longer than it claims.
            with archive.open(member) as stream:
                contents = stream.read(member.file_size + 1)
            if member.filename.lower().endswith("sharedstrings.xml"):
                starts = [match.start() for match in _SHARED_START.finditer(contents)]
                lengths = np.diff([*starts, len(contents), len(contents)])
            elif b"sheetData" in contents:
                _check_extent(contents, path)
                uses.append(np.array(_SHARED_TEXT.findall(contents), "S9").astype(np.int64))
    _check_size(lengths.take(np.concatenate(uses), mode="clip").sum(), path)


def _check_extent(sheet: bytes, path: Path) -> None:
    """The reader holds the whole rectangle up to the last row and column that have a cell."""
    columns, last_row = {b"A"}, 1
    for match in _PLACE.finditer(sheet):
        columns.add(match[1])
        last_row = max(last_row, int(match[2]))
    last_column = max(
        (letters.upper() for letters in columns), key=lambda letters: (len(letters), letters)
    )
    width = sum((letter - 64) * 26**place for place, letter in enumerate(last_column[::-1]))
    _check_size(
        _SHEET_CELL_BYTES * width * last_row,
        path,
        f"A sheet of {path.name} reaches to column {last_column.decode()} and row {last_row:,}, "
        "but is nearly empty. Delete the stray cells far from the table.",
    )
