"""The limits on a table, and refusing a small file that would fill the memory, before it does."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

MAX_ROW_BYTES = 4 * 2**20
MAX_COLUMNS = 100_000
# Real tables shrink 3 to 50 times. Any file may unpack to the allowance.
MAX_RATIO = 200
ALLOWANCE = 32 * 2**20
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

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


class RefusedError(ValueError):
    """A file that is not read, for a reason that the message gives in full."""


def check_width(n_columns: int, title: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise RefusedError(
            f"{title} has {n_columns:,} columns, but the limit is {MAX_COLUMNS:,}. Give so many "
            "features to Graph as a sparse matrix."
        )


def row_too_long(title: str) -> RefusedError:
    return RefusedError(
        f"{title} has a row above the limit of {MAX_ROW_BYTES:,} bytes, or a quote that is never "
        "closed."
    )


def check_rows(table: pa.Table, title: str) -> None:
    """Check the rows of a text file. Arrow reads any that lies within two of its blocks."""
    if table.nbytes > MAX_ROW_BYTES:
        lengths = np.full(table.num_rows, table.num_columns - 1, np.int64)
        for column in table.columns:
            lengths += pc.binary_length(column).to_numpy()
        if lengths.max(initial=0) > MAX_ROW_BYTES:
            raise row_too_long(title)


def parts_of(path: Path) -> list[Path]:
    """List a folder's files at any depth, without markers such as _SUCCESS; or a file alone."""
    if not path.is_dir():
        return [path]
    return [part for child in sorted(path.glob("[!._]*")) for part in parts_of(child)]


def _limit(path: Path) -> int:
    return max(ALLOWANCE, MAX_RATIO * sum(part.stat().st_size for part in parts_of(path)))


def _check_size(n_bytes: float, path: Path, limit: int, problem: str = "") -> None:
    if n_bytes > limit:
        raise RefusedError(
            problem
            or f"{path.name} unpacks to over {MAX_RATIO} times its size, which real tables seldom "
            "do. If that is as it should be, unpack it first, or read it into a DataFrame."
        )


def unpack(path: Path) -> list[pa.Buffer]:
    """Give the contents of a file, or of each of a folder's, decompressed as its name says."""
    buffers, total, limit = [], 0, _limit(path)
    for part in parts_of(path):
        contents = pa.BufferOutputStream()
        with pa.input_stream(part, COMPRESSIONS.get(part.suffix.lower())) as stream:
            while piece := stream.read(_PIECE):
                total += contents.write(piece)
                _check_size(total, path, limit)
        buffers.append(contents.getvalue())
    return buffers


def check_parquet(path: Path) -> None:
    """Check a Parquet file, or the files of a folder together."""
    sizes, limit = np.zeros(3), _limit(path)
    for part in parts_of(path):
        about = pq.read_metadata(part)
        check_width(about.num_columns, path.name)
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        sizes[0] += _CELL_BYTES * sum(chunk.num_values for chunk in chunks)
        sizes[1] += sum(chunk.total_uncompressed_size for chunk in chunks)
        _check_size(sizes.max(), path, limit)
        texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
        # A long text is stored once however often it occurs. Large files are not read twice.
        if texts and part.stat().st_size < ALLOWANCE:
            with pq.ParquetFile(part, read_dictionary=texts) as file:
                columns = file.read(list(texts)).columns
            sizes[2] += sum(_text_bytes(chunk) for column in columns for chunk in column.chunks)
            _check_size(sizes.max(), path, limit)


def _text_bytes(values: pa.Array) -> int:
    if pa.types.is_nested(values.type):
        inner = values.flatten() if pa.types.is_struct(values.type) else [values.values]
        return sum(map(_text_bytes, inner))
    if not pa.types.is_dictionary(values.type):
        return 0
    return pc.sum(pc.binary_length(values.dictionary).take(values.indices), min_count=0).as_py()


def check_workbook(path: Path) -> None:
    """Check a zipped workbook, and what the sheets of an .xlsx one would take to read."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()), path, _limit(path))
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
    _check_size(lengths.take(np.concatenate(uses), mode="clip").sum(), path, _limit(path))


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
        _limit(path),
        f"A sheet of {path.name} reaches to column {last_column.decode()} and row {last_row:,}, "
        "but is nearly empty. Delete the stray cells far from the table.",
    )
