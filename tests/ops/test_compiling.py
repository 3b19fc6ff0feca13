import numba.core.caching

from gnnauto.graph.compiling import compiled


def test_a_loop_compiles_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert compiled()(lambda x: x + 1)(2) == 3


def test_another_stamp_never_loads_the_old_code(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    results = []
    for stamp, step in [("a", 1), ("a", 2), ("b", 2)]:
        monkeypatch.setitem(globals(), "STEP", step)
        results.append(compiled(stamp=stamp)(lambda x: x + STEP)(0))  # noqa: F821
    assert results == [1, 1, 2]
