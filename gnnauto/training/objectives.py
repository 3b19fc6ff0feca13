"""What training minimises."""

import keras
import numpy as np

from gnnauto.ops import Tensor

_MEMORY = 0.8  # the weight of earlier epochs in the consistency term's target
RAMP_EPOCHS = 100


def class_targets(
    rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, shape: tuple[int, int]
) -> Tensor:
    """Each output row's share of the total weight, by class. Unlabelled rows have none."""
    totals = np.bincount(rows * shape[1] + codes, weights / weights.sum(), shape[0] * shape[1])
    return keras.ops.convert_to_tensor(totals.reshape(shape).astype(np.float32))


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
