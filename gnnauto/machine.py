"""What this process may use of its machine, and what a fork leaves unusable."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

_fork = {"happened": False, "after_tensorflow": False}


@cache
def memory_size() -> float:
    """The machine's or container's memory. What is free would vary from run to run."""
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group and of those above it, in v1 or v2."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (PurePosixPath(group), *PurePosixPath(group).parents):
            # A container sees only some of the folders, and "max" means no limit.
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / f".{folder}" / name).read_text())


def _note_fork() -> None:
    # Importing TensorFlow starts no threads; its first operation does.
    context = sys.modules.get("tensorflow.python.eager.context")
    has_started = context is not None and getattr(context.context_safe(), "_initialized", False)
    _fork.update(happened=True, after_tensorflow=has_started)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def check_tensorflow_can_run() -> None:
    """Refuse what would wait for ever on threads that a forked child does not have."""
    if _fork["after_tensorflow"]:
        raise RuntimeError(
            "This process was forked after TensorFlow had started, and TensorFlow does not survive "
            'a fork. Start workers with multiprocessing.get_context("spawn"), or use n_jobs. '
            "Prediction does work in a forked child."
        )


def fork_safe() -> AbstractContextManager[Any]:
    """Keep scikit-learn's OpenMP code from waiting likewise, by giving a child one thread."""
    return threadpool_limits(1, "openmp") if _fork["happened"] else nullcontext()
