"""Finding the table in the first rows of a file: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from gnnauto.features.table import loose_name

Rows = list[list[str]]

# A title, export details and a header must fit in this many rows.
MAX_ROWS_ABOVE = 30
SAMPLE_ROWS = 200
WHITESPACE = " "

_SEPARATORS = ("\t", ";", "|", ",")
_COMMENT_MARKS = ("#", "%", "```")
_COLUMNS_COMPARED = 20
_USUAL_HEADINGS = {"id", "node", "node id", "source", "target", "src", "dst", "from", "to"}
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Hints:
    """What is known about a table before it is read."""

    # Column names that the caller gave.
    names: Collection[str] = ()
    # Picks out the cells that the other table also holds.
    shared: Callable[[set[str]], set[str]] = lambda cells: set()
    # How many votes for a row being data such a cell casts.
    shared_votes: int = 1


def is_remark(line: str) -> bool:
    """Say whether a line that does not fit the table is blank or a comment."""
    return not line.strip(' \t\r\n,;|"') or line.lstrip().startswith(_COMMENT_MARKS)


def split_lines(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """Give the rows, and the line that each starts on."""
    if separator == WHITESPACE:
        lines = [line.replace("\t", " ").strip() for line in lines]
        lines = ["" if line.startswith(("# ", "% ")) else line for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except csv.Error:  # A cell too long for this module; the rows before it are enough.
        pass
    return rows, starts


def usual_width(rows: Rows) -> tuple[int, float]:
    """Give the commonest number of cells in a row, and the share of rows that have it."""
    filled = [row for row in rows if any(row)]
    widths = Counter(
        len(row) for row in [r for r in filled if not is_remark(r[0] or "x")] or filled
    )
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def find_separator(lines: list[str], allow_spaces: bool) -> str:
    """Choose the separator that cuts the most lines into the same number of cells."""
    # R's write.table separates by spaces, and its quoted cells may hold any of the others.
    if lines and re.match(r'"[^",;|\t]*" "[^",;|\t]', lines[0]):
        return WHITESPACE
    shares = {}
    for separator in _SEPARATORS:
        width, share = usual_width(split_lines(lines, separator)[0])
        if width > 1:
            shares[separator] = share
    if shares:
        return max(shares, key=shares.__getitem__)
    rows = split_lines(lines, WHITESPACE)[0]
    width, share = usual_width(rows[1:] if _lacks_first_heading(rows) else rows)
    return WHITESPACE if allow_spaces and width > 1 and share > 0.9 else ","


def find_header(rows: Rows, hints: Hints) -> tuple[int | None, int]:
    """Give the header's row, None if there is none, and the first row of data."""
    width = usual_width(rows)[0]
    top = rows[:MAX_ROWS_ABOVE]
    names = {loose_name(name) for name in hints.names}
    for number, row in enumerate(top):
        if names and len(row) == width and names <= set(map(loose_name, row)):
            return number, number + 1

    columns = sorted({*range(width)[:_COLUMNS_COMPARED], *range(width)[-_COLUMNS_COMPARED:]})
    fitting = [number for number, row in enumerate(top) if len(row) == width and any(row)]
    shared = hints.shared({top[number][column] for number in fitting for column in columns})
    first_data = len(top)
    for number in fitting:
        below = [row for row in rows[number + 1 :] if len(row) == width][-100:]
        votes = sum(_vote(top[number][c], [row[c] for row in below]) for c in columns)
        votes += hints.shared_votes * sum(top[number][column] in shared for column in columns)
        if votes > 0 and not _has_usual_headings(top[number], shared):
            first_data = number
            break

    # The header is the fullest row of the last block above the data. pandas leaves its first
    # cell blank.
    fullest = max((sum(map(bool, row[1:])) + 1 for row in rows if len(row) == width), default=0)
    header, most, after_gap = None, 0, False
    for number, row in enumerate(top[:first_data]):
        is_break = not any(row) or (
            header is not None and top[header][0].startswith(_COMMENT_MARKS)
        )
        after_gap |= is_break and first_data < len(top)
        count = sum(map(bool, row[1:])) + 1
        if number in fitting and count > fullest / 2 and (after_gap or count > most):
            header, most, after_gap = number, count, False
    if header is None:
        return None, first_data if first_data < len(top) else min(fitting, default=0)
    return header, header + 1


def has_row_names(rows: Rows, hints: Hints, is_quoted: bool) -> bool:
    """Recognise R's write.table, whose header has no cell above the row names."""
    if not _lacks_first_heading(rows):
        return False
    header, body = rows[0], [row for row in rows[1:] if len(row) > len(rows[0])]
    if len({row[0] for row in body}) < len(body) or not any(row[-1] for row in body):
        return False
    if hints.names and {*map(loose_name, hints.names)} <= {*map(loose_name, header)}:
        return is_quoted or loose_name(header[0]) not in ("id", "node", "node id")
    return is_quoted and find_header(rows[1:], hints) == (None, 0)


def count_comments(head: list[str], body: list[str], allow_spaces: bool) -> int:
    """Count the opening comments, but for the last, which may be the header.

    Lines that fit the table, such as "#python,#code", are its rows and not comments.
    """
    if not body:
        return 0
    separator = find_separator(body, allow_spaces)
    width = usual_width(split_lines(body, separator)[0])[0]
    for number in reversed(range(len(head))):
        if head[number].strip():
            cells = split_lines([head[number]], separator)[0] or [[]]
            if len(cells[0]) != width or re.match(r"[#%]+\s", head[number]):
                return number
    return 0


def shape_of(cell: str) -> str:
    """Give what "n12" and "n7" have in common, and what all numbers have."""
    return "0" if _NUMBER.fullmatch(cell) else re.sub(r"\d+", "0", cell)


def only_shape(cells: list[str]) -> str | None:
    """Give the shape of a column of numbers, dates or numbered ids; else None."""
    shapes = {shape_of(cell.strip()) for cell in cells if cell}
    return shape if len(shapes) == 1 and "0" in (shape := shapes.pop()) else None


def _lacks_first_heading(rows: Rows) -> bool:
    return len(rows) > 1 and any(rows[0]) and len(rows[0]) + 1 == len(rows[1])


def _vote(cell: str, column: list[str]) -> int:
    """Give 1 if a cell is like those below it, -1 if it stands out from them, else 0."""
    shapes = Counter(shape_of(other) for other in column if other)
    if not cell:
        return 0
    if not shapes:
        return int(shape_of(cell) == "0")
    if shape_of(cell) in shapes:
        return 1
    return -1 if shapes.most_common(1)[0][1] >= max(2, 0.8 * shapes.total()) else 0


def _has_usual_headings(row: list[str], shared: set[str]) -> bool:
    """Recognise headers that hold numbers, as in "id,2023,2024", or words that are also ids."""
    headings = [loose_name(cell) for cell in row]
    if headings[:2] == ["source", "target"] or headings[:3] == ["", "0", "1"]:
        return True
    counts_up = len(row) > 3 and row[1:4] == ["0", "1", "2"] and not _NUMBER.fullmatch(row[0])
    return (headings[0] in _USUAL_HEADINGS or counts_up) and row[0] not in shared
