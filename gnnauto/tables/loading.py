"""From a node table and an edge table to a graph and its labels."""

import os
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.utils import Bunch

from gnnauto.features import check_no_leak
from gnnauto.features.parsing import TEXT, as_text
from gnnauto.graph import Graph
from gnnauto.graph.ids import examples, id_series, whole_number
from gnnauto.tables import roles, summary
from gnnauto.tables.cells import Cells
from gnnauto.tables.ends import UNKNOWN_NODES, GraphParts, build_graph
from gnnauto.tables.layout import MAX_ROWS_ABOVE, Hints
from gnnauto.tables.reading import Source, Table
from gnnauto.tables.split import find_split_columns, read_split

Column = str | int
TableLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_INDEX = "(index)"
_ROUNDED_ID = r"-?\d(\.\d+)?[eE]\+\d\d"
_TOTALS = ("total", "totals", "grand total", "sum")


def load_tables(
    nodes: TableLike,
    edges: TableLike | None = None,
    *,
    target: Column | Sequence[Column] | None,
    id_column: Column | None = None,
    feature_columns: Sequence[Column] | None = None,
    edge_columns: Sequence[Column] | None = None,
    weight_column: Column | None = None,
    edge_feature_columns: Sequence[Column] | None = None,
    directed: bool | None = None,
    encoding: str = "utf-8",
    missing_labels: Any = None,
    unknown_nodes: str = "error",
    split_column: Column | Sequence[Column] | None = None,
) -> Bunch:
    """Read a node table and an edge table, and print what was understood.

    A column is given by its name or its position, from 0.

    Parameters
    ----------
    nodes, edges : path or DataFrame
        A row for each node, and one for each edge. Files are CSV, TSV or other delimited UTF-8
        text (also gzipped), Parquet or Excel, with a header or without.
    target : str, int, list or None
        The node column that holds the labels; None if there are none. Blank means unlabelled.
        A list of columns, for several labels or outputs, makes ``y`` a DataFrame.
    id_column : str or int, optional
        The node column that holds the ids. By default, the one that the edges refer to.
    feature_columns : list, optional
        By default, all node columns but the ids and the target.
    edge_columns : (source, target), optional
        By default, the two edge columns that hold node ids.
    weight_column : str or int, optional
        The edge column that holds weights. By default, edges are unweighted.
    edge_feature_columns : list, optional
        The edge columns that GAT's attention reads. By default, none.
    directed : bool, default=False
        Whether messages flow from source to target only.

    Returns
    -------
    sklearn.utils.Bunch
        ``graph``; ``X`` and ``y``, the labelled `Nodes` and their labels; ``unlabelled``,
        the other `Nodes`; and ``columns``, the names that the target, id, edge, weight and
        edge feature options came to.

    Examples
    --------
    >>> people = pd.DataFrame({"id": list("abc"), "age": [31, 45, 27], "vip": ["y", "n", None]})
    >>> calls = pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"]})
    >>> data = load_tables(people, calls, target="vip")
    Nodes: 3 in the node table, with ids from 'id'.
    Edges: 2 undirected in the edge table (2 rows), between 'from' and 'to'.
    Features: 1 numeric ('age').
    Target: 'vip', on 2 nodes (66.7%), with 2 classes: 'n' 1, 'y' 1.
    """
    if edge_columns is not None and (isinstance(edge_columns, str | int) or len(edge_columns) != 2):
        raise ValueError(f"edge_columns must be a (source, target) pair, not {edge_columns!r}.")

    if unknown_nodes not in UNKNOWN_NODES:
        raise ValueError(f"unknown_nodes must be one of {UNKNOWN_NODES}, not {unknown_nodes!r}.")
    node_source, edge_source = Source(nodes, "node", encoding), Source(edges, "edge", encoding)
    given = [*_listed(target), id_column, *_listed(feature_columns)]
    node_table = _read_nodes(node_source, edge_source, given)
    columns = node_table.frame.columns.tolist()
    has_several = is_list_like(target) and not (isinstance(target, tuple) and target in columns)
    if has_several and not _listed(target):
        raise ValueError("target is an empty list. If there are no labels, pass target=None.")
    label_names = _resolve(
        node_table, target if has_several or target is None else [target], "target"
    )
    chosen = _resolve(node_table, feature_columns, "feature_columns")
    index_name = _add_index_as_column(node_table)
    if id_column is None:
        candidates = roles.id_candidates(node_table, label_names)
    else:
        key = columns[id_column] if _is_position(id_column, columns) else id_column
        candidates = [node_table.column(key, "id_column")]
    if both := [name for name in label_names if name in [*candidates, *chosen]]:
        raise ValueError(f"The target {both[0]!r} cannot also be the id column or a feature.")

    given = [weight_column, *_listed(edge_columns), *_listed(edge_feature_columns)]
    edge_table = _read_edges(edge_source, node_table.frame[candidates], given)
    weight = None if weight_column is None else edge_table.column(weight_column, "weight_column")
    edge_names = _resolve(edge_table, edge_feature_columns, "edge_feature_columns")
    if edge_columns is None:
        ends = roles.possible_ends(edge_table, [weight, *edge_names])
    else:
        ends = [edge_table.column(column, "edge_columns") for column in edge_columns]
    if len(set(ends) - {weight, *edge_names}) != len(ends):
        raise ValueError(
            "edge_columns must be two different columns, and neither weight_column nor one of "
            "edge_feature_columns."
        )
    id_name = candidates[0] if id_column is not None else None
    if id_name is None:
        id_name = _find_id(node_table, candidates, index_name, edge_table, ends)
    if edge_columns is None:
        ends = roles.find_ends(node_table.frame[id_name], edge_table, ends)

    _drop_totals(node_table, id_name, edge_table, ends)
    others = [name for name in columns if name not in (id_name, *label_names)]
    split_names = _resolve(node_table, split_column, "split_column")
    if split_column is None:
        split_names = find_split_columns(node_table, [n for n in others if n not in chosen])[0]
    if feature_columns is None:
        chosen = [name for name in others if name not in split_names]
    for name in label_names:
        column = node_table.frame[name]
        marks = list(map(str, _listed(missing_labels)))
        node_table.frame = node_table.frame.copy(deep=False)
        node_table.frame[name] = column.mask(as_text(column).isin(marks), "") if marks else column
    cells, edge_cells = Cells(node_table), Cells(edge_table)
    edge_features = edge_cells.edge_features(edge_names)
    parts = GraphParts(
        _id_cells(node_table, id_name),
        cells.features(chosen),
        pd.concat([_id_cells(edge_table, name) for name in ends], axis=1),
        weights=None if weight is None else edge_cells.weights(weight),
        edge_features=edge_features if edge_names else None,
        directed=directed or False,
    )
    options = {
        "id_column": id_name,
        "edge_columns": list(ends),
        "weight_column": weight,
        "edge_feature_columns": edge_names or None,
    }
    later = {"directed": parts.directed, "encoding": encoding, "unknown_nodes": unknown_nodes}
    if feature_columns is not None or not chosen:
        later["feature_columns"] = chosen
    graph = build_graph(parts, unknown_nodes, edge_table.notes).with_table_options(options | later)
    labelled, targets = _read_targets(cells, label_names, graph)
    split = read_split(node_table, split_names) if split_names else None

    summary.say(
        f"Nodes: {graph.n_nodes:,} in {summary.title(node_table)}, with ids from {id_name!r}.",
        summary.describe_edges(graph, edge_table, ends, weight, edge_features),
        summary.describe_features(graph),
        summary.describe_targets(targets, graph.n_nodes),
        *node_table.notes,
        *edge_table.notes,
    )
    return Bunch(
        graph=graph,
        X=graph.nodes(labelled),
        y=targets if has_several else np.array(targets).reshape(-1),
        unlabelled=graph.nodes(~labelled),
        split=None if split is None else split[labelled[: len(split)]],
        columns={
            "target": label_names if has_several else next(iter(label_names), None),
            "split_column": split_names or None,
            **options,
        },
    )


def _listed(columns: Any) -> list[Any]:
    if columns is None:
        return []
    return list(columns) if is_list_like(columns) else [columns]


def _resolve(table: Table, columns: Any, option: str) -> list[Hashable]:
    return list(dict.fromkeys(table.column(key, option) for key in _listed(columns)))


def _read_targets(
    cells: Cells, names: list[Hashable], graph: Graph
) -> tuple[np.ndarray, pd.DataFrame]:
    """Give the mask of the labelled nodes, and their labels by id."""
    if not names:
        return np.zeros(graph.n_nodes, bool), pd.DataFrame()
    labelled, targets = cells.targets(names)
    labelled = np.pad(labelled, (0, graph.n_nodes - len(labelled)))
    if not labelled.any():
        raise ValueError(
            f"The target {examples(names)} is blank for every node. If there are no labels, "
            "pass target=None."
        )
    nodes = graph.nodes(labelled)
    kinds = np.array([summary.are_quantities(column.to_numpy()) for _, column in targets.items()])
    for regression in set(kinds):
        check_no_leak(nodes, targets.loc[:, kinds == regression], regression)
    return labelled, targets.set_axis(pd.Index(nodes.ids, tupleize_cols=False))


def _names(columns: list[Any]) -> list[str]:
    return [name for name in columns if isinstance(name, str) and whole_number(name) is None]


def _is_position(key: Any, columns: list[Hashable]) -> bool:
    return type(key) is int and key not in columns and -len(columns) <= key < len(columns)


def _read_nodes(source: Source, edges: Source, given: list[Any]) -> Table:
    # The first row of the edges may be a header, with names that the node table has too.
    in_edges = {cell for row in edges.rows[1:] for cell in row if whole_number(cell) is None}
    if edges.rows and in_edges.intersection(edges.rows[0]):
        in_edges.update(cell for cell in edges.rows[0] if whole_number(cell) is None)
    table = source.read(Hints(_names(given), shared=lambda cells: (cells & in_edges) - {""}))
    if not len(table.frame):
        raise ValueError(f"{table.title} has no rows, but a graph needs at least one node.")
    return table


def _read_edges(source: Source, ids: pd.DataFrame, given: list[Any]) -> Table:
    def among_ids(cells: set[str]) -> set[str]:
        columns = [column.astype(TEXT) for _, column in ids.items()]
        return {cell for column in columns for cell in column[column.isin(cells - {""})]}

    # One node id is proof that a row is an edge, not a header.
    return source.read(Hints(_names(given), among_ids, shared_votes=MAX_ROWS_ABOVE))


def _add_index_as_column(table: Table) -> Hashable | None:
    """Let a DataFrame's index compete as the id column, and give its name."""
    index = table.frame.index
    if table.is_text or (index.name is not None and index.name in table.frame.columns):
        return None
    name = _INDEX if index.name is None else index.name
    table.frame = table.frame.reset_index(drop=True)
    table.frame = pd.concat([table.frame, pd.Series(index.to_flat_index(), name=name)], axis=1)
    return name


def _find_id(
    nodes: Table, candidates: list[Hashable], index: Hashable, edges: Table, ends: list[Hashable]
) -> Hashable:
    columns = [name for name in candidates if name != _INDEX]
    found = roles.find_id_column(nodes, columns, edges, ends)
    # A nameless index is often only the row number, which edges between other ids may fit.
    if found is None and index == _INDEX and not any(map(roles.is_named_id, columns)):
        found = roles.find_id_column(nodes, [_INDEX], edges, ends)
    if found is None:
        for table, names in ((nodes, filter(roles.is_named_id, columns)), (edges, ends[:2])):
            for name in names:  # Rounded or missing ids would be the real cause.
                id_series(_id_cells(table, name), f"ids in column {name!r}")
        seen = edges.frame[ends].head(2).to_numpy(object).ravel()
        raise ValueError(
            f"No column of {nodes.title} holds the ids that {edges.title} refers to "
            f"({examples(seen) or 'it has no rows'}). Check that the two belong together, or set "
            f"id_column to one of {examples(columns or nodes.frame.columns, 10)}."
        )
    return found


def _drop_totals(nodes: Table, id_name: Hashable, edges: Table, ends: list[Hashable]) -> None:
    """Drop a last row of totals, which no edge refers to."""
    if not nodes.is_text:
        return
    last = nodes.frame[id_name].iloc[-1]
    if last.strip(" :").lower() in _TOTALS and not edges.frame[ends].isin([last]).any(axis=None):
        nodes.frame = nodes.frame.iloc[:-1]
        nodes.notes.append(f"Skipped the last row of {nodes.title}, {last!r}.")


def _id_cells(table: Table, name: Hashable) -> pd.Series:
    column = table.frame[name]
    blank = column.isna()
    if not blank.any() and column.dtype.kind == "O":
        blank = column == ""
    if blank.any():
        row = table.frame[blank].iloc[0].tolist()
        raise ValueError(
            f"In {table.title}, {blank.sum():,} of the rows have no id in column {name!r}, such as "
            f"[{examples(row, 8)}]. Fill in the id, or remove the row."
        )
    if table.is_text:
        # A file that has been through floats shows it all over, so a part of it is enough.
        some = column.iloc[:100_000]
        rounded = some[some.str.fullmatch(_ROUNDED_ID)]
        digits = rounded.str.replace(r"\D|[eE].*", "", regex=True).str.len()
        size = rounded.astype(float).abs()
        rounded = rounded[(size >= 2**53) | (size >= 10.0**digits) & (size >= 1e11)]
        if len(rounded):
            raise ValueError(
                f"In {table.title}, column {name!r} holds ids that were rounded as floats, such as "
                f"{examples(rounded, 3)}. Export the ids again as text."
            )
    return column
