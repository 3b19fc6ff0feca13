from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gnnauto.features import FeatureEncoder


def test_ids_stay_as_written(load, pairs):
    ids = ["007", "7", "NA", "null", "-3", "#tag", "1e5", str(2**53), str(2**53 + 1), "=1+1"]
    links = list(pairwise(ids))
    nodes = "id,label\n" + "".join(f"{one},x\n" for one in ids)
    graph = load(nodes, "".join(f"{a},{b}\n" for a, b in links), directed=True).graph
    assert graph.ids.tolist() == ids
    assert pairs(graph) == set(links)


def test_whole_numbers_match_across_tables(load, pairs):
    frame = pd.DataFrame({"key": [12, 5], "label": ["a", "b"]})
    assert pairs(load(frame, "12.0,5.0\n", directed=True).graph) == {(12, 5)}
    edges = pd.DataFrame([[12, 5.0]])
    assert pairs(load("k,label\n12.0,a\n5.0,b\n", edges, directed=True).graph) == {("12.0", "5.0")}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-1", "+1", "", "1.0"], [-1, 1, 1]),
        (["0", "NA", " ", "1"], [0, 1]),
        (["007", "7", "7", ""], ["007", "7", "7"]),
        (["NA", "EU", "None", "NaN"], ["NA", "EU", "None"]),
        (["spam", "Spam ", "spam", "ham"], ["spam", "spam", "spam", "ham"]),
        (["a", "A", "a", "A"], ["a", "A", "a", "A"]),
        (["TRUE", "false", "", "True"], [True, False, True]),
        (["0.5", "2", "", "3"], [0.5, 2.0, 3.0]),
    ],
)
def test_labels_in_a_file(load, cells, expected):
    nodes = "id,label\n" + "".join(f"n{row},{cell}\n" for row, cell in enumerate(cells))
    y = load(nodes, "n0,n1\n").y.tolist()
    assert [(label, type(label)) for label in y] == [(label, type(label)) for label in expected]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, None, 0], [1, 0]),
        (pd.array([1, None, 0], "Int64"), [1, 0]),
        (["a", " ", "b"], ["a", "b"]),
        (pd.Categorical([2, None, 1]), [2, 1]),
        ([True, None, False], [True, False]),
    ],
)
def test_blank_labels_in_a_frame(load, labels, expected):
    data = load(pd.DataFrame({"label": labels}, list("xyz")), pd.DataFrame([["x", "y"]]))
    assert repr(data.y.tolist()) == repr(expected)
    assert data.y.dtype == object or data.y.dtype == np.array(expected).dtype
    assert data.unlabelled.ids.tolist() == ["y"]


@pytest.mark.parametrize(
    "edges",
    [
        "a,b\n1,3\n",
        "to,from\n3,1\n",
        "id_2,id_1\n3,1\n",
        "user1,user2,calls\n1,3,2\n",
        "weight,a,b\n2,1,3\n",
        "n,dst_user,src_user\n2,3,1\n",
        ",a,b\n2,1,3\n",
        "a,when,b\n1,2024-01-01,3\n",
        ":END_ID,:START_ID,:TYPE\n3,1,KNOWS\n",
        "end node,start node\n3,1\n",
        "source,target,end,start\n1,3,2,2\n",
        "a,b,from_date,to_date\n1,3,2024-01-01,2024-02-01\n",
        "node,node\n1,3\n",
        '"from" "to"\n"2" 1 3\n',
        "1.000000000000000000e+00 3.000000000000000000e+00\n",
        pd.DataFrame({"km": [2.5]}, pd.MultiIndex.from_tuples([(1, 3, 2)], names=[*"uv", "key"])),
        pd.DataFrame({"w": [2.5]}, pd.MultiIndex.from_tuples([(1, 3)])),
        pd.DataFrame({"b": [3]}, pd.Index([1], name="a")),
        pd.DataFrame({"a": [1], "b": [3]}, pd.Index([2], name="edge")),
    ],
)
def test_the_ends_are_found_and_ordered(load, pairs, edges):
    assert pairs(load("id,label\n1,a\n2,b\n3,a\n", edges, directed=True).graph) == {("1", "3")}


def test_doubt_lists_the_candidates_and_the_option(load, pairs):
    nodes = "id,rank,label\n1,3,a\n2,1,b\n3,2,a\n"
    with pytest.raises(ValueError, match=r"'id', 'rank'. Set id_column"):
        load(nodes, "1,2\n2,3\n")
    with pytest.raises(ValueError, match=r"Set edge_columns.*'a', 'b', 'c'"):
        load(nodes, "a,b,c\n1,2,3\n", id_column="id")
    with pytest.raises(ValueError, match=r"No column.*'x', 'y'.*id_column"):
        load(nodes, "a,b\nx,y\n")
    data = load(nodes, "a,b,c\n1,2,3\n", id_column=1, edge_columns=("c", 0), directed=True)
    assert (data.graph.ids.tolist(), pairs(data.graph)) == (["3", "1", "2"], {("3", "1")})


def test_a_frame_index_is_the_id_only_when_no_column_is(load):
    frame = pd.DataFrame({"user": [2, 0, 1], "x": [0.5, 0.1, 0.2], "label": list("aba")})
    edges = pd.DataFrame({"a": [0, 1], "b": [1, 2]})
    for nodes in (frame, frame.set_index("user"), frame.to_csv()):
        assert list(map(int, load(nodes, edges).graph.ids)) == [2, 0, 1]
    data = load(frame.drop(columns="user"), edges)
    assert (data.graph.ids.tolist(), list(data.graph.features)) == ([0, 1, 2], ["x"])
    assert list(frame) == ["user", "x", "label"]
    with pytest.raises(ValueError, match="No column"):
        load(frame.assign(user_id=[50, 60, 70]).drop(columns="user"), edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "lable"}, "no column 'lable'.*'label'"),
        ({"target": 9}, "no column 9"),
        ({"target": "empty"}, "blank for every node"),
        ({"feature_columns": ["x", "label"]}, "cannot also be"),
        ({"id_column": "label"}, "cannot also be"),
        ({"edge_columns": "ab"}, "pair"),
        ({"edge_columns": ("a", "a")}, "different columns"),
        ({"weight_column": "w"}, "'w' are blank or not numbers: 'high'"),
    ],
)
def test_wrong_options_are_named(load, options, message):
    with pytest.raises(ValueError, match=message):
        load("id,x,empty,label\np,1,,u\nq,2,,v\n", "a,b,w\np,q,high\n", **options)


def test_a_leak_is_refused_unless_left_out(load):
    y = np.arange(60) % 3
    frame = pd.DataFrame({"x": np.arange(60) / 7, "code": y + 5, "label": np.array(list("abc"))[y]})
    edges = pd.DataFrame([[40, 50]])
    with pytest.raises(ValueError, match="leak the target: 'code'"):
        load(frame, edges)
    assert list(load(frame, edges, feature_columns=["x"]).graph.features) == ["x"]


@pytest.mark.parametrize("columns", [["amount", "city", "name"], ["name"], []])
def test_shuffled_files_encode_each_id_alike(load, pairs, columns):
    rng = np.random.default_rng(0)
    ids = np.array([f"u{number}" for number in range(80)])
    nodes = pd.DataFrame({"id": ids, "label": rng.integers(2, size=80)}).assign(
        amount=rng.lognormal(size=80), city=rng.choice(["Lyon", "Oslo"], 80), name=ids + "x"
    )[["id", "label", *columns]]
    edges = pd.DataFrame(rng.choice(ids, (200, 2)), columns=["a", "b"])
    first = load(nodes.to_csv(index=False), edges.to_csv(index=False)).graph
    shuffled = [nodes.iloc[:, ::-1], edges]
    texts = [table.sample(frac=1, random_state=0).to_csv(index=False) for table in shuffled]
    second = load(*texts, target=None).graph
    encoder = FeatureEncoder().fit(first)
    assert pairs(first) == pairs(second)
    rows = [encoder.transform(graph, graph.positions(ids)) for graph in (first, second)]
    assert_array_equal(*[part.toarray() if encoder.sparse_ else part for part in rows])


def test_what_was_understood_is_printed(load, capsys):
    load("Report\nid,age,label\np,30,a\nq,41,b\nr,,a\ns,9,\n", "p,q,5\nq,p,6\n")
    assert capsys.readouterr().out.splitlines() == [
        "Nodes: 4 in nodes.csv, with ids from 'id'.",
        "Edges: 1 undirected in edges.csv (no header) (2 rows), between 'column_0' and 'column_1'. "
        "Not used: 'column_2' (weight_column names the weights, and "
        "edge_feature_columns names the edge features).",
        "Features: 1 numeric ('age').",
        "Target: 'label', on 3 nodes (75.0%), with 2 classes: 'a' 2, 'b' 1.",
        "Skipped above the table in nodes.csv: 'Report'.",
    ]
