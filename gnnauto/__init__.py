"""Graph neural networks as scikit-learn estimators, tuned by KerasTuner."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gnnauto.version import __version__ as __version__

if TYPE_CHECKING:
    from gnnauto.automl import AutoGNNClassifier, AutoGNNRegressor
    from gnnauto.estimators import (
        ChebNetClassifier,
        ChebNetRegressor,
        GATClassifier,
        GATRegressor,
        GCNClassifier,
        GCNRegressor,
        SAGEClassifier,
        SAGERegressor,
    )
    from gnnauto.features import MapFeatures
    from gnnauto.features.leaks import LeakWarning
    from gnnauto.graph import Graph, Nodes
    from gnnauto.search import TunerSearchCV
    from gnnauto.storage import load, save
    from gnnauto.tables import load_tables

__all__ = [
    "AutoGNNClassifier",
    "AutoGNNRegressor",
    "ChebNetClassifier",
    "ChebNetRegressor",
    "GATClassifier",
    "GATRegressor",
    "GCNClassifier",
    "GCNRegressor",
    "Graph",
    "LeakWarning",
    "MapFeatures",
    "Nodes",
    "SAGEClassifier",
    "SAGERegressor",
    "TunerSearchCV",
    "load",
    "load_tables",
    "save",
]

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "AutoGNNClassifier": "automl",
    "AutoGNNRegressor": "automl",
    "ChebNetClassifier": "estimators",
    "ChebNetRegressor": "estimators",
    "GATClassifier": "estimators",
    "GATRegressor": "estimators",
    "GCNClassifier": "estimators",
    "GCNRegressor": "estimators",
    "Graph": "graph",
    "LeakWarning": "features.leaks",
    "MapFeatures": "features",
    "Nodes": "graph",
    "SAGEClassifier": "estimators",
    "SAGERegressor": "estimators",
    "TunerSearchCV": "search",
    "load": "storage",
    "load_tables": "tables",
    "save": "storage",
}
_SUBPACKAGES = ("datasets", "inspection", "layers", "ops", "plot")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gnnauto.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"gnnauto.{name}")
    raise AttributeError(f"module 'gnnauto' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])
