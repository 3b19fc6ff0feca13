"""From nodes to the tensors that a program takes, cached across folds and trials."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from gnnauto.features import FeatureEncoder
from gnnauto.graph import Graph, Nodes
from gnnauto.graph.arrays import content_key
from gnnauto.graph.blocks import receptive_field, sparse_arrays
from gnnauto.graph.cache import remember
from gnnauto.graph.operators import message_matrix
from gnnauto.training.network import Network
from gnnauto.training.program import Batch


def batch_for(
    nodes: Nodes,
    encoder: FeatureEncoder,
    network: Network,
    *,
    trainable: bool = False,
    whole: bool = False,
) -> tuple[Batch, np.ndarray]:
    """What the nodes' outputs depend on, or the `whole` graph, and each node's output row."""
    if whole:
        targets, rows = np.arange(nodes.graph.n_nodes), nodes.positions
    else:
        targets, rows = np.unique(nodes.positions, return_inverse=True)
    return _batch(nodes.graph, targets, encoder, network, trainable), rows


def _key(
    graph: Graph, targets: np.ndarray, encoder: FeatureEncoder, network: Network, trainable: bool
) -> tuple[Any, ...]:
    data = graph.structure_key, graph.n_anchored, graph.features_key, graph.ids_key
    messages = network.graph_layer.operator, network.hops
    return *data, *messages, content_key(targets), encoder.key_, trainable


def _bytes(batch: Batch) -> int:
    return sum(4 * tensor.shape.num_elements() for tensor in tf.nest.flatten(batch))


@remember(_key, entries=24, megabytes=512, size=_bytes)
def _batch(
    graph: Graph, targets: np.ndarray, encoder: FeatureEncoder, network: Network, trainable: bool
) -> Batch:
    layer = network.graph_layer
    block = receptive_field(message_matrix(layer.operator, graph), targets, network.hops)
    edges = sparse_arrays(block.matrix, trainable=trainable, ordered=layer.ordered_edges)
    features = encoder.transform(graph, block.nodes)
    if sp.issparse(features):
        features = sparse_arrays(features, trainable=trainable)
    return tf.nest.map_structure(tf.constant, Batch(features, edges, block.reach))
