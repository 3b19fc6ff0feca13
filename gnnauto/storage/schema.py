"""How an object's attributes become the declared fields of a file, and back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from sklearn.base import BaseEstimator

State = dict[str, Any]


class UnsavableError(TypeError):
    """Something in a model cannot be written to a file."""


class NewerError(ValueError):
    """A file holds something that only a later release knows."""


@dataclass(frozen=True)
class Schema:
    """The state of one class. An estimator's parameters are fields too, by their public names.

    Parameters
    ----------
    home : str
        Where in gnnauto the class is defined. It is imported only when a file needs it.
    fields : str
        Names that never change, between spaces. ``field=attribute`` is for an attribute of another
        name. An estimator has all of these once it is fitted, and none before.
    optional : str
        Likewise, the fields that an object may lack.
    unsaved : str
        The attributes that are derived, or that only fitting uses.
    upgrades : tuple of functions
        The first turns the fields of version 1 into those of version 2, in place, and so on.
    """

    home: str
    fields: str = ""
    optional: str = ""
    unsaved: str = ""
    upgrades: tuple[Callable[[State], None], ...] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    @cached_property
    def kind(self) -> Any:
        module, _, name = self.home.rpartition(".")
        return resolve_name(f"gnnauto.{module}:{name}")

    @cached_property
    def parameters(self) -> list[str]:
        is_estimator = issubclass(self.kind, BaseEstimator)
        return list(signature(self.kind).parameters) if is_estimator else []

    @cached_property
    def attributes(self) -> dict[str, str]:
        """Give the attribute that holds each field."""
        return _by_field(" ".join([*self.parameters, self.fields, self.optional]))

    def take_apart(self, value: Any) -> tuple[State, State]:
        """Give an object's fields, and the attributes that its user or its subclass added."""
        added = dict(value.__getstate__() or {})
        state = {field: added.pop(name) for field, name in self.attributes.items() if name in added}
        added = {name: item for name, item in added.items() if name not in self.unsaved.split()}
        is_estimator, is_subclass = isinstance(value, BaseEstimator), type(value) is not self.kind
        strays = [name for name in added if name.startswith("_") or not is_estimator]
        if strays and not is_subclass:
            raise UnsavableError(
                f"{type(value).__name__} has attributes that are no part of its declared state: "
                f"{', '.join(strays)}. Delete them, or declare them in gnnauto/storage/schemas.py."
            )
        if not is_subclass and (missing := self._missing(state)):
            raise UnsavableError(f"{type(value).__name__} lacks {missing}. Fit it again.")
        return state, added

    def upgrade(self, state: State, version: int) -> None:
        """Turn the fields of an earlier version into today's."""
        if version > self.version:
            raise NewerError(f"version {version} of {self.kind.__name__}")
        if version < 1:
            raise ValueError(f"there is no version {version}")
        for upgrade in self.upgrades[version - 1 :]:
            upgrade(state)

    def restore(self, made: Any, state: State, added: State) -> None:
        """Give an empty object the attributes for today's fields, and those that were added."""
        if unknown := [field for field in state if field not in self.attributes]:
            raise ValueError(f"{self.kind.__name__} has no field {', '.join(unknown)}")
        if type(made) is self.kind and (missing := self._missing(state)):
            raise ValueError(f"{self.kind.__name__} lacks {missing}")
        fill(made, added | {self.attributes[field]: item for field, item in state.items()})

    def _missing(self, state: State) -> str:
        fields = _by_field(self.fields)
        is_unfitted = issubclass(self.kind, BaseEstimator) and not fields.keys() & state.keys()
        needed = [*self.parameters, *(() if is_unfitted else fields)]
        return ", ".join(field for field in needed if field not in state)


def _by_field(names: str) -> dict[str, str]:
    return {name.partition("=")[0]: name.rpartition("=")[2] for name in names.split()}


def fill(made: Any, attributes: State) -> None:
    """Give an empty object its attributes, as unpickling would."""
    if hasattr(made, "__setstate__"):
        made.__setstate__(attributes)
    else:
        vars(made).update(attributes)
