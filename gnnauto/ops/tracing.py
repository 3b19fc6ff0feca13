"""Traces functions of ops with TensorFlow, and runs them with little overhead."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import tensorflow as tf

from gnnauto.graph.arrays import ALIGNMENT
from gnnauto.kernels.buffers import reusing_buffers
from gnnauto.machine import check_tensorflow_can_run
from gnnauto.ops.dispatch import for_training, use

_SMALLEST_SHARED = 2**17  # in bytes; a smaller array is quicker to copy

is_compiling = ContextVar("is_compiling", default=False)
"""Whether `compile_function` is tracing, so that gradients are taken within this trace alone."""


def as_tensor(array: np.ndarray) -> Any:
    """A tensor that may share the array's memory, which must then not change."""
    if (
        array.nbytes >= _SMALLEST_SHARED
        and array.ctypes.data % ALIGNMENT == 0
        and array.flags.carray
    ):
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)


def as_tensors(arrays: Any) -> Any:
    """`as_tensor` for each array of a dict or a named tuple. `tf.nest` would cost a small step."""
    if isinstance(arrays, dict):
        return {name: as_tensor(array) for name, array in arrays.items()}
    return (
        type(arrays)(*map(as_tensors, arrays)) if isinstance(arrays, tuple) else as_tensor(arrays)
    )


def compile_function(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """Trace `function` once, for nested arguments like `examples` with any leading sizes.

    The result takes the flattened arguments as a list and does not check them against the
    signature, which would take as long as a small graph's epoch.
    """
    specs = [
        tf.TensorSpec([None, *x.shape[1:]] if x.shape.rank else [], x.dtype)
        for x in tf.nest.flatten(examples)
    ]
    layout = tf.nest.map_structure(lambda _: None, examples)  # must not keep the data alive

    def on_flat(*flat: Any) -> Any:
        token = is_compiling.set(True)
        try:
            with use(for_training()), _placement():
                return function(*tf.nest.pack_sequence_as(layout, flat))
        finally:
            is_compiling.reset(token)

    concrete = tf.function(on_flat, autograph=False).get_concrete_function(*specs)
    return lambda flat: concrete.inference_fn.call_preflattened(flat + concrete.captured_inputs)


def _placement() -> AbstractContextManager[Any]:
    """Beside the kernels, all stays in the host's memory, against which jobs are planned."""
    return tf.device("/CPU:0") if for_training() == "kernels" else nullcontext()


@contextmanager
def running() -> Iterator[None]:
    """Make a run of calls to compiled functions cheap, and their failures ordinary exceptions."""
    check_tensorflow_can_run()
    # The kernels bring their own threads, so TensorFlow needs only one.
    executor = "SINGLE_THREADED_EXECUTOR" if for_training() == "kernels" else None
    try:
        with _placement(), tf.experimental.function_executor_type(executor), reusing_buffers():
            yield
    except tf.errors.ResourceExhaustedError as error:
        raise MemoryError("The network does not fit in memory. Make it narrower.") from error
