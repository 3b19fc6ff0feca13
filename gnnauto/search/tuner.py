"""TunerSearchCV: KerasTuner's oracles behind the interface of GridSearchCV."""

import os
import time
import warnings
from collections.abc import Callable
from copy import deepcopy
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gnnauto.graph import as_examples
from gnnauto.search.driver import check_limits, describe_failures
from gnnauto.search.fitting import is_routing
from gnnauto.search.folder import open_folder
from gnnauto.search.resuming import take_up_tuner
from gnnauto.search.space import as_space
from gnnauto.search.trial import Clock, Trial
from gnnauto.search.tuning import CrossValidation, Split, Tuning, count_rungs
from gnnauto.seeds import draw_seed
from gnnauto.tasks.checks import check_targets, check_validation_set

_ORACLES = ("bayesian", "hyperband", "random")


def _best_has(name: str) -> Callable[["TunerSearchCV"], bool]:
    def check(search: "TunerSearchCV") -> bool:
        if not search.refit:
            raise AttributeError(f"{name} needs refit=True; with refit=False, use best_params_.")
        return hasattr(getattr(search, "best_estimator_", search.estimator), name)

    return check


class TunerSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Search an estimator's parameters with one of KerasTuner's oracles.

    Parameters
    ----------
    estimator : estimator
        A gnnauto estimator, a Pipeline that ends in one, or any scikit-learn estimator.
    space : None, dict, list of dicts or function, default=None
        None is the estimator's own space. A dict maps parameter names to lists or SciPy
        distributions. A function takes KerasTuner's ``hp`` and returns a dict of parameters.
    oracle : {"bayesian", "hyperband", "random"}, default="bayesian"
        Under Hyperband a promoted trial goes on from its weights, and counts as a new trial.
    max_trials : int or None, default=30
        The search ends earlier if it has tried the whole space.
    time_budget : float or None, default=None
        Seconds of wall time for the whole of ``fit``, the refit included.
    cv : int, splitter or iterable of splits, default=3
        As in GridSearchCV. Not used when ``fit`` is given ``X_val``.
    scoring : str, scorer or None, default=None
        None is the estimator's ``score``.
    refit : bool, default=True
        Whether to fit ``best_estimator_`` on all of X. Validation labels are never trained on.
    n_jobs : int or None, default=None
        Trials to run at once, on joblib's active backend.
    directory : path or None, default=None
        Where to keep finished trials, so that the same call resumes after a kill.
        With None, no file is written.
    random_state : int, NumPy generator or None, default=None
        Seeds the oracle, and the estimator where its own ``random_state`` is None.
    verbose : int, default=1
        0 is silent, 1 shows a progress bar, 2 adds a line for each trial.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        The best mean score. Having been selected on, it is optimistic.
    best_index_ : int
    best_estimator_ : estimator
    cv_results_ : dict of arrays
        GridSearchCV's columns, and ``status``, ``error`` and ``finished_at`` (seconds).
        Hyperband adds ``epochs`` and ``promoted_from`` (a row, or -1).
    n_splits_ : int
    refit_time_ : float
    table_options_ : dict
        If X is of a graph, how `load_tables` read it.

    Examples
    --------
    >>> from gnnauto import GATClassifier, TunerSearchCV
    >>> from gnnauto.datasets import make_fraud_rings
    >>> data = make_fraud_rings(random_state=0)
    >>> search = TunerSearchCV(GATClassifier(), {"heads": [1, 4]}, verbose=0)
    >>> sorted(search.fit(data.graph, data.y).best_params_)
    ['heads']
    """

    # Whether groups are wanted is for the splitter to say.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        *,
        oracle: str = "bayesian",
        max_trials: int | None = 30,
        time_budget: float | None = None,
        cv: Any = 3,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        directory: str | os.PathLike[str] | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.oracle = oracle
        self.max_trials = max_trials
        self.time_budget = time_budget
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.n_jobs = n_jobs
        self.directory = directory
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Run the search. Ctrl-C ends it early and keeps the best trial so far.

        Parameters
        ----------
        X, y
            Training data.
        X_val, y_val : optional
            Scores each trial in place of ``cv``, and stops an estimator that takes them.
        groups : array, optional
            For a group splitter.
        **fit_params
            For the estimator's ``fit``. Those with a value for each row are split along with X.
            Under metadata routing, the estimator, scorer and splitter get what they ask for.
        """
        self._check_params()
        clock = Clock(self.time_budget)
        X, y, validation = self._check_data(X, y, X_val, y_val)
        space = as_space(self.space, self.estimator, whole_graphs=getattr(X, "pools", False))
        scorer = check_scoring(self.estimator, self.scoring)
        for_fit, for_score, for_split = self._route(scorer, groups, fit_params)
        splits: list[Split] = [(None, None)]
        if validation is None:
            cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
            splits = list(cv.split(X, y, **for_split))
            if not splits:
                raise ValueError("cv gave no splits. A generator can be used once: pass a list.")
        n_rungs = count_rungs(self.estimator, self.max_trials) if self.oracle == "hyperband" else 1

        with open_folder(self.directory) as folder, clock.catching_ctrl_c():
            from gnnauto.search.oracles import Chooser

            estimator = self.estimator
            if self.directory is not None:
                data = [X, y, validation, fit_params]
                estimator, space = take_up_tuner(folder, self, space, X, data=data, splits=splits)
            seed = folder.remember("seed", draw_seed(self.random_state))
            chooser = Chooser(self.oracle, space, seed, n_rungs=folder.remember("rungs", n_rungs))
            job = CrossValidation(
                estimator, X, y, validation, for_fit, for_score, splits, scorer, seed, clock
            )
            search = Tuning(job, folder, self.max_trials, chooser, self.refit)
            search.run_search(self.n_jobs, self.verbose)
        self._keep_results(search)
        return self

    def _route(self, scorer: Any, groups: Any, params: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the keywords for the estimator, the scorer and the splitter."""
        if is_routing():
            given = params if groups is None else params | {"groups": groups}
            routed = process_routing(self, "fit", **given)
            return [routed.estimator.fit, routed.scorer.score, routed.splitter.split]
        weights = params.get("sample_weight")
        is_weighted = weights is not None and _takes_weights(scorer)
        return [params, {"sample_weight": weights} if is_weighted else {}, {"groups": groups}]

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where metadata goes, as GridSearchCV does."""
        scorer = check_scoring(self.estimator, self.scoring)
        to_score = _from_fit_to("score")
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=_from_fit_to("fit"))
            .add(splitter=self.cv, method_mapping=_from_fit_to("split"))
            .add(scorer=scorer, method_mapping=to_score.add(caller="score", callee="score"))
        )

    def _check_params(self) -> None:
        check_limits(self)
        if self.oracle not in _ORACLES:
            raise ValueError(f"oracle must be one of {_ORACLES}; got {self.oracle!r}.")
        if not isinstance(self.refit, bool | np.bool_):
            raise ValueError(f"refit must be True or False; got {self.refit!r}.")

    def _check_data(
        self, X: Any, y: Any, X_val: Any, y_val: Any
    ) -> tuple[Any, Any, tuple[Any, Any] | None]:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: pass both, or neither.")
        if (examples := as_examples(X)) is None:
            X, y = indexable(X, y)
            if get_tags(self.estimator).input_tags.pairwise and np.shape(X) != np.shape(X)[:1] * 2:
                raise ValueError(
                    "The estimator takes a precomputed kernel or distances, so X must be a square "
                    f"matrix; got shape {np.shape(X)}."
                )
        else:
            X, regression = examples, is_regressor(self.estimator)
            if regression or is_classifier(self.estimator):
                # Once split, labels in the wrong order or with gaps could no longer be told.
                y = check_targets(X, y, regression)
                y_val = check_validation_set(X, y, X_val, y_val, regression)
        return X, y, None if X_val is None else (X_val, y_val)

    def _keep_results(self, search: Tuning) -> None:
        trials = sorted(search.trials, key=lambda trial: trial.number)
        if n_failed := sum(trial.status == "failed" for trial in trials):
            message = f"{n_failed} of {len(trials)} trials failed. {describe_failures(trials)}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        self.n_splits_ = len(search.job.splits)
        self.cv_results_ = _tabulate(trials, self.n_splits_, self.oracle == "hyperband")
        self.best_index_ = [trial.number for trial in trials].index(search.best.number)
        self.best_params_ = search.best.params
        self.best_score_ = search.best.score
        if hasattr(self, "best_estimator_"):
            delattr(self, "best_estimator_")
        if self.refit:
            started = time.perf_counter()
            self.best_estimator_ = search.final_model()
            self.refit_time_ = time.perf_counter() - started
        if (examples := as_examples(search.job.X)) is not None:
            self.table_options_ = examples.graph.table_options

    def _best(self) -> Any:
        check_is_fitted(self)
        return self.best_estimator_

    @available_if(_best_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        """Predict with the best estimator."""
        return self._best().predict(X)

    @available_if(_best_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the best estimator's class probabilities."""
        return self._best().predict_proba(X)

    @available_if(_best_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the best estimator's class probabilities."""
        return self._best().predict_log_proba(X)

    @available_if(_best_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the best estimator's decision function."""
        return self._best().decision_function(X)

    @available_if(_best_has("transform"))
    def transform(self, X: Any) -> Any:
        """Transform with the best estimator; for a network, return its embeddings."""
        return self._best().transform(X)

    @available_if(_best_has("fit"))
    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """Score the best estimator by ``scoring``."""
        if as_examples(X) is not None and (is_classifier(self) or is_regressor(self)):
            y = check_targets(X, y, is_regressor(self))
        if is_routing():
            params = process_routing(self, "score", **params).scorer.score
        return self.scorer_(self._best(), X, y, **params)

    @property
    def scorer_(self) -> Any:
        """The scorer that ``scoring`` stands for."""
        check_is_fitted(self)
        return check_scoring(self.estimator, self.scoring)

    @property
    def classes_(self) -> np.ndarray:
        """The best estimator's classes."""
        return self._best().classes_

    @property
    def n_features_in_(self) -> int:
        """The number of features that the best estimator was fitted on."""
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those features, if they had any."""
        return self._best().feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = deepcopy(get_tags(self.estimator))
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = inner.classifier_tags
        tags.regressor_tags = inner.regressor_tags
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags


def _from_fit_to(method: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=method)


def _takes_weights(scorer: Any) -> bool:
    """Decide as GridSearchCV does without metadata routing."""
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in signature(scorer).parameters


def _tabulate(trials: list[Trial], n_splits: int, staged: bool) -> dict[str, Any]:
    def by_split(name: str) -> np.ndarray:
        rows = [getattr(trial, name) for trial in trials]
        return np.array([row + [np.nan] * (n_splits - len(row)) for row in rows])

    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results[f"mean_{name}"] = by_split(f"{name}s").mean(axis=1)
        results[f"std_{name}"] = by_split(f"{name}s").std(axis=1)
    for name in sorted({name for trial in trials for name in trial.params}):
        column = results[f"param_{name}"] = np.ma.masked_all(len(trials), dtype=object)
        for row, trial in enumerate(trials):
            if name in trial.params:
                column.data[row], column.mask[row] = trial.params[name], False
    results["params"] = [trial.params for trial in trials]
    scores = by_split("fold_scores")
    scores[~np.isfinite(scores)] = np.nan
    for split in range(n_splits):
        results[f"split{split}_test_score"] = scores[:, split]
    means = results["mean_test_score"] = np.array([trial.score for trial in trials])
    results["std_test_score"] = scores.std(axis=1)
    ranks = stats.rankdata(-np.nan_to_num(means, nan=-np.inf), method="min")
    results["rank_test_score"] = ranks.astype(np.int32)
    for name in ("status", "error", "finished_at"):
        results[name] = np.array([getattr(trial, name) for trial in trials])
    if staged:
        rows = {trial.number: row for row, trial in enumerate(trials)}
        results["epochs"] = np.array([trial.epochs for trial in trials])
        results["promoted_from"] = np.array(
            [-1 if trial.parent is None else rows.get(trial.parent, -1) for trial in trials]
        )
    return results
