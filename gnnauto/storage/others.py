"""The parts of scikit-learn's models that only skops can hold, such as a forest's trees."""

from typing import Any

# What scikit-learn's fitted trees hold, beyond the types that skops trusts by itself.
_TRUSTED = {
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}


def write_others(others: list[Any]) -> bytes:
    from skops import io

    return io.dumps(others)


def foreign_types(content: bytes) -> list[str]:
    """Name what a skops file holds beyond the types that every file may."""
    from skops import io

    return [name for name in io.get_untrusted_types(data=content) if name not in _TRUSTED]


def read_others(content: bytes, trusted: list[str]) -> list[Any]:
    from skops import io

    return io.loads(content, trusted=[*_TRUSTED, *trusted])
