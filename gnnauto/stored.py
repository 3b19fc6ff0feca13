"""The names under which classes stand in a model file."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

STORED: dict[str, type] = {}


def stored(name: str) -> Callable[[_Class], _Class]:
    """Let model files hold instances of a class, under a name that never changes."""

    def register(kind: _Class) -> _Class:
        STORED[name] = kind
        return kind

    return register
