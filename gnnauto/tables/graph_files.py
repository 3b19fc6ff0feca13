"""Reading the formats that are made for graphs, through NetworkX and SciPy."""

import io
import re
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.io
import scipy.sparse as sp

from gnnauto.tables import limits
from gnnauto.tables.frames import table_of
from gnnauto.tables.limits import RefusedError
from gnnauto.tables.table import OTHER_LAYOUT, Table

GRAPH_FORMATS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".net": "Pajek"}
ENDS = ["source", "target"]


def read_graph(path: Path, suffix: str, encoding: str) -> dict[str, Table]:
    """Give the node table, whose first column has the ids, and the edge table."""
    import networkx as nx  # Here, since tables that do not need it would wait for it.

    contents = limits.unpack(path)[0].to_pybytes()
    if suffix == ".graphml":
        graph = nx.read_graphml(io.BytesIO(contents))
    elif suffix == ".gexf":
        graph = nx.read_gexf(io.BytesIO(contents))
    elif suffix == ".gml":
        # Published files often repeat an edge, which NetworkX allows only in a multigraph.
        text = re.sub(r"(?m)^[ \t]*graph\s*\[", r"\g<0> multigraph 1 ", contents.decode(encoding))
        graph = nx.parse_gml(text, label=None)
    else:
        lines = _pajek_lines(contents.decode(encoding), path.name)
        graph = nx.parse_pajek(lines)
        if len(graph) != int(lines[0].split()[1]):
            raise RefusedError(f"Each vertex of {path.name} must be listed, with its own label.")

    keys = list(graph)
    nodes = _attributes([data for _, data in graph.nodes(data=True)], graph, "node")
    links = list(graph.edges(data=True))
    edges = _attributes([data for *_, data in links], graph, "edge")
    ends = pd.DataFrame([link[:2] for link in links], columns=ENDS)
    if suffix == ".net":
        nodes = nodes.drop(columns=["id", "x", "y", "shape"], errors="ignore")  # How to draw it.
    if suffix == ".gexf":
        edges = edges.drop(columns="id", errors="ignore")
    if "label" in nodes and nodes["label"].astype(str).tolist() == list(map(str, keys)):
        nodes = nodes.drop(columns="label")
    elif suffix == ".gml" and "label" in nodes and nodes["label"].nunique() == len(keys):
        # NetworkX writes a node's name as its label. A node table may know it by either.
        names = dict(zip(keys, nodes.pop("label"), strict=True))
        ends = pd.concat([ends.map(names.get), ends.add_suffix(" number")], axis=1)
        keys = list(names.values())
    nodes.insert(0, "(node)" if "id" in nodes else "id", keys)
    edges = pd.concat([ends, edges.drop(columns=ends.columns, errors="ignore")], axis=1)
    tables = {
        "node": table_of(nodes, path.name, "node"),
        "edge": table_of(edges, path.name, "edge"),
    }
    tables["edge"].directed = graph.is_directed()
    return tables


def read_matrix(path: Path) -> Table:
    """Give a row for each entry of a Matrix Market file, with its row and column from 1."""
    contents = limits.unpack(path)[0].to_pybytes()
    n_rows, n_columns, n_entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(contents))
    if n_rows != n_columns:
        raise RefusedError(
            f"{path.name} has {n_rows:,} rows and {n_columns:,} columns, so these are two kinds of "
            f"node, a layout that is not read. {OTHER_LAYOUT.format(role='edge')}"
        )
    if n_entries > len(contents):
        raise RefusedError(
            f"{path.name} is too short for the {n_entries:,} entries that it claims."
        )
    matrix = sp.coo_array(scipy.io.mmread(io.BytesIO(contents), spmatrix=False))
    is_symmetric = symmetry == "symmetric"
    entries = pd.DataFrame({"source": matrix.row + 1, "target": matrix.col + 1})
    if field != "pattern":
        entries["weight"] = matrix.data
    kept = (matrix.data != 0) & ((matrix.row >= matrix.col) | (not is_symmetric))
    table = table_of(entries[kept], path.name, "edge")
    table.matrix_size, table.directed = n_rows, False if is_symmetric else None
    return table


def _attributes(items: list[dict[str, Any]], graph: Any, role: str) -> pd.DataFrame:
    """Give a row for each node or edge, without the nested records that say how to draw it."""
    defaults = graph.graph.get(f"{role}_default", {})
    rows = [
        {k: v for k, v in (defaults | data).items() if not isinstance(v, dict)} for data in items
    ]
    return pd.DataFrame(rows, index=range(len(rows)))


def _pajek_lines(text: str, title: str) -> list[str]:
    """Give the lines that hold data. NetworkX would read *Edges after *Arcs as more arcs."""
    sections: list[list[str]] = []
    for line in map(str.strip, text.removeprefix("\ufeff").splitlines()):
        if line.startswith("*"):
            sections.append([line])
        elif line and not line.startswith("%") and sections:
            sections[-1].append(line)
    sections = [section for section in sections if len(section) > 1]
    headings = " ".join(section[0].lower() for section in sections)
    match = re.fullmatch(r"\*vertices\s+(\d+)(?: \*(?:arcs|edges|matrix))?", headings)
    if match is None or int(match[1]) != len(sections[0]) - 1:
        raise RefusedError(
            f"{title} must list every vertex, and then one section of *Arcs, *Edges or *Matrix. "
            f"Other Pajek layouts are not read. {OTHER_LAYOUT.format(role='edge')}"
        )
    return [line for section in sections for line in section]
