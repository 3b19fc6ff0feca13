"""``gnnauto fit``."""

import json
import math
import time
from argparse import Namespace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gnnauto import __version__
from gnnauto.cli import labels
from gnnauto.cli.console import import_tensorflow_quietly
from gnnauto.cli.evaluation import evaluate, measure_importance, predict_baselines
from gnnauto.cli.files import check_outputs, write_predictions, write_text
from gnnauto.cli.predict import column_options, outputs_for
from gnnauto.estimators import ChebNetClassifier, ChebNetRegressor, GATClassifier, GATRegressor
from gnnauto.estimators.tasks import Classes, Task, task_for
from gnnauto.graph.ids import examples
from gnnauto.plot.report import render_report
from gnnauto.plot.style import score_format
from gnnauto.search import AutoGNNClassifier, AutoGNNRegressor, TunerSearchCV
from gnnauto.search.judge import Judge
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.splits import Labelled, make_folds
from gnnauto.storage import save
from gnnauto.tables import load_tables
from gnnauto.tables.summary import say

OUTPUTS = ("model.gnnauto", "predictions.csv", "metrics.json", "report.html")
_FEW_TEST_NODES = 10
_FEW_VALUES = 9  # R² needs two in each of five folds
_TITLES = {"auto": "AutoGNN", "gat": "GAT", "chebnet": "ChebNet"}
_CLASSIFIERS = {"auto": AutoGNNClassifier, "gat": GATClassifier, "chebnet": ChebNetClassifier}
_REGRESSORS = {"auto": AutoGNNRegressor, "gat": GATRegressor, "chebnet": ChebNetRegressor}


def run(args: Namespace) -> None:
    paths = [args.out / name for name in OUTPUTS]
    check_outputs(paths, [args.nodes, args.edges], args.overwrite)
    options = column_options(args)
    data = load_tables(args.nodes, args.edges, target=args.target, **options)
    graph, target = data.graph, data.columns["target"]
    args.metric = labels.ERRORS.get(args.metric, args.metric)
    kind, y, notes = labels.choose_task(data.y, target, args.task, args.metric)
    task, labelled = task_for(y, regression=kind == "regression"), Labelled(data.X, y)
    args.metric = args.metric or ("accuracy" if isinstance(task, Classes) else "r2")
    scoring = labels.choose_scoring(args.metric, task, labelled)
    train, test = labels.split(labelled, task, args.test_size, args.seed)
    used = np.isin(np.arange(graph.n_nodes), train.X.positions)
    seen = train.restricted() if args.inductive else train
    table = FeatureTable(seen.X.graph)
    notes += [*table.encoder.notes_, *_describe_labels(args, task, labelled, train, test)]
    if args.model == "chebnet" and graph.edge_table is not None:
        notes.append("ChebNet does not read edge features. For them, use --model gat or auto.")
    say("\n".join(notes))

    # Before the search's clock starts, or a first run would spend its budget compiling.
    say("Loading TensorFlow and the kernels, which the first run also compiles.")
    import_tensorflow_quietly()
    import_module("gnnauto.ops").load()
    if args.time_budget is None and args.max_trials is None:
        args.time_budget = args.default_seconds
    started = time.perf_counter()
    model, title = _make_model(args, task, seen, scoring)
    model.fit(seen.X, seen.y)
    seconds = time.perf_counter() - started

    # The model comes first: whatever fails later, the training is not lost.
    model_path, predictions_path, metrics_path, report_path = paths
    args.out.mkdir(parents=True, exist_ok=True)
    model.table_options_ = _options_for_later(options, data, table)
    save(model, model_path)
    for stale in paths[1:]:
        stale.unlink(missing_ok=True)
    outputs = outputs_for(model, graph.nodes())
    write_predictions(predictions_path, graph, model, outputs, used_for_training=used)

    metrics: dict[str, Any] = {"model": title, "task": kind, "metric": args.metric, "score": None}
    if test is not None:
        rivals = predict_baselines(seen, test, table, task, scoring, args)
        metrics |= evaluate(test, task, scoring, outputs[test.X.positions], rivals)
        metrics |= measure_importance(model, test, task, scoring, args.seed, seconds)
    if isinstance(task, Classes):
        metrics["classes"] = task.classes.tolist()
    metrics |= {
        "nodes_file": args.nodes.name,
        "edges_file": args.edges.name,
        "target": str(target),
        "inductive": args.inductive,
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_train": len(train.y),
        "n_test": 0 if test is None else len(test.y),
        "best_params": getattr(model, "best_params_", {}),
        "seconds": round(seconds, 1),
        "seed": args.seed,
        "notes": notes,
        "gnnauto": __version__,
    }
    write_text(metrics_path, json.dumps(_plain(metrics), indent=2, ensure_ascii=False) + "\n")
    _show_scores(metrics)

    shown = test or train
    predicted = task.decide(outputs[shown.X.positions])
    write_text(report_path, render_report(model, metrics, shown, predicted))
    say(f"\nWrote {', '.join(OUTPUTS[:-1])} and {OUTPUTS[-1]} in {args.out}")


def _describe_labels(
    args: Namespace, task: Task, labelled: Labelled, train: Labelled, test: Labelled | None
) -> list[str]:
    notes = []
    if (positive := labels.positive_class(args.metric, labelled.y)) is not None:
        notes.append(f"The metric {args.metric} is that of the class {positive!r}.")
    if test is not None:
        use = f"{len(test.y):,} others are kept back for the score"
        counts = pd.Series(test.y).value_counts().reindex(np.unique(train.y), fill_value=0)
        if isinstance(task, Classes) and len(scarce := counts.index[counts < _FEW_TEST_NODES]):
            notes.append(
                f"Under {_FEW_TEST_NODES} test nodes are of class {examples(scarce)}, so scores "
                "are less certain than their ± says."
            )
    elif args.test_size:
        use = "they are too few to keep some back, so there is no score"
    else:
        use = "none is kept back, so there is no score"
    notes.append(f"Training on {len(train.y):,} labels; {use}.")
    if args.inductive:
        notes.append("Training sees only those nodes and the edges among them.")
    return notes


def _make_model(
    args: Namespace, task: Task, train: Labelled, scoring: Any
) -> tuple[BaseEstimator, str]:
    shared = {
        "time_budget": args.time_budget,
        "scoring": None if scoring in ("accuracy", "r2") else scoring,
        "random_state": args.seed,
    }
    models: Any = _CLASSIFIERS if isinstance(task, Classes) else _REGRESSORS
    family = "gat" if args.model == "gat" else "chebnet"
    network = models[family](inductive=args.inductive, random_state=args.seed)
    if len(train.y) <= (task.n_outputs if isinstance(task, Classes) else _FEW_VALUES):
        say(f"With so few labels, nothing can be compared: using {_TITLES[family]}.")
        return network, _TITLES[family]
    if args.model == "auto":
        search = models["auto"](max_trials=args.max_trials, inductive=args.inductive, **shared)
        return search, _TITLES["auto"]
    # AutoGNN's folds: they suit any number of labels, and keep each class in training.
    rows = pd.Index(train.X.positions)
    folds = make_folds("auto", train, task, args.seed)[0]
    judges = [Judge(scoring, task, fold.held_out) for fold in folds]
    if usable := [fold for fold, by in zip(folds, judges, strict=True) if by.takes_all_classes]:
        folds = usable
    else:
        say(f"A class is too small to validate {args.metric} on: tuning for balanced_accuracy.")
        shared["scoring"] = "balanced_accuracy"
    cv = [tuple(rows.get_indexer(part.X.positions) for part in fold) for fold in folds]
    search = TunerSearchCV(network, cv=cv, **shared)
    return search.set_params(max_trials=args.max_trials or search.max_trials), _TITLES[family]


def _options_for_later(options: dict[str, Any], data: Any, table: FeatureTable) -> dict[str, Any]:
    """Give `predict` the columns by name, since a later file may hold them in another order."""
    later = options | {name: data.columns[name] for name in options if name in data.columns}
    if "feature_columns" in options or not table.has_features:
        later["feature_columns"] = table.encoder.table_.names if table.encoder.table_ else []
    return later


def _show_scores(metrics: dict[str, Any]) -> None:
    if metrics["score"] is None:
        return
    say(f"\n{metrics['metric']} on {metrics['n_test']:,} nodes that training never saw (± 95%):")
    rows = [{**metrics, "uses_graph": True}, *metrics["baselines"]]
    style = score_format([row["score"] for row in rows])
    for row in rows:
        name = row["model"] + ("" if row["uses_graph"] else " (no graph)")
        say(f"  {name:<24}{format(row['score'], style):>9} ± {row['margin']:{style}}")
    verdict = "helps" if metrics["graph_helps"] else "does not clearly help"
    gain = f"{metrics['graph_gain']:+{style}} ± {metrics['graph_gain_margin']:{style}}"
    say(f"The graph {verdict}: {gain} over the best model without it.")


def _plain(value: Any) -> Any:
    """Give what strict JSON can hold."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
