"""AutoGNN: baselines, a portfolio and a search over all families, and their ensemble."""

from gnnauto.automl.comparison import Comparison, compare_with_baselines
from gnnauto.automl.predictors import AutoGNNClassifier, AutoGNNRegressor
from gnnauto.automl.verdict import Verdict

__all__ = [
    "AutoGNNClassifier",
    "AutoGNNRegressor",
    "Comparison",
    "Verdict",
    "compare_with_baselines",
]
