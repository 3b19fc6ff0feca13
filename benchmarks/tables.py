"""Time load_tables on long CSV files with text ids and on a wide one, beside their parsing.

python benchmarks/tables.py [--nodes 1000000] [--edges 10000000] [--columns 10000]
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gnnauto.tables import load_tables


def write_tables(folder, n_nodes, n_edges):
    rng = np.random.default_rng(0)
    numbers = pa.array(rng.choice(10**9, n_nodes, replace=False)).cast(pa.string())
    ids = pc.binary_join_element_wise("user", numbers, "_")
    nodes = {
        "id": ids,
        "age": rng.integers(18, 90, n_nodes),
        "amount": rng.lognormal(4, 2, n_nodes).round(2),
        "city": pa.array(["Lyon", "Oslo", "Porto"]).take(rng.integers(3, size=n_nodes)),
        "label": pa.array(["ok", "fraud", ""]).take(rng.integers(3, size=n_nodes)),
    }
    edges = {end: ids.take(rng.integers(n_nodes, size=n_edges)) for end in ("source", "target")}
    paths = folder / "nodes.csv", folder / "edges.csv"
    for path, columns in zip(paths, (nodes, edges), strict=True):
        pyarrow.csv.write_csv(
            pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none")
        )
    return paths


def write_wide_tables(folder, n_columns):
    nodes = pd.DataFrame(np.random.default_rng(0).normal(size=(3, n_columns))).add_prefix("x")
    nodes = pd.concat([pd.DataFrame({"id": list("abc"), "label": list("uvu")}), nodes], axis=1)
    paths = folder / "wide.csv", folder / "few.csv"
    nodes.to_csv(paths[0], index=False)
    paths[1].write_text("source,target\na,b\nb,c\n")
    return paths


def fastest(job, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def compare(title, paths, repeats):
    ours = fastest(lambda: load_tables(*paths, target="label"), repeats)
    print(f"{title}\n{'load_tables':20}{ours:7.2f} s")
    for name, read in (("pyarrow.csv", pyarrow.csv.read_csv), ("pandas.read_csv", pd.read_csv)):
        theirs = fastest(lambda read=read: [read(path) for path in paths], repeats)
        print(f"{name:20}{theirs:7.2f} s   load_tables takes {ours / theirs:.1f} times that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_tables(Path(folder), options.nodes, options.edges)
        compare(f"{options.nodes:,} nodes, {options.edges:,} edges", paths, options.repeats)
        paths = write_wide_tables(Path(folder), options.columns)
        compare(f"3 nodes, {options.columns:,} columns", paths, options.repeats)


if __name__ == "__main__":
    main()
