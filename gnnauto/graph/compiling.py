"""Compiling loops with Numba, cached on disk wherever that is possible."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(*signature: Any, stamp: str = "", **options: Any) -> Callable[[Any], Any]:
    """Like ``numba.njit``, without the GIL.

    Numba sees a change only in a function's own file. A `stamp` of the other files that it is
    built from goes into the cache's file name, so that no stale code survives an upgrade.
    """
    njit: Any = partial(numba.njit, *signature, nogil=True, **options)

    def decorate(function: Any) -> Any:
        function.__qualname__ += stamp
        try:
            return njit(cache=True)(function)
        except RuntimeError:  # neither the package's folder nor the user's cache is writable
            return njit()(function)

    return decorate
