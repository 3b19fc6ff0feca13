"""Scores on the test nodes, for the model and for simple rivals trained on the same labels."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from gnnauto.cli.intervals import score_interval
from gnnauto.cli.labels import ERRORS
from gnnauto.cli.predict import outputs_for
from gnnauto.cli.training import for_all_classes
from gnnauto.estimators.tasks import Classes, Task
from gnnauto.features import FeatureEncoder
from gnnauto.inspection import permutation_importance
from gnnauto.inspection.shuffling import shuffler_for
from gnnauto.search import Comparison, Verdict, compare_with_baselines
from gnnauto.search.contest import uses_graph
from gnnauto.search.judge import Judge
from gnnauto.search.splits import Labelled

# Importances get the first share of the search's time, or the second if one round needs it.
_IMPORTANCE_SHARES, _FEWEST_SECONDS = (0.05, 0.25), (2.0, 10.0)
_MOST_COLUMNS, _MOST_REPEATS = 20, 5


def judge_for(test: Labelled, task: Task, scoring: Any, metric: str) -> Judge:
    """Give what scores the test nodes, or refuse now if the metric cannot."""
    with warnings.catch_warnings(action="ignore"):
        judge = Judge(scoring, task, test)
    if problem := judge.problem():
        raise ValueError(f"--metric {metric} cannot score the test nodes. ({problem})")
    return judge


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


def evaluate(
    judge: Judge,
    model: Any,
    outputs: np.ndarray,
    rivals: dict[str, np.ndarray],
    groups: np.ndarray | None,
) -> dict[str, Any]:
    """Give the scores for metrics.json, from the outputs for the test nodes."""
    task, test = judge.task, judge.data

    def scored(outputs: np.ndarray) -> dict[str, Any]:
        score, (low, high) = judge(outputs), score_interval(judge, outputs, groups)
        return {"score": score, "margin": max(score - low, high - score), "interval": [low, high]}

    # A small test set may lack a class, which scikit-learn would remark on for every resample.
    with warnings.catch_warnings(action="ignore"):
        baselines = [
            {"model": name, "uses_graph": uses_graph(name)}
            | scored(for_all_classes(each, model, task))
            for name, each in rivals.items()
        ]
        baselines.sort(key=lambda rival: -rival["score"])
        if isinstance(task, Classes):
            details = _describe_classes(test, task, outputs)
        else:
            errors = {name: -Judge(scorer, task, test)(outputs) for name, scorer in ERRORS.items()}
            details = {"other_metrics": {"r2": Judge("r2", task, test)(outputs), **errors}}
        return {**scored(outputs), "baselines": baselines, **details}


def _describe_classes(test: Labelled, task: Classes, outputs: np.ndarray) -> dict[str, Any]:
    area = "roc_auc" if task.n_outputs == 2 else "roc_auc_ovr"
    names = ("accuracy", "balanced_accuracy", "f1_macro", area, "neg_log_loss")
    judges = {name: Judge(name, task, test) for name in names}
    by_class = precision_recall_fscore_support(
        task.encode(test.y), outputs.argmax(axis=1), labels=range(task.n_outputs), zero_division=0
    )
    return {
        "other_metrics": {
            name: each(outputs) for name, each in judges.items() if not each.problem()
        },
        "by_class": [
            {"class": label, "precision": precision, "recall": recall, "f1": f1, "nodes": int(n)}
            for label, precision, recall, f1, n in zip(
                task.classes.tolist(), *by_class, strict=True
            )
        ],
    }


def measure_importance(
    judge: Judge, model: Any, encoder: FeatureEncoder, seed: int, search_seconds: float
) -> dict[str, Any]:
    """Give the whole model's importances for metrics.json. A slow model gets fewer repeats."""
    X, y = judge.data.X, judge.data.y
    shuffler = shuffler_for(X)

    def score(model: Any, X: Any, y: Any) -> float:
        return judge(for_all_classes(outputs_for(model, X), model, judge.task))

    with warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        # On a shuffled graph, since what the model cached for the real one would not help.
        score(model, shuffler.edges(np.random.default_rng(seed)), y)
        n_columns = min(X.shape[1], _MOST_COLUMNS) + len(shuffler.edge_feature_names)
        one_round = (time.perf_counter() - started) * (n_columns + 2)
        usual, most = np.maximum(np.multiply(_IMPORTANCE_SHARES, search_seconds), _FEWEST_SECONDS)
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
    used = encoder.table_.names if encoder.table_ else []
    is_unused = (table["kind"] == "feature") & ~table["feature"].isin(used)
    return {"importance_of": "model", "importance": table[~is_unused].to_dict("records")}
