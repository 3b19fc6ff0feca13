"""AutoGNNClassifier: a search over both families, and an ensemble of the best."""

import math
import numbers
import os
import sys
import time
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.validation import (
    check_labels,
    check_sample_weight,
    check_validation_set,
    weigh_classes,
)
from gnnauto.features import check_no_leak
from gnnauto.graph import Nodes, as_nodes
from gnnauto.search.campaign import Campaign
from gnnauto.search.contest import Contest, estimator_params, knows_ids, uses_graph
from gnnauto.search.driver import check_limits, draw_seed
from gnnauto.search.ensemble import (
    Ensemble,
    Member,
    best_sharpness,
    choose_class_factors,
    choose_weights,
    sharpen,
)
from gnnauto.search.folder import NoFolder, open_folder
from gnnauto.search.networks import OPTIONS
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.portfolio import PORTFOLIO
from gnnauto.search.splits import Fold, Labelled, make_folds
from gnnauto.search.trial import Clock, Trial

# The best of many trials leads by luck alone by up to about two standard errors.
_CLEAR_LEAD = 2.5


class AutoGNNClassifier(ClassifierMixin, BaseEstimator):
    """Search GAT and ChebNet within a time budget, and average the best models.

    Cheap baselines run on the same folds and may join the ensemble, so ``leaderboard_`` shows
    what the graph adds.

    Parameters
    ----------
    time_budget : float or None, default=120
        Seconds of wall time for the whole of ``fit``.
    max_trials : int or None, default=None
        The most networks to try. Baselines do not count.
    scoring : str, scorer or None, default=None
        Steers early stopping, the search and the ensemble. None is accuracy, weighted by
        ``class_weight`` and ``sample_weight``.
    cv : "auto", int, splitter or iterable of splits, default="auto"
        "auto" is one stratified hold-out when labels are plentiful, else 3 or 5 stratified folds.
        Not used when ``fit`` is given ``X_val``.
    class_weight : None, "balanced" or dict, default=None
    n_jobs : int or None, default=None
        Trials to run at once, on joblib's active backend. A single trial uses every core.
    directory : path or None, default=None
        Where to keep finished trials, so that the same call resumes after a kill.
        With None, no file is written.
    random_state : int, NumPy generator or None, default=None
        Fixes the result when there is no time budget and one job.
    verbose : int, default=1
        0 is silent, 1 shows a progress bar, 2 adds a line for each trial.

    Attributes
    ----------
    leaderboard_ : DataFrame
        One row for each trial and baseline, best first.
    best_estimator_ : estimator or None
        The best single network, as trained on the first fold; None if none was trained.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        The ensemble's held-out score. Having been selected on, it is optimistic.
    graph_gain_ : float
        The best score with the graph, less the best without.
    graph_helps_ : bool
        Whether that gain is clearly more than noise.
    ensemble_ : Ensemble
        Its ``members`` have a ``name``, a ``weight`` and ``models``, one for each fold.
    classes_ : ndarray
    n_features_in_ : int
    n_splits_ : int

    Examples
    --------
    >>> from gnnauto import AutoGNNClassifier
    >>> from gnnauto.datasets import make_fraud_rings
    >>> rings = make_fraud_rings()
    >>> X, y = rings.graph.nodes(rings.train), rings.y[rings.train]
    >>> AutoGNNClassifier(max_trials=1, random_state=0, verbose=0).fit(X, y).graph_helps_
    True
    """

    def __init__(
        self,
        *,
        time_budget: float | None = 120,
        max_trials: int | None = None,
        scoring: Any = None,
        cv: Any = "auto",
        class_weight: Any = None,
        n_jobs: int | None = None,
        directory: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.time_budget = time_budget
        self.max_trials = max_trials
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.directory = directory
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Search and build the ensemble. Ctrl-C ends the search early and keeps its best.

        Parameters
        ----------
        X : Nodes or Graph
        y : array of labels
        sample_weight : array, optional
        X_val, y_val : optional
            Stop, select and weight the models in place of ``cv``. Nothing is trained on them.
        """
        self._check_params()
        clock = Clock(self.time_budget)
        data, validation = _check_data(X, y, sample_weight, X_val, y_val)
        with open_folder(self.directory) as folder, clock.catching_ctrl_c():
            contest = self._prepare(data, validation, folder, clock)
            campaign = Campaign(contest, folder, self.max_trials)
            campaign.run(self.n_jobs, self.verbose)
            self._keep_results(contest, campaign.trials)
        return self

    def _check_params(self) -> None:
        check_limits(self)
        if isinstance(self.cv, str | numbers.Number | None) and not (
            self.cv == "auto" or (isinstance(self.cv, numbers.Integral) and int(self.cv) >= 2)
        ):
            raise ValueError(
                f'cv must be "auto", a number of folds from 2, or a splitter; got {self.cv!r}.'
            )
        if not (self.scoring is None or callable(get_scorer(self.scoring))):
            raise ValueError(f"scoring must be None, a name or a scorer; got {self.scoring!r}.")

    def _prepare(
        self, data: Labelled, validation: Labelled | None, folder: NoFolder, clock: Clock
    ) -> Contest:
        seed = folder.remember("seed", draw_seed(self.random_state))
        if validation is None:
            folds, held_out = make_folds(self.cv, data, seed)
        else:
            folds, held_out = [Fold(data, validation)], validation
        if self.directory is not None:
            folder.require(
                estimator=type(self).__name__,
                data=[data, validation],
                splits=[[part.X.positions for part in fold] for fold in folds],
                space=[OPTIONS, PORTFOLIO],
                scoring=self.scoring,
                class_weight=self.class_weight,
                random_state=self.random_state,
            )
        class_weights = weigh_classes(self.class_weight, data.y)
        table = FeatureTable(data.X.graph)
        contest = Contest(
            data,
            folds,
            held_out,
            table,
            self.scoring,
            self.class_weight,
            class_weights,
            seed,
            clock,
        )
        if isinstance(self.scoring, str) and (problem := contest.judge.problem()):
            raise ValueError(f"scoring={self.scoring!r} cannot score these labels: {problem}")
        return contest

    def _keep_results(self, contest: Contest, trials: list[Trial]) -> None:
        # Best first; among equals, the one that ran first.
        trials = sorted(trials, key=lambda trial: -trial.score if trial.scored else math.inf)
        usable = [trial for trial in trials if trial.probabilities is not None]
        weights = self._build_ensemble(contest, usable)
        self.classes_ = contest.classes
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
        self.graph_gain_, self.graph_helps_ = _measure_gain(contest, usable)
        self.leaderboard_ = _tabulate(trials, weights)
        if self.verbose:
            verb = "helps" if self.graph_helps_ else "does not clearly help"
            verdict = f"The graph {verb} ({self.graph_gain_:+.4f})."
            if math.isnan(self.graph_gain_):
                verdict = "There was no time to tell whether the graph helps."
            print(
                f"Ensemble of {len(self.ensemble_.members)}: validation score "
                f"{self.best_score_:.4f}. {verdict}",
                file=sys.stderr,
            )

    def _build_ensemble(self, contest: Contest, trials: list[Trial]) -> dict[int, float]:
        judge, clock = contest.judge, contest.clock
        raw: list[Any] = [trial.probabilities for trial in trials]
        powers = [best_sharpness(probabilities, judge) for probabilities in raw]
        predictions = np.stack([sharpen(*pair) for pair in zip(raw, powers, strict=True)])
        deadline = max(clock.deadline, time.time()) + 1
        weights = choose_weights(predictions, judge, contest.seed, lambda: time.time() > deadline)
        members = [
            Member(trial.params["family"], trial.models, float(weight), power)
            for trial, weight, power in zip(trials, weights, powers, strict=True)
        ]
        blend = np.tensordot(weights, predictions, 1)
        factors = np.ones(len(contest.classes))
        if self.scoring is not None and self.class_weight is None:
            factors = choose_class_factors(blend, judge)
        self.ensemble_ = Ensemble(
            sorted((each for each in members if each.weight), key=lambda each: -each.weight),
            next((each for each in members if not knows_ids(each.name)), None),
            contest.classes,
            factors,
        )
        self.best_score_ = judge(blend * factors)
        return {trial.number: each.weight for trial, each in zip(trials, members, strict=True)}

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class in ``classes_``, for each node."""
        check_is_fitted(self)
        return self.ensemble_.predict_proba(_require_nodes(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each node."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on labelled nodes."""
        return float(super().score(X, check_labels(X, y), sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.time_budget is not None or self.n_jobs not in (None, 1)
        return tags


def _require_nodes(X: Any) -> Nodes:
    if (nodes := as_nodes(X)) is None:
        raise ValueError(
            f"X must be a Graph or graph.nodes(ids), but a {type(X).__name__} has no edges. "
            "In a Pipeline, wrap each transformer in MapFeatures. For a table with no graph, "
            "tune GATClassifier(n_neighbors=k) with TunerSearchCV."
        )
    return nodes


def _check_data(
    X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any
) -> tuple[Labelled, Labelled | None]:
    X = _require_nodes(X)
    data = Labelled(X, check_labels(X, y))
    if len(classes := np.unique(data.y)) < 2:
        raise ValueError(f"y holds {len(classes)} class, and training needs at least 2.")
    check_no_leak(X, data.y)
    if sample_weight is not None:
        weights = check_sample_weight(X, sample_weight)
        if not weights.any():
            raise ValueError("sample_weight must hold at least one non-zero number.")
        data = data._replace(weights=weights)
    labels = check_validation_set(X, data.y, X_val, y_val)
    return data, None if labels is None else Labelled(_require_nodes(X_val), labels)


def _measure_gain(contest: Contest, ranked: list[Trial]) -> tuple[float, bool]:
    sides = {uses_graph(trial.params["family"]): trial for trial in reversed(ranked)}
    graph_free = {trial.params["family"] for trial in ranked} & {"linear", "boosted trees", "MLP"}
    if len(sides) < 2 or (contest.table.has_features and not graph_free):
        return math.nan, False
    gain = sides[True].score - sides[False].score
    predictions: list[Any] = [sides[side].probabilities for side in (True, False)]
    return gain, gain > _CLEAR_LEAD * contest.judge.standard_error(*predictions)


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
