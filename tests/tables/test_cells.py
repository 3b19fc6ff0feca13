"""A reading that could change a value is certain, or is refused."""

import json
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gnnauto.features import FeatureEncoder

EDGES = "source,target\nn0,n1\n"


def nodes(cells, sep=",", **more):
    ids = [f"n{row}" for row in range(len(cells))]
    return pd.DataFrame({"id": ids, "c": cells, **more}).to_csv(index=False, sep=sep)


@pytest.fixture
def column(load):
    def read(cells, sep=",", more=None, **options):
        data = load(nodes(cells, sep, **more or {}), EDGES, target=None, **options)
        return data.graph.features["c"].tolist()

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["950", "870", "1.2 M", "15 M"],
        ["$100", "€100", "¥100"],
        ["3 kg", "3 lb"],
        ["12345678901234567890", "12345678901234567891"],
        ["007", "1.5"],
        ["0x1F", "31"],
        ["0.12, -0.53", "1.5, 2"],
        ["[1, 2]", "[3, 4]"],
        ["Action|Fantasy", "Drama", "a;b"],
    ],
)
def test_cells_that_are_not_numbers_of_one_unit_stay_as_written(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "sep", "more", "expected"),
    [
        (["1.234", "12.500", "980,5"], ";", None, [1234, 12500, 980.5]),
        (["1.234", "12.500"], ";", {"d": ["0,5", "2"]}, [1234, 12500]),
        (["1.234", "12.500"], ";", {"d": ["0.5", "2"]}, [1.234, 12.5]),
        (["1.234", "12.500", "980"], ",", None, [1.234, 12.5, 980]),
        (["1.234", "12.500"], "\t", None, [1.234, 12.5]),
        (["2 kg", "3.5 kg"], ",", None, [2, 3.5]),
        (["2", "\\N", "3"], ",", None, [2, np.nan, 3]),
    ],
)
def test_numbers_that_are_certain(column, cells, sep, more, expected):
    assert_array_equal(column(cells, sep, more), expected)


@pytest.mark.parametrize("sep", [";", "\t"])
def test_a_mark_that_nothing_settles_is_refused(column, sep):
    cells = ["1.234", "12.500", "980"]
    with pytest.raises(ValueError, match=r"'1.234'.*Set decimal"):
        column(cells, sep)
    assert column(cells, sep, decimal=",") == [1234, 12500, 980]
    assert column(cells, sep, decimal=".") == [1.234, 12.5, 980]


def options_of(load, text, edges=EDGES, **options):
    saved = load(text, edges, **{"target": None} | options).graph.table_options
    assert json.loads(json.dumps(saved)) == saved
    return saved


@pytest.mark.parametrize(
    ("first", "later", "sep", "expected"),
    [
        (["1.234", "980,5"], ["12.500", "980"], ";", [12500, 980]),
        (["1.234", "980.5"], ["12.500", "980"], ";", [12.5, 980]),
        (["1.234", "980,5"], ["12.500", "1.000"], "\t", [12500, 1000]),
        (["1.234", "980,5"], ["12.5", "980"], ",", [12.5, 980]),
        (["A1", "3.10"], ["3.10", "3.1"], ",", ["3.10", "3.1"]),
        (["$1", "$2"], ["3", "4"], ",", [3, 4]),
        (["31/01/2024", ""], ["01/02/2024"] * 2, ",", [pd.Timestamp("2024-02-01")] * 2),
    ],
)
def test_later_files_follow_the_training_file(load, column, first, later, sep, expected):
    assert column(later, sep, **options_of(load, nodes(first, ";"))) == expected


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (["1.2 M", "3 M"], ["950", "870"], "the unit 'M'"),
        (["1", "2"], ["1.2 M", "3 M"], "no unit"),
        (["$1", "$2"], ["¥1", "¥2"], r"the unit '\$'"),
        (["15%", "20%"], ["15", "20"], "the unit '%'"),
        (["1 kg", "2 kg"], ["1 kg", "2 kg", "3 lb"], "now also holds '3 lb'"),
        (["1.234", "980,5"], ["12.500", "980"], "Set decimal"),
    ],
)
def test_a_later_file_of_another_convention_is_refused(load, column, first, later, message):
    options = options_of(load, nodes(first, ";"))
    with pytest.raises(ValueError, match=message):
        column(later, **options)


@pytest.mark.parametrize(
    ("first", "later"),
    [(["1.234", "980,5", "7"], ["12.500", "980"]), (["1 kg", "2 kg", "4 kg"], ["1 lb", "2 lb"])],
)
def test_with_no_options_a_model_still_refuses_another_convention(load, first, later):
    encoder = FeatureEncoder().fit(load(nodes(first), EDGES, target=None).graph)
    with pytest.raises(ValueError, match="'c'"):
        encoder.transform(load(nodes(later), EDGES, target=None).graph)


def test_the_options_read_later_tables_by_name(load, pairs):
    first = nodes(["é", "e"], ";", label=["x", "y"], split=["train", "test"], spare=[1, 2])
    options = options_of(
        load,
        first.encode("cp1252"),
        "a;b;w\nn0;n1;1.000\nn1;n0;0,5\n",
        target="label",
        weight_column=2,
        directed=True,
        encoding="cp1252",
        unknown_nodes="drop",
    )
    later = "new;C;id\n1,234;é;n5\n2;é;n6\n".encode("cp1252")
    graph = load(later, "w;b;a\n2.000;n5;n6\n1;n5;n7\n", target=None, **options).graph
    assert graph.features.to_dict("list") == {"C": ["é", "é"]}
    assert (pairs(graph), graph.weight_scale) == ({("n6", "n5")}, 2000)


@pytest.mark.parametrize(
    ("cells", "marks", "expected"),
    [
        (["250", "250.0", "3.1", "3.10"], None, ["250", "250.0", "3.1", "3.10"]),
        (["18 or under", "18", "19"], None, ["18 or under", "18", "19"]),
        (["NAT", "DNS", "Nan", "\\N"], None, ["NAT", "DNS", "Nan"]),
        (["ｏｋ", "ok", "ok", "", "℃"], None, ["ok", "ok", "ok", "℃"]),
        (["AaBb", "aabb", "AABB"], None, ["AaBb", "aabb", "AABB"]),
        (["1", "2", "unknown", "Unknown", "?"], None, [1, 2]),
        (["ok", "bad", "unknown"], None, ["ok", "bad", "unknown"]),
        (["ok", "bad", "unknown"], "unknown", ["ok", "bad"]),
        (["0", "1", "-1", "-1.0", "NA"], [-1], [0, 1]),
        (["NA", "EU", "null"], [], ["NA", "EU", "null"]),
        (["NA", "ok", "bad"], ["NA"], ["ok", "bad"]),
    ],
)
def test_labels(load, cells, marks, expected):
    assert load(nodes(cells), EDGES, target="c", missing_labels=marks).y.tolist() == expected


@pytest.mark.parametrize("sep", [",", "\t", " "])
def test_na_among_words_is_missing_only_where_r_wrote_it(load, sep):
    written = '"id","c"\n"n0","ok"\n"n1",NA\n"n2","bad"\n'.replace(",", sep)
    assert load(written, EDGES, suffix=".txt", target="c").y.tolist() == ["ok", "bad"]
    with pytest.raises(ValueError, match=r"'NA' of 'c' could be a class.*missing_labels"):
        load(written.replace('"', ""), EDGES, suffix=".txt", target="c")
    if sep != " ":
        data = load(written + f'"n3"{sep}"NA"\n', EDGES, suffix=".txt", target="c")
        assert data.y.tolist() == ["ok", "bad", "NA"]


@pytest.mark.parametrize(
    ("labels", "marks"),
    [
        ([1, -1, 0], "-1"),
        ([1, "unknown", 0], None),
        (pd.array([1, None, 0], "int64[pyarrow]"), None),
        (pd.array([Decimal(1), None, Decimal(0)], pd.ArrowDtype(pa.decimal128(9))), None),
        (pd.arrays.ArrowExtensionArray(pa.array(["1", "", "0"], pa.string_view())), None),
        (pd.arrays.ArrowExtensionArray(pa.array(["1", " ", "0"]).dictionary_encode()), None),
    ],
)
def test_unlabelled_rows_of_a_frame(load, labels, marks):
    frame = pd.DataFrame({"id": ["n0", "n1", "n2"], "label": labels})
    data = load(frame, EDGES, missing_labels=marks)
    assert (data.unlabelled.ids.tolist(), list(map(int, data.y))) == (["n1"], [1, 0])


def written(*patterns):
    return st.lists(st.from_regex("|".join(patterns), fullmatch=True), min_size=2, max_size=8)


@settings(max_examples=60)
@given(
    cells=written(r"[+-]?0?[13](\.1?0{0,2})?(e[01])?", "9007199254740{3}99[23]")
    | written(r"[$€]?[12](,000|\.0|,0)?( M| kg|%)?", "n/a|-|NA|NAT|nan|")
    | written(r" ?([aA][bB]){1,2}\.?", r"C(\+\+|#)?", "[tT]rue|TRUE|ｘ|x|1[0²2]")
    | written(r"0?[12]/13/(20)?24( 00:00)?"),
    is_label=st.booleans(),
)
@example(cells=["3.1", "3.10"], is_label=False)
@example(cells=["9007199254740992", "9007199254740993", ""], is_label=False)
def test_two_cells_never_become_one_value_unless_the_summary_names_them(
    load, capsys, cells, is_label
):
    cells = ["7", *cells] if is_label else cells
    capsys.readouterr()
    try:
        data = load(nodes(cells), EDGES, target="c" if is_label else None)
    except ValueError as error:
        assert "'c'" in str(error)
        return
    read = pd.Series(data.y, data.X.ids, object) if is_label else data.graph.features["c"]
    groups = defaultdict(set)
    for cell, value in zip(cells, read.reindex(data.graph.ids), strict=True):
        groups[None if pd.isna(value) else value].add(cell)
    notes = "".join(capsys.readouterr().out.splitlines()[4:])
    for group in groups.values():
        assert len(group) == 1 or all(repr(cell) in notes for cell in group - {""}), notes


def test_columns_read_together_are_read_as_each_alone(load):
    columns = {
        "whole": ["1", "2", "2"],
        "gapped": ["1", "", "3"],
        "code": ["1", "02", "3"],
        "fraction": ["0.5", "1e3", "-2"],
        "twice": ["0.5", "0.50", "1"],
        "word": ["a", "b", "a"],
        "truth": ["True", "False", "True"],
        "spelt": ["Oslo", "OSLO", "Oslo"],
    }
    # The odd cells lie beyond the rows that are tried first.
    columns = {name: cells[:1] * 51 + cells[1:] + cells[:1] * 50 for name, cells in columns.items()}
    found = load(nodes(["x"] * 103, **columns), EDGES, target=None).graph.features.iloc[50:53]
    assert found.fillna(-1).to_dict("list") == {
        "c": ["x"] * 3,
        "whole": [1, 2, 2],
        "gapped": [1, -1, 3],
        "code": ["1", "02", "3"],
        "fraction": [0.5, 1000, -2],
        "twice": [0.5, 0.5, 1],
        "word": ["a", "b", "a"],
        "truth": [True, False, True],
        "spelt": ["Oslo"] * 3,
    }
    assert [found[name].dtype.kind for name in ("whole", "gapped", "truth")] == ["i", "f", "b"]
