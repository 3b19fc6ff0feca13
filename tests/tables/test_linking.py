"""Which nodes the edges join, and which rows are trained on."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

NODES = "id,label\n1,u\n2,v\n3,u\n4,v\n"


def test_ids_that_only_the_edges_name(load, pairs, capsys):
    nodes = "id,age,vip,label\n1,30,true,u\n2,41,false,v\n"
    edges = "a,b,w\n1,2,1\n2,10,2\n10.0,9,4\n1,\\N,8\n8,,8\n"
    options = {"weight_column": "w", "directed": True}
    with pytest.raises(ValueError, match=r"4 of the 5 edges.*unknown_nodes"):
        load(nodes, edges, **options)
    assert pairs(load(nodes, edges, unknown_nodes="drop", **options).graph) == {("1", "2")}
    assert "Dropped 4 of the 5 edges" in capsys.readouterr().out

    data = load(nodes, edges, unknown_nodes="add", **options)
    assert pairs(data.graph) == {("1", "2"), ("2", "10"), ("10", "9")}
    assert (data.X.ids.tolist(), data.unlabelled.ids.tolist()) == (["1", "2"], ["9", "10"])
    assert data.graph.weight_scale == 4
    assert_array_equal(data.graph.features["age"], [30, 41, np.nan, np.nan])


@pytest.mark.parametrize("as_file", [True, False])
def test_the_labelled_nodes_and_an_edge_list_are_enough(load, as_file):
    edges = pd.DataFrame({"a": np.arange(9000), "b": np.arange(9000) + 1})
    nodes = pd.DataFrame({"who": [500, 7, 8601], "label": list("uvu")})
    tables = [table.to_csv(index=False) if as_file else table for table in (nodes, edges)]
    data = load(*tables, unknown_nodes="add")
    assert (data.graph.n_nodes, data.graph.n_edges) == (9001, 9000)
    assert list(map(int, data.X.ids)) == [500, 7, 8601]


def test_a_first_edge_between_unlisted_nodes_is_no_header(load):
    edges = "dee,eve\nann,bob\nbob,cy\n" + "".join(f"ann,x{n}\n" for n in range(300)) + "ann,eve\n"
    assert load("id,label\nann,u\nbob,v\n", edges, unknown_nodes="add").graph.n_edges == 304


@pytest.mark.parametrize(
    ("edges", "options", "joined"),
    [
        ("a,b\n0,1\n", {}, (0.5, 1.5)),
        ("a,b\n2,3\n", {}, (1.5, 2.5)),
        ("a,b\n1,2\n", {"id_column": "(index)"}, (1.5, 2.5)),
        ("a,b\n1,2\n", {"id_column": "(row number from 1)"}, (0.5, 1.5)),
    ],
)
def test_row_numbers_are_the_ids_of_a_file_with_none(load, pairs, edges, options, joined):
    graph = load("x,label\n0.5,u\n1.5,v\n2.5,u\n", edges, directed=True, **options).graph
    assert [tuple(graph.features["x"][list(pair)]) for pair in pairs(graph)] == [joined]


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [
        ("x,label\n0.5,u\n1.5,v\n2.5,u\n", "a,b\n1,2\n"),
        ('"","name","label"\n"1",3,"u"\n"2",1,"v"\n"3",2,"u"\n', "a,b\n1,2\n2,3\n"),
        ("rank,label\n2,u\n0,v\n1,u\n", "a,b\n0,1\n1,2\n"),
        ("label,seat\nu,2\nv,0\nu,1\n", "a,b\n0,1\n1,2\n"),
        (pd.DataFrame({"rank": [2, 0, 1], "label": list("uvu")}), "a,b\n0,1\n1,2\n"),
        (pd.DataFrame({"rank": [2, 0, 1], "label": list("uvu")}, [1, 0, 2]), "a,b\n0,1\n1,2\n"),
    ],
)
def test_doubt_about_row_numbers_is_refused(load, nodes, edges):
    with pytest.raises(ValueError, match="et id_column"):
        load(nodes, edges)


def test_a_heading_that_a_feature_holds_too_is_no_edge(load):
    nodes = "id,grade,label\n1,a,u\n2,b,v\n"
    assert load(nodes, "a,b\n1,2\n2,3\n", unknown_nodes="add").graph.ids.tolist() == list("123")


def test_tuples_are_ids(load, pairs):
    nodes = pd.DataFrame({"label": list("uv")}, pd.MultiIndex.from_tuples([(0, 0), (0, 1)]))
    edges = pd.DataFrame({"a": [(0, 0)], "b": [(0, 1)]})
    assert pairs(load(nodes, edges, directed=True).graph) == {((0, 0), (0, 1))}


def test_ids_with_an_exponent(load, pairs):
    nodes = "id,label\n99999,u\n1e+05,v\n1234570,u\n"
    graph = load(nodes, "from,to\n99999,100000\n1e+05,1234570\n", directed=True).graph
    assert pairs(graph) == {("99999", "100000"), ("100000", "1234570")}
    with pytest.raises(ValueError, match="rounded"):
        load(nodes, "from,to\n99999,1.23457e+06\n")


@pytest.mark.parametrize(
    "edges",
    [
        "% bip unweighted\n% 3 4 2\n1 1\n3 1\n4 2\n",
        "% bip\n1\t1\n3\t1\n",
        "userId,movieId\n1,2\n2,3\n",
        ":START_ID(Person),:END_ID(Firm)\n1,2\n2,3\n",
    ],
)
def test_two_kinds_of_id_that_share_numbers_are_refused(load, edges):
    with pytest.raises(ValueError, match="two kinds of id"):
        load(NODES, edges)


@pytest.mark.filterwarnings("error")
def test_two_kinds_of_id_that_are_apart_or_unsure(load):
    assert load(NODES, "userId,movieId\n1,3\n2,4\n").graph.n_edges == 2
    for header in ("user_id,friend_id", "post_id,parent_id"):
        assert load(NODES, header + "\n1,2\n2,3\n").graph.n_edges == 2
    with pytest.warns(UserWarning, match="may be two kinds"):
        load(NODES, "donor_id,charity_id\n1,2\n2,3\n")
    load(NODES, "donor_id,charity_id\n1,2\n2,3\n", edge_columns=(0, 1))


def test_a_square_edge_list_is_no_matrix(load):
    edges = "src,dst,w,day\n4,1,2,3\n1,2,0,1\n2,3,1,0\n3,4,1,1\n"
    assert load(NODES, edges).graph.n_edges == 4


def test_rows_that_gephi_marks_undirected_go_both_ways(load, pairs):
    edges = "Source,Target,Type,Weight\n1,2,Directed,1\n3,4,Undirected,2\n"
    graph = load(NODES, edges, directed=True, weight_column="Weight").graph
    assert pairs(graph) == {("1", "2"), ("3", "4"), ("4", "3")}
    assert graph.incoming.data.tolist() == [0.5, 1, 1]


@pytest.mark.parametrize(
    "edges",
    [
        ";1;2;3;4\n1;0;1;0;0\n2;1;0;0;0\n3;0;0;0;1\n4;0;0;1;0\n",
        "0,1,2,3\n1,0,3,4\n2,3,0,1\n3,4,1,0\n",
        "id,1,2,3\n1,5,1,2\n2,1,5,3\n3,2,2,5\n",
        pd.DataFrame(np.eye(4)[::-1], range(1, 5), range(1, 5)),
        "1,2,3,1,2\n2,3,1,3,4\n",
        "1 2 3\n2 1\n3 1 4\n4 3 2\n",
        "node,friends\n1,2;3\n2,1;3;4\n3,1\n",
        'node,friends\n1,"[2, 3]"\n2,[4]\n',
        pd.DataFrame({"node": [1, 2], "friends": [[2, 3], [4]]}),
        '{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n',
        "digraph G {\n1 -> 2\n}\n",
    ],
)
@pytest.mark.parametrize("unknown_nodes", ["error", "add"])
def test_another_layout_is_called_so(load, edges, unknown_nodes):
    with pytest.raises(ValueError, match=r"layout that is not read.*DataFrame") as error:
        load(NODES, edges, unknown_nodes=unknown_nodes)
    assert "edge_columns" not in str(error.value)


@pytest.mark.parametrize(
    ("columns", "option", "expected"),
    [
        ({"train_mask": [1, 1, 0, 0], "test_mask": [0, 0, 0, 1]}, None, "train unused test"),
        ({"part": ["Train", "test", "valid", ""]}, None, "train val unused"),
        ({"is_test": [False, False, False, True]}, "is_test", "train train test"),
        ({"train_mask_0": [1, 0, 0, 0], "train_mask_1": [0, 0, 1, 1]}, [-1], "test train train"),
    ],
)
@pytest.mark.parametrize("as_file", [True, False])
def test_a_split_comes_back_and_is_no_feature(load, columns, option, expected, as_file):
    nodes = pd.DataFrame({"id": [1, 2, 3, 4], "x": 0.5, "label": ["u", None, "u", "v"], **columns})
    nodes = nodes.to_csv(index=False) if as_file else nodes
    data = load(nodes, "a,b\n1,2\n", split_column=option)
    assert (data.split.tolist(), list(data.graph.features)) == (expected.split(), ["x"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"is_test": [0, 1]}, "Set split_column"),
        ({"train_mask_0": [0, 1], "train_mask_1": [1, 0]}, "Set split_column"),
        ({"train_mask": [1, 1], "test_mask": [0, 1]}, "more than one"),
        ({"train_mask": [0, 0], "test_mask": [1, 1]}, "no labelled node to train on"),
    ],
)
def test_a_doubtful_split_is_refused(load, columns, message):
    nodes = pd.DataFrame({"id": [1, 2], "is_valid": [True, False], "label": list("uv"), **columns})
    with pytest.raises(ValueError, match=message):
        load(nodes, "a,b\n1,2\n")
    data = load(nodes, "a,b\n1,2\n", split_column=[])
    assert (data.split, list(data.graph.features)) == (None, ["is_valid", *columns])
