"""Run every example, and check what it prints."""

import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run an example in an empty folder, and give its "label: value" lines as a dict."""

    def run(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert not list(tmp_path.iterdir()), "an example should leave no files behind"
        lines = capsys.readouterr().out.splitlines()
        return dict(line.split(": ", 1) for line in lines if ": " in line)

    return run


def test_quickstart(run):
    printed = run("quickstart")
    assert 0.7 < float(printed["Held-out ROC AUC, features alone"]) < 0.82
    assert float(printed["Held-out ROC AUC, tuned GAT"]) > 0.93
    assert "heads" in printed["Best parameters"]


def test_grid_search(run):
    printed = run("grid_search")
    assert float(printed["Cross-validated ROC AUC, K=1"]) < 0.82
    assert printed["Best parameters"] == "{'K': 3}"
    assert float(printed["Held-out ROC AUC"]) > 0.93


def test_tuner_search(run):
    printed = run("tuner_search")
    assert printed["Trials"] == "6"
    assert float(printed["Held-out ROC AUC"]) > 0.93


def test_dated_transactions(run):
    alone, with_graph = map(float, run("dated_transactions").values())
    assert with_graph > alone + 0.1


def test_whole_graphs(run):
    assert float(run("whole_graphs")["Cross-validated accuracy"]) > 0.9


@pytest.mark.real_data
def test_gat_cora(run):
    printed = run("gat_cora")
    assert float(printed["Test accuracy"]) > 0.81
    assert printed["Embeddings"] == "(2708, 64)"


@pytest.mark.real_data
def test_chebnet_cora(run):
    printed = run("chebnet_cora")
    assert float(printed["Test accuracy, default"]) > 0.8
    assert float(printed["Test accuracy, interpolated"]) > 0.81
    assert float(printed["Test accuracy, tutorial"]) > 0.7


def test_every_other_example_runs_and_prints_results(run):
    for path in EXAMPLES.glob("*.py"):
        if f"test_{path.stem}" not in globals():
            assert run(path.stem), f"{path.name} printed no 'label: value' line"


def test_the_notebook_runs_in_jupyter_and_draws(tmp_path):
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert float(printed.split("Held-out ROC AUC: ")[1][:5]) > 0.9
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
