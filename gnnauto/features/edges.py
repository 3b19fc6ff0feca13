"""Turning edge features into the numbers that attention reads."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from gnnauto.features.changes import (
    MIN_VALUES,
    Cells,
    Changes,
    NumberProfile,
    Profile,
    edges_to_watch,
    rows_to_watch,
    warn_of,
)
from gnnauto.features.encoder import state_key
from gnnauto.features.lists import Tags, Vector, list_reader
from gnnauto.features.parsing import TEXT
from gnnauto.features.scaling import Scaler, join_blocks
from gnnauto.features.table import gapped_columns
from gnnauto.graph import Graph
from gnnauto.graph.edge_features import MAX_CATEGORIES, EdgeTable
from gnnauto.graph.ids import examples


class EdgeEncoder(BaseEstimator):
    """Give scaled numbers, flags for the missing ones, and the categories and tags of each edge.

    Attributes
    ----------
    n_features_out_ : int
        0 if the graph has no edge features, or no edges.
    sources_ : list
        The user's column, by name or position, behind each output column.
    key_ : str
        Equal for encoders that transform alike.
    profile_ : Profile or None
        What the columns looked like, for `warn_of_changes`.
    """

    def fit(self, graph: Graph) -> Self:
        """Learn the encoding from all the edges of a graph."""
        self.columns_: list[Hashable] = []
        self.numbers_: list[Hashable] = []
        self.categories_: list[tuple[Hashable, str]] = []
        self.vectors_: tuple[Vector, ...] = ()
        self.tags_: tuple[Tags, ...] = ()
        self.profile_: Profile | None = None
        self.gapped_ = np.empty(0, np.intp)
        self.scaler_: Scaler | None = None
        numbers: list[Hashable] = []
        if (table := graph.edge_table) is not None:
            self._choose_columns(table)
            numbers = self.numbers_ + _sources(self.vectors_)
            if numbers:
                matrix = self._numbers(table)
                self.scaler_ = Scaler(matrix, "robust")
                self.gapped_ = gapped_columns(matrix, numbers)
        self.sources_ = [
            *numbers,
            *(numbers[column] for column in self.gapped_),
            *(name for name, _ in self.categories_),
            *_sources(self.tags_),
        ]
        self.n_features_out_ = len(self.sources_)
        lists: list[Vector | Tags] = [*self.vectors_, *self.tags_]
        self.key_ = state_key(
            [self.columns_, self.sources_, self.categories_, self.scaler_, *lists]
        )
        if table is not None and self.n_features_out_:
            matrix, labels = self._sample(table)
            self.profile_ = Profile(table.key, NumberProfile(matrix, numbers), labels)
        return self

    def transform(self, graph: Graph) -> np.ndarray:
        """Give a float32 row for each entry of ``graph.incoming``."""
        n_entries = graph.incoming.nnz
        if not n_entries or not self.n_features_out_:
            return np.zeros((n_entries, self.n_features_out_), np.float32)
        table = self._checked(graph.edge_table)
        blocks = []
        if self.scaler_ is not None:
            numbers = self._numbers(table)
            blocks.append(self.scaler_.transform(numbers, np.arange(n_entries)))
            if len(self.gapped_):
                blocks.append(np.isnan(numbers[:, self.gapped_]))
        if self.categories_:
            blocks.append(table.one_hot(self.categories_))
        blocks += [_tag_shares(table, tags) for tags in self.tags_]
        return join_blocks(blocks, sparse=False)

    def warn_of_changes(self, graph: Graph, asked: np.ndarray | None = None) -> None:
        """Warn of columns that are blank, unseen or on another scale, in enough edges to tell.

        The edges that lead to the nodes at the positions `asked` are also judged apart.
        """
        if self.profile_ is None or graph.n_edges < MIN_VALUES:
            return
        if graph.edge_features_key != self.profile_.key:
            table = self._checked(graph.edge_table)
            changes: Changes = {}
            for entries in edges_to_watch(graph, asked, self.n_features_out_):
                changes |= self.profile_.changes(*self._sample(table.take(entries)))
            warn_of(changes, "edge features")

    def _choose_columns(self, table: EdgeTable) -> None:
        filled = ~np.isnan(table.numbers).all(axis=0)
        self.columns_ = list(table.sources)
        self.numbers_ = [table.number_names[column] for column in np.flatnonzero(filled)]
        written = dict.fromkeys(name for name, _ in table.categories)
        readers = [list_reader(_cells(table, name)[0], MAX_CATEGORIES) for name in written]
        self.vectors_ = tuple(reader for reader in readers if isinstance(reader, Vector))
        self.tags_ = tuple(
            reader for reader in readers if isinstance(reader, Tags) and reader.width
        )
        lists = set(_sources((*self.vectors_, *self.tags_)))
        self.categories_ = [pair for pair in table.common_categories if pair[0] not in lists]

    def _numbers(self, table: EdgeTable) -> np.ndarray:
        blocks = [table.numbers_named(self.numbers_)]
        for vector in self.vectors_:
            cells, shares = _cells(table, vector.name)
            values = vector.read(cells)
            # The mean over repeated edges, skipping NaN.
            with np.errstate(invalid="ignore"):
                blocks.append((shares @ np.nan_to_num(values)) / (shares @ ~np.isnan(values)))
        return np.hstack(blocks) if self.vectors_ else blocks[0]

    def _sample(self, table: EdgeTable) -> tuple[np.ndarray, list[Cells]]:
        table = table.take(rows_to_watch(len(table.numbers), self.n_features_out_))
        categories = defaultdict(list)
        for category in self.categories_:
            categories[category[0]].append(category)
        encoded = {name: table.one_hot(known) for name, known in categories.items()}
        encoded |= {tags.name: _tag_shares(table, tags) for tags in self.tags_}
        labels = [
            (name, _filled(table, name), rows.sum(axis=1) > 0) for name, rows in encoded.items()
        ]
        return self._numbers(table).astype(np.float64), labels

    def _checked(self, table: EdgeTable | None) -> EdgeTable:
        given = () if table is None else table.sources
        # An array's columns are known by position alone, so a further one may shift them.
        by_position = self.columns_ == list(range(len(self.columns_)))
        shifted = by_position and len(given) != len(self.columns_)
        if table is None or shifted or not set(self.sources_) <= set(given):
            raise ValueError(
                f"The model was trained with the edge features {examples(self.columns_, 10)}, "
                f"but this graph has {examples(given, 10) or 'none'}. Build it with the same "
                "edge_features (in load_tables, edge_feature_columns)."
            )
        return table


def _sources(readers: tuple[Vector | Tags, ...]) -> list[Hashable]:
    return [reader.name for reader in readers for _ in range(reader.width)]


def _cells(table: EdgeTable, name: Hashable) -> tuple[pd.Series, sp.csr_array]:
    """Give the distinct cells of a column of text or lists, and each entry's share of them."""
    columns = [column for column, pair in enumerate(table.categories) if pair[0] == name]
    cells = pd.Series([table.categories[column][1] for column in columns], dtype=TEXT, name=name)
    if table.shares is None:
        return cells, sp.csr_array((len(table.numbers), 0))
    return cells, table.shares[:, columns]


def _tag_shares(table: EdgeTable, tags: Tags) -> sp.csr_array:
    cells, shares = _cells(table, tags.name)
    return shares @ tags.transform(cells)


def _filled(table: EdgeTable, name: Hashable) -> np.ndarray:
    if name in table.number_names:
        return ~np.isnan(table.numbers[:, table.number_names.index(name)])
    return np.diff(_cells(table, name)[1].indptr) > 0
