"""What fit, predict and demo write."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from gnnauto import GATClassifier, load, load_tables, save
from gnnauto.cli.demo import fraud_tables
from gnnauto.cli.evaluation import Evaluation
from gnnauto.cli.files import as_inert_text, write_predictions
from gnnauto.tasks import Labelled

FIT = "fit nodes.csv edges.csv --out run --target"
WITHOUT_HEAVY_IMPORTS = (
    "import runpy, sys; sys.modules.update(tensorflow=None, keras=None, matplotlib=None); "
    "runpy.run_module('gnnauto', run_name='__main__')"
)


def probabilities(table):
    return table.set_index("id").filter(like="probability_").astype(float).sort_index()


def test_a_row_for_each_node_and_blank_labels_are_no_class(run):
    table = run.predictions
    names = ["probability_<script>$x^$", "probability_=1+1"]
    assert list(table) == ["id", "prediction", *names, "used_for_training"]
    np.testing.assert_allclose(probabilities(table).sum(axis=1), np.ones(300), atol=1e-6)
    used = table["used_for_training"] == "True"
    assert used.sum() == run.metrics["n_train"] == 192
    assert not used[run.nodes["label"] == ""].any()


def test_the_score_is_that_of_the_labels_kept_back(run):
    test = (run.nodes["label"] != "") & (run.predictions["used_for_training"] == "False")
    hits = run.predictions["prediction"].str.removeprefix("'") == run.nodes["label"]
    assert run.metrics["n_test"] == test.sum() == 48
    assert run.metrics["score"] == pytest.approx(hits[test].mean())
    without = {
        row["model"]: row["score"] for row in run.metrics["baselines"] if not row["uses_graph"]
    }
    assert set(without) == {"constant", "linear", "boosted trees", "MLP"}
    assert without["constant"] == pytest.approx((run.nodes["label"][test] == "=1+1").mean())
    for row in (run.metrics, *run.metrics["baselines"]):
        low, high = row["interval"]
        assert low < row["score"] <= high <= 1 and row["margin"] >= (high - low) / 2 > 0.03


def test_there_is_one_verdict(run):
    verdict = load(run.folder / "model.gnnauto").verdict_
    assert run.out.count(f"\n{verdict}\n") == run.err.count(str(verdict)) == 1
    shown = [run.metrics[name] for name in ("graph_helps", "graph_gain", "graph_gain_margin")]
    assert shown == [verdict.helps, verdict.gain, verdict.margin]
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in str(verdict).split(": "))


def test_importances_are_of_the_whole_model_and_of_columns_that_it_reads(run):
    measured = {row["feature"] for row in run.metrics["importance"]}
    assert run.metrics["importance_of"] == "model" and "<i>serial" not in measured
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "whole ensemble’s accuracy" in page and "the best single network, which" in page


@pytest.mark.usefixtures("model_alone")
def test_test_labels_reach_no_model(gnnauto, read, monkeypatch):
    from gnnauto.cli import labels

    nodes, edges = fraud_tables(100)
    nodes["label"] = nodes["label"].map({"fraud": "+1", "honest": "-1", "": ""})
    line = f"{FIT} label --model chebnet --max-trials 1 --metric f1 --overwrite"
    assert gnnauto(line, nodes=nodes, edges=edges).status == 0
    first, scores = read("run/predictions.csv"), json.loads(Path("run/metrics.json").read_text())
    assert scores["classes"] == [-1, 1]
    test = (nodes["label"] != "") & (first["used_for_training"] == "False")
    truth, predicted = nodes["label"][test].astype(int), first["prediction"][test].astype(int)
    assert scores["score"] == pytest.approx(f1_score(truth, predicted))

    def with_wrong_test_labels(*args, split=labels.split):
        train, test = split(*args)
        return train, test._replace(y=-test.y)

    monkeypatch.setattr(labels, "split", with_wrong_test_labels)
    assert gnnauto(line).status == 0
    pd.testing.assert_frame_equal(read("run/predictions.csv"), first)
    assert json.loads(Path("run/metrics.json").read_text())["score"] != scores["score"]


def test_formulas_stay_text_and_other_ids_are_unchanged(run):
    assert run.predictions["id"].tolist() == run.nodes["account"].replace("=1+1", "'=1+1").tolist()
    assert set(run.predictions["prediction"]) == {"<script>$x^$", "'=1+1"}
    assert '"a;=2"' in (run.folder / "predictions.csv").read_text(encoding="utf-8")


@given(st.text("=+-@' \t1.eA(", min_size=1, max_size=5))
def test_a_cell_is_a_number_or_no_formula(cell):
    (written,) = as_inert_text(np.array([cell], object))
    assert written in (cell, f"'{cell}")
    if written.strip()[:1] in tuple("=+-@"):
        assert str(float(written))


def test_the_report_is_whole_and_users_text_stays_text(run):
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert not re.search("<script|<i>|<b>|href=|url[(]", page)
    assert "&lt;script&gt;$x^$" in page and "&lt;i&gt;serial" in page
    pictures = dict(re.findall(r'<img src="data:image/svg\+xml;base64,(.*?)" alt="(.*?)"', page))
    assert len(pictures) == page.count("src=") == 6
    drawn = {name: ElementTree.fromstring(base64.b64decode(svg)) for svg, name in pictures.items()}
    for name in ("Confusion matrix", "Embeddings"):
        assert {"<script>$x^$", "=1+1"} <= set(drawn[name].itertext())
    measured = {row["feature"] for row in run.metrics["importance"]}
    assert "(edges)" in measured and measured <= set(drawn["Feature importance"].itertext())
    assert f"{run.metrics['score']:.3f}" in set(drawn["Against simple baselines"].itertext())


def test_shuffled_tables_in_a_new_process(run, read, tmp_path):
    """The options of fit are reused, by name, and nothing but our own lines is printed."""
    for name, table in (("nodes", run.nodes.drop(columns="label")), ("edges", run.edges)):
        shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
        shuffled.to_csv(tmp_path / f"{name}.csv", index=False)
    arguments = ["predict", run.folder / "model.gnnauto", "nodes.csv", "edges.csv"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_HEAVY_IMPORTS, *arguments],
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if not name.startswith("TF_")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "from 'payee' to 'payer', weighted by 'calls'" in done.stdout
    again = read(tmp_path / "predictions.csv")
    pd.testing.assert_frame_equal(probabilities(again), probabilities(run.predictions), atol=1e-5)
    assert dict(again[["id", "prediction"]].values) == dict(
        run.predictions[["id", "prediction"]].values
    )


def test_predict_on_a_graph_that_was_never_seen(run, gnnauto, read):
    nodes, edges = fraud_tables(400)
    nodes["account"], edges = "new" + nodes["account"], ("new" + edges).assign(calls=1)
    nodes["<b>city"] = "Pune"
    model = run.folder / "model.gnnauto"
    assert gnnauto("predict", model, "nodes.csv", "edges.csv", nodes=nodes, edges=edges).status == 0
    known = nodes["label"] != ""
    fraud = read("predictions.csv")["probability_<script>$x^$"].astype(float)
    assert roc_auc_score(nodes["label"][known] == "fraud", fraud[known]) > 0.75


def test_one_graph_file_with_two_labels_and_no_features(gnnauto, read):
    club = nx.karate_club_graph()
    truth = [club.nodes[node]["club"] for node in club]
    for node in range(1, 33):
        del club.nodes[node]["club"]
    nx.write_graphml(club, "club.graphml")
    done = gnnauto("fit club.graphml --target club --out run")
    assert done.status == 0 and "there is no score" in done.out
    assert json.loads(Path("run/metrics.json").read_text())["score"] is None
    assert gnnauto("predict run/model.gnnauto club.graphml").status == 0
    assert (read("predictions.csv")["prediction"] == truth).sum() >= 31


def test_files_with_no_header_and_the_target_by_position(gnnauto, read):
    nodes, edges = fraud_tables(100)
    nodes.to_csv("content", sep="\t", header=False, index=False)
    edges.to_csv("cites", sep="\t", header=False, index=False)
    options = "--target -1 --feature-columns 1 2 --model gat --max-trials 2 --test-size 0"
    assert gnnauto(f"fit content --seed 0 cites {options}").status == 0
    assert load("gnnauto-run/model.gnnauto").n_features_in_ == 2
    assert "The effect of each parameter" in Path("gnnauto-run/report.html").read_text("utf-8")
    assert gnnauto("predict gnnauto-run/model.gnnauto content cites").status == 0
    fitted = read("gnnauto-run/predictions.csv")
    assert (fitted.pop("used_for_training") == "True").sum() == 80
    pd.testing.assert_frame_equal(read("predictions.csv"), fitted)


@pytest.mark.parametrize("options", ["", "--model gat --metric mae --inductive"])
def test_regression_with_edge_features(gnnauto, read, options):
    nodes, edges = fraud_tables(120)
    nodes["label"] = (
        (1000 * nodes["inflow"] + 400 * nodes["outflow"]).round().where(nodes["label"] != "")
    )
    edges["sum"] = np.random.default_rng(0).random(len(edges))
    line = f"{FIT} label --edge-features -1 --max-trials 1 {options}"
    done = gnnauto(line, nodes=nodes, edges=edges)
    assert done.status == 0 and "Task: regression, because" in done.out
    table, scores = read("run/predictions.csv"), json.loads(Path("run/metrics.json").read_text())
    assert list(table) == ["id", "prediction", "used_for_training"]
    test = nodes["label"].notna() & (table["used_for_training"] == "False")
    truth, predicted = nodes["label"][test], table["prediction"][test].astype(float)
    errors = (truth - predicted).abs()
    expected = {"r2": r2_score(truth, predicted), "mae": errors.mean()}
    assert scores["other_metrics"] == pytest.approx(expected | {"rmse": (errors**2).mean() ** 0.5})
    assert scores["score"] == pytest.approx(-expected["mae"] if options else expected["r2"])
    assert expected["r2"] > 0.5 and scores["importance"][0]["feature"] == "inflow"
    assert "sum" in [row["feature"] for row in scores["importance"]]
    assert load("run/model.gnnauto").best_estimator_.inductive == bool(options)
    page = Path("run/report.html").read_text("utf-8")
    assert "Predicted against true" in page and "Confusion" not in page

    again = "predict run/model.gnnauto nodes.csv edges.csv"
    assert gnnauto(again, edges=edges[["sum", "payer", "payee"]]).status == 0
    np.testing.assert_allclose(read("predictions.csv")["prediction"][test].astype(float), predicted)
    assert "no column 'sum'" in gnnauto(again, "--overwrite", edges=edges.iloc[:, :2]).err


def test_demo(gnnauto):
    done = gnnauto("demo --time-budget 2 --metric average_precision")
    assert done.status == 0 and "The graph helps" in done.out and "class 'fraud'" in done.out
    assert len(list(Path("gnnauto-demo").iterdir())) == 6
    assert json.loads(Path("gnnauto-demo/metrics.json").read_text())["score"] > 0.9
    assert "--overwrite" in gnnauto("demo").err


@pytest.mark.real_data
def test_linqs_cora(gnnauto):
    with ZipFile(Path(os.environ["GNNAUTO_DATA"]) / "linqs" / "cora.zip") as archive:
        archive.extractall()
    done = gnnauto("fit cora/cora.content cora/cora.cites --target -1 --time-budget 4")
    scores = json.loads(Path("gnnauto-run/metrics.json").read_text())
    assert (done.status, scores["n_nodes"], len(scores["classes"])) == (0, 2708, 7)
    assert scores["score"] > 0.8


def test_tuning_for_a_metric_that_a_tiny_class_defeats(gnnauto):
    nodes, edges = fraud_tables(100)
    nodes.loc[0, "label"] = "alone"
    line = f"{FIT} label --model chebnet --max-trials 1 --metric roc_auc"
    done = gnnauto(line, nodes=nodes, edges=edges)
    assert done.status == 0 and "tuning for balanced_accuracy" in done.out
    assert "gnnauto: warning" not in done.err
    assert "Under 10 test nodes are of class 'alone', 'fraud'" in done.out


def test_predict_keeps_a_wrapped_models_threshold_and_table_options(gnnauto, read):
    nodes, edges = fraud_tables(120)
    edges["calls"] = 1 + np.arange(len(edges)) % 5
    data = load_tables(nodes, edges, target="label", weight_column="calls", directed=True)
    model = FixedThresholdClassifier(make_pipeline(GATClassifier(max_epochs=2)), threshold=0.0)
    save(model.fit(data.X, data.y), "model.gnnauto")
    line = "predict model.gnnauto nodes.csv edges.csv"
    done = gnnauto(line, "--no-directed", nodes=nodes, edges=edges)
    assert done.err.endswith("Read it with --directed.\n")
    done = gnnauto(line)
    assert done.status == 0 and "from 'payer' to 'payee', weighted by 'calls'" in done.out
    assert set(read("predictions.csv")["prediction"]) == {"honest"}


@pytest.mark.usefixtures("model_alone")
def test_an_inductive_search_never_sees_the_test_nodes(gnnauto, read):
    nodes, edges = fraud_tables(120)
    line = f"{FIT} label --inductive --model gat --metric neg_log_loss --max-trials 1 --overwrite"
    scores = []
    for _ in range(2):
        assert gnnauto(line, nodes=nodes, edges=edges).status == 0
        scores.append(load("run/model.gnnauto").best_score_)
        nodes.loc[read("run/predictions.csv")["used_for_training"] == "False", "inflow"] += 3
    assert scores[0] == scores[1]


def test_own_split_with_a_leak_and_a_class_that_training_lacks(gnnauto, read):
    nodes, edges = fraud_tables(160)
    nodes = nodes.assign(part=np.resize(["train", "train", "val", "test"], 160))
    nodes["<b>reason"] = np.where(nodes["label"] == "honest", np.resize(list("abc"), 160), "")
    is_test = (nodes["part"] == "test") & (nodes["label"] != "")
    nodes.loc[is_test.idxmax(), "label"] = "new"
    line = f"{FIT} label --split-column part --model gat --max-trials 1 --inductive"
    done = gnnauto(line, nodes=nodes, edges=edges)
    assert done.status == 0 and done.err.count("Possible leak: the column '<b>reason'") == 1
    table, scores = read("run/predictions.csv"), json.loads(Path("run/metrics.json").read_text())
    assert ((table["used_for_training"] == "True") == (nodes["label"] != "") & ~is_test).all()
    counts = nodes["part"][nodes["label"] != ""].value_counts()
    assert {part: scores[f"n_{part}"] for part in counts.index} == dict(counts)
    assert scores["score"] == pytest.approx((table["prediction"] == nodes["label"])[is_test].mean())
    assert "part" not in load("run/model.gnnauto").feature_names_in_
    page = Path("run/report.html").read_text("utf-8")
    assert page.index("&lt;b&gt;reason") < page.index('<div class="tiles">')


def test_decisions_are_shifted_and_probabilities_are_not(run, read, tmp_path):
    model = load(run.folder / "model.gnnauto")
    model.ensemble_.decision_factors = np.array([1e9, 1])
    data = load_tables(run.nodes, run.edges, target="label", **model.table_options_)
    outputs, guesses = model.predict_proba(data.graph), model.predict(data.graph)
    write_predictions(tmp_path / "out.csv", data.graph, model, outputs)
    assert set(read(tmp_path / "out.csv")["prediction"]) == set(guesses) == {model.classes_[0]}
    rows = data.X.positions
    test = Evaluation(Labelled(data.X, data.y), None, model.task_, "accuracy", "accuracy")
    scores = test.scores(model, outputs[rows], {})
    assert scores["score"] == pytest.approx((guesses[rows] == data.y).mean())
    loss = log_loss(data.y, outputs[rows])
    assert scores["other_metrics"]["neg_log_loss"] == pytest.approx(-loss)
