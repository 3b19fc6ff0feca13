"""Turning edge features into the numbers that attention reads."""

from collections.abc import Hashable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from gnnauto.features.encoder import state_key
from gnnauto.features.scaling import Scaler, join_blocks
from gnnauto.graph import Graph
from gnnauto.graph.edge_features import EdgeTable
from gnnauto.graph.ids import examples


class EdgeEncoder(BaseEstimator):
    """Give scaled numbers, flags for the missing ones, and one-hot categories for each edge.

    Attributes
    ----------
    n_features_out_ : int
        0 if the graph has no edge features, or no edges.
    sources_ : list
        The user's column, by name or position, behind each output column.
    key_ : str
        Equal for encoders that transform alike.
    """

    def fit(self, graph: Graph) -> Self:
        """Learn the encoding from all the edges of a graph."""
        self.columns_: list[Hashable] = []
        self.numbers_: list[Hashable] = []
        self.categories_: list[tuple[Hashable, str]] = []
        self.gapped_ = np.empty(0, np.intp)
        self.scaler_: Scaler | None = None
        if (table := graph.edge_table) is not None:
            filled = ~np.isnan(table.numbers).all(axis=0)
            self.columns_ = list(table.sources)
            self.numbers_ = [table.number_names[column] for column in np.flatnonzero(filled)]
            self.categories_ = list(table.common_categories)
            if self.numbers_:
                numbers = table.numbers_named(self.numbers_)
                self.scaler_ = Scaler(numbers, "robust")
                self.gapped_ = np.flatnonzero(np.isnan(numbers).any(axis=0))
        self.sources_ = [
            *self.numbers_,
            *(self.numbers_[column] for column in self.gapped_),
            *(name for name, _ in self.categories_),
        ]
        self.n_features_out_ = len(self.sources_)
        self.key_ = state_key([self.columns_, self.sources_, self.categories_, self.scaler_])
        return self

    def transform(self, graph: Graph) -> np.ndarray:
        """Give a float32 row for each entry of ``graph.incoming``."""
        n_entries = graph.incoming.nnz
        if not n_entries or not self.n_features_out_:
            return np.zeros((n_entries, self.n_features_out_), np.float32)
        table = self._checked(graph.edge_table)
        blocks = []
        if self.scaler_ is not None:
            numbers = table.numbers_named(self.numbers_)
            blocks.append(self.scaler_.transform(numbers, np.arange(n_entries)))
            if len(self.gapped_):
                blocks.append(np.isnan(numbers[:, self.gapped_]))
        if self.categories_:
            blocks.append(table.one_hot(self.categories_))
        return join_blocks(blocks, sparse=False)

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
