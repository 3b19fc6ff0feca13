"""From the training options to a fitted model."""

from argparse import Namespace
from typing import Any

import pandas as pd

from gnnauto.automl import AutoGNNClassifier, AutoGNNRegressor
from gnnauto.estimators import estimator_class
from gnnauto.families import FAMILIES
from gnnauto.search import TunerSearchCV
from gnnauto.tables.summary import say
from gnnauto.tasks import Fold, Labelled, Task, task_for
from gnnauto.tasks.scorer import Scorer
from gnnauto.tasks.splits import make_folds

_FEW_VALUES = 9  # R² needs two in each of five folds


def train(args: Namespace, data: dict[str, Any], regression: bool, scoring: Any) -> tuple[Any, str]:
    """Give the fitted model and its title. `data` holds the arguments of a search's ``fit``."""
    task = task_for(data["y"], regression)
    shared = {"direction": args.direction, "inductive": args.inductive, "random_state": args.seed}
    search = {
        "time_budget": args.time_budget,
        "scoring": None if scoring in ("accuracy", "r2") else scoring,
    }
    fewest = task.n_outputs if task.is_exclusive else _FEW_VALUES
    if "X_val" not in data and len(data["y"]) <= fewest:
        family = args.model
        if family == "auto":
            # ChebNet reaches further, which few labels need, but not on every directed graph.
            family = (
                "gat" if data["X"].graph.directed and args.direction == "forward" else "chebnet"
            )
        say(f"With so few labels, nothing can be compared: using {FAMILIES[family].title}.")
        network = estimator_class(family, regression)(**shared)
        return network.fit(data["X"], data["y"]), FAMILIES[family].title
    if args.model == "auto":
        auto: Any = AutoGNNRegressor if regression else AutoGNNClassifier
        return auto(max_trials=args.max_trials, **shared, **search).fit(**data), "AutoGNN"
    network = estimator_class(args.model, regression)(**shared)
    search |= _tuning_options(data, task, scoring, args)
    tuner = TunerSearchCV(network, random_state=args.seed, **search)
    return tuner.fit(**data), FAMILIES[args.model].title


def _tuning_options(
    data: dict[str, Any], task: Task, scoring: Any, args: Namespace
) -> dict[str, Any]:
    options = {"max_trials": args.max_trials} if args.max_trials else {}
    labelled = Labelled(data["X"], data["y"])
    if "X_val" in data:
        folds = [Fold(labelled, Labelled(data["X_val"], data["y_val"]))]
    else:
        # AutoGNN's folds: they suit any number of labels, and keep each class in training.
        folds = make_folds("auto", labelled, task, args.seed, groups=data["groups"])[0]
    usable = [fold for fold in folds if Scorer(scoring, task, fold.held_out).takes_all_outputs]
    if not usable:
        say(f"A class is too small to validate {args.metric} on: tuning for balanced_accuracy.")
        options["scoring"] = "balanced_accuracy"
    if "X_val" not in data:
        rows = pd.Index(labelled.X.positions)
        options["cv"] = [
            tuple(rows.get_indexer(part.X.positions) for part in fold) for fold in usable or folds
        ]
    return options
