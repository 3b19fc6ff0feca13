"""Search folders from the release that wrote format 1 resume with their finished trials."""

import json
import runpy
import sys
import tarfile
from functools import partial, wraps
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from sklearn.utils import Bunch

from gnnauto import ChebNetClassifier
from gnnauto.automl import auto_search, evaluation, networks
from gnnauto.automl.outputs import outputs_of
from gnnauto.search import folder, tuning
from gnnauto.search.fitting import final_step

SEARCHES = Path(__file__).parent / "format_1" / "searches"
cases = Bunch(**runpy.run_path(str(SEARCHES.parent / "cases.py")))
# The generator forced these on the models. The recorded parameters are without them.
SMALL = {"max_epochs": 10, "hidden_size": 4}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    """Give a folder's search, the arguments of its `fit`, and what the first run gave."""
    params = evaluation.estimator_params
    monkeypatch.setattr(evaluation, "estimator_params", lambda trial: params(trial) | SMALL)

    def unpack(name, **changes):
        with tarfile.open(SEARCHES / f"{name}.tar.xz") as archive:
            (tmp_path / "gnnauto-search").mkdir(exist_ok=True)
            for member in filter(tarfile.TarInfo.isfile, archive):
                (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
        search, data = cases.searches()[name]
        recorded = Bunch(**json.loads((SEARCHES / f"{name}.json").read_text()))
        return search.set_params(directory=tmp_path, **changes), data, recorded

    return unpack


def of_direction(recwarn):
    return [str(each.message) for each in recwarn if "direction" in str(each.message)]


def contents(directory):
    return {file: file.read_bytes() for file in directory.glob("*/*") if file.suffix != ".lock"}


def assert_on_leaderboard(search, recorded, stated=SMALL):
    found = search.leaderboard_[["model", "params", "score"]].to_numpy().tolist()
    for model, params, score in zip(recorded.model, recorded.params, recorded.score, strict=True):
        assert found.count([model, params and params | stated, score]) == 1


def assert_in_results(search, recorded):
    n_trials = len(recorded.params)
    assert search.cv_results_["params"][:n_trials] == recorded.params
    assert search.cv_results_["mean_test_score"][:n_trials].tolist() == recorded.score


def test_autognn_on_an_undirected_graph_outlives_its_space(unpack, monkeypatch, recwarn):
    search, data, recorded = unpack("auto_undirected")
    for name, options in networks.OPTIONS.items():
        monkeypatch.setitem(networks.OPTIONS, name, options[::-1])
    choose = auto_search.choose_baselines
    monkeypatch.setattr(auto_search, "choose_baselines", lambda *args: choose(*args)[:0:-1])
    for _ in ("format 1", "upgraded"):
        assert_on_leaderboard(search.fit(**data), recorded)
        assert (~search.leaderboard_["baseline"]).sum() == 3
    assert search.score(data["X_val"], data["y_val"]) == pytest.approx(search.best_score_, abs=1e-4)
    assert not of_direction(recwarn)


@pytest.mark.filterwarnings("ignore:.*direction", "ignore:No network")
@pytest.mark.parametrize("name", ["auto_directed", "auto_undirected"])
def test_trials_whose_models_were_discarded_keep_their_parameters(name, unpack):
    search, data, recorded = unpack(name)
    for file in sorted(search.directory.glob("*/*.skops"))[1:]:
        file.unlink()
    assert_on_leaderboard(search.fit(**data), recorded, stated={})


def test_autognn_on_a_directed_graph_goes_on_ignoring_direction(unpack, recwarn):
    search, data, recorded = unpack("auto_directed", max_trials=4)
    assert_on_leaderboard(search.fit(**data), recorded)
    assert (~search.leaderboard_["baseline"]).sum() == 4
    (warning,) = of_direction(recwarn)
    assert "new directory" in warning
    assert search.best_estimator_.class_weight == {False: 1, True: 2}

    recwarn.clear()
    assert_on_leaderboard(search.set_params(direction="ignore").fit(**data), recorded)
    assert not of_direction(recwarn)


@pytest.mark.filterwarnings("ignore:.*direction")
def test_old_and_new_trials_predict_what_they_were_scored_on(unpack, monkeypatch, reloaded):
    search, data, _ = unpack("auto_directed", max_trials=4)
    searches, make = [], auto_search.AutoSearch
    monkeypatch.setattr(
        auto_search, "AutoSearch", lambda *args: searches.append(make(*args)) or searches[0]
    )
    X = data["X"]
    expected, job = search.fit(**data).predict_proba(X), searches[0].job
    np.testing.assert_allclose(reloaded(search).predict_proba(X), expected, atol=1e-5)
    held_out = [X.graph.nodes(fold.held_out.X.ids) for fold in job.folds]
    for trial in searches[0].trials:
        assert job.scorer(trial.outputs) == pytest.approx(trial.score)
        # Label propagation takes the held-out labels too, once it has been scored.
        if trial.params["family"] != "label propagation":
            found = list(map(partial(outputs_of, task=job.task), trial.models, held_out))
            np.testing.assert_allclose(np.vstack(found), trial.outputs, atol=1e-5)


@pytest.mark.parametrize("name", ["tuner_directed", "tuner_pipeline", "tuner_hyperband"])
def test_a_tuner_refits_the_model_that_it_scored(name, unpack, recwarn):
    search, data, recorded = unpack(name)
    assert_in_results(search.fit(**data), recorded)
    assert len(of_direction(recwarn)) == data["X"].graph.directed
    direction = final_step(search.best_estimator_)[1].direction
    assert direction == ("ignore" if data["X"].graph.directed else "forward")


def test_a_tuner_outlives_the_default_space(unpack, monkeypatch, recwarn):
    search, data, recorded = unpack("tuner_directed", max_trials=4, refit=False)
    best = recorded.params[np.argmax(recorded.score)]

    @wraps(ChebNetClassifier.search_space)
    def search_space(self, hp):
        return best | {"dropout": hp.Choice("dropout", [0.25, 0.35])}

    monkeypatch.setattr(ChebNetClassifier, "search_space", search_space)
    search.estimator.set_params(direction="ignore")
    for _ in ("format 1", "upgraded"):
        assert_in_results(search.fit(**data), recorded)
        assert search.cv_results_["params"][3]["dropout"] in (0.25, 0.35)
    assert not of_direction(recwarn)


@pytest.mark.parametrize(
    ("name", "change", "differs"),
    [
        ("tuner_directed", {"estimator__K": 4}, "estimator"),
        ("tuner_directed", {"space": {"K": [2, 3]}}, "space"),
        ("tuner_pipeline", {"space": None}, "space"),
        ("tuner_hyperband", {"estimator__direction": "ignore"}, "estimator"),
        ("auto_directed", {"class_weight": None}, "class_weight"),
        ("auto_directed", {"cv": 3}, "splits"),
    ],
)
def test_another_search_is_refused_and_nothing_changes(name, change, differs, unpack, recwarn):
    search, data, _ = unpack(name, **change)
    before = contents(search.directory)
    with pytest.raises(ValueError, match=f"differs in: {differs}\\."):
        search.fit(**data)
    assert contents(search.directory) == before and not of_direction(recwarn)


@pytest.mark.filterwarnings("ignore:.*direction")
@pytest.mark.parametrize("n_writes", range(4))
def test_a_kill_during_the_upgrade_loses_nothing(n_writes, unpack, monkeypatch):
    search, data, recorded = unpack("tuner_directed", refit=False)
    write, allowed = folder._write_json, iter(range(n_writes))

    def write_until_killed(file, content):
        if next(allowed, None) is None:
            raise SystemExit
        write(file, content)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(folder, "_write_json", write_until_killed)
        search.fit(**data)
    monkeypatch.setattr(tuning.CrossValidation, "fit_and_score", None)
    assert_in_results(search.fit(**data), recorded)
    records = search.directory.glob("*/trial-*.json")
    assert [json.loads(file.read_text())["params"] for file in sorted(records)] == recorded.params


@pytest.mark.parametrize("module", ["own_module", "gnnauto.search.own_module"])
def test_a_models_file_cannot_name_other_code(module, unpack, tmp_path, monkeypatch):
    search, data, _ = unpack("auto_undirected")
    (tmp_path / "own_module.py").write_text("class Constant: pass")
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "gnnauto-search" / "trial-000000.skops"
    with ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"gnnauto.search.baselines", module.encode()))
    with pytest.raises(ValueError, match=rf"Delete it.*holds {module}\.Constant"):
        search.fit(**data)
    assert module not in sys.modules
