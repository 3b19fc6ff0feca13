"""One of AutoGNN's trials: a network or a baseline, trained and scored on every fold."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from gnnauto.estimators import ChebNetClassifier, GATClassifier
from gnnauto.search.baselines import TABLE_BASELINES, ClassShares, TableBaseline
from gnnauto.search.fitting import overriding
from gnnauto.search.judge import Judge, spread_columns
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.propagation import LabelPropagation
from gnnauto.search.pruning import Pruner
from gnnauto.search.splits import Fold, Labelled
from gnnauto.search.trial import Clock, TimeLimit, Trial

# Among fewer nodes, the epoch with the best accuracy is mostly the luckiest.
_NODES_FOR_ACCURACY = 200


def uses_graph(family: str) -> bool:
    return family not in ("class shares", "linear", "boosted trees", "MLP")


def knows_ids(family: str) -> bool:
    """Whether a baseline can predict only on a graph that holds its training nodes."""
    return family == "label propagation" or family.endswith("+ links")


def estimator_params(trial: Trial) -> dict[str, Any]:
    return {name: value for name, value in trial.params.items() if name != "family"}


@dataclass
class Contest:
    """The data of an AutoGNN search."""

    data: Labelled
    folds: list[Fold]
    held_out: Labelled
    table: FeatureTable
    scoring: Any
    class_weight: Any
    class_weights: np.ndarray
    seed: int
    clock: Clock

    @cached_property
    def classes(self) -> np.ndarray:
        return np.unique(self.data.y)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.scoring, self.classes, self.held_out, self.class_weights)

    @cached_property
    def monitors(self) -> list[Any]:
        """What stops training in each fold: the scorer, wherever the fold can support it."""
        monitors = []
        for fold in self.folds:
            if self.scoring is None:
                is_plain = self.class_weight is None and fold.held_out.weights is None
                is_large = len(fold.held_out.y) >= _NODES_FOR_ACCURACY
                monitors.append("accuracy" if is_plain and is_large else "loss")
            else:
                works = self._fold_judge(fold).takes_all_classes
                monitors.append(self.scoring if works else "loss")
        return monitors

    def run(self, trial: Trial) -> None:
        family = trial.params["family"]
        is_network = family in ("GAT", "ChebNet", "ChebNetII", "MLP")
        if is_network:
            # Loading TensorFlow and the kernels is not charged to this trial's share of the time.
            import_module("gnnauto.training.loop").ops.load()
        deadline = min(trial.orders["deadline"], time.time() + trial.orders["seconds"])
        trial.status, predictions = "complete", []
        for index, fold in enumerate(self.folds):
            started = time.time()
            share = (deadline - started) / (len(self.folds) - index)
            limit = TimeLimit(self.clock, started + share)
            if is_network:
                model = self._fit_network(trial, index, limit)
            else:
                model = self._fit_baseline(family, index, limit)
            if limit.reached:
                trial.status = "interrupted" if self.clock.interrupted else "timed out"
            trial.fit_times.append(time.time() - started)
            trial.models.append(model)
            predictions.append(self._predict(model, fold))
            if index + 1 < len(self.folds):
                if self.clock.is_past(trial.orders["deadline"] + 1) and not trial.orders["needed"]:
                    trial.status = "interrupted"
                if trial.status in ("pruned", "interrupted"):
                    trial.models = []
                    return
        trial.probabilities = np.vstack(predictions)
        trial.score = self.judge(trial.probabilities)
        if not (trial.scored and np.isfinite(trial.probabilities).all()):
            raise FloatingPointError(
                f"The predictions or their score ({trial.score}) are not finite."
            )
        if family == "label propagation":
            # Scored out of fold; from here on it may use every training label.
            trial.models = [trial.models[0].relabel(self._weighted(self.data))]

    def _fit_network(self, trial: Trial, index: int, limit: TimeLimit) -> Any:
        train, held_out = self.folds[index]
        family = GATClassifier if trial.params["family"] == "GAT" else ChebNetClassifier
        seed = np.random.default_rng([self.seed, trial.number % 2**32, index]).integers(2**31)
        model = family(
            **estimator_params(trial), class_weight=self.class_weight, random_state=int(seed)
        )
        needed, room = model.memory_needed(train.X), memory_size() / trial.orders["per_machine"]
        if needed > 0.8 * room:
            raise MemoryError(
                f"The network needs about {needed / 1e9:.1f} GB, and a trial has {room / 1e9:.1f}."
            )
        # The first fold decides for all, since the others' scores are not comparable with it.
        bar, best = trial.orders["bars"] if index == 0 else (-math.inf, -math.inf)
        patient_until = time.time() + trial.orders["seconds"] / len(self.folds) / 3
        pruner = Pruner(bar, best, patient_until, grace=100 if model.consistency else 0)
        # A user's cv may hold out a class that it never trains on.
        known = held_out.rows(np.flatnonzero(np.isin(held_out.y, train.y)))
        with overriding(model, callbacks=[limit, pruner], monitor=self.monitors[index]):
            model.fit(train.X, train.y, train.weights, X_val=known.X, y_val=known.y)
        if not isinstance(model.config_["monitor"], str):  # a folder stores no code
            model.config_["monitor"] = repr(model.config_["monitor"])
        trial.epochs += model.n_iter_
        trial.status = pruner.verdict or trial.status
        if index == 0:
            trial.peak = pruner.peak
        return model

    def _fit_baseline(self, family: str, index: int, limit: TimeLimit) -> Any:
        fold = self.folds[index]
        model: Any
        if family in TABLE_BASELINES:
            model = TableBaseline(family, self.table, self.seed, len(self.folds))
        else:
            model = LabelPropagation() if family == "label propagation" else ClassShares()
        judge = self._fold_judge(fold)

        def rate(model: Any) -> float:
            probabilities = self._predict(model, fold)
            if self.monitors[index] != "loss":
                return judge(probabilities)
            likelihoods = probabilities[np.arange(len(judge.codes)), judge.codes]
            return float(judge.weights @ np.log(likelihoods + 1e-6))

        limit()
        return model.fit(self._weighted(fold.train), rate, limit)

    def _fold_judge(self, fold: Fold) -> Judge:
        return Judge(self.scoring, self.classes, fold.held_out, self.class_weights)

    def _weighted(self, data: Labelled) -> Labelled:
        if self.class_weight is None:
            return data
        weights = self.class_weights[np.searchsorted(self.classes, data.y)]
        return data._replace(weights=weights if data.weights is None else weights * data.weights)

    def _predict(self, model: Any, fold: Fold) -> np.ndarray:
        return spread_columns(model.predict_proba(fold.held_out.X), model.classes_, self.classes)


def memory_size() -> float:
    """Return the machine's or container's memory. What is free would vary from run to run."""
    size = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size
