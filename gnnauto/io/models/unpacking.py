"""Putting a model together again. Only known or trusted classes are made, and none is called."""

import datetime
from inspect import Parameter, isfunction, signature
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from gnnauto.io.models.known_types import find, own_types
from gnnauto.io.models.packing import COLLECTIONS


class UntrustedError(ValueError):
    """A file names code that the caller did not vouch for."""


class Unpacker:
    """The reverse of `Packer`."""

    def __init__(
        self, archive: ZipFile, objects: list[Any], others: list[Any], trusted: dict[str, Any]
    ) -> None:
        self._archive = archive
        self._objects = objects
        self._others = others
        self._trusted = trusted
        self._made: dict[int, Any] = {}

    def unpack(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.unpack(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        ((kind, content),) = stored.items()
        if kind in ("array", "item"):
            with self._archive.open(f"arrays/{content}.npy") as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            return array[()] if kind == "item" else array
        if kind == "object":
            return self._made[content] if content in self._made else self._object(content)
        if kind == "skops":
            return self._others[content]
        if kind == "function" and isfunction(function := self._code(content)):
            return function
        return _MAKERS[kind](self.unpack(content))

    def _code(self, name: str) -> Any:
        if (found := self._trusted.get(name) or find(name)) is None:
            raise UntrustedError(name)
        return found

    def _object(self, number: int) -> Any:
        entry = self._objects[number]
        kind = self._code(entry["type"])
        made = self._made[number] = object.__new__(kind)
        state = {name: self.unpack(item) for name, item in entry["state"].items()}
        if entry["type"] in own_types():
            vars(made).update(_newer_options(kind) | state)
        elif hasattr(made, "__setstate__"):
            made.__setstate__(state)
        else:
            vars(made).update(state)
        return made


def _newer_options(kind: type) -> dict[str, Any]:
    """Give the defaults, for any option that was added after the file was written."""
    options = signature(kind).parameters.values() if issubclass(kind, BaseEstimator) else ()
    return {each.name: each.default for each in options if each.default is not Parameter.empty}


def _sparse(parts: list[Any]) -> Any:
    data, indices, indptr, shape, layout, is_matrix = parts
    rows = (sp.csr_matrix if is_matrix else sp.csr_array)((data, indices, indptr), shape)
    rows.check_format()
    return rows.asformat(layout)


def _frame(parts: list[Any]) -> pd.DataFrame:
    columns, names, index = parts
    frame = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
    return frame.set_axis(names, axis=1).set_axis(index)


def _distribution(parts: list[Any]) -> Any:
    name, args, kwargs = parts
    family = getattr(stats, name)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise UntrustedError(f"scipy.stats.{name}")
    return family(*args, **kwargs)


_MAKERS: dict[str, Any] = {
    **COLLECTIONS,
    "float": float,
    "dict": dict,
    "bunch": lambda pairs: Bunch(**dict(pairs)),
    "range": lambda parts: range(*parts),
    "path": Path,
    "time": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "missing": lambda _: pd.NA,
    "scalar": lambda parts: np.dtype(parts[0]).type(parts[1]),
    "cells": lambda parts: np.fromiter(parts[1], object, len(parts[1])).reshape(parts[0]),
    "masked": lambda parts: np.ma.MaskedArray(*parts),
    "sparse": _sparse,
    "index": lambda parts: pd.Index(parts[0], dtype=parts[1], name=parts[2]),
    "series": lambda parts: pd.Series(parts[0], parts[3], dtype=parts[1], name=parts[2]),
    "frame": _frame,
    "distribution": _distribution,
}
