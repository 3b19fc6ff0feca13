"""Files of format 2 stay readable, and hold declared state whatever the attributes are called."""

import json
import runpy
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from sklearn.utils import Bunch

from gnnauto import GATClassifier, load, save
from gnnauto.automl.evaluation import FoldEvaluator
from gnnauto.features.columns import Number
from gnnauto.storage.known_types import declared_name, name_of
from gnnauto.storage.schemas import SCHEMAS

FILES = Path(__file__).parent / "format_2"
cases = Bunch(**runpy.run_path(str(FILES / "cases.py"), run_name="format_2_cases"))
GROWN = cases.earlier.GROWN


def objects_in(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))["objects"]


def assert_as_recorded(model, name):
    found = cases.earlier.predictions(model, cases.models()[name][1](GROWN))
    expected = json.loads((FILES / f"{name}.json").read_text())["grown"]
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=1e-5)


@pytest.mark.filterwarnings("ignore:A model file holds no code", "ignore:The model needs code")
@pytest.mark.parametrize("name", cases.models())
def test_a_model_predicts_as_it_did(name, reloaded):
    model = load(FILES / f"{name}.gnnauto", trusted=cases.TRUSTED)
    assert_as_recorded(model, name)
    assert_as_recorded(reloaded(model, trusted=cases.TRUSTED), name)


def test_every_version_of_every_class_is_in_some_file():
    bases = {name_of(kind): declared_name(kind) for kind in cases.TRUSTED}
    found = {
        (bases.get(each["type"], each["type"]), each["version"])
        for path in FILES.glob("*.gnnauto")
        for each in objects_in(path)
        if "version" in each
    }
    assert found == {
        (name, 1 + older) for name, schema in SCHEMAS.items() for older in range(schema.version)
    }
    assert [name_of(schema.kind) for schema in SCHEMAS.values()] == list(SCHEMAS)


def test_a_folder_resumes_with_its_trials(tmp_path, monkeypatch):
    with tarfile.open(FILES / "search.tar.xz") as archive:
        (tmp_path / "gnnauto-search").mkdir()
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    monkeypatch.setattr(FoldEvaluator, "fit_and_score", None)
    search, data = cases.search()
    found = search.set_params(directory=tmp_path).fit(**data).leaderboard_
    expected = json.loads((FILES / "search.json").read_text())["trials"]
    assert found[["model", "params", "score"]].to_numpy().tolist() == expected
    assert search.score(**data) > 0.8


def test_a_renamed_attribute_changes_no_file(monkeypatch, tmp_path):
    schema = SCHEMAS["number column"]
    renamed = replace(schema, fields=schema.fields.replace("strays", "strays=_odd_cells"))
    save(GATClassifier(class_weight=Number("age", strays=["<18"])), before := tmp_path / "before")
    monkeypatch.setitem(SCHEMAS, "number column", renamed)
    model = load(before)
    assert model.class_weight._odd_cells == ["<18"] and not hasattr(model.class_weight, "strays")
    save(model, after := tmp_path / "after")
    assert objects_in(after) == objects_in(before)


def test_an_upgrade_runs_on_earlier_versions_alone(monkeypatch, tmp_path, reloaded):
    def double_heads(state):
        state["heads"] *= 2

    save(GATClassifier(heads=3), tmp_path / "first")
    schema = replace(SCHEMAS["GATClassifier"], upgrades=(double_heads,))
    monkeypatch.setitem(SCHEMAS, "GATClassifier", schema)
    assert reloaded(load(tmp_path / "first")).heads == 6
    assert load(FILES.parent / "format_1" / "models" / "gat.gnnauto").heads == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: setattr(model.task_, "cache", 1), "Classes has .* state: cache"),
        (lambda model: setattr(model, "_cache", 1), "GATClassifier has .* state: _cache"),
        (lambda model: delattr(model, "seed_"), "lacks seed_"),
    ],
)
def test_undeclared_state_is_refused(change, message, tmp_path):
    change(model := load(FILES / "edge_features.gnnauto"))
    with pytest.raises(TypeError, match=message):
        save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_what_a_user_adds_to_a_model_is_kept(reloaded):
    model = load(FILES / "edge_features.gnnauto").set_output(transform="pandas")
    model.threshold_, model.table_options_ = 0.3, {"directed": True}
    loaded = reloaded(model)
    assert (loaded.threshold_, loaded.table_options_) == (0.3, {"directed": True})
    assert hasattr(loaded.transform(cases.nodes(fees=True)(GROWN)), "columns")


class Cautious(GATClassifier):
    def __init__(self, margin=0.1):
        super().__init__(heads=2)
        self.margin, self._calls = margin, 0


@pytest.mark.filterwarnings("ignore:The model needs code")
def test_a_subclass_keeps_its_own_attributes(reloaded):
    assert vars(reloaded(Cautious(0.2), trusted=[Cautious])) == vars(Cautious(0.2))


def test_loading_and_predicting_import_nothing_that_only_fitting_needs():
    blocked = "tensorflow keras keras_tuner skops filelock tqdm matplotlib sklearn.ensemble"
    blocked += " sklearn.gaussian_process gnnauto.search.tuner gnnauto.search.workers"
    script = f"""
import json, runpy, sys
from pathlib import Path
sys.modules.update(dict.fromkeys({blocked.split()}))
import gnnauto, numpy as np
# The cases name the tuner, but make none here.
gnnauto.TunerSearchCV = None
files = Path({str(FILES)!r})
cases = runpy.run_path(str(files.parent / "format_1" / "cases.py"))
X = cases["nodes"](fees=True)(cases["GROWN"])
for name in ("format_1/models/gat", "format_1/models/auto_classifier",
             "format_2/edge_features", "format_2/auto_classifier"):
    found = gnnauto.load(files.parent / (name + ".gnnauto")).predict_proba(X)
    expected = json.loads((files.parent / (name + ".json")).read_text())["grown"]
    np.testing.assert_allclose(found, expected, atol=3e-5)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
