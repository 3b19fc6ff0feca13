"""``gnnauto fit``."""

import json
import math
import time
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from gnnauto import __version__
from gnnauto.cli import labels
from gnnauto.cli.console import import_tensorflow_quietly, say
from gnnauto.cli.evaluation import evaluate, predict_baselines
from gnnauto.cli.files import check_outputs, write_predictions, write_text
from gnnauto.cli.predict import column_options
from gnnauto.estimators import ChebNetClassifier, GATClassifier
from gnnauto.graph.ids import examples
from gnnauto.io import load_tables, save
from gnnauto.search import AutoGNNClassifier, TunerSearchCV
from gnnauto.search.judge import Judge
from gnnauto.search.node_tables import FeatureTable
from gnnauto.search.splits import Labelled, make_folds

OUTPUTS = ("model.gnnauto", "predictions.csv", "metrics.json", "report.html")
_FEW_TEST_NODES = 10
_TITLES = {"auto": "AutoGNN", "gat": "GAT", "chebnet": "ChebNet"}


def run(args: Namespace) -> None:
    paths = [args.out / name for name in OUTPUTS]
    check_outputs(paths, [args.nodes, args.edges], args.overwrite)
    options = column_options(args)
    data = load_tables(args.nodes, args.edges, target=args.target, **options)
    graph, labelled = data.graph, Labelled(data.X, data.y)
    labels.check_classes(data.y, data.columns["target"])
    scoring = labels.choose_scoring(args.metric, labelled)
    table = FeatureTable(graph)
    train, test = labels.split(labelled, args.test_size, args.seed)
    notes = [*table.encoder.notes_, *_describe_labels(args, labelled, train, test)]
    say("\n".join(notes))

    import_tensorflow_quietly()
    if args.time_budget is None and args.max_trials is None:
        args.time_budget = args.default_seconds
    started = time.perf_counter()
    model, title = _make_model(args, train, scoring)
    model.fit(train.X, train.y)
    seconds = time.perf_counter() - started

    # The model comes first: whatever fails later, the training is not lost.
    model_path, predictions_path, metrics_path, report_path = paths
    args.out.mkdir(parents=True, exist_ok=True)
    model.table_options_ = _options_for_later(options, data, table)
    save(model, model_path)
    for stale in paths[1:]:
        stale.unlink(missing_ok=True)
    probabilities = model.predict_proba(graph.nodes())
    used = np.isin(np.arange(graph.n_nodes), train.X.positions)
    write_predictions(
        predictions_path, graph, model.classes_, probabilities, used_for_training=used
    )

    metrics: dict[str, Any] = {"model": title, "metric": args.metric, "score": None}
    if test is not None:
        rivals = predict_baselines(train, test, table, scoring, args.seed, args.time_budget)
        metrics |= evaluate(test, model.classes_, scoring, probabilities[test.X.positions], rivals)
    metrics |= {
        "nodes_file": args.nodes.name,
        "edges_file": args.edges.name,
        "target": str(data.columns["target"]),
        "classes": model.classes_.tolist(),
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

    from gnnauto.plot.report import render_report

    write_text(report_path, render_report(model, metrics, test or train, probabilities))
    say(f"\nWrote {', '.join(OUTPUTS[:-1])} and {OUTPUTS[-1]} in {args.out}")


def _describe_labels(
    args: Namespace, labelled: Labelled, train: Labelled, test: Labelled | None
) -> list[str]:
    notes = []
    if (positive := labels.positive_class(args.metric, labelled.y)) is not None:
        notes.append(f"The metric {args.metric} is that of the class {positive!r}.")
    if test is not None:
        use = f"{len(test.y):,} others are kept back for the score"
        counts = pd.Series(test.y).value_counts().reindex(np.unique(train.y), fill_value=0)
        if len(scarce := counts.index[counts < _FEW_TEST_NODES]):
            notes.append(
                f"Under {_FEW_TEST_NODES} test nodes are of class {examples(scarce)}, so scores "
                "are less certain than their ± says."
            )
    elif args.test_size:
        use = "they are too few to keep some back, so there is no score"
    else:
        use = "none is kept back, so there is no score"
    return [*notes, f"Training on {len(train.y):,} labels; {use}."]


def _make_model(args: Namespace, train: Labelled, scoring: Any) -> tuple[BaseEstimator, str]:
    shared = {
        "time_budget": args.time_budget,
        "scoring": None if scoring == "accuracy" else scoring,
        "random_state": args.seed,
    }
    family = "gat" if args.model == "gat" else "chebnet"
    network = (GATClassifier if family == "gat" else ChebNetClassifier)(random_state=args.seed)
    if len(np.unique(train.y)) == len(train.y):
        say(f"With one label for each class, nothing can be compared: using {_TITLES[family]}.")
        return network, _TITLES[family]
    if args.model == "auto":
        return AutoGNNClassifier(max_trials=args.max_trials, **shared), _TITLES["auto"]
    # AutoGNN's folds: they suit any number of labels, and keep each class in training.
    rows = pd.Index(train.X.positions)
    folds = make_folds("auto", train, args.seed)[0]
    classes = np.unique(train.y)
    judges = [Judge(scoring, classes, fold.held_out, np.ones(len(classes))) for fold in folds]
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
    for row in ({**metrics, "uses_graph": True}, *metrics["baselines"]):
        name = row["model"] + ("" if row["uses_graph"] else " (no graph)")
        say(f"  {name:<26}{row['score']:7.3f} ± {row['margin']:.3f}")
    verdict = "helps" if metrics["graph_helps"] else "does not clearly help"
    gain = f"{metrics['graph_gain']:+.3f} ± {metrics['graph_gain_margin']:.3f}"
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
