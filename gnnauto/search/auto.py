"""AutoGNN: a search over both families, and an ensemble of the best."""

import math
import numbers
import os
import sys
import time
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.inputs import require_examples
from gnnauto.estimators.parameters import with_parameters
from gnnauto.features import check_no_leak
from gnnauto.graph import Graphs
from gnnauto.graph.direction import EdgeRules
from gnnauto.search.campaign import Campaign
from gnnauto.search.contest import Contest, estimator_params, knows_ids, uses_graph
from gnnauto.search.driver import check_limits, draw_seed
from gnnauto.search.ensemble import (
    Ensemble,
    Member,
    best_sharpness,
    choose_class_factors,
    choose_weights,
)
from gnnauto.search.folder import NoFolder, open_folder
from gnnauto.search.outputs import adjusted
from gnnauto.search.resuming import direction_to_search, take_up_autognn
from gnnauto.search.splits import Labelled, admit, check_labelled
from gnnauto.search.trial import Clock, Trial


@with_parameters
class AutoGNN(BaseEstimator):
    """What the classifier and the regressor share, which is all but their last step."""

    time_budget: float | None = 120
    max_trials: int | None = None
    scoring: Any = None
    cv: Any = "auto"
    direction: str = "forward"
    inductive: bool = False
    n_jobs: int | None = None
    directory: str | os.PathLike[str] | None = None
    random_state: Any = None
    verbose: int = 1

    edge_rules_ = None  # format 1

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search and build the ensemble. Ctrl-C ends the search early and keeps its best.

        Parameters
        ----------
        X : Nodes, Graph or list of Graph
        y : array-like
            For the classifier, classes or an indicator matrix; for the regressor, one or several
            columns of numbers.
        sample_weight : array, optional
        X_val, y_val : optional
            Stop, select and weight the models in place of ``cv``. Nothing is trained on them.
        groups : array, optional
            A group for each row. "auto" or a number of folds keeps each group on one side; a
            splitter is given them.
        """
        self._check_params()
        clock = Clock(self.time_budget)
        data, validation = check_labelled(X, y, sample_weight, X_val, y_val, is_regressor(self))
        with open_folder(self.directory) as folder, clock.catching_ctrl_c():
            rules = EdgeRules(data.X, direction_to_search(folder, self.direction, data.X))
            heard = admit(rules, data), validation and admit(rules, validation)
            check_no_leak(heard[0].X, data.y, is_regressor(self))
            contest = self._prepare(*heard, groups, folder, clock)
            if self.directory is not None:
                take_up_autognn(folder, self, data, validation, contest.folds)
            campaign = Campaign(contest, folder, self.max_trials)
            campaign.run(self.n_jobs, self.verbose)
            self._keep_results(campaign)
        self.edge_rules_, self.table_options_ = rules, rules.table_options
        return self

    def _check_params(self) -> None:
        check_limits(self)
        if not isinstance(self.inductive, bool | np.bool_):
            raise ValueError(f"inductive must be True or False; got {self.inductive!r}.")
        if isinstance(self.cv, str | numbers.Number | None) and not (
            self.cv == "auto" or (isinstance(self.cv, numbers.Integral) and int(self.cv) >= 2)
        ):
            raise ValueError(
                f'cv must be "auto", a number of folds from 2, or a splitter; got {self.cv!r}.'
            )
        if not (self.scoring is None or callable(get_scorer(self.scoring))):
            raise ValueError(f"scoring must be None, a name or a scorer; got {self.scoring!r}.")

    def _prepare(
        self,
        data: Labelled,
        validation: Labelled | None,
        groups: Any,
        folder: NoFolder,
        clock: Clock,
    ) -> Contest:
        return Contest.prepare(
            data,
            validation,
            regression=is_regressor(self),
            cv=self.cv,
            groups=groups,
            scoring=self.scoring,
            seed=folder.remember("seed", draw_seed(self.random_state)),
            clock=clock,
            class_weight=getattr(self, "class_weight", None),
            inductive=self.inductive,
        )

    def _keep_results(self, campaign: Campaign) -> None:
        contest, trials = campaign.job, campaign.trials
        # Best first; among equals, the one that ran first.
        trials = sorted(trials, key=lambda trial: -trial.score if trial.scored else math.inf)
        usable = [trial for trial in trials if trial.outputs is not None]
        weights = self._build_ensemble(contest, usable)
        self.task_ = contest.task
        self.whole_graphs_ = isinstance(contest.data.X, Graphs)
        self.n_splits_ = len(contest.folds)
        self.n_features_in_ = contest.table.encoder.n_features_in_
        if hasattr(contest.table.encoder, "feature_names_in_"):
            self.feature_names_in_ = contest.table.encoder.feature_names_in_
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

        network = next((trial for trial in usable if trial.number >= 0), None)
        self.best_estimator_ = network.models[0] if network else None
        self.best_params_ = estimator_params(network) if network else {}
        if network is None and not contest.clock.interrupted:
            warnings.warn(
                "No network was trained in time, so the model is made of baselines alone. "
                "Raise time_budget.",
                stacklevel=3,
            )
        self.verdict_ = campaign.comparison.verdict(trials)
        self.graph_gain_, self.graph_helps_ = self.verdict_.gain, self.verdict_.helps
        self.leaderboard_ = _tabulate(trials, weights)
        if self.verbose:
            print(
                f"Ensemble of {len(self.ensemble_.members)}: validation score "
                f"{self.best_score_:.4f}. {self.verdict_}",
                file=sys.stderr,
            )

    def _build_ensemble(self, contest: Contest, trials: list[Trial]) -> dict[int, float]:
        judge, clock, task = contest.judge, contest.clock, contest.task
        raw: list[Any] = [trial.outputs for trial in trials]
        powers = [best_sharpness(outputs, judge) for outputs in raw]
        predictions = np.stack(
            [adjusted(each, task, power) for each, power in zip(raw, powers, strict=True)]
        )
        deadline = max(clock.deadline, time.time()) + 1
        weights = choose_weights(predictions, judge, contest.seed, lambda: time.time() > deadline)
        n_labels = [len(fold.train.y) for fold in contest.folds]
        members = [
            Member(trial.params["family"], trial.models, float(weight), power, n_labels)
            for trial, weight, power in zip(trials, weights, powers, strict=True)
        ]
        blend = np.tensordot(weights, predictions, 1)
        factors = np.ones(task.n_outputs)
        if self.scoring is not None and contest.class_weight is None and task.kind != "values":
            factors = choose_class_factors(blend, judge)
        self.ensemble_ = Ensemble(
            sorted((each for each in members if each.weight), key=lambda each: -each.weight),
            next((each for each in members if not knows_ids(each.name)), None),
            task,
            factors,
        )
        self.best_score_ = judge(adjusted(blend, task, odds=factors))
        return {trial.number: each.weight for trial, each in zip(trials, members, strict=True)}

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        examples = require_examples(X, self.whole_graphs_)
        if self.edge_rules_ is not None:
            examples = self.edge_rules_.admit(examples)
        return self.ensemble_.outputs(examples)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class, the likely labels or the values of each node or graph."""
        outputs = self._outputs(X)
        return self.task_.decide(outputs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.non_deterministic = self.time_budget is not None or self.n_jobs not in (None, 1)
        return tags


def _tabulate(ranked: list[Trial], weights: dict[int, float]) -> pd.DataFrame:
    board = pd.DataFrame(
        {
            "model": trial.params["family"],
            "uses_graph": uses_graph(trial.params["family"]),
            "score": trial.score,
            "weight": weights.get(trial.number, 0.0),
            "status": trial.status,
            "baseline": trial.number < 0,
            "epochs": trial.epochs,
            "seconds": trial.seconds,
            "finished_at": trial.finished_at,
            "params": estimator_params(trial),
            "error": trial.error,
        }
        for trial in ranked
    )
    board.insert(3, "gain", board["score"] - board.loc[~board["uses_graph"], "score"].max())
    return board
