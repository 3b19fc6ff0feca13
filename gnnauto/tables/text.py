"""Reading delimited text: one file, or the parts in a folder. Cells stay text, as written."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gnnauto.features.parsing import TEXT
from gnnauto.graph.ids import examples
from gnnauto.tables import layout, limits
from gnnauto.tables.grids import Grid, text_table
from gnnauto.tables.limits import MAX_ROW_BYTES, RefusedError
from gnnauto.tables.table import OTHER_LAYOUT, Table, may_hold

_BOM = "\ufeff"
# How files begin that are no tables, and what to do about those that are read by their extension.
_OTHER_FORMATS = {
    r"%+MatrixMarket": "Matrix Market, so give it the extension .mtx.",
    r"(Creator .*\s+)?graph\s*\[": "GML, so give it the extension .gml.",
    r"\*(vertices|network)\s": "Pajek, so give it the extension .net.",
    r"<\?xml|<graphml|<gexf": "XML. Give GraphML the extension .graphml, and GEXF .gexf.",
    r"\{\s*\"|\[\s*[\[{]|(strict )?(di)?graph\b[^\n,]*\{|nodedef>|dl\s+n\s*=|p (sp|edge) \d": (
        f"JSON, DOT or another layout that is not read. {OTHER_LAYOUT}"
    ),
}
# A row as R writes it: each cell is in quotes, or a number, a truth value or NA.
_QUOTED_CELL = re.compile(r'"[^"]*"')
_BARE_CELLS = re.compile(r"(?:NA|NaN|Inf|TRUE|FALSE|[\d\s.,;:|e+-])*")


class TextFile(Grid):
    separator: str

    def __init__(self, path: Path, role: str, encoding: str, allow_spaces: bool) -> None:
        self._source: Path | pa.Buffer = path
        self._encoding = encoding
        self._first_lines: set[bytes] = set()
        if path.is_dir():
            self._join_parts(path)
        elif path.suffix.lower() in limits.COMPRESSIONS:
            (self._source,) = limits.unpack(path)

        head, body = self._read_first_lines(path.name)
        _refuse_other_formats("".join([*head[:1], *body[:3]]), path.name, role)
        n_comments = layout.count_comments(head, body, allow_spaces)
        self._n_bytes_above += len("".join(head[:n_comments]).encode())
        self._lines = [*head[n_comments:], *body][: layout.SAMPLE_ROWS]
        self.separator = layout.find_separator(self._lines, allow_spaces)
        rows, self._starts = layout.split_lines(self._lines, self.separator)
        super().__init__(path.name, role, rows)
        self.comments = [line.strip() for line in head[: n_comments + 1] if line.strip()]

    def read(self, hints: layout.Hints) -> Table:
        table = super().read(hints)
        if table.has_header and len(self._first_lines) > 1:
            raise RefusedError(f"The parts of {self.title} do not all have the same header.")
        return table

    def _open(self) -> pa.NativeFile:
        stream = pa.input_stream(self._source, None)
        return pa.transcoding_input_stream(stream, self._encoding, "utf-8")

    def _join_parts(self, folder: Path) -> None:
        texts = [str(part, self._encoding).removeprefix(_BOM) for part in limits.unpack(folder)]
        parts = [text.rstrip("\r\n").encode() + b"\n" for text in texts if text.strip()]
        self._first_lines = {part[: part.index(b"\n")].strip() for part in parts}
        self._source, self._encoding = pa.py_buffer(b"".join(parts)), "utf-8"

    def _read_first_lines(self, title: str) -> tuple[list[str], list[str]]:
        """Give all the opening lines that may be comments, and some of those that follow."""
        self._n_bytes_above = 0

        def lines(stream: io.TextIOWrapper) -> Iterator[str]:
            while line := stream.readline(MAX_ROW_BYTES + 2):
                if len(line.rstrip("\r\n")) > MAX_ROW_BYTES:
                    raise limits.row_too_long(title)
                yield line

        head: list[str] = []
        body = []
        with io.TextIOWrapper(self._open(), "utf-8", newline="") as stream:
            for line in lines(stream):
                if not head and line.startswith(_BOM):
                    line, self._n_bytes_above = line[1:], len(_BOM.encode())
                if line.strip() and not line.lstrip().startswith(("#", "%")):
                    body.append(line)
                    break
                head.append(line)
            size = 0
            for line in islice(lines(stream), layout.SAMPLE_ROWS):
                body.append(line)
                if (size := size + len(line)) > MAX_ROW_BYTES:
                    break
        n_bytes = len("".join(head + body).encode())
        self._is_all_seen = n_bytes <= MAX_ROW_BYTES and len(head + body) < layout.SAMPLE_ROWS
        if body and 3 * body[0].count("\0") > len(body[0]):
            raise UnicodeError("It has a zero byte beside each character, as UTF-16 has.")
        return head, body

    def _quotes_text(self) -> bool:
        lines = self._lines[:20]
        if not lines[0].startswith('"') or not any('"' in line for line in lines[1:]):
            return False
        return all(_BARE_CELLS.fullmatch(_QUOTED_CELL.sub("", line)) for line in lines)

    def _read_from(self, start: int) -> pa.Table:
        first_line = self._starts[start]
        body = [line for line in self._lines[first_line:] if not layout.is_remark(line)][:20]
        if not body and self._is_all_seen:
            return text_table([()] * self.width)
        spaced = self.separator + " "
        is_spaced = self.separator == layout.WHITESPACE or (
            self.width > 1 and all(line.count(spaced) >= max(1, self.width - 2) for line in body)
        )
        with self._open() as stream:
            stream.read(self._n_bytes_above + len("".join(self._lines[:first_line]).encode()))
            table = self._read_padded(stream) if is_spaced else self._read_with_arrow(stream)
        if not self._is_all_seen:
            limits.check_rows(table, self.title)
        self._refuse_stray_quotes(table, is_spaced)
        return table

    def _read_padded(self, stream: pa.NativeFile) -> pa.Table:
        """Read cells with spaces before them, which Arrow would keep, quotes and all."""
        text = stream.read()
        if self.separator == layout.WHITESPACE and (b"# " in text or b"% " in text):
            text = re.sub(rb"(?m)^[#%] .*", b"", text)
        frame = pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if self.separator == layout.WHITESPACE else self.separator,
            header=None,
            dtype=TEXT,
            na_filter=False,
            skipinitialspace=True,
        )
        if frame.shape[1] != self.width:
            raise self._ragged(frame.iloc[0].tolist(), frame.shape[1])
        if (frame.iloc[:, -1] == "").any():  # pandas fills up a short row without a word
            lines = [line.decode() for line in text.splitlines(keepends=True)]
            for row in layout.split_lines(lines, self.separator)[0]:
                if len(row) < self.width and not layout.is_remark("".join(row)):
                    raise self._ragged(row, len(row))
        if self._quotes_text() and b'"NA"' not in text:
            frame = frame.replace("NA", "")
        return text_table([column for _, column in frame.items()])

    def _read_with_arrow(self, stream: pa.NativeFile) -> pa.Table:
        misfits = []

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            if layout.is_remark(row.text):
                return "skip"
            misfits.append(row)
            return "error"

        names = [str(position) for position in range(self.width)]
        quotes_text = self._quotes_text()
        try:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_ROW_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_misfit,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=["NA"],
                    strings_can_be_null=quotes_text,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if misfits:
                raise self._ragged(misfits[0].text, misfits[0].actual_columns) from None
            if "straddl" in str(error):
                raise limits.row_too_long(self.title) from None
            raise
        if not quotes_text:
            return table
        return pa.table([c.fill_null("") if c.null_count else c for c in table.columns], names)

    def _refuse_stray_quotes(self, table: pa.Table, is_spaced: bool) -> None:
        """Find a cell that has swallowed the rows after it, up to another quote or the end."""
        cells = [
            cell
            for cell in table.column(table.num_columns - 1)[-1:].to_pylist()
            if cell.endswith(("\n", "\r")) and self.separator in cell
        ]
        spans = np.zeros(table.num_rows, bool)
        # With all of a short file in view, one look shows whether it has any quote.
        has_quotes = not self._is_all_seen or any('"' in line for line in self._lines)
        for column in table.columns if has_quotes else ():
            if may_hold(column, "\n") or may_hold(column, "\r"):
                has_break = pc.match_substring_regex(column, "[\r\n]").to_numpy()
                spans |= has_break & pc.match_substring(column, self.separator).to_numpy()
        if spans.any():
            whole = table[:1000].filter(~spans[:1000])
            shapes = [layout.only_shape(column.to_pylist()) for column in whole.columns]
            for row in zip(*(c.filter(spans).to_pylist() for c in table.columns), strict=True):
                if self._reads_as_several(row, shapes, is_spaced):
                    cells.append(max(row, key=lambda cell: len(cell.splitlines())))
                    break
        if cells:
            raise RefusedError(
                f"{self.title} has a quote that is never closed on its own line, before "
                f"{examples(cells[-1:])}, so it swallows the rows that follow. Remove it, or put "
                "the cell in quotes and double those inside. If it is one cell, give a DataFrame."
            )

    def _reads_as_several(
        self, row: tuple[str, ...], shapes: list[str | None], is_spaced: bool
    ) -> bool:
        """Say whether a row's lines would each be a row too, were its quotes ordinary text."""
        cells = [c if re.search("[\r\n]", c) else c.replace(self.separator, "_") for c in row]
        at = None if self.separator == layout.WHITESPACE else self.separator
        lines = [line.split(at) for line in self.separator.join(cells).splitlines()]
        # In prose, a space follows the comma. But prose does not fit two columns of numbers.
        may_be_prose = not is_spaced and sum(map(bool, shapes)) < 2
        fitting = [
            all(
                shape is None or not cell or layout.shape_of(cell.strip(' "')) == shape
                for cell, shape in zip(line, shapes, strict=True)
            )
            for line in lines[1:]
            if len(line) == self.width and not (may_be_prose and any(c[:1] == " " for c in line))
        ]
        n_filled = sum(map(any, lines[1:]))
        return len(lines[0]) >= self.width and sum(fitting) >= max(1, n_filled / 2)


def _refuse_other_formats(start: str, title: str, role: str) -> None:
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, start.lstrip()[:1000], re.IGNORECASE):
            raise RefusedError(f"{title} is no table, but {what.format(role=role)}")
