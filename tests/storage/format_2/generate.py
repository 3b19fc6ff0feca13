"""Write the files of cases.py that do not exist yet. One that exists is never written again."""

import json
import runpy
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.utils import Bunch

from gnnauto import load, save
from gnnauto.automl import auto, baselines, evaluation
from gnnauto.automl.ensemble import Member

HERE = Path(__file__).parent
cases = Bunch(**runpy.run_path(str(HERE / "cases.py"), run_name="format_2_cases"))
earlier = cases.earlier
_params, _stages = evaluation.estimator_params, baselines.TableBaseline._stages
_keep_results = auto.AutoGNN._keep_results


def small_stage(self, rows):
    sizes = {"boosting": {"max_iter": 4}, "forest": {"n_estimators": 2}}
    yield next(_stages(self, rows)).set_params(**sizes.get(self.kind, {}))


def keep_every_family(self, search):
    _keep_results(self, search)
    found = {trial.family: trial.models[:1] for trial in search.trials if trial.models}
    self.ensemble_.members = [Member(*each, 1 / len(found), 1.4) for each in found.items()]


def predictions(model, X):
    return earlier.predictions(model, X).astype(float).round(6).tolist()


def record(path, **values):
    path.with_suffix(".json").write_text(json.dumps(values, separators=(",", ":")) + "\n")


def write_model(path, model, make_X, y):
    if model is None:
        model = load(HERE.parent / "format_1" / "models" / "featureless_auto_classifier.gnnauto")
        members = model.ensemble_.members
        model.ensemble_.members = [each for each in members if each.name == "label propagation"]
        model.ensemble_.members[0].weight = 1.0
    else:
        model.fit(make_X(earlier.SIZE)[: earlier.N_TRAIN], y[: earlier.N_TRAIN])
    record(path, grown=predictions(model, make_X(earlier.GROWN)))
    save(model, path)


def write_search(path, scratch):
    search, data = cases.search()
    trials = search.set_params(directory=scratch).fit(**data).leaderboard_
    record(path, trials=trials[["model", "params", "score"]].to_numpy().tolist())
    (scratch / "gnnauto-search" / "search.lock").unlink(missing_ok=True)
    shutil.make_archive(path, "xztar", scratch, "gnnauto-search")


if __name__ == "__main__":
    evaluation.estimator_params = lambda trial: (
        _params(trial) | {"max_epochs": 10, "hidden_size": 4}
    )
    baselines.TableBaseline._stages = small_stage
    if not (HERE / "search.tar.xz").exists():
        with TemporaryDirectory() as scratch:
            write_search(HERE / "search", Path(scratch))
    auto.AutoGNN._keep_results = keep_every_family
    for name, case in cases.models().items():
        if not (path := HERE / f"{name}.gnnauto").exists():
            write_model(path, *case)
