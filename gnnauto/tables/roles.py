"""Finding the id column and the two edge columns, from what their cells have in common."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gnnauto.features.columns import name_words
from gnnauto.features.parsing import TEXT
from gnnauto.graph.ids import examples
from gnnauto.tables.reading import Table

_SAMPLE_ROWS = 4000
_SAMPLE_RUNS = 10
_SOURCE_WORDS = {"source", "src", "from", "sender", "origin", "citing", "payer", "follower"}
_TARGET_WORDS = {
    *("target", "tgt", "dst", "dest", "destination", "to"),
    *("receiver", "recipient", "cited", "payee", "followee"),
}
_QUANTITY_WORDS = {"weight", "count", "amount", "rating", "score", "time", "timestamp", "year"}


def id_candidates(nodes: Table, targets: list[Hashable]) -> list[Hashable]:
    """List the columns whose cells could be ids: mostly distinct, and not fractions."""
    names = []
    for name, column in _sample(nodes.frame).items():
        if name in targets or column.dtype.kind in "bmM":
            continue
        cells = _text(column).dropna()
        if cells.nunique() >= len(column) / 2:
            fractions = cells.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?")
            if not fractions.any() or is_named_id(name):
                names.append(name)
    return names


def find_id_column(
    nodes: Table, candidates: list[Hashable], edges: Table, ends: list[Hashable]
) -> Hashable | None:
    """Choose the candidate that the edge columns `ends` refer to; None if they refer to none."""
    if edges.frame.empty:
        named = [name for name in candidates if is_named_id(name)] or candidates
        return named[0] if len(named) == 1 else None
    scores = {
        name: np.mean(sorted(_coverage(nodes.frame[name], edges, ends).values())[-2:])
        for name in candidates
    }
    best = max(scores.values(), default=0)
    if best < 0.5:
        # With the obvious column, the error can count the edges that are at fault.
        named = [name for name, score in scores.items() if score > 0 and is_named_id(name)]
        return named[0] if len(named) == 1 else None
    rivals = [name for name, score in scores.items() if score >= 0.9 * best]
    if len(rivals) > 1:
        rivals = [name for name in rivals if nodes.frame[name].is_unique] or rivals
        # A nameless column beside named ones is the row number that pandas or R wrote.
        rivals = [name for name in rivals if not _is_nameless(nodes, name)] or rivals
        rivals.sort(key=lambda name: (not is_named_id(name), -scores[name], str(name)))
    first, *others = rivals
    for other in others:
        wins = is_named_id(first) and scores[first] > scores[other]
        if not wins and not _text(nodes.frame[first]).equals(_text(nodes.frame[other])):
            raise ValueError(
                f"The edges could refer to several columns of {nodes.title}: "
                f"{examples(rivals, 10)}. Set id_column to the one that holds the node ids."
            )
    return first


def possible_ends(edges: Table, taken: list[Hashable]) -> list[Hashable]:
    """List the columns that could be an edge's ends: just two, source first, if names tell."""
    names = [name for name in edges.frame.columns if name not in taken]
    if len(names) < 2:
        raise ValueError(
            f"{edges.title} needs two columns of node ids, but has only {examples(names)}. "
            "Separate the columns by commas, semicolons, tabs or spaces."
        )
    sources, targets = (
        [name for name in names if words & set(name_words(name))]
        for words in (_SOURCE_WORDS, _TARGET_WORDS)
    )
    if len(sources) == len(targets) == 1 and sources != targets:
        return [*sources, *targets]
    likely = [
        name
        for name in names
        if not _is_nameless(edges, name) and not _QUANTITY_WORDS & set(name_words(name))
    ]
    pair = sorted(likely[:2], key=str)
    if len(pair) == 2 and edges.has_header and _twin(pair[1]) == pair[0]:
        return pair
    return likely if len(likely) >= 2 else names


def find_ends(ids: pd.Series, edges: Table, names: list[Hashable]) -> list[Hashable]:
    """Choose the two of `possible_ends` that hold node ids, source first."""
    if len(names) > 2:
        holding = [name for name, share in _coverage(ids, edges, names).items() if share >= 0.5]
        if len(holding) != 2:
            problem = "More than two" if len(holding) > 2 else "Fewer than two"
            listed = holding if len(holding) > 2 else names
            raise ValueError(
                f"{problem} columns of {edges.title} hold node ids. Set edge_columns to the "
                f"source and the target, from {examples(listed, 10)}"
                f"{'' if edges.has_header else ' (or their positions, from 0)'}."
            )
        names = holding
    first, second = (set(name_words(name)) for name in names)
    backwards = first & _TARGET_WORDS or second & _SOURCE_WORDS
    forwards = first & _SOURCE_WORDS or second & _TARGET_WORDS
    return names[::-1] if backwards and not forwards else names


def _twin(name: Hashable) -> Hashable:
    """Give "user_1" for "user_2"."""
    return name[:-1] + "1" if isinstance(name, str) and re.search(r"\D2$", name) else name


def _coverage(ids: pd.Series, edges: Table, names: list[Hashable]) -> dict[Hashable, float]:
    """Give the share of each edge column's cells that are among the ids."""
    sample = _sample(edges.frame)
    cells = {name: _text(sample[name]) for name in names}
    keys = {name: _id_key(column) for name, column in cells.items()}
    ids = _text(ids)
    if not _id_key(few := _sample(ids)).equals(few):
        ids = _id_key(ids)
    # The few are looked for among the many, which needs no table of the many.
    found = ids[is_among(ids, pd.concat([*cells.values(), *keys.values()]))]
    hits = {name: is_among(cells[name], found) | is_among(keys[name], found) for name in names}
    return {name: hit.sum() / max(1, len(hit)) for name, hit in hits.items()}


def is_among(text: pd.Series, others: pd.Series) -> np.ndarray:
    """Do what `Series.isin` does, without its Python loop over `others`."""
    return np.asarray(pc.is_in(pa.array(text), pa.array(others), skip_nulls=True))


def _id_key(text: pd.Series) -> pd.Series:
    """Write "007", " 7" and "7.0" alike."""
    return text.str.strip().str.replace(r"^\+?(-?)0*(\d+)(?:\.0*)?$", r"\1\2", regex=True)


def _text(column: pd.Series) -> pd.Series:
    return column.astype(TEXT)


def _sample(rows: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    if len(rows) <= _SAMPLE_ROWS:
        return rows
    # Runs of rows, because picking single ones would first join all of Arrow's chunks.
    length = _SAMPLE_ROWS // _SAMPLE_RUNS
    starts = np.linspace(0, len(rows) - length, _SAMPLE_RUNS).astype(int)
    return pd.concat([rows.iloc[start : start + length] for start in starts])


def is_named_id(name: Hashable) -> bool:
    """Say whether a column is named like "id", "user_id" or "node"."""
    return bool({"id", "node"} & set(name_words(name)))


def _is_nameless(table: Table, name: Hashable) -> bool:
    return (table.has_header and name in table.unnamed) or str(name).startswith("Unnamed: ")
