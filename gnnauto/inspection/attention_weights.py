"""The attention that a GAT pays to each edge."""

from typing import Any

import numpy as np
import pandas as pd

from gnnauto.families.gat import Attention
from gnnauto.inspection.unwrap import require_network
from gnnauto.network.stage import within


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
    found = require_network(model, warn=True)
    estimator, architecture = found.estimator, found.estimator.architecture_
    layers = [stage.layer for stage in architecture.stages if isinstance(stage.layer, Attention)]
    if not layers:
        raise TypeError(
            f"A {type(estimator).__name__} has no attention: that needs a GAT. For other "
            "networks, see explain."
        )
    examples = found.examples(X)
    examples = examples.alone() if examples.pools else examples
    feeder = estimator.feeder(examples.graph)
    block = feeder.block(np.unique(examples.positions))
    # The targets are the leading rows of the block, in every layer.
    targets, sources = block.matrix.tocoo().coords
    sources, targets = (ends[: block.matrix.indptr[block.reach[0]]] for ends in (sources, targets))
    batch, arrays = feeder.batch(block), architecture.checked(estimator.weights_)
    inputs = zip(architecture.steps(), architecture.activations(arrays, batch), strict=False)
    weights = np.hstack(
        [
            stage.layer.attention_weights(
                within(arrays, f"{prefix}layer."), x, batch.edges, block.reach[0]
            )
            for (prefix, stage, _), x in inputs
            if isinstance(stage.layer, Attention)
        ]
    )

    sources, targets = block.nodes[sources], block.nodes[targets]
    ids, edges = examples.graph.ids, {}
    if examples.pools:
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
