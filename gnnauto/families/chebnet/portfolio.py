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

_CLASSIC: Choices = {"K": 3, "width": 32}
_ONE_HOP: Choices = {"dropout": 0.7, "input_dropout": 0.6, "scaling": "unit"}
# Two terms are a node and the mean of its neighbours, each with its own weights.
_MEAN = DEEP | {"laplacian": "rw", "residual": False}
_POOLED = POOLED | {"K": 3, "residual": False}
_II: Choices = {"family": "ChebNetII"}
_CITATION = _II | {"filter_learning_rate": 0.001, "filter_l2": 0.05}
_STEADY = _CITATION | {"consistency": 1.0, "filter_learning_rate": 0.01}
_SMOOTH = _STEADY | {"filter_start": "low-pass", "filter_learning_rate": 0.001, "filter_l2": 5e-4}
PORTFOLIO: Portfolio = {
    Situation.FEW_LABELS: {
        1: _SMOOTH,
        3: _SMOOTH | UNIT_ROWS,
        4: _STEADY,
        6: _SMOOTH | UNIT_ROWS | {"consistency": 2.0, "dropout": 0.7, "input_dropout": 0.6},
        8: _SMOOTH | {"dropout": 0.7, "input_dropout": 0.6, "filter_terms": 5},
        9: _STEADY | {"consistency": 2.0, "filter_learning_rate": 0.003, "dropout": 0.7},
        12: _SMOOTH | {"consistency": 0.5, "dropout": 0.8, "input_dropout": 0.8},
        13: _CLASSIC | {"consistency": 1.0, "dropout": 0.7, "input_dropout": 0.6, "l2": 1e-3},
        15: _SMOOTH | {"scaling": "robust", "l2": 5e-3, "input_dropout": 0.8},
        17: _CITATION,
    },
    Situation.WIDE: {
        1: _II | {"scaling": "robust", "l2": 5e-5},
        2: _ONE_HOP | {"l2": 5e-5},
        4: _MEAN | REGULARISED | {"n_layers": 3, "learning_rate": 0.005},
        5: _II | REGULARISED | {"width": 128, "filter_terms": 5, "scaling": "robust"},
        7: _MEAN | REGULARISED | {"K": 3, "input_dropout": 0.5, "consistency": 0.5},
        9: _SMOOTH | {"l2": 5e-5, "scaling": "robust", "filter_learning_rate": 0.01},
    },
    Situation.NARROW: {
        1: _MEAN | {"norm": "layer", "width": 32, "K": 3, "l2": 5e-5},
        2: _II | {"dropout": 0.2, "input_dropout": 0.0},
        6: _MEAN | {"n_layers": 4, "width": 128, "dropout": 0.5},
    },
    Situation.HETEROPHILOUS_NARROW: {
        1: _MEAN | {"n_layers": 3},
        3: _MEAN | {"n_layers": 4, "laplacian": "sym", "K": 3},
        4: _MEAN | {"n_layers": 10},
        5: _MEAN | {"n_layers": 15},
        7: _II | {"dense_layers": 3, "dropout": 0.1, "input_dropout": 0.0, "l2": 0.0},
    },
    Situation.HETEROPHILOUS_WIDE: {
        1: _ONE_HOP | {"l2": 5e-5},
        3: _ONE_HOP | {"width": 128, "dropout": 0.8, "input_dropout": 0.8},
        4: _MEAN | {"laplacian": "sym", "n_layers": 3, "dropout": 0.5, "l2": 1e-3},
        6: _MEAN | {"n_layers": 3},
        8: _CLASSIC | {"scaling": "robust", "width": 64},
        9: _MEAN | {"laplacian": "sym", "n_layers": 2, "K": 4, "input_dropout": 0.5},
        11: _II | {"scaling": "robust", "filter_terms": 5, "filter_learning_rate": 0.05},
    },
    Situation.WHOLE_GRAPHS: {
        1: _POOLED,
        3: _POOLED | {"readout": "mean", "width": 64, "n_layers": 2},
        5: _POOLED | {"readout": "max", "norm": "batch", "K": 2, "n_layers": 4},
        7: _POOLED | {"width": 128, "norm": "layer", "dropout": 0.3, "batch_size": 128},
    },
}
