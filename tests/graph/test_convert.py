from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gnnauto.graph import Graph


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_edges_equal_its_own_matrix(kind):
    g = kind()
    g.add_node("alone")
    g.add_weighted_edges_from([((0, 1), "b", 2), ((0, 1), "b", 3), ("b", 7, 4)])
    g.add_edge(7, (0, 1))
    graph = Graph.from_networkx(g)
    assert graph.ids.tolist() == list(g)
    assert_allclose(graph.incoming.toarray().T * graph.weight_scale, nx.to_numpy_array(g), 1e-6)
    assert not Graph.from_networkx(g, weight=None).weighted


def test_only_named_attributes_become_features():
    g = nx.path_graph(2)
    g.nodes[0].update(label=0, age=30, vector=[1, 2])
    g.nodes[1].update(label=1, vector=np.array([3, 4]))
    assert Graph.from_networkx(g).features is None
    features = Graph.from_networkx(g, features=["vector", "age"]).features
    assert features.columns.tolist() == ["vector_0", "vector_1", "age"]
    assert_array_equal(features, [[1, 2, 30], [3, 4, np.nan]])
    with pytest.raises(ValueError, match=r"No node has the attribute 'agee'.*'age'"):
        Graph.from_networkx(g, features=["agee"])


def test_pyg_keeps_its_direction_and_leaves_its_labels():
    data = SimpleNamespace(x=np.eye(3), y=np.arange(3), num_nodes=3)
    data.edge_index = np.array([[0], [1]])
    graph = Graph.from_pyg(data)
    assert_array_equal(graph.features, np.eye(3))
    assert_array_equal(np.argwhere(graph.incoming.toarray()), [[1, 0]])
    data.edge_index, data.edge_weight = np.array([[0, 1], [1, 0]]), np.array([3.0, 3.0])
    graph = Graph.from_pyg(data)
    assert (graph.directed, graph.n_edges, graph.weight_scale) == (False, 1, 3)
    with pytest.raises(TypeError, match="edge_index"):
        Graph.from_pyg([data])


def test_parallel_edges_add_up_whatever_the_other_edges_hold():
    g = nx.MultiGraph([(0, 1), (0, 1), (1, 2)])
    for _ in range(2):
        graph = Graph.from_networkx(g)
        assert_allclose(graph.incoming.toarray() * graph.weight_scale, nx.to_numpy_array(g), 1e-6)
        g.add_edge(3, 4, weight=1)


def test_an_attribute_may_be_a_list_of_tags():
    g = nx.path_graph(2)
    nx.set_node_attributes(g, {0: ["a", "b"], 1: ["b"]}, "tags")
    assert Graph.from_networkx(g, ["tags"]).features["tags"].tolist() == [["a", "b"], ["b"]]


class Tensor:
    """The part of a dense PyTorch tensor that the converter uses."""

    def __init__(self, values, dtype="torch.float32"):
        self.array, self.dtype, self.shape = np.array(values), dtype, np.shape(values)

    def detach(self):
        return self

    cpu = detach

    def float(self):
        return Tensor(self.array)

    def numpy(self):
        if self.dtype == "torch.bfloat16":
            raise TypeError("Got unsupported ScalarType BFloat16")
        return self.array


def test_pyg_weights_narrow_floats_and_transposed_matrices():
    x, weights = Tensor(np.eye(3), "torch.bfloat16"), Tensor([1.0, 4.0])
    sources, targets = Tensor([0, 1]), Tensor([1, 2])
    entries = SimpleNamespace(indices=lambda: Tensor([[1, 2], [0, 1]]), values=lambda: weights)
    sparse = Tensor([])
    sparse.layout = "torch.sparse_csr"
    sparse.to_sparse_coo = lambda: SimpleNamespace(coalesce=lambda: entries)
    for edges in (
        {"edge_index": Tensor([[0, 1], [1, 2]]), "weight": weights},
        {"adj_t": SimpleNamespace(coo=lambda: (targets, sources, weights))},
        {"adj_t": sparse},
    ):
        graph = Graph.from_pyg(SimpleNamespace(x=x, num_nodes=3, **edges))
        assert_array_equal(graph.features, np.eye(3))
        assert_array_equal(graph.incoming.toarray().T, [[0, 0.25, 0], [0, 0, 1], [0, 0, 0]])
