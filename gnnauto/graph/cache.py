"""One bounded cache, by which folds and trials share what they have in common."""

import math
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from gnnauto.machine import memory_size

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_BYTES = 2e9
_MOST_OF_MEMORY = 1 / 8

# By function and key: the result and its bytes. The least recently used comes first.
_results: OrderedDict[tuple[Any, Hashable], tuple[Any, int]] = OrderedDict()
_lock = threading.Lock()
_limit: ContextVar[float] = ContextVar("cache_limit", default=math.inf)

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock held
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def remember(key: Callable[..., Hashable], *, entries: int) -> Callable[[_Function], _Function]:
    """Keep a function's latest results: at most `entries`, within the budget that all share."""

    def decorate(function: Any) -> Any:
        @wraps(function)
        def cached(*args: Any, **kwargs: Any) -> Any:
            place = function, key(*args, **kwargs)
            with _lock:
                if place in _results:
                    _results.move_to_end(place)
                    return _results[place][0]
            result = function(*args, **kwargs)
            if (size := size_of(result)) <= budget():
                with _lock:
                    _results[place] = result, size
                    for old in [each for each in _results if each[0] is function][:-entries]:
                        del _results[old]
                _trim()
            return result

        return cached

    return decorate


def budget() -> float:
    """The bytes that the cache may hold now."""
    return min(_MOST_BYTES, _MOST_OF_MEMORY * memory_size(), _limit.get())


def held_bytes() -> int:
    with _lock:
        return sum(size for _, size in _results.values())


@contextmanager
def cache_limit(size: float) -> Iterator[None]:
    """Meanwhile, hold the cache to so many bytes."""
    token = _limit.set(max(0, min(size, _limit.get())))
    try:
        _trim()
        yield
    finally:
        _limit.reset(token)


def _trim() -> None:
    excess = held_bytes() - budget()
    with _lock:
        for place, (_, size) in list(_results.items()):
            if excess > 0 and size:
                del _results[place]
                excess -= size


def size_of(value: Any) -> int:
    """The bytes of the arrays, tensors and text in a container or in one of our objects."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if sp.issparse(value):
        return size_of([value.data, value.indices, value.indptr])
    if isinstance(value, str):
        return len(value)
    if isinstance(value, dict):
        return size_of(list(value.items()))
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    if type(value).__module__.startswith("gnnauto."):
        return size_of(list(getattr(value, "__dict__", {}).values()))
    return 4 * math.prod(value.shape) if hasattr(value, "numpy") else 0
