"""Rows of cells, in a text file or a sheet, in which the header has yet to be found."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from gnnauto.features.table import loose_name
from gnnauto.graph.ids import examples
from gnnauto.tables import layout, limits
from gnnauto.tables.frames import distinct_names
from gnnauto.tables.limits import RefusedError
from gnnauto.tables.table import OTHER_LAYOUT, Table


class Grid(ABC):
    """`rows` has the first rows of a text file, or all those of a sheet."""

    separator: str | None = None

    def __init__(self, title: str, role: str, rows: layout.Rows) -> None:
        self.title, self.role, self.rows = title, role, rows
        # The comments that open the file. The last is also the first of the rows.
        self.comments: list[str] = []
        if not any(map(any, rows)):
            raise RefusedError(f"{title} is empty.")
        self.width = layout.usual_width(rows[: layout.SAMPLE_ROWS])[0]
        limits.check_width(self.width, title)

    @abstractmethod
    def _read_from(self, start: int) -> pa.Table:
        """Give the cells from one of `rows` on, as text."""

    def _quotes_text(self) -> bool:
        """Say whether all text is in quotes, so that a bare NA is R's missing value."""
        return False

    def read(self, hints: layout.Hints) -> Table:
        rows = self.rows[: layout.SAMPLE_ROWS]
        header: int | None
        if self.separator and layout.has_row_names(rows, hints, self._quotes_text()):
            rows, header, start = [["", *rows[0]], *rows[1:]], 0, 1
        else:
            header, start = layout.find_header(rows, hints)
        above = self._texts_above(start if header is None else header, header is not None)
        cells = self._read_from(start)

        headings, columns = [""] * self.width if header is None else rows[header], cells.columns
        while len(headings) > 1 and not headings[-1] and _is_empty(columns[-1]):
            headings, columns = headings[:-1], columns[:-1]
        columns = _without_filler_rows(columns, headings)
        names: list[Hashable] = [name or f"column_{at}" for at, name in enumerate(headings)]
        names = distinct_names(names, self.title, self.role)
        skipped = f"Skipped above the table in {self.title}: {examples(above, 3)}."
        return Table(
            dict(zip(names, columns, strict=True)),
            len(columns[0]),
            self.title,
            is_text=True,
            separator=self.separator,
            has_header=header is not None,
            has_nulls=self._quotes_text(),
            unnamed={name for name, given in zip(names, headings, strict=True) if not given},
            comments=self.comments,
            notes=[skipped] if above else [],
        )

    def _texts_above(self, n_rows: int, has_header: bool) -> list[str]:
        above = [row for row in self.rows[:n_rows] if any(row)]
        texts = [" ".join(filter(None, row)) for row in above]
        # Several cells right above a table with no header are a header or a row gone wrong.
        if above and not has_header and self.rows[n_rows - 1] is above[-1]:
            count = len(above[-1])
            if 1 < count != self.width and not layout.is_remark(texts[-1]):
                if count + 1 == self.width:
                    raise RefusedError(
                        f"In {self.title}, the row {examples(texts[-1:])} has {count} cells, but "
                        f"most rows have {self.width}. Give every column a heading, also that of "
                        "any row names, as R does with col.names=NA."
                    )
                raise self._ragged(texts[-1], count)
        return [*self.comments[:-1], *texts]

    def _ragged(self, row: Any, count: int) -> RefusedError:
        lists = f" A row of neighbours for each node is a layout that is not read. {OTHER_LAYOUT}"
        return RefusedError(
            f"In {self.title}, the row {examples([row])} has {count} cells, but most rows have "
            f"{self.width}. Give each row a cell for every column, and put quotes around a cell "
            f"that holds {self.separator!r}, with those inside it doubled."
            + lists.format(role="edge")
            * (self.role == "edge")
        )


class Sheet(Grid):
    """The visible sheet named "nodes" or "edges", or else the first that holds a table."""

    def __init__(self, path: Path, role: str, must_be_named: bool) -> None:
        limits.check_workbook(path)
        with CalamineWorkbook.from_path(path) as workbook:
            about = workbook.sheets_metadata
            names = [sheet.name for sheet in about if sheet.visible == SheetVisibleEnum.Visible]
            named = [name for name in names if loose_name(name) in (role, role + "s")]
            if not named and (must_be_named or not names):
                raise RefusedError(f"{path.name} has no visible sheet named '{role}s'.")
            sheets = (
                workbook.get_sheet_by_name(n, load_merged_cells=False) for n in named or names
            )
            sheet = first = next(sheets)
            if min(first.height, first.width) < 2:
                sheet = next(
                    (other for other in sheets if min(other.height, other.width) > 1), first
                )
            rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python()]
        super().__init__(path.name + f", sheet {sheet.name!r}" * (len(about) > 1), role, rows)

    def _read_from(self, start: int) -> pa.Table:
        columns = list(zip(*self.rows[start:], strict=True)) or [()] * self.width
        return text_table(columns)


def text_table(columns: list[Any]) -> pa.Table:
    return pa.table(
        {str(at): pa.array(cells, pa.large_string()) for at, cells in enumerate(columns)}
    )


def _cell_text(cell: Any) -> str:
    """Write a spreadsheet's cell, where every number is a float, as a CSV file would have it."""
    if isinstance(cell, float) and abs(cell) >= 2**53:
        return f"{cell:.16E}"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_empty(column: pa.ChunkedArray) -> bool:
    return pc.all(pc.equal(column, ""), min_count=0).as_py()


def _without_filler_rows(columns: list[pa.ChunkedArray], headings: list[str]) -> list[Any]:
    """Drop empty rows, and the repeats of the header that joining files leaves."""
    is_suspect = pc.or_(pc.equal(columns[0], ""), pc.equal(columns[0], headings[0] or " "))
    if not pc.any(is_suspect).as_py():
        return columns
    is_blank = is_header = pc.filter(is_suspect, is_suspect)
    for column, heading in zip(columns, headings, strict=True):
        cells = pc.utf8_trim_whitespace(column.filter(is_suspect))
        is_blank = pc.and_(is_blank, pc.equal(cells, ""))
        is_header = pc.and_(is_header, pc.equal(cells, heading))
    suspects = is_suspect.combine_chunks()
    is_filler = pc.replace_with_mask(
        suspects, suspects, pc.or_(is_blank, is_header).combine_chunks()
    )
    kept = pc.invert(is_filler)
    return [column.filter(kept) for column in columns]
