"""Files that could be read in two ways are settled by what they show, or refused."""

import numpy as np
import pandas as pd
import pytest

from gnnauto import Graph
from gnnauto.graph.direction import EdgeRules

NODES = "id,label\n1,u\n2,v\n3,u\n4,v\n"
NAMES = "id,label\nann,u\nbob,v\ncy,u\n"
EDGES = "src,dst\n1,2\n3,4\n"


def nodes_with(sep=",", **columns):
    return pd.DataFrame({"id": [1, 2, 3, 4], **columns}).to_csv(index=False, sep=sep)


@pytest.mark.parametrize("target", [None, "c"])
@pytest.mark.parametrize(("sep", "other"), [(",", "x"), ("\t", "x"), (";", "0.5")])
def test_a_pair_of_whole_numbers_is_not_taken_for_one_number(load, sep, other, target):
    nodes = nodes_with(sep, c=["3,4", "1,2", "5", "3,4"], other=other)
    with pytest.raises(ValueError, match=r"one number or a list of two. Set decimal"):
        load(nodes, EDGES, target=target)
    data = load(nodes, EDGES, target=target, decimal=",")
    assert list(data.y if target else data.graph.features["c"]) == [3.4, 1.2, 5, 3.4]


@pytest.mark.parametrize(("sep", "other"), [(";", "x"), (",", "3,05"), ("\t", "1.234,5")])
def test_a_file_may_show_that_its_commas_are_for_decimals(load, sep, other):
    nodes = nodes_with(sep, c=["3,4", "1,2", "5", "3,4"], other=other)
    assert load(nodes, EDGES, target=None).graph.features["c"].tolist() == [3.4, 1.2, 5, 3.4]


def test_a_bare_number_among_percentages_is_refused(load):
    with pytest.raises(ValueError, match="percentages, but also '7'"):
        load(nodes_with(c=["5%", "7", "12%", ""]), EDGES, target=None)
    data = load(nodes_with(c=["5%", "0", "12%", "1%"]), EDGES, target=None)
    assert data.graph.features["c"].tolist() == [0.05, 0, 0.12, 0.01]


def test_a_first_edge_between_two_new_nodes_is_not_lost_to_the_header(load):
    edges = "xo,yu\nann,bob\ncy,di\n"
    with pytest.raises(ValueError, match="'xo', 'yu', could be its header or an edge"):
        load(NAMES, edges, unknown_nodes="add")
    assert load(NAMES, edges, unknown_nodes="add", edge_columns=["xo", "yu"]).graph.n_edges == 2


@pytest.mark.parametrize(
    "edges",
    ["from,to\nann,di\n", "a,b\nann,di\n", "hero1,hero2\nann,di\n", "who,whom,n\nann,di,0.5\n"],
)
def test_a_plain_header_needs_no_option(load, pairs, edges):
    ends = [0, 1] if "whom" in edges else None
    graph = load(NAMES, edges, unknown_nodes="add", directed=True, edge_columns=ends).graph
    assert pairs(graph) == {("ann", "di")}


@pytest.mark.parametrize("header", ["TARGETID,SOURCEID", "tonode,fromnode", "callee,caller"])
def test_headings_in_one_word_give_the_direction(load, pairs, header):
    assert pairs(load(NODES, f"{header}\n2,1\n", directed=True).graph) == {("1", "2")}


def test_a_comment_among_spaced_edges_is_no_edge(load):
    data = load(NODES, "1 2\n# more\n% and some more\n3 4\n", unknown_nodes="add")
    assert (data.graph.n_nodes, data.graph.n_edges) == (4, 2)


def test_stray_quotes_are_found_where_memos_start_with_a_space(load):
    with pytest.raises(ValueError, match="never closed"):
        load(NODES, 'src,dst,memo\n1,3,x\n1,2,"a\n3,4, b\n1,4, b\n2,3, b\n2,4,"c\n')


def test_names_that_occur_at_both_ends_only_warn(load):
    with pytest.warns(UserWarning, match="two kinds of id"):
        assert load(NAMES, "customer,merchant\nann,bob\nbob,cy\n").graph.n_edges == 2


def test_parquet_parts_may_differ_in_type_but_a_delta_table_is_refused(load, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for at, city in enumerate([None, "Oslo"]):
        part = {"id": [at + 1], "city": [city], "size": [[3, 0.5][at]], "label": ["u"]}
        pd.DataFrame(part).to_parquet(folder / f"part-{at}.parquet")
    features = load(folder, "src,dst\n1,2\n").graph.features
    assert features["size"].tolist() == [3, 0.5]
    assert features["city"].fillna("").tolist() == ["", "Oslo"]
    (folder / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta Lake"):
        load(folder, "src,dst\n1,2\n")


@pytest.mark.parametrize("option", [{"weight_column": "w"}, {"edge_feature_columns": ["w"]}])
@pytest.mark.parametrize(
    ("then", "now", "problem"),
    [
        ("1;2;1.234\n3;4;980,5", "1,2,12.500\n3,4,980", "a point for decimals"),
        ("1;2;3 kg\n3;4;5 kg", "1,2,3 lb\n3,4,4 lb", "the unit 'lb'"),
        ("1;2;3\n3;4;5", "1,2,3%\n3,4,4%", "the unit '%'"),
        ("1;2;3,5\n3;4;5", "1,2,$3.25\n3,4,$4", None),
    ],
)
def test_a_model_refuses_edges_that_were_read_otherwise(load, option, then, now, problem):
    rules = EdgeRules(load(NODES, "src;dst;w\n" + then, **option).X, "forward")
    later = load(NODES, "src,dst,w\n" + now, **option).X
    if problem is None:
        assert rules.admit(later) is later
    else:
        with pytest.raises(ValueError, match=problem):
            rules.admit(later)


def test_infinity_is_named_among_many_kinds_of_column():
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [0.5, 1], "d": [1, np.inf]})
    with pytest.raises(ValueError, match="'d' holds infinity in 1 rows"):
        Graph(frame, edges=[])


def test_a_short_wide_table_keeps_its_columns_and_their_order(load):
    kinds = [[1, 2, 3, 4], [0.5, 1.5, None, 2.25], list("wxyz"), [True, False, True, True]]
    columns = {f"c{at}": kinds[at % 4][:: 1 if at % 8 < 4 else -1] for at in range(40)}
    nodes = nodes_with(**columns) + "Total" + "," * 40 + "\n"
    features = load(nodes, EDGES, target=None, id_column="id").graph.features
    pd.testing.assert_frame_equal(
        features.reset_index(drop=True), pd.DataFrame(columns), check_dtype=False
    )


@pytest.mark.parametrize("flag", ["", "multigraph 1", "multigraph 0"])
def test_a_gml_file_may_repeat_an_edge(load, pairs, flag):
    body = "node [ id 1 ] node [ id 2 ] " + "edge [ source 2 target 1 ] " * 2
    graph = load(f"graph\n[ directed 1 {flag} {body}]", suffix=".gml", target=None).graph
    assert pairs(graph) == {(2, 1)}


def test_a_first_line_of_counts_is_not_read_as_an_edge(load):
    edges = "4 2\n1 2\n3 4\n"
    with pytest.raises(ValueError, match="numbers of nodes and edges"):
        load(NODES, edges, edge_suffix=".txt")
    assert load(NODES, edges, edge_suffix=".txt", edge_columns=[0, 1]).graph.n_edges == 3


def test_a_split_in_codes_is_not_a_feature_unless_told(load):
    nodes = nodes_with(label=list("uvuv"), split=[0, 1, 2, 0])
    with pytest.raises(ValueError, match="'split' may say which nodes"):
        load(nodes, EDGES)
    assert list(load(nodes, EDGES, split_column=[]).graph.features) == ["split"]


@pytest.mark.parametrize("header", ["uid,iid", "user,repo"])
def test_short_names_for_two_kinds_of_id(load, header):
    with pytest.raises(ValueError, match="two kinds of id"):
        load(NODES, f"{header}\n1,2\n2,3\n3,4\n")
