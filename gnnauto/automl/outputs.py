"""Predictions of any of AutoGNN's models, with a column for each class, label or value."""

from typing import Any

import numpy as np

from gnnauto.tasks import Task


def outputs_of(model: Any, X: Any, task: Task) -> np.ndarray:
    """Return what a network or a baseline predicts. Probabilities are kept as float32."""
    found = model.outputs(X)
    if found.shape[1] < task.n_outputs:  # a user's cv may keep a class from a network
        found, known = np.zeros((len(X), task.n_outputs), np.float32), found
        found[:, task.encode(model.classes_)] = known
    return found.astype(np.float32 if task.gives_probabilities else np.float64, copy=False)
