"""The order of AutoGNN's trials, and how they share the time."""

import math
import time
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from gnnauto.automl.baseline_choice import choose_baselines, is_affordable, least_seconds
from gnnauto.automl.costs import overrun_allowed, refuse_budget
from gnnauto.automl.ensemble import FEWEST_CALLS, MEMBER_CELLS, SCORER_CALLS
from gnnauto.automl.evaluation import FoldEvaluator
from gnnauto.automl.networks import (
    as_point,
    epoch_cost,
    family_of,
    is_network,
    network_params,
    network_space,
    options_of,
)
from gnnauto.automl.portfolio import ordered_portfolio
from gnnauto.automl.resuming import restore_trials
from gnnauto.automl.verdict import EdgeComparison
from gnnauto.families.convolution import Convolution
from gnnauto.graph.operators import UnstableFilterError
from gnnauto.search.driver import Search
from gnnauto.search.folder import NoFolder
from gnnauto.search.trial import Trial

if TYPE_CHECKING:
    from gnnauto.search.oracles import Chooser

# Shares of the budget. A network that is not on course to win stops after a third of its share.
_NETWORK_SHARE = 0.3
_BASELINE_SHARE, _MOST_FOR_BASELINE = 0.03, 0.15
# The first network of a process also waits for TensorFlow to start.
_WARM_UP_SECONDS = 3.0
# A network that cannot have this many epochs in its time is not worth starting.
_USEFUL_EPOCHS = 150
# In mini-batches an epoch is many steps.
_USEFUL_PASSES = 20
# Training stops only between epochs, so labels are left out until this many fit a trial's time.
_FEWEST_PASSES, _FEWEST_LABELS = 5, 40_000
# Only so many of the best networks keep their weights, and can join the ensemble.
_N_KEPT = 30


class AutoSearch(Search):
    """Runs the baselines, then the portfolio, then the Bayesian oracle's choices."""

    job: FoldEvaluator

    def __init__(self, job: FoldEvaluator, folder: NoFolder, max_trials: int | None) -> None:
        super().__init__(job, folder, max_trials)
        self.facts = job.gather_facts()
        self.space = partial(network_space, self.facts)
        self.portfolio = ordered_portfolio(self.facts)
        self.suits_graphs: dict[Convolution, bool] = {}
        starts = (network_params(self.facts, each.__getitem__) for each in self.portfolio)
        self.starts = [params for params in starts if self._is_stable(params)]
        self.portfolio_costs = [epoch_cost(self.facts, params) for params in self.starts]
        self.useful_epochs = _USEFUL_PASSES if self.facts.batched else _USEFUL_EPOCHS
        self.cost_limit = math.inf
        self.noise: float | None = None
        self.comparison = EdgeComparison(job)
        self.started_twins: list[Trial] = []
        self._restore()
        self.waiting = [
            trial
            for trial in self._unfinished_baselines()
            if is_affordable(trial.family, self.facts, job.table, self.clock.budget)
        ]
        if ranked := self._ranked():
            self.noise = job.scorer.standard_error(ranked[0].outputs)  # type: ignore[arg-type]

    def run_search(self, n_jobs: int | None, verbose: int) -> None:
        if not (self.has_result or any(map(self._has_time_for, self._first_models()))):
            self._refuse_budget()
        super().run_search(n_jobs, verbose)
        if not self.has_result:
            self._refuse_budget()

    @property
    def has_result(self) -> bool:
        """The constant is no result: it would only look like a model."""
        return any(each.scored and each.family != "constant" for each in self.trials)

    def _first_models(self) -> list[dict[str, Any]]:
        waiting = (trial.params for trial in self.waiting)
        return [params for params in waiting if params["family"] != "constant"] + self.starts

    def _refuse_budget(self) -> NoReturn:
        seconds = min(map(self._least_seconds, self._first_models())) + self._time_to_combine()
        cause = (
            f"on {self.facts.n_examples:,} labels with {self.facts.n_outputs:,} outputs, the "
            f"quickest model takes about {max(seconds, 1):.0f} s, after "
            f"{self.clock.elapsed():.0f} s of preparation"
        )
        refuse_budget(self.clock, seconds, cause)

    def _least_seconds(self, params: dict[str, Any]) -> float:
        """Estimate the part of a trial that no time limit can cut short."""
        job, family = self.job, params["family"]
        share = self._label_share(params, 0.0) if is_network(family) else 1.0
        seconds = len(job.folds) * least_seconds(params, self.facts, job.table, share)
        # A network has an encoding of its own, and so has each side of an inductive fold.
        if job.inductive and family != "constant" and (is_network(family) or not self.has_result):
            return seconds + 2 * len(job.folds) * job.encoding_seconds
        return seconds + is_network(family) * job.encoding_seconds

    def _has_time_for(self, params: dict[str, Any]) -> bool:
        time_left = max(self.deadline - time.time(), 0) + overrun_allowed(self.clock)
        return self._least_seconds(params) <= time_left

    def _restore(self) -> None:
        """Take up the trials of an earlier run."""
        restore_trials(self.folder, self.facts, self.job.table.has_features)
        if self.networks:
            self.chooser.replay(self.networks)

    def _unfinished_baselines(self) -> list[Trial]:
        """Baselines go by name, and take the numbers that are free."""
        taken = {each.number: each.family for each in self.trials if each.role == "baseline"}
        free = (number for number in count() if number not in taken)
        return [
            Trial(next(free), params=params, role="baseline")
            for params in self._baselines()
            if params["family"] not in taken.values()
        ]

    def _ranked(self) -> list[Trial]:
        """Return the networks that may join the ensemble, best first."""
        kept = [trial for trial in self.networks if trial.outputs is not None]
        return sorted(kept, key=lambda trial: -trial.score)

    @property
    def networks(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.is_candidate]

    @cached_property
    def chooser(self) -> "Chooser":
        from gnnauto.search.oracles import Chooser

        return Chooser(
            "bayesian",
            self.space,
            self.job.seed,
            starts=map(as_point, self.portfolio),
            is_allowed=self._is_allowed,
            cautious=True,
        )

    def _is_allowed(self, params: dict[str, Any]) -> bool:
        is_cheap = epoch_cost(self.facts, params) <= self.cost_limit
        return is_cheap and self._has_time_for(params) and self._is_stable(params)

    def _is_stable(self, params: dict[str, Any]) -> bool:
        """Whether the network's layers suit the graphs: a filter may blow up on a directed one."""
        options = options_of(params | {"hidden_size": 1, "readout": None})
        layers = family_of(params["family"]).layers(options, 1)
        layer = next(each for each in layers if not isinstance(each, int))
        if layer not in self.suits_graphs:
            try:
                for graph in {part.X.graph for fold in self.job.folds for part in fold}:
                    layer.check_suits(graph)
                self.suits_graphs[layer] = True
            except UnstableFilterError:
                self.suits_graphs[layer] = False
        return self.suits_graphs[layer]

    def _baselines(self) -> list[dict[str, Any]]:
        return choose_baselines(self.facts, self.job.table)

    def next_trial(self) -> Trial | None:
        budget = self.clock.budget or math.inf
        # Baselines that were slow after all must leave the networks most of the time.
        if self.clock.elapsed() > 0.4 * budget and self.has_result:
            self.waiting = [each for each in self.waiting if each.family == "linear"]
        self.waiting = [each for each in self.waiting if self._is_worth_starting(each.params)]
        has_time_for_networks = any(map(self._has_time_for, self.starts))
        trial: Trial | None
        seconds = min(_NETWORK_SHARE * self.n_workers, 0.6) * budget
        if self.waiting:
            trial, seconds = self.waiting.pop(0), max(_BASELINE_SHARE * budget, 1.0)
            if is_network(trial.family):
                seconds += _WARM_UP_SECONDS
                trial.label_share = self._label_share(trial.params, seconds)
            elif not has_time_for_networks:
                seconds = max(seconds, _NETWORK_SHARE * budget)
        elif not has_time_for_networks or (
            self.networks and self.deadline - time.time() < _WARM_UP_SECONDS / 3
        ):
            return None
        elif (trial := self._next_twin()) is None:
            self.cost_limit = self._cost_limit(seconds)
            if (trial := self.chooser.ask(self.max_trials)) is None:
                return None
            trial.limits.worth_keeping, trial.limits.best_peak = self._pruning_thresholds()
            trial.label_share = self._label_share(trial.params, seconds)
        trial.limits.seconds = seconds
        return trial

    def _is_worth_starting(self, baseline: dict[str, Any]) -> bool:
        """Once there is a result, a baseline must leave the networks most of the time."""
        limit = max(_MOST_FOR_BASELINE * (self.clock.budget or math.inf), 1.0)
        is_modest = not self.has_result or self._least_seconds(baseline) <= limit
        return is_modest and self._has_time_for(baseline)

    def _next_twin(self) -> Trial | None:
        """Return the twin on which the verdict hinges, unless it has been started."""
        twin = self.comparison.missing_twin(self.trials + self.started_twins)
        if twin is not None:
            self.started_twins.append(Trial(twin.number, params=twin.params, role="twin"))
        return twin

    def _cost_limit(self, seconds: float) -> float:
        """Return the most expensive epoch that a trial can afford."""
        if self.clock.budget is None:
            return 1.5 * max(self.portfolio_costs)
        affordable = self._affordable(seconds) / self.useful_epochs
        return max(affordable, 1.5 * min(self.portfolio_costs))

    def _label_share(self, params: dict[str, Any], seconds: float) -> float:
        if not self.facts.batched:
            return 1.0
        share = self._affordable(seconds) / _FEWEST_PASSES / epoch_cost(self.facts, params)
        return min(1.0, max(share, _FEWEST_LABELS / self.facts.n_examples))

    def _affordable(self, seconds: float) -> float:
        """Return what one fold may spend, in the units of `epoch_cost`."""
        slowness = [
            sum(trial.fit_times)
            / (trial.epochs * trial.label_share)
            / epoch_cost(self.facts, trial.params)
            for trial in self.networks
            if trial.epochs >= self.useful_epochs / 7.5
        ]
        seconds = min(seconds, self.deadline - time.time()) / len(self.job.folds)
        return seconds / float(np.median(slowness) if slowness else 1.0)

    def _pruning_thresholds(self) -> tuple[float, float]:
        """Return what a network must be heading for to go on, and the best so far."""
        rivals = [trial for trial in self.networks if math.isfinite(trial.peak)]
        peaks = sorted((trial.peak for trial in rivals), reverse=True)
        if len(peaks) < 3:
            return -math.inf, max(peaks, default=-math.inf)
        if self.job.monitors[0] == "loss":
            margin = 0.15 * abs(peaks[0])
        else:
            margin = 1.5 * (self.noise or 0.0) * math.sqrt(len(self.job.folds))
        return min(peaks[0] - margin, peaks[2]), peaks[0]

    def record(self, trial: Trial) -> None:
        if trial.is_candidate:
            self.chooser.tell(trial)
        ranked = self._ranked()
        for other in ranked[_N_KEPT:]:
            other.models, other.outputs = [], None
            self.folder.discard_models(other)
        if trial.outputs is None:
            return
        scorer = self.job.scorer
        if not scorer.seconds:  # a worker scored it
            scorer(trial.outputs)
        if ranked and ranked[0] is trial and scorer.has_time_for(FEWEST_CALLS):
            self.noise = scorer.standard_error(trial.outputs)

    def time_to_finish(self) -> float:
        cells = len(self.job.held_out.y) * self.job.task.n_outputs
        calibrating = 3e-6 * cells + 5e-7 * min(cells, MEMBER_CELLS) * len(self.trials)
        needed = 0.3 + calibrating + SCORER_CALLS * self.job.scorer.seconds
        return max(min(needed, 0.08 * (self.clock.budget or 0.0)), self._time_to_combine())

    def _time_to_combine(self) -> float:
        """Return the seconds that even a hurried ensemble and verdict take."""
        cells = len(self.job.held_out.y) * self.job.task.n_outputs
        n_outputs = sum(trial.outputs is not None for trial in self.trials)
        return 3e-8 * cells * (3 + n_outputs) + 5 * self.job.scorer.seconds
