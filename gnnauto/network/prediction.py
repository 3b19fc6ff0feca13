"""Exact outputs of a fitted network, in bounded memory."""

import numpy as np

from gnnauto.families.convolution import Weights
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.network.architecture import Architecture, Batch
from gnnauto.network.feeder import Feeder
from gnnauto.network.layerwise import layer_by_layer


def run_network(
    architecture: Architecture,
    weights: Weights,
    feeder: Feeder,
    positions: np.ndarray,
    *,
    most_nodes: float,
    embed: bool,
) -> np.ndarray:
    """The logits or embeddings at `positions`, from blocks of at most about `most_nodes`."""
    weights = architecture.checked(weights)
    targets, rows = np.unique(positions, return_inverse=True)
    with np.errstate(all="ignore"):  # an overflow is an error below
        if feeder.graph.offsets is None and feeder.reaches_more(targets, most_nodes):
            outputs = layer_by_layer(architecture, weights, *feeder.whole(), embed)[positions]
        else:
            batches = (_exact_batch(feeder, group) for group in feeder.groups(targets, most_nodes))
            parts = [architecture.forward(weights, batch, embed=embed) for batch in batches]
            outputs = np.concatenate(parts)[rows]
    if not np.isfinite([outputs.min(), outputs.max()]).all():
        raise FloatingPointError(
            "The network overflowed on these features, which are far larger than in training."
        )
    return outputs


@remember(lambda feeder, targets: (*feeder.key, content_key(targets)), entries=16)
def _exact_batch(feeder: Feeder, targets: np.ndarray) -> Batch:
    return feeder.batch(feeder.block(targets))
