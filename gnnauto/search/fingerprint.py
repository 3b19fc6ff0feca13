"""Content hashes of data and settings that are equal from one process to the next."""

import functools
import hashlib
import json
import types
from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from gnnauto.graph import Graph, as_examples

Parameters = Callable[[Any], dict[str, Any]]

# Parameters that change how an estimator runs, not what it learns.
_INCIDENTAL = {"verbose", "n_jobs"}
_PLAIN = (str, int, float, bool, type(None))


def changed_parameters(estimator: Any) -> dict[str, Any]:
    """Return those that are not at their default: one that a release adds then changes no hash."""
    params = dict(estimator.get_params(deep=False))
    for name, declared in signature(type(estimator)).parameters.items():
        value, default = params.get(name), declared.default
        if type(value) is type(default) and repr(value) == repr(default):
            params.pop(name, None)
    return params


def fingerprint(value: Any, parameters: Parameters = changed_parameters) -> str:
    """Hash a value by what it holds, and each estimator in it by its class and `parameters`."""
    return hashlib.sha256(json.dumps(_describe(value, parameters)).encode()).hexdigest()[:32]


def _describe(value: Any, parameters: Parameters) -> Any:
    describe = functools.partial(_describe, parameters=parameters)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, Mapping):
        return sorted([str(key), json.dumps(describe(item))] for key, item in value.items())
    if isinstance(value, Graph):
        keys = value.structure_key, value.features_key, value.edge_features_key, value.ids_key
        return describe([*keys, value.offsets])
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(fingerprint(item, parameters) for item in value)
    if (examples := as_examples(value)) is not None:
        return describe([examples.graph, examples.positions])
    if isinstance(value, pd.DataFrame):
        return [[str(name), describe(column)] for name, column in value.items()]
    if isinstance(value, np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        array = np.asarray(value)
        if array.dtype == object:
            array = pd.util.hash_array(array.ravel().astype(str).astype(object))
        return joblib.hash(np.ascontiguousarray(array), coerce_mmap=True)
    if sparse.issparse(value):
        rows = value.tocsr()
        return describe([rows.shape, rows.indptr, rows.indices, rows.data])
    return _describe_code(value, parameters)


def _describe_code(value: Any, parameters: Parameters) -> Any:
    describe = functools.partial(_describe, parameters=parameters)
    if isinstance(value, functools.partial):
        return describe([value.func, value.args, value.keywords])
    if isinstance(value, types.FunctionType):
        code = value.__code__
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        constants = [
            item for item in (*code.co_consts, *captured, *defaults) if isinstance(item, _PLAIN)
        ]
        return [value.__qualname__, code.co_code.hex(), code.co_names, constants]
    # A scorer's repr only names its function. scikit-learn's own may change between versions.
    metric = getattr(value, "_score_func", None)
    if metric is not None and not getattr(metric, "__module__", "").startswith("sklearn."):
        return describe([metric, value._sign, value._kwargs, value._response_method])
    kind = type(value).__qualname__
    if hasattr(value, "get_params") and not isinstance(value, type):
        params = parameters(value)
        return [kind, describe({key: params[key] for key in params.keys() - _INCIDENTAL})]
    if " at 0x" not in (text := repr(value)):
        return text
    attributes = getattr(value, "__dict__", {})
    return [kind, describe({k: v for k, v in attributes.items() if isinstance(v, _PLAIN)})]
