"""Model files from the release that wrote format 1 predict what they did then."""

import json
import runpy
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.utils import Bunch

import gnnauto.layers  # noqa: F401
from gnnauto import load, save
from gnnauto.cli import main

MODELS = Path(__file__).parent / "format_1" / "models"
cases = Bunch(**runpy.run_path(str(MODELS.parent / "cases.py")))


def assert_as_recorded(found, name, graph="grown"):
    expected = json.loads((MODELS / f"{name}.json").read_text())[graph]
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:.*not in the training graph")
@pytest.mark.parametrize("name", cases.models())
def test_a_model_predicts_as_it_did(name, reloaded):
    model, make_X = load(MODELS / f"{name}.gnnauto"), cases.models()[name][1]
    for each in (model, reloaded(model)):
        assert_as_recorded(cases.predictions(each, make_X(cases.SIZE)), name, "same")
        assert_as_recorded(cases.predictions(each, make_X(cases.GROWN)), name)


@pytest.mark.parametrize(
    ("name", "direction"), [("classic", "ignore"), ("gat", "forward"), ("auto_regressor", "ignore")]
)
def test_a_model_keeps_its_direction_when_it_is_saved_again(name, direction, reloaded):
    assert reloaded(load(MODELS / f"{name}.gnnauto")).get_params()["direction"] == direction


@pytest.mark.parametrize("saved_again", [False, True])
def test_the_command_reads_tables_as_it_did(saved_again, tmp_path):
    model = MODELS / "command.gnnauto"
    if saved_again:
        save(load(model), model := tmp_path / "again.gnnauto")
    files = [str(tmp_path / name) for name in ("nodes.csv", "edges.csv")]
    for table, file in zip(cases.tables(cases.GROWN), files, strict=True):
        table.to_csv(file, index=False)
    out = tmp_path / "later.csv"
    assert not main(["predict", str(model), *files, "--out", str(out)])
    assert_as_recorded(pd.read_csv(out).select_dtypes(float), "command")


def load_keras(name):
    return keras.saving.load_model(MODELS / f"{name}.keras")


def test_a_functional_keras_model():
    model, graph = load_keras("functional"), cases.graph(cases.GROWN, fees=True)
    edges = [model.get_layer(name).prepare(graph) for name in ("cheb", "gat")]
    assert_as_recorded(model([keras.ops.array(graph.features), *edges]), "functional")


@pytest.mark.parametrize("name", ["classic", "gat"])
def test_an_estimators_keras_model(name):
    fitted, graph = load(MODELS / f"{name}.gnnauto"), cases.graph(cases.GROWN, fees=name == "gat")
    network = load_keras(f"{name}_network")
    edges = network.prepare(graph, fitted.edge_encoder_ and fitted.edge_encoder_.transform(graph))
    assert_as_recorded(softmax(network([fitted.encoder_.transform(graph), edges]), axis=1), name)
