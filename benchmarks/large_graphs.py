"""Time, memory and accuracy on generated graphs that are large or extreme (Linux).

    python benchmarks/large_graphs.py [products] [sampling] [extremes]

Each case runs in a process of its own, whose peak memory includes the imports and the input.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import data
import numpy as np
from runners.protocol import memory_mb
from sklearn.linear_model import LogisticRegression

import gnnauto

FAMILIES = ["GATClassifier", "ChebNetClassifier"]
PRODUCTS = {"n_nodes": 2_400_000, "n_links": 60_000_000, "n_features": 100, "n_classes": 47}
LABELLED_SHARE = 0.08


class Laps:
    def __init__(self):
        self.last, self.seconds = time.perf_counter(), {}

    def __call__(self, name):
        self.seconds[name] = time.perf_counter() - self.last
        self.last = time.perf_counter()

    def __str__(self):
        laps = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in self.seconds.items())
        return f"{laps}; peak {memory_mb('VmHWM') * 2**20 / 1e9:.2f} GB"


def describe(model):
    settings = {name: model.config_[name] for name in ("batch_size", "fanout", "precomputed")}
    return f"{model!r} {settings}, {model.n_iter_} epochs"


def in_new_process(function, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{function.__name__}{arguments} failed with {process.exitcode}.")


def write_products(folder):
    for name, array in zip(("x", "edges", "y"), data.planted_arrays(**PRODUCTS), strict=True):
        np.save(folder / f"{name}.npy", array)
    x, y, n_labelled = np.load(folder / "x.npy"), np.load(folder / "y.npy"), _n_labelled()
    baseline = LogisticRegression().fit(x[:n_labelled], y[:n_labelled])
    print(f"Logistic regression: {baseline.score(x[n_labelled:], y[n_labelled:]):.2%}", flush=True)


def _n_labelled():
    """Nodes are numbered at random, so the first ones are a random sample."""
    return int(LABELLED_SHARE * PRODUCTS["n_nodes"])


def fit_products(folder, family):
    y, n_labelled, laps = np.load(folder / "y.npy"), _n_labelled(), Laps()
    graph = gnnauto.Graph(np.load(folder / "x.npy"), edges=np.load(folder / "edges.npy"))
    laps("build")
    model = getattr(gnnauto, family)(random_state=0).fit(graph[:n_labelled], y[:n_labelled])
    laps("fit")
    right = model.predict(graph) == y
    laps("predict")
    print(f"{describe(model)}: {right[n_labelled:].mean():.2%}; {laps}", flush=True)


def products():
    """A graph of ogbn-products' size, with default settings."""
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write_products, Path(folder))
        for family in FAMILIES:
            in_new_process(fit_products, Path(folder), family)


def fit_large(family, options):
    large = data.load("large")
    train, val, test = (
        (large.graph.nodes(ids), large.y[ids]) for ids in (large.train, large.val, large.test)
    )
    laps = Laps()
    model = getattr(gnnauto, family)(**options, random_state=0)
    model.fit(*train, X_val=val[0], y_val=val[1])
    laps("fit")
    scores = f"validation {model.score(*val):.2%}, test {model.score(*test):.2%}"
    print(f"{describe(model)}: {scores}; {laps}", flush=True)


def sampling():
    """Batches against full-batch training, on 169,000 nodes."""
    for family in FAMILIES:
        for options in ({"batch_size": None}, {"batch_size": 1024}):
            in_new_process(fit_large, family, options)


def fit_extreme(shape, n_nodes, family, options):
    model = getattr(gnnauto, family)(max_epochs=3, patience=None, random_state=0, **options)
    for size in (100, n_nodes):  # the first loads and traces
        x = np.random.default_rng(0).standard_normal((size, 16), dtype=np.float32)
        leaves = np.arange(1, size if shape == "hub" else 0)
        laps = Laps()
        graph = gnnauto.Graph(x, edges=np.column_stack([leaves, np.zeros_like(leaves)]))
        model.fit(graph[: size // 50], x[: size // 50, 0] > 0)
        laps("build and fit")
        model.predict(graph)
        laps("predict")
    print(f"{shape}, {n_nodes:,} nodes, {describe(model)}: {laps}", flush=True)


def extremes():
    """One hub linked to every node, and no edges at all, at two sizes."""
    for shape in ("hub", "isolated"):
        for family in FAMILIES:
            for n_nodes in (100_000, 1_000_000):
                in_new_process(fit_extreme, shape, n_nodes, family, {})


if __name__ == "__main__":
    sections = {section.__name__: section for section in (products, sampling, extremes)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; default all")
    for name in parser.parse_args().sections or sections:
        sections[name]()
