"""The pieces of AutoGNN that need no network."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import (
    average_precision_score,
    balanced_accuracy_score,
    r2_score,
    roc_auc_score,
)
from sklearn.model_selection import GroupKFold

from gnnauto import Graph
from gnnauto.automl.baseline_choice import choose_baselines, is_affordable
from gnnauto.automl.baselines import labels_heard
from gnnauto.automl.ensemble import choose_weights
from gnnauto.automl.networks import as_point, family_of, network_params, network_space
from gnnauto.automl.node_tables import FeatureTable, neighbour_table
from gnnauto.automl.portfolio import ordered_portfolio, portfolio_for
from gnnauto.automl.propagation import LabelPropagation
from gnnauto.automl.pruning import Pruner
from gnnauto.estimators import estimator_class
from gnnauto.families.options import checked_options
from gnnauto.families.portfolio import Situation
from gnnauto.search.oracles import Chooser
from gnnauto.tasks import Classes, Labelled, Labels, Values
from gnnauto.tasks.facts import Facts
from gnnauto.tasks.scorer import Scorer
from gnnauto.tasks.splits import make_folds

FACTS = Facts(1000, 5000, 3, 1e4, wide=True, counts=True, few_labels=True, homophilous=True)


def labelled(y):
    return Labelled(Graph(np.zeros((len(y), 1)), edges=[]).nodes(), np.asarray(y))


def scorer_of(y, scoring=None):
    return Scorer(scoring, Classes(y), labelled(y))


def noisy_models(y, skills, rng):
    signal = np.multiply.outer(skills, np.eye(y.max() + 1)[y])
    return softmax(signal + rng.normal(size=signal.shape), axis=-1).astype(np.float32)


@given(st.lists(st.integers(1, 12), min_size=2, max_size=6), st.sampled_from(["auto", 2, 7]))
def test_folds_are_stratified_and_every_class_is_always_trained_on(counts, cv):
    y = np.repeat(np.arange(len(counts) + 1), [*counts, 2])
    # Each node is listed twice.
    folds, held_out = make_folds(cv, labelled(y).rows(np.tile(np.arange(len(y)), 2)), Classes(y), 0)
    for train, test in folds:
        assert set(train.y) == set(y) and not set(train.X.ids) & set(test.X.ids)
    sizes = np.array([np.bincount(test.y, minlength=y.max() + 1) for _, test in folds])
    assert np.ptp(sizes, axis=0).max() <= 2
    assert set(held_out.X.ids) == set(np.flatnonzero(np.bincount(y)[y] > 1))


@given(st.integers(0, 999), st.sampled_from(["auto", 2, 4, GroupKFold(3)]), st.booleans())
def test_groups_stay_on_one_side(seed, cv, regression):
    rng = np.random.default_rng(seed)
    groups = rng.integers(12, size=60)
    # Some classes lie in one or two groups.
    y = np.where(groups < 3, 2 + groups // 2, rng.integers(2, size=60))
    task = Values(y) if regression else Classes(y)
    folds = make_folds(cv, labelled(y), task, seed, groups=groups.astype(str))[0]
    assert len(folds) > 1
    for train, test in folds:
        assert not set(groups[train.X.ids]) & set(groups[test.X.ids])
        assert regression or isinstance(cv, GroupKFold) or set(train.y) == set(y)


@pytest.mark.parametrize(
    ("groups", "message"),
    [([0] * 4, "no group can be held out"), ([0, 1], "shape"), ([0, 1, 2, None], "missing")],
)
def test_bad_groups_are_named(groups, message):
    y = np.arange(4) % 2
    with pytest.raises(ValueError, match=message):
        make_folds("auto", labelled(y), Classes(y), 0, groups=groups)


def test_plentiful_labels_get_one_hold_out_unless_the_minority_is_small():
    for y, n_folds in [(np.arange(3000) % 2, 1), (np.arange(3000) % 400 == 0, 3)]:
        assert len(make_folds("auto", labelled(y), Classes(y), 0)[0]) == n_folds


def test_the_standard_error_is_the_binomial_one():
    y = np.arange(400) % 2
    guesses = np.where(np.random.default_rng(0).random(400) < 0.8, y, 1 - y)
    error = scorer_of(y).standard_error(np.eye(2)[guesses])
    assert error == pytest.approx(math.sqrt(0.8 * 0.2 / 400), rel=0.3)


@given(st.integers(0, 999), st.integers(4, 30), st.sampled_from([1e-9, 1, 1e12]))
def test_the_default_scores_are_scikit_learns(seed, n, scale):
    rng = np.random.default_rng(seed)
    weights = rng.random(n) + 0.1
    y, guesses = scale * (100 + rng.normal(size=(2, n, 3)) * [1, 5, 0.1])
    score = Scorer(None, Values(y[:3]), labelled(y)._replace(weights=weights))(guesses)
    assert score == pytest.approx(r2_score(y, guesses, sample_weight=weights))

    y, tied = rng.integers(2, size=(n, 4)), rng.integers(4, size=(n, 4)) / 4
    y[0], y[1], y[:, 3] = 1, 0, 0
    data = labelled(y)._replace(weights=weights)
    expected = average_precision_score(y[:, :3], tied[:, :3], sample_weight=weights)
    assert Scorer(None, Labels(y), data)(tied) == pytest.approx(expected)
    expected = roc_auc_score(y[:, :3], tied[:, :3])
    assert Scorer("roc_auc", Labels(y), data)(tied) == pytest.approx(expected)


def test_a_huge_graph_gets_cheap_baselines_a_small_hold_out_and_automatic_epochs():
    huge = FACTS._replace(n_nodes=10**9, n_edges=10**10, n_examples=10**6, batched=True)
    table = FeatureTable(Graph(np.eye(3), edges=[]))
    names = [each["family"] for each in choose_baselines(huge, table)]
    for facts, budget in [(huge, None), (huge._replace(n_nodes=10**6, n_edges=10**8), 10)]:
        kept = [name for name in names if is_affordable(name, facts, table, budget)]
        assert kept == ["constant", "linear", "boosted trees", "MLP"]
    assert all(is_affordable(name, FACTS, table, 1) for name in names)
    for settings in ordered_portfolio(huge):
        params = network_params(huge, settings.get)
        assert not params.keys() & {"max_epochs", "patience"} and not params["consistency"]
    y = np.arange(600_000) % 2
    assert len(make_folds("auto", labelled(y), Classes(y), 0)[1].y) == 30_000


def test_equal_models_are_averaged_and_useless_ones_left_out():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=5200)
    models = noisy_models(y, [0.8] * 8 + [0.0] * 8, rng)
    weights = choose_weights(models[:, :200], scorer_of(y[:200]), 0, lambda: False)
    hits = np.tensordot(weights, models, 1).argmax(axis=1) == y
    single = (models.argmax(axis=2) == y).mean(axis=1).max()
    assert weights[8:].sum() < 0.1 and hits[200:].mean() > single + 0.2


def test_the_luckiest_of_equal_models_does_not_take_all_the_weight():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y = rng.integers(3, size=200)
        shared = 1.5 * np.eye(3)[y] + rng.normal(size=(200, 3))
        models = softmax(shared + 0.3 * rng.normal(size=(30, 200, 3)), axis=2).astype(np.float32)
        assert choose_weights(models, scorer_of(y), 0, lambda: False).max() < 0.9


def test_a_clear_winner_is_not_diluted():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    weights = choose_weights(noisy_models(y, [0.3] * 9 + [3], rng), scorer_of(y), 0, lambda: False)
    assert weights[-1] > 0.8


def test_the_scorer_steers_the_weights():
    y = np.arange(400) % 2
    cautious, eager = (np.where(np.arange(400) < 200, y, always) for always in (0, 1))
    models = np.eye(2, dtype=np.float32)[[cautious, eager]] * 0.8 + 0.1
    for scoring, winner in (("precision", 0), ("recall", 1)):
        assert choose_weights(models, scorer_of(y, scoring), 0, lambda: False)[winner] > 0.5


def test_calibration_and_class_factors():
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 12, 5000)
    y, true = (rng.random(5000) < chance).astype(int), np.column_stack([1 - chance, chance])
    distorted = Classes(y).adjusted(true, 0.5, np.array([1, 4]))
    restored = Classes(y).adjusted(distorted, *scorer_of(y).calibrate(distorted, 10**6))
    assert restored[:, 1].mean() == pytest.approx(y.mean(), abs=0.002)
    assert np.abs(restored - true).mean() < 0.01
    assert np.ptp(scorer_of(y, "neg_log_loss").decision_odds(true)) == 0
    factors = scorer_of(y, "balanced_accuracy").decision_odds(true)
    assert balanced_accuracy_score(y, (true * factors).argmax(axis=1)) > 0.65


def run_pruner(score, loss):
    pruner = Pruner(worth_keeping=0.8, best=0.82, patient_until=math.inf)
    for epoch in range(300):
        if pruner(epoch, {"val_score": score(epoch), "val_loss": loss(epoch)}):
            return epoch + 1
    return None


def test_pruning_stops_the_hopeless_and_spares_slow_starters():
    def settling(level):
        return lambda epoch: level * (1 - math.exp(-epoch / 5))

    def late(epoch):
        return 1 / (1 + math.exp(-(epoch - 120) / 15))

    assert run_pruner(settling(0.6), lambda epoch: 2 - settling(0.6)(epoch)) == 50
    assert run_pruner(settling(0.81), lambda epoch: 2 - settling(0.8)(epoch)) is None
    assert run_pruner(lambda epoch: max(0.3, 0.85 * late(epoch)), lambda e: 2 - late(e)) is None


def test_label_propagation_equals_its_formula_and_is_tied_to_ids():
    rng = np.random.default_rng(0)
    edges, ids = rng.integers(60, size=(200, 2)), np.arange(60)
    graph, y = Graph(edges=edges, ids=ids), np.arange(12) % 3
    model = LabelPropagation(Classes(y), None, FeatureTable(graph))
    model.fit(Labelled(graph.nodes()[:12], y), lambda _: 0.0, lambda: False)

    A = graph.undirected.toarray()
    S = A / np.sqrt(np.outer(A.sum(axis=1), A.sum(axis=1)))
    F = np.linalg.solve(np.eye(60) - model.alpha_ * S, np.eye(60, 12) @ np.eye(3)[y])
    expected = F / F.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.outputs(graph.nodes()), expected, atol=0.01)
    reordered = Graph(edges=edges, ids=ids[::-1]).nodes(ids)
    np.testing.assert_allclose(model.outputs(reordered), expected, atol=0.01)
    with pytest.raises(ValueError, match="seems unrelated"):
        model.outputs(Graph(edges=rng.integers(60, size=(200, 2)), ids=ids).nodes())


@pytest.mark.parametrize("directed", [False, True])
def test_a_node_hears_labels_two_hops_away_but_never_its_own(directed):
    rng = np.random.default_rng(0)
    edges, weights = rng.integers(20, size=(90, 2)), rng.random(90)
    graph = Graph(edges=edges, weights=weights, ids=range(22), directed=directed)
    A = graph.incoming.toarray()
    means = A / np.maximum(A.sum(axis=1, keepdims=True), 1e-9)
    one_hop = means * (A > 0).sum(axis=1, keepdims=True)
    two_hops = one_hop @ means
    np.fill_diagonal(two_hops, 0)
    heard = labels_heard(graph.nodes()[::-1], np.eye(22))
    np.testing.assert_allclose(heard, [one_hop[::-1], two_hops[::-1]], atol=1e-5)


@pytest.mark.parametrize("edges", [[(0, 1), (0, 2)], []])
def test_the_neighbour_table_holds_means_and_extremes(edges):
    graph = Graph(np.array([[0.0], [1.0], [3.0], [2.0]]), edges=edges)
    table = neighbour_table(FeatureTable(graph), graph)
    own = table[:, 0]
    mean, lowest, highest = table[0, [2, 9, 10]]
    assert (mean, lowest, highest) == pytest.approx(
        (own[1:3].mean(), own[1], own[2]) if edges else (0, 0, 0), abs=1e-4
    )
    assert not table[3, 1:].any()


def test_the_portfolio_goes_first_then_valid_networks_never_repeat():
    portfolio = ordered_portfolio(FACTS)
    chooser = Chooser(
        "bayesian",
        lambda hp: network_space(FACTS, hp),
        0,
        starts=map(as_point, portfolio),
        cautious=True,
    )
    tried = []
    for _ in range(40):
        trial = chooser.ask()
        trial.score = trial.params["dropout"]
        chooser.tell(trial)
        tried.append(trial.params)
        params = dict(trial.params)
        family = estimator_class(family_of(params.pop("family")).name, regression=False)
        checked_options(family(**params))
    assert tried[: len(portfolio)] == [network_params(FACTS, each.get) for each in portfolio]
    assert len({str(sorted(params.items())) for params in tried}) == 40


@pytest.mark.parametrize("situation", Situation)
def test_facts_order_the_portfolio(situation):
    networks = portfolio_for(situation)
    ordered = ordered_portfolio(FACTS._replace(**dict(situation.value)))
    assert [*map(as_point, ordered[: len(networks)])] == [*map(as_point, networks)]


def test_a_logarithmic_integer_stays_in_range_at_the_edge_of_the_cube():
    chooser = Chooser("random", lambda hp: {"k": hp.Int("k", 1, 8, sampling="log")}, 0)
    assert [chooser.read({"k": edge})[1]["k"] for edge in (0.0, 1.0)] == [1, 8]
