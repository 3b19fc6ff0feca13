import os
import time

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import FitFailedWarning

from gnnauto import TunerSearchCV

ONE_SPLIT = [(np.arange(60), np.arange(60, 120))]


@pytest.fixture
def parts(tmp_path):
    """An estimator and a parcel. Local classes travel by value, so workers need not import them."""

    def arrive():
        with (tmp_path / "arrivals").open("a") as log:
            print(os.getpid(), file=log)

    class Parcel:
        """Stands for the data: it notes each process in which it is unpacked."""

        def __reduce__(self):
            return arrive, ()

    class Mortal(RegressorMixin, BaseEstimator):
        def __init__(self, a=0, kills=0):
            self.a = a
            self.kills = kills

        def fit(self, X, y, parcel=None):
            deaths = len(list(tmp_path.glob("death-*")))
            if self.a == 3 and deaths < self.kills:
                (tmp_path / f"death-{deaths}").touch()
                os._exit(1)
            (tmp_path / f"fit-{os.getpid()}").touch()
            time.sleep(0.02)
            return self

        def score(self, X, y):
            return -abs(self.a - 3)

    return Mortal, Parcel()


def fit(table, parts, kills=0, **options):
    estimator, parcel = parts
    search = TunerSearchCV(
        estimator(kills=kills), {"a": range(10)}, cv=ONE_SPLIT, refit=False, verbose=0
    )
    return search.set_params(random_state=0, **options).fit(*table, parcel=parcel)


def check_data_arrived_once(tmp_path):
    arrivals = (tmp_path / "arrivals").read_text().split()
    workers = {file.name.removeprefix("fit-") for file in tmp_path.glob("fit-*")}
    assert workers and str(os.getpid()) not in workers
    assert all(arrivals.count(worker) == 1 for worker in workers)


def test_a_trial_that_kills_its_process_takes_no_other_along(table, parts, tmp_path):
    with pytest.warns(FitFailedWarning, match="TerminatedWorkerError"):
        results = fit(table, parts, kills=99, n_jobs=2).cv_results_
    outcomes = dict(zip(results["param_a"], results["status"], strict=True))
    assert outcomes == dict.fromkeys(range(10), "complete") | {3: "failed"}
    check_data_arrived_once(tmp_path)


def test_a_dask_cluster_gets_the_data_once_and_a_death_loses_no_trial(table, parts, tmp_path):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        search = fit(table, parts, kills=1)
    assert (tmp_path / "death-0").exists()
    assert sorted(search.cv_results_["mean_test_score"]) == sorted(-abs(np.arange(10) - 3))
    check_data_arrived_once(tmp_path)


def test_the_hook_that_keeps_a_growing_worker_alive_exists():
    assert joblib.externals.loky.process_executor._MAX_MEMORY_LEAK_SIZE > 0


def test_threads_share_the_data(table, parts, tmp_path):
    with joblib.parallel_config(backend="threading", n_jobs=3):
        assert fit(table, parts).best_params_ == {"a": 3}
    assert not (tmp_path / "arrivals").exists()


def test_scikit_learns_settings_reach_the_workers(table):
    class Reporter(RegressorMixin, BaseEstimator):
        def __init__(self, a=0):
            self.a = a

        def fit(self, X, y):
            return self

        def score(self, X, y):
            return sklearn.get_config()["working_memory"]

    search = TunerSearchCV(Reporter(), {"a": [1, 2]}, cv=ONE_SPLIT, n_jobs=2, verbose=0)
    with sklearn.config_context(working_memory=77):
        assert search.fit(*table).best_score_ == 77
