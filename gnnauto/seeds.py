"""Turning a ``random_state`` into one integer, leaving NumPy's global generator alone."""

from numbers import Integral
from typing import Any

import numpy as np


def draw_seed(random_state: Any) -> int:
    """An integer is its own seed, and None draws fresh entropy."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if (
        type(random_state) is not bool
        and isinstance(random_state, Integral)
        and 0 <= int(random_state) < 2**32
    ):
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    raise ValueError(
        "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy generator; "
        f"got {random_state!r}."
    )


def network_seed(random_state: Any) -> int:
    """A seed drawn from `random_state`, as scikit-learn's estimators draw theirs."""
    return int(np.random.RandomState(draw_seed(random_state)).randint(2**31))
