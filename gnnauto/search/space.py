"""The three ways to write a search space, as one function ``hp -> parameters``."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from gnnauto.families.portfolio import AXES
from gnnauto.search.fitting import final_step

Space = Callable[[Any], Mapping[str, Any]]

# Quantiles 0 and 1 of an unbounded distribution are infinite.
_TAIL = 1e-4


def as_space(space: Any, estimator: Any, *, whole_graphs: bool = False) -> Space:
    """Turn None, a dict, a list of dicts or a function into a function of ``hp``."""
    if space is None:
        prefix, step = final_step(estimator)
        if not hasattr(step, "search_space"):
            raise ValueError(
                f"{type(step).__name__} has no search space of its own. Pass space=, such as "
                "{'parameter': [values]}."
            )
        return partial(_own_space, prefix, step, whole_graphs)
    if callable(space):
        return space
    grids = [space] if isinstance(space, Mapping) else space
    if not isinstance(grids, list | tuple) or not all(isinstance(g, Mapping) for g in grids):
        raise TypeError(
            "space must be None, a dict of lists or SciPy distributions, or a function "
            f"hp -> dict of parameters; got {space!r}."
        )
    for grid in grids:
        for name, options in grid.items():
            _check_options(name, options)
    return partial(_draw_from_grids, grids)


def _own_space(prefix: str, step: Any, whole_graphs: bool, hp: Any) -> dict[str, Any]:
    params = step.search_space(hp)
    if whole_graphs and "readout" not in params:
        params["readout"] = hp.Choice("readout", AXES["readout"])
    return {prefix + name: value for name, value in params.items()}


def _check_options(name: str, options: Any) -> None:
    if hasattr(options, "ppf"):
        return
    if isinstance(options, str) or not isinstance(options, Sequence | np.ndarray):
        raise TypeError(
            f"space[{name!r}] must be a list or a SciPy distribution; got {options!r}. "
            "Put a single value in a list."
        )
    if len(options) == 0:
        raise ValueError(f"space[{name!r}] is empty: give at least one value.")


def _draw_from_grids(grids: Sequence[Mapping[str, Any]], hp: Any) -> dict[str, Any]:
    index = hp.Choice("grid", range(len(grids))) if len(grids) > 1 else 0
    # Sorted, so that the order in which a dict was written changes nothing.
    return {name: _draw(hp, f"{index}/{name}", grids[index][name]) for name in sorted(grids[index])}


def _draw(hp: Any, name: str, options: Any) -> Any:
    if not hasattr(options, "ppf"):
        return hp.Choice(name, options)
    value = options.ppf(hp.Float(name, _TAIL, 1 - _TAIL))
    is_discrete = isinstance(getattr(options, "dist", options), stats.rv_discrete)
    return int(value) if is_discrete and value == int(value) else float(value)
