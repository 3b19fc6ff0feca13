"""Chooses between the CPU kernels and the portable ops, and runs traced functions."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import keras
import tensorflow as tf

_MODULES = {"kernels": "gnnauto.ops.cpu.bridge", "portable": "gnnauto.ops.portable"}
_KERAS_TRAINER = "keras.src.backend.tensorflow.trainer"
_local = threading.local()


@contextmanager
def use(name: str) -> Iterator[None]:
    """Run, or trace, this thread's ops with "kernels" or with "portable" ops.

    Use "kernels" round your own `tf.function` training loop on a CPU, if it will not be exported.
    """
    if name not in _MODULES:
        raise ValueError(f"Expected 'kernels' or 'portable', got {name!r}.")
    outer = getattr(_local, "name", None)
    _local.name = name
    try:
        yield
    finally:
        _local.name = outer


@cache
def _has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def preferred() -> str:
    """The implementation for code that stays in this process."""
    on_cpu = keras.backend.backend() == "tensorflow" and not _has_gpu()
    return getattr(_local, "name", None) or ("kernels" if on_cpu else "portable")


def _traced_by_keras_without_xla() -> bool:
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__") == _KERAS_TRAINER and "self" in frame.f_locals:
            model = frame.f_locals["self"]
            if isinstance(model, keras.Model):
                return not model.jit_compile
    return False


def implementation(tensor: Any) -> Any:
    """The module whose ops should run on `tensor` here.

    Kernels call back into Python, which an exported or XLA-compiled graph cannot do. So a trace
    gets them only when it is known to be neither: ours, or that of Keras's fit and predict.
    """
    name = preferred()
    if name == "kernels":
        stays_here = (
            getattr(_local, "name", None)
            or tf.executing_eagerly()
            or _traced_by_keras_without_xla()
        )
        if not stays_here or keras.backend.standardize_dtype(tensor.dtype) != "float32":
            name = "portable"
    return import_module(_MODULES[name])


def load() -> None:
    """Load the implementation now. The first time ever, that compiles the kernels."""
    import_module(_MODULES[preferred()])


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
    with use(preferred()):
        traced = tf.function(
            lambda *flat: function(*tf.nest.pack_sequence_as(layout, flat)), autograph=False
        )
        concrete = traced.get_concrete_function(*specs)
    return lambda flat: concrete.inference_fn.call_preflattened(flat + concrete.captured_inputs)


@contextmanager
def working() -> Iterator[None]:
    """Make a run of calls to compiled functions cheap, and their failures ordinary exceptions."""
    try:
        if preferred() == "portable":
            yield
            return
        from gnnauto.ops.cpu.buffers import reusing_buffers

        # The kernels bring their own threads, so TensorFlow needs only one.
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"), reusing_buffers():
            yield
    except tf.errors.ResourceExhaustedError as error:
        raise MemoryError("The network does not fit in memory. Make it narrower.") from error
