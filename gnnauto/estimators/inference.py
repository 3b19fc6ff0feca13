"""Exact outputs of a fitted network, in bounded memory."""

from collections.abc import Callable

import numpy as np

from gnnauto import ops
from gnnauto.estimators.batches import Feeder
from gnnauto.training.layerwise import layer_by_layer
from gnnauto.training.network import Network
from gnnauto.training.program import Program


def run_network(
    program: Program,
    arrays: list[np.ndarray],
    fitted_network: Callable[[], Network],
    feeder: Feeder,
    positions: np.ndarray,
    most_nodes: float,
    embed: bool,
) -> np.ndarray:
    """The logits or embeddings at `positions`, from blocks of at most about `most_nodes`."""
    targets, rows = np.unique(positions, return_inverse=True)
    is_union = feeder.graph.offsets is not None
    if not is_union and feeder.reaches_more(targets, most_nodes):
        outputs, rows = layer_by_layer(fitted_network(), *feeder.whole(), embed), positions
    else:
        weights = program.pack(arrays)
        groups = feeder.groups(targets, most_nodes) if is_union else [targets]
        with ops.working():
            outputs = np.concatenate(
                [program.outputs(weights, feeder.exact(group, False), embed) for group in groups]
            )
    outputs = outputs[rows]
    if not np.isfinite([outputs.min(), outputs.max()]).all():
        raise FloatingPointError(
            "The network overflowed on these features, which are far larger than in training."
        )
    return outputs
