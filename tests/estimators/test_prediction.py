"""What a fitted model's predictions do and do not depend on."""

import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import keras
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from gnnauto import ChebNetClassifier, GATClassifier, Graph
from gnnauto.datasets import make_fraud_rings

MODELS = [
    GATClassifier(),
    GATClassifier(n_layers=3, heads=3, hidden_size=5, output_heads=2, residual=True, norm="batch"),
    ChebNetClassifier(lambda_max="auto", laplacian="rw", norm="layer", linear_head=True),
    ChebNetClassifier(laplacian="none", K=2, residual=True, consistency=0.5),
    ChebNetClassifier(filter="interpolated", K=4),
]


@pytest.fixture(scope="module", params=range(len(MODELS)))
def fitted(request, data):
    return MODELS[request.param].set_params(max_epochs=40, random_state=0).fit(*data.train)


def test_it_learns_more_than_the_features_tell(fitted, data):
    assert fitted.score(*data.test) > np.mean(data.features[120:, :3].argmax(1) == data.y[120:])


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_renumbering_nodes_and_shuffling_edges_change_nothing(fitted, data, seed):
    shuffle = np.random.default_rng(seed).permutation
    nodes, edges = shuffle(len(data.y)), shuffle(len(data.edges))
    unit = 1 if fitted.config_.get("laplacian") == "none" else 7  # D − A has the weights' units
    other = Graph(
        data.features[nodes], ids=nodes, edges=data.edges[edges], weights=unit * data.weights[edges]
    )
    found = fitted.predict_proba(other.nodes(data.graph.ids))
    assert_allclose(found, fitted.predict_proba(data.graph), atol=1e-4)


def test_a_few_nodes_get_exactly_what_they_get_among_all(fitted, data):
    for method in (fitted.predict_proba, fitted.transform):
        for chosen in ([7], [200, 3, 200], []):
            assert_array_equal(method(data.X[chosen]), method(data.graph)[chosen])
    assert fitted.transform(data.X).shape[1] == len(fitted.get_feature_names_out())


def test_other_weights_or_features_are_not_answered_from_a_cache(fitted, data):
    before = fitted.predict_proba(data.graph)
    reweighted = Graph(data.features, edges=data.edges, weights=data.weights[::-1])
    for other in (reweighted, data.graph.with_features(-data.features)):
        assert np.abs(fitted.predict_proba(other) - before).max() > 0.01


def test_pickle_joblib_and_the_keras_model_give_the_same(fitted, data, tmp_path):
    expected = fitted.predict_proba(data.graph)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(data.graph), expected)
    joblib.dump(fitted, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model", "r").predict_proba(data.graph), expected)
    fitted.model_.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    logits = model([fitted.encoder_.transform(data.graph), model.prepare(data.graph)])
    assert_allclose(keras.ops.softmax(logits), expected, atol=1e-5)


def test_threads_get_the_serial_results(make, data):
    def work(seed):
        return make(random_state=seed).fit(*data.train).predict_proba(data.X[seed:])

    with ThreadPoolExecutor(4) as pool:
        for seed, found in enumerate(list(pool.map(work, range(4)))):
            assert_array_equal(found, work(seed))


def test_random_labels_score_at_chance(make, data):
    labels = np.random.default_rng(1).permutation(data.y)
    scores = cross_val_score(make(max_epochs=100, dropout=0.0), data.graph, labels, cv=4)
    assert abs(scores.mean() - 1 / 3) < 0.1


def test_sparse_and_dense_containers_give_the_same(make, data):
    words = np.random.default_rng(0).random((len(data.y), 100)) < 0.1
    graphs = [data.graph.with_features(each) for each in (words, sp.csr_array(words))]
    dense, sparse = (make().fit(g.nodes()[:60], data.y[:60]).predict_proba(g) for g in graphs)
    assert_array_equal(dense, sparse)


@pytest.mark.parametrize("scaling", ["auto", None, "row"])
@pytest.mark.parametrize("case", ["near a million", "zero row", "hub", "tiny"])
def test_probabilities_stay_finite(make, data, case, scaling):
    features, edges = data.features.copy(), data.edges
    if case == "near a million":
        features += 1e6
    elif case == "zero row":
        features[0] = 0
    elif case == "hub":
        features = np.resize(features, (10_001, 5))
        edges = np.c_[np.zeros(10_000, int), np.arange(1, 10_001)]
    else:
        features, edges = features[:3], [(0, 1)]
    graph = Graph(features, edges=edges)
    model = make(scaling=scaling).fit(graph.nodes([0, 1, 2]), ["a", "b", "c"])
    for other in (graph, Graph(features[:1], edges=[]), Graph(features[:2], edges=[(0, 1)])):
        assert_allclose(model.predict_proba(other).sum(axis=1), 1)


SCRIPT = """
import sys, numpy as np, gnnauto
from gnnauto.datasets import make_fraud_rings
data = make_fraud_rings(6000, random_state=0)
models = gnnauto.GATClassifier(norm="layer"), gnnauto.ChebNetClassifier(norm="batch")
assert "tensorflow" not in sys.modules or len(sys.argv) == 1
X, y = data.graph.nodes(data.train), data.y[data.train]
results = [m.set_params(max_epochs=3, random_state=5).fit(X, y).predict_proba(X) for m in models]
if len(sys.argv) > 1:
    np.save(sys.argv[1], results)
"""


def test_a_seed_fixes_the_result_in_any_process_at_any_thread_count(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["here"])
    data, here = make_fraud_rings(500, random_state=1), {}
    GATClassifier(max_epochs=2).fit(data.graph.nodes(data.train), data.y[data.train])
    exec(SCRIPT, here)
    for threads in ("1", "5"):
        path, limit = tmp_path / f"{threads}.npy", {"NUMBA_NUM_THREADS": threads}
        subprocess.run([sys.executable, "-c", SCRIPT, path], check=True, env=os.environ | limit)
        assert_array_equal(np.load(path), here["results"])


def test_global_random_state_is_left_alone(make, data):
    make().fit(*data.train)  # imports may draw
    before = random.getstate(), np.random.get_state()[1].copy(), np.random.get_state()[2]
    first, second = (make(random_state=None, hidden_size=3).fit(*data.train) for _ in range(2))
    assert not np.array_equal(*(each.weights_["0.layer.kernel"] for each in (first, second)))
    np.testing.assert_equal((random.getstate(), *np.random.get_state()[1:3]), before)
