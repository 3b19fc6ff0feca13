import pickle
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnauto.graph import Graph
from gnnauto.graph.edge_features import MAX_CATEGORIES

NODES = st.integers(0, 4)
ROWS = st.tuples(
    NODES,
    NODES,
    st.sampled_from([0, 0.1, 3]),
    st.sampled_from([np.nan, -1.5, 0.0, 7.0]),
    st.sampled_from(["card", "wire", None]),
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=1, max_size=20), st.booleans())
def test_each_entry_has_the_mean_of_its_edges(rows, directed):
    table = pd.DataFrame(rows, columns=["from", "to", "weight", "amount", "kind"])
    graph = Graph(
        edges=table[["from", "to"]],
        weights=table["weight"],
        edge_features=table[["kind", "amount"]],
        ids=range(5),
        directed=directed,
    )
    expected = {}
    for source, target, weight, amount, kind in rows:
        if source != target and weight:
            for way in [(source, target)] + [(target, source)] * (not directed):
                values = {
                    "amount": amount,
                    "kind=card": kind == "card",
                    "kind=wire": kind == "wire",
                }
                expected.setdefault(way, []).append(values)
    entries = graph.incoming.tocoo()
    assert entries.nnz == len(expected) == len(graph.edge_features)
    for source, target, row in zip(entries.col, entries.row, graph.edge_features, strict=True):
        means = pd.DataFrame(expected[source, target]).mean()
        np.testing.assert_allclose(row, means[graph.edge_feature_names], rtol=1e-6)
        assert not means.drop(graph.edge_feature_names).any()


def test_columns_of_every_type():
    frame = pd.DataFrame(
        {
            "flag": [True, None],
            "count": pd.array([None, 4], "Int64"),
            "day": pd.to_datetime(["1970-01-03 12:00", None]),
            "written_day": [None, "1970-02-01"],
            "wait": pd.to_timedelta(["1min", "2s"]),
            "price": ["1.5", "2"],
            "code": pd.Categorical([7, 8], [9, 8, 7]),
            "blank": [None, None],
        }
    )
    graph = Graph(edges=[(1, 0), (0, 1)], edge_features=frame, directed=True)
    assert graph.edge_feature_names == [*frame.columns[:6], "code=7", "code=8"]
    expected = [[1, np.nan, 2.5, np.nan, 60, 1.5, 1, 0], [np.nan, 4, np.nan, 31, 2, 2, 0, 1]]
    np.testing.assert_array_equal(graph.edge_features, expected)
    assert repr(graph) == "Graph(2 nodes, 2 directed edges, 0 features, 8 edge features)"


def test_only_the_commonest_categories_get_columns():
    kinds = [f"rare {number}" for number in range(500)] + ["usual"] * 2
    graph = Graph(edges=[(0, n + 1) for n in range(502)], edge_features=pd.Series(kinds, name="k"))
    assert graph.edge_features.shape == (1004, MAX_CATEGORIES)
    assert "k=usual" in graph.edge_feature_names


def test_they_are_private_read_only_and_travel_with_the_graph():
    values = np.array([1, 2], np.float32)
    graph, other = (Graph(edges=[(0, 1), (1, 2)], edge_features=v) for v in (values, values + 1))
    values[:] = 0
    for twin in (graph, graph.with_features(np.eye(3)), pickle.loads(pickle.dumps(graph))):
        assert twin.edge_features.tolist() == [[1], [1], [2], [2]]
        assert not twin.edge_features.flags.writeable
        assert twin.edge_features_key == graph.edge_features_key != other.edge_features_key
    assert graph.structure_key == other.structure_key


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2, 3], r"2 edges, but edge_features has shape \(3, 1\)"),
        (np.ones((2, 2, 2)), "one row for each edge"),
        (["card", "wire"], "Pass a DataFrame"),
        ([1, np.inf], "inf at row 1, column 0"),
        ([1j, 2], "complex"),
        (pd.DataFrame({"big": [1e300, 0]}), "column 'big'"),
        (pd.DataFrame({"record": [{"a": 1}, {"a": 2}]}), "'record' holds records"),
        (pd.DataFrame([[1, 2]] * 2, columns=["a", "a"]), "distinct names"),
    ],
)
def test_unusable_edge_features(values, message):
    with pytest.raises(ValueError, match=message):
        Graph(edges=[(0, 1), (1, 2)], edge_features=values)


def test_a_matrix_has_no_order_of_edges():
    with pytest.raises(ValueError, match="goes with edges="):
        Graph(adjacency=np.ones((2, 2)), edge_features=[1, 2])


def test_from_networkx_reads_the_named_attributes():
    g = nx.DiGraph([(1, 0, {"bond": "single", "at": [1, 2], "label": 1}), (0, 1, {"at": [3, 4]})])
    graph = Graph.from_networkx(g, edge_features=["bond", "at"])
    assert graph.edge_feature_names == ["at_0", "at_1", "bond=single"]
    assert graph.edge_features.tolist() == [[3, 4, 0], [1, 2, 1]]
    with pytest.raises(ValueError, match="No edge has the attribute 'order'"):
        Graph.from_networkx(g, edge_features=["order"])


@pytest.mark.parametrize(("back", "directed"), [(5, False), (6, True)])
def test_from_pyg_is_undirected_only_if_the_attributes_agree(back, directed):
    data = SimpleNamespace(
        edge_index=np.array([[0, 0, 1, 2], [1, 2, 0, 0]]),
        edge_attr=np.array([5, 9, back, 9]),
        num_nodes=3,
    )
    graph = Graph.from_pyg(data)
    assert graph.directed == directed
    assert graph.edge_features.ravel().tolist() == [back, 9, 5, 9]
