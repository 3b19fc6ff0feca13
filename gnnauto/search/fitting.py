"""Fitting any estimator, alone or at the end of a Pipeline, the way a trial needs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.validation import has_fit_parameter


def final_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of the predicting step's parameters, and that step."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def configure(estimator: Any, params: Mapping[str, Any], seed: int) -> Any:
    """Clone with ``params`` set, and with ``seed`` wherever a random_state was left open."""
    model = clone(estimator).set_params(**clone(dict(params), safe=False))
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed))


def take(data: Any, rows: np.ndarray | None) -> Any:
    """Select rows; None selects all."""
    return data if data is None or rows is None else _safe_indexing(data, rows)


def count_rows(data: Any) -> int | None:
    """Return how many rows a value has, or None if it is not a column or a table."""
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    return len(data) if isinstance(data, list | tuple) else None


def is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def fit(model: Any, X: Any, y: Any, validation: tuple[Any, Any] | None, **params: Any) -> None:
    """Fit, handing the validation set to an estimator that can stop on it.

    A Pipeline transforms ``X_val`` only under metadata routing, a global setting that is the
    caller's, so its steps are walked here.
    """
    if validation is None or not has_fit_parameter(final_step(model)[1], "X_val"):
        model.fit(X, y, **params)
        return
    X_val, y_val = validation
    if not isinstance(model, Pipeline):
        model.fit(X, y, X_val=X_val, y_val=y_val, **params)
        return
    name, last = model.steps[-1]
    head = model[:-1]
    if is_routing():
        own = process_routing(model, "fit", **params)[name]["fit"] if params else {}
        wanted = get_routing_for_object(head).consumes("fit_transform", params) if head else ()
    else:
        keys = {key for key in params if key.startswith(f"{name}__") or "__" not in key}
        own, wanted = (
            {key.removeprefix(f"{name}__"): params[key] for key in keys},
            params.keys() - keys,
        )
    if head.steps:
        X = head.fit_transform(X, y, **{key: params[key] for key in wanted})
        X_val = head.transform(X_val)
        model.steps[:-1] = head.steps
    fit(last, X, y, (X_val, y_val), **own)


@contextmanager
def overriding(estimator: Any, **params: Any) -> Iterator[None]:
    """Set parameters for one fit, so that the fitted estimator keeps none of the search's."""
    before = {name: getattr(estimator, name) for name in params}
    estimator.set_params(**params)
    try:
        yield
    finally:
        estimator.set_params(**before)


@contextmanager
def watched(model: Any, *callbacks: Callable[[int, Any], bool]) -> Iterator[None]:
    """Call functions after each epoch, if the model is a network that takes them."""
    step = final_step(model)[1]
    # Other libraries have a parameter named callbacks too, with another protocol.
    if hasattr(step, "search_space") and hasattr(step, "callbacks"):
        with overriding(step, callbacks=[*(step.callbacks or []), *callbacks]):
            yield
    else:
        yield
