"""Bad files, killed writes, and files from earlier releases."""

import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from gnnauto import GATClassifier, load, save

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def path(tmp_path):
    save(GATClassifier(heads=3), tmp_path / "model.gnnauto")
    return tmp_path / "model.gnnauto"


def edit(path, member, change):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(content := json.loads(members[member]))
    with ZipFile(path, "w") as archive:
        for name, data in (members | {member: json.dumps(content)}).items():
            archive.writestr(name, data)


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_truncated_file(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cut short"):
        load(path)


def test_a_changed_weight_is_noticed(path):
    weights = np.arange(100, dtype=np.float32)
    save(GATClassifier(class_weight=weights), path)
    path.write_bytes(path.read_bytes().replace(weights.tobytes(), (weights + 1).tobytes()))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_foreign_files(path):
    path.write_bytes(pickle.dumps(GATClassifier()))
    with pytest.raises(ValueError, match="not a gnnauto model"):
        load(path)
    with ZipFile(path, "w") as archive:
        archive.writestr("config.json", "{}")
    with pytest.raises(ValueError, match="not a gnnauto model"):
        load(path)


def test_a_newer_file(path):
    edit(path, "gnnauto.json", lambda manifest: manifest.update(format=99, gnnauto="9.0"))
    with pytest.raises(ValueError, match=r"format 99, from gnnauto 9\.0.*Upgrade"):
        load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda entry: entry.update(version=2), "version 2 of GATClassifier.*Upgrade"),
        (lambda entry: entry.update(type="GINClassifier"), "'GINClassifier'.*Upgrade"),
        (lambda entry: entry["state"].pop("n_layers"), "damaged.*lacks n_layers"),
        (lambda entry: entry["state"].update(n_iter_=3), "damaged.*lacks config_"),
        (lambda entry: entry["state"].update(depth=3), "damaged.*no field depth"),
    ],
)
def test_state_that_is_not_the_declared_one(path, change, message):
    edit(path, "model.json", lambda tree: change(tree["objects"][0]))
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.parametrize("name", ["own_module.Model", "sklearn.base.defaultdict", "gnnauto.Graph"])
def test_a_file_cannot_name_other_code(path, name, monkeypatch):
    (path.parent / "own_module.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(path.parent)
    edit(path, "model.json", lambda tree: tree["objects"][0].update(type=name))
    with pytest.raises(ValueError, match="does not load unasked"):
        load(path)
    assert "own_module" not in sys.modules


def test_mistaken_arguments(path):
    with pytest.raises(TypeError, match="needs an estimator first"):
        save(path, GATClassifier())
    with pytest.raises(FileNotFoundError, match="no folder"):
        save(GATClassifier(), path.parent / "absent" / "model")
    with pytest.raises(IsADirectoryError, match="Give the model file"):
        load(path.parent)


def test_a_kill_during_save_leaves_the_old_file(path):
    script = f"""
import sys, numpy as np, gnnauto
def pause(*args, **options):
    print("writing", flush=True)
    sys.stdin.read()
np.lib.format.write_array = pause
gnnauto.save(gnnauto.GATClassifier(class_weight=np.ones(2)), {str(path)!r})
"""
    before, pipe = path.read_bytes(), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script], stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline().strip() == b"writing"
        process.kill()
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["gat", "chebnet", "ensemble", "regressor", "whole_graphs"])
def test_format_1_stays_readable(name, reloaded):
    script = runpy.run_path(str(FORMAT_1 / "generate.py"))
    X, y = script["make_cases"]()[name]
    expected = pd.read_csv(FORMAT_1 / "expected.csv").filter(like=name)
    model = load(FORMAT_1 / f"{name}.gnnauto")
    assert y.ndim == 2 or model.classes_.tolist() == ["a", "b", "c"]
    for each in (model, reloaded(model)):
        np.testing.assert_allclose(script["predictions"](each, X), expected, atol=2e-5)


@pytest.mark.parametrize("name", ["ensemble", "regressor"])
def test_an_ensemble_holds_nothing_of_scikit_learns(name):
    with ZipFile(FORMAT_1 / f"{name}.gnnauto") as archive:
        kinds = {each["type"] for each in json.loads(archive.read("model.json"))["objects"]}
        assert "others.skops" not in archive.namelist()
    assert {"trees", "linear model", "label propagation"} <= kinds
    assert not any("." in kind for kind in kinds)
