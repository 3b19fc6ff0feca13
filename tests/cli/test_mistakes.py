"""Bad input gets one sentence, before any training, and nothing is lost."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gnnauto import Graph
from gnnauto.cli.demo import fraud_tables
from gnnauto.cli.labels import choose_task, split
from gnnauto.cli.messages import in_command_terms
from gnnauto.tasks import Classes, Labelled, Values

FIT = "fit nodes.csv edges.csv --target"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nodes.csv edges.csv", "required: --target"),
        ("fit absent.csv edges.csv --target label", "'absent.csv' does not exist"),
        ("fit edges.csv nodes.csv --target label", "--target: edges.csv has no column 'label'"),
        (f"{FIT} id_column", "has no column 'id_column'"),
        (f"{FIT} label --weight-column w", "--weight-column: edges.csv has no column 'w'"),
        (f"{FIT} balance --task classification", "use --task regression"),
        (f"{FIT} label --task regression", "needs finite numbers, but the target 'label' holds"),
        (f"{FIT} balance --task regression --metric f1", "f1 cannot score numbers. Try 'r2'"),
        (f"{FIT} balance --metric neg_mean_gamma_deviance", "cannot score these numbers"),
        (f"{FIT} label --metric mae", "cannot score classes"),
        (f"{FIT} label --edge-features sum", "--edge-features: edges.csv has no column 'sum'"),
        (f"{FIT} bank", "only the class 'First'"),
        (f"{FIT} label --metric acuracy", "Try 'accuracy'"),
        (f"{FIT} tier --metric f1", "Use f1_macro"),
        (f"{FIT} label --time-budget 0", "seconds above 0"),
        (f"{FIT} label --test-size 20", "a share from 0"),
        (f"{FIT} label --split-column part --test-size 0.3", "own split names the test nodes"),
        (f"{FIT} label --split-column absent", "--split-column: nodes.csv has no column"),
        (f"{FIT} tier --missing-labels a b", "only the class 'c'"),
        (f"{FIT} label --encoding klingon", "--encoding must be a name"),
        (f"{FIT} label --seed -1", "a whole number"),
        (f"{FIT} label --model forest", "invalid choice"),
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
    if "--split-column" in line:
        nodes["part"] = ["train", "test"] * 30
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
        train, test = split(Labelled(nodes, y[rows]), Classes(y), 0.4, seed=1)
        assert sorted([*train.X.ids, *test.X.ids]) == ids.tolist()
        assert [(test.y == label).sum() for label in "abcd"] == [28, 12, 1, 0]
        chosen.append(test.X.ids.tolist())
    assert chosen[0] == chosen[1]


def test_test_values_cover_the_range():
    y = np.arange(100.0) ** 2
    test = split(Labelled(Graph(ids=range(100), edges=[]).nodes(), y), Values(y), 0.2, seed=0)[1]
    assert np.bincount(test.X.ids // 20).tolist() == [4] * 5


@pytest.mark.parametrize(
    ("y", "metric", "task", "reason"),
    [
        (np.arange(50) / 7, None, "regression", "fractions"),
        (np.arange(50) % 5 + 1, None, "classification", "only 5 different whole numbers"),
        (np.arange(50) % 5 + 1, "r2", "regression", "--metric r2 scores numbers"),
        (np.arange(400) % 40, None, "classification", "like codes"),
        (np.arange(400) % 40 + 18, None, "regression", "from 18 to 57"),
        (np.array([120, 95, 310, 42]), None, "regression", "4 different whole numbers"),
        (np.array([-1, 1]), None, "classification", "two values"),
    ],
)
def test_a_numeric_target_says_its_task_and_can_take_the_other(y, metric, task, reason):
    chosen, _, (note,) = choose_task(y, "t", None, metric)
    assert chosen == task and note.startswith(f"Task: {task}, because") and reason in note
    assert choose_task(y, "t", "regression", None)[::2] == ("regression", [])


def test_fractions_as_classes_and_a_heavy_tail():
    classes = choose_task(np.tile([0.5, 1.0, 1.5], 9), "stars", "classification", None)[1]
    assert set(classes) == {"0.5", "1.0", "1.5"}
    (note,) = choose_task(np.append(np.arange(199), 1e6), "t", "regression", None)[2]
    assert "logarithm" in note


def test_there_is_no_test_on_one_class():
    data = Labelled(Graph(ids=range(52), edges=[]).nodes(), np.repeat([0, 1], [50, 2]))
    train, test = split(data, Classes(data.y), 0.2, seed=0)
    assert test is None and len(train.y) == 52


def test_repeated_records_stay_on_one_side_whatever_the_order_of_the_rows():
    ids, y = np.arange(200), np.append(np.arange(199) % 50 % 2, 2)
    chosen = set()
    for rows in (ids, ids[::-1]):
        data = Labelled(Graph(ids=ids[rows], edges=[]).nodes(), y[rows])
        for seed in range(8):
            train, test = split(data, Classes(y), 0.4, seed, ids[rows] % 50)
            assert not set(train.X.ids % 50) & set(test.X.ids % 50)
            assert len(test.y) in (76, 80) and 2 in train.y
            chosen.add(tuple(test.X.ids))
    assert len(chosen) == 8


@pytest.mark.parametrize(
    ("python", "command"),
    [
        ('Pass unknown_nodes="add" or encoding="cp1252".', "--unknown-nodes add or --encoding cp"),
        ("Pass missing_labels=['n a', -1].", "--missing-labels 'n a' -1."),
        ("Pass split_column=[] if", "--split-column with nothing after it if"),
        ('Use direction="ignore" or directed=False.', "--direction ignore or --no-directed."),
        ('Set decimal to "." or ",".', 'Set --decimal to "."'),
        ("The encoding of 'split_column' is directed.", "The encoding of 'split_column' is dir"),
    ],
)
def test_advice_names_flags(python, command):
    assert command in in_command_terms(python)
