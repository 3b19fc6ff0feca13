"""Predictions of any task, as a matrix with a column for each class, label or value."""

from typing import Any

import numpy as np

from gnnauto.estimators.tasks import Task

_TINY = np.float32(1e-10)


def outputs_of(model: Any, X: Any, task: Any) -> np.ndarray:
    """Return what a network or a baseline predicts. Probabilities are kept as float32."""
    found = model.outputs(X)
    if found.shape[1] < task.n_outputs:  # a user's cv may keep a class from a network
        found, known = np.zeros((len(X), task.n_outputs), np.float32), found
        found[:, task.encode(model.classes_)] = known
    return found.astype(np.float64 if task.kind == "values" else np.float32, copy=False)


def ideal_outputs(y: np.ndarray, task: Task) -> np.ndarray:
    """Return the `standardised` outputs of a model that knows `y`."""
    if task.kind != "classes":
        return task.encode(y)
    return task.encode(y)[:, None] == np.arange(task.n_outputs)


def standardised(outputs: np.ndarray, task: Task) -> np.ndarray:
    """Give values the variance 1, so that no output counts for more by its unit."""
    return task.encode(outputs) if task.kind == "values" else outputs


def adjusted(outputs: np.ndarray, task: Task, power: float = 1.0, odds: Any = 1.0) -> np.ndarray:
    """Raise probabilities to a power and multiply their odds. Values stay as they are."""
    if task.kind == "values":
        return outputs
    raised = (outputs + _TINY) ** np.float32(power) * odds
    if task.kind == "classes":
        return raised / raised.sum(axis=1, keepdims=True)
    return raised / (raised + (np.maximum(1 - outputs, 0) + _TINY) ** np.float32(power))
