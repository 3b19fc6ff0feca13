"""Memory limits, the cache's one budget, a visible GPU and forks."""

import gc
import weakref

import numpy as np
import pytest
import tensorflow as tf

from gnnauto import GATClassifier, Graph, machine, ops
from gnnauto.graph import cache
from gnnauto.training import program


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/a/b\n", {"a/b/memory.max": "max", "a/memory.max": "5", "memory.max": "9"}, [5, 9]),
        ("3:cpu:/x\n2:memory:/job\n", {"memory/job/memory.limit_in_bytes": "7\n"}, [7]),
        ("2:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": "8"}, [8]),
    ],
)
def test_limits_of_nested_and_of_older_control_groups(tmp_path, listing, files, expected):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (paths | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(machine.cgroup_limits(tmp_path)) == expected


def test_all_caches_share_one_budget():
    first, second = (cache.remember(int, entries=9)(lambda n: np.zeros(n, np.uint8)) for _ in "ab")
    with cache.cache_limit(1000):
        oldest, other = first(400), second(400)
        assert second(400) is other and first(400) is oldest
        assert first(2000) is not first(2000)
        first(401)
        assert cache.held_bytes() <= 1000
        assert first(400) is oldest and second(400) is not other


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    graph = Graph(rng.normal(size=(3000, 8)), edges=rng.integers(3000, size=(30_000, 2)))
    return graph, np.arange(3000) % 2


def test_memory_limit_holds_the_cache_too(data):
    model = GATClassifier(max_epochs=1, heads=1).fit(*data)
    assert cache.held_bytes() > 1e6
    limit = model.config_["memory_needed"] + 10**5
    model.set_params(memory_limit=limit, batch_size=None).fit(*data)
    assert cache.held_bytes() <= 10**5


def test_a_visible_gpu_does_not_change_what_training_needs(data, monkeypatch):
    needed = GATClassifier().memory_needed(data[0])
    with ops.use("portable"):
        assert GATClassifier(batch_size=None).memory_needed(data[0]) > 3 * needed
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    monkeypatch.setattr("gnnauto.ops.portable.attend", None)
    assert GATClassifier(max_epochs=1, hidden_size=3).fit(*data).n_iter_ == 1


def test_a_traced_step_is_freed_with_its_program(data, monkeypatch):
    traces, step = [], program.Program._step

    def spy(*arguments):
        traces.append(weakref.ref(tf.compat.v1.get_default_graph()))
        return step(*arguments)

    monkeypatch.setattr(program.Program, "_step", spy)
    monkeypatch.setattr(program, "program_for", program.Program)
    GATClassifier(max_epochs=1, heads=1).fit(*data)
    gc.collect()
    assert [trace() for trace in traces] == [None]


def test_a_fork_is_known_to_have_come_after_tensorflow_started(data, monkeypatch):
    monkeypatch.setattr(machine, "_fork", dict(machine._fork))
    tf.constant(0)
    machine._note_fork()
    with pytest.raises(RuntimeError, match="forked after TensorFlow had started"):
        GATClassifier().fit(*data)
