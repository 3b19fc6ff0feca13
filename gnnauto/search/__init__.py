"""Parameter search and ensembling, with trials chosen by KerasTuner's oracles."""

from gnnauto.search.comparison import Comparison, compare_with_baselines
from gnnauto.search.predictors import AutoGNNClassifier, AutoGNNRegressor
from gnnauto.search.tuner import TunerSearchCV
from gnnauto.search.verdict import Verdict

__all__ = [
    "AutoGNNClassifier",
    "AutoGNNRegressor",
    "Comparison",
    "TunerSearchCV",
    "Verdict",
    "compare_with_baselines",
]
