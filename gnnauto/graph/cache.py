"""Bounded caches, by which folds and trials share what they have in common."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import cachetools

_Function = TypeVar("_Function", bound=Callable[..., Any])


def remember(
    key: Callable[..., Hashable],
    *,
    entries: int,
    megabytes: int = 1,
    size: Callable[[Any], int] = lambda value: 0,
) -> Callable[[_Function], _Function]:
    """Keep the latest results of a function: at most `entries`, of `megabytes` together."""
    limit = megabytes * 2**20
    cache: Any = cachetools.LRUCache(limit, lambda value: max(size(value), limit // entries))
    return cachetools.cached(cache, key, threading.Lock())  # type: ignore[return-value]
