"""Keeping the terminal readable."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# Another process holds the text, since an abort would leave this one no chance to show it.
_KEEPER = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.stderr.buffer.write(sys.stdin.buffer.read())
"""


@contextmanager
def stderr_only_on_failure() -> Iterator[None]:
    """Hold back all that is written to stderr, and show it if the block raises or crashes."""
    sys.stderr.flush()
    with subprocess.Popen([sys.executable, "-IS", "-c", _KEEPER], stdin=subprocess.PIPE) as keeper:
        stderr = os.dup(2)
        try:
            os.dup2(keeper.stdin.fileno(), 2)  # type: ignore[union-attr]
            yield
            sys.stderr.flush()
            keeper.kill()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def import_tensorflow_quietly() -> None:
    """Its C++ start-up writes to stderr before it reads any log setting."""
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # Fatal messages still show.
    with stderr_only_on_failure():
        tensorflow = import_module("tensorflow")
        tensorflow.config.list_physical_devices()
    tensorflow.get_logger().setLevel("ERROR")
