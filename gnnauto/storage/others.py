"""The parts of scikit-learn's models that only skops can hold, such as a forest's trees."""

from typing import Any

from gnnauto.search.model_files import TRUSTED


def foreign_types(content: bytes) -> list[str]:
    """Name what a skops file holds beyond the types that every file may."""
    from skops import io

    return [name for name in io.get_untrusted_types(data=content) if name not in TRUSTED]


def read_others(content: bytes, trusted: list[str]) -> list[Any]:
    from skops import io

    return io.loads(content, trusted=[*TRUSTED, *trusted])
