import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_val_score, train_test_split

from gnnauto.graph import Graph, Graphs, Nodes, as_examples, as_nodes


def path(n, features="array", **options):
    if isinstance(features, str):
        features = np.full((n, 2), n)
    return Graph(features, edges=[(i, i + 1) for i in range(n - 1)], ids=range(n), **options)


@pytest.fixture(scope="module")
def mixed():
    both_ways = [(0, 1), (1, 0), (1, 2)]
    return [
        path(3, None),
        path(1, None),
        path(4, None, weights=[1e6, 5, 7]),
        Graph(edges=both_ways, directed=True),
        Graph(edges=both_ways, weights=[1, 2, 4], directed=True),
        Graph(adjacency=[[0, 3, 1], [3, 0, 0], [1, 0, 0]], directed=True),
        Graph(edges=[], ids=["a", "b"]),
    ]


@pytest.mark.parametrize("matrix", ["incoming", "undirected"])
def test_each_member_keeps_its_own_matrix(mixed, matrix):
    union = Graphs(mixed).graph
    expected = sp.block_diag([getattr(member, matrix) for member in mixed])
    np.testing.assert_array_equal(getattr(union, matrix).toarray(), expected.toarray())
    assert union.offsets.tolist() == [0, 3, 4, 8, 11, 14, 17, 19]
    assert union.without_direction().member_scales.tolist() == [1, 1, 1e6, 1, 4, 3, 1]
    assert union.ids.tolist() == list(range(19))
    assert mixed[0].offsets is None


def test_the_key_tells_apart_unions_with_one_matrix():
    one, two = (Graph(edges=[], ids=range(n)) for n in (1, 2))
    edges = [(0, 1), (1, 0), (1, 2)]
    lists = [
        [one, two],
        [two, one],
        [one, one, one],
        [Graph(edges=edges, directed=True)],
        [Graph(edges=edges, weights=[1, 1, 1], directed=True)],
        [Graph(edges=edges, weights=[2, 2, 2], directed=True)],
    ]
    graphs = [Graphs(members).graph for members in lists] + [Graph(edges=[], ids=range(3))]
    assert len({graph.structure_key for graph in graphs}) == len(graphs)


def test_features_of_any_container_are_stacked():
    rows = np.array([[0, 1], [2, 0], [0, 0], [4, 5.0]])
    for second in (rows[2:], sp.csr_array(rows[2:])):
        union = Graphs([path(2, rows[:2]), path(2, second)]).graph
        np.testing.assert_array_equal(np.asarray(union.nodes()), rows)
    first = pd.DataFrame({"atom": ["C", "N"], "charge": [0.5, 1]})
    second = pd.DataFrame({"charge": [2.0], "atom": ["O"]})
    union = Graphs([path(2, first), path(1, second)]).graph
    assert union.features.to_dict("list") == {"atom": list("CNO"), "charge": [0.5, 1, 2]}


def test_edge_features_are_joined_by_name_and_graphs_without_edges_need_none():
    first = pd.DataFrame({"bond": ["1", "2"], "length": [1.5, 2.5]})
    second = pd.DataFrame({"length": [None], "bond": ["ar"]})
    members = [path(1), path(3, edge_features=first), path(2, edge_features=second)]
    union = Graphs(members).graph
    assert union.edge_feature_names == ["length", "bond=1", "bond=2", "bond=ar"]
    expected = np.repeat([[1.5, 1, 0, 0], [2.5, 0, 1, 0], [np.nan, 0, 0, 1]], 2, axis=0)
    np.testing.assert_array_equal(union.edge_features, expected)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([path(2), path(2), path(2, np.ones((2, 3)))], "Graph 2 has 3 features, but graph 0 has 2"),
        ([path(2), path(2, None)], "Graph 1 has 0 features"),
        ([path(1, pd.DataFrame({"a": [1]})), path(1, pd.DataFrame({"b": [1]}))], "Graph 1 .* 'b'"),
        ([path(2, edge_features=[1]), path(2)], "Graph 1 has edges but no edge features"),
        ([path(2, edge_features=[1]), path(2, edge_features=[[1, 2]])], "Graph 1 .* 0, 1"),
        ([path(2, edge_features=pd.Series(v)) for v in ([1], ["x"])], "In graph 1: .* 'x'"),
        ([path(2), path(2).with_features(np.ones((2, 2)), lineage=["PCA"])], "Graph 1 .*PCA"),
        ([np.ones(2), path(2)], "Item 0 .* ndarray"),
        ([path(2).nodes()], "Item 0 .* Nodes"),
        ([], "empty"),
    ],
)
def test_a_member_that_does_not_fit_is_named(members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        as_examples(members)


@pytest.mark.parametrize(
    "container", [list, tuple, lambda items: np.array(items, object), pd.Series, Graphs]
)
def test_scikit_learn_splits_any_sequence_of_graphs(container):
    class BySize(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            graphs = as_examples(X)
            return np.diff(graphs.graph.offsets)[graphs.positions] % 2

    sizes = np.arange(1, 13)
    X = container([path(n) for n in sizes.tolist()])
    assert as_nodes(X) is None
    part, _, part_sizes, _ = train_test_split(X, sizes, random_state=0)
    assert [graph.n_nodes for graph in as_examples(part).members] == part_sizes.tolist()
    assert cross_val_score(BySize(), X, sizes % 2, cv=2).tolist() == [1, 1]


def test_other_kinds_of_x():
    assert isinstance(as_examples(path(2)), Nodes)
    for table in ([[1, 2]], np.ones((2, 2), object), pd.DataFrame({"a": [1]}), pd.Series(["a"])):
        assert as_examples(table) is None


def test_slices_share_the_union_and_pickle_without_it():
    members = [path(n) for n in (300, 400, 500)]
    graphs = Graphs(members)
    part = graphs[[2, 0, 2], ...][1:]
    assert part.graph is graphs.graph
    assert (part.shape, part.members) == ((2, 2), [members[0], members[2]])
    stored = pickle.dumps(part)
    assert len(stored) < 1.05 * len(pickle.dumps(members))
    again = pickle.loads(stored)
    assert again.positions.tolist() == [0, 2]
    assert again.graph.structure_key == graphs.graph.structure_key


def test_slices_that_are_pickled_together_still_share_one_union():
    whole = Graphs([Graph([[float(n)]], edges=[]) for n in range(5)])
    first, second, third = pickle.loads(pickle.dumps([whole[3:], whole, whole[::-1][:2]]))
    assert first.graph is second.graph is third.graph
    assert third.positions.tolist() == [4, 3]
