"""The text format of the TU collection of small graphs (Morris et al. 2020)."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import Bunch

from gnnauto.graph import Graph
from gnnauto.graph.ids import examples

_MOST_DENSE_COLUMNS = 256


def load_tu(folder: str | os.PathLike[str]) -> Bunch:
    """Read a data set of whole graphs in the TU format, such as MUTAG or PROTEINS.

    Parameters
    ----------
    folder : path
        An unpacked data set: ``NAME_A.txt``, ``NAME_graph_indicator.txt``, and any of the labels
        and attributes of graphs, nodes and edges.

    Returns
    -------
    Bunch
        ``graphs``, a list of undirected `Graph` whose node and edge features are the attributes,
        then the labels one-hot; ``feature_names`` and ``edge_feature_names``; ``y``, the graph
        labels, else the graph attributes (regression targets), else None; ``graph_attributes``;
        and ``name``.

    Examples
    --------
    >>> mutag = load_tu("MUTAG")  # doctest: +SKIP
    >>> cross_val_score(GATClassifier(), mutag.graphs, mutag.y)  # doctest: +SKIP
    """
    files = _Files(Path(folder).expanduser())
    owners = files.require("graph_indicator", width=1)[:, 0] - 1
    ends = files.require("A", width=2) - 1
    n_graphs = _count_graphs(files.name, owners, ends)
    features, feature_names = files.features("node", len(owners))
    edge_features, edge_feature_names = files.features("edge", len(ends))
    labels, attributes = (
        files.read(f"graph_{part}", n_graphs, "graphs") for part in ("labels", "attributes")
    )
    attributes = _flat(attributes)

    nodes_of, edges_of = _rows_of(owners, n_graphs), _rows_of(owners[ends[:, 0]], n_graphs)
    local = np.empty(len(owners), np.int64)
    for nodes in nodes_of:
        local[nodes] = np.arange(len(nodes))
    graphs = []
    for number, (nodes, edges) in enumerate(zip(nodes_of, edges_of, strict=True), start=1):
        try:
            graph = Graph(
                None if features is None else features[nodes],
                edges=local[ends[edges]],
                edge_features=None if edge_features is None else edge_features[edges],
                ids=range(len(nodes)),
            )
        except ValueError as error:
            raise ValueError(f"In graph {number} of {files.name}: {error}") from None
        graphs.append(graph)
    return Bunch(
        graphs=graphs,
        y=attributes if labels is None else _flat(labels),
        graph_attributes=attributes,
        feature_names=feature_names,
        edge_feature_names=edge_feature_names,
        name=files.name,
    )


class _Files:
    """The files of one data set, which share its name as a prefix."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise FileNotFoundError(f"{str(folder)!r} is not a folder. Unpack the data set first.")
        found = sorted(folder.glob("[!.]*_A.txt")) or sorted(folder.glob("*/[!.]*_A.txt"))
        if not found:
            raise FileNotFoundError(
                f"{str(folder)!r} holds no TU data set: no NAME_A.txt is in it."
            )
        names = [path.name.removesuffix("_A.txt") for path in found]
        if len(names) > 1:
            raise ValueError(
                f"{str(folder)!r} holds the data sets {examples(names)}. Give the folder of one."
            )
        self.folder, self.name = found[0].parent, names[0]

    def read(self, part: str, n_rows: int | None = None, noun: str = "") -> np.ndarray | None:
        """Give a file's rows of numbers; None if there is no such file."""
        path = self.folder / f"{self.name}_{part}.txt"
        if not path.exists():
            return None
        try:
            rows = pd.read_csv(
                path, header=None, dtype=np.float64, skipinitialspace=True
            ).to_numpy()
        except pd.errors.EmptyDataError:
            rows = np.empty((0, 0))
        except ValueError as error:
            raise ValueError(
                f"{path.name} must hold equally long rows of numbers with commas between: {error}"
            ) from None
        if n_rows is not None and len(rows) != n_rows:
            raise ValueError(
                f"{path.name} has {len(rows):,} rows, but there are {n_rows:,} {noun}. "
                "Is the file cut short, or from another data set?"
            )
        if part.endswith("attributes"):
            return rows
        is_whole = (np.abs(rows) < 2**53) & (rows == np.floor(rows))
        if not is_whole.all():
            line = np.argmin(is_whole.all(axis=1))
            raise ValueError(
                f"{path.name} must hold integers, but row {line + 1} is {examples(rows[line])}."
            )
        return rows.astype(np.int64)

    def require(self, part: str, width: int) -> np.ndarray:
        rows = self.read(part)
        if rows is None:
            raise FileNotFoundError(f"{self.name}_{part}.txt is missing from {str(self.folder)!r}.")
        if len(rows) and rows.shape[1] != width:
            raise ValueError(
                f"{self.name}_{part}.txt has {rows.shape[1]} numbers in a row, but needs {width}."
            )
        return rows.reshape(-1, width)

    def features(self, kind: str, n_rows: int) -> tuple[Any, list[str]]:
        """Give the attributes and the one-hot labels of nodes or edges, and their names."""
        blocks, names = [], []
        attributes = self.read(f"{kind}_attributes", n_rows, f"{kind}s")
        if attributes is not None and n_rows:
            blocks.append(sp.csr_array(attributes))
            names += [f"attribute_{column}" for column in range(attributes.shape[1])]
        labels = self.read(f"{kind}_labels", n_rows, f"{kind}s")
        if labels is not None and n_rows:
            one_hot = OneHotEncoder().set_output(transform="default").fit(labels)
            blocks.append(sp.csr_array(one_hot.transform(labels)))
            for column, values in enumerate(one_hot.categories_):
                names += [f"label{f'_{column}' if column else ''}={value}" for value in values]
        if not blocks:
            return None, []
        matrix = sp.hstack(blocks, format="csr")
        return (matrix.toarray() if len(names) <= _MOST_DENSE_COLUMNS else matrix), names


def _count_graphs(name: str, owners: np.ndarray, ends: np.ndarray) -> int:
    """Check that the nodes and edges make graphs numbered without gaps."""
    numbers = np.unique(owners)
    if not len(numbers) or not np.array_equal(numbers, np.arange(len(numbers))):
        raise ValueError(
            f"{name}_graph_indicator.txt must number the graphs 1, 2, 3, ... with none left out, "
            f"but has {len(numbers):,} numbers: {examples(numbers + 1)}."
        )
    bad = ((ends < 0) | (ends >= len(owners))).any(axis=1)
    problem = f"a node outside 1 to {len(owners):,}"
    if not bad.any():
        bad, problem = owners[ends[:, 0]] != owners[ends[:, 1]], "nodes of two graphs"
    if bad.any():
        raise ValueError(
            f"In {name}_A.txt, {bad.sum():,} edges link {problem}, such as "
            f"({examples(ends[bad][0] + 1)}). Check it against {name}_graph_indicator.txt."
        )
    return len(numbers)


def _rows_of(owners: np.ndarray, n_graphs: int) -> list[np.ndarray]:
    ends = np.bincount(owners, minlength=n_graphs).cumsum()
    return np.split(np.argsort(owners, kind="stable"), ends[:-1])


def _flat(targets: np.ndarray | None) -> np.ndarray | None:
    return targets[:, 0].copy() if targets is not None and targets.shape[1] == 1 else targets
