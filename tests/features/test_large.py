import tracemalloc

import joblib
import numpy as np
import pytest

from gnnauto.features import FeatureEncoder, standardising
from gnnauto.graph import Graph


def mapped(path, values, mode="r"):
    np.save(path / "features.npy", values)
    return np.load(path / "features.npy", mmap_mode=mode)


@pytest.mark.parametrize(
    ("dtype", "order", "density"),
    [("f4", "C", 1), ("f2", "F", 1), (">i2", "C", 1), ("f2", "C", 0.3), ("?", "C", 0.05)],
)
def test_a_memory_map_is_never_copied_whole(tmp_path, monkeypatch, dtype, order, density):
    monkeypatch.setattr("gnnauto.features.scaling._SPARSE_CHUNK_VALUES", 2**12)
    monkeypatch.setattr("gnnauto.features.changes._SAMPLE_ROWS", 100)
    monkeypatch.setattr(standardising, "_QUANTILE_ROWS", 100)
    rng = np.random.default_rng(0)
    values = rng.integers(1, 99, (12_000, 200)) * (rng.random((12_000, 200)) < density)
    features = mapped(tmp_path, values.astype(dtype, order))
    rows = rng.integers(len(values), size=50)

    tracemalloc.start()
    try:
        graph = Graph(features, edges=[(0, 1)]).with_features(features)
        assert graph.features_key
        encoded = FeatureEncoder().fit(graph).transform(graph, rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < values.size
    assert np.shares_memory(graph.features, features)
    assert graph.features_mapped

    copied = Graph(np.array(features), edges=[])
    assert abs(encoded - FeatureEncoder().fit(copied).transform(copied, rows)).max() == 0


def test_a_writable_map_is_copied_and_a_bad_one_refused(tmp_path):
    features = mapped(tmp_path, np.ones((3, 2), np.float32), "r+")
    graph = Graph(features, edges=[])
    features[:] = 5
    assert (graph.features == 1).all()
    values = np.ones((70_000, 2))
    values[69_000, 1] = 1e300
    (tmp_path / "bad").mkdir()
    with pytest.raises(ValueError, match="too large for float32, at row 69000, column 1"):
        Graph(mapped(tmp_path / "bad", values), edges=[])


def test_workers_open_the_same_file(tmp_path):
    def look(graph):
        array = graph.features
        while not hasattr(array, "filename"):
            array = array.base
        flags = graph.features_mapped, graph.with_features(graph.features[:, :1]).features_mapped
        return str(array.filename) == str(tmp_path / "features.npy"), *flags

    # joblib maps the second itself, for its size.
    graphs = [Graph(f, edges=[]) for f in (mapped(tmp_path, np.ones((9, 2))), np.ones((999, 999)))]
    seen = joblib.Parallel(2)(joblib.delayed(look)(graph) for graph in graphs)
    assert seen == [(True,) * 3, (False,) * 3]


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_compiled_loop_gives_the_same_bits(monkeypatch, robust, dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 19)) + np.arange(19)
    values[:, 0] = 1e6 + values[:, 0] / 2
    values[:, 1:4] = rng.lognormal(sigma=3, size=(500, 3))
    values[:, 4] = 7
    values[rng.random(values.shape) < 0.05] = np.nan
    values = values.astype(dtype)
    scaler = standardising.Standardiser(values, robust)
    rows = rng.integers(500, size=700)
    expected = scaler.apply(values, np.arange(500))[rows]

    monkeypatch.setattr(standardising, "_VALUES_WORTH_COMPILING", 1)
    assert scaler.apply(values, rows).tobytes() == expected.tobytes()
    first = values[:, 0].astype(np.float64)
    exact = np.nan_to_num((first - np.nanmean(first)) / np.nanstd(first))
    np.testing.assert_allclose(expected[:, 0], exact[rows], atol=1e-5)
