"""Wrote `models/` and `searches/`, and what each gave before it was stored.

It was run with the package of commit be60005, the last to write format 1 in both, and needs that
commit's private names: ``PYTHONPATH=path/to/be60005 python generate_cases.py``. The files stand for
the ones that users hold, so one that exists is never written again.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cases
import keras
import numpy as np
import pandas as pd
from cases import GROWN, N_TRAIN, SIZE
from gnnauto.search.ensemble import Member

from gnnauto import load, save
from gnnauto.cli import main
from gnnauto.layers import ChebConv, GATConv, GraphDataset, SelectNodes
from gnnauto.search import auto, baselines, contest

MODELS, SEARCHES = Path(__file__).parent / "models", Path(__file__).parent / "searches"
_params, _init = contest.estimator_params, baselines.TableBaseline.__init__
_stages, _keep_results = baselines.TableBaseline._stages, auto.AutoGNN._keep_results


def small_networks(trial):
    return _params(trial) | {"max_epochs": 10, "hidden_size": 4}


def small_forests(self, *args):
    _init(self, *args)
    self.n_trees = 12


def first_stage(self, rows):
    model = next(_stages(self, rows))
    yield model.set_params(max_iter=6) if self.kind == "boosting" else model


def keep_every_family(self, job, trials):
    _keep_results(self, job, trials)
    found = {trial.params["family"]: trial.models[:1] for trial in trials if trial.models}
    self.ensemble_.members = [Member(*each, 1 / len(found), 1.4) for each in found.items()]


def record(path, **values):
    plain = {
        name: value.astype(float).round(6).tolist() if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }
    path.with_suffix(".json").write_text(json.dumps(plain, separators=(",", ":")) + "\n")


def write_model(path, model, make_X, y):
    with patch.object(auto.AutoGNN, "_keep_results", keep_every_family):
        model.fit(make_X(SIZE)[:N_TRAIN], y[:N_TRAIN])
    assert path.stem != "precomputed" or model.config_["precomputed"]
    same, grown = (cases.predictions(model, make_X(size)) for size in (SIZE, GROWN))
    record(path, same=same, grown=grown)
    save(model, path)


def write_with_command(path, scratch):
    files = [str(scratch / name) for name in ("nodes.csv", "edges.csv")]
    options = "--target kind --id-column account --weight-column strength --edge-features fee"
    options += " --directed --max-trials 1 --out"
    for size in (SIZE, GROWN):
        for table, file in zip(cases.tables(size), files, strict=True):
            table.to_csv(file, index=False)
        if size == SIZE:
            with patch.object(auto.AutoGNN, "_keep_results", keep_every_family):
                assert not main(["fit", *files, *options.split(), str(scratch)])
    shutil.copy(scratch / "model.gnnauto", path)
    assert not main(["predict", str(path), *files, "--out", str(scratch / "later.csv")])
    record(path, grown=pd.read_csv(scratch / "later.csv").select_dtypes(float).to_numpy())


def write_functional(path):
    """ChebConv and GATConv prepare different edges, so the model takes both."""
    keras.utils.set_random_seed(0)
    graph, cheb, gat = cases.graph(fees=True), ChebConv(4, name="cheb"), GATConv(3, name="gat")
    features = keras.Input((3,), name="nodes")
    edges = [
        {
            name: keras.Input(each.shape[1:], dtype=each.dtype, name=f"{layer.name}_{name}")
            for name, each in GraphDataset(graph, layer=layer).inputs()[1].items()
        }
        for layer in (cheb, gat)
    ]
    outputs = SelectNodes()([gat([cheb([features, edges[0]]), edges[1]]), edges[1]])
    model = keras.Model([features, *edges], outputs)
    graph = cases.graph(GROWN, fees=True)
    inputs = [keras.ops.array(graph.features), cheb.prepare(graph), gat.prepare(graph)]
    record(path, grown=np.array(model(inputs)))
    model.save(path)


def write_network(path):
    load(MODELS / f"{path.stem.removesuffix('_network')}.gnnauto").model_.save(path)


def write_search(path, search, data, scratch):
    search.set_params(directory=scratch).fit(**data)
    if isinstance(search, auto.AutoGNN):
        trials = search.leaderboard_[["model", "params", "score"]].to_dict("list")
    else:
        trials = {"params": search.cv_results_["params"]}
        trials["score"] = search.cv_results_["mean_test_score"].tolist()
    record(path, **trials, predictions=cases.predictions(search, data["X"]))
    (scratch / "gnnauto-search" / "search.lock").unlink(missing_ok=True)
    shutil.make_archive(path, "xztar", scratch, "gnnauto-search")


if __name__ == "__main__":
    contest.estimator_params, baselines.TableBaseline.__init__ = small_networks, small_forests
    baselines.TableBaseline._stages = first_stage
    MODELS.mkdir(exist_ok=True)
    SEARCHES.mkdir(exist_ok=True)
    for name, case in cases.models().items():
        if not (path := MODELS / f"{name}.gnnauto").exists():
            write_model(path, *case)
    for name in ("classic_network", "gat_network", "functional"):
        if not (path := MODELS / f"{name}.keras").exists():
            (write_functional if name == "functional" else write_network)(path)
    if not (path := MODELS / "command.gnnauto").exists():
        with TemporaryDirectory() as scratch:
            write_with_command(path, Path(scratch))
    for name, case in cases.searches().items():
        if not (SEARCHES / f"{name}.tar.xz").exists():
            with TemporaryDirectory() as scratch:
                write_search(SEARCHES / name, *case, Path(scratch))
