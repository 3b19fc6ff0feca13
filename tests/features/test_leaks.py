import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from gnnauto.features.leaks import (
    LeakWarning,
    check_no_leak,
    check_no_twins,
    find_leaks,
    record_groups,
)
from gnnauto.graph import Graph, Graphs

pytestmark = pytest.mark.filterwarnings("error::gnnauto.features.leaks.LeakWarning")

RNG = np.random.default_rng(0)
PRICE = RNG.lognormal(5, size=600)
NOISE = RNG.normal(size=600)
COINS = RNG.integers(2, size=600)
DICE = RNG.integers(6, size=600)
EDGES = RNG.integers(600, size=(2400, 2))


def table(column):
    return Graph(pd.DataFrame({"noise": NOISE, "suspect": column}), edges=[])


@pytest.mark.parametrize(
    "column",
    [
        PRICE,
        3 - 2 * PRICE,
        np.log(PRICE).astype(np.float32),
        PRICE.round(),
        np.where(NOISE > 0, PRICE, np.nan),
        [f"${price:,.2f}" for price in PRICE],
        pd.to_datetime(PRICE, unit="h"),
    ],
)
def test_a_column_in_the_order_of_the_values_is_a_leak(column):
    with pytest.raises(ValueError, match="leak the target: 'suspect' is"):
        check_no_leak(table(column).nodes(), PRICE, regression=True)
    with pytest.raises(ValueError, match="'suspect'"):
        check_no_leak(table(column).nodes(), np.column_stack([PRICE[::-1], PRICE]), True)


@pytest.mark.parametrize(
    "column", [PRICE[::-1], PRICE + 30 * NOISE, PRICE > 100, 1.0, np.nan, [[1]] * 600]
)
def test_related_and_unrelated_columns_are_no_leak(column):
    twice = np.arange(1200) % 600
    check_no_leak(table(column).nodes(twice), PRICE[twice], regression=True)


def test_too_few_values_tell_nothing():
    check_no_leak(table(PRICE).nodes()[:5], PRICE[:5], regression=True)


def test_a_word_for_each_rating_is_a_leak():
    stars = np.arange(600) % 3
    with pytest.raises(ValueError, match="'suspect'"):
        check_no_leak(table(np.array(["poor", "fair", "good"])[stars]).nodes(), stars, True)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sp.csr_array])
def test_each_of_several_labels_is_checked(container):
    labels = (np.random.default_rng(1).random((600, 3)) < 0.3).astype(int)
    check_no_leak(table(PRICE).nodes(), container(labels))
    with pytest.raises(ValueError, match="'suspect'"):
        check_no_leak(table(1 - labels[:, 2]).nodes(), container(labels))


def changed(values, count):
    return np.concatenate([values[count : 2 * count], values[count:]])


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (np.append(COINS[:-1], 1 - COINS[-1]), COINS),
        (np.array(list("abcdef"))[changed(DICE, 12)], DICE),
        (COINS + NOISE / 10, COINS),
        (np.where(COINS, np.where(NOISE > 0, "stolen", "mule"), None), COINS),
        (np.where(COINS, np.where(NOISE > 0, "stolen", "mule"), ""), COINS),
        (np.where(DICE == 3, np.where(NOISE > 0, "stolen", "mule"), "n/a"), DICE),
        (np.where(COINS, np.char.add("zone ", (2 * DICE + (NOISE > 0)).astype(str)), "-"), DICE),
        (np.where((DICE == 3) & (NOISE > -0.5), NOISE, np.nan), DICE),
        (pd.to_datetime(np.where(COINS, PRICE, np.nan), unit="D"), COINS),
        (np.where(NOISE > 2, PRICE, 0), NOISE > 2),
        ([f"case {at % 97} is {['open', 'shut'][coin]}" for at, coin in enumerate(COINS)], COINS),
        ([["red", "big"] if die > 3 else [die] for die in DICE], DICE > 3),
        (PRICE * np.exp(NOISE / 50), PRICE),
        (changed(PRICE, 5), PRICE),
        (changed(COINS, 4), np.column_stack([DICE == 1, COINS])),
    ],
)
def test_a_column_that_all_but_gives_the_answer_is_named(column, y):
    graph = Graph(pd.DataFrame({"other": RNG.normal(size=600), "suspect": column}), edges=[])
    with pytest.warns(LeakWarning, match="the column 'suspect' alone all but gives the answer"):
        check_no_leak(graph.nodes(), y, regression=y.dtype.kind == "f")


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    ("columns", "y", "named"),
    [(COINS, COINS, {300}), (PRICE, PRICE, {300}), (np.eye(6)[DICE], DICE, set(range(300, 306)))],
)
def test_an_arrays_columns_are_named_by_position(container, columns, y, named):
    graph = Graph(container(np.column_stack([RNG.random((600, 300)) < 0.05, columns])), edges=[])
    leaks = find_leaks(graph.nodes(), y, regression=y is PRICE)
    assert {leak.name for leak in leaks} == named and not any(leak.is_copy for leak in leaks)


def test_a_rare_class_in_a_large_table():
    y = np.arange(40_000) % 2000 == 7
    alarm = y | (RNG.random(len(y)) < 0.01)
    graph = Graph(np.column_stack([alarm, y]), edges=[])
    assert [leak.name for leak in find_leaks(graph.nodes(), y)] == [1]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("y", [COINS, np.array(list("abcdef"))[DICE], PRICE])
def test_the_target_on_the_edges(directed, end, y):
    # What a node has of its own, joined onto its many edges, is no leak.
    columns = pd.DataFrame({"balance": NOISE[EDGES[:, end]], "joined": y[EDGES[:, end]]})
    graph = Graph(edges=EDGES, edge_features=columns, ids=range(600), directed=directed)
    with pytest.warns(LeakWarning, match=": the edge feature 'joined' alone"):
        check_no_leak(graph.nodes(), y, regression=y is PRICE)


def test_the_target_in_the_weights_and_in_whole_graphs():
    weights = 1 + 9 * COINS[EDGES[:, 1]]
    graph = Graph(edges=EDGES, weights=weights, ids=range(600), directed=True)
    with pytest.warns(LeakWarning, match="the edge weight alone"):
        check_no_leak(graph.nodes(), COINS)
    pairs = [Graph(np.tile([NOISE[at], COINS[at]], (2, 1)), edges=[(0, 1)]) for at in range(60)]
    with pytest.warns(LeakWarning, match="the column 1 alone"):
        check_no_leak(Graphs(pairs), COINS[:60])


@given(st.integers(0, 2**31), st.integers(2, 200), st.sampled_from([0, 2, 3, 40]), st.floats(0, 3))
def test_no_false_alarm_on_ids_few_labels_or_rare_classes(seed, n, n_classes, skew):
    random = np.random.default_rng(seed)
    y = np.sort(random.random(n) ** (1 + 3 * skew) * (n_classes or 1))
    y = y.astype(int) if n_classes else y
    frame = pd.DataFrame(random.random((n, 100)) < random.random(100) ** 3)
    frame = frame.assign(
        code=[f"c{at:04}" for at in range(n)],
        pair=random.permutation(n).astype(str).astype(object) + "x",
        gaps=np.where(random.random(n) < 0.8, np.nan, random.random(n)),
        shop=random.integers(n // 2 + 1, size=n),
    )
    if n_classes > 2 and n >= 30:
        frame["row"] = np.arange(n)
    edges = np.column_stack(
        [random.integers(min(n, 5), size=3 * n), random.integers(n, size=3 * n)]
    )
    graph = Graph(frame, edges=edges, edge_features=random.random(n)[edges])
    assert find_leaks(graph.nodes(), y, regression=not n_classes) == ()


def test_a_strong_feature_is_no_leak():
    check_no_leak(table(COINS + NOISE / 3).nodes(), COINS)


RECORDS = RNG.normal(size=(200, 5)).round(2)
WORDS = (RNG.random((200, 400)) < 0.03).astype(float)
TWINS = np.concatenate([np.arange(200), np.arange(100), np.arange(100)])


@pytest.mark.parametrize(
    "features",
    [
        RECORDS[TWINS],
        WORDS[TWINS],
        sp.csr_array(WORDS[TWINS]),
        pd.DataFrame(RECORDS[TWINS]).assign(name=[f"n{at}" for at in range(400)], row=range(400)),
        pd.DataFrame({"vector": list(RECORDS[TWINS])}),
        pd.DataFrame({"text": [f"A letter about the matter number {at}" for at in TWINS]}),
    ],
)
def test_repeated_records_share_a_group_and_are_named_across_a_split(features):
    nodes, y = Graph(features, edges=[]).nodes(), COINS[TWINS]
    np.testing.assert_array_equal(record_groups(nodes), TWINS)
    with pytest.warns(LeakWarning, match="50% of the held-out nodes repeat"):
        check_no_twins(nodes[:100], y[:100], nodes[100:300], y[100:300])
    check_no_twins(nodes[TWINS < 50], y[TWINS < 50], nodes[TWINS >= 50], y[TWINS >= 50])
    check_no_twins(nodes[:100], COINS[:100], nodes[100:300], COINS[100:300])


@pytest.mark.parametrize(
    "features",
    [
        None,
        RNG.integers(2, size=(600, 9)),
        np.eye(50)[RNG.integers(50, size=600)],
        np.eye(6)[DICE] @ RNG.random((6, 20)),
        pd.DataFrame({"age": RNG.integers(18, 80, 600), "sex": COINS, "region": DICE.astype(str)}),
        pd.DataFrame({"size": np.where(COINS, PRICE, np.nan), "age": np.where(COINS, NOISE, 0)}),
    ],
)
def test_records_that_agree_in_coarse_features_are_no_twins(features):
    assert record_groups(Graph(features, edges=[], ids=range(600)).nodes()) is None
