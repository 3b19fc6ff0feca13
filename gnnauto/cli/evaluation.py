"""Scores on the test nodes, for the model and for simple rivals trained on the same labels."""

import math
import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from gnnauto.cli.labels import ERRORS
from gnnauto.cli.predict import outputs_for
from gnnauto.estimators import ChebNetClassifier, ChebNetRegressor
from gnnauto.estimators.tasks import Classes, Task
from gnnauto.inspection import permutation_importance
from gnnauto.inspection.shuffling import shuffler_for
from gnnauto.search.contest import Contest, uses_graph
from gnnauto.search.ensemble import Member
from gnnauto.search.judge import Judge
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.splits import Labelled, make_folds
from gnnauto.search.trial import Clock, TimeLimit, Trial

# A 95% interval reaches this many standard errors each way.
_REACH = 1.96
_N_RESAMPLES = 100
_BASELINE_SHARE = _IMPORTANCE_SHARE = 0.05
_FEWEST_SECONDS = 2.0
# About what measuring twenty columns twice takes.
_PREDICTIONS_FOR_IMPORTANCE = 45


def predict_baselines(
    train: Labelled, test: Labelled, table: FeatureTable, task: Task, scoring: Any, args: Namespace
) -> dict[str, np.ndarray]:
    """Give each baseline's outputs for the test nodes. It is tuned on `train` alone."""
    clock, seed = Clock(None), args.seed
    seconds = max(_BASELINE_SHARE * (args.time_budget or math.inf), _FEWEST_SECONDS)
    folds, held_out = make_folds("auto", train, task, seed, args.inductive)
    contest = Contest(
        train, folds, held_out, table, task, scoring, seed, clock, None, args.inductive
    )
    found = {}
    of_features = ["linear", "boosted trees"] if table.has_features else []
    for name in ["constant", *of_features, "label propagation"]:
        orders = {"deadline": math.inf, "seconds": seconds, "needed": True}
        contest.run(trial := Trial(-1, params={"family": name}, orders=orders))
        found[name] = Member(name, trial.models, 1.0, 1.0).outputs(test.X, task)
    if table.has_features:
        network = (
            ChebNetClassifier(consistency=0) if isinstance(task, Classes) else ChebNetRegressor()
        )
        limit = TimeLimit(clock, time.time() + seconds)
        # With one term, a ChebNet hears no neighbour.
        network.set_params(
            filter="classic", K=1, callbacks=[limit], inductive=args.inductive, random_state=seed
        )
        found["MLP"] = outputs_for(network.fit(train.X, train.y), test.X)
    return found


def evaluate(
    test: Labelled, task: Task, scoring: Any, outputs: np.ndarray, baselines: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Give the part of metrics.json that comes from the test nodes."""
    judge = Judge(scoring, task, test)
    # A small test set may lack a class, which scikit-learn would remark on for every resample.
    with warnings.catch_warnings(action="ignore"):
        spreads = {name: _resampled(judge, each) for name, each in baselines.items()}
        rivals: list[dict[str, Any]] = [
            {
                "model": name,
                "uses_graph": uses_graph(name),
                "score": judge(each),
                "margin": _margin(spreads[name]),
            }
            for name, each in baselines.items()
        ]
        rivals.sort(key=lambda rival: -rival["score"])
        best = next(rival for rival in rivals if not rival["uses_graph"])
        spread = _resampled(judge, outputs)
        own = {"score": judge(outputs), "margin": _margin(spread)}
        gain = own["score"] - best["score"]
        margin = _margin(spread - spreads[best["model"]])
        if isinstance(task, Classes):
            details = _describe_classes(test, task, outputs)
        else:
            errors = {name: -Judge(scorer, task, test)(outputs) for name, scorer in ERRORS.items()}
            details = {"other_metrics": {"r2": Judge("r2", task, test)(outputs), **errors}}
    return {
        **own,
        "baselines": rivals,
        "graph_gain": gain,
        "graph_gain_margin": margin,
        "graph_helps": bool(gain > margin),
        **details,
    }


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
    model: Any, test: Labelled, task: Task, scoring: Any, seed: int, search_seconds: float
) -> dict[str, Any]:
    """Give the importances for metrics.json, in a small share of the time that the search took."""
    seconds, whose = max(_IMPORTANCE_SHARE * search_seconds, _FEWEST_SECONDS), "model"
    if hasattr(model, "ensemble_") and model.best_estimator_ is not None:
        started = time.perf_counter()
        # On a shuffled graph, since what the model cached for the real one would not help.
        model.predict(shuffler_for(test.X).edges(np.random.default_rng(seed)))
        if (time.perf_counter() - started) * _PREDICTIONS_FOR_IMPORTANCE > seconds:
            model, whose = model.best_estimator_, "best network"
    judge = Judge(scoring, task, test)
    with warnings.catch_warnings(action="ignore"):
        table = permutation_importance(
            model,
            test.X,
            test.y,
            scoring=lambda model, X, y: judge(outputs_for(model, X)),
            max_samples=len(test.y),
            time_budget=seconds,
            random_state=seed,
        )
    return {"importance_of": whose, "importance": table.to_dict("records")}


def _resampled(judge: Judge, outputs: np.ndarray) -> np.ndarray:
    """Score bootstrap samples of the test nodes, the same ones for every model."""
    rng = np.random.default_rng(0)
    samples = (judge.resample(rng) for _ in range(_N_RESAMPLES))
    return np.array([judge(outputs[rows], rows) for rows in samples])


def _margin(scores: np.ndarray) -> float:
    return _REACH * float(scores.std(ddof=1))
