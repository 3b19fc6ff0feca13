"""Chooses the implementation that runs an op: by the kind of tensor, and by where it is traced."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

_MODULES = {"kernels": "gnnauto.ops.bridge", "portable": "gnnauto.ops.portable"}
# The public methods of keras.Model from which fit, evaluate and predict call a model.
_KERAS_STEPS = ("train_step", "test_step", "predict_step")

_local = threading.local()


@contextmanager
def use(name: str) -> Iterator[None]:
    """Run, or trace, this thread's ops on tensors with "kernels" or with "portable" ops.

    Use "kernels" round your own `tf.function` training loop on a CPU, if it will not be exported.
    Use "portable" round an estimator's `fit` to train on a GPU.
    """
    if name not in _MODULES:
        raise ValueError(f"Expected 'kernels' or 'portable', got {name!r}.")
    outer = getattr(_local, "name", None)
    _local.name = name
    try:
        yield
    finally:
        _local.name = outer


def for_training() -> str:
    """The estimators' implementation. A GPU does not change it: portable ops need more memory."""
    return getattr(_local, "name", None) or "kernels"


def implementation(tensor: Any) -> Any:
    """The module whose ops should run on `tensor` here."""
    if isinstance(tensor, np.ndarray):
        return import_module("gnnauto.ops.arrays")
    name = getattr(_local, "name", None) or ("kernels" if _suits_kernels() else "portable")
    is_float32 = import_module("keras").backend.standardize_dtype(tensor.dtype) == "float32"
    return import_module(_MODULES[name if is_float32 else "portable"])


def _suits_kernels() -> bool:
    """Whether a user's own Keras model runs on a CPU, and neither in XLA nor for export.

    Kernels call back into Python, which those cannot do.
    """
    keras = import_module("keras")
    if keras.backend.backend() != "tensorflow":
        return False
    tf = sys.modules["tensorflow"]
    if tf.config.get_visible_devices("GPU"):
        return False
    if tf.executing_eagerly():
        return True
    steps = (frame for frame, _ in traceback.walk_stack(None))
    owners = (frame.f_locals.get("self") for frame in steps if frame.f_code.co_name in _KERAS_STEPS)
    return any(isinstance(model, keras.Model) and not model.jit_compile for model in owners)


def load() -> None:
    """Load TensorFlow and all kernels now. The first time ever, that compiles them."""
    import_module(_MODULES[for_training()])
    if for_training() == "kernels":
        import_module("gnnauto.kernels.threads").load_all()
