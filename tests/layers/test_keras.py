"""The layers in a user's own Keras model."""

from itertools import permutations

import keras
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf

from gnnauto import GATClassifier, Graph
from gnnauto.datasets import make_fraud_rings
from gnnauto.graph import Graphs
from gnnauto.layers import ChebConv, GATConv, GCNConv, GraphDataset, Readout, SAGEConv, SelectNodes

LAYERS = {
    "gat": lambda units, **options: GATConv(units, 2, "mean", 0.2, value_dropout=0.1, **options),
    "cheb": lambda units, **options: ChebConv(units, 2, laplacian="rw", **options),
}


def pairs(n_pairs=60):
    """Each even node's class is the sign of its partner's feature."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], n_pairs)
    features = np.zeros((2 * n_pairs, 2))
    features[1::2] = np.c_[signs, -signs]
    graph = Graph(features, edges=np.arange(2 * n_pairs).reshape(-1, 2))
    return graph.nodes()[::2], (signs > 0).astype(int)


def build(family, X, **options):
    first = LAYERS[family](8, activation="elu", kernel_regularizer=keras.regularizers.L2(1e-4))
    features, edges = GraphDataset(X, layer=first).inputs()
    logits = keras.layers.Dense(2)(first([features, edges]))
    model = keras.Model((features, edges), SelectNodes()([logits, edges]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.1), loss, metrics=["accuracy"], **options)
    return model, first


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("family", LAYERS)
def test_stock_fit_predict_save_and_load(family, jit_compile, tmp_path):
    X, y = pairs()
    model, layer = build(family, X, jit_compile=jit_compile)
    model.fit(GraphDataset(X[:40], y[:40], layer=layer), epochs=10, verbose=0)
    held_out = GraphDataset(X[40:], y[40:], layer=layer)
    logits = model.predict(held_out, verbose=0)
    assert logits.argmax(axis=1).tolist() == y[40:].tolist()
    assert len(model.losses) == (2 if family == "gat" else 1)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(held_out[0][0]), logits, atol=1e-5)
    assert loaded.get_layer(layer.name).get_config() == layer.get_config()


@pytest.mark.parametrize("family", LAYERS)
def test_keras_runs_the_kernels_and_exports_the_portable_ops(family, tmp_path):
    X, _ = pairs()
    model, layer = build(family, X)
    data = GraphDataset(X, layer=layer)
    logits = model.predict(data, verbose=0)
    (traced,) = model.predict_function._list_all_concrete_functions()
    assert "PyFunc" in str(traced.graph.as_graph_def())
    model.export(tmp_path / "exported", verbose=False)
    assert b"PyFunc" not in (tmp_path / "exported" / "saved_model.pb").read_bytes()
    exported = tf.saved_model.load(tmp_path / "exported")
    np.testing.assert_allclose(exported.serve(data[0][0]), logits, atol=1e-5)


def test_dropout_acts_in_training_only_and_changes_each_call():
    graph = make_fraud_rings(random_state=0).graph
    layer, x = GATConv(4, 2, attention_dropout=0.5), np.ones((graph.n_nodes, 3), np.float32)
    inputs = [x, layer.prepare(graph)]
    np.testing.assert_array_equal(layer(inputs), layer(inputs))
    assert not np.allclose(layer(inputs, training=True), layer(inputs, training=True))


def heard_by(layer, graph):
    """Which nodes' outputs change with node 0's features."""
    x = np.random.default_rng(0).standard_normal((graph.n_nodes, 3)).astype(np.float32)
    edges = layer.prepare(graph)
    before = layer([x, edges])
    x[0] += 1
    return np.flatnonzero((layer([x, edges]) != before).numpy().any(axis=1)).tolist()


@pytest.mark.parametrize("units", [2, 5])
@pytest.mark.parametrize("terms", [1, 2, 3, 6])
def test_k_terms_reach_k_minus_one_hops(terms, units):
    path = Graph(edges=[(i, i + 1) for i in range(9)])
    assert heard_by(ChebConv(units, terms), path) == list(range(terms))


class PygData:
    def __init__(self, pair):
        self.x, self.edge_weight, self.num_nodes = None, None, 2
        self.edge_index = np.array(pair)[:, None]


@pytest.mark.parametrize(("pair", "expected"), [((0, 1), [0, 1]), ((1, 0), [0])])
def test_only_the_target_of_a_directed_edge_hears(pair, expected):
    matrix, network = np.zeros((2, 2)), nx.empty_graph(2, nx.DiGraph)
    matrix[pair] = 1
    network.add_edge(*pair)
    for graph in (
        Graph(edges=[pair], directed=True),
        Graph(adjacency=matrix, directed=True),
        Graph(adjacency=sp.coo_array(matrix), directed=True),
        Graph.from_networkx(network),
        Graph.from_pyg(PygData(pair)),
    ):
        assert heard_by(GATConv(4), graph) == expected


def test_misuse_is_named():
    graph, x = Graph(edges=[(0, 1), (1, 2)]), np.ones((3, 2), np.float32)
    kinds = [GATConv(2), ChebConv(2), GCNConv(2), SAGEConv(2), SAGEConv(2, aggregate="sum")]
    for layer, other in permutations(kinds, 2):
        with pytest.raises(ValueError, match="another kind of layer"):
            layer([x, other.prepare(graph)])
    with pytest.raises(ValueError, match=r"\[features, edges\]"):
        GATConv(2)(x)
    with pytest.raises(ValueError, match="3 nodes, got 2"):
        GATConv(2)([x[:2], GATConv(2).prepare(graph)])
    for layer in (GATConv(2), ChebConv(2)):
        layer([x, layer.prepare(graph)])
        with pytest.raises(ValueError, match="Expected 2 features"):
            layer([np.ones((3, 9), np.float32), layer.prepare(graph)])
    with pytest.raises(ValueError, match="merge"):
        GATConv(2, merge="sum")
    with pytest.raises(ValueError, match="below this graph's largest eigenvalue, 2"):
        ChebConv(2, lambda_max=1.5).prepare(graph)


def test_whole_graphs_with_edge_features_in_a_stock_model(tmp_path):
    random = np.random.default_rng(0)
    graphs = [
        Graph(random.random((3, 2)), edges=[(0, 1), (1, 2)], edge_features=random.random((2, 4)))
        for _ in range(6)
    ]
    conv = GATConv(4, 2)
    data = GraphDataset(graphs, np.arange(6.0), layer=conv)
    features, edges = data.inputs()
    pooled = Readout("attention")([conv([features, edges]), edges])
    model = keras.Model((features, edges), SelectNodes()([keras.layers.Dense(1)(pooled), edges]))
    model.compile("adam", "mse")
    losses = model.fit(data, epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(data, verbose=0), model.predict(data, verbose=0))


def test_an_estimators_keras_model_pools_graphs_with_edge_features(tmp_path):
    random = np.random.default_rng(0)
    graphs = Graphs(
        Graph(random.random((3, 2)), edges=[(0, 1), (1, 2)], edge_features=random.random(2))
        for _ in range(6)
    )
    fitted = GATClassifier(max_epochs=2).fit(graphs, [0, 1] * 3)
    fitted.model_.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    edges = model.prepare(graphs, fitted.edge_encoder_.transform(graphs.graph))
    logits = model([fitted.encoder_.transform(graphs.graph), edges])
    np.testing.assert_allclose(keras.ops.softmax(logits), fitted.predict_proba(graphs), atol=1e-6)
