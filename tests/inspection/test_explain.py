"""Explanations add up, agree with finite differences, and find what decides the label."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gnnauto import (
    AutoGNNClassifier,
    ChebNetClassifier,
    ChebNetRegressor,
    GATClassifier,
    Graph,
    MapFeatures,
)
from gnnauto.inspection import explain, permutation_importance


def leaders(table, column):
    return table.groupby("id", sort=False)[column].first().to_numpy()


def assert_adds_up(explained):
    keys = ["id", "output"]
    ends = explained.predictions.set_index(keys)
    moves = (ends["value"] - ends["baseline"]).sort_index()
    for table in (explained.nodes, pd.concat([explained.features, explained.edge_features])):
        sums = table.groupby(keys)["contribution"].sum()
        np.testing.assert_allclose(sums, moves, atol=0.02 * moves.abs().max())


def test_the_deciding_neighbour_and_feature_come_first(advised_model, advised):
    X, y = advised.X[120:], advised.y[120:]
    assert advised_model.score(X, y) == 1
    explained = explain(advised_model, X)
    np.testing.assert_array_equal(leaders(explained.nodes, "node"), advised.advisers[120:])
    assert set(leaders(explained.nodes, "hops")) == {1}
    assert set(leaders(explained.features, "feature")) == {"opinion"}
    assert set(explained.features["feature"]) == {"age", "city", "opinion"}
    assert explained.predictions["output"].tolist() == y.tolist()
    odds = logit(advised_model.predict_proba(X).max(axis=1))
    np.testing.assert_allclose(explained.predictions["value"], odds, rtol=1e-3)
    assert_adds_up(explained)


def test_another_class_and_fewer_rows(advised_model, advised):
    yes, no = (explain(advised_model, advised.X[:1], output=each, top=2) for each in ("yes", "no"))
    assert len(yes.nodes) == len(yes.features) == 2
    np.testing.assert_allclose(yes.nodes["contribution"], -no.nodes["contribution"], atol=1e-4)
    with pytest.raises(ValueError, match="one of 'no', 'yes', got 'maybe'"):
        explain(advised_model, advised.X, output="maybe")


def test_the_deciding_edge_feature_comes_first(trusting):
    assert trusting.model.score(trusting.X, trusting.y) == 1
    explained = explain(trusting.model, trusting.X)
    assert set(leaders(explained.edge_features, "feature")) == {"trust"}
    np.testing.assert_array_equal(leaders(explained.nodes, "node"), trusting.leaves)
    assert_adds_up(explained)


def test_the_atom_that_makes_a_graph_toxic_comes_first(molecules):
    assert molecules.model.score(molecules.X, molecules.y) == 1
    explained = explain(molecules.model, molecules.X[1::2])
    assert explained.predictions["id"].tolist() == list(range(10))
    assert set(leaders(explained.nodes, "node")) == {"c"}
    # Lead can also be told from the size less the other atoms, so a single ring may cite its size.
    sizes = explained.features["contribution"].abs().groupby(explained.features["feature"]).sum()
    assert sizes["element"] > 2 * sizes.drop("element").max()
    assert_adds_up(explained)


def test_a_regressor_on_sparse_features_against_finite_differences():
    random = np.random.default_rng(0)
    words = sp.random_array((20, 70), density=0.04, rng=random).toarray()
    graph = Graph(words, edges=[(node, (node + 1) % 20) for node in range(20)])
    options = {"hidden_size": 4, "K": 2, "residual": True, "activation": "elu", "scaling": None}
    model = ChebNetRegressor(**options, max_epochs=30, random_state=0)
    model.fit(graph, random.normal(size=(20, 2)) * [1, 50] + [0, 1000])
    assert model.encoder_.sparse_
    explained = explain(model, graph.nodes([7]), top=None)
    np.testing.assert_allclose(explained.predictions["value"], model.predict(graph)[7], rtol=1e-5)

    def predict(features):
        return model.predict(graph.with_features(features).nodes([7]))[0, 1]

    expected = np.zeros_like(words)
    for cell in map(tuple, np.argwhere(words[5:10]) + np.array([5, 0])):
        nudge = np.zeros_like(words)
        nudge[cell] = 0.01 * words[cell]
        rises = [
            predict(at * words + nudge) - predict(at * words - nudge)
            for at in np.arange(0.1, 1, 0.2)
        ]
        expected[cell] = np.mean(rises) / 0.02
    for table, key, axis in ((explained.nodes, "node", 1), (explained.features, "feature", 0)):
        found = table[table["output"] == 1].set_index(key)["contribution"]
        sums = expected.sum(axis=axis)
        assert set(found.index) == set(np.flatnonzero(sums))
        np.testing.assert_allclose(found, sums[found.index], atol=0.02 * np.abs(sums).max())
    assert (explained.nodes["hops"] == (explained.nodes["node"] - 7).abs()).all()


def test_several_labels_and_layer_norm(advised):
    y = np.column_stack([advised.y == "yes", advised.y == "no", np.arange(150) > 3])
    model = ChebNetClassifier(norm="layer", max_epochs=40, random_state=0).fit(advised.X, y)
    explained = explain(model, advised.X[10:15])
    rows, labels = np.nonzero(y[10:15])
    assert explained.predictions["output"].tolist() == labels.tolist()
    odds = logit(model.predict_proba(advised.X[10:15])[rows, labels])
    np.testing.assert_allclose(explained.predictions["value"], odds, rtol=1e-3)
    assert_adds_up(explained)


def test_with_no_features_the_hub_that_decides_comes_first():
    members = [f"m{number}" for number in range(80)]
    y = np.arange(80) % 2
    edges = list(zip(members, np.where(y, "red club", "blue club"), strict=True))
    graph = Graph(edges=edges)
    model = ChebNetClassifier(K=2, max_epochs=30, random_state=0).fit(graph.nodes(members), y)
    later = Graph(edges=[("a newcomer", "red club"), *edges])
    explained = explain(model, later.nodes(["a newcomer"]), top=None)
    assert explained.nodes["node"][0] == "red club"
    assert explained.features["feature"].tolist() == ["(node id)", "(degree)"]
    assert_adds_up(explained)
    table = permutation_importance(model, graph.nodes(members), y)
    assert table["feature"].tolist() == ["(edges)"] and table["importance"][0] > 0.3


def test_names_pass_through_a_search_and_a_pipeline(advised):
    table = advised.X.graph.features
    numbers = pd.DataFrame(
        {
            "age": table["age"].fillna(40),
            "vote": table["opinion"].map({"for": 1, "against": -1, "none": 0}),
        }
    )
    X = advised.X.graph.with_features(numbers).nodes(advised.X.ids)
    steps = make_pipeline(
        MapFeatures(StandardScaler()), GATClassifier(max_epochs=40, random_state=0)
    )
    search = GridSearchCV(steps, {}, cv=2).fit(X, advised.y)
    explained = explain(search, X[:5])
    assert explained.network is search.best_estimator_[-1]
    assert set(leaders(explained.features, "feature")) == {"vote"}
    assert permutation_importance(search, X, advised.y, n_repeats=2)["feature"].iloc[-1] == "age"


def test_autognn_says_which_network_is_explained(advised):
    model = AutoGNNClassifier(max_trials=1, cv=2, random_state=0, verbose=0).fit(
        advised.X, advised.y
    )
    with pytest.warns(UserWarning, match="only its best network"):
        assert explain(model, advised.X[:1]).network is model.best_estimator_
    table = permutation_importance(model, advised.X, advised.y, n_repeats=1)
    assert set(table["feature"][:2]) == {"opinion", "(edges)"}
    with pytest.raises(ValueError, match="no trained gnnauto network"):
        explain(DummyClassifier().fit(advised.X, advised.y), advised.X)


@pytest.mark.parametrize("filter", ["classic", "interpolated"])
def test_a_network_trained_on_precomputed_terms_is_explained(advised, filter):
    model = ChebNetClassifier(filter=filter, K=4, batch_size=32, max_epochs=3, random_state=0)
    why = explain(model.fit(advised.X, advised.y), advised.X[:1], top=None)
    move = (why.predictions["value"] - why.predictions["baseline"]).item()
    assert why.features["contribution"].sum() == pytest.approx(move, abs=0.02)
