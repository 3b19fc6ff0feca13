"""An ensemble with every kind of member hears only the nodes that have a path to a node."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import breadth_first_order

from gnnauto import AutoGNNRegressor, Graph, load, save
from gnnauto.automl import auto_search, ensemble
from gnnauto.automl.baselines import TABLE_BASELINES, knows_ids
from gnnauto.automl.networks import VARIANTS
from gnnauto.automl.portfolio import portfolio_for
from gnnauto.families.portfolio import Situation
from gnnauto.features.recognition import recognising_once

N = 150
RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(N, 2))
# Mostly forward, with a few cycles.
EDGES = np.sort(RNG.integers(N, size=(400, 2)), axis=1)
EDGES = np.vstack([EDGES, EDGES[:15, ::-1]])
WEIGHTS = RNG.uniform(1, 5, len(EDGES))
GRAPH = Graph(FEATURES, edges=EDGES, weights=WEIGHTS, directed=True)
Y = GRAPH.incoming @ FEATURES[:, 0] + RNG.normal(size=N)
# The first is unstable on this graph, unless direction is ignored.
USUAL = portfolio_for(Situation.NARROW)[0]
PORTFOLIO = [USUAL | {"family": name, "filter_terms": 5} for name in VARIANTS]
PORTFOLIO.insert(0, USUAL | {"family": "ChebNetII", "filter_terms": 16})
SEEDS = st.integers(0, 10**6)


def fit(max_trials, **options):
    """Give every trial a part in the ensemble."""
    split = [(np.arange(0, N, 2), np.arange(1, N, 2))]
    search = AutoGNNRegressor(time_budget=None, max_trials=max_trials, cv=split, verbose=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ensemble, "choose_weights", lambda each, *_: np.ones(len(each)) / len(each))
        patch.setattr(auto_search, "ordered_portfolio", lambda facts: PORTFOLIO)
        return search.set_params(random_state=0, **options).fit(GRAPH, Y)


@pytest.fixture(scope="module")
def model(short_training):
    return fit(len(VARIANTS))


@pytest.fixture(scope="module")
def expected(model):
    return model.predict(GRAPH)


def test_every_kind_takes_part_and_unstable_filters_are_passed_over(model):
    kinds = {*TABLE_BASELINES, "constant", "label propagation", "MLP", "GAT", "ChebNet"}
    assert {member.name for member in model.ensemble_.members} >= kinds - {"extra trees"}
    networks = model.leaderboard_.query("not baseline")
    assert sorted(networks["model"]) == sorted(VARIANTS)
    assert max(params.get("K", 0) for params in networks["params"]) == 5
    assert not networks["error"].any()


@pytest.mark.filterwarnings("ignore:.*features")
@settings(max_examples=6)
@given(SEEDS, st.booleans())
def test_nodes_with_no_path_to_a_node_leave_it_alone(model, expected, seed, remove):
    rng = np.random.default_rng(seed)
    upstream = breadth_first_order(GRAPH.incoming, rng.integers(N // 2, N))[0]
    others = np.setdiff1d(np.arange(N), upstream)
    if remove:
        changed = GRAPH.subgraph(upstream)
    else:
        features = FEATURES.copy()
        features[others] = 9 * rng.normal(size=(len(others), 2))
        kept = np.isin(EDGES[:, 1], upstream)
        edges = np.r_[EDGES[kept], np.c_[rng.integers(N, size=300), rng.choice(others, 300)]]
        weights = np.r_[WEIGHTS[kept], rng.lognormal(0, 4, 300)]
        changed = Graph(features, edges=edges, weights=weights, directed=True)
    assert_allclose(model.predict(changed.nodes(upstream)), expected[upstream], atol=1e-5)


@settings(max_examples=4)
@given(SEEDS, st.sampled_from([1e-30, 1e4, 1e60]))
def test_a_separate_component_changes_nothing(model, expected, seed, scale):
    rng = np.random.default_rng(seed)
    grown = Graph(
        np.r_[FEATURES, rng.normal(size=(20, 2))],
        edges=np.r_[EDGES, N + rng.integers(20, size=(60, 2))],
        weights=np.r_[WEIGHTS, scale * rng.random(60)],
        directed=True,
    )
    assert_allclose(model.predict(grown[:N]), expected, atol=1e-5)


def test_the_same_mesh_on_another_day_gets_no_old_labels(model):
    today = np.random.default_rng(1).normal(size=(N, 2))
    same, other = (
        Graph(today, edges=EDGES + at, weights=WEIGHTS, ids=np.arange(N) + at, directed=True)
        for at in (0, 10**6)
    )
    assert_array_equal(model.predict(same), model.predict(other))
    by_id = [member for member in model.ensemble_.members if knows_ids(member.name)]
    assert not any(member.covers(same.nodes()).any() for member in by_id)
    with recognising_once():
        model.predict(GRAPH)
        assert all(member.covers(same.nodes()).all() for member in by_id)


def test_numbered_nodes_with_rounded_features_count_as_new_and_say_so(model):
    with pytest.warns(UserWarning, match="give them text ids"):
        model.predict(Graph(FEATURES.round(2), edges=EDGES, weights=WEIGHTS, directed=True))


def test_a_graph_built_otherwise_is_refused_and_a_changed_column_warns_once(model):
    with pytest.raises(ValueError, match="directed=True"):
        model.predict(Graph(FEATURES, edges=EDGES, weights=WEIGHTS))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(GRAPH.with_features(FEATURES * [1, 1000]))
    assert len(caught) == 1


def test_ignoring_direction_is_searching_the_undirected_graph(short_training, tmp_path, capfd):
    model = fit(1, direction="ignore")
    assert capfd.readouterr() == ("", "")
    undirected = Graph(FEATURES, edges=EDGES, weights=WEIGHTS)
    assert model.score(undirected[1::2], Y[1::2]) > model.best_score_ - 1e-6
    save(model, tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(GRAPH), model.predict(undirected), atol=1e-5)
    assert_array_equal(*map(model.best_estimator_.predict, (GRAPH, undirected)))
