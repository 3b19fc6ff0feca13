"""The parameters of training, which all estimators have whatever their family."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from sklearn.metrics import get_scorer_names

from gnnauto.families.base import NetworkOptions
from gnnauto.families.options import (
    FLAG,
    PENALTY,
    RATE,
    Allowed,
    Auto,
    count,
    is_number,
    option,
    with_parameters,
)
from gnnauto.features.encoder import SCALINGS
from gnnauto.network.footprint import parse_size
from gnnauto.tasks import Task

_FEWEST_LABELS_TO_HOLD_OUT = 1000  # a smaller hold-out is too noisy to repay the labels it takes
_HELD_OUT_SHARE = 0.1


def _is_fanout(value: Any) -> bool:
    counts = value if isinstance(value, list | tuple) else [value]
    return all(n is None or (is_number(n, Integral) and (n > 0 or n == -1)) for n in counts)


_SCORER = Allowed(
    "a scikit-learn scorer or its name",
    lambda value: value in get_scorer_names() if isinstance(value, str) else callable(value),
)
_LIST = Allowed("a list", lambda value: isinstance(value, list | tuple))
_DICT = Allowed("a dict", lambda value: isinstance(value, dict))
_INTEGER = Allowed("an integer", lambda value: isinstance(value, Integral))
_FANOUT = Allowed("a list with one for each hop", _is_fanout)
_SIZE = Allowed('bytes, or text such as "4GB"', lambda size: parse_size(size) > 0)


@with_parameters
class TrainingOptions:
    max_epochs: int | Auto = option(count(), default="auto")
    patience: int | Auto | None = option(None, count(), default="auto")
    monitor: Any = option("loss", _SCORER, default="auto")
    validation_fraction: float | Auto | None = option(None, RATE, default="auto")
    warm_start: bool = option(FLAG, default=False)
    inductive: bool = option(FLAG, default=False)
    callbacks: list[Any] | None = option(_LIST, default=None)
    batch_size: int | Auto | None = option(None, count(), default="auto")
    fanout: int | Sequence[int] | Auto | None = option(None, count(), _FANOUT, default="auto")
    memory_limit: int | str | None = option(_SIZE, default=None)
    scaling: str | None = option(*SCALINGS, default="auto", fixed=True)
    n_neighbors: int | None = option(count(), default=None, fixed=True)
    random_state: Any = None
    verbose: int = option(_INTEGER, default=0)


@with_parameters
class ClassifierOptions(TrainingOptions):
    class_weight: Any = option("balanced", _DICT, default=None)
    consistency: float | Auto = option(PENALTY, default="auto")


def check_options_suit(
    network: NetworkOptions, training: ClassifierOptions, task: Task, whole_graphs: bool
) -> None:
    """Refuse an explicit option that would do nothing on this data, or with another option."""
    samples = training.fanout not in ("auto", None)
    if network.readout != "auto" and not whole_graphs:
        raise ValueError(
            "readout pools whole graphs, but X is nodes. Pass a list of graphs, or leave it out."
        )
    if samples and (whole_graphs or training.batch_size is None):
        raise ValueError(
            "fanout samples the neighbours of a batch of nodes. Leave it out for a list of graphs, "
            "and with batch_size=None."
        )
    in_batches = samples or whole_graphs or training.batch_size not in ("auto", None)
    if training.consistency not in ("auto", 0) and (in_batches or not task.is_exclusive):
        raise ValueError(
            "consistency needs full-batch training of nodes with one class each. Leave it out for "
            "several labels or a list of graphs, and with batch_size or fanout."
        )


def held_out_share(options: TrainingOptions, n_labels: int, is_unseen: bool) -> float:
    """`is_unseen` is False where a warm start would hold out rows that it has trained on."""
    if options.validation_fraction != "auto":
        return float(options.validation_fraction or 0)
    is_worthwhile = options.patience is not None and n_labels >= _FEWEST_LABELS_TO_HOLD_OUT
    is_needed = options.monitor not in ("auto", "loss")
    return _HELD_OUT_SHARE if (is_worthwhile and is_unseen) or is_needed else 0.0
