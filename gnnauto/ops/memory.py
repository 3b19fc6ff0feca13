"""Hands large arrays to TensorFlow without a copy."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

ALIGNMENT = 64  # TensorFlow's own ops abort on less
_SMALLEST_SHARED = 2**17  # in bytes; a smaller array is quicker to copy


def aligned_empty(*shape: int) -> np.ndarray:
    """A float32 array that `as_tensor` can share."""
    size = 4 * math.prod(shape)
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, np.float32, memory, -memory.ctypes.data % ALIGNMENT)


def as_tensor(array: np.ndarray) -> Any:
    """A tensor that may share the array's memory, which must then not change."""
    if (
        array.nbytes >= _SMALLEST_SHARED
        and array.ctypes.data % ALIGNMENT == 0
        and array.flags.carray
    ):
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)
