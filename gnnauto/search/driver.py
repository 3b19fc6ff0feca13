"""The loop that every search shares: choose, run, record, until trials or time run out."""

import math
import numbers
import time
import warnings
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any

import sklearn

from gnnauto.search.folder import NoFolder
from gnnauto.search.progress import Progress
from gnnauto.search.trial import Clock, Trial
from gnnauto.search.workers import Job, Workers, start_workers

# How long past the deadline a worker may take to hand in a trial that it cut short.
_GRACE_SECONDS = 1.5
# Without max_trials, a search in which nothing works would spin for its whole budget.
_MAX_FAILURES_AT_START = 25


class Search:
    """Runs a job's trials. A subclass says which, and what to keep of them."""

    def __init__(self, job: Job, folder: NoFolder, max_trials: int | None) -> None:
        self.job = job
        self.clock: Clock = job.clock
        self.folder = folder
        self.max_trials = max_trials
        self.trials: list[Trial] = folder.trials()
        self.time_before = max((trial.finished_at for trial in self.trials), default=0.0)
        self.n_workers = 1

    def next_trial(self) -> Trial | None:
        """Return a trial to run; None if there is none until another ends, or none at all."""
        raise NotImplementedError

    def record(self, trial: Trial) -> None:
        """Learn from a trial, which is already in ``trials``."""
        raise NotImplementedError

    def time_to_finish(self) -> float:
        """Return the seconds to keep for the work that follows the last trial."""
        raise NotImplementedError

    @property
    def deadline(self) -> float:
        return self.clock.deadline - self.time_to_finish()

    @property
    def has_result(self) -> bool:
        return any(trial.scored for trial in self.trials)

    def run_search(self, n_jobs: int | None, verbose: int) -> None:
        """Search, and raise if there is nothing to show for it."""
        progress = Progress(self.clock, self.max_trials, verbose)
        for trial in self.trials:
            progress.add(trial)
        with progress.showing(), closing(start_workers(self.job, n_jobs)) as workers:
            self.n_workers = workers.size
            try:
                self._loop(workers, progress)
            except KeyboardInterrupt:
                self.clock.interrupted = True
        if self.clock.interrupted:
            if not self.has_result:
                raise KeyboardInterrupt
            warnings.warn(
                f"The search was interrupted after {progress.n_trials} trials; "
                "keeping the best model so far.",
                stacklevel=3,
            )
        elif self._all_failed():
            raise ValueError(f"All trials failed. {describe_failures(self.trials)}")

    def _loop(self, workers: Workers, progress: Progress) -> None:
        running: dict[Future[Trial], Trial] = {}
        # A worker's death takes innocent trials along, so each gets another go, on its own.
        suspects: list[Trial] = []
        while True:
            if suspects and not running:
                running[workers.submit(suspects[0])] = suspects[0]
            while not suspects and len(running) < workers.size and self._may_start(bool(running)):
                if (trial := self.next_trial()) is None:
                    break
                trial.limits.deadline = self.deadline
                trial.limits.is_needed = not self.has_result
                trial.limits.trials_per_machine = workers.per_machine
                trial.limits.sklearn_config = sklearn.get_config()
                running[workers.submit(trial)] = trial
            if not running:
                return
            done, _ = wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
            for future in sorted(done, key=lambda future: running[future].key):
                trial = running.pop(future)
                is_second_go = bool(suspects) and suspects[0] is trial
                if is_second_go:
                    del suspects[0]
                try:
                    trial = future.result()
                except Exception as error:
                    if not is_second_go:
                        suspects.append(trial)
                        continue
                    trial.fail(error)
                self._finish(trial, progress)
            overdue = time.time() > self.deadline + _GRACE_SECONDS and self.has_result
            if overdue or self.clock.interrupted:
                return

    def _may_start(self, others_running: bool) -> bool:
        if self.clock.interrupted:
            return False
        if self.max_trials is None and self._all_failed(at_least=_MAX_FAILURES_AT_START):
            return False
        # However small the budget, there must be a model at the end.
        return time.time() < self.deadline or not (self.has_result or others_running)

    def _all_failed(self, at_least: int = 1) -> bool:
        statuses = [trial.status for trial in self.trials if trial.is_candidate]
        return len(statuses) >= at_least and set(statuses) == {"failed"}

    def _finish(self, trial: Trial, progress: Progress) -> None:
        if trial.status == "interrupted" and not trial.scored:
            return
        trial.finished_at = self.time_before + self.clock.elapsed()
        self.trials.append(trial)
        self.record(trial)
        # A trial that was cut off is not finished: a resumed search runs it again.
        if trial.status != "interrupted":
            self.folder.save(trial)
        progress.add(trial)


def describe_failures(trials: list[Trial]) -> str:
    """List the commonest causes of failure."""
    causes = Counter(trial.error for trial in trials if trial.status == "failed")
    return "Causes:" + "".join(f"\n  {n} × {cause}" for cause, n in causes.most_common(3))


def check_limits(search: Any) -> None:
    """Check the parameters that both searches have."""
    budget, max_trials = search.time_budget, search.max_trials
    if budget is not None and not (_is_a(budget, numbers.Real) and 0 < budget < math.inf):
        raise ValueError(f"time_budget must be None or seconds above 0; got {budget!r}.")
    if max_trials is not None and not (_is_a(max_trials, numbers.Integral) and max_trials > 0):
        raise ValueError(f"max_trials must be None or an integer above 0; got {max_trials!r}.")
    if budget is None and max_trials is None:
        raise ValueError("Set time_budget or max_trials: with neither, the search would not end.")
    if search.n_jobs is not None and not (_is_a(search.n_jobs, numbers.Integral) and search.n_jobs):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {search.n_jobs!r}.")
    if not isinstance(search.verbose, numbers.Integral) or search.verbose < 0:
        raise ValueError(f"verbose must be 0, 1 or 2; got {search.verbose!r}.")
    if isinstance(search.scoring, list | tuple | set | dict):
        raise ValueError(
            f"scoring must be one scorer, since it steers the search; got {search.scoring!r}."
        )


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
