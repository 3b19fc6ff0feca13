"""Putting a model together again. Only known or trusted classes are made, and none is called."""

import datetime
import math
from decimal import Decimal
from inspect import isfunction
from pathlib import Path
from typing import Any
from uuid import UUID
from zipfile import ZipFile

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import stats
from sklearn.utils import Bunch

from gnnauto.storage import format_1
from gnnauto.storage.known_types import declared_name, find
from gnnauto.storage.members import MOST_UNSTORED_ITEMS
from gnnauto.storage.packing import COLLECTIONS
from gnnauto.storage.schema import NewerError, State, fill
from gnnauto.storage.schemas import SCHEMAS


class UntrustedError(ValueError):
    """A file names code that the caller did not vouch for."""


class Unpacker:
    """The reverse of `Packer`."""

    def __init__(
        self,
        archive: ZipFile,
        file_format: int,
        objects: list[Any],
        others: list[Any],
        trusted: dict[str, Any],
    ) -> None:
        self._archive = archive
        self._is_format_1 = file_format == 1
        self._objects = objects
        self._others = others
        self._trusted = trusted
        self._made: dict[int, Any] = {}
        self._arrays_read: set[str] = set()
        self._unstored_items = 0

    def unpack(self, stored: Any) -> Any:
        if isinstance(stored, list):
            return [self.unpack(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        ((kind, content),) = stored.items()
        if kind in ("array", "item"):
            array = self._counted(self._array(content))
            return array[()] if kind == "item" else array
        if kind == "object":
            return self._made[content] if content in self._made else self._object(content)
        if kind == "skops":
            return self._others[content]
        if kind == "function" and isfunction(function := self._code(content)):
            return function
        return self._counted(_MAKERS[kind](self.unpack(content)))

    def _array(self, number: int) -> np.ndarray:
        if (name := f"arrays/{number}.npy") in self._arrays_read:
            raise ValueError(f"{name} is used twice")
        self._arrays_read.add(name)
        with self._archive.open(name) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def _counted(self, value: Any) -> Any:
        if isinstance(value, range):
            self._unstored_items += len(value)
        elif isinstance(value, np.ndarray) and not value.nbytes:
            self._unstored_items += math.prod(filter(None, value.shape)) - 1
        if self._unstored_items > MOST_UNSTORED_ITEMS:
            raise ValueError("it declares millions of items that it does not hold")
        return value

    def _code(self, name: str) -> Any:
        if (found := self._trusted.get(name) or find(name)) is None:
            # Only our own classes go by a name with no module.
            raise UntrustedError(name) if "." in name else NewerError(repr(name))
        return found

    def _object(self, number: int) -> Any:
        entry = self._objects[number]
        kind = self._code(entry["type"])
        name = declared_name(kind)
        if name is not None and self._is_format_1:
            made = self._made[number] = format_1.empty(kind)
            return format_1.restore(made, self._state(entry["state"]))
        made = self._made[number] = object.__new__(kind)
        state = self._state(entry["state"])
        if name is None:
            fill(made, state)
        else:
            SCHEMAS[name].upgrade(state, entry["version"])
            SCHEMAS[name].restore(made, state, self._state(entry.get("added", {})))
        return made

    def _state(self, stored: State) -> State:
        return {name: self.unpack(item) for name, item in stored.items()}


def _sparse(parts: list[Any]) -> Any:
    data, indices, indptr, shape, layout, is_matrix = parts
    kinds = {"csr": (sp.csr_array, sp.csr_matrix), "csc": (sp.csc_array, sp.csc_matrix)}
    matrix = kinds[layout][is_matrix]((data, indices, indptr), shape)
    matrix.check_format()
    return matrix


def _narrow(name: str) -> Any:
    """Give a dtype, unless each of its items would take a size that the file chose."""
    dtype = pd.api.types.pandas_dtype(name)
    if (isinstance(dtype, np.dtype) and dtype.kind in "SV") or getattr(dtype, "itemsize", 0) > 32:
        raise TypeError(f"{name} is not a type of number or text")
    return dtype


def _scalar(parts: list[Any]) -> Any:
    name, value = parts
    return np.str_(value) if np.dtype(name).kind == "U" else _narrow(name).type(value)


def _index(parts: list[Any]) -> pd.Index:
    values, dtype, name = parts
    return pd.Index(values, dtype=_narrow(dtype), name=name)


def _series(parts: list[Any]) -> pd.Series:
    values, dtype, name, index = parts
    return pd.Series(values, index, dtype=_narrow(dtype), name=name)


def _frame(parts: list[Any]) -> pd.DataFrame:
    columns, names, index = parts
    if any(len(column) != len(index) for column in columns):
        raise ValueError("a table's columns differ in length")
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
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": bytes.fromhex,
    "path": Path,
    "time": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "missing": lambda _: pd.NA,
    "scalar": _scalar,
    "cells": lambda parts: np.fromiter(parts[1], object, len(parts[1])).reshape(parts[0]),
    "masked": lambda parts: np.ma.MaskedArray(*parts),
    "sparse": _sparse,
    "index": _index,
    "series": _series,
    "frame": _frame,
    "distribution": _distribution,
}
