"""The progress bar: trials, best score and time left."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from gnnauto.search.trial import Clock, Trial


class Progress:
    """Shows the state of a search on stderr; with ``verbose=2``, a line for each trial too."""

    def __init__(self, clock: Clock, max_trials: int | None, verbose: int) -> None:
        self.clock = clock
        self.max_trials = max_trials
        self.verbose = verbose
        self.n_trials = self.n_baselines = 0
        self.best = -math.inf
        self.bar: tqdm | None = None

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not self.verbose:
            yield
            return
        self.bar = tqdm(total=1.0, bar_format="Searching {percentage:3.0f}%|{bar:20}| {desc}")
        closed = threading.Event()

        def keep_time() -> None:
            while not closed.wait(1 if sys.stderr.isatty() else 10):
                self._draw()

        ticker = threading.Thread(target=keep_time, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            closed.set()
            ticker.join()
            self._draw(ended=True)
            self.bar.close()

    def add(self, trial: Trial) -> None:
        self.n_trials += trial.is_candidate
        self.n_baselines += not trial.is_candidate
        if trial.scored:
            self.best = max(self.best, trial.score)
        if self.bar is not None and self.verbose > 1:
            outcome = trial.error or f"{trial.score:.4f}"
            line = f"{trial.status} in {trial.seconds:.1f} s: {outcome} {trial.params}"
            self.bar.write(line, file=sys.stderr)
        self._draw()

    def _draw(self, ended: bool = False) -> None:
        if self.bar is None:
            return
        elapsed, budget = self.clock.elapsed(), self.clock.budget
        done = max(
            self.n_trials / (self.max_trials or math.inf), elapsed / (budget or math.inf), 1e-9
        )
        self.bar.n = 1.0 if ended and not self.clock.interrupted else min(done, 1.0)
        parts = [f"{self.n_trials}{f'/{self.max_trials}' if self.max_trials else ''} trials"]
        if self.n_baselines:
            parts.append(f"{self.n_baselines} baselines")
        if math.isfinite(self.best):
            parts.append(f"best score {self.best:.4f}")
        if ended:
            parts.append(f"took {tqdm.format_interval(elapsed)}")
        elif budget or self.n_trials:
            parts.append(f"{tqdm.format_interval(max(elapsed / done - elapsed, 0))} left")
        self.bar.set_description_str(", ".join(parts))
