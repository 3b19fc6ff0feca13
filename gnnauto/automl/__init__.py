"""AutoGNN: baselines, a portfolio and a search over all families, and their ensemble."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gnnauto.automl.predictors import AutoGNNClassifier, AutoGNNRegressor
from gnnauto.automl.verdict import Verdict

if TYPE_CHECKING:
    from gnnauto.automl.comparison import Comparison, compare_with_baselines

__all__ = [
    "AutoGNNClassifier",
    "AutoGNNRegressor",
    "Comparison",
    "Verdict",
    "compare_with_baselines",
]


def __getattr__(name: str) -> Any:
    # On first use, so that a model which only predicts does not wait for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("gnnauto.automl.comparison"), name)
