"""Checks an estimator's parameters."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from gnnauto.estimators.memory import parse_size
from gnnauto.features.encoder import SCALINGS
from gnnauto.graph.blocks import READOUTS
from gnnauto.graph.direction import DIRECTIONS
from gnnauto.graph.operators import LAPLACIANS

ACTIVATIONS = ("relu", "elu", "gelu", "leaky_relu", "selu", "sigmoid", "silu", "tanh", "linear")
MOST_LAYERS, MOST_TERMS = 128, 256


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


# A kind of value is its description and its test. Any other entry stands for itself.
_Kind = tuple[str, Callable[[Any], bool]]


def _count(most: float = math.inf) -> _Kind:
    words = "a positive integer" + (f" up to {most}" if most < math.inf else "")
    return words, lambda value: _is_number(value, Integral) and 1 <= value <= most


def _is_fanout(value: Any) -> bool:
    counts = value if isinstance(value, list | tuple) else [value]
    return all(n is None or (_is_number(n, Integral) and (n > 0 or n == -1)) for n in counts)


_FLAG: _Kind = "True or False", lambda value: isinstance(value, bool | np.bool_)
_RATE: _Kind = "a number from 0 to under 1", lambda value: _is_number(value) and 0 <= value < 1
_POSITIVE: _Kind = "a positive number", lambda value: _is_number(value) and value > 0
_PENALTY: _Kind = "a number of at least 0", lambda value: _is_number(value) and value >= 0
_SCORER: _Kind = (
    "a scikit-learn scorer or its name",
    lambda value: value in get_scorer_names() if isinstance(value, str) else callable(value),
)

_ALLOWED: dict[str, list[Any]] = {
    "hidden_size": ["auto", _count()],
    "n_layers": [_count(MOST_LAYERS)],
    "linear_head": ["auto", _FLAG],
    "residual": ["auto", _FLAG],
    "norm": [None, "layer", "batch"],
    "activation": list(ACTIVATIONS),
    "direction": list(DIRECTIONS),
    "readout": ["auto", *READOUTS],
    "heads": [_count()],
    "output_heads": [_count()],
    "attention_dropout": ["auto", _RATE],
    "K": ["auto", _count(MOST_TERMS)],
    "laplacian": list(LAPLACIANS),
    "lambda_max": [None, "auto", _POSITIVE],
    "filter": ["classic", "interpolated"],
    "filter_start": ["auto", "flat", "low-pass"],
    "filter_learning_rate": ["auto", _PENALTY],
    "filter_l2": ["auto", _PENALTY],
    "dropout": ["auto", _RATE],
    "input_dropout": [None, _RATE],
    "l2": ["auto", _PENALTY],
    "learning_rate": [_POSITIVE, "auto"],
    "max_epochs": ["auto", _count()],
    "patience": ["auto", None, _count()],
    "monitor": ["auto", "loss", _SCORER],
    "validation_fraction": ["auto", None, _RATE],
    "class_weight": [None, "balanced", ("a dict", lambda value: isinstance(value, dict))],
    "consistency": ["auto", _PENALTY],
    "warm_start": [_FLAG],
    "inductive": [_FLAG],
    "batch_size": ["auto", None, _count()],
    "fanout": ["auto", None, _count(), ("a list with one for each hop", _is_fanout)],
    "memory_limit": [None, ('bytes, or text such as "4GB"', lambda size: parse_size(size) > 0)],
    "callbacks": [None, ("a list", lambda value: isinstance(value, list | tuple))],
    "scaling": list(SCALINGS),
    "n_neighbors": [None, _count()],
    "verbose": [("an integer", lambda value: isinstance(value, Integral))],
}


def _matches(value: Any, entry: Any) -> bool:
    if isinstance(entry, tuple):
        return bool(entry[1](value))
    return (value is None or isinstance(value, str)) and value == entry


def check_options(owner: str, options: dict[str, Any]) -> dict[str, Any]:
    """Refuse a value that makes no sense; give the options with NumPy scalars made plain."""
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
    for name, value in plain.items():
        if name in _ALLOWED and not any(_matches(value, entry) for entry in _ALLOWED[name]):
            words = [each[0] if isinstance(each, tuple) else repr(each) for each in _ALLOWED[name]]
            raise ValueError(f"{owner}'s {name} must be {' or '.join(words)}, got {value!r}.")
    return plain


def check_options_suit(options: dict[str, Any], task_kind: str, whole_graphs: bool) -> None:
    """Refuse an explicit option that would do nothing on this data, or with another option."""
    samples = options["fanout"] not in ("auto", None)
    if options["readout"] != "auto" and not whole_graphs:
        raise ValueError(
            "readout pools whole graphs, but X is nodes. Pass a list of graphs, or leave it out."
        )
    if samples and (whole_graphs or options["batch_size"] is None):
        raise ValueError(
            "fanout samples the neighbours of a batch of nodes. Leave it out for a list of graphs, "
            "and with batch_size=None."
        )
    in_batches = samples or whole_graphs or options["batch_size"] not in ("auto", None)
    if options["consistency"] not in ("auto", 0) and (in_batches or task_kind != "classes"):
        raise ValueError(
            "consistency needs full-batch training of nodes with one class each. Leave it out for "
            "several labels or a list of graphs, and with batch_size or fanout."
        )
