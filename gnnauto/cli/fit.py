"""``gnnauto fit``."""

import json
import math
import tempfile
import time
import warnings
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from gnnauto import __version__
from gnnauto.cli import evaluation, labels
from gnnauto.cli.console import import_tensorflow_quietly
from gnnauto.cli.files import for_decisions, write_predictions, write_text
from gnnauto.cli.messages import in_command_terms, warn
from gnnauto.cli.outputs import claiming, removing
from gnnauto.cli.parts import Parts, choose_parts
from gnnauto.cli.predict import outputs_for, read_tables
from gnnauto.cli.training import train
from gnnauto.families import FAMILIES
from gnnauto.features import FeatureEncoder
from gnnauto.features.leaks import LeakWarning, check_no_leak, check_no_twins
from gnnauto.plot.report import render_report
from gnnauto.plot.style import score_format
from gnnauto.storage import save
from gnnauto.tables.summary import say
from gnnauto.tasks import Labelled, task_for

OUTPUTS = MODEL, PREDICTIONS, METRICS, REPORT = (
    "model.gnnauto",
    "predictions.csv",
    "metrics.json",
    "report.html",
)


def run(args: Namespace) -> None:
    with claiming([args.out / name for name in OUTPUTS], [args.nodes, args.edges], args.overwrite):
        fit(args)


def fit(args: Namespace) -> None:
    """Do the work, in a folder that the caller has claimed."""
    # Leaks are told once, below, and not again by each step that looks for them.
    warnings.simplefilter("ignore", LeakWarning)
    data = read_tables(args, args.target, {})
    graph, target = data.graph, data.columns["target"]
    args.metric = labels.ERRORS.get(args.metric, args.metric)
    kind, y, notes = labels.choose_task(data.y, target, args.task, args.metric)
    regression = kind == "regression"
    task, labelled = task_for(y, regression), Labelled(data.X, y)
    args.metric = args.metric or ("r2" if regression else "accuracy")
    scoring = labels.choose_scoring(args.metric, task, labelled)
    parts = choose_parts(labelled, data.split, task, args)
    test = parts.test
    scorer = test and evaluation.Evaluation(test, parts.groups(test), task, args.metric, scoring)
    seen = parts.for_search(args.inductive)
    encoder = FeatureEncoder().fit(seen["X"].graph)
    notes += [*encoder.notes_, *parts.notes, *_describe_options(args, labelled)]
    say("\n".join(notes))
    for leak in (leaks := _find_leaks(labelled, parts, regression)):
        warn(leak)

    # Before the search's clock starts, or a first run would spend its budget compiling.
    say("Loading TensorFlow and the kernels, which the first run also compiles.")
    import_tensorflow_quietly()
    import_module("gnnauto.ops").load()
    if args.time_budget is None and args.max_trials is None:
        args.time_budget = args.default_seconds
    started = time.perf_counter()
    model, title = train(args, seen, regression, scoring)
    seconds = time.perf_counter() - started

    # The model comes first: whatever fails later, the training is not lost.
    model.table_options_ = graph.table_options
    folder = _save_model(model, args.out)
    outputs = outputs_for(model, graph.nodes())
    used = np.concatenate([part.X.positions for part in (parts.train, parts.val) if part])
    is_used = np.isin(np.arange(graph.n_nodes), used)
    write_predictions(folder / PREDICTIONS, graph, model, outputs, used_for_training=is_used)

    shown = test or parts.train
    outputs = outputs[shown.X.positions]
    metrics: dict[str, Any] = {"model": title, "task": kind, "metric": args.metric, "score": None}
    verdict, rivals = evaluation.compare(model, seen, test, args)
    if scorer is not None:
        read = encoder.table_.names if encoder.table_ else []
        if graph.edge_table is not None and _reads_edge_features(args.model):
            read += graph.edge_table.sources
        metrics |= scorer.scores(model, outputs, rivals)
        metrics |= scorer.importance(model, read, args.seed, seconds)
    if task.is_exclusive:
        metrics["classes"] = task.output_names.tolist()
    metrics |= {
        "verdict": str(verdict),
        "graph_helps": verdict.helps,
        "graph_gain": verdict.gain,
        "graph_gain_margin": verdict.margin,
        "warnings": leaks,
        "nodes_file": args.nodes.name,
        "edges_file": (args.edges or args.nodes).name,
        "target": str(target),
        "direction": args.direction,
        "inductive": args.inductive,
        "n_nodes": graph.n_nodes,
        "n_edges": graph.n_edges,
        "n_train": len(parts.train.y),
        "n_val": 0 if parts.val is None else len(parts.val.y),
        "n_test": 0 if test is None else len(test.y),
        "best_params": getattr(model, "best_params_", {}),
        "seconds": round(seconds, 1),
        "seed": args.seed,
        "notes": notes,
        "gnnauto": __version__,
    }
    write_text(folder / METRICS, json.dumps(_plain(metrics), indent=2, ensure_ascii=False) + "\n")
    _show_scores(metrics)
    predicted = task_for(parts.train.y, regression).decide(for_decisions(model, outputs))
    write_text(folder / REPORT, render_report(model, metrics, shown, predicted))
    say(f"\nWrote {', '.join(OUTPUTS[:-1])} and {OUTPUTS[-1]} in {folder}")
    if folder != args.out:
        raise PermissionError(
            f"The earlier results in {args.out} could not be replaced, and are unchanged: is one "
            f"open in another program? The new ones are in {folder}."
        )


def _describe_options(args: Namespace, labelled: Labelled) -> list[str]:
    notes = []
    if (positive := labels.positive_class(args.metric, labelled.y)) is not None:
        notes.append(f"The metric {args.metric} is that of the class {positive!r}.")
    if args.inductive:
        notes.append("Training sees only the training nodes and the edges among them.")
    if labelled.X.graph.edge_table is not None and not _reads_edge_features(args.model):
        readers = " or ".join(filter(_reads_edge_features, [*FAMILIES, "auto"]))
        title = FAMILIES[args.model].title
        notes.append(f"{title} does not read edge features. For them, use --model {readers}.")
    return notes


def _reads_edge_features(model: str) -> bool:
    return model == "auto" or FAMILIES[model].reads_edge_features


def _find_leaks(labelled: Labelled, parts: Parts, regression: bool) -> list[str]:
    if (groups := parts.groups(labelled)) is not None:
        # Every column of a repeated record would seem to give its label.
        labelled = labelled.rows(np.unique(groups, return_index=True)[1])
    with warnings.catch_warnings(record=True, action="always", category=LeakWarning) as caught:
        check_no_leak(labelled.X, labelled.y, regression)
        for part in filter(None, (parts.test, parts.val)):
            check_no_twins(parts.train.X, parts.train.y, part.X, part.y)
    leaks = (str(each.message) for each in caught if each.category is LeakWarning)
    return list(dict.fromkeys(map(in_command_terms, leaks)))


def _save_model(model: Any, folder: Path) -> Path:
    """Save it where no file of an earlier run lies beside it, and give that folder."""
    try:
        with removing([folder / name for name in (PREDICTIONS, METRICS, REPORT)]):
            save(model, folder / MODEL)
    except PermissionError:  # Windows lets no file go that another program has open.
        folder = Path(tempfile.mkdtemp(prefix="new-", dir=folder))
        save(model, folder / MODEL)
    return folder


def _show_scores(metrics: dict[str, Any]) -> None:
    if metrics["score"] is not None:
        count = f"{metrics['n_test']:,} nodes that training never saw"
        say(f"\n{metrics['metric']} on {count}, with 95% intervals:")
        rows = [{**metrics, "uses_graph": True}, *metrics["baselines"]]
        style = score_format([row["score"] for row in rows])
        for row in rows:
            name = row["model"] + ("" if row["uses_graph"] else " (no graph)")
            score, margin, low, high = (
                format(each, style) for each in (row["score"], row["margin"], *row["interval"])
            )
            say(f"  {name:<24}{score:>9} ± {margin}  ({low} to {high})")
    if metrics["warnings"]:
        say("Scores may be too good to be true: see the possible leak above.")
    say(metrics["verdict"])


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
