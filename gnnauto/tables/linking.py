"""Reading the two tables, each with what the other tells of it, and settling each column's part."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_list_like

from gnnauto.graph.ids import examples, id_series, whole_number
from gnnauto.tables import edge_checks, roles
from gnnauto.tables.ends import id_cells, node_ids
from gnnauto.tables.graph_files import ENDS
from gnnauto.tables.layout import MAX_ROWS_ABOVE, SAMPLE_ROWS, Hints, only_shape
from gnnauto.tables.names import are_headings, is_named_id
from gnnauto.tables.reading import Source
from gnnauto.tables.table import INDEX, OTHER_LAYOUT, Table

_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Link:
    """Both tables, and the names that the options for columns came to."""

    nodes: Table
    id_name: Hashable
    targets: list[Hashable]
    has_several_targets: bool
    features: list[Hashable]
    split: list[Hashable]
    edges: Table
    ends: list[Hashable]
    weight: Hashable | None
    edge_features: list[Hashable]


def listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return list(values) if is_list_like(values) else [values]


def link_tables(
    nodes: Any,
    edges: Any,
    *,
    encoding: str,
    adds_nodes: bool,
    target: Any,
    id_column: Any,
    feature_columns: Any,
    split_column: Any,
    edge_columns: Any,
    weight_column: Any,
    edge_feature_columns: Any,
) -> Link:
    """Take the options as `load_tables` does."""
    if edge_columns is not None and (isinstance(edge_columns, str | int) or len(edge_columns) != 2):
        raise ValueError(f"edge_columns must be a (source, target) pair, not {edge_columns!r}.")
    node_source = Source(nodes, "node", encoding)
    edge_source = node_source.edges() if edges is None else Source(edges, "edge", encoding)

    given = [*listed(target), id_column, *listed(feature_columns), *listed(split_column)]
    nodes = _read_nodes(node_source, edge_source, given)
    has_several = is_list_like(target) and not (isinstance(target, tuple) and target in nodes.names)
    if has_several and not listed(target):
        raise ValueError("target is an empty list. If there are no labels, pass target=None.")
    targets = _resolve(nodes, target if has_several or target is None else [target], "target")
    features = _resolve(nodes, feature_columns, "feature_columns")
    split = _resolve(nodes, split_column, "split_column")
    if node_source.is_graph and edge_source.is_graph:
        id_column = 0 if id_column is None else id_column
        edge_columns = ENDS if edge_columns is None else edge_columns
    id_name = None if id_column is None else roles.id_column_given(nodes, id_column)
    candidates = roles.id_candidates(nodes, targets) if id_name is None else [id_name]
    if both := [name for name in targets if name in [*candidates, *features, *split]]:
        raise ValueError(f"The target {both[0]!r} cannot also be the ids, a feature or the split.")
    if both := [name for name in split if name in features]:
        raise ValueError(f"The split column {both[0]!r} cannot also be a feature.")

    given = [weight_column, *listed(edge_columns), *listed(edge_feature_columns)]
    edges = _read_edges(edge_source, _ids_met(nodes, candidates, edge_source), given, adds_nodes)
    edge_checks.refuse_matrix(edges)
    weight = None if weight_column is None else edges.column(weight_column, "weight_column")
    edge_features = _resolve(edges, edge_feature_columns, "edge_feature_columns")
    if edge_columns is None:
        edge_checks.refuse_counts(nodes, edges)
        ends = roles.possible_ends(edges, [weight, *edge_features])
    else:
        ends = [edges.column(column, "edge_columns") for column in edge_columns]
    if len(set(ends) - {weight, *edge_features}) != len(ends):
        raise ValueError(
            "edge_columns must be two different columns, and neither weight_column nor one of "
            "edge_feature_columns."
        )
    if id_name is None:
        id_name = _find_id(nodes, candidates, edges, ends)
    if edge_columns is None:
        ends = roles.find_ends(nodes, id_name, edges, ends)
    edge_checks.check_one_kind(nodes, id_name, edges, ends, were_named=edge_columns is not None)
    _drop_totals(nodes, id_name, edges, ends)
    return Link(
        nodes, id_name, targets, has_several, features, split, edges, ends, weight, edge_features
    )


def _resolve(table: Table, columns: Any, option: str) -> list[Hashable]:
    return list(dict.fromkeys(table.column(key, option) for key in listed(columns)))


def _headings(columns: list[Any]) -> list[str]:
    """Give the names that a header must hold: not positions, nor names of our own making."""
    names = [name for name in columns if isinstance(name, str) and whole_number(name) is None]
    return [name for name in names if not re.fullmatch(r"column_\d+|\(.*\)|.* \(\d+\)", name)]


def _read_nodes(source: Source, edges: Source, given: list[Any]) -> Table:
    # The first row of the edges may be a header, with names that the node table has too.
    in_edges = {cell for row in edges.rows[1:] for cell in row if whole_number(cell) is None}
    if edges.rows and in_edges.intersection(edges.rows[0]):
        in_edges.update(cell for cell in edges.rows[0] if whole_number(cell) is None)
    table = source.read(Hints(_headings(given), shared=lambda cells: (cells & in_edges) - {""}))
    if not table.n_rows:
        raise ValueError(f"{table.title} has no rows, but a graph needs at least one node.")
    return table


def _ids_met(nodes: Table, candidates: list[Hashable], edges: Source) -> pa.ChunkedArray:
    """Give the candidates' cells, less those of columns that only a heading could match."""
    cells = {cell for row in edges.rows[1:SAMPLE_ROWS] for cell in row} - {""}
    if len(candidates) < 2 or not cells:
        return nodes.text(candidates if edges.rows else [])
    is_met = pc.is_in(nodes.text(candidates), pa.array(cells, pa.large_string())).to_numpy()
    met = list(compress(candidates, is_met.reshape(len(candidates), -1).any(axis=1)))
    return nodes.text(met or candidates)


def _read_edges(source: Source, ids: pa.ChunkedArray, given: list[Any], adds_nodes: bool) -> Table:
    def read(more: set[str]) -> Table:
        # One node id is proof that a row is an edge, not a header.
        hints = Hints(_headings(given), lambda cells: _among(cells, ids) | more, MAX_ROWS_ABOVE)
        return source.read(hints)

    table = read(set())
    if not (adds_nodes and table.is_text and table.has_header):
        return table
    # A first edge between two unlisted nodes looks like a header, until they occur again.
    again = _among(set(map(str, table.names[:2])), table.text(table.names[:2]))
    if again:
        return read(again)
    if len(table.names) > 1 and not (_headings(given) or _has_plain_header(table)):
        raise ValueError(
            f"The first row of {table.title}, {examples(table.names)}, could be its header or an "
            "edge between two new nodes. If it is the header, name its two columns of ids in "
            "edge_columns. If not, add a header."
        )
    return table


def _has_plain_header(table: Table) -> bool:
    """Say whether the headings are usual ones, or a word stands above numbers or numbered ids."""
    if table.unnamed or are_headings(table.names):
        return True
    sample = table.sample(table.names, SAMPLE_ROWS)
    return any(only_shape(cells.to_pylist()) for cells in sample.columns.values())


def _among(cells: set[str], column: pa.ChunkedArray) -> set[str]:
    wanted = pa.array(cells - {""}, column.type)
    return set(pc.unique(column.filter(pc.is_in(column, wanted))).to_pylist())


def _find_id(
    nodes: Table, candidates: list[Hashable], edges: Table, ends: list[Hashable]
) -> Hashable:
    found = roles.find_id_column(nodes, candidates, edges, ends)
    if found is not None:
        return found
    # Rounded or missing ids would be the real cause.
    for name in filter(is_named_id, candidates):
        id_series(node_ids(nodes, name), f"ids in column {name!r}")
    for name in ends[:2]:
        id_series(id_cells(edges, name).dropna(), f"ids in column {name!r}")
    seen = [cell for name in ends[:5] for cell in edges[name].iloc[:1].tolist()]
    raise ValueError(
        f"No column of {nodes.title} holds the ids that {edges.title} refers to "
        f"({examples(seen)}). Check that the two belong together, or set id_column to one of "
        f"{examples(candidates or nodes.names, 10)}, or to {INDEX!r} for row numbers from 0. If a "
        f"row is not one edge: {OTHER_LAYOUT.format(role='edge')}"
    )


def _drop_totals(nodes: Table, id_name: Hashable, edges: Table, ends: list[Hashable]) -> None:
    """Drop a last row of totals, which no edge refers to."""
    if isinstance(nodes.columns[id_name], pd.Series):
        return
    last = nodes.columns[id_name][-1].as_py()
    if last.strip(" :").lower() in _TOTALS and not _among({last}, edges.text(ends)):
        nodes.columns = {name: column[:-1] for name, column in nodes.columns.items()}
        nodes.n_rows -= 1
        nodes.notes.append(f"Skipped the last row of {nodes.title}, {last!r}.")
