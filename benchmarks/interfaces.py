"""Time each public call and command on a small and a ten times larger input (Linux).

    python benchmarks/interfaces.py [--nodes 12000] [--only predict explain]

The input is a generated table of mixed types with text ids, and seven edges a node. Work is fixed
in epochs and trials, so a growth near 10 is linear, and one near 1 does not depend on the size.
Each call first runs on a tiny input, which loads and traces; commands pay for that every time.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cached_property
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

import gnnauto
from gnnauto import ChebNetClassifier, GATClassifier, GATRegressor, Graph, inspection, plot
from gnnauto.plot.report import render_report
from gnnauto.tasks import Labelled

SHORT = {"max_epochs": 20, "patience": None, "batch_size": None, "random_state": 0}
NODES_PER_MOLECULE = 20


def make_tables(n_nodes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(n_nodes)
    kind = rng.integers(4, size=n_nodes)
    ids = np.char.add("shop-", rng.permutation(n_nodes).astype(str))
    words = [f"word{number}" for number in range(30)]
    nodes = pd.DataFrame(
        {
            "shop": ids,
            "turnover": rng.lognormal(8 + kind / 2, 2).round(2),
            "rating": np.where(rng.random(n_nodes) < 0.1, np.nan, rng.normal(kind / 4).round(2)),
            "region": np.char.add("r", rng.integers(30, size=n_nodes).astype(str)),
            "opened": np.datetime64("2015-01-01") + rng.integers(3000, size=n_nodes),
            "slogan": [" ".join(some) for some in rng.choice(words, (n_nodes, 4))],
            "kind": np.where(rng.random(n_nodes) < 0.3, np.array(list("abcd"))[kind], None),
        }
    )
    source, by_kind = rng.integers(n_nodes, size=7 * n_nodes), np.argsort(kind)
    alike = by_kind[
        (np.argsort(by_kind)[source] + rng.integers(1, n_nodes // 8, len(source))) % n_nodes
    ]
    hubs = (n_nodes * rng.random(len(source)) ** 2).astype(int)
    target = np.where(rng.random(len(source)) < 0.6, alike, hubs)
    return nodes, pd.DataFrame({"buyer": ids[source], "seller": ids[target]})


class Case:
    """One input, and the models that calls need, made when first asked for."""

    def __init__(self, n_nodes: int, folder: Path):
        self.nodes, self.edges = make_tables(n_nodes)
        self.folder = folder / str(n_nodes)
        self.folder.mkdir()
        self.files = [self.folder / "nodes.csv", self.folder / "edges.csv"]
        for path, table in zip(self.files, (self.nodes, self.edges), strict=True):
            table.to_csv(path, index=False)
        data = gnnauto.load_tables(*self.files, target="kind")
        self.graph, self.X, self.y = data.graph, data.X, data.y

    @cached_property
    def gat(self):
        return GATClassifier(**SHORT).fit(self.X, self.y)

    @cached_property
    def chebnet(self):
        return ChebNetClassifier(**SHORT).fit(self.X, self.y)

    @cached_property
    def auto(self):
        # The estimators choose the epochs here, so a budget is what fixes the work.
        model = gnnauto.AutoGNNClassifier(time_budget=20, random_state=0, verbose=0)
        return model.fit(self.X, self.y)

    @cached_property
    def saved(self):
        gnnauto.save(self.auto, self.folder / "auto.gnnauto")
        return self.folder / "auto.gnnauto"

    @cached_property
    def molecules(self):
        rng, atoms = np.random.default_rng(0), np.arange(NODES_PER_MOLECULE)
        return [
            Graph(rng.random((len(atoms), 7)), edges=np.column_stack([atoms, atoms // 2]))
            for _ in range(len(self.nodes) // NODES_PER_MOLECULE)
        ]

    @cached_property
    def pooled(self):
        sums = [graph.features.sum() for graph in self.molecules]
        return GATRegressor(max_epochs=5, patience=None, random_state=0).fit(self.molecules, sums)

    def command(self, *arguments):
        line = [sys.executable, "-m", "gnnauto", *map(str, arguments), "--overwrite"]
        subprocess.run(line, check=True, capture_output=True, cwd=self.folder)

    def report(self):
        metrics = {"model": "AutoGNN", "task": "classification", "metric": "accuracy"}
        metrics |= {"score": None, "classes": list("abcd"), "notes": [], "inductive": False}
        metrics |= dict.fromkeys(["nodes_file", "edges_file", "target", "gnnauto"], "")
        metrics |= dict.fromkeys(["n_nodes", "n_edges", "n_train", "n_test", "seconds", "seed"], 0)
        metrics |= {"verdict": "The graph helps", "graph_helps": True, "warnings": []}
        metrics["best_params"] = self.auto.best_params_
        render_report(self.auto, metrics, Labelled(self.X, self.y), self.auto.predict(self.X))


# In this order, a row's time holds nothing but its own call.
CALLS = {
    "Graph from DataFrames": lambda c: Graph(c.nodes.set_index("shop"), edges=c.edges),
    "load_tables from CSV": lambda c: gnnauto.load_tables(*c.files, target="kind"),
    "graph.nodes, all by id": lambda c: c.graph.nodes(c.nodes["shop"]),
    "GAT fit, 20 epochs, with encoding": lambda c: c.gat,
    "ChebNet fit, 20 epochs": lambda c: c.chebnet,
    "GAT predict, all nodes": lambda c: c.gat.predict(c.graph),
    "GAT predict, 10 nodes": lambda c: c.gat.predict(c.graph[:10]),
    "ChebNet predict, all nodes": lambda c: c.chebnet.predict(c.graph),
    "GAT transform, all nodes": lambda c: c.gat.transform(c.graph),
    "explain, GAT, 10 nodes": lambda c: inspection.explain(c.gat, c.X[:10]),
    "explain, ChebNet, 1 node": lambda c: inspection.explain(c.chebnet, c.X[:1]),
    "attention, all labelled nodes": lambda c: inspection.attention(c.gat, c.X),
    "permutation_importance": lambda c: inspection.permutation_importance(c.gat, c.X, c.y),
    "plot.neighbourhood": lambda c: plot.neighbourhood(c.graph, c.graph.ids[0]),
    "GridSearchCV, 4 × 3 fits": lambda c: GridSearchCV(
        GATClassifier(**SHORT), {"heads": [2, 8], "dropout": [0.1, 0.4]}, cv=3
    ).fit(c.X, c.y),
    "TunerSearchCV, 4 × 3 fits": lambda c: gnnauto.TunerSearchCV(
        GATClassifier(**SHORT), {"heads": [2, 8], "dropout": [0.1, 0.4]}, verbose=0
    ).fit(c.X, c.y),
    "AutoGNN fit, budget of 20 s": lambda c: c.auto,
    "AutoGNN predict, all nodes": lambda c: c.auto.predict(c.graph),
    "save AutoGNN": lambda c: c.saved,
    "load AutoGNN": lambda c: gnnauto.load(c.saved),
    "the report": Case.report,
    "small graphs, build": lambda c: c.molecules,
    "small graphs, fit, 5 epochs": lambda c: c.pooled,
    "small graphs, predict": lambda c: c.pooled.predict(c.molecules),
    "gnnauto fit --time-budget 20": lambda c: c.command(
        "fit", *c.files, "--target", "kind", "--time-budget", 20, "--out", "run"
    ),
    "gnnauto predict": lambda c: c.command("predict", "run/model.gnnauto", *c.files),
}


def seconds(call, case: Case) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        call(case)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=12_000, help="of the small input")
    parser.add_argument("--only", nargs="+", default=[""], help="calls whose names hold these")
    options = parser.parse_args()
    matplotlib.use("agg")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.redirect_stdout(io.StringIO()):
            sizes = 600, options.nodes, 10 * options.nodes
            tiny, *cases = (Case(size, Path(folder)) for size in sizes)
        print(f"| Seconds | {sizes[1]:,} nodes | {sizes[2]:,} nodes | Growth |\n|---|---|---|---|")
        for name, call in CALLS.items():
            if any(part in name for part in options.only):
                if not name.startswith("gnnauto"):
                    seconds(call, tiny)
                small, large = (seconds(call, case) for case in cases)
                print(f"| {name} | {small:.3g} | {large:.3g} | {large / small:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
