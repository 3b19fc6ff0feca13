"""Recognising edge tables that do not mean "one row, one edge between two nodes of one kind"."""

import re
import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gnnauto.features.columns import name_words
from gnnauto.graph.ids import examples
from gnnauto.tables import names
from gnnauto.tables.table import OTHER_LAYOUT, Table

_CORNER = 50
# A smaller square under headings of its own is an edge list.
_SMALLEST_NAMED_MATRIX = 5


def refuse_matrix(edges: Table) -> None:
    """Refuse a square of numbers, with the ids along its sides or without."""
    columns = [name for name in edges.columns if name not in edges.from_index]
    for size in (len(columns), len(columns) - 1):
        if size < 3 or edges.n_rows not in (size, size + 1):
            continue
        inner, top = columns[-size:][:_CORNER], edges.n_rows - size
        if not all(map(edges.holds_scalars, columns[: _CORNER + 1])):
            return
        cells = np.array([edges[name].iloc[top : top + _CORNER].astype(str) for name in inner])
        square = pd.to_numeric(pd.Series(cells.ravel()).replace("", "0"), errors="coerce")
        square = square.to_numpy(float).reshape(cells.shape)
        if np.isnan(square).any():
            continue
        headings = [str(edges[name].iloc[0] if top else name) for name in inner]
        sides = {str(cell) for cell in edges[columns[0]].iloc[top:]}
        has_own_headings = edges.has_header and not all(str(name).isdigit() for name in inner)
        is_labelled = size < len(columns) and len(sides.intersection(headings)) == len(inner)
        is_labelled &= not (top and edges.has_header)
        looks_so = (
            not square.diagonal().any()
            or np.isin(square, (0, 1)).all()
            or (size > 3 and (square == square.T).all())
        )
        is_bare = looks_so and not (has_own_headings and size < _SMALLEST_NAMED_MATRIX)
        if is_labelled or (is_bare and (size > 3 or np.isin(square, (0, 1)).all())):
            raise ValueError(
                f"{edges.title} is an adjacency matrix, a layout that is not read. "
                f"{OTHER_LAYOUT.format(role='edge')} Or give it to Graph as adjacency=."
            )


def refuse_counts(nodes: Table, edges: Table) -> None:
    """Refuse a first line that gives the numbers of nodes and edges, as textbooks' files have."""
    if edges.has_header or edges.n_rows < 3 or len(edges.columns) != 2:
        return
    first = [str(edges[name].iloc[0]).strip() for name in edges.columns]
    if first == [str(nodes.n_rows), str(edges.n_rows - 1)]:
        raise ValueError(
            f"The first line of {edges.title} may be the numbers of nodes and edges, and not an "
            "edge. Delete it or, if it is an edge, pass edge_columns=[0, 1]."
        )


def check_one_kind(
    nodes: Table, id_name: Hashable, edges: Table, ends: list[Hashable], were_named: bool
) -> None:
    """Refuse ends such as users and films, where one id would stand for one of each."""
    kinds = [names.kind_named(name) for name in ends]
    spaces = {match[1] for n in ends if (match := re.search(r"_ID\((.*)\)", str(n)))}
    is_declared = len(spaces) > 1 or any(re.match(r"%\s*bip\b", c) for c in edges.comments[:1])
    are_unlike = None not in kinds and kinds[0] != kinds[1]
    if not (is_declared or are_unlike) and (were_named or not _may_be_two(ends, kinds)):
        return
    first, second = (edges.text([name]) for name in ends)
    shared = first.filter(pc.is_in(first, pc.unique(second)))
    own = names.kind_named(id_name)
    if not len(shared) and are_unlike and own in kinds:
        foreign = second if own == kinds[0] else first
        shared = foreign.filter(pc.is_in(foreign, nodes.text([id_name]).combine_chunks()))
    if not len(shared):
        return
    problem = (
        f"In {edges.title}, {ends[0]!r} and {ends[1]!r} {'are' if is_declared else 'may be'} two "
        f"kinds of id, but {examples(pc.unique(shared[:1000]).to_pylist())} occur as both, and "
        "each would be one node. Give each kind its own ids, such as u1 and m1, in DataFrames."
    )
    if not (is_declared or were_named):
        problem += " If they are one kind, name them in edge_columns."
    # Two kinds often share numbers by chance, but seldom names: a merchant may be a customer too.
    are_numbers = pc.all(pc.match_substring_regex(shared, r"^[\d\s.eE+-]*$")).as_py()
    if is_declared or (are_unlike and are_numbers and not were_named):
        raise ValueError(problem)
    warnings.warn(problem, UserWarning, stacklevel=4)


def _may_be_two(ends: list[Hashable], kinds: list[int | None]) -> bool:
    """Say whether the names are such as "donor_id" and "charity_id"."""
    words = [name_words(name) for name in ends]
    if not all(len(parts) == 2 and parts[1] == "id" for parts in words):
        return False
    stems = {parts[0].rstrip("0123456789") for parts in words}
    is_one = stems & names.ROLE_WORDS or (kinds[0] is not None and kinds[0] == kinds[1])
    return len(stems) == 2 and min(map(len, stems)) > 1 and not is_one


def undirected_rows(edges: Table) -> np.ndarray:
    """Give the positions of the edges that the file marks as undirected, as Gephi's Type does."""
    if edges.directed is not None:
        return np.arange(0 if edges.directed else edges.n_rows)
    for name in edges.columns:
        if name_words(name) == ["type"] and edges.holds_scalars(name):
            marks = pc.utf8_lower(pc.utf8_trim_whitespace(edges.text([name]))).fill_null("")
            if {*pc.unique(marks).to_pylist()} <= {"directed", "undirected", "mutual", ""}:
                return np.flatnonzero(pc.match_substring_regex(marks, "^(un|mu)").to_numpy())
    return np.arange(0)
