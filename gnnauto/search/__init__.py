"""Parameter search and ensembling, with trials chosen by KerasTuner's oracles."""

from gnnauto.search.auto import AutoGNNClassifier
from gnnauto.search.tuner import TunerSearchCV

__all__ = ["AutoGNNClassifier", "TunerSearchCV"]
