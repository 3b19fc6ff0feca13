"""Pictures of a search and of a fitted model, drawn with matplotlib.

Each function draws on the axes that it is given, or on a new pyplot figure, and returns them.
"""

from gnnauto.plot.models import confusion_matrix, embeddings, learning_curves
from gnnauto.plot.searches import graph_gain, leaderboard, parameter_effects, score_over_time

__all__ = [
    "confusion_matrix",
    "embeddings",
    "graph_gain",
    "leaderboard",
    "learning_curves",
    "parameter_effects",
    "score_over_time",
]
