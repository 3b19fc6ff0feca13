"""AutoGNN: a search over all families, and an ensemble of the best.

What only `fit` needs is imported there, so that a loaded model starts quickly.
"""

from __future__ import annotations

import math
import numbers
import os
import sys
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gnnauto.automl.baselines import uses_graph
from gnnauto.automl.ensemble import build_ensemble
from gnnauto.automl.networks import estimator_params
from gnnauto.families.options import with_parameters
from gnnauto.graph.direction import EdgeRules, check_direction
from gnnauto.machine import check_tensorflow_can_run, fork_safe
from gnnauto.search.trial import Clock, Trial
from gnnauto.seeds import draw_seed
from gnnauto.tasks import Labelled, check_labelled
from gnnauto.tasks.labelled import look_for_leaks, require_examples
from gnnauto.tasks.splits import partition

if TYPE_CHECKING:
    from gnnauto.automl.auto_search import AutoSearch
    from gnnauto.automl.evaluation import FoldEvaluator
    from gnnauto.search.folder import NoFolder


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
        from gnnauto.automl.auto_search import AutoSearch
        from gnnauto.search.driver import check_limits
        from gnnauto.search.folder import open_folder

        check_limits(self)
        self._check_params()
        check_tensorflow_can_run()
        clock = Clock(self.time_budget)
        X, regression = require_examples(X), is_regressor(self)
        data, validation = check_labelled(X, y, sample_weight, X_val, y_val, regression=regression)
        look_for_leaks(data, validation, regression)
        with open_folder(self.directory) as folder, clock.catching_ctrl_c(), fork_safe():
            evaluator, rules = self._prepare(data, validation, groups, folder, clock)
            search = AutoSearch(evaluator, folder, self.max_trials)
            search.run_search(self.n_jobs, self.verbose)
            self._keep_results(search)
        self.edge_rules_, self.table_options_ = rules, rules.table_options
        return self

    def _check_params(self) -> None:
        check_direction(self.direction)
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
    ) -> tuple[FoldEvaluator, EdgeRules]:
        from gnnauto.automl.evaluation import FoldEvaluator
        from gnnauto.automl.resuming import direction_to_search, take_up_autognn

        seed = folder.remember("seed", draw_seed(self.random_state))
        class_weight = getattr(self, "class_weight", None)
        parts = partition(
            data,
            validation,
            regression=is_regressor(self),
            cv=self.cv,
            groups=groups,
            seed=seed,
            inductive=bool(self.inductive),
        )
        if self.directory is not None:
            take_up_autognn(folder, self, data, validation, parts.folds)
        rules = EdgeRules(data.X, direction_to_search(folder, self.direction, data.X))
        evaluator = FoldEvaluator.prepare(
            parts, rules, scoring=self.scoring, seed=seed, clock=clock, class_weight=class_weight
        )
        return evaluator, rules

    def _keep_results(self, search: AutoSearch) -> None:
        evaluator, trials = search.job, search.trials
        # Best first; among equals, the one that ran first.
        trials = sorted(trials, key=lambda trial: -trial.score if trial.scored else math.inf)
        usable = [trial for trial in trials if trial.outputs is not None]
        self.ensemble_, self.best_score_, weights = build_ensemble(evaluator, usable)
        self.task_ = evaluator.task
        self.whole_graphs_ = evaluator.data.X.pools
        self.n_splits_ = len(evaluator.folds)
        self.encoder_, self.edge_encoder_ = evaluator.table.encoder, evaluator.table.edge_encoder
        self.n_features_in_ = self.encoder_.n_features_in_
        if hasattr(self.encoder_, "feature_names_in_"):
            self.feature_names_in_ = self.encoder_.feature_names_in_
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

        network = next((trial for trial in usable if trial.is_candidate), None)
        self.best_estimator_ = network.models[0] if network else None
        self.best_params_ = estimator_params(network) if network else {}
        if network is None and not evaluator.clock.interrupted:
            warnings.warn(
                "No network was trained in time, so the model is made of baselines alone. "
                "Raise time_budget.",
                stacklevel=3,
            )
        self.verdict_ = search.comparison.verdict(trials)
        self.graph_gain_, self.graph_helps_ = self.verdict_.gain, self.verdict_.helps
        self.leaderboard_ = _tabulate(trials, weights)
        if self.verbose:
            print(
                f"Ensemble of {len(self.ensemble_.members)}: validation score "
                f"{self.best_score_:.4f}. {self.verdict_}",
                file=sys.stderr,
            )

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        examples = require_examples(X, self.whole_graphs_)
        if self.edge_rules_ is not None:
            heard = self.edge_rules_.admit(examples).graph
            self.encoder_.warn_of_changes(heard, examples.node_positions)
            if self.edge_encoder_ is not None and heard.edge_table is not None:
                self.edge_encoder_.warn_of_changes(heard, examples.node_positions)
            models = (model for member in self.ensemble_.members for model in member.models[:1])
            if any(getattr(model, "reads_weight_units_", False) for model in models):
                self.edge_rules_.warn_of_other_units(examples)
        # Each member applies its own direction, since a resumed search may mix them.
        return self.ensemble_.outputs(examples)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class, the labels or the values of each node or graph."""
        outputs = self._outputs(X)
        return self.task_.decide(self.ensemble_.for_decisions(outputs))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.non_deterministic = self.time_budget is not None or self.n_jobs not in (None, 1)
        return tags


def _tabulate(ranked: list[Trial], weights: dict[Any, float]) -> pd.DataFrame:
    board = pd.DataFrame(
        {
            "model": trial.family,
            "uses_graph": uses_graph(trial.family),
            "score": trial.score,
            "weight": weights.get(trial.key, 0.0),
            "status": trial.status,
            "baseline": not trial.is_candidate,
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
