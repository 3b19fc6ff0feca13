"""The work that cannot be stopped halfway, which must fit the budget before it starts.

Estimates are rough seconds on two cores.
"""

import math
import time
from typing import NoReturn

import numpy as np
import pandas as pd

from gnnauto.features import FeatureEncoder
from gnnauto.graph import Graph
from gnnauto.search.trial import Clock

# A linear model learns something from so little.
FEWEST_ITERATIONS, FEWEST_PER_CLASS = 8, 3
_PROBED_SHARE = 1 / 16


def overrun_allowed(clock: Clock) -> float:
    """Return the seconds past the deadline at which work that cannot be stopped may end."""
    return max(1.0, 0.05 * (clock.budget or 0.0))


def time_encoding(encoder: FeatureEncoder, graph: Graph) -> float:
    """Estimate from a sample the seconds that encoding a table takes. Arrays take next to none."""
    if not isinstance(graph.features, pd.DataFrame) or encoder.identity_ is not None:
        return 0.0
    rows = np.random.default_rng(0).permutation(graph.n_nodes)
    seconds = []
    # One row gives what does not grow with the rows. Other programs do not move a thread's clock.
    for sample in (rows[:1], rows[: math.ceil(_PROBED_SHARE * len(rows))]):
        started = time.thread_time()
        encoder.transform(graph, sample)
        seconds.append(time.thread_time() - started)
    return seconds[0] + max(seconds[1] - seconds[0], 0) / _PROBED_SHARE


def linear_iteration(n_rows: float, n_classes: int, values_per_row: float, width: int) -> float:
    """Return the seconds of one iteration of logistic regression."""
    return n_classes * (n_rows * (2e-8 + 5e-10 * values_per_row) + 1e-7 * width)


def refuse_budget(clock: Clock, seconds_needed: float, cause: str) -> NoReturn:
    """Say that only the constant fits the budget, and which budget would do."""
    enough = 3 * (clock.elapsed() + seconds_needed)
    step = 10 ** max(math.floor(math.log10(max(enough, 1))), 1)
    raise ValueError(
        f"Nothing but a constant could be fitted in time_budget={clock.budget:g}: {cause}. "
        f"Pass time_budget={step * math.ceil(max(enough, 1) / step)} or more, or "
        "time_budget=None with max_trials."
    )
