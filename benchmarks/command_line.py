"""`gnnauto fit --target` on real tables, against label propagation on the same test nodes.

    python benchmarks/command_line.py [--graphs github facebook] [--time-budget SECONDS]

The tables are those of Rozemberczki et al. 2019, in the folder that GNNAUTO_DATA names. Each is
run as it is, and again without its name columns. Label propagation is written here, apart from
the library's. It is tuned by cross-validation on the labels that the command trained on, and then
uses all of those.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedKFold

# The files' prefix, the target, and the name columns.
GRAPHS = {
    "github": ("git", "ml_target", ["name"]),
    "facebook": ("facebook", "page_type", ["facebook_id", "page_name"]),
}
ALPHAS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
# Dividing each class's votes by a power of its size keeps the largest from swamping the others.
BALANCES = (0, 0.25, 0.5, 0.75, 1)
N_STEPS = 50


def propagate(step, y, known, alpha):
    """Give each node's votes for each class, under each of BALANCES (Zhou et al. 2004)."""
    seeds = np.zeros((len(y), y.max() + 1))
    seeds[known, y[known]] = 1
    votes, sizes = seeds, seeds.sum(axis=0)
    for _ in range(N_STEPS):
        votes = alpha * (step @ votes) + seeds
    return [votes / sizes**balance + 1e-30 * sizes for balance in BALANCES]


def label_propagation(edges, y, train):
    links = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(y), len(y)))
    links = ((links + links.T) > 0).astype(float).tolil()
    links.setdiag(0)
    scale = sparse.diags_array(np.maximum(links.sum(axis=1), 1) ** -0.5)
    steps = [(scale @ links @ scale).tocsr(), (scale @ scale @ links).tocsr()]
    settings = list(product(steps, ALPHAS))
    hits = np.zeros((len(settings), len(BALANCES)))
    for known, held in StratifiedKFold(5, shuffle=True, random_state=0).split(train, y[train]):
        for row, (step, alpha) in enumerate(settings):
            for column, votes in enumerate(propagate(step, y, train[known], alpha)):
                hits[row, column] += (votes.argmax(axis=1) == y)[train[held]].sum()
    row, column = np.unravel_index(hits.argmax(), hits.shape)
    step, alpha = settings[row]
    return propagate(step, y, train, alpha)[column].argmax(axis=1)


def measure(name, keep_names, options, folder):
    prefix, target, name_columns = GRAPHS[name]
    home = Path(os.environ["GNNAUTO_DATA"]) / name
    nodes_file, edges_file = home / f"{prefix}_target.csv", home / f"{prefix}_edges.csv"
    nodes = pd.read_csv(nodes_file)
    if not keep_names:
        nodes.drop(columns=name_columns).to_csv(nodes_file := folder / "nodes.csv", index=False)
    command = [sys.executable, "-m", "gnnauto", "fit", nodes_file, edges_file, "--target", target]
    started = time.perf_counter()
    subprocess.run([*command, "--out", folder, *options], check=True, stdout=sys.stderr)
    seconds = time.perf_counter() - started

    metrics = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))
    used = pd.read_csv(folder / "predictions.csv")["used_for_training"].to_numpy()
    assert (nodes["id"] == nodes.index).all()
    y = pd.factorize(nodes[target])[0]
    predicted = label_propagation(pd.read_csv(edges_file).to_numpy(), y, np.flatnonzero(used))
    ours, theirs = 100 * metrics["score"], 100 * (predicted == y)[~used].mean()
    cells = f"{metrics['n_test']:,} | {ours:.2f} | {theirs:.2f} | {ours - theirs:+.2f}"
    return f"| {name} | {'kept' if keep_names else 'removed'} | {cells} | {seconds:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    names = ["kept", "removed"]
    parser.add_argument("--names", nargs="+", choices=names, default=names)
    parser.add_argument("--time-budget", help="for a quick check; by default, the command's own")
    args = parser.parse_args()
    options = ["--time-budget", args.time_budget] if args.time_budget else []
    print("| Graph | Names | Test nodes | gnnauto fit | Label propagation | Difference | Seconds |")
    print("|---" * 7 + "|")
    for name, names in product(args.graphs, args.names):
        with TemporaryDirectory() as folder:
            print(measure(name, names == "kept", options, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
