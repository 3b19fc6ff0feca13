"""Parameter search, with trials chosen by KerasTuner's oracles."""

from gnnauto.search.tuner import TunerSearchCV

__all__ = ["TunerSearchCV"]
