"""Scores on the test nodes, for the model and for simple rivals trained on the same labels."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from gnnauto.automl import Comparison, Verdict, compare_with_baselines
from gnnauto.automl.baselines import uses_graph
from gnnauto.cli.files import for_decisions
from gnnauto.cli.intervals import score_interval
from gnnauto.cli.labels import ERRORS, reads_probabilities
from gnnauto.cli.predict import outputs_for
from gnnauto.inspection import permutation_importance
from gnnauto.inspection.shuffling import shuffler_for
from gnnauto.tasks import Labelled, Task
from gnnauto.tasks.scorer import Scorer

# Importances get the first share of the search's time, or the second if one round needs it.
_IMPORTANCE_SHARES, _FEWEST_SECONDS = np.array([0.05, 0.25]), (2.0, 10.0)
_MOST_COLUMNS, _MOST_REPEATS = 20, 5


def compare(model: Any, seen: dict[str, Any], test: Labelled | None, args: Namespace) -> Comparison:
    """Give the verdict on the graph, and the baselines' outputs for the test nodes."""
    if not hasattr(model, "best_params_"):  # The labels were too few to compare anything.
        return Comparison(Verdict(), {})
    # What there is to say of these data, the model's own training has said.
    with warnings.catch_warnings(action="ignore"):
        return compare_with_baselines(
            model,
            X_test=test and test.X,
            scoring=model.scoring,
            time_budget=args.time_budget,
            random_state=args.seed,
            **seen,
        )


class Evaluation:
    """Scores a fitted model on the test nodes. A metric that cannot do so is refused at once.

    `task` has all classes, also any that the user's own split keeps out of training. Test nodes of
    one of the `groups` are repeats of one record.
    """

    def __init__(
        self, test: Labelled, groups: np.ndarray | None, task: Task, metric: str, scoring: Any
    ) -> None:
        self.test, self.groups, self.task, self.metric = test, groups, task, metric
        with warnings.catch_warnings(action="ignore"):
            self.scorer = Scorer(scoring, task, test)
        if problem := self.scorer.problem():
            raise ValueError(f"--metric {metric} cannot score the test nodes. ({problem})")

    def scores(
        self, model: Any, outputs: np.ndarray, rivals: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        """Give the scores for metrics.json, from outputs for the test nodes."""
        # A small test set may lack a class, which scikit-learn would remark on for every resample.
        with warnings.catch_warnings(action="ignore"):
            baselines: list[dict[str, Any]] = [
                {"model": name, "uses_graph": uses_graph(name)}
                | self._with_interval(self._widened(model, each))
                for name, each in rivals.items()
            ]
            baselines.sort(key=lambda rival: -rival["score"])
            own = self._with_interval(self._as_read_by(self.metric, model, outputs))
            describe = self._of_classes if self.task.is_exclusive else self._of_values
            return {**own, "baselines": baselines, **describe(model, outputs)}

    def importance(
        self, model: Any, used: list[Any], seed: int, search_seconds: float
    ) -> dict[str, Any]:
        """Give the whole model's importances for metrics.json, of the `used` columns and edges."""
        X, y = self.test.X, self.test.y
        shuffler = shuffler_for(X)

        def score(model: Any, X: Any, y: Any) -> float:
            return self.scorer(self._as_read_by(self.metric, model, outputs_for(model, X)))

        with warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            # On a shuffled graph, since what the model cached for the real one would not help.
            score(model, shuffler.edges(np.random.default_rng(seed)), y)
            n_columns = min(X.shape[1], _MOST_COLUMNS) + len(shuffler.edge_feature_names)
            one_round = (time.perf_counter() - started) * (n_columns + 2)
            usual, most = np.maximum(_IMPORTANCE_SHARES * search_seconds, _FEWEST_SECONDS)
            table = permutation_importance(
                model,
                X,
                y,
                scoring=score,
                n_repeats=int(np.clip(usual // one_round, 1, _MOST_REPEATS)),
                max_features=_MOST_COLUMNS,
                max_samples=len(y),
                time_budget=most,
                random_state=seed,
            )
        is_unused = table["kind"].isin(["feature", "edge feature"]) & ~table["feature"].isin(used)
        return {"importance_of": "model", "importance": table[~is_unused].to_dict("records")}

    def _with_interval(self, outputs: np.ndarray) -> dict[str, Any]:
        score, (low, high) = self.scorer(outputs), score_interval(self.scorer, outputs, self.groups)
        return {"score": score, "margin": max(score - low, high - score), "interval": [low, high]}

    def _as_read_by(self, metric: str, model: Any, outputs: np.ndarray) -> np.ndarray:
        shifted = outputs if reads_probabilities(metric) else for_decisions(model, outputs)
        return self._widened(model, shifted)

    def _widened(self, model: Any, outputs: np.ndarray) -> np.ndarray:
        """Add a column of zeros for each class that the model does not know."""
        if not self.task.is_exclusive:
            return outputs
        widened = np.zeros((len(outputs), self.task.n_outputs))
        widened[:, self.task.encode(model.classes_)] = outputs
        return widened

    def _of_values(self, model: Any, outputs: np.ndarray) -> dict[str, Any]:
        def score(scoring: str) -> float:
            return Scorer(scoring, self.task, self.test)(outputs)

        errors = {name: -score(scorer) for name, scorer in ERRORS.items()}
        return {"other_metrics": {"r2": score("r2"), **errors}}

    def _of_classes(self, model: Any, outputs: np.ndarray) -> dict[str, Any]:
        task: Any = self.task
        area = "roc_auc" if task.n_outputs == 2 else "roc_auc_ovr"
        names = ("accuracy", "balanced_accuracy", "f1_macro", area, "neg_log_loss")
        scorers = {name: Scorer(name, task, self.test) for name in names}
        decided = self._as_read_by("f1", model, outputs).argmax(axis=1)
        by_class = precision_recall_fscore_support(
            task.encode(self.test.y), decided, labels=range(task.n_outputs), zero_division=0
        )
        return {
            "other_metrics": {
                name: scorer(self._as_read_by(name, model, outputs))
                for name, scorer in scorers.items()
                if not scorer.problem()
            },
            "by_class": [
                {"class": label, "precision": p, "recall": r, "f1": f1, "nodes": int(n)}
                for label, p, r, f1, n in zip(task.output_names.tolist(), *by_class, strict=True)
            ],
        }
