"""Keeping the terminal readable."""

import os
import sys
from importlib import import_module


def import_tensorflow_quietly() -> None:
    """Its C++ start-up writes to stderr before it reads any log setting."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            tensorflow = import_module("tensorflow")
            tensorflow.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    tensorflow.get_logger().setLevel("ERROR")
