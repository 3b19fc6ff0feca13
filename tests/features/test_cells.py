"""Written cells are read for certain, or refused, and stay apart unless a note says otherwise."""

from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from gnnauto.features import EdgeEncoder, FeatureEncoder, NeighbourGraph, parsing
from gnnauto.features.standardising import dense
from gnnauto.features.words import MAX_CHARACTERS
from gnnauto.graph import Graph


def graph_of(cells, name="c", **written):
    frame = pd.DataFrame({name: cells})
    frame.attrs[parsing.NUMBERS] = parsing.ByColumn({name: written} if written else {})
    return Graph(frame, edges=[])


def fit(cells, **written):
    return FeatureEncoder(scaling=None).fit(graph_of(cells, **written))


def apply(encoder, cells, **written):
    return dense(encoder.transform(graph_of(cells, **written)))


numbers = st.builds(
    str.format,
    st.sampled_from(["{}", "{}", "{}.0", "{}.10", "{}.1", "0{}", "${}", "¥{}", "{} M", "{} kg"])
    | st.sampled_from(["<{}", "{}+", "{}%", "({})", "{}²", "{},000", "{},5", "1234567890123456{}"]),
    st.integers(1, 3),
)
codes = st.text("aAbB1.+#-", min_size=1, max_size=4)
labels = st.sampled_from(["C", "C++", "C#", "Paris", "PARIS", "Paris.", "n/a", "NAT", "yes", "a|b"])
backgrounds = st.sampled_from(
    [[], [str(n) for n in range(100, 200)], [f"job {n % 8} in city{n}" for n in range(60)]]
)


@settings(max_examples=60, deadline=None)
@given(st.lists(numbers | codes | labels, min_size=2, max_size=6, unique=True), backgrounds)
def test_different_cells_are_encoded_alike_only_if_a_note_names_them(cells, background):
    encoder = fit([*cells, *background] * 2)
    notes = " ".join(encoder.notes_)
    if "left out" not in notes:
        for (one, row), (other, twin) in combinations(
            zip(cells, apply(encoder, cells), strict=True), 2
        ):
            assert (row != twin).any() or repr(one) in notes or repr(other) in notes


@pytest.mark.parametrize(
    "cells",
    [
        [f"{language} developer city{n}" for n in range(30) for language in ("C", "C++", "C#")],
        [f"from city{a} to city{b}" for a in range(9) for b in range(9)],
        ["AABB", "AaBb", "aabb", "other"],
        [*map(str, range(18, 66)), "<18", ">65", None],
        ["$100", "€100", "¥100"],
        ["950", "1.2", "1.2 M", "1.2 K"],
        ["10²", "102", "m²", "m2"],
        ["12345678901234567", "12345678901234568"],
    ],
)
def test_cells_that_look_alike_stay_apart(cells):
    assert len(np.unique(apply(fit(cells * 3), cells), axis=0)) == len(cells)


def test_a_new_spelling_is_matched_only_where_that_is_certain():
    encoder = fit(["AaBb", "Paris", "3.1", "007"] * 2)
    assert not apply(encoder, ["aabb", "PaRiS", "3.10"]).any()
    assert_array_equal(apply(encoder, ["PARIS", "7"]), apply(encoder, ["Paris", "007"]))


def test_later_numbers_follow_the_training_column():
    for encoder in (fit(["1.234", "980,5"]), fit([1234, 980.5], decimal=",")):
        assert_array_equal(apply(encoder, ["12.500", "980"], unclear=True), [[12_500], [980]])
        with pytest.raises(ValueError, match="decimal mark"):
            apply(encoder, [12.5], decimal=".", unclear=True)
    with pytest.raises(ValueError, match="decimals or for thousands"):
        fit(["12.500", "980"], unclear=True)
    assert_array_equal(apply(fit(["$1", "$2"]), ["3", "$4"]), [[3], [4]])
    assert_array_equal(apply(fit([1, 2]), ["$3"]), [[3]])
    assert_array_equal(apply(fit(["1 kg", "2 kg"]), ["3 kg", "4 kg", "5"]), [[3], [4], [5]])


@pytest.mark.parametrize("flip", [False, True])
def test_rows_linked_to_their_neighbours_keep_their_decimal_mark(flip):
    old, new = [["1.234,5", "980,25"], [1234.5, 980.25]][:: -1 if flip else 1]
    linker = NeighbourGraph(1).fit(pd.DataFrame({"c": old}))
    rows = fit(old).transform(linker.transform(pd.DataFrame({"c": new})).graph)
    assert rows.ravel().tolist() == [1234.5, 980.25] * 2


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["$1", "$2"], "¥100"),
        ([70, 80], "154 lb"),
        (["1 kg", "2 kg"], "3 g"),
        ([950, 870], "1.2 M"),
        (["1 M", "2 M"], "9"),
    ],
)
def test_another_unit_at_prediction_is_refused(trained, later):
    with pytest.raises(ValueError, match=r"'c' held numbers"):
        apply(fit(trained), [later])
    with pytest.raises(ValueError, match=r"'c' was in .* in training"):
        apply(fit(trained), [1.0], unit=parsing.unit_of(parsing.as_text(pd.Series([later]))))


def test_a_column_left_out_for_its_units_says_so():
    assert "mixes units" in fit([f"{n} {'KM'[n % 2]}" for n in range(1, 20)]).notes_[0]


def test_a_century_is_certain_or_refused():
    text = parsing.as_text(pd.Series(["20/03/75", "31-Jan-24 10:30", "25.12.69", "1/2/1955"]))
    assert parsing.parse_dates(text, True).dt.year.tolist() == [1975, 2024, 1969, 1955]
    with pytest.raises(ValueError, match=r"'c'.*'31/01/68'.*century"):
        fit(["31/01/68", "20/03/75", "25/12/99"])


def test_dates_that_show_no_order_settle_none():
    with pytest.raises(ValueError, match="day or the month"):
        apply(fit(["01/01/2020", "02/02/2021"]), ["01/02/2024"])


def test_only_the_start_of_a_long_text_is_read():
    start = "some words " * (MAX_CHARACTERS // 10)
    encoder = fit([start, *(f"some {n % 5} end{n % 7} {n}" for n in range(40))])
    assert f"first {MAX_CHARACTERS:,} characters" in encoder.notes_[0]
    assert_array_equal(*apply(encoder, [start + "end1", start + "end2"]))


DAYS = pd.to_datetime(["2020-01-01", "2021-06-01", None, "2020-01-01"] * 2)


@pytest.mark.parametrize(
    ("name", "plain", "kind"),
    [
        ("branch_id", [7, 8, None, 7] * 2, pa.int32()),
        ("branch_id", [7.0, 8.0, None, 7.0] * 2, pa.float64()),
        ("c", [Decimal("1.5"), Decimal(2), None, Decimal(4)] * 2, pa.decimal128(9, 2)),
        ("c", [True, False, None, True] * 2, pa.bool_()),
        ("c", ["a", "b", None, "a"] * 2, pa.string_view()),
        ("c", ["1.5", "2", None, "4"] * 2, pa.string()),
        ("c", ["a", "b", None, "a"] * 2, pa.dictionary(pa.int8(), pa.string())),
        ("c", DAYS, pa.timestamp("ms", "UTC")),
        ("c", DAYS, pa.date32()),
        ("c", DAYS - DAYS[0], pa.duration("s")),
        ("c", [None] * 8, pa.null()),
    ],
)
def test_arrow_columns_are_read_as_ordinary_ones(name, plain, kind):
    def encoded(cells):
        frame = pd.DataFrame({name: cells, "x": range(8)})
        graph = Graph(frame, edges=[(0, n) for n in range(8)], edge_features=frame).subgraph(
            range(7)
        )
        return [dense(kind().fit(graph).transform(graph)) for kind in (FeatureEncoder, EdgeEncoder)]

    cells = pd.arrays.ArrowExtensionArray(pa.array(plain, from_pandas=True).cast(kind))
    if pa.types.is_decimal(kind):
        plain = np.array(plain, float)
    for ours, expected in zip(encoded(cells), encoded(plain), strict=True):
        assert_allclose(ours, expected)


def test_an_edge_may_last_until_the_year_9999():
    days = np.array(["1970-01-02", "9999-12-31"], "datetime64[D]")
    for cells in (days, days.astype(str), days.astype(object)):
        graph = Graph(edges=[(0, 1), (1, 2)], edge_features=pd.Series(cells), directed=True)
        assert_array_equal(graph.edge_features.ravel(), days.astype(int))
        assert len(np.unique(apply(fit(cells), cells), axis=0)) == 2


def test_scikit_learns_choice_of_output_changes_nothing(customers):
    graph = Graph(customers, edges=[])
    expected = dense(FeatureEncoder().fit(graph).transform(graph))
    with config_context(transform_output="pandas"):
        assert_array_equal(dense(FeatureEncoder().fit(graph).transform(graph)), expected)
