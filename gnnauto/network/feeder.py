"""Cuts a graph into the batches that a network takes."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.features import EdgeEncoder, FeatureEncoder
from gnnauto.graph import Graph
from gnnauto.graph.blocks import (
    Block,
    member_arrays,
    member_block,
    receptive_field,
    rings,
    sparse_arrays,
)
from gnnauto.graph.cache import remember
from gnnauto.graph.operators import message_matrix
from gnnauto.network.architecture import Architecture, Batch
from gnnauto.network.layerwise import Rows
from gnnauto.ops import Sparse

_MOST_VALUES_COPIED = 2**22  # larger blocks share one copy of the features
_MOST_VALUES_KEPT = 2**27  # mini-batches of more features encode their own rows


class Feeder:
    """Cuts one graph into batches for one kind of network.

    Targets are distinct, sorted rows of the graph or, in a union, numbers of its members.
    """

    def __init__(
        self,
        graph: Graph,
        encoder: FeatureEncoder,
        edge_encoder: EdgeEncoder | None,
        architecture: Architecture,
        spare_bytes: float,
    ) -> None:
        self.most_values_kept = min(_MOST_VALUES_KEPT, spare_bytes / 4)
        self.graph, self.encoder, self.edge_encoder = graph, encoder, edge_encoder
        self.layer, self.hops = architecture.graph_layer, architecture.hops
        self.features_key = graph.structure_key, graph.features_key, graph.ids_key, encoder.key_
        self.key: tuple[Any, ...] = (*self.features_key, self.layer.operator, self.hops)
        if edge_encoder is not None:
            self.key += graph.edge_features_key, edge_encoder.key_

    @cached_property
    def matrix(self) -> sp.csr_array:
        return message_matrix(self.layer.operator, self.graph)

    def block(self, targets: np.ndarray) -> Block:
        """All that the targets' outputs depend on."""
        if self.graph.offsets is not None:
            return member_block(self.matrix, self.graph.offsets, targets, self.hops)
        return receptive_field(self.matrix, targets, self.hops)

    def reaches_more(self, targets: np.ndarray, most_nodes: float) -> bool:
        """Whether the block of these nodes would hold more than `most_nodes`."""
        if self.graph.n_nodes <= most_nodes:
            return False
        return sum(map(len, rings(self.matrix, targets, self.hops, most_nodes))) > most_nodes

    def groups(self, targets: np.ndarray, most_nodes: float) -> list[np.ndarray]:
        """Members of a union, in runs of about `most_nodes`. Nodes stay together."""
        if self.graph.offsets is None:
            return [targets]
        runs = np.cumsum(np.diff(self.graph.offsets)[targets]) // max(1, most_nodes)
        return np.split(targets, np.flatnonzero(np.diff(runs)) + 1)

    def batch(self, block: Block, trainable: bool = False, one_of_many: bool = False) -> Batch:
        """The block's arrays. `trainable` adds the transposes that gradients need."""
        edges = sparse_arrays(block.matrix, trainable=trainable, ordered=self.layer.ordered_edges)
        if self.edge_encoder is not None:
            edges["features"] = self._edge_features.take(block.entries(self.matrix), axis=0)
        if block.sizes is not None:
            edges |= member_arrays(block.sizes)
        features = self._features(block.nodes, one_of_many)
        if sp.issparse(features):
            features = sparse_arrays(features, trainable=trainable)
        return Batch(features, edges, block.reach)

    def whole(self) -> tuple[Rows, Sparse]:
        """The features and edges of a pass made layer by layer. The edges are not copied."""

        def read(rows: slice) -> Any:
            features = self.encoder.transform(self.graph, np.arange(rows.start, rows.stop))
            return sparse_arrays(features, trainable=False) if self.encoder.sparse_ else features

        edges = sparse_arrays(self.matrix, trainable=False)
        if self.edge_encoder is not None:
            edges["features"] = self._edge_features
        encoder = self.encoder
        return Rows(
            read,
            self.graph.n_nodes,
            encoder.n_features_out_,
            encoder.values_per_row_,
        ), edges

    def _features(self, nodes: np.ndarray, one_of_many: bool) -> Any:
        graph, encoder = self.graph, self.encoder
        if one_of_many:
            is_small = graph.n_nodes * encoder.values_per_row_ <= self.most_values_kept
            shares = (is_small and not graph.features_mapped) or self._is_table
        else:
            is_large = len(nodes) * encoder.n_features_out_ > _MOST_VALUES_COPIED
            repays = self._is_table if encoder.sparse_ else is_large
            shares = repays and 2 * len(nodes) > graph.n_nodes
        if not shares:
            return encoder.transform(graph, nodes)
        if encoder.sparse_:
            return self._all_features[nodes]
        return {"matrix": self._all_features, "rows": nodes.astype(np.int32)}

    @cached_property
    def _is_table(self) -> bool:
        """Dates and text are too slow to parse again at each step."""
        return isinstance(self.graph.features, pd.DataFrame)

    @cached_property
    @remember(lambda self: self.features_key, entries=2)
    def _all_features(self) -> Any:
        return self.encoder.transform(self.graph)

    @cached_property
    @remember(lambda self: self.key, entries=2)
    def _edge_features(self) -> np.ndarray:
        assert self.edge_encoder is not None
        return self.layer.operator.edge_features(
            self.graph, self.edge_encoder.transform(self.graph)
        )
