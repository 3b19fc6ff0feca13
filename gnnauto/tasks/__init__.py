"""Labelled examples: their task, checks, splits, scores and calibration."""

from gnnauto.tasks.base import Task
from gnnauto.tasks.classes import Classes
from gnnauto.tasks.labelled import Fold, Labelled, check_labelled, task_for
from gnnauto.tasks.labels import Labels
from gnnauto.tasks.values import Values

__all__ = ["Classes", "Fold", "Labelled", "Labels", "Task", "Values", "check_labelled", "task_for"]
