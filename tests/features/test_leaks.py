import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from gnnauto.features import check_no_leak
from gnnauto.graph import Graph, Graphs

RNG = np.random.default_rng(0)
PRICE = RNG.lognormal(5, size=600)
NOISE = RNG.normal(size=600)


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
    "column", [PRICE[::-1], PRICE + 10 * NOISE, PRICE > 100, 1.0, np.nan, [[1]] * 600]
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


def test_whole_graphs_are_not_checked():
    check_no_leak(Graphs([table(PRICE)] * 600), PRICE, regression=True)
