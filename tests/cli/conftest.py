import json
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gnnauto.cli import main
from gnnauto.cli.demo import fraud_tables

ODD_IDS = ["<script>alert(1)</script>", "=1+1", "-5", "007", "NA", "a;=2", "Zoë"]


def read_text_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="session")
def read():
    return read_text_table


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """One AutoGNN run on awkward tables, with every column option given by position."""
    folder = tmp_path_factory.mktemp("run")
    nodes, edges = fraud_tables(300)
    renamed = dict(zip(nodes["account"], ODD_IDS, strict=False))
    nodes, edges = nodes.replace(renamed), edges.replace(renamed)
    nodes["label"] = nodes["label"].replace({"fraud": "<script>$x^$", "honest": "=1+1"})
    nodes["<b>city"] = np.random.default_rng(0).choice(["Lyon", "Oslo"], 300)
    nodes["<i>serial"] = [f"s{number}" for number in range(300)]
    edges["calls"] = np.random.default_rng(0).integers(1, 9, len(edges))
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    tables = [str(folder / "nodes.csv"), str(folder / "edges.csv")]
    options = "--target label --id-column 0 --edge-columns 1 0 --weight-column -1 --directed"
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        assert main(["fit", *tables, *options.split(), "--max-trials=1", f"--out={folder}"]) == 0
    return SimpleNamespace(
        folder=folder,
        out=out.getvalue(),
        err=err.getvalue(),
        nodes=nodes,
        edges=edges,
        predictions=read_text_table(folder / "predictions.csv"),
        metrics=json.loads((folder / "metrics.json").read_text(encoding="utf-8")),
    )


@pytest.fixture
def gnnauto(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder of its own, after writing these tables there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GNNAUTO_TRACEBACK", raising=False)

    def call(line, *more, **tables):
        for name, table in tables.items():
            table.to_csv(f"{name}.csv", index=False)
        try:
            status = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture
def model_alone(monkeypatch):
    """Save the time of the baselines and the report, where a test looks at neither."""
    from gnnauto.automl import Comparison, Verdict

    monkeypatch.setattr("gnnauto.cli.evaluation.compare", lambda *_: Comparison(Verdict(), {}))
    monkeypatch.setattr("gnnauto.cli.fit.render_report", lambda *_: "")
