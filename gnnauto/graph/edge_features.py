"""The features of a graph's edges, with a row for each entry of its matrix."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pandas.api.types import infer_dtype

from gnnauto.graph.arrays import content_key, freeze, stack_csr
from gnnauto.graph.cells import comparable, holds_lists
from gnnauto.graph.ids import examples
from gnnauto.graph.merging import Merge
from gnnauto.graph.node_features import as_numbers, checked_frame

# The commonest categories of a column get a one-hot column each. Every edge pays for each.
MAX_CATEGORIES = 32

# A column's name, and one of its values.
Category = tuple[Hashable, str]

_DATE_KINDS = ("datetime64", "datetime", "date")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, eq=False)
class EdgeTable:
    """Numbers, and the share of each category among the edges that an entry merges.

    All categories are kept, so that a subgraph's commonest do not depend on the rest.
    """

    # The user's columns: names, or an array's positions.
    sources: tuple[Hashable, ...]
    numbers: np.ndarray
    number_names: tuple[Hashable, ...]
    shares: sp.csr_array | None = None
    categories: tuple[Category, ...] = ()

    def __post_init__(self) -> None:
        freeze(self.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return EdgeTable, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    @cached_property
    def key(self) -> str:
        return content_key(*self.__reduce__()[1])

    @cached_property
    def common_categories(self) -> list[Category]:
        if self.shares is None:
            return []
        totals = np.bincount(self.shares.indices, self.shares.data, len(self.categories))
        chosen = []
        for _, group in groupby(range(len(totals)), lambda column: self.categories[column][0]):
            chosen += sorted(sorted(group, key=lambda column: -totals[column])[:MAX_CATEGORIES])
        return [self.categories[column] for column in chosen]

    @property
    def names(self) -> list[Hashable]:
        return [*self.number_names, *(f"{name}={value}" for name, value in self.common_categories)]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The columns that `names` lists."""
        if self.shares is None:
            return self.numbers
        return freeze(np.hstack([self.numbers, self.one_hot(self.common_categories)]))

    def numbers_named(self, names: Sequence[Hashable]) -> np.ndarray:
        """Give these columns of numbers. One that holds none is all NaN."""
        if tuple(names) == self.number_names:
            return self.numbers
        for name, value in self.categories:
            if name in names:
                raise ValueError(
                    f"The edge feature {name!r} should hold numbers, as it does elsewhere, but "
                    f"holds text such as {value!r}. Convert it with pandas.to_numeric."
                )
        chosen = np.full((len(self.numbers), len(names)), np.nan, np.float32)
        for name, out in zip(names, chosen.T, strict=True):
            if name in self.number_names:
                out[:] = self.numbers[:, self.number_names.index(name)]
        return chosen

    def one_hot(self, categories: Sequence[Category]) -> np.ndarray:
        """Give the shares of these categories, which need not occur."""
        chosen = np.zeros((len(self.numbers), len(categories)), np.float32)
        if self.shares is not None:
            wanted = {category: column for column, category in enumerate(categories)}
            columns = np.array([wanted.get(category, -1) for category in self.categories], np.int32)
            entries = self.shares.tocoo(copy=False)
            found = columns[entries.col] >= 0
            chosen[entries.row[found], columns[entries.col[found]]] = entries.data[found]
        for (name, value), out in zip(categories, chosen.T, strict=True):
            # Of the codes "1", "2" and "x", a table with no "x" may be read as numbers.
            if name in self.number_names:
                code = np.float32(pd.to_numeric(value, errors="coerce"))
                out[:] = self.numbers[:, self.number_names.index(name)] == code
        return chosen

    def both_ways(self, incoming: sp.csr_array) -> EdgeTable:
        """Give the table of the undirected graph, given the matrix of the directed one."""
        entries = incoming.tocoo(copy=False)
        merge = Merge(entries.col, entries.row, None, incoming.shape[0], directed=False)
        shares = None if self.shares is None else _narrow(merge.sparse_means(self.shares))
        return replace(self, numbers=merge.means(self.numbers), shares=shares)

    def take(self, entries: np.ndarray | slice) -> EdgeTable:
        """Give some rows, with no trace of the categories that only the others have."""
        table = replace(self, numbers=self.numbers[entries], shares=None, categories=())
        if self.shares is None or not (shares := self.shares[entries]).nnz:
            return table
        used = np.flatnonzero(np.bincount(shares.indices))
        categories = tuple(self.categories[column] for column in used)
        return replace(table, shares=_narrow(shares[:, used]), categories=categories)


def merge_edge_features(given: Any, merge: Merge, n_edges: int) -> EdgeTable | None:
    """Check a row of features for each edge as given, and average those of repeated edges."""
    if isinstance(given, pd.Series):
        given = given.to_frame()
    if not isinstance(given, pd.DataFrame):
        given = np.ma.filled(given.astype(float), np.nan) if np.ma.is_masked(given) else given
        given = as_numbers(given.toarray() if sp.issparse(given) else given, "edge_features")
        given = given[:, None] if given.ndim == 1 else given
    if given.ndim != 2 or len(given) != n_edges:
        raise ValueError(
            f"There are {n_edges:,} edges, but edge_features has shape {given.shape}. "
            "Give one row for each edge, in the order of edges."
        )
    if not given.shape[1]:
        return None
    if isinstance(given, pd.DataFrame):
        return _from_frame(given, merge)
    positions = tuple(range(given.shape[1]))
    return EdgeTable(positions, merge.means(_in_range(given, positions)), positions)


def _from_frame(frame: pd.DataFrame, merge: Merge) -> EdgeTable:
    numbers, blocks, categories = {}, [], []
    for name, column in checked_frame(frame).items():
        if not holds_lists(column) and (values := _numbers(column)) is not None:
            numbers[name] = values
        elif column.count():
            codes, texts = _codes(comparable(column))
            blocks.append(merge.shares(codes, len(texts)))
            categories += [(name, text) for text in texts]
    matrix = np.array(list(numbers.values())).reshape(len(numbers), len(frame)).T
    means = merge.means(_in_range(matrix, list(numbers)))
    shares = sp.csr_array(sp.hstack(blocks, format="csr")) if blocks else None
    table = EdgeTable(tuple(frame.columns), means, tuple(numbers), shares, tuple(categories))
    return table.take(slice(None))


def _numbers(column: pd.Series) -> np.ndarray | None:
    """Read numbers, booleans, durations (seconds) and dates (days since 1970); else give None."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "biufM":
        column = _from_objects(column)
    if column.dtype.kind == "M":
        moments = pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy()
        # In the column's own unit: nanoseconds end in 2262.
        return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return column.to_numpy(np.float64, na_value=np.nan) if column.dtype.kind in "biuf" else None


def _from_objects(column: pd.Series) -> pd.Series:
    """Give objects and text the type of numbers or dates, if that is what they all are."""
    if isinstance(column.dtype, pd.CategoricalDtype) or not column.count():
        return column
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pd.Series(column.to_numpy(object, na_value=None), name=column.name)
    kind = infer_dtype(column)
    with suppress(TypeError, ValueError):
        if kind in _DATE_KINDS or _ISO_DATE.match(str(column.dropna().iloc[0])):
            return pd.to_datetime(column, format="ISO8601", utc=True)
        numbers = pd.to_numeric(column).astype("Float64")
        # A few whole numbers written as text are codes: other edges may have "x" among them.
        if kind != "string" or numbers.nunique() > MAX_CATEGORIES or (numbers % 1 != 0).any():
            return numbers
    return column


def _codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Number the categories in the order of their text. A missing or blank one is -1."""
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise ValueError(
            f"The edge feature {column.name!r} holds records. Spread them over several columns, "
            "with pandas.json_normalize."
        ) from None
    # Integers turn into floats as soon as one is missing.
    texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in distinct]
    merged, ordered = pd.factorize(np.array([t.strip() or None for t in texts], object), sort=True)
    return np.append(merged, -1)[codes], ordered.tolist()


def _in_range(values: np.ndarray, names: Sequence[Hashable]) -> np.ndarray:
    if values.dtype.kind == "f":
        limit = np.finfo(np.float32).max
        if (unusable := (values > limit) | (values < -limit)).any():
            row, column = np.argwhere(unusable)[0]
            raise ValueError(
                f"edge_features holds {values[row, column]:.3g} at row {row}, column "
                f"{names[column]!r}. Give finite numbers that fit float32, or NaN if missing."
            )
    return values


def _narrow(shares: sp.csr_array) -> sp.csr_array:
    shares.indices, shares.indptr = shares.indices.astype(np.int32), shares.indptr.astype(np.int32)
    return shares


def stack_tables(tables: dict[int, EdgeTable]) -> EdgeTable:
    """Put the tables of some graphs, keyed by their place in a list, one below the other."""
    (leader, first), *_ = tables.items()
    for number, table in tables.items():
        if table.sources != first.sources and set(table.sources) != set(first.sources):
            raise ValueError(
                f"Graph {number} has the edge features {examples(table.sources, 10)}, but graph "
                f"{leader} has {examples(first.sources, 10)}. Give all graphs the same."
            )
    numeric = set().union(*{table.number_names for table in tables.values()})
    names = tuple(name for name in first.sources if name in numeric)
    blocks = []
    for number, table in tables.items():
        try:
            blocks.append(table.numbers_named(names))
        except ValueError as error:
            raise ValueError(f"In graph {number}: {error}") from None
    stacked = EdgeTable(first.sources, np.concatenate(blocks), names)

    found = set().union(*(table.categories for table in tables.values()))
    if not found:
        return stacked
    categories = sorted(found, key=lambda pair: (first.sources.index(pair[0]), pair[1]))
    column_of = {category: column for column, category in enumerate(categories)}
    parts = [
        sp.csr_array((len(t.numbers), 1), dtype=np.float32) if t.shares is None else t.shares
        for t in tables.values()
    ]
    data, indices, indptr = stack_csr(parts)
    widths = np.array([len(table.categories) for table in tables.values()])
    columns = np.array([column_of[c] for table in tables.values() for c in table.categories])
    indices = columns[indices + np.repeat(widths.cumsum() - widths, [part.nnz for part in parts])]
    shares = sp.csr_array((data, indices, indptr), (len(stacked.numbers), len(categories)))
    return replace(stacked, shares=_narrow(shares), categories=tuple(categories))
