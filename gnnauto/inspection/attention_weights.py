"""The attention that a GAT pays to each edge."""

from typing import Any

import numpy as np
import pandas as pd

from gnnauto.graph import Graphs
from gnnauto.inspection.unwrap import require_network


def attention(model: Any, X: Any) -> pd.DataFrame:
    """Give the attention on each edge into the nodes of X, in every layer and head.

    It says how a layer mixes what it hears, not what the prediction rests on: see `explain`.

    Parameters
    ----------
    model : estimator
        A fitted GAT, or a Pipeline or search that holds one.
    X : Nodes, Graph or list of Graph

    Returns
    -------
    DataFrame
        ``source`` and ``target``, as ids; ``layer`` and ``head``, from 1; ``weight``, which sums
        to 1 over a target's sources; and ``self_loop``. For a list, ``graph`` comes first: the
        position in X. A node that X lists twice is given once.
    """
    from gnnauto.layers import GATConv

    found = require_network(model, warn=True)
    estimator, network = found.estimator, found.estimator.model_
    layers = [stage.layer for stage in network.stages if isinstance(stage.layer, GATConv)]
    if not layers:
        raise TypeError(
            f"A {type(estimator).__name__} has no attention: that needs a GAT. For a ChebNet, see "
            "explain and frequency_response."
        )
    examples = found.examples(X)
    if isinstance(examples, Graphs):
        examples = Graphs(examples.members)
    feeder = estimator._feeder(examples.graph)
    block = feeder.block(np.unique(examples.positions))
    # The targets are the leading rows of the block, in every layer.
    targets, sources = block.matrix.tocoo().coords
    sources, targets = (ends[: block.matrix.indptr[block.reach[0]]] for ends in (sources, targets))
    by_layer = _weights_by_layer(network, layers, feeder.batch(block))
    weights = np.hstack([each[: len(targets)] for each in by_layer])

    sources, targets = block.nodes[sources], block.nodes[targets]
    ids, edges = examples.graph.ids, {}
    if isinstance(examples, Graphs):
        ids = pd.concat([pd.Series(member.ids) for member in examples]).to_numpy()
        edges["graph"] = np.searchsorted(np.asarray(examples.graph.offsets), targets, "right") - 1
    edges |= {"source": ids[sources], "target": ids[targets]}
    heads = [(at, head + 1) for at, layer in enumerate(layers, 1) for head in range(layer.heads)]
    layer_numbers, head_numbers = np.tile(np.array(heads, np.int32).T, len(targets))
    return pd.DataFrame(
        {name: np.repeat(column, len(heads)) for name, column in edges.items()}
        | {"layer": layer_numbers, "head": head_numbers, "weight": weights.ravel()}
        | {"self_loop": np.repeat(sources == targets, len(heads))}
    )


def _weights_by_layer(network: Any, layers: list[Any], batch: Any) -> list[np.ndarray]:
    """Run a network of our own, noting each layer's attention as the layer is reached."""
    noted = []

    def noting(layer: Any, convolve: Any) -> Any:
        def call(x: Any, edges: Any, reach: Any, noise: Any) -> Any:
            noted.append(np.asarray(layer.attention_weights(x, edges, reach)))
            return convolve(x, edges, reach, noise)

        return call

    for layer in layers:
        layer.convolve = noting(layer, layer.convolve)
    network.forward(*batch)
    return noted
