import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gnnauto.graph import Graph

N = 6
weighted_edges = st.lists(
    st.tuples(st.integers(0, N - 1), st.integers(0, N - 1), st.sampled_from([0, 0.5, 1, 7])),
    max_size=30,
)


def by_hand(triples, weighted, directed):
    heard = np.zeros((N, N))
    for source, target, weight in triples:
        if source != target:
            for i, j in [(target, source)] + [(source, target)] * (not directed):
                heard[i, j] = heard[i, j] + weight if weighted else 1
    return heard


@given(weighted_edges, st.booleans(), st.booleans())
def test_edges_merge_as_by_hand(triples, weighted, directed):
    weights = [weight for *_, weight in triples] if weighted else None
    pairs = [triple[:2] for triple in triples]
    graph = Graph(edges=pairs, weights=weights, ids=range(N), directed=directed)
    for matrix, scale, one_way in [
        (graph.incoming, graph.weight_scale, directed),
        (graph.undirected, graph.without_direction().weight_scale, False),
    ]:
        expected = by_hand(triples, weighted, one_way)
        assert_allclose(matrix.toarray() * scale, expected, rtol=1e-6)
        assert matrix.nnz == np.count_nonzero(expected)
        assert_array_equal(matrix.indices, np.nonzero(expected)[1])
        assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == ("f4", "i4", "i4")
    assert graph.n_edges == graph.incoming.nnz / (1 if directed else 2)


def test_large_edge_lists_equal_scipy():
    edges = np.random.default_rng(0).integers(1000, size=(150_000, 2))
    expected = np.zeros((1000, 1000), bool)
    expected[edges[:, 0], edges[:, 1]] = expected[edges[:, 1], edges[:, 0]] = True
    np.fill_diagonal(expected, False)
    assert_array_equal(Graph(edges=edges).incoming.toarray(), expected)


@pytest.mark.parametrize(
    "form",
    [
        {"edges": [(0, 1)]},
        {"edges": np.array([[0, 1]], np.uint8)},
        {"edges": np.array([[0.0, 1.0]])},
        {"edges": pd.DataFrame({"a": [0], "b": ["1"]})},
        {"edges": {(0, 1)}},
        {"adjacency": [[0, 1], [0, 0]]},
        {"adjacency": np.array([[0, 1], [0, 0]], np.float16)},
        {"adjacency": sp.csc_matrix([[False, True], [False, False]])},
        {"adjacency": sp.lil_array(np.array([[0, 3], [0, 0]]))},
    ],
)
def test_only_the_target_hears_in_every_form(form):
    graph = Graph(np.eye(2), directed=True, **form)
    assert_array_equal(graph.incoming.toarray(), [[0, 0], [1, 0]])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("adjacency", "expected"),
    [
        ([[9, 2, 0], [2, 0, 5], [0, 5, 0]], [2, 5]),
        ([[0, 2, 0], [1, 0, 5], [0, 0, 0]], [3, 5]),
        ([[0, 1, 0], [1, 0, 1], [0, 0, 0]], [1, 1]),
        (sp.coo_array((np.int8([100, 100, 5]), ([0, 0, 1], [1, 1, 2])), (3, 3)), [200, 5]),
    ],
)
def test_undirected_weights_of_an_adjacency(adjacency, expected, directed):
    graph = Graph(adjacency=adjacency, directed=directed)
    weights = graph.undirected.toarray() * graph.without_direction().weight_scale
    assert_allclose(np.diag(weights, 1), expected, rtol=1e-6)
    assert_array_equal(weights, weights.T)


@pytest.mark.parametrize("scale", [1e-300, 1e300, 5e307])
def test_the_scale_of_weights_does_not_matter(scale):
    edges, weights = [(0, 1), (1, 0), (1, 2)], np.array([3.0, 3.0, 1.5])
    assert_allclose(Graph(edges=edges, weights=weights * scale).incoming.data, [1, 1, 0.25, 0.25])


def test_a_tiny_weight_is_still_an_edge():
    assert Graph(edges=[(0, 1), (1, 2)], weights=[1e300, 1e-300]).n_edges == 2


def test_later_changes_cannot_reach_the_graph():
    array, ids = np.ones((2, 1), np.float32), np.array([5, 6])
    matrix, frame = sp.csr_array(array), pd.DataFrame({"x": [1.0, 1.0]})
    graphs = [Graph(features, edges=[(5, 6)], ids=ids) for features in (array, matrix, frame)]
    array[:], ids[:], matrix.data[:], frame.iloc[0, 0] = 7, 7, 7, 7
    handed_out = graphs[2].features
    handed_out.iloc[0, 0] = 7
    for graph in graphs:
        assert_array_equal(graph.nodes(), [[1], [1]])
        assert graph.ids.tolist() == [5, 6]
    for graph in (graphs[0], pickle.loads(pickle.dumps(graphs[0], protocol=4))):
        for held in (graph.features, graph.ids, graph.incoming.data, graph.incoming.indices):
            assert not held.flags.writeable
    assert copy.deepcopy(graphs[0]).features is graphs[0].features


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": [[1, 2], [3, np.nan]]}, "NaN at row 1, column 1"),
        ({"features": sp.csr_array([[0, np.inf], [0, 0]])}, "infinity at row 0, column 1"),
        ({"features": [[1e39], [0]]}, "too large for float32"),
        ({"features": sp.coo_array([[1e39], [0]])}, "too large for float32"),
        ({"features": [1, 2]}, "reshape"),
        ({"features": [["a"], ["b"]]}, "Pass a DataFrame"),
        ({"features": [[1j], [0]]}, "complex"),
        ({"features": pd.DataFrame({"x": [1, np.inf]})}, "'x' holds infinity"),
        ({"features": pd.DataFrame([[1, 2]] * 2, columns=["x", "x"])}, "'x' repeat"),
        ({"features": np.eye(3), "ids": [0, 1]}, "3 rows, but there are 2"),
        ({"ids": [0, 1, 1, 0]}, "2 are repeated: 1, 0"),
        ({"ids": [0, 1, None]}, "missing"),
        ({"ids": [0, 1], "edges": [(0, 7), (8, 7), (0, 1)]}, "In 2 of the 3 edges.*unknown: 8, 7"),
        ({"ids": range(2), "edges": [(0, -1), (0, 2**32)]}, "In 2 of the 2 edges"),
        ({"edges": np.zeros((2, 3), int)}, "Transpose"),
        ({"edges": [(0, 1, 2.5)]}, "weights="),
        ({"edges": []}, "at least one node"),
        ({"weights": [-1]}, "negative"),
        ({"weights": [np.nan]}, "NaN"),
        ({"weights": [1, 2]}, r"1 edges, but the weights have shape \(2,\)"),
        ({"adjacency": np.eye(2)}, "exactly one"),
        ({"edges": None}, "exactly one"),
        ({"edges": None, "adjacency": np.ones((2, 3))}, "square"),
        ({"edges": None, "adjacency": [[0, -1], [0, 0]]}, "negative"),
        ({"edges": None, "adjacency": np.eye(3), "features": np.eye(2)}, "3 rows.*2 nodes"),
        ({"edges": None, "adjacency": np.eye(2), "weights": [1]}, "goes with edges"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph(**{"edges": [(0, 1)], **arguments})


KEYS = """
import pandas as pd
from gnnauto.graph import Graph
graph = Graph(pd.DataFrame({"x": ["a", 2]}, index=["u", (1, "v")]), edges=[("u", (1, "v"))])
keys = graph.structure_key + graph.features_key + graph.ids_key
"""


def test_keys_are_equal_across_processes():
    here = {}
    exec(KEYS, here)
    there = subprocess.check_output([sys.executable, "-c", KEYS + "print(keys)"], text=True)
    assert there.strip() == here["keys"]


def test_each_key_follows_its_own_content():
    base = {"features": np.eye(3), "edges": [(0, 1), (1, 2)], "ids": [0, 1, 2]}

    def changed(**changes):
        a, b = Graph(**base), Graph(**{**base, **changes})
        names = ("structure", "features", "ids")
        return [name for name in names if getattr(a, f"{name}_key") != getattr(b, f"{name}_key")]

    assert changed(edges=[(2, 1), (0, 1), (1, 0)]) == []
    assert changed(directed=True) == changed(weights=[1, 2]) == ["structure"]
    assert changed(features=2 * np.eye(3)) == ["features"]
    assert changed(ids=["0", "1", "2"]) == ["ids"]


def test_other_features_share_the_structure():
    graph = Graph(np.eye(2), edges=[(0, 1)], weights=[2])
    other = graph.with_features(np.ones((2, 5)), lineage=["step"])
    assert other.incoming is graph.incoming
    assert (graph.lineage, other.lineage) == ((), ("step",))
    assert repr(other) == "Graph(2 nodes, 1 weighted undirected edge, 5 features)"
