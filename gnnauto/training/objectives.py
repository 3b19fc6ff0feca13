"""What training minimises."""

import keras

from gnnauto import ops
from gnnauto.ops import Tensor

_MEMORY = 0.8  # the weight of earlier epochs in the consistency term's target
RAMP_EPOCHS = 100


def _sigmoid_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """`targets` holds the weights of each label's presence, then those of its absence."""
    present, absent = keras.ops.split(targets, 2, axis=1)
    return keras.ops.sum((present + absent) * keras.ops.softplus(logits) - present * logits)


def _squared_error(estimates: Tensor, targets: Tensor) -> Tensor:
    """`targets` holds each row's weighted sums of 1, y and y², since a node may repeat."""
    weights, (sums, squares) = targets[:, :1], keras.ops.split(targets[:, 1:], 2, axis=1)
    return keras.ops.sum((weights * estimates - 2 * sums) * estimates + squares)


LOSSES = {"classes": ops.cross_entropy, "labels": _sigmoid_cross_entropy, "values": _squared_error}
"""By kind of task. The targets carry the rows' weights, and unlabelled rows have none."""


def consistency(logits: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The mean squared distance between noisy predictions and their sharpened recent average.

    Also gives that average, updated, as the next epoch's `memory`.
    """
    probabilities = keras.ops.softmax(logits)
    memory = keras.ops.stop_gradient(_MEMORY * memory + (1 - _MEMORY) * probabilities)
    # Damping the common classes stops them from swallowing the rest.
    sharpened = memory * memory * keras.ops.rsqrt(keras.ops.sum(memory, axis=0) + 1e-12)
    sharpened /= keras.ops.sum(sharpened, axis=1, keepdims=True)
    return keras.ops.mean(keras.ops.square(probabilities - sharpened)) * logits.shape[1], memory
