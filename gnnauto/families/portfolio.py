"""The words in which a family tells AutoGNN what to try, and the starting points that all share.

The known-good settings follow Veličković et al. 2018 (GAT), He et al. 2022 (ChebNetII) and Luo et
al. 2024 (tuned residual networks), with variations.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

Choices = dict[str, Any]
"""A value for each axis of AutoGNN's space."""
Pick = Callable[[str], Any]
"""Gives a trial's value on an axis."""

# Each list is in order, so that neighbours in it behave alike.
AXES: dict[str, list[Any]] = {
    "width": [16, 32, 64, 128, 256, 512],
    "n_layers": [1, 2, 3, 4, 5, 7, 10, 15],
    "linear_head": [False, True],
    "residual": [False, True],
    "norm": [None, "layer", "batch"],
    "activation": ["relu", "elu"],
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.8],
    "input_dropout": [0.0, 0.2, 0.5, 0.6, 0.8],
    "l2": [0.0, 1e-5, 5e-5, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01],
    "learning_rate": [0.001, 0.003, 0.005, 0.01, 0.03],
    "scaling": ["row", "unit", "robust", "standard"],
    "consistency": [0.0, 0.5, 1.0, 2.0],
    "readout": ["sum", "mean", "attention", "max"],
    "batch_size": [16, 32, 64, 128, 256],
}

PLAIN: Choices = {
    "width": 64,
    "n_layers": 2,
    "linear_head": False,
    "residual": False,
    "norm": None,
    "activation": "relu",
    "dropout": 0.5,
    "input_dropout": 0.5,
    "l2": 5e-4,
    "learning_rate": 0.01,
    "scaling": "row",
    "consistency": 0.0,
    "readout": "mean",
    "batch_size": 32,
}
UNIT_ROWS: Choices = {"scaling": "unit", "l2": 2e-3}
DEEP: Choices = {
    "linear_head": True,
    "residual": True,
    "norm": "batch",
    "dropout": 0.2,
    "input_dropout": 0.0,
    "l2": 0.0,
    "scaling": "robust",
}
REGULARISED: Choices = {"norm": "layer", "dropout": 0.5, "input_dropout": 0.2, "l2": 5e-5}
POOLED: Choices = DEEP | {
    "readout": "sum",
    "n_layers": 3,
    "width": 32,
    "norm": None,
    "dropout": 0.1,
    "l2": 5e-5,
    "learning_rate": 0.005,
}


class Situation(Enum):
    """A kind of data, by the `Facts` that mark it."""

    FEW_LABELS = (("homophilous", True), ("wide", True), ("few_labels", True))
    WIDE = (("homophilous", True), ("wide", True), ("few_labels", False))
    NARROW = (("homophilous", True), ("wide", False))
    HETEROPHILOUS_NARROW = (("homophilous", False), ("wide", False))
    HETEROPHILOUS_WIDE = (("homophilous", False), ("wide", True))
    WHOLE_GRAPHS = (("whole_graphs", True),)


Portfolio = dict[Situation, dict[float, Choices]]
"""Known-good networks, by their rank among all families': 1 is the most promising. Each gives
what differs from `PLAIN`, and a "family" if it is not the family's first variant."""


class Axis(NamedTuple):
    """A family's own axis of the space."""

    values: list[Any]
    usual: Any
