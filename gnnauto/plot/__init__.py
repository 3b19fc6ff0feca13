"""Pictures of a search, of a fitted model and of what it relies on, drawn with matplotlib.

Each function draws on the axes that it is given, or on a new pyplot figure, and returns them.
"""

from gnnauto.plot.drawing import neighbourhood
from gnnauto.plot.inspections import attention, explanation, frequency_response, importance
from gnnauto.plot.models import (
    confusion_matrix,
    embeddings,
    learning_curves,
    predicted_against_true,
)
from gnnauto.plot.searches import graph_gain, leaderboard, parameter_effects, score_over_time

__all__ = [
    "attention",
    "confusion_matrix",
    "embeddings",
    "explanation",
    "frequency_response",
    "graph_gain",
    "importance",
    "leaderboard",
    "learning_curves",
    "neighbourhood",
    "parameter_effects",
    "predicted_against_true",
    "score_over_time",
]
