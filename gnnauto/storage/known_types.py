"""The classes and functions that a model file may name."""

from functools import cache
from inspect import isfunction
from pydoc import locate
from typing import Any, NoReturn

from sklearn.base import BaseEstimator

from gnnauto.stored import STORED

# Files hold the names on the left, which never change. The classes may move or be renamed.
_OWN = {
    "AutoGNNClassifier": "automl.AutoGNNClassifier",
    "AutoGNNRegressor": "automl.AutoGNNRegressor",
    "ChebNetClassifier": "estimators.ChebNetClassifier",
    "ChebNetRegressor": "estimators.ChebNetRegressor",
    "GATClassifier": "estimators.GATClassifier",
    "GATRegressor": "estimators.GATRegressor",
    "GCNClassifier": "estimators.GCNClassifier",
    "GCNRegressor": "estimators.GCNRegressor",
    "SAGEClassifier": "estimators.SAGEClassifier",
    "SAGERegressor": "estimators.SAGERegressor",
    "MapFeatures": "features.MapFeatures",
    "TunerSearchCV": "search.TunerSearchCV",
    "category column": "features.columns.Category",
    "classes task": "tasks.Classes",
    "constant": "automl.baselines.Constant",
    "date column": "features.columns.Date",
    "edge encoder": "features.EdgeEncoder",
    "ensemble": "automl.ensemble.Ensemble",
    "ensemble member": "automl.ensemble.Member",
    "feature encoder": "features.FeatureEncoder",
    "feature table": "automl.node_tables.FeatureTable",
    "identity encoder": "features.identity.IdentityEncoder",
    "label propagation": "automl.propagation.LabelPropagation",
    "labels task": "tasks.Labels",
    "left out": "storage.known_types.LeftOut",
    "linear model": "storage.plain.LinearModel",
    "neighbour graph": "features.NeighbourGraph",
    "number column": "features.columns.Number",
    "scaler": "features.scaling.Scaler",
    "standardiser": "features.standardising.Standardiser",
    "table baseline": "automl.baselines.TableBaseline",
    "table encoder": "features.table.TableEncoder",
    "text column": "features.columns.Text",
    "trees": "storage.plain.Trees",
    "values by id": "automl.node_tables.ValuesById",
    "values task": "tasks.Values",
}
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


@cache
def _listed_types() -> dict[str, Any]:
    return {name: locate(f"gnnauto.{home}") for name, home in _OWN.items()}


def own_types() -> dict[str, Any]:
    return _listed_types() | STORED


def name_of(code: Any) -> str:
    """Give the name under which a class or a function is stored."""
    own = (name for name, kind in own_types().items() if kind is code)
    return next(own, f"{code.__module__}.{code.__qualname__}")


def find(name: str) -> Any:
    """Give the class or function of that name if every file may use it, else None."""
    if name in own_types():
        return own_types()[name]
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
