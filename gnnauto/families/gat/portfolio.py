"""The known-good networks with which AutoGNN starts."""

from gnnauto.families.portfolio import (
    DEEP,
    POOLED,
    REGULARISED,
    UNIT_ROWS,
    Choices,
    Portfolio,
    Situation,
)

_PAPER: Choices = {
    "heads": 8,
    "activation": "elu",
    "dropout": 0.6,
    "input_dropout": 0.6,
    "attention_dropout": 0.6,
    "learning_rate": 0.005,
}
_STEADY = _PAPER | {"consistency": 1.0, "learning_rate": 0.01}
_LIGHT = _STEADY | {"heads": 2, "attention_dropout": 0.4}
_POOLED = POOLED | {"heads": 4}
PORTFOLIO: Portfolio = {
    Situation.FEW_LABELS: {
        2: _STEADY | UNIT_ROWS | {"attention_dropout": 0.4},
        5: _LIGHT,
        7: _STEADY | {"attention_dropout": 0.2},
        10: _PAPER,
        11: _LIGHT | {"n_layers": 3, "dropout": 0.3},
        14: _LIGHT | {"scaling": "robust", "l2": 0.01, "input_dropout": 0.8},
        16: DEEP | {"n_layers": 3, "norm": None, "dropout": 0.5, "l2": 0.01},
    },
    Situation.WIDE: {
        3: DEEP | REGULARISED | {"n_layers": 3, "learning_rate": 0.005},
        6: DEEP | REGULARISED | {"heads": 4, "width": 128, "input_dropout": 0.5},
        8: _PAPER | {"scaling": "robust", "residual": True, "attention_dropout": 0.2},
    },
    Situation.NARROW: {
        3: DEEP | {"heads": 4, "norm": "layer", "l2": 5e-5},
        4: _PAPER | {"dropout": 0.2, "input_dropout": 0.0, "attention_dropout": 0.2},
        5: DEEP | {"n_layers": 4, "dropout": 0.3},
    },
    Situation.HETEROPHILOUS_NARROW: {
        2: DEEP | {"n_layers": 4, "heads": 4},
        6: DEEP | {"n_layers": 15},
    },
    Situation.HETEROPHILOUS_WIDE: {
        2: _PAPER | {"scaling": "unit", "residual": True, "attention_dropout": 0.0},
        5: {"n_layers": 4, "scaling": "robust", "linear_head": True},
        7: DEEP | {"dropout": 0.7, "input_dropout": 0.5, "l2": 1e-3},
        10: DEEP | {"residual": False, "n_layers": 3, "heads": 4},
    },
    Situation.WHOLE_GRAPHS: {
        2: _POOLED,
        4: _POOLED | {"readout": "attention", "width": 64, "norm": "layer"},
        6: _POOLED | {"readout": "mean", "norm": "batch", "n_layers": 4, "batch_size": 64},
    },
}
