"""Options as fields of a dataclass, each declared with the values that it may take."""

import math
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias, TypeVar, dataclass_transform

import numpy as np

_Class = TypeVar("_Class", bound=type)
_Record = TypeVar("_Record")

Auto: TypeAlias = Any
"""Marks an option that may be "auto" until `fit` settles it."""


class Allowed(NamedTuple):
    """A kind of value that an option may take."""

    description: str
    test: Callable[[Any], bool]


def is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]


def count(most: float = math.inf) -> Allowed:
    words = "a positive integer" + (f" up to {most}" if most < math.inf else "")
    return Allowed(words, lambda value: is_number(value, Integral) and 1 <= value <= most)


FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
RATE = Allowed("a number from 0 to under 1", lambda value: is_number(value) and 0 <= value < 1)
POSITIVE = Allowed("a positive number", lambda value: is_number(value) and value > 0)
PENALTY = Allowed("a number of at least 0", lambda value: is_number(value) and value >= 0)


def option(*allowed: Allowed | str | None, default: Any, fixed: bool = False) -> Any:
    """Declare an option, which may take its default too. A warm start keeps a `fixed` one."""
    if isinstance(default, str | None) and default not in allowed:
        allowed = (default, *allowed)
    return field(default=default, metadata={"allowed": allowed, "fixed": fixed})


def fitted(*, default: Any, init: bool = False) -> Any:
    """Declare a value that `fit` finds, and that is no parameter."""
    return field(default=default, init=init, metadata={"fixed": True})


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option, fitted))
def with_parameters(cls: _Class) -> _Class:
    """Give a class the keyword-only ``__init__`` that scikit-learn asks for, and nothing else."""
    dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


def checked_options(owner: Any) -> dict[str, Any]:
    """Refuse a value that makes no sense; give the options with NumPy scalars made plain."""
    plain = {}
    for each in (each for each in fields(owner) if each.init):
        value = getattr(owner, each.name)
        value = plain[each.name] = value.item() if isinstance(value, np.generic) else value
        allowed = each.metadata.get("allowed", ())
        if allowed and not any(_matches(value, entry) for entry in allowed):
            words = [one.description if isinstance(one, Allowed) else repr(one) for one in allowed]
            raise ValueError(
                f"{type(owner).__name__}'s {each.name} must be {' or '.join(words)}, got {value!r}."
            )
    return plain


def _matches(value: Any, entry: Allowed | str | None) -> bool:
    if isinstance(entry, Allowed):
        return bool(entry.test(value))
    return isinstance(value, str | None) and value == entry


def fixed_fields(owner: Any) -> list[Field[Any]]:
    """The options that a warm start cannot change, and the `fitted` values."""
    return [each for each in fields(owner) if each.metadata.get("fixed")]


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def record_of(kind: type[_Record], values: Mapping[str, Any]) -> _Record:
    """Give a dataclass of options, with those of `values` that it has and defaults for the rest."""
    record = object.__new__(kind)
    for each in fields(kind):  # type: ignore[arg-type]
        setattr(record, each.name, values.get(each.name, each.default))
    return record
