import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from gnnauto.datasets import make_fraud_rings


def held_out_score(rings, features, metric=roc_auc_score):
    model = LogisticRegression().fit(features[rings.train], rings.y[rings.train])
    return metric(rings.y[rings.test], model.decision_function(features[rings.test]))


def neighbourhood_mean(graph, hops=2):
    links, features = graph.incoming, graph.features
    for _ in range(hops):
        features = (features + links @ features) / (1 + links.sum(axis=1))[:, None]
    return features


@pytest.mark.parametrize("n_features", [1, 8, 30])
def test_features_are_weak_and_neighbours_are_strong(n_features):
    rings = make_fraud_rings(6000, n_features=n_features)
    assert 0.7 < held_out_score(rings, rings.graph.features) < 0.82
    assert held_out_score(rings, neighbourhood_mean(rings.graph)) > 0.96


@pytest.mark.parametrize(
    "leak", [lambda graph: graph.incoming.sum(axis=1), lambda graph: graph.ids]
)
def test_neither_degree_nor_id_gives_fraud_away(leak):
    rings = make_fraud_rings(10_000)
    assert roc_auc_score(rings.y, leak(rings.graph)) == pytest.approx(0.5, abs=0.03)


def test_edges_still_matter_at_400_to_1():
    rings = make_fraud_rings(80_200, fraud_share=1 / 401)
    assert np.bincount(rings.y).tolist() == [80_000, 200]
    alone = held_out_score(rings, rings.graph.features, average_precision_score)
    together = held_out_score(rings, neighbourhood_mean(rings.graph), average_precision_score)
    assert alone < 0.1
    assert together > 0.3


@given(st.integers(5, 60), st.integers(5, 60), st.integers(2, 200), st.integers(0, 99))
def test_split_is_a_partition_with_both_classes_in_each_part(n_fraud, n_honest, ring_size, seed):
    n_nodes = n_fraud + n_honest
    rings = make_fraud_rings(
        n_nodes, fraud_share=n_fraud / n_nodes, ring_size=ring_size, random_state=seed
    )
    parts = [rings.train, rings.val, rings.test]
    assert rings.y.sum() == n_fraud
    assert sorted(np.concatenate(parts)) == list(rings.graph.ids) == list(rings.labelled)
    assert all(set(rings.y[part]) == {0, 1} for part in parts)
    links = rings.graph.incoming.tocoo()
    has_its_kind = np.unique(links.row[rings.y[links.row] == rings.y[links.col]])
    assert len(has_its_kind) == n_nodes


def test_seed_fixes_the_graph_and_global_state_is_untouched():
    state = np.random.get_state()[1].copy()
    first, again, other = (make_fraud_rings(100, random_state=seed) for seed in (1, 1, None))
    assert first.graph.structure_key == again.graph.structure_key != other.graph.structure_key
    np.testing.assert_array_equal(first.graph.features, again.graph.features)
    np.testing.assert_array_equal(first.train, again.train)
    np.testing.assert_array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fraud_share": 5}, "fraud_share must lie between 0 and 1"),
        ({"fraud_share": float("nan")}, "fraud_share must lie between 0 and 1"),
        ({"n_nodes": 400, "fraud_share": 1 / 401}, "1 fraudulent.*Raise n_nodes"),
        ({"n_nodes": 1e3}, "n_nodes"),
        ({"ring_size": 1}, "ring_size"),
        ({"n_features": 0}, "n_features"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_fraud_rings(**options)
