"""Measure accuracy on public graphs against the project's targets, printing a Markdown table.

    python benchmarks/accuracy.py --list
    python benchmarks/accuracy.py 'cora_*' auto_citeseer
    python benchmarks/accuracy.py '*_chebnet' --validation --seeds 2 --set K=4

Models train on the training nodes and get the validation nodes as `X_val`. Develop with
--validation, which never reads a test label. Its scores are optimistic, since the same nodes
chose the epoch. The `auto_*` rows have budgets in wall time, so they need a quiet machine.
"""

import argparse
import ast
import fnmatch
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import data
import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils import Bunch

import gnnauto
from gnnauto.datasets import make_fraud_rings

# Veličković et al. (2018).
PAPER_GAT = {
    "hidden_size": 8,
    "heads": 8,
    "output_heads": 1,
    "n_layers": 2,
    "linear_head": False,
    "residual": False,
    "norm": None,
    "activation": "elu",
    "dropout": 0.6,
    "attention_dropout": 0.6,
    "l2": 5e-4,
    "learning_rate": 0.005,
    "max_epochs": 1000,
    "patience": 100,
    "scaling": "row",
    "consistency": 0,
}
GAT, CHEBNET, AUTO = "GATClassifier", "ChebNetClassifier", "AutoGNNClassifier"
METRICS = {"minesweeper": "roc_auc", "tolokers": "roc_auc", "rare_rings": "average_precision"}
# The default scoring of their tasks, so a search need not be told.
DEFAULT_METRICS = {"wiki_chameleon": "r2", "pcg": "average_precision"}


@cache
def load(graph: str, run: int = 0) -> Bunch:
    if graph == "rare_rings":
        return make_fraud_rings(80_200, fraud_share=1 / 401)
    if graph == "rewired_cora":
        return rewired(load("cora"))
    return data.load(graph, split=run) if graph == "chameleon_filtered" else data.load(graph)


def rewired(bunch: Bunch) -> Bunch:
    """Pair the ends of the edges at random, which keeps the degrees and nothing else."""
    ends = np.concatenate(sparse.triu(bunch.graph.incoming).nonzero())
    edges = np.random.default_rng(0).permutation(ends).reshape(-1, 2)
    return Bunch(**{**bunch, "graph": gnnauto.Graph(bunch.graph.features, edges=edges)})


def metric(graph: str) -> str:
    return (METRICS | DEFAULT_METRICS).get(graph, "accuracy")


def tuned_on_validation(candidates, features, graph: str, part: str) -> float:
    bunch, scorer = load(graph), get_scorer(metric(graph))

    def score(model, ids):
        return 100 * scorer(model, features[ids], bunch.y[ids])

    fitted = (model.fit(features[bunch.train], bunch.y[bunch.train]) for model in candidates)
    return score(max(fitted, key=lambda model: score(model, bunch.val)), bunch[part])


@cache
def logistic_regression(graph: str, part: str) -> float:
    """The score on the features alone, with the scaling and C chosen on validation nodes."""
    features = load(graph).graph.features
    if np.mean(features != 0) < 0.1:
        features = sparse.csr_array(features)
    standard = StandardScaler(with_mean=not sparse.issparse(features))
    candidates = (
        make_pipeline(scaler, LogisticRegression(C=C, max_iter=1000))
        for scaler in ("passthrough", standard, Normalizer())
        for C in np.logspace(-3, 2, 6)
    )
    return tuned_on_validation(candidates, features, graph, part)


@cache
def best_graph_free(graph: str, part: str) -> float:
    """The better score of tuned logistic regression and tuned boosted trees."""
    features = load(graph).graph.features
    candidates = (
        HistGradientBoostingClassifier(max_depth=depth, min_samples_leaf=5, random_state=0)
        for depth in (2, 4)
    )
    dense = features.toarray() if sparse.issparse(features) else features
    trees = tuned_on_validation(candidates, dense, graph, part)
    return max(trees, logistic_regression(graph, part))


@dataclass(frozen=True)
class Row:
    """A target: the mean of `runs` seeds (or splits) reaches `at_least`, plus `baseline` if any."""

    graph: str
    estimator: str
    at_least: float
    params: dict = field(default_factory=dict)
    runs: int = 5
    gives_validation: bool = True
    baseline: Callable[[str, str], float] | None = None


def _auto(graph: str, budget: float, at_least: float, runs: int = 1, baseline=None) -> Row:
    params = {"time_budget": budget, "verbose": 0}
    if graph in METRICS:
        params["scoring"] = METRICS[graph]
    estimator = "AutoGNNRegressor" if metric(graph) == "r2" else AUTO
    return Row(graph, estimator, at_least, params, runs, baseline=baseline)


ROWS = {
    "cora_paper_gat": Row("cora", GAT, 82.3, PAPER_GAT),
    "cora_gat": Row("cora", GAT, 82.5),
    "cora_chebnet": Row("cora", CHEBNET, 81.5),
    "cora_interpolated": Row("cora", CHEBNET, 82.5, {"filter": "interpolated"}),
    "cora_gcn": Row("cora", "GCNClassifier", 81.5),
    "cora_sage": Row("cora", "SAGEClassifier", 81.5),
    "cora_no_val_gat": Row("cora", GAT, 80.5, gives_validation=False),
    "cora_no_val_chebnet": Row("cora", CHEBNET, 80.5, gives_validation=False),
    "citeseer_gat": Row("citeseer", GAT, 71.0),
    "citeseer_chebnet": Row("citeseer", CHEBNET, 70.0),
    "citeseer_gcn": Row("citeseer", "GCNClassifier", 70.0),
    "citeseer_sage": Row("citeseer", "SAGEClassifier", 70.0),
    "linqs_cora_gat": Row("linqs_cora", GAT, 76.0),
    **{
        f"{graph}_{family}": Row(graph, estimator, -1, runs=1, baseline=logistic_regression)
        for graph in ("chameleon_filtered", "minesweeper", "tolokers", "amazon_photo", "facebook")
        for family, estimator in [("gat", GAT), ("chebnet", CHEBNET)]
    },
    "auto_cora": _auto("cora", 120, 84.5, runs=3),
    "auto_citeseer": _auto("citeseer", 120, 73.8, runs=3),
    "auto_chameleon_filtered": _auto("chameleon_filtered", 30, 44.5, runs=10),
    "auto_minesweeper": _auto("minesweeper", 600, 95.0),
    "auto_tolokers": _auto("tolokers", 600, 84.5),
    "auto_amazon_photo": _auto("amazon_photo", 300, 96.0),
    "auto_rewired": _auto("rewired_cora", 60, -1, baseline=best_graph_free),
    "auto_rare_rings": _auto("rare_rings", 60, 20, baseline=best_graph_free),
    "auto_wiki_chameleon": _auto("wiki_chameleon", 120, 76.0),
    "auto_pcg": _auto("pcg", 120, 27.0),
    # The target is for the better of the two families.
    **{
        f"{graphs}_{family}": Row(graphs, estimator, at_least, runs=1)
        for graphs, at_least in [("mutag", 85.0), ("proteins", 74.0)]
        for family, estimator in [("gat", GAT), ("chebnet", CHEBNET)]
    },
}


def cross_validate(name: str, model, bunch: Bunch, part: str) -> tuple[float, float]:
    """Whole graphs have no fixed split, so the score is the mean of ten folds."""
    if part != "test":
        raise SystemExit(f"{name} has no validation set: every graph is a test graph in some fold.")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    start = time.perf_counter()
    scores = 100 * cross_val_score(model, bunch.graphs, bunch.y, cv=folds, error_score="raise")
    print(f"{name}: {scores.mean():.2f} ± {scores.std(ddof=1):.2f} over folds", file=sys.stderr)
    return scores.mean(), (time.perf_counter() - start) / len(scores)


def run_once(name: str, run: int, params: dict, part: str) -> tuple[float, float]:
    """Give the score, and the seconds that `fit` took."""
    row = ROWS[name]
    bunch = load(row.graph, run)
    model = getattr(gnnauto, row.estimator)(random_state=run, **params)
    if "graphs" in bunch:
        return cross_validate(name, model, bunch, part)
    nodes, y = bunch.graph.nodes, bunch.y
    validation = {"X_val": nodes(bunch.val), "y_val": y[bunch.val]} if row.gives_validation else {}
    start = time.perf_counter()
    model.fit(nodes(bunch.train), y[bunch.train], **validation)
    seconds = time.perf_counter() - start
    score = 100 * get_scorer(metric(row.graph))(model, nodes(bunch[part]), y[bunch[part]])

    detail = (
        f", graph_helps_={model.graph_helps_}\n" + model.leaderboard_.to_string(max_colwidth=100)
        if name.startswith("auto_")
        else f", {model.n_iter_} epochs"
    )
    print(f"{name}, run {run}: {score:.2f} in {seconds:.1f} s{detail}", file=sys.stderr, flush=True)
    return score, seconds


def measure(name: str, options: argparse.Namespace) -> list[str]:
    row, part = ROWS[name], "val" if options.validation else "test"
    params = row.params | dict(options.set)
    runs = range(min(row.runs, options.seeds or row.runs))
    scores, seconds = np.transpose([run_once(name, run, params, part) for run in runs])

    baseline = row.baseline(row.graph, part) if row.baseline else 0
    target = baseline + row.at_least
    verdict = "met" if scores.mean() >= target else "MISSED"
    if options.validation and not row.baseline:
        verdict = "target is for test nodes"
    timing = f"{seconds.mean():.1f}"
    if budget := params.get("time_budget"):
        kept = seconds.max() <= budget + max(5, budget / 10)
        timing += f" (longest {seconds.max():.1f} of {budget:g}: {'kept' if kept else 'OVERRUN'})"
    return [
        name,
        f"{part} {metric(row.graph)}",
        f"{scores.mean():.2f}" + (f" ± {scores.std(ddof=1):.2f}" if len(scores) > 1 else ""),
        str(len(scores)),
        f"{baseline:.2f}" if row.baseline else "",
        f"{target:.2f}",
        verdict,
        timing,
    ]


def parameter(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", default=["*"], help="names or patterns; default: all")
    parser.add_argument("--no-auto", action="store_true", help="leave out the auto_* rows")
    parser.add_argument("--list", action="store_true", help="print the rows' names and stop")
    parser.add_argument("--validation", action="store_true", help="score on validation nodes only")
    parser.add_argument("--seeds", type=int, help="at most this many seeds or splits a row")
    parser.add_argument(
        "--set",
        type=parameter,
        nargs="+",
        default=[],
        metavar="NAME=VALUE",
        help="change estimator parameters, such as time_budget=10",
    )
    options = parser.parse_args()
    names = []
    for pattern in options.rows:
        names += fnmatch.filter(ROWS, pattern) or parser.error(f"no row matches {pattern!r}")
    names = [name for name in names if not (options.no_auto and name.startswith("auto_"))]
    if options.list:
        print(*names, sep="\n")
        return
    header = ["row", "metric", "score", "runs", "graph-free", "at least", "result", "seconds a fit"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for name in dict.fromkeys(names):
        print("| " + " | ".join(measure(name, options)) + " |", flush=True)


if __name__ == "__main__":
    main()
