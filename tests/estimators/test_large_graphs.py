"""Mini-batches, memory limits and prediction layer by layer."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from gnnauto import ChebNetClassifier, GATClassifier, GCNClassifier, Graph, SAGEClassifier
from gnnauto.families.chebnet import Spectral
from gnnauto.families.chebnet.operator import ScaledLaplacian
from gnnauto.graph.operators import message_matrix
from gnnauto.network.footprint import parse_size
from gnnauto.network.layerwise import precompute_terms

BATCHED = [
    GATClassifier(batch_size=16, fanout=[3, 2]),
    ChebNetClassifier(batch_size=16, K=2),
    GCNClassifier(batch_size=16),
    SAGEClassifier(batch_size=16, fanout=3),
    ChebNetClassifier(batch_size=16, residual=True),
    ChebNetClassifier(batch_size=16, filter="interpolated", K=4),
]


@pytest.mark.parametrize("model", BATCHED, ids=repr)
def test_batches_learn_and_a_seed_fixes_them(model, data):
    model = clone(model).set_params(max_epochs=15, random_state=0)
    first, second = (clone(model).fit(*data.train, **data.validation) for _ in range(2))
    assert first.score(*data.test) > 0.8
    assert first.history_ == second.history_
    assert first.config_["precomputed"] == (first.config_.get("K", 0) > 2)


def test_one_batch_of_all_neighbours_is_full_batch_training(make, data):
    options = {"dropout": 0.0, "max_epochs": 5}
    full = make(**options).fit(*data.train, **data.validation)
    batched = make(**options, batch_size=60, fanout=-1).fit(*data.train, **data.validation)
    for name, values in full.history_.items():
        np.testing.assert_allclose(batched.history_[name], values, rtol=1e-4)


@pytest.mark.parametrize("model", BATCHED[4:], ids=repr)
def test_training_on_terms_trains_the_network_that_predicts(model, data):
    model = clone(model).set_params(max_epochs=3, monitor="neg_log_loss", random_state=0)
    model.fit(*data.train, **data.validation)
    X, y = data.validation.values()
    expected = np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()
    assert max(model.history_["val_score"]) == pytest.approx(expected, rel=1e-4)
    assert min(model.history_["val_loss"]) == pytest.approx(-expected, rel=1e-4)


def test_terms_follow_the_recurrence(data, monkeypatch):
    monkeypatch.setattr("gnnauto.network.layerwise.WIDEST_PIECE", 2)
    model = ChebNetClassifier(max_epochs=1, scaling=None).fit(*data.train)
    laplacian = message_matrix(ScaledLaplacian(), data.graph).toarray()
    terms = [data.features, laplacian @ data.features]
    for _ in range(3):
        terms.append(2 * laplacian @ terms[-1] - terms[-2])
    rows = np.array([7, 3, 200])
    found = precompute_terms(Spectral(K=5), *model.feeder(data.graph).whole(), rows)
    np.testing.assert_allclose(found, np.hstack(terms)[rows], atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        GATClassifier(heads=5, hidden_size=12, output_heads=12, norm="batch", residual=True),
        GATClassifier(linear_head=True, norm="layer", activation="tanh"),
        ChebNetClassifier(hidden_size=40),
        GCNClassifier(hidden_size=40, residual=True),
        SAGEClassifier(hidden_size=40, aggregate="sum"),
        ChebNetClassifier(filter="interpolated", K=4),
        ChebNetClassifier(filter="interpolated", K=4, batch_size=16),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sparse", [False, True])
def test_prediction_in_chunks_equals_that_on_the_whole_graph(model, sparse, data, monkeypatch):
    features = sp.random_array((240, 70), density=0.1, rng=0) if sparse else data.features
    graph = Graph(features, edges=data.edges, weights=data.weights, edge_features=data.weights)
    model = clone(model).set_params(max_epochs=3, consistency=0, random_state=0).fit(graph, data.y)
    X = graph[[5, 200, 5, *range(50)]]
    expected = model.predict_proba(X), model.transform(X)
    monkeypatch.setattr("gnnauto.network.planning._PREDICTION_LIMIT", 1)
    monkeypatch.setattr("gnnauto.network.layerwise._VALUES_PER_CHUNK", 3200)
    monkeypatch.setattr("gnnauto.network.architecture.Architecture.forward", None)
    np.testing.assert_allclose(model.predict_proba(X), expected[0], atol=1e-5)
    np.testing.assert_allclose(model.transform(X), expected[1], atol=1e-4)


@pytest.fixture(scope="module")
def larger():
    random = np.random.default_rng(0)
    features = random.standard_normal((20_000, 8))
    graph = Graph(features, edges=random.integers(20_000, size=(100_000, 2)))
    return graph[:2000], features[:2000, 0] > 0


def test_the_memory_limit_brings_batches_and_then_a_refusal(make, larger):
    assert make(max_epochs=1).fit(*larger).config_["batch_size"] is None
    model = make(max_epochs=2, memory_limit="30MB").fit(*larger)
    assert model.config_["batch_size"] is not None
    assert model.config_["memory_needed"] <= 30e6 < make().memory_needed(larger[0])
    assert model.score(*larger) > 0.7
    with pytest.raises(MemoryError, match=r"about [\d.]+ MB.*limit is 30.0 MB.*in batches"):
        make(memory_limit="30MB", batch_size=None).fit(*larger)
    with pytest.raises(MemoryError, match=r"memory_limit is 8 bytes.*\"8GB\""):
        make(memory_limit=8).fit(*larger)
    with pytest.raises(MemoryError, match="this machine has"):
        make(hidden_size=10**7).fit(*larger)


def test_sizes_are_read_as_people_write_them():
    texts = ["4GB", "4 gb", "1.5G", "512MiB", "100"]
    assert [parse_size(text) for text in texts] == [4e9, 4e9, 1.5e9, 2**29, 100]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fanout": [5]}, "reaches [24] hops"),
        ({"fanout": 5, "batch_size": None}, "fanout samples"),
        ({"fanout": [0, 5]}, "fanout must be"),
        ({"batch_size": 8, "consistency": 1.0}, "needs full-batch"),
        ({"memory_limit": "plenty"}, "4GB"),
    ],
)
def test_options_that_cannot_work_together(make, data, options, message):
    with pytest.raises(ValueError, match=message):
        make(**options).fit(*data.train)


def test_a_memory_map_is_never_copied_whole(make, tmp_path):
    random, n_nodes = np.random.default_rng(0), 100_000
    np.save(tmp_path / "x.npy", random.standard_normal((n_nodes, 250), np.float32))
    features = np.load(tmp_path / "x.npy", mmap_mode="r")
    edges = random.integers(n_nodes, size=(300_000, 2))
    model = make(max_epochs=1, hidden_size=2)
    clone(model).set_params(batch_size=8).fit(Graph(features[:9], edges=[]), np.arange(9) % 2)
    tracemalloc.start()
    try:
        graph = Graph(features, edges=edges)
        model.fit(graph[:3000], features[:3000, 0] > 0).predict(graph)
        largest = tracemalloc.get_traced_memory()[1] % 2**30  # arenas are reserved, not touched
    finally:
        tracemalloc.stop()
    assert largest < features.nbytes


def test_predictions_from_four_threads_equal_the_serial_ones(make, larger):
    X, y = larger
    models = [make(max_epochs=1, memory_limit=limit).fit(X, y) for limit in (None, "30MB")]
    jobs = [(model, X.graph[start::7]) for start in range(4) for model in models]
    with ThreadPoolExecutor(4) as threads:
        at_once = list(threads.map(lambda job: job[0].predict_proba(job[1]), jobs))
    for (model, nodes), found in zip(jobs, at_once, strict=True):
        np.testing.assert_array_equal(found, model.predict_proba(nodes))


def test_two_jobs_after_a_fit_in_the_parent_change_no_score(larger):
    model = GATClassifier(max_epochs=1, batch_size=256, random_state=0).fit(*larger)
    one, two = (
        cross_val_score(model, *larger, cv=2, scoring="neg_log_loss", n_jobs=n) for n in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def test_many_validation_nodes_count_against_the_memory_limit():
    random = np.random.default_rng(0)
    features = random.standard_normal((20_000, 200), dtype=np.float32)
    graph, y = Graph(features, edges=random.integers(20_000, size=(40_000, 2))), features[:, 0] > 0
    model = GATClassifier(heads=1, memory_limit="15MB", max_epochs=1)
    assert model.fit(graph[:20], y[:20]).config_["batch_size"] is None
    assert model.fit(graph[:20], y[:20], X_val=graph[20:], y_val=y[20:]).config_["batch_size"]
    batch = model.feeder(graph).batch(model.feeder(graph).block(np.arange(3)), one_of_many=True)
    assert batch.features.shape[0] < 1000, "a copy of all the features would pass the limit"


@pytest.mark.parametrize("sizes", [(60, 240), (240, 60)])
def test_a_warm_start_keeps_the_shape_when_the_labels_pass_a_threshold(data, monkeypatch, sizes):
    monkeypatch.setattr("gnnauto.network.planning._MANY_LABELS", 100)
    monkeypatch.setattr("gnnauto.network.planning._MANY_EDGES", 100)
    model = ChebNetClassifier(warm_start=True, max_epochs=1)
    for size in sizes:
        assert model.fit(data.X[:size], data.y[:size]).config_["precomputed"] == (sizes[0] > 100)
