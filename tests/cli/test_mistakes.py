"""Bad input gets one sentence, before any training, and nothing is lost."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gnnauto import Graph
from gnnauto.cli.demo import fraud_tables
from gnnauto.cli.labels import split
from gnnauto.search.splits import Labelled

FIT = "fit nodes.csv edges.csv --target"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nodes.csv edges.csv", "required: --target"),
        ("fit absent.csv edges.csv --target label", "'absent.csv' does not exist"),
        ("fit edges.csv nodes.csv --target label", "--target: edges.csv has no column 'label'"),
        (f"{FIT} id_column", "has no column 'id_column'"),
        (f"{FIT} label --weight-column w", "--weight-column: edges.csv has no column 'w'"),
        (f"{FIT} balance", "amounts or names, not classes"),
        (f"{FIT} bank", "only the class 'First'"),
        (f"{FIT} label --metric acuracy", "Try 'accuracy'"),
        (f"{FIT} tier --metric f1", "Use f1_macro"),
        (f"{FIT} label --time-budget 0", "seconds above 0"),
        (f"{FIT} label --test-size 20", "a share from 0"),
        (f"{FIT} label --seed -1", "a whole number"),
        (f"{FIT} label --model gcn", "invalid choice"),
        (f"{FIT} label --out nodes.csv", "is a file, not a folder"),
        (f"{FIT} label --out .", "report.html exists"),
        ("predict absent nodes.csv edges.csv", "No such file or directory: absent"),
        ("predict nodes.csv nodes.csv edges.csv", "not a gnnauto model"),
        ("predict m nodes.csv edges.csv --out nodes.csv --overwrite", "one of the inputs"),
        ("predict m nodes.csv edges.csv --out report.html", "add --overwrite"),
    ],
)
def test_one_sentence_and_no_file_changed(gnnauto, line, message):
    nodes, edges = fraud_tables(60)
    Path("report.html").write_text("mine")
    done = gnnauto(line, nodes=nodes.assign(bank="First", tier=list("abc") * 20), edges=edges)
    assert done.status in (1, 2)
    assert done.err.startswith("gnnauto: error: ") and done.err.count("\n") == 1
    assert message in done.err
    assert {path.name for path in Path().iterdir()} == {"nodes.csv", "edges.csv", "report.html"}
    assert Path("report.html").read_text() == "mine"


def test_a_missing_feature_at_prediction(run, gnnauto):
    tables = {"nodes": run.nodes.drop(columns="inflow"), "edges": run.edges}
    done = gnnauto("predict", run.folder / "model.gnnauto", "nodes.csv", "edges.csv", **tables)
    assert done.status == 1 and "missing: 'inflow'" in done.err
    assert not Path("predictions.csv").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gnnauto", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "predict" in done.stdout and "argparse" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "tensorflow", "matplotlib"}


def test_the_test_nodes_depend_on_ids_not_rows_and_spare_rare_classes():
    ids, y = np.arange(105), np.repeat(list("abcd"), [70, 30, 3, 2])
    chosen = []
    for rows in (ids, np.random.default_rng(0).permutation(105)):
        nodes = Graph(ids=ids[rows], edges=[]).nodes()
        train, test = split(Labelled(nodes, y[rows]), 0.4, seed=1)
        assert sorted([*train.X.ids, *test.X.ids]) == ids.tolist()
        assert [(test.y == label).sum() for label in "abcd"] == [28, 12, 1, 0]
        chosen.append(test.X.ids.tolist())
    assert chosen[0] == chosen[1]


def test_there_is_no_test_on_one_class():
    data = Labelled(Graph(ids=range(52), edges=[]).nodes(), np.repeat([0, 1], [50, 2]))
    train, test = split(data, 0.2, seed=0)
    assert test is None and len(train.y) == 52
