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

_MOST_VALUES_COPIED = 2**22  # larger blocks share one copy of the features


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


def _features_key(graph: Graph, encoder: FeatureEncoder) -> tuple[Any, ...]:
    return graph.structure_key, graph.n_anchored, graph.features_key, graph.ids_key, encoder.key_


def _key(
    graph: Graph, targets: np.ndarray, encoder: FeatureEncoder, network: Network, trainable: bool
) -> tuple[Any, ...]:
    messages = network.graph_layer.operator, network.hops
    return *_features_key(graph, encoder), *messages, content_key(targets), trainable


def _bytes(tensors: Any) -> int:
    return sum(4 * tensor.shape.num_elements() for tensor in tf.nest.flatten(tensors))


@remember(_key, entries=24, megabytes=512, size=_bytes)
def _batch(
    graph: Graph, targets: np.ndarray, encoder: FeatureEncoder, network: Network, trainable: bool
) -> Batch:
    layer = network.graph_layer
    block = receptive_field(message_matrix(layer.operator, graph), targets, network.hops)
    edges = sparse_arrays(block.matrix, trainable=trainable, ordered=layer.ordered_edges)
    edges = tf.nest.map_structure(tf.constant, edges)
    is_large = len(block.nodes) * encoder.n_features_out_ > _MOST_VALUES_COPIED
    if not encoder.sparse_ and is_large and 2 * len(block.nodes) > graph.n_nodes:
        features = {"matrix": _all_features(graph, encoder), "rows": block.nodes.astype(np.int32)}
    else:
        features = encoder.transform(graph, block.nodes)
    if sp.issparse(features):
        features = sparse_arrays(features, trainable=trainable)
    return tf.nest.map_structure(tf.convert_to_tensor, Batch(features, edges, block.reach))


@remember(_features_key, entries=2, megabytes=1024, size=_bytes)
def _all_features(graph: Graph, encoder: FeatureEncoder) -> Any:
    return tf.constant(encoder.transform(graph))
