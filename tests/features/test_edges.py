import numpy as np
import pandas as pd
import pytest

from gnnauto.features import EdgeEncoder
from gnnauto.graph import Graph


def star(features):
    """Give a graph whose entries are in the order of its edges."""
    edges = [(number + 1, 0) for number in range(len(features))]
    return Graph(edges=edges, edge_features=features, directed=True)


@pytest.fixture(scope="module")
def fitted():
    frame = pd.DataFrame(
        {"kind": ["1", "x", "x", None], "amount": [1, 3, np.nan, 2], "never": np.nan}
    )
    return EdgeEncoder().fit(star(frame))


def test_columns_are_matched_by_name(fitted):
    assert fitted.sources_ == ["amount", "amount", "kind", "kind"]
    new = pd.DataFrame({"other": 0, "amount": [4, None, 2], "kind": ["x", "unseen", "1"]})
    expected = [[2 / np.std([1, 3, 2]), 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]]
    np.testing.assert_allclose(fitted.transform(star(new)), expected, atol=1e-6)


def test_a_small_table_may_give_a_column_another_type(fitted):
    new = pd.DataFrame({"amount": [None, None], "kind": [1, 2]})
    assert fitted.transform(star(new)).tolist() == [[0, 1, 1, 0], [0, 1, 0, 0]]


def test_a_category_counts_however_rare_it_has_become(fitted):
    kinds = ["x", *[f"new {number}" for number in range(50)] * 2]
    encoded = fitted.transform(star(pd.DataFrame({"amount": 2, "kind": kinds})))
    assert encoded[:, 3].tolist() == [1] + [0] * 100


def test_a_heavy_tail_does_not_flatten_the_usual_amounts():
    amounts = np.append(np.random.default_rng(0).lognormal(size=500), 1e12)
    encoded = EdgeEncoder().fit(star(amounts)).transform(star(amounts))
    assert np.abs(encoded).max() <= 10
    assert encoded[:-1].std() > 0.5


def test_graphs_without_edges_or_edge_features(fitted):
    assert fitted.transform(Graph(edges=[], ids=[1])).shape == (0, 4)
    plain = Graph(edges=[(0, 1)])
    assert EdgeEncoder().fit(plain).transform(plain).shape == (2, 0)
    with pytest.raises(ValueError, match="'kind', 'amount', 'never', but this graph has none"):
        fitted.transform(plain)


def test_other_edge_features_are_refused(fitted):
    with pytest.raises(ValueError, match="but this graph has 'amount'"):
        fitted.transform(star(pd.DataFrame({"amount": [1]})))
    with pytest.raises(ValueError, match="'amount' should hold numbers"):
        fitted.transform(star(pd.DataFrame({"amount": ["much"], "kind": ["x"]})))
    with pytest.raises(ValueError, match="but this graph has 0, 1, 2"):
        EdgeEncoder().fit(star(np.eye(2))).transform(star(np.eye(3)))
