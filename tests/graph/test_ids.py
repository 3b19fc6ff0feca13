import pickle
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnauto.graph import Graph, ids
from gnnauto.graph.ids import whole_number
from gnnauto.graph.text_table import TextTable


def positions(node_ids, wanted):
    return Graph(edges=[], ids=node_ids).positions(wanted).tolist()


@pytest.mark.parametrize(
    ("node_ids", "wanted", "expected"),
    [
        (["007", "7", "NA"], ["7", "NA", "007"], [1, 2, 0]),
        (["x", "12"], [12, 12.0, "12.0", "012"], [1, 1, 1, 1]),
        ([5, -12], ["-12", "5.0", 5.0], [1, 0, 0]),
        (["5.0", "x"], np.array([5]), [0]),
        ([7, "7"], ["7", 7], [1, 0]),
        ([2**53, 2**53 + 1], [2**53 + 1, str(2**53)], [1, 0]),
        ([2**53, 2**53 + 1], np.array([2**53 + 1], np.uint64), [1]),
        (np.array([2**64 - 1, 2**64 - 2], np.uint64), [2**64 - 2], [1]),
        ([10**30, 1], [10**30], [0]),
        ([(0, 1), (1, 0)], [(1, 0)], [1]),
        ([0.5, 2], [2, 0.5], [1, 0]),
        (pd.Categorical(["b", "a"]), pd.Series(["a"], dtype="category"), [1]),
        (pd.array([4, 3], "Int64"), pd.array([3], "Int32"), [1]),
        (pd.date_range("2024", periods=2), [pd.Timestamp("2024-01-02")], [1]),
        (["a"], [], []),
    ],
)
def test_matching(node_ids, wanted, expected):
    assert positions(node_ids, wanted) == expected


@pytest.mark.parametrize(
    ("node_ids", "wanted", "message"),
    [
        (["007", "7"], [7], "matches several nodes"),
        ([2**53, 1], [2**53 + 1], "unknown"),
        ([2**53 + 2], [f"{2**53 + 2}.0"], "unknown"),
        ([2**60], [2.0**60], r"floats of 2\^53"),
        ([2**24], np.float32([2**24 + 1]), r"floats of 2\^24"),
        ([1, 2], [1.5], "unknown: 1.5"),
    ],
)
def test_doubtful_matches_are_refused(node_ids, wanted, message):
    with pytest.raises(ValueError, match=message):
        positions(node_ids, wanted)


def test_edges_alone_give_the_ids_that_occur():
    assert Graph(edges=[(10**15, 3), (3, 8)]).ids.tolist() == [3, 8, 10**15]
    assert Graph(edges=[("b", 1), (1, "a")]).ids.tolist() == ["a", "b", 1]


words = st.text("ab\0é", max_size=20)


@given(st.lists(words, min_size=1, max_size=40), st.lists(words, max_size=40))
def test_the_compiled_table_equals_a_dict(known, others):
    wanted = (others + known) * 9
    table = TextTable(pa.array(["sliced off", *known])[1:])
    found = table.find(pa.chunked_array([wanted[:3], [], wanted[3:]], pa.string()))
    assert found.tolist() == [known.index(word) if word in known else -1 for word in wanted]
    assert table.has_repeats == (len(set(known)) < len(known))


def test_many_text_ids(monkeypatch):
    monkeypatch.setattr(ids, "_IDS_WORTH_COMPILING", 1000)
    names = np.array([f"customer-{number}" for number in range(5000)], object)
    edges = np.random.default_rng(0).integers(5000, size=(120_000, 2))
    graph = Graph(edges=names[edges], ids=names, directed=True)
    assert graph.structure_key == Graph(edges=edges, directed=True).structure_key
    assert pickle.loads(pickle.dumps(graph)).positions(["customer-77"]) == [77]
    with pytest.raises(ValueError, match="repeated: 'customer-3'"):
        Graph(edges=[], ids=[*names, "customer-3"])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1e+05", 100_000),
        ("1.2e+07", 12_000_000),
        ("7.000000000000000000e+00", 7),
        ("0.000000000000000000e+00", 0),
        ("-1.2345678E7", -12_345_678),
        ("1.0E7", 10_000_000),
        ("1.5e+00", None),
        ("12E3", None),
        ("1e5", None),
        ("1.23457e+06", None),
        ("1.23E+11", None),
        ("1.234567890123456768e+18", None),
    ],
)
def test_an_id_with_an_exponent_counts_only_if_it_is_exact(text, number):
    assert whole_number(text) == number


@pytest.mark.parametrize(
    "ids",
    [
        [Decimal(12), Decimal("7.00")],
        [Decimal("1.5"), Decimal("2.25")],
        [UUID(int=10**30), UUID(int=5)],
    ],
)
def test_decimal_and_uuid_ids_match_their_text(ids):
    written = [str(one) for one in ids]
    for held in (ids, pd.arrays.ArrowExtensionArray(pa.array(ids))):
        for nodes, ends in ((held, list(map(str, held))), (list(map(str, held)), held)):
            graph = Graph(ids=nodes, edges=[(ends[1], ends[0])], directed=True)
            assert np.argwhere(graph.incoming.toarray()).tolist() == [[0, 1]]
    assert Graph(ids=ids, edges=[]).positions(written).tolist() == [0, 1]
