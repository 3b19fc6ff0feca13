"""The trials of TunerSearchCV: cross-validating any estimator, in stages under Hyperband."""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import _safe_indexing, get_tags

from gnnauto.search.driver import Search
from gnnauto.search.fitting import (
    configure,
    count_rows,
    final_step,
    fit,
    overriding,
    take,
    watched,
)
from gnnauto.search.folder import NoFolder
from gnnauto.search.trial import Clock, TimeLimit, Trial

if TYPE_CHECKING:
    from gnnauto.search.oracles import Chooser

# Rows to train on and rows to score on; (None, None) stands for all of X and the validation set.
Split = tuple[np.ndarray | None, np.ndarray | None]
# Hyperband's longest training, for an estimator whose max_epochs is "auto".
_AUTO_EPOCHS = 270


@dataclass
class CrossValidation:
    """Scores a configuration on each split."""

    estimator: Any
    X: Any
    y: Any
    validation: tuple[Any, Any] | None
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    splits: list[Split]
    scorer: Any
    seed: int
    clock: Clock

    def fit_and_score(self, trial: Trial) -> None:
        parents, trial.models = trial.models, []
        limit = TimeLimit(self.clock, trial.limits.deadline)
        for fold, (train, test) in enumerate(self.splits):
            started = time.perf_counter()
            model = parents[fold] if parents else configure(self.estimator, trial.params, self.seed)
            with ExitStack() as stack:
                if trial.share < 1 or parents:
                    stack.enter_context(self._stage(model, trial, warm=bool(parents)))
                self.fit(model, train, limit)
            trial.epochs = epochs_at(model, trial.share)
            trial.fit_times.append(time.perf_counter() - started)
            trial.fold_scores.append(self._score(model, train, test))
            trial.score_times.append(time.perf_counter() - started - trial.fit_times[-1])
            if trial.share < 1 or self.validation is not None:
                trial.models.append(model)
            folds_remain = fold + 1 < len(self.splits)
            if limit.reached or (folds_remain and self.clock.is_past(limit.deadline)):
                trial.status = "interrupted"
                if not trial.limits.is_needed:
                    return
        trial.score = float(np.mean(trial.fold_scores))
        if not trial.scored:
            raise ValueError(f"The scores of the splits are not finite: {trial.fold_scores}.")
        if trial.status != "interrupted":
            trial.status = "complete"

    def fit(self, model: Any, rows: np.ndarray | None, limit: TimeLimit) -> None:
        params = {name: self._take(value, rows) for name, value in self.fit_params.items()}
        with watched(model, limit):
            fit(model, self._inputs(rows, rows), take(self.y, rows), self.validation, **params)

    def _stage(self, model: Any, trial: Trial, warm: bool) -> Any:
        done = epochs_at(model, trial.limits.share_done) if warm else 0
        more = max(epochs_at(model, trial.share) - done, 1)
        return overriding(final_step(model)[1], max_epochs=more, warm_start=warm)

    def _inputs(self, rows: np.ndarray | None, train: np.ndarray | None) -> Any:
        """A precomputed kernel has a column for each training row."""
        X = take(self.X, rows)
        is_pairwise = train is not None and get_tags(self.estimator).input_tags.pairwise
        return _safe_indexing(X, train, axis=1) if is_pairwise else X

    def _take(self, value: Any, rows: np.ndarray | None) -> Any:
        return take(value, rows) if count_rows(value) == count_rows(self.X) else value

    def _score(self, model: Any, train: np.ndarray | None, test: np.ndarray | None) -> float:
        if self.validation is not None:
            # A value for each row of X says nothing of the validation rows.
            params = {
                name: value
                for name, value in self.score_params.items()
                if count_rows(value) != count_rows(self.X)
            }
            return float(self.scorer(model, *self.validation, **params))
        params = {name: self._take(value, test) for name, value in self.score_params.items()}
        return float(self.scorer(model, self._inputs(test, train), take(self.y, test), **params))


def epochs_at(model: Any, share: float) -> int:
    """Return the epochs that make a share of the model's full training; 0 if it has none."""
    epochs = getattr(final_step(model)[1], "max_epochs", 0)
    return math.ceil(share * (_AUTO_EPOCHS if epochs == "auto" else epochs or 0) - 1e-9)


def count_rungs(estimator: Any, max_trials: int | None) -> int:
    """Return the most training lengths, up to four, whose first bracket fits in ``max_trials``."""
    step = final_step(estimator)[1]
    if not {"max_epochs", "warm_start"} <= step.get_params().keys():
        raise ValueError(
            'oracle="hyperband" trains in stages, so it needs an estimator with max_epochs and '
            f'warm_start, which {type(step).__name__} lacks. Use oracle="bayesian".'
        )
    # A first bracket of n rungs has 4, 13 or 40 trials, and starts at 1/3, 1/9 or 1/27.
    fitting = [
        rungs
        for rungs in (2, 3, 4)
        if (3**rungs - 1) // 2 <= (max_trials or 13) and 3 ** (rungs - 1) <= epochs_at(step, 1)
    ]
    return max(fitting, default=1)


class Tuning(Search):
    """Feeds an oracle's choices to a cross-validation."""

    job: CrossValidation

    def __init__(
        self,
        job: CrossValidation,
        folder: NoFolder,
        max_trials: int | None,
        chooser: "Chooser",
        refit: bool,
    ) -> None:
        super().__init__(job, folder, max_trials)
        self.chooser = chooser
        self.refit = refit
        chooser.replay(self.trials)

    @property
    def best(self) -> Trial:
        """The highest score; among equals the longest trained, then the first."""
        scored = [trial for trial in self.trials if trial.scored]
        return max(scored, key=lambda trial: (trial.score, trial.share, -trial.number))

    def next_trial(self) -> Trial | None:
        trial = self.chooser.ask(self.max_trials)
        if trial is None:
            return None
        if not self.trials:
            # A misspelt name is an error now, not a search full of failures.
            configure(self.job.estimator, trial.params, self.job.seed)
        for parent in self.trials:
            if parent.number == trial.parent:
                # After a resume the parent has no weights, and the trial trains from the start.
                trial.models, parent.models = parent.models, []
                trial.limits.share_done = parent.share
        return trial

    def record(self, trial: Trial) -> None:
        self.chooser.tell(trial)
        useful = self.chooser.may_be_promoted()
        if self.has_result and self._is_final(self.best):
            useful.add(self.best.number)
        for other in self.trials:
            if other.number not in useful:
                other.models = []

    def time_to_finish(self) -> float:
        if not self.refit:
            return 0.0
        if not self.has_result:
            return 0.0 if self.job.validation else (self.clock.budget or 0.0) / 4
        best = self.best
        if best.models and self._is_final(best):
            return 0.0
        return min(1.5 * max(best.fit_times) / best.share, (self.clock.budget or 0.0) / 2)

    def final_model(self) -> Any:
        """Return the best configuration, trained in full on all of X and never on ``X_val``."""
        best = self.best
        if best.models and self._is_final(best):
            return best.models[0]
        model = configure(self.job.estimator, best.params, self.job.seed)
        # A Ctrl-C that ended the search must not end this fit too.
        clock = Clock(None)
        # Half of the overrun that a budget allows: an untrained model is worse than a late one.
        slack = max(2.5, 0.05 * (self.clock.budget or 0.0))
        with clock.catching_ctrl_c():
            deadline = max(self.clock.deadline, time.time()) + slack
            self.job.fit(model, None, TimeLimit(clock, deadline))
        return model

    def _is_final(self, trial: Trial) -> bool:
        return self.job.validation is not None and trial.share == 1
