"""From a node table and an edge table to a graph and its labels."""

import os
from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from gnnauto.features import check_no_leak
from gnnauto.graph import Nodes
from gnnauto.graph.ids import examples
from gnnauto.tables import edge_checks, summary
from gnnauto.tables.cells import Cells
from gnnauto.tables.ends import (
    UNKNOWN_NODES,
    GraphParts,
    build_graph,
    id_cells,
    matrix_ends,
    node_ids,
)
from gnnauto.tables.labels import read_targets
from gnnauto.tables.linking import link_tables, listed
from gnnauto.tables.split import find_split_columns, read_split
from gnnauto.tables.table import Table

Column = str | int
TableLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame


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
    decimal: Literal[".", ","] | None = None,
    missing_labels: str | float | Sequence[str | float] | None = None,
    unknown_nodes: Literal["error", "add", "drop"] = "error",
    split_column: Column | Sequence[Column] | None = None,
    conventions: dict[str, Any] | None = None,
) -> Bunch:
    """Read a node table and an edge table, and print what was understood.

    A column is given by its name or its position, from 0.

    Parameters
    ----------
    nodes, edges : path or DataFrame
        A row for each node, and one for each edge: delimited text (also gzipped), Parquet, Excel
        or a folder of parts. The edges may be a Matrix Market file. A GraphML, GML, GEXF or Pajek
        file holds both tables, so then `edges` may be left out.
    target : str, int, list or None
        The node column that holds the labels; None if there are none. Blank means unlabelled.
        A list of columns, for several labels or outputs, makes ``y`` a DataFrame.
    id_column : str or int, optional
        The node column that holds the ids. By default, the one that the edges refer to.
    feature_columns : list, optional
        By default, all node columns but the ids, the target and the split.
    edge_columns : (source, target), optional
        By default, the two edge columns that hold node ids.
    weight_column : str or int, optional
        The edge column that holds weights. By default, edges are unweighted.
    edge_feature_columns : list, optional
        The edge columns that GAT's attention reads. By default, none.
    directed : bool, optional
        Whether messages flow from source to target only. By default they do not, unless a graph
        file says so.
    encoding : str, default="utf-8"
        The encoding of text files, such as "cp1252" or "utf-16".
    decimal : {".", ","}, optional
        The decimal mark of numbers such as 1.234, in a file that does not show it.
    missing_labels : str, number or list, optional
        More marks for "unlabelled", such as -1. With ``[]``, only a blank cell is unlabelled.
    unknown_nodes : {"error", "add", "drop"}, default="error"
        For an id that only the edges name: add a node with no features or label, or drop the edges.
    split_column : str, int or list, optional
        A column of "train", "val" and "test", or true/false columns such as "train_mask". By
        default, any columns that plainly are those. ``[]`` says that there is no split.
    conventions : dict, optional
        How the training files were written. It comes with ``graph.table_options``, so that
        ``load_tables(nodes, edges, target=None, **options)`` reads later files the same way.

    Returns
    -------
    sklearn.utils.Bunch
        ``graph``; ``X`` and ``y``, the labelled `Nodes` and their labels; ``unlabelled``,
        the other `Nodes`; ``split``, None or "train", "val", "test" or "unused" for each of ``X``;
        and ``columns``, the names that the options for columns came to.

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
    if unknown_nodes not in UNKNOWN_NODES:
        raise ValueError(f'unknown_nodes must be "error", "add" or "drop", not {unknown_nodes!r}.')
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    link = link_tables(
        nodes,
        edges,
        encoding=encoding,
        adds_nodes=unknown_nodes == "add",
        target=target,
        id_column=id_column,
        feature_columns=feature_columns,
        split_column=split_column,
        edge_columns=edge_columns,
        weight_column=weight_column,
        edge_feature_columns=edge_feature_columns,
    )
    cells = {
        part: Cells(table, decimal, (conventions or {}).get(part, {}))
        for part, table in (("features", link.nodes), ("labels", link.nodes), ("edges", link.edges))
    }

    taken = {link.id_name, *link.targets, *link.features, *link.split, *link.nodes.from_index}
    others = [name for name in link.nodes.columns if name not in taken]
    split_names = link.split
    if conventions is not None:
        others = [n for n in others if cells["features"].numbers.trained_style(n) is not None]
    elif split_column is None or split_names:
        split_names, others = _set_split_aside(link.nodes, others, split_names, bool(link.targets))
    features = link.features if feature_columns is not None else _usable(link.nodes, others)

    ids = node_ids(link.nodes, link.id_name)
    ends = pd.concat([id_cells(link.edges, name) for name in link.ends], axis=1)
    edge_features = cells["edges"].edge_features(link.edge_features)
    parts = GraphParts(
        ids=ids,
        features=cells["features"].features(features),
        ends=ends if link.edges.matrix_size is None else matrix_ends(ends, ids, link.edges),
        weights=None if link.weight is None else cells["edges"].weights(link.weight),
        edge_features=edge_features if link.edge_features else None,
        directed=bool(link.edges.directed) if directed is None else directed,
    )
    if parts.directed and len(both_ways := edge_checks.undirected_rows(link.edges)):
        link.edges.notes.append(
            f"{len(both_ways):,} edges are marked undirected: they go both ways."
        )
        parts = parts.with_reverses(both_ways)
    graph = build_graph(parts, unknown_nodes, link.edges.notes)

    marks = None if missing_labels is None else [str(mark) for mark in listed(missing_labels)]
    labelled, targets, split = np.zeros(len(ids), bool), pd.DataFrame(), None
    if link.targets:
        labelled, targets = read_targets(cells["labels"], link.targets, marks)
        split = _labelled_split(link.nodes, split_names, labelled) if split_names else None

    columns = {
        "id_column": link.id_name,
        "edge_columns": link.ends,
        "weight_column": link.weight,
        "edge_feature_columns": link.edge_features or None,
    }
    graph = graph.with_table_options(
        columns
        | {
            "directed": graph.directed,
            "encoding": encoding,
            "missing_labels": marks,
            "unknown_nodes": unknown_nodes,
            "conventions": {part: reader.numbers.conventions() for part, reader in cells.items()},
        }
    )
    labelled = np.pad(labelled, (0, graph.n_nodes - len(labelled)))
    X = graph.nodes(labelled)
    if link.targets:
        _check_leaks(X, targets)
        targets = targets.set_axis(pd.Index(X.ids, tupleize_cols=False))

    summary.say(
        f"Nodes: {link.nodes.n_rows:,} in {summary.title(link.nodes)}, with ids from "
        f"{link.id_name!r}.",
        summary.describe_edges(graph, link.edges, link.ends, link.weight, edge_features),
        summary.describe_features(graph),
        summary.describe_targets(targets, graph.n_nodes),
        *([] if split is None else [summary.describe_split(split_names, split)]),
        *summary.describe_notes(link.nodes.notes),
        *summary.describe_notes(link.edges.notes),
    )
    return Bunch(
        graph=graph,
        X=X,
        y=targets if link.has_several_targets else np.array(targets).reshape(-1),
        unlabelled=graph.nodes(~labelled),
        split=split,
        columns={
            "target": link.targets if link.has_several_targets else next(iter(link.targets), None),
            **columns,
            "split_column": split_names or None,
        },
    )


def _set_split_aside(
    nodes: Table, others: list[Hashable], given: list[Hashable], has_labels: bool
) -> tuple[list[Hashable], list[Hashable]]:
    """Give the columns of the split, and those of `others` that are left to be features."""
    found, is_certain = find_split_columns(nodes, others)
    if not given and not is_certain:
        if not has_labels:
            return [], others
        raise ValueError(
            f"In {nodes.title}, {examples(found, 10)} may say which nodes to train and to test on. "
            "Set split_column to the columns of one split, or to [] if there is no split."
        )
    if given and found:
        nodes.notes.append(f"Left out, as another split: {examples(found)}.")
    return given or found, [name for name in others if name not in found]


def _usable(nodes: Table, names: list[Hashable]) -> list[Hashable]:
    if binary := [name for name in nodes.binary if name in names]:
        nodes.notes.append(f"Left out for holding bytes, not text: {examples(binary)}.")
    return [name for name in names if name not in binary]


def _labelled_split(nodes: Table, names: list[Hashable], labelled: np.ndarray) -> np.ndarray:
    split = read_split(nodes, names)[labelled]
    if "train" not in split:
        raise ValueError(
            f"The split in {examples(names)} leaves no labelled node to train on. Correct it, or "
            "pass split_column=[] if there is no split."
        )
    return split


def _check_leaks(X: Nodes, targets: pd.DataFrame) -> None:
    kinds = np.array([summary.are_quantities(column.to_numpy()) for _, column in targets.items()])
    for regression in set(kinds):
        check_no_leak(X, targets.loc[:, kinds == regression], regression)
