import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gnnauto.graph import Graph

WEIGHTS = np.array([[0, 1, 0, 0], [0, 0, 2, 0], [0, 0, 0, 3], [4, 5, 0, 0]])
orders = st.permutations(range(4))


def by_label(graph):
    matrix = graph.incoming.toarray().T * graph.weight_scale
    return pd.DataFrame(matrix, graph.ids, graph.ids)


@settings(max_examples=40)
@given(st.sampled_from([list("abcd"), [10, 7, 3, 5]]), orders, orders, orders, orders)
def test_the_order_of_labelled_rows_changes_nothing(names, rows, columns, nodes, ids):
    matrix = pd.DataFrame(WEIGHTS, names, names).iloc[rows, columns]
    features = pd.DataFrame({"x": [0, 1, 2, 3]}, names).iloc[nodes]
    wanted = [names[at] for at in ids]
    for options in ({"features": features}, {"features": features, "ids": wanted}, {}):
        graph = Graph(adjacency=matrix, directed=True, **options)
        assert_allclose(by_label(graph).loc[names, names], WEIGHTS, 1e-6)
        assert graph.ids.tolist() == options.get("ids", graph.ids.tolist())
        assert graph.with_features(features).features.loc[names, "x"].tolist() == [0, 1, 2, 3]
        if options:
            assert graph.features.loc[names, "x"].tolist() == [0, 1, 2, 3]


def test_a_matrix_from_networkx_or_from_a_file_goes_by_its_labels():
    g = nx.DiGraph([(2, 0), (0, 1)])
    matrix = nx.to_pandas_adjacency(g)
    for labelled in (matrix, matrix.rename(columns=str)):
        graph = Graph(np.eye(3), adjacency=labelled, directed=True)
        assert np.argwhere(by_label(graph).to_numpy()).tolist() == [[0, 1], [2, 0]]
    for header in (list("cab"), list("201")):
        header_only = pd.DataFrame(matrix.to_numpy(), columns=header)
        graph = Graph(adjacency=header_only, directed=True)
        assert graph.ids.tolist() == header
        assert_allclose(by_label(graph), matrix)


def test_rows_with_no_labels_or_with_other_labels_go_by_position():
    for index in (None, list("wxyz"), [0, 2, 3, 9]):
        for ids in (list("abcd"), [3, 1, 0, 2]):
            options = {"adjacency": pd.DataFrame(WEIGHTS) if "a" in ids else WEIGHTS, "ids": ids}
            graph = Graph(pd.DataFrame({"x": [0, 1, 2, 3]}, index), directed=True, **options)
            assert graph.features.loc[ids, "x"].tolist() == [0, 1, 2, 3]
            assert_allclose(by_label(graph), WEIGHTS, 1e-6)


def test_columns_of_one_shuffled_table_stay_together():
    nodes = pd.DataFrame({"id": [2, 0, 1], "x": [20, 0, 10]}).iloc[[1, 2, 0]]
    for ids in (nodes["id"], nodes["id"].iloc[::-1]):
        graph = Graph(nodes[["x"]], ids=ids, edges=[])
        assert graph.features["x"].to_dict() == {0: 0, 1: 10, 2: 20}
    edges = pd.DataFrame({"a": [0, 1], "b": [1, 2], "w": [1.0, 4.0]}, ["first", "second"])
    column = edges["w"].iloc[::-1]
    graph = Graph(edges=edges[["a", "b"]], weights=column, edge_features=column, directed=True)
    assert graph.incoming.data.tolist() == [0.25, 1]
    assert graph.edge_features.ravel().tolist() == [1, 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"adjacency": pd.DataFrame(WEIGHTS, list("abcd"), list("abcd")), "ids": list("abce")},
            r"adjacency's rows.*lacking 'e'; unknown 'd'",
        ),
        ({"adjacency": pd.DataFrame(WEIGHTS, list("abcd"), list("wxyz"))}, "adjacency's columns"),
        ({"adjacency": pd.DataFrame(WEIGHTS), "ids": [3, 1, 0, 2]}, r"adjacency.to_numpy\(\)"),
        (
            {"features": pd.DataFrame({"x": 1}, list("bax")), "ids": list("abc"), "edges": []},
            "some of the ids in other places",
        ),
        (
            {"features": pd.DataFrame({"x": 1}, [2, 0, 1]), "ids": range(3), "edges": []},
            "left over from shuffling",
        ),
        (
            {"edges": pd.DataFrame([[0, 1], [1, 2]], [1, 0]), "weights": pd.Series([1, 2])},
            "weights and edges have the same row numbers",
        ),
    ],
)
def test_labels_that_disagree_or_leave_doubt_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Graph(**options)
