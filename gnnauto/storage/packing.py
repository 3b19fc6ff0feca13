"""A model as JSON and arrays.

A value is stored as null, a boolean, a finite number, a string, a list, or ``{kind: content}``.
Objects stand in a table of their own, so that one which is shared is stored once.
"""

import datetime
import math
from decimal import Decimal
from inspect import isfunction
from pathlib import PurePath
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from gnnauto.graph import Graph, Nodes
from gnnauto.storage.known_types import LeftOut, declared_name, find, name_of
from gnnauto.storage.members import MOST_UNSTORED_ITEMS
from gnnauto.storage.others import foreign_types, write_others
from gnnauto.storage.schema import State, UnsavableError
from gnnauto.storage.schemas import SCHEMAS

COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
# Prediction uses none of these options and records, so code in them can be left out.
_NOT_FOR_PREDICTION = {
    *("callbacks", "monitor", "config_", "memory"),
    *("scoring", "scorer_", "_curve_scorer", "cv", "refit"),
    *("space", "param_grid", "param_distributions", "best_params_", "cv_results_"),
}


class Packer:
    """Takes a model apart. `pack` gives its JSON, which refers to the attributes below."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[np.ndarray] = []
        # What skops is to hold, such as the trees of a scikit-learn forest.
        self.others: list[Any] = []
        self.needs_trust: set[str] = set()
        self.left_out: set[str] = set()
        self._range_items = 0
        # Holds the objects too, so that their ids are not reused.
        self._seen: dict[int, tuple[int, Any]] = {}

    def pack(self, value: Any, option: str | None = None) -> Any:
        """Within an `option` that prediction does not use, code is left out rather than refused."""
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return [self.pack(item, option) for item in value]
        if kind in COLLECTIONS.values():
            return {kind.__name__: self.pack(list(value), option)}
        if kind in (dict, Bunch):
            pairs = [
                [self.pack(key), self.pack(item, option and _option_name(key, option))]
                for key, item in value.items()
            ]
            return {kind.__name__.lower(): pairs}
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value, option)
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return self._table(value, option)
        if (simple := self._simple(value)) is not None:
            return simple
        if option is not None and not _is_portable(value):
            value = LeftOut(option, getattr(value, "__name__", kind.__name__))
        return self._object(value)

    def finish(self) -> bytes | None:
        """Give the skops file for `others`, if there are any."""
        if not self.others:
            return None
        try:
            content = write_others(self.others)
        except Exception as error:
            kinds = ", ".join(sorted({type(other).__name__ for other in self.others}))
            raise UnsavableError(
                f"A part of the model ({kinds}) cannot be saved: {error}"
            ) from error
        for name in foreign_types(content):
            self._require_trust(name)
        return content

    def _array(self, value: Any, option: str | None) -> Any:
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": self.pack([value.data, np.ma.getmaskarray(value)], option)}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"scalar": [value.dtype.str, self.pack(value.item())]}
        if value.dtype.kind in "OT":
            return {"cells": [list(value.shape), self.pack(value.ravel().tolist(), option)]}
        self.arrays.append(np.asarray(value))
        return {"item" if isinstance(value, np.generic) else "array": len(self.arrays) - 1}

    def _table(self, value: Any, option: str | None) -> Any:
        if isinstance(value, pd.DataFrame):
            columns = [column.reset_index(drop=True) for _, column in value.items()]
            return {"frame": self.pack([columns, value.columns, value.index], option)}
        parts = [value.to_numpy(), str(value.dtype), value.name]
        if isinstance(value, pd.Index):
            return {"index": self.pack(parts, option)}
        return {"series": self.pack([*parts, value.index], option)}

    def _simple(self, value: Any) -> Any:
        if sp.issparse(value):
            packed = value if value.format == "csc" else value.tocsr()
            parts = [packed.data, packed.indices, packed.indptr, packed.shape]
            return {"sparse": self.pack([*parts, packed.format, sp.isspmatrix(value)])}
        if value is pd.NA:
            return {"missing": None}
        if isinstance(value, range):
            if self._range_items + len(value) > MOST_UNSTORED_ITEMS // 2:
                return self.pack(np.arange(value.start, value.stop, value.step))
            self._range_items += len(value)
            return {"range": [value.start, value.stop, value.step]}
        if type(value) in (Decimal, UUID):
            return {type(value).__name__.lower(): str(value)}
        if type(value) is bytes:
            return {"bytes": value.hex()}
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if isinstance(value, datetime.date):
            return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if isinstance(value, stats.distributions.rv_frozen):
            name = value.dist.name
            if type(value.dist) is type(getattr(stats, name, None)):
                return {"distribution": self.pack([name, value.args, value.kwds])}
        return None

    def _object(self, value: Any) -> Any:
        if isinstance(value, Graph | Nodes):
            raise UnsavableError("The model holds a graph, and a model file does not.")
        if isfunction(value):
            return {"function": self._name(value)}
        if isinstance(value, LeftOut):
            self.left_out.add(f"{value.description} in {value.option}")
        if not (isinstance(value, BaseEstimator) or find(name_of(type(value)))):
            self.others.append(value)
            return {"skops": len(self.others) - 1}
        if id(value) not in self._seen:
            self._seen[id(value)] = len(self.objects), value
            entry: dict[str, Any] = {"type": self._name(type(value))}
            self.objects.append(entry)
            if (name := declared_name(type(value))) is None:
                entry["state"] = self._state(value.__getstate__() or {})
            else:
                state, added = SCHEMAS[name].take_apart(value)
                entry |= {"version": SCHEMAS[name].version, "state": self._state(state)}
                entry |= {"added": self._state(added)} if added else {}
        return {"object": self._seen[id(value)][0]}

    def _state(self, state: State) -> State:
        return {
            name: self.pack(item, name if name in _NOT_FOR_PREDICTION else None)
            for name, item in state.items()
        }

    def _name(self, code: Any) -> str:
        name = name_of(code)
        if find(name) is None:
            self._require_trust(name)
        return name

    def _require_trust(self, name: str) -> None:
        if "<lambda>" in name:
            raise UnsavableError(
                f"The model needs a lambda ({name}) to predict, and a model file holds no code. "
                "Use a NumPy function such as np.log1p, or define the function with def and pass "
                "it to load as trusted=[function]."
            )
        self.needs_trust.add(name)


def _option_name(key: Any, outer: str) -> str:
    """In a dict of parameters, name the parameter rather than the dict."""
    return key if key in ("callbacks", "monitor") else outer


def _is_portable(value: Any) -> bool:
    """Whether any process could load the value without being given code."""
    if type(value).__module__.partition(".")[0] not in ("builtins", "gnnauto", "numpy", "sklearn"):
        return False
    trial = Packer()
    try:
        trial.pack(value)
        trial.finish()
    except UnsavableError:
        return False
    return not trial.needs_trust
