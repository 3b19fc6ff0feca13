"""Scores on the test nodes, for the model and for simple rivals trained on the same labels."""

import math
import time
import warnings
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from gnnauto.estimators import ChebNetClassifier
from gnnauto.search.contest import Contest, uses_graph
from gnnauto.search.ensemble import Member
from gnnauto.search.judge import Judge
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.splits import Labelled, make_folds
from gnnauto.search.trial import Clock, TimeLimit, Trial

# A 95% interval reaches this many standard errors each way.
_REACH = 1.96
_N_RESAMPLES = 100
_BASELINE_SHARE = 0.05


def predict_baselines(
    train: Labelled,
    test: Labelled,
    table: FeatureTable,
    scoring: Any,
    seed: int,
    budget: float | None,
) -> dict[str, np.ndarray]:
    """Give each baseline's probabilities for the test nodes. It is tuned on `train` alone."""
    classes, clock = np.unique(train.y), Clock(None)
    seconds = max(_BASELINE_SHARE * (budget or math.inf), 2.0)
    folds, held_out = make_folds("auto", train, seed)
    weights = np.ones(len(classes))
    contest = Contest(train, folds, held_out, table, scoring, None, weights, seed, clock)
    found = {}
    of_features = ["linear", "boosted trees"] if table.has_features else []
    for name in ["class shares", *of_features, "label propagation"]:
        orders = {"deadline": math.inf, "seconds": seconds, "needed": True}
        contest.run(trial := Trial(-1, params={"family": name}, orders=orders))
        found[name] = Member(name, trial.models, 1.0, 1.0).predict_proba(test.X, classes)
    if table.has_features:
        limit = TimeLimit(clock, time.time() + seconds)
        # With one term, a ChebNet hears no neighbour.
        network = ChebNetClassifier(
            filter="classic", K=1, consistency=0, callbacks=[limit], random_state=seed
        )
        found["MLP"] = network.fit(train.X, train.y).predict_proba(test.X)
    return found


def evaluate(
    test: Labelled,
    classes: np.ndarray,
    scoring: Any,
    probabilities: np.ndarray,
    baselines: dict[str, np.ndarray],
) -> dict[str, Any]:
    """Give the part of metrics.json that comes from the test nodes."""

    def judge_by(scoring: Any) -> Judge:
        return Judge(scoring, classes, test, np.ones(len(classes)))

    judge = judge_by(scoring)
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
        spread = _resampled(judge, probabilities)
        own = {"score": judge(probabilities), "margin": _margin(spread)}
        gain = own["score"] - best["score"]
        margin = _margin(spread - spreads[best["model"]])
        area = "roc_auc" if len(classes) == 2 else "roc_auc_ovr"
        names = ("accuracy", "balanced_accuracy", "f1_macro", area, "neg_log_loss")
        judges = {name: judge_by(name) for name in names}
        others = {name: each(probabilities) for name, each in judges.items() if not each.problem()}
    by_class = precision_recall_fscore_support(
        judge.codes, probabilities.argmax(axis=1), labels=range(len(classes)), zero_division=0
    )
    return {
        **own,
        "baselines": rivals,
        "graph_gain": gain,
        "graph_gain_margin": margin,
        "graph_helps": bool(gain > margin),
        "other_metrics": others,
        "by_class": [
            {"class": label, "precision": precision, "recall": recall, "f1": f1, "nodes": int(n)}
            for label, precision, recall, f1, n in zip(classes.tolist(), *by_class, strict=True)
        ],
    }


def _resampled(judge: Judge, probabilities: np.ndarray) -> np.ndarray:
    """Score bootstrap samples of the test nodes, the same ones for every model."""
    rng = np.random.default_rng(0)
    samples = (judge.resample(rng) for _ in range(_N_RESAMPLES))
    return np.array([judge(probabilities[rows], rows) for rows in samples])


def _margin(scores: np.ndarray) -> float:
    return _REACH * float(scores.std(ddof=1))
