"""The record of one trial, and the clock that tells a search when to stop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np


@dataclass
class Limits:
    """What the search so far tells a trial that is about to run."""

    deadline: float = math.inf
    # Its share of the time.
    seconds: float = math.inf
    # The search has no result yet, so this one is kept however late it is.
    is_needed: bool = False
    trials_per_machine: int = 1
    # For early stopping's value: what a network must be heading for to go on, and the best so far.
    worth_keeping: float = -math.inf
    best_peak: float = -math.inf
    # Hyperband: the share of the full training that the models given to it have had.
    share_done: float = 0.0
    sklearn_config: dict[str, Any] = field(default_factory=dict)


@dataclass
class Trial:
    """One configuration: what to run, and then what came of it.

    ``status`` ends as "complete", "timed out" (stopped by its share of the time), "pruned"
    (stopped as hopeless), "interrupted" (stopped by the end of the search) or "failed".
    """

    # Counts from 0 within its role.
    number: int
    # Where the configuration lies in the unit cube; the space turns this into ``params``.
    point: dict[str, float] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    # What the space's `hp` answered, by which the trial finds its place if the space changes.
    choices: dict[str, Any] = field(default_factory=dict)
    # Hyperband: the share of the full training to reach, and the trial to go on from.
    share: float = 1.0
    parent: int | None = None
    # AutoGNN: the share of the training labels that there is time for.
    label_share: float = 1.0
    # The oracle chooses candidates, and only they count towards max_trials. AutoGNN adds baselines,
    # and twins of its leaders that do without the edges.
    role: Literal["candidate", "baseline", "twin"] = "candidate"
    limits: Limits = field(default_factory=Limits)

    status: str = "running"
    score: float = math.nan
    error: str = ""
    fold_scores: list[float] = field(default_factory=list)
    fit_times: list[float] = field(default_factory=list)
    score_times: list[float] = field(default_factory=list)
    epochs: int = 0
    # The best value that early stopping saw in the first fold, which later trials must approach.
    peak: float = -math.inf
    seconds: float = 0.0
    finished_at: float = 0.0
    # How many trials had been chosen when this one ended: enough to replay an oracle.
    n_chosen: int = 0

    models: list[Any] = field(default_factory=list)
    outputs: np.ndarray | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.role, self.number

    @property
    def is_candidate(self) -> bool:
        return self.role == "candidate"

    @property
    def family(self) -> str:
        """In AutoGNN, the name of its kind of model on the leaderboard."""
        return self.params["family"]

    @property
    def scored(self) -> bool:
        return math.isfinite(self.score)

    def fail(self, error: BaseException) -> None:
        self.status, self.score = "failed", math.nan
        self.error = f"{type(error).__name__}: {error}"
        self.models, self.outputs = [], None


class Clock:
    """The time that a search has, and whether it was told to stop.

    It reads the wall clock, the only one that workers on other machines share.
    """

    def __init__(self, budget: float | None) -> None:
        self.started = time.time()
        self.budget = budget
        self.deadline = math.inf if budget is None else self.started + budget
        self.interrupted = False

    def elapsed(self) -> float:
        return time.time() - self.started

    def is_past(self, deadline: float) -> bool:
        return self.interrupted or time.time() >= deadline

    @contextmanager
    def catching_ctrl_c(self) -> Iterator[None]:
        """Turn the first Ctrl-C into a flag that training reads between epochs.

        An exception would not pass cleanly through TensorFlow. A second Ctrl-C raises as usual,
        and a handler that the caller installed is left in charge.
        """
        in_main_thread = threading.current_thread() is threading.main_thread()
        if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def note(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


class TimeLimit:
    """An estimator's callback that stops training before an epoch would overrun a deadline."""

    def __init__(self, clock: Clock, deadline: float) -> None:
        self.clock = clock
        self.deadline = deadline
        self.reached = False
        self._last_call: float | None = None

    def __call__(self, epoch: int = 0, logs: object = None) -> bool:
        now = time.time()
        epoch_seconds = 0.0 if self._last_call is None else now - self._last_call
        self._last_call = now
        self.reached = self.clock.is_past(self.deadline - epoch_seconds)
        return self.reached
