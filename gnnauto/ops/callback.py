"""Calls NumPy functions from a TensorFlow graph, without copies and with little overhead.

This is `tf.numpy_function` less two costs that would add half to a small graph's epoch. It
rests on private names of TensorFlow, which every fit in the tests goes through.

- TensorFlow parses NumPy's version string for each output. Its `EagerFunc` hook skips that.
- Python builds and discards a thread state round each call from one of TensorFlow's threads.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import script_ops

from gnnauto.ops import Tensor
from gnnauto.ops.arrays import record_type
from gnnauto.ops.tracing import as_tensor

Shape = Sequence[int | None] | None
_thread = threading.local()


def _keep_thread_state() -> None:
    _thread.kept = True
    if all(thread.ident != threading.get_ident() for thread in threading.enumerate()):
        ctypes.pythonapi.PyGILState_Ensure()  # while one is open, the state stays


def _reader(argument: Any, tensors: list[Tensor]) -> Callable[[list[Any]], Any]:
    """Append the argument's tensors; give the function that rebuilds it from their values."""
    if argument is None or isinstance(argument, int | float):
        return lambda values: argument
    start = len(tensors)
    if isinstance(argument, dict):
        kind = record_type(argument)
        fields = [field for field in kind._fields if field in argument]
        tensors += [argument[field] for field in fields]
    else:
        tensors += argument if isinstance(argument, list) else [argument]
    where = slice(start, len(tensors))
    if isinstance(argument, dict):
        return lambda values: kind(**dict(zip(fields, values[where], strict=True)))
    return itemgetter(where if isinstance(argument, list) else start)


class _Callback(script_ops.EagerFunc):
    def __init__(self, function: Callable[..., Any], readers: list[Callable[..., Any]]) -> None:
        self.function, self.readers = function, readers

    def __call__(self, device: Any, token: Any, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if not hasattr(_thread, "kept"):
            _keep_thread_state()
        values = [array if array.ndim else array.item() for array in arrays]
        results = self.function(*[read(values) for read in self.readers])
        if not isinstance(results, list):
            results = [results]
        return [np.asarray(result, order="C") for result in results]


def call(function: Callable[..., Any], shapes: Sequence[Shape], *arguments: Any) -> list[Tensor]:
    """Run `function` on NumPy views of `arguments`, for float32 outputs of the given shapes.

    A dict arrives as a `CSR` or `Gathered`, and a list as a list. None and numbers pass through.
    """
    tensors: list[Tensor] = []
    callback = _Callback(function, [_reader(argument, tensors) for argument in arguments])
    if tf.executing_eagerly():
        results = callback(None, None, [np.asarray(tensor) for tensor in tensors])
        return [as_tensor(result) for result in results]
    # The registry's reference is weak, so the graph has to hold one.
    tf.compat.v1.get_default_graph().add_to_collection("gnnauto_callbacks", callback)
    token = script_ops._py_funcs.insert(callback)
    outputs = tf.raw_ops.PyFuncStateless(
        input=tensors, token=token, Tout=[tf.float32] * len(shapes)
    )
    for output, shape in zip(outputs, shapes, strict=True):
        output.set_shape(shape)
    return list(outputs)
