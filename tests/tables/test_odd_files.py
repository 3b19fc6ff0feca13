"""Whatever a file holds, the result is right or the error is clear, in bounded time and memory."""

import bz2
import csv
import gzip
import io
import os
import tempfile
import traceback
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnauto.tables import limits, load_tables

MOST_BYTES = 100 * 2**20
SEEDED = settings(
    max_examples=int(os.environ.get("FUZZ", 40)), deadline=60_000, derandomize=True, database=None
)

NODES = pd.DataFrame(
    {"id": [f"n{n}" for n in range(6)], "size": np.arange(6) / 4, "label": list("xyyxxy")}
)
EDGES = pd.DataFrame({"source": ["n0", "n1", "n4"], "target": ["n1", "n2", "n5"]})


def read(contents, suffix):
    """Give the data or, having checked that it is one of ours, the error."""
    pool = pa.default_memory_pool()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "nodes" + suffix)
        path.write_bytes(contents)
        arrow_peak = pool.max_memory()
        tracemalloc.start()
        try:
            return load_tables(path, EDGES, target="label")
        except ValueError as error:
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            assert frame.f_globals["__name__"].startswith("gnnauto."), repr(error)
            assert len(str(error)) < 2000
            return error
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak + pool.max_memory() - arrow_peak < MOST_BYTES


def assert_is_the_table(data):
    assert not isinstance(data, ValueError), data
    assert data.graph.ids.tolist() == NODES["id"].tolist()
    assert data.graph.features["size"].tolist() == NODES["size"].tolist()
    assert (data.y.tolist(), data.graph.n_edges) == (NODES["label"].tolist(), 3)


def as_bytes(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


SHEET = "xl/worksheets/sheet1.xml"
TEXT = NODES.to_csv(index=False).encode()
FILES = {
    ".csv": TEXT,
    ".csv.gz": gzip.compress(TEXT, mtime=0),
    ".csv.bz2": bz2.compress(TEXT),
    ".csv.zst": pa.compress(TEXT, "zstd", asbytes=True),
    ".parquet": as_bytes(NODES.to_parquet),
    ".xlsx": as_bytes(lambda stream: NODES.to_excel(stream, index=False)),
}


def rezipped(member, change):
    def write(stream):
        with zipfile.ZipFile(io.BytesIO(FILES[".xlsx"])) as old:
            parts = {name: old.read(name) for name in old.namelist()}
        parts[member] = change(parts.get(member, b""))
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as new:
            for name, contents in parts.items():
                new.writestr(name, contents)

    return as_bytes(write)


def spliced(contents, place, length, junk):
    start = int(place * len(contents))
    return contents[:start] + junk + contents[start + length :]


PLACES = st.integers(0, 999).map(lambda thousandths: thousandths / 1000)
MARKS = st.text("\"',;|\t\n\r #%\\\0é\ufeff0.-x", max_size=6)


@SEEDED
@given(
    notes=st.lists(MARKS, min_size=6, max_size=6),
    separator=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    blank_rows=st.lists(st.integers(0, 7), max_size=3),
    order=st.permutations(range(4)),
)
def test_a_well_formed_table_is_read_right(notes, separator, quoting, blank_rows, order):
    table = NODES.assign(note=[f"a{note}z" for note in notes]).iloc[:, order]
    rows = [table.columns, *table.to_numpy()]
    for place in blank_rows:
        rows.insert(place, [])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    assert_is_the_table(read(text.getvalue().encode(), ".csv"))


@SEEDED
@given(st.integers(1, 6), st.sampled_from([-2, -1, 1, 5]))
def test_a_ragged_row_is_refused(number, extra):
    rows = [line.split(",") for line in TEXT.decode().split()]
    rows[number] = (rows[number] + ["7"] * 5)[: 3 + extra]
    assert "cells, but most rows have 3" in str(
        read("\n".join(map(",".join, rows)).encode(), ".csv")
    )


@SEEDED
@given(st.lists(st.tuples(PLACES, st.integers(0, 9), MARKS.map(str.encode)), max_size=4))
def test_stray_marks_in_text(edits):
    contents = TEXT
    for edit in edits:
        contents = spliced(contents, *edit)
    data = read(contents, ".csv")
    if not isinstance(data, ValueError):
        assert data.graph.n_edges == 3


@SEEDED
@given(st.sampled_from([*FILES, ".tsv", ".xls", ".ods", ".xlsb"]), st.binary(max_size=300))
def test_junk_is_refused(suffix, junk):
    assert isinstance(read(junk, suffix), ValueError)


@SEEDED
@given(st.sampled_from(list(FILES)[1:]), PLACES)
def test_a_file_cut_short_is_refused(suffix, share):
    contents = FILES[suffix]
    assert isinstance(read(contents[: int(share * len(contents))], suffix), ValueError)


@SEEDED
@given(st.sampled_from(list(FILES)), PLACES, st.binary(min_size=1, max_size=4))
def test_damaged_bytes(suffix, place, junk):
    data = read(spliced(FILES[suffix], place, len(junk), junk), suffix)
    has_checksum = suffix in (".csv.gz", ".csv.bz2", ".xlsx")
    if has_checksum and not isinstance(data, ValueError):
        assert_is_the_table(data)


@SEEDED
@given(
    st.sampled_from([SHEET, "xl/workbook.xml", "xl/sharedStrings.xml"]),
    PLACES,
    st.integers(0, 30),
    st.sampled_from([b"", b"9999999", b"ZZZ", b"<", b'"', b"-1"]),
)
def test_damage_inside_a_workbook(member, place, length, junk):
    read(rezipped(member, lambda contents: spliced(contents, place, length, junk)), ".xlsx")


def test_a_huge_cell_is_read_or_refused():
    def with_note(size):
        return NODES.assign(note=["", "", "", "x" * size, "", ""]).to_csv(index=False).encode()

    assert_is_the_table(read(with_note(10**6), ".csv"))
    assert "limit" in str(read(with_note(10**7), ".csv"))


def far_cell(stream):
    book = openpyxl.load_workbook(io.BytesIO(FILES[".xlsx"]))
    book.active["XFD1048576"] = "stray"
    book.save(stream)


def far_row(sheet):
    return sheet.replace(b"</sheetData>", b'<row r="999999999"><c><v>1</v></c></row></sheetData>')


def one_text_many_times(stream):
    column = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["x" * 10**5])
    pq.write_table(pa.table({"id": column}), stream, store_schema=False)


def shared_text(stream):
    cells = b"".join(b'<row><c t="s"><v>0</v></c></row>' for _ in range(2000))
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("xl/sharedStrings.xml", b"<sst><si><t>%s</t></si></sst>" % (b"x" * 30_000))
        archive.writestr(SHEET, b"<sheetData>%s</sheetData>" % cells)


@pytest.mark.parametrize(
    ("suffix", "make", "message"),
    [
        (".csv.gz", lambda: FILES[".csv.gz"] + gzip.compress(b"a,1,x\n" * 10**5) * 300, "unpacks"),
        (".csv.bz2", lambda: bz2.compress(b"\0" * 10**6) * 2000, "unpacks"),
        (".xlsx", lambda: rezipped("xl/big.xml", lambda _: b" " * 2**23), "unpacks"),
        (".xlsx", lambda: as_bytes(far_cell), "column XFD and row 1,048,576"),
        (".xlsx", lambda: rezipped(SHEET, far_row), "row 999,999,999"),
        (".xlsx", lambda: as_bytes(shared_text), "unpacks"),
        (".parquet", lambda: as_bytes(pd.DataFrame({"id": [True] * 2**21}).to_parquet), "unpacks"),
        (".parquet", lambda: as_bytes(one_text_many_times), "unpacks"),
        (".csv", lambda: b"a," * 200_000 + b"a\n", "200,001 columns"),
        (".zip", lambda: FILES[".xlsx"], "unpack an archive first"),
    ],
)
def test_a_small_file_cannot_fill_the_memory(monkeypatch, suffix, make, message):
    monkeypatch.setattr(limits, "ALLOWANCE", 2**20)
    assert message in str(read(make(), suffix))


@pytest.mark.parametrize("separator", [" ", ", "])
def test_a_short_row_among_spaced_cells_is_refused(separator):
    rows = [["id", "size", "label"], *([f"n{n}", f"{n}.5", "01"[n % 2]] for n in range(30))]
    text = "\n".join(map(separator.join, [*rows, ["n30", "1"]]))
    assert "2 cells, but most rows have 3" in str(read(text.encode(), ".txt"))
