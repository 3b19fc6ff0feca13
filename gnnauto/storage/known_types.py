"""The classes and functions that a model file may name."""

from inspect import isfunction
from pydoc import locate
from typing import Any, NoReturn

from sklearn.base import BaseEstimator

from gnnauto.storage.schemas import SCHEMAS

_NAMES = {f"gnnauto.{schema.home}": name for name, schema in SCHEMAS.items()}
# Besides estimators: scorers, splitters and the other parts of scikit-learn's meta-estimators.
_HOMES_OF_PARTS = (
    "sklearn.calibration",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._split",
    "sklearn.utils._metadata_requests",
)
_HOMES_OF_FUNCTIONS = ("sklearn.metrics.", "sklearn.feature_selection.")
_NOT_FOR_MODELS = {"conftest", "datasets", "experimental", "externals", "tests", "_build_utils"}


class LeftOut:
    """Stands in for code that only training or scoring used, and refuses to be used for it."""

    def __init__(self, option: str, description: str) -> None:
        self.option = option
        self.description = description

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            f"This model was loaded from a file, which cannot hold the {self.description} that "
            f"was in its {self.option}. Set {self.option} again to train or score with it."
        )

    def __repr__(self) -> str:
        return f"<{self.description}, which was not saved: set {self.option} again>"


def name_of(code: Any) -> str:
    """Give the name under which a class or a function is stored."""
    path = f"{code.__module__}.{code.__qualname__}"
    return _NAMES.get(path, path)


def declared_name(kind: type) -> str | None:
    """Give the name in `SCHEMAS` of a class, or else of its nearest base that has one."""
    return next((name for name in map(name_of, kind.__mro__) if name in SCHEMAS), None)


def find(name: str) -> Any:
    """Give the class or function of that name if every file may use it, else None."""
    if name in SCHEMAS:
        return SCHEMAS[name].kind
    parts = name.split(".")
    # Checked first, because looking a name up imports its module.
    if parts[0] != "sklearn" or _NOT_FOR_MODELS.intersection(parts):
        return None
    found = locate(name)
    if isinstance(found, type):
        is_allowed = issubclass(found, BaseEstimator) or found.__module__ in _HOMES_OF_PARTS
    else:
        is_allowed = isfunction(found) and name.startswith(_HOMES_OF_FUNCTIONS)
    # A name that a scikit-learn module merely imports does not count.
    return found if is_allowed and name_of(found) == name else None
