"""Reading columns of text as numbers. What could change a value is settled, or refused."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gnnauto.features import parsing
from gnnauto.features.table import loose_name
from gnnauto.graph.cells import units_differ, written_unit
from gnnauto.tables.layout import WHITESPACE
from gnnauto.tables.plain import SHOWS_MARK, matches, plain_columns
from gnnauto.tables.table import Table

# How a column was written: "text", "decimal", "unit", "percent", "unclear" or "day_first".
Style = dict[str, Any]

_SAMPLE_ROWS = 1000
# Two whole numbers, or one with a decimal comma. "3,05" and "3,4 kg" can only be the latter.
_PAIR = r"^\s*\d+,(0|[1-9]\d*)\s*$"


class Numbers:
    """Read one table's numbers, following the training file where this one does not tell."""

    def __init__(self, table: Table, decimal: str | None, trained: dict[str, Any]) -> None:
        self.table, self._decimal, self._trained = table, decimal, trained
        self.styles: dict[Hashable, Style] = {}
        # The cells that were read as missing, in the order met.
        self.gaps: dict[str, None] = {}

    def conventions(self) -> dict[str, Any]:
        """Give what a later file needs in order to be read alike, in plain values."""
        # Columns share equal styles, since a wide table's are copied often.
        alike: dict[tuple[Any, ...], Style] = {}
        styles = {str(n): alike.setdefault((*s.items(),), s) for n, s in self.styles.items()}
        marks = {style.get("decimal") for style in alike.values()} - {None}
        return {"separator": self.table.separator, "marks": sorted(marks), "columns": styles}

    def trained_style(self, name: Hashable) -> Style | None:
        """Give how the training file had a column; None if it did not have it."""
        styles = self._trained.get("columns", {})
        if not styles or str(name) in styles:
            return styles.get(str(name))
        return self._respelt_styles.get(loose_name(name))

    def read_plain(self, names: list[Hashable]) -> dict[Hashable, np.ndarray]:
        """Read, many at a time, the columns of bare numbers in which no two cells become one."""
        special = {"text", "unit", "percent"}
        names = [name for name in names if not special & (self.trained_style(name) or {}).keys()]
        found: dict[Hashable, np.ndarray] = {}
        for mark in (None, ".", ",") if self.table.n_rows else ():
            names = [name for name in names if name not in found]
            for name, numbers, is_clear in plain_columns(self.table, names, mark, self.gaps):
                style: Style | None = {} if mark is None else {"decimal": mark}
                if mark is not None and not is_clear:
                    style = self._settle(name, has_comma=mark == ",", is_mixed=True)
                if style is not None and style.get("decimal") == mark:
                    found[name], self.styles[name] = numbers, style
        return found

    def read(self, text: pd.Series) -> pd.Series:
        """Read cells with no gap marks among them. Those that are no such number give NaN."""
        style: Style = {}
        if mark := parsing.decimal_mark(text):
            style["decimal"] = mark
        numbers = parsing.parse_numbers(text, mark or ".")
        is_marked = text.str.contains(r"\d[.,]\d{3}").fillna(False).to_numpy(bool)
        if mark is None and (is_unclear := is_marked & numbers.notna().to_numpy()).any():
            example = text[is_unclear].iloc[0]
            is_mixed = bool(numbers[~is_marked].count())
            style = self._settle(text.name, "," in example, is_mixed) or {"unclear": True}
            if "decimal" not in style and numbers.count() == text.count():
                raise ValueError(
                    f"In {self.table.title}, column {text.name!r} holds numbers such as "
                    f"{example!r}, where the mark could be for decimals or thousands. Set decimal "
                    'to "." or ",", or write them with no separator of thousands.'
                )
            numbers = parsing.parse_numbers(text, style.get("decimal", "."))
        if text.str.contains(r"[^\d.,eE+-]").any():
            if unit := parsing.unit_of(text):
                style["unit"] = unit
            if text.str.contains("%").any():
                style["percent"] = True
        self.styles[text.name] = style
        if numbers.count() == text.count() and numbers.fillna(0).any():
            self._check_unit(text, style)
            if style.get("percent"):
                self._refuse_bare(text[numbers.fillna(0) != 0])
        return numbers

    def refuse_pairs(self, name: Hashable) -> None:
        """Refuse a column that was read as numbers, if its cells may as well be lists."""
        style = self.styles.get(name, {})
        if style.get("decimal") != "," or style.get("text") or self._has_decimal_commas:
            return
        cells = self.table[name][self.table[name].str.contains(r"\d[.,]")]
        if cells.str.match(_PAIR).all():
            raise ValueError(
                f"In {self.table.title}, column {name!r} holds cells such as {cells.iloc[0]!r}, "
                'which could be one number or a list of two. Set decimal to "," if they are '
                "numbers. Write a list as 3|4 or [3, 4]."
            )

    def _refuse_bare(self, cells: pd.Series) -> None:
        if len(bare := cells[~cells.str.contains("%")]):
            raise ValueError(
                f"In {self.table.title}, column {cells.name!r} holds percentages, but also "
                f"{bare.iloc[0]!r}, which could be one or not. Give every cell a %, or none."
            )

    def _settle(self, name: Hashable, has_comma: bool, is_mixed: bool) -> Style | None:
        """Find the mark of a column such as 1.234, 12.500. A mixed one also has some like 980."""
        if self._decimal is not None:
            return {"decimal": self._decimal}
        separator, shown = self.table.separator, self._marks_shown
        marks = self._trained.get("marks", [])
        trained = (self.trained_style(name) or {}).get("decimal")
        trained = trained or (marks[0] if len(marks) == 1 else None)
        # Saved again in another country's way, a later file no longer follows the training file.
        is_foreign = separator in (None, "," if trained == "," else ";")
        is_foreign &= separator != self._trained.get("separator")
        if trained and shown <= set(marks) and not is_foreign:
            return {"decimal": trained}
        if len(shown) == 1 and not (shown == {","} and separator == "," and not has_comma):
            return {"decimal": next(iter(shown))}
        is_usual = separator in (",", WHITESPACE, None) or (
            separator != ";" and not has_comma and not is_mixed
        )
        if is_usual and "," not in shown and trained != ",":
            return {"decimal": ".", "unclear": True}
        return None

    def _check_unit(self, text: pd.Series, style: Style) -> None:
        if (trained := self.trained_style(text.name)) is None:
            return
        if units_differ(trained, style):
            then = written_unit(trained)
            raise ValueError(
                f"In {self.table.title}, column {text.name!r} holds numbers such as "
                f"{text.dropna().iloc[0]!r}, but in training it had "
                f"{f'the unit {then!r}' if then else 'no unit'}. Convert them to match."
            )

    @cached_property
    def _sample(self) -> pa.Array:
        """Cells from all over the file."""
        names = [n for n, cells in self.table.columns.items() if not isinstance(cells, pd.Series)]
        return self.table.sample(names, _SAMPLE_ROWS).text(names).combine_chunks()

    @cached_property
    def _marks_shown(self) -> set[str]:
        """The decimal marks of the file's numbers that do tell."""
        return {mark for mark, shows in SHOWS_MARK.items() if matches(self._sample, shows).any()}

    @cached_property
    def _has_decimal_commas(self) -> bool:
        if self._decimal == "," or "," in self._trained.get("marks", []):
            return True
        is_number = matches(self._sample, SHOWS_MARK[","]) & ~matches(self._sample, _PAIR)
        return "." not in self._marks_shown and (self.table.separator == ";" or is_number.any())

    @cached_property
    def _respelt_styles(self) -> dict[str, Style]:
        return {loose_name(name): style for name, style in self._trained["columns"].items()}
