"""Permutation importance finds what matters, at a bounded cost, and changes one thing at a time."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin

from gnnauto import Graph, load, save
from gnnauto.graph import as_examples
from gnnauto.inspection import permutation_importance
from gnnauto.inspection.shuffling import shuffler_for


class Weighted(RegressorMixin, BaseEstimator):
    """Adds up a node's own features, and counts its predictions."""

    def __init__(self, weights):
        self.weights = weights

    def fit(self, X=None, y=None):
        self.sizes_ = []
        return self

    def predict(self, X):
        self.sizes_.append(len(X))
        return X.features @ self.weights


def test_the_deciding_feature_and_the_edges_matter(advised_model, advised, tmp_path):
    X, y = advised.X[120:], advised.y[120:]
    table = permutation_importance(advised_model, X, y, n_repeats=3)
    falls = table.set_index("feature")["importance"]
    assert min(falls["opinion"], falls["(edges)"]) > 0.3
    assert max(falls["age"], falls["city"]) < 0.05
    save(advised_model, tmp_path / "model")
    again = permutation_importance(load(tmp_path / "model"), X, pd.Series(y, X.ids), n_repeats=3)
    pd.testing.assert_frame_equal(again, table)


def test_the_deciding_edge_feature_comes_first(trusting):
    table = permutation_importance(trusting.model, trusting.X, trusting.y, scoring="roc_auc")
    falls = table[table["kind"] == "edge feature"].set_index("feature")["importance"]
    assert falls.index[0] == "trust" and falls["trust"] > 0.3 and falls.iloc[1:].max() < 0.05


def test_lists_of_graphs(molecules):
    table = permutation_importance(molecules.model, molecules.X, molecules.y, n_repeats=2)
    assert table["feature"].tolist()[0] == "element" and table["importance"][1] < 0.15
    assert sorted(table["kind"]) == ["edge feature", "edges", "feature", "feature"]


def test_falls_are_as_theory_says_and_edges_cost_nothing_to_a_model_without_them():
    features = np.random.default_rng(0).normal(size=(4000, 3))
    graph, weights = Graph(features, edges=[(0, 1)]), np.array([1.0, 0, 2])
    table = permutation_importance(Weighted(weights).fit(), graph, features @ weights)
    # Shuffling adds twice a term's variance to the squared error, and y's variance is 5.
    expected = {2: 2 * 4 / 5, 0: 2 * 1 / 5, 1: 0, "(edges)": 0}
    assert table.set_index("feature")["importance"].to_dict() == pytest.approx(expected, rel=0.07)


def test_few_predictions_find_the_columns_that_matter_among_thousands():
    words = sp.random_array((600, 3000), density=0.05, rng=0, format="csr")
    weights = np.random.default_rng(0).normal(0, 0.01, 3000)
    weights[[17, 1500, 2999]] = 3, 9, 6
    model, X, y = Weighted(weights).fit(), Graph(words, edges=[]), words @ weights
    table = permutation_importance(model, X, y, max_features=4, max_samples=400, n_repeats=2)
    assert table["feature"].tolist()[:3] == [1500, 2999, 17]
    assert "(2,996 other features)" in table["feature"].tolist()
    assert len(model.sizes_) < 100 and set(model.sizes_) == {400}
    hurried = permutation_importance(model.fit(), X, y, time_budget=0)
    assert hurried["feature"].tolist() == ["(3,000 features)", "(edges)"]
    assert len(model.sizes_) == 6


@given(st.integers(2, 7), st.booleans(), st.integers(0, 99))
def test_shuffled_edges_keep_their_number_weights_and_features(size, directed, seed):
    random = np.random.default_rng(seed)
    pairs = np.argwhere(np.triu(random.random((size, size)) < 0.7, 1))
    weights = np.arange(1.0, len(pairs) + 1)
    links = pd.DataFrame({"weight": weights, "kind": random.choice(["a", "b"], len(pairs))})
    graph = Graph(
        ids=range(size), edges=pairs, weights=weights, edge_features=links, directed=directed
    )
    shuffler = shuffler_for(as_examples([graph]))
    (rewired,) = shuffler.edges(random)
    assert rewired.n_edges == len(pairs) and not rewired.incoming.diagonal().any()
    if len(pairs):
        np.testing.assert_allclose(
            rewired.incoming.data * len(pairs), rewired.edge_features[:, 0], rtol=1e-6
        )
        (moved,) = shuffler.edge_features([1], random)
        np.testing.assert_array_equal(moved.edge_features[:, 0], graph.edge_features[:, 0])
        np.testing.assert_array_equal(moved.edge_features.sum(0), graph.edge_features.sum(0))
        assert directed or (rewired._is_symmetric() and moved._is_symmetric())


def test_bad_input(trusting):
    with pytest.raises(TypeError, match=r"sklearn\.inspection"):
        permutation_importance(trusting.model, np.asarray(trusting.X), trusting.y)
    with pytest.raises(ValueError, match="n_repeats"):
        permutation_importance(trusting.model, trusting.X, trusting.y, n_repeats=0)
