"""Compare the values and gradients of our graph layers with PyG's, given the same weights.

    python benchmarks/parity.py --peers peers/bin/python

speed.py says how to set up the peers' environment. PyG works in float64 here, so the differences
are our own float32 rounding. The exit status is 1 if any difference is too large.

Two things that we do have no match in PyG's layers, and are left out. GAT adds log(weight) after
the LeakyReLU, so it is compared on unweighted edges. And D^-½ A D^-½ takes a source's degree to be
at least the edge's weight. So directed graphs are unweighted for GCN and the "sym" Laplacian, and
for the latter a ring gives every source an incoming edge.
"""

import argparse
import os
import pickle
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from gnnauto import Graph
from gnnauto.layers import ChebConv, GATConv, GCNConv, SAGEConv

N_NODES, N_FEATURES = 300, 12
TOLERANCE = 1e-4

# Each case is a layer, its options, and the kind of graph.
CASES = [
    *(
        (GATConv, {"units": units, "heads": heads, "merge": merge}, kind)
        for units, heads, merge in [(8, 8, "concat"), (7, 1, "concat"), (20, 3, "mean")]
        for kind in ("undirected", "directed")
    ),
    *(
        (ChebConv, {"units": units, "K": K, "laplacian": name, "lambda_max": lambda_max}, kind)
        for name, above_spectrum in [("sym", 2.5), ("rw", 2.5), ("none", 1000.0)]
        for units, K, lambda_max, kind in [
            (20, 3, None, "undirected"),
            (5, 6, "auto", "weighted"),
            (5, 2, above_spectrum, "weighted"),
        ]
    ),
    (ChebConv, {"units": 5, "K": 4}, "directed, with a ring"),
    (ChebConv, {"units": 20, "K": 3, "laplacian": "rw"}, "directed, weighted"),
    (ChebConv, {"units": 5, "K": 3, "laplacian": "none", "lambda_max": 1e3}, "directed, weighted"),
    (ChebConv, {"units": 5, "K": 6, "direction": "ignore"}, "directed, weighted"),
    # With fewer units than features a layer projects first; with more it aggregates first.
    *(
        (GCNConv, {"units": units}, kind)
        for units in (5, 20)
        for kind in ("undirected", "directed", "weighted")
    ),
    *(
        (SAGEConv, {"units": units, "aggregate": aggregate}, kind)
        for aggregate in ("mean", "sum")
        for units in (5, 20)
        for kind in ("undirected", "directed", "weighted", "directed, weighted")
    ),
]


def random_edges(rng) -> np.ndarray:
    """Distinct pairs with no loops, pointing either way. Node 0 is a hub; the last 5 are alone."""
    linked = rng.random((N_NODES - 5, N_NODES - 5)) < 0.02
    linked[0, ::2] = True
    pairs = np.argwhere(np.triu(linked, 1))
    return np.where(rng.random((len(pairs), 1)) < 0.5, pairs, pairs[:, ::-1])


def run_ours(layer_class, options, kind, rng) -> tuple[dict, dict]:
    """Give all that PyG needs to repeat the case, and our output and gradients."""
    edges = random_edges(rng)
    if "ring" in kind:
        linked = np.unique(edges)
        edges = np.unique([*edges, *zip(linked, np.roll(linked, 1), strict=True)], axis=0)
    weights = rng.uniform(0.1, 3, len(edges)) if "weighted" in kind else None
    directed = kind.startswith("directed")
    x = tf.Variable(rng.standard_normal((N_NODES, N_FEATURES), dtype=np.float32))
    graph = Graph(x.numpy(), edges=edges, weights=weights, directed=directed)
    layer = layer_class(**options)
    prepared = layer.prepare(graph)
    upstream = rng.standard_normal(layer([x.value(), prepared]).shape, dtype=np.float32)
    layer.set_weights([0.3 * rng.standard_normal(weight.shape) for weight in layer.weights])

    variables = {"x": x} | {weight.name: weight.value for weight in layer.weights}
    with tf.GradientTape() as tape:
        out = layer([x.value(), prepared])
    gradients = tape.gradient(out, variables, output_gradients=tf.constant(upstream))
    case = {
        "layer": layer_class.__name__,
        "options": options,
        "edges": edges,
        "weights": weights,
        "directed": directed and options.get("direction") != "ignore",
        "upstream": upstream,
        "variables": {name: variable.numpy() for name, variable in variables.items()},
    }
    results = {"out": out} | gradients
    return case, {name: tf.convert_to_tensor(value).numpy() for name, value in results.items()}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peers", type=os.path.abspath, required=True, help="the peers' Python interpreter"
    )
    peers = parser.parse_args().peers
    rng = np.random.default_rng(0)
    cases, our_results = zip(*(run_ours(*case, rng) for case in CASES), strict=True)
    answer = subprocess.check_output(
        [peers, "-m", "runners.peer_parity"], input=pickle.dumps(cases), cwd=Path(__file__).parent
    )

    print("Largest difference from PyG, as a share of the largest value.\n")
    print("| layer | graph | values | gradients |\n|---|---|---|---|")
    differences = defaultdict(list)
    for (layer_class, options, kind), ours, theirs in zip(
        CASES, our_results, pickle.loads(answer), strict=True
    ):
        values, *gradients = (
            np.abs(ours[name] - theirs[name]).max() / np.abs(theirs[name]).max() for name in ours
        )
        differences[layer_class.__name__] += [values, *gradients]
        layer = f"{layer_class.__name__}({', '.join(f'{k}={v!r}' for k, v in options.items())})"
        print(f"| {layer} | {kind} | {values:.0e} | {np.max(gradients):.0e} |")
    largest = {name: np.max(shares) for name, shares in differences.items()}
    agree = all(share < TOLERANCE for share in largest.values())
    print("\nLargest:", ", ".join(f"{name} {share:.1e}" for name, share in largest.items()))
    print(f"{'All' if agree else 'NOT all'} are under {TOLERANCE}.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
