"""Matching the ends of the edges with the ids of the nodes."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnnauto.features.parsing import TEXT, as_text
from gnnauto.graph import Graph
from gnnauto.graph.ids import UNKNOWN, IdIndex, UnmatchedIdError, examples, id_series, whole_number
from gnnauto.tables.table import OTHER_LAYOUT, Table, may_hold

UNKNOWN_NODES = ("error", "add", "drop")

_NO_END = (
    "\\N",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NULL",
    "null",
    "None",
    "<NA>",
    "-",
    "?",
)
_EXPONENT = r"^-?\d(\.\d+)?[eE]\+\d\d$"


@dataclass(frozen=True)
class GraphParts:
    """The columns that make a graph: a row for each node, and one for each edge."""

    ids: pd.Series
    features: pd.DataFrame
    ends: pd.DataFrame
    weights: np.ndarray | None
    edge_features: pd.DataFrame | None
    directed: bool

    def graph(self) -> Graph:
        return Graph(
            self.features,
            edges=self.ends,
            ids=self.ids,
            weights=self.weights,
            edge_features=self.edge_features,
            directed=self.directed,
        )

    def with_edges(self, rows: np.ndarray) -> "GraphParts":
        """Keep the edges at these positions, which may repeat."""
        return replace(
            self,
            ends=self.ends.iloc[rows].reset_index(drop=True),
            weights=None if self.weights is None else self.weights[rows],
            edge_features=None
            if self.edge_features is None
            else self.edge_features.iloc[rows].reset_index(drop=True),
        )

    def with_reverses(self, rows: np.ndarray) -> "GraphParts":
        """Let the edges at these positions go the other way too."""
        parts = self.with_edges(np.concatenate([np.arange(len(self.ends)), rows]))
        reverses = self.ends.iloc[rows, ::-1].set_axis(self.ends.columns, axis=1)
        return replace(parts, ends=pd.concat([self.ends, reverses], ignore_index=True))

    def with_nodes(self, ids: pd.Series) -> "GraphParts":
        """Add nodes whose features are all missing."""
        ids = pd.concat([self.ids, ids], ignore_index=True)
        # Plain booleans cannot be missing.
        truths = [name for name, dtype in self.features.dtypes.items() if dtype == np.bool_]
        features = self.features.astype(dict.fromkeys(truths, "boolean"))
        features.attrs = self.features.attrs
        return replace(self, ids=ids, features=features.reindex(ids.index))


def exact_exponents(text: Any) -> Any:
    """Write out whole numbers such as 1e+05, as R and numpy.savetxt write ids."""
    if not may_hold(pa.chunked_array(getattr(text, "chunks", [text]), text.type), "+"):
        return text
    numbers = pc.if_else(pc.match_substring_regex(text, _EXPONENT), text, None).cast(pa.float64())
    is_exact = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return pc.coalesce(pc.if_else(is_exact, numbers, None).cast(pa.int64()).cast(text.type), text)


def id_cells(table: Table, name: Hashable) -> pd.Series:
    """Give a column of ids, none of which has been rounded."""
    column = table[name]
    if isinstance(table.columns[name], pd.Series) or not may_hold(table.columns[name], "+"):
        return column
    written = column[column.str.match(_EXPONENT)].drop_duplicates()
    digits = written.str.replace(r"[eE].*|\D", "", regex=True).str.len()
    size = written.astype(float).abs()
    # R uses an exponent only where that is shorter, and then loses nothing.
    is_short = (size >= 10.0 ** written.str.len()) & (size < 1e11)
    if len(rounded := written[(size >= 2**53) | ((size >= 10.0**digits) & ~is_short)]):
        raise ValueError(
            f"In {table.title}, column {name!r} holds ids that were rounded as floats, such as "
            f"{examples(rounded, 3)}. Export the ids again as text."
        )
    return pd.Series(pd.array(exact_exponents(table.columns[name]), TEXT), name=name)


def node_ids(table: Table, name: Hashable) -> pd.Series:
    """Give the column of the nodes' ids, with one in every row."""
    column = id_cells(table, name)
    blank = column.isna()
    if not blank.any() and column.dtype.kind == "O":
        blank = column.isin(["", "\\N"])
    if blank.any():
        row = [table[other].iloc[blank.argmax()] for other in table.names[:9]]
        raise ValueError(
            f"In {table.title}, {blank.sum():,} of the rows have no id in column {name!r}, such as "
            f"[{examples(row, 8)}]. Fill in the id, or remove the row."
        )
    return column


def matrix_ends(ends: pd.DataFrame, ids: pd.Series, edges: Table) -> pd.DataFrame:
    """Turn the rows and columns of a matrix, counted from 1, into the ids of the node table."""
    numbers = pd.Series([whole_number(one) for one in ids.tolist()], dtype=float)
    if numbers.between(1, edges.matrix_size).all():
        return ends
    if numbers.between(0, edges.matrix_size - 1).all():  # type: ignore[operator]
        edges.notes.append(f"Row 1 of {edges.title} is the node with id 0, and so on.")
        return ends - 1
    if len(ids) != edges.matrix_size:
        raise ValueError(
            f"{edges.title} has {edges.matrix_size:,} rows, but the node table has {len(ids):,}, "
            "and its ids are not the numbers of those rows. Give it a row for each, in their order."
        )
    edges.notes.append(f"The rows of {edges.title} are those of the node table, in order.")
    return pd.DataFrame({name: ids.array.take(end.to_numpy() - 1) for name, end in ends.items()})


def build_graph(parts: GraphParts, unknown_nodes: str, notes: list[str]) -> Graph:
    """Make the graph. The nodes of the table come first, then any that were added."""
    if not any(column.hasnans for _, column in parts.ends.items()):
        try:
            return parts.graph()
        except UnmatchedIdError:
            pass
    index = IdIndex(parts.ids)
    ends, unknown = zip(*(_find(end, index) for _, end in parts.ends.items()), strict=True)
    parts = replace(parts, ends=pd.concat(ends, axis=1))
    blank = [mask.copy() for mask in unknown]
    for end, mask in zip(ends, blank, strict=True):
        mask[mask.copy()] = _is_blank(end[mask])
    strangers = pd.concat([end[mask] for end, mask in zip(ends, unknown, strict=True)])
    _refuse_lists(strangers, index)
    if empty := [end.name for end, mask in zip(ends, blank, strict=True) if mask.all()]:
        raise ValueError(f"The edge column {empty[0]!r} is blank in every row. Check edge_columns.")
    if unknown_nodes != "error" and np.all(unknown):
        raise UnmatchedIdError(
            f"No edge names any node: the edges have {examples(strangers.unique())}, and the nodes "
            f"{examples(parts.ids)}. Check id_column and edge_columns."
        )
    dropped = np.logical_or(*(blank if unknown_nodes == "add" else unknown))
    if unknown_nodes == "error" and dropped.any():
        raise UnmatchedIdError(
            f"In {dropped.sum():,} of the {len(dropped):,} edges the id is unknown: "
            f"{examples(strangers.unique())}. The node table's ids are {examples(parts.ids, 3)}. "
            'Set unknown_nodes to "add" to make them nodes with no features or label, or to '
            '"drop" to leave those edges out.'
        )
    if dropped.any():
        culprits = strangers[_is_blank(strangers)] if unknown_nodes == "add" else strangers
        notes.append(
            f"Dropped {dropped.sum():,} of the {len(dropped):,} edges, with an end that is blank "
            f"or no node's id: {examples(culprits.unique())}."
        )
        parts = parts.with_edges(np.flatnonzero(~dropped))
    kept = pd.concat([end[mask & ~dropped] for end, mask in zip(ends, unknown, strict=True)])
    if len(new := _new_ids(kept, parts.ids)):
        notes.append(f"Added {len(new):,} nodes that only the edges name: {examples(new)}.")
        parts = parts.with_nodes(new)
    return parts.graph()


def _find(end: pd.Series, index: IdIndex) -> tuple[pd.Series, np.ndarray]:
    """Give the column with stray spaces forgiven, and the mask of the cells that match no node."""
    end = end.reset_index(drop=True)
    unknown = end.isna().to_numpy(copy=True)
    unknown[~unknown] = index.find(id_series(end[~unknown], "edge ends")) == UNKNOWN
    if not unknown.any() or not isinstance(end.dtype, pd.StringDtype):
        return end, unknown
    tidy = as_text(end[unknown], "NFC").dropna()
    if index.values.dtype == object:
        written = pd.Series(index.values, as_text(pd.Series(index.values), "NFC"))
        tidy = tidy.map(written[~written.index.duplicated(keep=False)]).fillna(tidy).astype(TEXT)
    end = end.copy()
    end[tidy.index] = tidy
    unknown[tidy.index] = index.find(tidy) == UNKNOWN
    return end, unknown


def _refuse_lists(strangers: pd.Series, index: IdIndex) -> None:
    """Refuse cells such as "2;3;4", which must be neither added as nodes nor dropped."""
    cells = [cell for cell in strangers.iloc[:100].tolist() if isinstance(cell, str)]
    lists = [re.findall(r"[^\s,;|\[\](){}'\"]+", cell) for cell in cells]
    are_known = [
        (len(ids) > 1 or cell.startswith("["))
        and (index.find(pd.Series(ids, dtype=TEXT)) >= 0).all()
        for cell, ids in zip(cells, lists, strict=True)
    ]
    if sum(are_known) > len(cells) / 2:
        raise ValueError(
            f"The edges hold lists of ids, such as {examples(compress(cells, are_known), 1)}, a "
            f"layout that is not read. {OTHER_LAYOUT.format(role='edge')}"
        )


def _is_blank(end: pd.Series) -> np.ndarray:
    text = as_text(end)
    return (text.isna() | text.isin(_NO_END)).to_numpy(bool)


def _new_ids(strangers: pd.Series, ids: pd.Series) -> pd.Series:
    """Give each id once, written as the node table's are. "12.0" is the node 12."""
    distinct = strangers.drop_duplicates().tolist()
    are_numbers = id_series(ids, "node ids").dtype.kind in "iu"

    def written(one: Any) -> Any:
        number = whole_number(one)
        if number is None or (isinstance(one, str) and not are_numbers and one.isdigit()):
            return one
        return number if are_numbers else str(number)

    return pd.Series(sorted(set(map(written, distinct)), key=lambda one: (len(str(one)), str(one))))
