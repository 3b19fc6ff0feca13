"""Fitted models as bytes that can be loaded without running code from them."""

from pathlib import Path
from pydoc import locate
from typing import Any
from zipfile import BadZipFile

# What scikit-learn's fitted trees hold, beyond the types that skops trusts by itself.
TRUSTED = {
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
}


def dump_models(content: Any) -> bytes:
    from skops import io

    return io.dumps(content)


def load_models(file: Path) -> Any:
    from skops import io

    try:
        types = io.get_untrusted_types(file=file)
        if foreign := [name for name in types if not _is_trusted(name)]:
            raise ValueError(f"it holds {', '.join(foreign)}")
        return io.load(file, trusted=types)
    except (BadZipFile, KeyError, ValueError) as error:
        raise ValueError(
            f"{file} is damaged or was not written by gnnauto: {error}. Delete it to go on "
            "without that trial's model."
        ) from error


def _is_trusted(name: str) -> bool:
    if not name.startswith("gnnauto."):
        return name in TRUSTED
    # Only classes defined here, not whatever one of the package's modules has imported.
    found = locate(name)
    return isinstance(found, type) and found.__module__.startswith("gnnauto.")
