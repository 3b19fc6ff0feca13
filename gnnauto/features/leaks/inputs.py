"""Everything that a model reads about some examples, as numbers that can be sorted."""

import warnings
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.features.parsing import as_text, without_gap_marks
from gnnauto.features.scaling import is_mostly_zeros, join_blocks
from gnnauto.features.table import TableEncoder
from gnnauto.graph import Examples, Graph
from gnnauto.graph.cells import comparable

COLUMN, EDGE_FEATURE, EDGE_WEIGHT = "column", "edge feature", "edge weight"

_EDGES_FOR_EACH = 32
# Text whose values repeat less often is also read as a model reads it: as words, tags or amounts.
_REPEATS = 10
# A column of a sparse matrix with fewer values tells nothing.
_FEWEST_VALUES = 4
_CHUNK_VALUES = 2**20
_SCREENED_CHARACTERS, _TRIED_CHARACTERS, _FEWEST_TEXTS = 2**17, 2**21, 200


class Inputs(NamedTuple):
    kind: str
    # The user's column behind each of `values`.
    names: Sequence[Hashable]
    # Of shape (len(rows), len(names)), dense or sparse. NaN is a gap.
    values: Any
    # The examples that have such inputs.
    rows: np.ndarray

    def chunks(self, only: Collection[Hashable] | None) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Give names, and dense values of shape (len(names), len(rows)), a few at a time."""
        values, columns = self.values, np.arange(len(self.names))
        if sp.issparse(values):
            values = sp.csc_array(values)
            columns = np.flatnonzero(np.diff(values.indptr) >= _FEWEST_VALUES)
        if only is not None:
            columns = columns[[self.names[at] in only for at in columns.tolist()]]
        step = max(1, _CHUNK_VALUES // max(1, len(self.rows)))
        for start in range(0, len(columns) if len(self.rows) else 0, step):
            chunk = values[:, (chosen := columns[start : start + step])]
            chunk = chunk.toarray() if sp.issparse(chunk) else chunk
            yield [self.names[at] for at in chosen], np.ascontiguousarray(chunk.T)


def node_inputs(examples: Examples, only: Collection[Hashable] | None) -> Iterator[Inputs]:
    """Give the features of nodes. Whatever was copied onto a whole graph is on its first node."""
    features, positions = examples.graph.features, examples.node_ranges[0]
    rows = np.arange(len(positions))
    if isinstance(features, pd.DataFrame):
        frame = features if only is None else features.loc[:, [name in only for name in features]]
        most_characters = _SCREENED_CHARACTERS if only is None else _TRIED_CHARACTERS
        for names, values in _read_frame(frame.iloc[positions], most_characters):
            yield Inputs(COLUMN, names, values, rows[: values.shape[0]])
    elif sp.issparse(features) or (features is not None and only is None):
        yield Inputs(COLUMN, range(features.shape[1]), features[positions], rows)
    elif features is not None:
        columns: list[Any] = list(only or ())
        yield Inputs(COLUMN, columns, features[np.ix_(positions, columns)], rows)


def edge_inputs(
    examples: Examples, agree: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> Iterator[Inputs]:
    """Give the mean of each example's incoming edges, and then one edge for each node.

    An edge may hold the target of either end, which a mean would blur. So the one edge is among
    those for which `agree(examples at one end, at the other)`.
    """
    graph = examples.graph
    if graph.edge_table is None and not graph.weighted:
        return
    starts, ends = (graph.incoming.indptr[each] for each in examples.node_ranges)
    counts = np.minimum(ends - starts, _EDGES_FOR_EACH)
    owners = np.repeat(np.arange(len(counts)), counts)
    entries = np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
    yield from _edge_means(graph, owners, entries)
    if not examples.pools:
        others = pd.Index(examples.positions).get_indexer(graph.incoming.indices[entries])
        kept = np.flatnonzero((others >= 0) & agree(owners, others))
        # Edges that share a node would agree with each other, whatever they hold.
        is_new = ~pd.Series(np.column_stack([owners[kept], others[kept]]).ravel()).duplicated()
        kept = kept[is_new.to_numpy().reshape(-1, 2).all(axis=1)]
        yield from _edge_means(graph, owners[kept], entries[kept])


def is_left_out(column: pd.Series) -> bool:
    """Say whether models ignore a column of whole numbers, as they do row numbers."""
    return column.dtype.kind in "iu" and column.is_unique and _encode(column) is None


def category_codes(column: pd.Series) -> np.ndarray:
    """Give each distinct value a number, and gaps, such as a blank or "n/a", -1."""
    if column.dtype.kind in "biufmM":
        return pd.factorize(column)[0]
    codes, distinct = pd.factorize(comparable(column))
    is_gap = without_gap_marks(as_text(pd.Series(distinct))).isna()
    return np.where(np.append(is_gap, True)[codes], -1, codes)


def _read_frame(frame: pd.DataFrame, most_characters: int) -> Iterator[tuple[list[Hashable], Any]]:
    """Give names, and their values for all rows or, of long text, for the first ones."""
    is_number = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    numbers = frame.loc[:, is_number]
    yield list(numbers), numbers.to_numpy(np.float64, na_value=np.nan)
    others = {}
    for name, column in frame.loc[:, ~is_number].items():
        if column.dtype.kind in "mM":
            others[name] = column.rank().to_numpy(np.float64, na_value=np.nan)
            continue
        codes = category_codes(column)
        others[name] = np.where(codes < 0, np.nan, codes + 1)
        if codes.max() * _REPEATS > len(codes):
            length = sum(len(cell) for cell in column.head(100) if isinstance(cell, str)) / 100
            n_rows = max(_FEWEST_TEXTS, int(most_characters / (1 + length)))
            if (encoded := _encode(column.iloc[:n_rows])) is not None:
                yield [name] * encoded.shape[1], encoded
    if others:
        yield list(others), np.column_stack(list(others.values()))


def _encode(column: pd.Series) -> Any:
    """Give a column as models read it, or None if they do not."""
    frame = column.to_frame()
    try:
        with warnings.catch_warnings(action="ignore"):
            encoder = TableEncoder(frame, scaling=None)
            if not encoder.width:
                return None
            blocks = encoder.transform(frame)
            return join_blocks(blocks, is_mostly_zeros(encoder.values_per_row, encoder.width))
    except ValueError:  # The model's own encoder sees every row, and says what is wrong.
        return None


def _edge_means(graph: Graph, owners: np.ndarray, entries: np.ndarray) -> Iterator[Inputs]:
    rows, owners, counts = np.unique(owners, return_inverse=True, return_counts=True)
    if not len(rows):
        return
    adding = sp.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))

    def means(values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            exact = (adding @ np.nan_to_num(values)) / (adding @ ~np.isnan(values))
        # Rounded, so that the mean of equal values does not depend on how many there are.
        return exact.astype(np.float32)

    if graph.weighted:
        yield Inputs(EDGE_WEIGHT, [None], means(graph.incoming.data[entries, None]), rows)
    if (table := graph.edge_table) is not None:
        yield Inputs(EDGE_FEATURE, table.number_names, means(table.numbers[entries]), rows)
        if table.shares is not None:
            shares = sp.csr_array(adding @ table.shares[entries] / counts[:, None])
            yield Inputs(EDGE_FEATURE, [name for name, _ in table.categories], shares, rows)
