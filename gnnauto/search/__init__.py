"""Parameter search and ensembling, with trials chosen by KerasTuner's oracles."""

from gnnauto.search.predictors import AutoGNNClassifier, AutoGNNRegressor
from gnnauto.search.tuner import TunerSearchCV

__all__ = ["AutoGNNClassifier", "AutoGNNRegressor", "TunerSearchCV"]
