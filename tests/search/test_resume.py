import json
import shutil
import threading
from copy import deepcopy

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin

from gnnauto import GATClassifier, TunerSearchCV
from gnnauto.search.folder import open_folder
from gnnauto.search.oracles import Chooser
from gnnauto.search.trial import Trial

SPACE = {"a": stats.uniform()}


class Killed(BaseException):
    """Ends a search with no chance to tidy up its results."""


class Counted(RegressorMixin, BaseEstimator):
    n_fits = 0
    dies_at = None

    def __init__(self, a=0.0, max_epochs=9, warm_start=False):
        self.a = a
        self.max_epochs = max_epochs
        self.warm_start = warm_start

    def fit(self, X, y):
        if Counted.n_fits == Counted.dies_at:
            raise Killed
        Counted.n_fits += 1
        return self

    def score(self, X, y):
        return -abs(self.a - 0.3)


@pytest.fixture
def run(table, tmp_path, monkeypatch):
    def run(X=table[0], y=table[1], dies_at=None, space=SPACE, estimator=None, **options):
        monkeypatch.setattr(Counted, "n_fits", 0)
        monkeypatch.setattr(Counted, "dies_at", dies_at)
        defaults = {"directory": tmp_path, "max_trials": 4, "random_state": 0, "verbose": 0}
        cv = [(np.arange(60), np.arange(60, 120))]
        search = TunerSearchCV(estimator or Counted(), space, cv=cv, refit=False)
        return search.set_params(**defaults | options).fit(X, y).cv_results_["params"]

    return run


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("oracle", ["bayesian", "hyperband", "random"])
def test_a_killed_search_goes_on_as_if_it_had_not_been(run, oracle):
    options = {"oracle": oracle, "max_trials": 15}
    for n_fits in (5, 6):
        with pytest.raises(Killed):
            run(dies_at=n_fits, **options)
    resumed = run(**options)
    assert Counted.n_fits == 4
    assert resumed == run(directory=None, **options)


def test_an_unseeded_search_resumes_and_may_be_lengthened(run):
    first = run(random_state=None)
    assert run(random_state=None, max_trials=6)[:4] == first
    assert Counted.n_fits == 2


@pytest.mark.parametrize("oracle", ["bayesian", "hyperband"])
def test_trials_that_were_running_in_parallel_are_run_again(oracle):
    def new_chooser():
        return Chooser(oracle, lambda hp: {"a": hp.Float("a", 0, 1)}, 0, n_rungs=2)

    chooser, rng, history = new_chooser(), np.random.default_rng(0), []
    running = [chooser.ask() for _ in range(3)]
    for _ in range(12):
        history.append(running.pop(rng.integers(3)))
        history[-1].score = history[-1].params["a"]
        chooser.tell(history[-1])
        running.append(chooser.ask())

    resumed = new_chooser()
    resumed.replay(history)
    assert [resumed.ask() for _ in range(3)] == sorted(running, key=lambda trial: trial.number)


def test_another_search_is_refused_and_nothing_changes(run, table, tmp_path):
    run()
    before = contents(tmp_path)
    for differs, change in [
        ("data", {"y": 1 - table[1]}),
        ("data", {"X": table[0] + 1e-9}),
        ("space", {"space": {"a": stats.uniform(0, 2)}}),
        ("estimator", {"estimator": Counted(max_epochs=5)}),
        ("oracle", {"oracle": "random"}),
        ("scoring", {"scoring": lambda model, X, y: 1.0}),
        ("splits", {"cv": 2}),
    ]:
        with pytest.raises(ValueError, match=f"another search, which differs in: {differs}\\."):
            run(**change)
    assert contents(tmp_path) == before


def test_a_newer_format_is_refused(run, tmp_path):
    run()
    manifest = tmp_path / "gnnauto-search" / "search.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    with pytest.raises(ValueError, match="format version 3"):
        run()


def test_other_files_are_never_touched(run, tmp_path):
    for name in ("notes.txt", "search.json", "trial-000000.json"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    run()
    assert before.items() <= contents(tmp_path).items()

    shutil.rmtree(tmp_path / "gnnauto-search")
    (tmp_path / "gnnauto-search").mkdir()
    (tmp_path / "gnnauto-search" / "trial-000000.json").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="Pass a new directory"):
        run()
    with pytest.raises(NotADirectoryError):
        run(directory=tmp_path / "notes.txt")
    assert contents(tmp_path) == before


def test_a_damaged_trial_runs_again(run, tmp_path):
    first = run()
    (tmp_path / "gnnauto-search" / "trial-000001.json").write_text('{"num')
    with pytest.warns(UserWarning, match="damaged"):
        assert run() == first
    assert Counted.n_fits == 1
    with pytest.warns(UserWarning, match="damaged"):
        assert run() == first and Counted.n_fits == 0


def test_two_at_once_are_refused(run, tmp_path):
    held, release = threading.Event(), threading.Event()

    def hold():
        with open_folder(tmp_path):
            held.set()
            release.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    held.wait()
    try:
        with pytest.raises(RuntimeError, match="Another search is running"):
            run()
    finally:
        release.set()
        holder.join()
    assert len(run()) == 4


def test_a_search_in_which_all_failed_does_not_claim_the_folder(run):
    with pytest.raises(ValueError, match="All trials failed"):
        run(space={"a": ["text"]})
    assert len(run()) == 4


def test_a_parameter_that_a_release_adds_keeps_the_search_the_same(run, monkeypatch):
    first, init = run(), Counted.__init__

    def with_option(self, a=0.0, max_epochs=9, warm_start=False, option="usual"):
        init(self, a, max_epochs, warm_start)
        self.option = option

    monkeypatch.setattr(Counted, "__init__", with_option)
    assert run() == first and Counted.n_fits == 0
    with pytest.raises(ValueError, match="differs in: estimator"):
        run(estimator=Counted(option="other"))


def test_objects_in_a_space_come_back_as_they_were(run):
    space = {"a": [0.1, 0.2], "warm_start": [(1, 2), len, np.str_("x"), [1, 2]]}
    first = run(space=space, max_trials=8)
    assert repr(run(space=space, max_trials=8)) == repr(first) and Counted.n_fits == 0


@pytest.mark.parametrize("oracle", ["bayesian", "hyperband"])
def test_trials_keep_their_parameters_when_the_space_changes(oracle):
    def new_chooser(families):
        def space(hp):
            return {"family": hp.Choice("family", families), "a": hp.Float("a", 0, len(families))}

        return Chooser(oracle, space, 0, n_rungs=2)

    chooser, history = new_chooser(["x", "y"]), []
    for _ in range(3):
        history.append(chooser.ask())
        history[-1].score = history[-1].params["a"]
        chooser.tell(history[-1])
    before = deepcopy(history)

    resumed = new_chooser(["y", "new", "newer", "x"])
    resumed.replay(history)
    assert history == before
    for trial in history:
        point = resumed.oracle.trials[str(trial.number)].hyperparameters.values
        assert resumed.read(point)[1]["family"] == trial.params["family"]
    if oracle == "hyperband":
        assert resumed.ask().params == max(history, key=lambda trial: trial.score).params


def test_a_damaged_models_file_is_named(tmp_path):
    trial = Trial(0, score=1.0, models=[GATClassifier(heads=3)], outputs=np.ones((2, 2)))
    with open_folder(tmp_path) as folder:
        folder.save(trial)
    with open_folder(tmp_path) as folder:
        (trial,) = folder.trials()
        folder.restore_models(trial)
        assert trial.models[0].heads == 3 and trial.outputs.sum() == 4
        (file,) = tmp_path.glob("*/*.gnnauto")
        file.write_bytes(file.read_bytes()[:-30])
        with pytest.raises(ValueError, match=f"{file.name} is damaged.*Delete it"):
            folder.restore_models(trial)
