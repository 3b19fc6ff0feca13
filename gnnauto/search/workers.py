"""Where trials run: here, or on the workers of joblib's active backend.

``joblib.Parallel`` takes its tasks ahead of time and gives up when a worker dies. A search picks
each trial from the results so far and must outlive a worker, so trials are handed singly to the
executor behind the backend. The job, which holds the graph, goes to each worker once.
"""

import copy
import math
import os
import signal
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol
from urllib.parse import urlsplit

import joblib
import psutil
import sklearn
from joblib.externals import loky
from joblib.parallel import get_active_backend

from gnnauto.search.trial import Clock, Trial

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
)


class Job(Protocol):
    """The data of a search, and how to run a trial on it."""

    clock: Clock

    def fit_and_score(self, trial: Trial) -> None:
        """Fill in the trial's results."""


# In a worker process: the jobs that it was sent, by token.
_JOBS: dict[str, Job] = {}


def _run(job: Job, trial: Trial) -> Trial:
    started = time.perf_counter()
    try:
        # scikit-learn's settings, such as metadata routing, belong to the caller's thread.
        with sklearn.config_context(**trial.limits.sklearn_config):
            job.fit_and_score(trial)
    except Exception as error:
        trial.fail(error)
    trial.seconds = time.perf_counter() - started
    return trial


def _run_received(token: str, trial: Trial) -> Trial:
    return _run(_JOBS[token], trial)


def _start_process(token: str, job: Job, parent: int) -> None:
    # A terminal sends Ctrl-C to every process; what to keep is the search's decision.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky restarts a worker that grows by 300 MB after its first task, as loading TensorFlow does.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    _JOBS[token] = job
    threading.Thread(target=_exit_after, args=(psutil.Process(parent),), daemon=True).start()


def _exit_after(parent: psutil.Process) -> None:
    """A search that is killed cannot end its workers, so they watch for that themselves."""
    parent.wait()
    os._exit(1)


class Workers:
    """Runs each trial in this process, as it is submitted."""

    def __init__(self, job: Job, size: int = 1) -> None:
        self.job = job
        self.size = self.per_machine = size

    def submit(self, trial: Trial) -> Future[Trial]:
        future: Future[Trial] = Future()
        future.set_result(_run(self.job, trial))
        return future

    def close(self) -> None:
        """Drop whatever is still running."""


class _Processes(Workers):
    """Processes of joblib's default backend. They are the search's own, so it may end them."""

    def __init__(self, job: Job, size: int) -> None:
        super().__init__(job, size)
        self.token = uuid.uuid4().hex
        self.pool = self._new_pool()

    def _new_pool(self) -> Any:
        threads = max(1, joblib.cpu_count() // self.size)
        env = {name: os.environ.get(name, str(threads)) for name in _THREAD_LIMITS}
        env["TF_CPP_MIN_LOG_LEVEL"] = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "3")
        return loky.ProcessPoolExecutor(
            self.size,
            initializer=_start_process,
            initargs=(self.token, self.job, os.getpid()),
            env=env,
        )

    def submit(self, trial: Trial) -> Future[Trial]:
        try:
            return self.pool.submit(_run_received, self.token, trial)
        except loky.BrokenProcessPool:
            self.close()
            self.pool = self._new_pool()
            return self.pool.submit(_run_received, self.token, trial)

    def close(self) -> None:
        self.pool.shutdown(kill_workers=True)


class _Cluster(Workers):
    """The workers of a Dask cluster. A plugin carries the job, to those that join late too."""

    def __init__(self, job: Job, size: int, backend: Any) -> None:
        from distributed import WorkerPlugin

        class Delivery(WorkerPlugin):
            def __init__(self, token: str, job: Job) -> None:
                self.token, self.job = token, job

            def setup(self, worker: Any) -> None:
                _receive(self.token, self.job)

            def teardown(self, worker: Any) -> None:
                _dismiss(self.token)

        super().__init__(job, size)
        self.token = f"gnnauto-{uuid.uuid4().hex}"
        self.client = backend.client
        hosts: Counter[str | None] = Counter()
        for address, threads in self.client.nthreads().items():
            hosts[urlsplit(address).hostname] += threads
        self.per_machine = min(size, max(hosts.values(), default=size))
        self.client.register_plugin(Delivery(self.token, job), name=self.token)
        self.executor = self.client.get_executor(**{**backend.submit_kwargs, "pure": False})

    def submit(self, trial: Trial) -> Future[Trial]:
        return self.executor.submit(_run_received, self.token, trial)

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        self.client.unregister_worker_plugin(self.token)


def _receive(token: str, job: Job) -> None:
    _JOBS[token] = job


def _dismiss(token: str) -> None:
    # Dask cannot end a running task, but a trial watches its clock.
    if (job := _JOBS.pop(token, None)) is not None:
        job.clock.interrupted = True


class _AnyBackend(Workers):
    """Threads, or a backend registered by another library: one joblib call for each trial."""

    def __init__(self, job: Job, size: int, backend: Any) -> None:
        # Its own clock, so that closing stops these trials and not a later refit.
        job = copy.copy(job)
        job.clock = copy.copy(job.clock)
        super().__init__(job, size)
        self.backend = backend
        self.callers = ThreadPoolExecutor(size)

    def _call(self, trial: Trial) -> Trial:
        parallel = joblib.Parallel(self.size, backend=copy.copy(self.backend))
        return parallel([joblib.delayed(_run)(self.job, trial)])[0]

    def submit(self, trial: Trial) -> Future[Trial]:
        return self.callers.submit(self._call, trial)

    def close(self) -> None:
        self.job.clock.interrupted = True
        self.callers.shutdown(cancel_futures=True)


def start_workers(job: Job, n_jobs: int | None) -> Workers:
    """Return the workers that ``n_jobs`` and ``joblib.parallel_config`` ask for."""
    backend, configured = get_active_backend()
    if n_jobs is None:
        n_jobs = backend.default_n_jobs if configured is None else configured
    size = backend.effective_n_jobs(n_jobs)
    kind = type(backend).__name__
    if kind == "DaskDistributedBackend" and n_jobs != 1 and not _inside_dask_worker():
        return _Cluster(job, min(size, n_jobs) if n_jobs > 0 else size, backend)
    if size == 1 or kind == "DaskDistributedBackend":
        return Workers(job)
    return _Processes(job, size) if kind == "LokyBackend" else _AnyBackend(job, size, backend)


def _inside_dask_worker() -> bool:
    """A search that is itself a task would hold a thread while it waits for the others."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True
