"""Hands large arrays to TensorFlow without a copy."""

from typing import Any

import numpy as np
import tensorflow as tf

from gnnauto.graph.arrays import ALIGNMENT

_SMALLEST_SHARED = 2**17  # in bytes; a smaller array is quicker to copy


def as_tensor(array: np.ndarray) -> Any:
    """A tensor that may share the array's memory, which must then not change."""
    if (
        array.nbytes >= _SMALLEST_SHARED
        and array.ctypes.data % ALIGNMENT == 0
        and array.flags.carray
    ):
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)
