import hashlib
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from gnnauto.datasets import load_citeseer, load_cora, planetoid

# Seven nodes in Planetoid's format: 0-3 are in "allx", 6 and 4 in "tx", and 5 is in neither.
FILES = {
    "allx": sparse.csr_matrix([[1.0, 0], [2, 0], [3, 0], [4, 0]]),
    "ally": np.eye(3)[[0, 1, 2, 0]],
    "y": np.eye(3)[[0, 1]],
    "tx": sparse.csr_matrix([[0, 7.0], [0, 5]]),
    "ty": np.eye(3)[[2, 1]],
    "graph": {0: [1, 1], 1: [0], 2: [2], 3: [], 4: [6], 5: [6], 6: [4, 5]},
}


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A loopback server that stands in for the public source, with the files above."""
    folder, requests = tmp_path / "source", []
    folder.mkdir()
    contents = {part: pickle.dumps(value, protocol=2) for part, value in FILES.items()}
    contents["test.index"] = b"6\n4\n"
    for part, content in contents.items():
        (folder / f"ind.cora.{part}").write_bytes(content)
    checksums = {part: hashlib.sha256(content).hexdigest() for part, content in contents.items()}

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(planetoid, "SOURCE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(planetoid, "N_VALIDATION", 2)
        monkeypatch.setitem(planetoid.SHA256, "cora", checksums)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GNNAUTO_DATA", str(tmp_path / "cache"))
        yield SimpleNamespace(folder=folder, requests=requests, cache=tmp_path / "cache/planetoid")
        server.shutdown()


def test_download_puts_each_row_at_its_node(source):
    data = load_cora()
    assert data.graph.features.sum(axis=1).tolist() == [1, 2, 3, 4, 5, 0, 7]
    assert data.y.tolist() == [0, 1, 2, 0, 1, -1, 2]
    assert [data[part].tolist() for part in ("train", "val", "test")] == [[0, 1], [2, 3], [4, 6]]
    assert data.labelled.tolist() == [0, 1, 2, 3, 4, 6]
    assert np.argwhere(np.triu(data.graph.incoming.toarray())).tolist() == [[0, 1], [4, 6], [5, 6]]


def test_second_load_asks_for_nothing_and_writes_nothing(source):
    load_cora()
    written = {path: path.stat().st_mtime_ns for path in [source.cache, *source.cache.iterdir()]}
    assert len(source.requests) == 7
    load_cora()
    assert len(source.requests) == 7
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_data_home_comes_before_the_environment_and_that_before_home(source, tmp_path, monkeypatch):
    load_cora(data_home=tmp_path / "chosen")
    assert (tmp_path / "chosen/planetoid/ind.cora.graph").exists()
    monkeypatch.setenv("GNNAUTO_DATA", "")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    load_cora()
    assert (tmp_path / ".cache/gnnauto/planetoid/ind.cora.graph").exists()
    assert not source.cache.exists()


def test_changed_download_is_neither_unpickled_nor_kept(source, monkeypatch):
    (source.folder / "ind.cora.graph").write_bytes(pickle.dumps({0: [1]}))
    unpickled = []
    monkeypatch.setattr(planetoid, "_unpickle", unpickled.append)
    with pytest.raises(OSError, match=r"ind\.cora\.graph.*SHA256"):
        load_cora()
    assert not unpickled
    assert not list(source.cache.glob("ind.cora.graph*"))


def test_damaged_cache_file_is_fetched_again(source):
    expected = load_cora().y
    (source.cache / "ind.cora.ally").write_bytes(b"cut short")
    with pytest.warns(UserWarning, match="re-downloading"):
        np.testing.assert_array_equal(load_cora().y, expected)


@pytest.mark.filterwarnings("ignore:Retry downloading")
def test_failed_download_names_the_file_the_folder_and_the_cure(source):
    (source.folder / "ind.cora.allx").unlink()
    with pytest.raises(OSError, match=r"ind\.cora\.allx into .*planetoid.*404.*GNNAUTO_DATA"):
        load_cora()


@pytest.mark.real_data
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("load", "shape", "n_edges", "n_classes", "n_unlabelled", "homophily"),
    # Labels put at the wrong nodes would lower the share of edges within a class.
    [(load_cora, (2708, 1433), 5278, 7, 0, 0.81), (load_citeseer, (3327, 3703), 4552, 6, 15, 0.74)],
)
def test_public_data_has_its_published_figures(
    load, shape, n_edges, n_classes, n_unlabelled, homophily
):
    data = load()
    assert (data.graph.features.shape, data.graph.n_edges) == (shape, n_edges)
    assert np.bincount(data.y[data.train]).tolist() == [20] * n_classes
    assert (len(data.val), len(data.test)) == (500, 1000)
    split = np.concatenate([data.train, data.val, data.test])
    assert len(set(split)) == len(split)
    assert set(split) <= set(data.labelled) == set(np.flatnonzero(data.y >= 0))
    assert len(data.y) - len(data.labelled) == n_unlabelled
    links = data.graph.incoming.tocoo()
    assert np.mean(data.y[links.row] == data.y[links.col]) == pytest.approx(homophily, abs=0.01)
