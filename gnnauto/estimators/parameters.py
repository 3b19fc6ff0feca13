"""The parameters that all estimators have. Being dataclasses, they write each signature once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: _Class) -> _Class:
    """Give a class the keyword-only ``__init__`` that scikit-learn asks for, and nothing else."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


@with_parameters
class Parameters:
    hidden_size: int | str = "auto"
    n_layers: int = 2
    linear_head: bool | str = "auto"
    residual: bool | str = "auto"
    norm: str | None = None
    readout: str = "auto"
    direction: str = "forward"
    dropout: float | str = "auto"
    input_dropout: float | None = None
    l2: float | str = "auto"
    learning_rate: float | str = "auto"
    max_epochs: int | str = "auto"
    patience: int | str | None = "auto"
    monitor: Any = "auto"
    validation_fraction: float | str | None = "auto"
    warm_start: bool = False
    inductive: bool = False
    callbacks: list[Any] | None = None
    batch_size: int | str | None = "auto"
    fanout: int | Sequence[int] | str | None = "auto"
    memory_limit: int | str | None = None
    scaling: str | None = "auto"
    n_neighbors: int | None = None
    random_state: Any = None
    verbose: int = 0
