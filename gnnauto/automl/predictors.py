"""AutoGNN's public estimators."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from gnnauto.automl.auto import AutoGNN
from gnnauto.families.options import with_parameters
from gnnauto.tasks.checks import check_targets


@with_parameters
class AutoGNNClassifier(ClassifierMixin, AutoGNN):
    """Search all families within a time budget, and average the best models.

    Cheap baselines run on the same folds and may join the ensemble, so ``leaderboard_`` shows
    what the graph adds.

    Parameters
    ----------
    time_budget : float or None, default=120
        Seconds of wall time for the whole of ``fit``.
    max_trials : int or None, default=None
        The most networks to try. Baselines do not count.
    scoring : str, scorer or None, default=None
        Steers early stopping, the search and the ensemble. None is accuracy, or macro average
        precision if y is an indicator matrix, weighted by ``class_weight`` and ``sample_weight``.
    cv : "auto", int, splitter or iterable of splits, default="auto"
        "auto" is one stratified hold-out when labels are plentiful, else 3 or 5 stratified folds.
        Not used when ``fit`` is given ``X_val``.
    class_weight : None, "balanced" or dict, default=None
        Steers training and ``predict``. ``predict_proba`` stays calibrated.
    direction : {"forward", "ignore"}, default="forward"
        On a directed graph, whether every model hears a node's sources alone, or the undirected
        graph.
    inductive : bool, default=False
        If True, every model learns from its training nodes and the edges among them alone, and
        is validated on nodes that are new to it.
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
    verdict_ : Verdict
        Whether the graph helps: the best model with the edges against the best without.
    graph_gain_ : float
        Its gain.
    graph_helps_ : bool
        Whether that gain is clearly more than noise.
    table_options_ : dict
        The options with which `load_tables` read the training graph, if it did.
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

    class_weight: Any = None

    @property
    def classes_(self) -> np.ndarray:
        task: Any = self.task_
        return task.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the calibrated probability of each class in ``classes_``, or of each label."""
        return self._outputs(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; with several labels, the share of rows that have all right."""
        return float(super().score(X, check_targets(X, y, False), sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class AutoGNNRegressor(RegressorMixin, AutoGNN):
    """Search all families for one or several numbers of any scale, and average the best models.

    The parameters and attributes are those of `AutoGNNClassifier`, without ``class_weight`` and
    ``classes_``. ``scoring=None`` is R², averaged over the outputs.

    Examples
    --------
    >>> from gnnauto.datasets import make_fraud_rings
    >>> graph = make_fraud_rings(300).graph
    >>> y = graph.incoming @ graph.features[:, 0]
    >>> AutoGNNRegressor(max_trials=1, cv=2, random_state=0, verbose=0).fit(graph, y).graph_helps_
    True
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the outputs."""
        return float(super().score(X, check_targets(X, y, True), sample_weight))
