"""One of AutoGNN's trials: a network or a baseline, trained and scored on every fold."""

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gnnauto import ops
from gnnauto.automl.baselines import TABLE_BASELINES, Constant, TableBaseline
from gnnauto.automl.costs import overrun_allowed, refuse_budget, time_encoding
from gnnauto.automl.networks import estimator_params, family_of, is_network
from gnnauto.automl.node_tables import FeatureTable
from gnnauto.automl.outputs import outputs_of
from gnnauto.automl.propagation import LabelPropagation
from gnnauto.automl.pruning import Pruner
from gnnauto.estimators import GATRegressor, estimator_class
from gnnauto.features import FeatureEncoder
from gnnauto.graph.direction import EdgeRules
from gnnauto.machine import memory_size
from gnnauto.search.fitting import overriding
from gnnauto.search.trial import Clock, Limits, TimeLimit, Trial
from gnnauto.tasks import Fold, Labelled, Task
from gnnauto.tasks.facts import Facts, gather_facts
from gnnauto.tasks.scorer import Scorer
from gnnauto.tasks.splits import Partition

# Among fewer nodes, the epoch with the best accuracy is mostly the luckiest.
_NODES_FOR_ACCURACY = 200


@dataclass
class FoldEvaluator:
    """Holds an AutoGNN search's data, and trains and scores a trial on its folds."""

    data: Labelled
    folds: list[Fold]
    held_out: Labelled
    table: FeatureTable
    task: Task
    scoring: Any
    seed: int
    clock: Clock
    class_weight: Any = None
    # Each fold then has a training graph of its own, from which everything is learned.
    inductive: bool = False
    # The data above is on the graph that is heard. Models apply this to the graphs they are given.
    direction: str = "forward"
    # What it takes to encode all the features once.
    encoding_seconds: float = 0.0

    @classmethod
    def prepare(
        cls,
        parts: Partition,
        rules: EdgeRules,
        *,
        scoring: Any,
        seed: int,
        clock: Clock,
        class_weight: Any,
    ) -> Self:
        """Put the folds on the graph that is heard, and fit the encoding of the features."""

        def heard(data: Labelled) -> Labelled:
            return data._replace(X=rules.admit(data.X))

        data = heard(parts.data)
        encoder = FeatureEncoder("auto").fit(data.X.graph)
        seconds = time_encoding(encoder, data.X.graph) if clock.budget else 0.0
        if seconds > max(clock.deadline - time.time(), 0) + overrun_allowed(clock):
            refuse_budget(clock, 2 * seconds, f"encoding the features takes about {seconds:.0f} s")
        evaluator = cls(
            data,
            [Fold(*map(heard, fold)) for fold in parts.folds],
            heard(parts.held_out),
            FeatureTable(data.X.graph, encoder),
            parts.task,
            scoring,
            seed,
            clock,
            class_weight,
            parts.inductive,
            rules.direction,
            seconds,
        )
        if isinstance(scoring, str) and (problem := evaluator.scorer.problem()):
            raise ValueError(f"scoring={scoring!r} cannot score these labels: {problem}")
        return evaluator

    def __post_init__(self) -> None:
        self.decision_odds = self.task.decision_odds(self.class_weight, self.data.y)
        # Baselines weigh the rows of a class, but shift the odds of a label.
        self.class_weights = self.decision_odds if self.task.is_exclusive else None
        self.label_odds = None if self.task.is_exclusive else self.decision_odds

    def gather_facts(self) -> Facts:
        facts = gather_facts(self.data, self.task, self.table.encoder)
        # The family that needs the most memory stands for all.
        in_one_batch, as_chosen = (
            GATRegressor(batch_size=size).memory_needed(self.data.X) for size in (None, "auto")
        )
        batched = facts.whole_graphs or as_chosen != in_one_batch
        return facts._replace(inductive=self.inductive, batched=batched)

    @cached_property
    def scorer(self) -> Scorer:
        spare = 0.5 + 0.08 * (self.clock.budget or math.inf)
        return Scorer(self.scoring, self.task, self.held_out, self.class_weights, spare)

    @cached_property
    def tables(self) -> list[FeatureTable]:
        if not self.inductive or self.folds[0].train.X.graph is self.data.X.graph:
            return [self.table] * len(self.folds)
        return [FeatureTable(fold.train.X.graph) for fold in self.folds]

    @cached_property
    def monitors(self) -> list[Any]:
        """What stops training in each fold: the scorer, wherever the fold can support it."""
        monitors = []
        for fold in self.folds:
            if self.scoring is None:
                is_plain = self.class_weight is None and fold.held_out.weights is None
                is_large = len(fold.held_out.y) >= _NODES_FOR_ACCURACY
                counts_hits = self.task.is_exclusive and is_plain and is_large
                monitors.append("accuracy" if counts_hits else "loss")
            else:
                works = self._fold_scorer(fold).takes_all_outputs and len(fold.held_out.y) > 1
                # A model has no column for a class that it was not trained on.
                if self.task.is_exclusive:
                    works = works and len(np.unique(fold.train.y)) == self.task.n_outputs
                monitors.append(self.scoring if works else "loss")
        return monitors

    def fit_and_score(self, trial: Trial) -> None:
        family = trial.family
        if is_network(family):
            # Loading TensorFlow and the kernels is not charged to this trial's share of the time.
            ops.load()
        deadline = min(trial.limits.deadline, time.time() + trial.limits.seconds)
        trial.status, predictions = "complete", []
        for index, fold in enumerate(self.folds):
            started = time.time()
            share = (deadline - started) / (len(self.folds) - index)
            limit = TimeLimit(self.clock, started + share)
            if is_network(family):
                model = self._fit_network(trial, index, limit)
            else:
                model = self._fit_baseline(family, index, limit)
            if limit.reached:
                trial.status = "interrupted" if self.clock.interrupted else "timed out"
            trial.fit_times.append(time.time() - started)
            trial.models.append(model)
            predictions.append(outputs_of(model, fold.held_out.X, self.task))
            if index + 1 < len(self.folds):
                if self.clock.is_past(trial.limits.deadline + 1) and not trial.limits.is_needed:
                    trial.status = "interrupted"
                if trial.status in ("pruned", "interrupted"):
                    trial.models = []
                    return
        trial.outputs = np.vstack(predictions)
        trial.score = self.scorer(trial.outputs)
        if not (trial.scored and np.isfinite(trial.outputs).all()):
            raise FloatingPointError(
                f"The predictions or their score ({trial.score}) are not finite."
            )
        if family == "label propagation":
            # Scored out of fold; from here on it may use every training label.
            trial.models = [trial.models[0].relabel(self._weighted(self.data), self.table)]

    def _fit_network(self, trial: Trial, index: int, limit: TimeLimit) -> Any:
        train, held_out = self.folds[index]
        seed = np.random.default_rng([self.seed, trial.number, index]).integers(2**31)
        train = train.sample(trial.label_share, self.task, int(seed))
        params = estimator_params(trial)
        params.update(random_state=int(seed), inductive=self.inductive, direction=self.direction)
        if self.task.gives_probabilities:
            params["class_weight"] = self.class_weight
        kind = estimator_class(family_of(trial.family).name, not self.task.gives_probabilities)
        model, limits = kind(**params), trial.limits
        needed, room = model.memory_needed(train.X), memory_size() / limits.trials_per_machine
        if needed > 0.8 * room:
            raise MemoryError(
                f"The network needs about {needed / 1e9:.1f} GB, and a trial has {room / 1e9:.1f}."
            )
        # The first fold decides for all, since the others' scores are not comparable with it.
        rivals = limits if index == 0 else Limits()
        patient_until = time.time() + trial.limits.seconds / len(self.folds) / 3
        pruner = Pruner(
            rivals.worth_keeping,
            rivals.best_peak,
            patient_until,
            grace=100 if params.get("consistency") else 0,
        )
        if self.task.is_exclusive:
            # A user's cv may hold out a class that it never trains on.
            held_out = held_out.rows(np.flatnonzero(np.isin(held_out.y, train.y)))
        # An inductive fold is restricted already, once for all trials.
        watching = {"callbacks": [limit, pruner], "monitor": self.monitors[index]}
        with overriding(model, inductive=False, **watching):
            model.fit_checked(train.X, train.y, train.weights, X_val=held_out.X, y_val=held_out.y)
        model.config_["inductive"] = self.inductive
        if not isinstance(model.config_["monitor"], str):  # a folder stores no code
            model.config_["monitor"] = repr(model.config_["monitor"])
        trial.epochs += model.n_iter_
        trial.status = pruner.verdict or trial.status
        if index == 0:
            trial.peak = pruner.peak
        return model

    def _fit_baseline(self, family: str, index: int, limit: TimeLimit) -> Any:
        fold = self.folds[index]
        task, odds = self.task, self.label_odds
        model: Constant
        if family in TABLE_BASELINES:
            table, seconds = self.tables[index], limit.deadline - time.time()
            model = TableBaseline(task, odds, family, table, self.seed, len(self.folds), seconds)
        elif family == "label propagation":
            model = LabelPropagation(task, odds, self.tables[index])
        elif family == "constant":
            model = Constant(task, odds)
        else:
            raise ValueError(f"There is no baseline or network named {family!r}.")
        model.direction = self.direction
        scorer = self._fold_scorer(fold)

        def rate(model: Constant) -> float:
            outputs = outputs_of(model, fold.held_out.X, task)
            return scorer.likelihood(outputs) if self.monitors[index] == "loss" else scorer(outputs)

        limit()
        return model.fit(self._weighted(fold.train), rate, limit)

    def _fold_scorer(self, fold: Fold) -> Scorer:
        return Scorer(self.scoring, self.task, fold.held_out, self.class_weights)

    def _weighted(self, data: Labelled) -> Labelled:
        if self.class_weights is None:
            return data
        weights = self.class_weights[self.task.encode(data.y)]
        return data._replace(weights=weights if data.weights is None else weights * data.weights)
