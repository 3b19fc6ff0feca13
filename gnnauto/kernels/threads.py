"""Runs kernels over chunks of rows on a plain thread pool.

Chunk boundaries depend on the data alone and each chunk writes its own output, so results are
the same at any thread count. Numba's own `prange` is avoided: one of its back ends aborts when
two threads enter it, and another does not survive a fork.
"""

import os
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import joblib
import numpy as np
from numba import types

from gnnauto.graph.arrays import content_key
from gnnauto.graph.compiling import compiled
from gnnauto.kernels.lanes import INDEX, Matrix, instruction

# Argument types. Each kernel has one signature, so it is compiled once and cached on disk.
MATRIX = types.Array(types.float32, 2, "A", readonly=True)  # written through `store` only
ROWS_IN = types.Array(types.float32, 2, "C", readonly=True)
ROWS_OUT = types.Array(types.float32, 2, "C")
FLOATS_IN = types.Array(types.float32, 1, "C", readonly=True)
FLOATS_OUT = types.Array(types.float32, 1, "C")
INDICES = types.Array(types.int32, 1, "C", readonly=True)
INDICES_OUT = types.Array(types.int32, 1, "C")
INTEGER, NUMBER = types.int64, types.float32
_JOB = types.Array(types.int64, 1, "C")

_CLAIMED, _FINISHED, _N_ROWS, _CHUNK = range(4)  # a job's fields
_WORK_PER_THREAD = 150_000  # in vector operations: less does not repay waking a thread
_MOST_PARTS = 32
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_STAMP = content_key(*(path.read_text("utf-8") for path in _SOURCES))[:8]
_OPTIONS: dict[str, Any] = {"stamp": f"_{_STAMP}", "error_model": "numpy"}


# Kernels that have not been launched yet: each one's signature, and the kernels that it calls.
_waiting: dict[Any, tuple[Any, tuple[Any, ...]]] = {}
_loading = threading.RLock()


def kernel(
    *arguments: Any, fastmath: Any = False, calls: tuple[Any, ...] = ()
) -> Callable[[Callable[..., None]], Any]:
    """Declare `function(job, *arguments)`, which loops over `next_chunk`, for `launch`."""

    def declare(function: Callable[..., None]) -> Any:
        dispatcher = compiled(fastmath=fastmath, **_OPTIONS)(function)
        _waiting[dispatcher] = types.void(_JOB, *arguments), calls
        return dispatcher

    return declare


def _load(function: Any) -> None:
    with _loading:
        if function in _waiting:
            signature, calls = _waiting[function]
            for called in calls:
                _load(called)
            function.compile(signature)
            function.disable_compile()  # other arguments are converted to the one signature
            del _waiting[function]


def load_all() -> None:
    """Load the kernels of the modules imported so far."""
    for function in list(_waiting):
        _load(function)


@instruction(types.int64)
def _atomic_add(builder: Any, job: Matrix, field: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", job.pointer(field, 0, INDEX), amount, "seq_cst")


@compiled(**_OPTIONS)
def next_chunk(job: np.ndarray, finished: tuple[int, int, int]) -> tuple[int, int, int]:
    """Report a chunk as finished and claim another: (start, stop, number), empty at the end."""
    _atomic_add(job, _FINISHED, finished[1] - finished[0])
    start = min(_atomic_add(job, _CLAIMED, job[_CHUNK]), job[_N_ROWS])
    return start, min(start + job[_CHUNK], job[_N_ROWS]), start // job[_CHUNK]


@compiled(**_OPTIONS)
def wait_for(job: np.ndarray, n_rows: int) -> None:
    """Spin until the first `n_rows` are finished, in a job whose later rows all wait likewise."""
    while _atomic_add(job, _FINISHED, 0) < n_rows:
        pass


@compiled(**_OPTIONS)
def part_job(start: int, stop: int) -> np.ndarray:
    """A job by which one kernel has another do these rows."""
    return np.array((start, 0, stop, stop - start), np.int64)


@compiled(**_OPTIONS)
def _finishes_soon(job: np.ndarray) -> bool:
    for _ in range(20_000):  # noqa: SIM110 (Numba has no `any` over generators)
        if _atomic_add(job, _FINISHED, 0) == job[_N_ROWS]:
            return True
    return False


@cache
def thread_count() -> int:
    """Threads for one kernel. joblib and Dask set these variables to share cores among workers."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "")
        if limit.isdecimal() and int(limit) > 0:
            return int(limit)
    return int(joblib.cpu_count())


class _Helpers:
    """Threads that join in a job. Nobody waits for one that wakes too late to claim a chunk."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Any, tuple[Any, ...]]] = SimpleQueue()
        self.count = 0

    def invite(self, count: int, function: Any, arguments: tuple[Any, ...]) -> None:
        while self.count < count:
            self.count += 1
            threading.Thread(target=self._serve, name="gnnauto-kernel", daemon=True).start()
        for _ in range(count - self.jobs.qsize()):
            self.jobs.put((function, arguments))

    def _serve(self) -> None:
        while True:
            function, arguments = self.jobs.get()
            function(*arguments)
            del arguments  # frees the job's buffers while this thread sleeps


_helpers = cache(_Helpers)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def split_for_sums(n_rows: int, smallest: int = 256) -> tuple[int, int]:
    """(rows per chunk, chunks) for a kernel that leaves one partial sum per chunk."""
    chunk = max(smallest, -(-n_rows // _MOST_PARTS))
    return chunk, -(-n_rows // chunk)


def launch(function: Any, n_rows: int, chunk: int, work: int, *arguments: Any) -> None:
    """Run a kernel over `n_rows`, on as many threads as `work` vector operations deserve."""
    if function in _waiting:
        _load(function)
    job = np.array([0, 0, n_rows, chunk], np.int64)
    if work > _WORK_PER_THREAD and n_rows > chunk:
        wanted = min(thread_count() - 1, work // _WORK_PER_THREAD, (n_rows - 1) // chunk)
        _helpers().invite(wanted, function, (job, *arguments))
        function(job, *arguments)
        while not _finishes_soon(job):
            time.sleep(2e-5)
    else:
        function(job, *arguments)
