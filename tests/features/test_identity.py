import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gnnauto
from gnnauto.features import FeatureEncoder
from gnnauto.graph import Graph, Graphs

KARATE = list(nx.karate_club_graph().edges)


def id_columns(encoder, graph, ids):
    return encoder.transform(graph, graph.positions(ids))[:, -34:]


@pytest.fixture
def encoder():
    return FeatureEncoder().fit(Graph(edges=KARATE))


def test_rows_follow_ids_not_positions(encoder, rng):
    shuffled = Graph(edges=rng.permutation(KARATE), ids=rng.permutation(34).astype(str))
    expected = encoder.transform(Graph(edges=KARATE))
    assert_allclose(encoder.transform(shuffled, shuffled.positions(range(34))), expected, atol=1e-6)


def test_a_new_id_has_no_embedding(encoder):
    ids = [*map(str, range(34)), "007"]
    grown = Graph(edges=[(str(a), str(b)) for a, b in [*KARATE, ("007", 0)]], ids=ids)
    new, old = id_columns(encoder, grown, ["007", "7"])
    assert_array_equal(new, np.eye(34)[0])
    assert np.flatnonzero(old).tolist() == [0, 1, 2, 3, 7]


def test_a_row_marks_the_node_and_those_it_hears():
    graph = Graph(edges=[(0, 2), (1, 2)], weights=[1, 3], directed=True)
    marks = FeatureEncoder().fit(graph).transform(graph)[:, -3:]
    assert_allclose(marks, [[1, 0, 0], [0, 1, 0], np.array([1, 3, 2]) / np.sqrt(14)], rtol=1e-6)


@pytest.mark.parametrize(
    "edges",
    [KARATE[::3], KARATE[:30], [*KARATE, *nx.gnm_random_graph(34, 150, seed=0).edges]],
)
def test_a_thinned_or_grown_graph_is_accepted(encoder, edges):
    assert id_columns(encoder, Graph(edges=edges, ids=range(34)), [5])[0, 5] > 0


def test_row_numbers_with_no_edges_are_no_evidence_but_names_are(encoder):
    with pytest.warns(UserWarning, match="count as new"):
        assert not id_columns(encoder, Graph(edges=[], ids=range(34)), [5]).any()
    named = Graph(edges=[(f"n{a}", f"n{b}") for a, b in KARATE])
    assert id_columns(FeatureEncoder().fit(named), Graph(edges=[], ids=named.ids), ["n5"]).any()


@pytest.mark.parametrize("seed", range(5))
def test_an_unrelated_graph_is_refused(encoder, seed):
    renumbered = np.random.default_rng(seed).permutation(34)[KARATE]
    for edges in (renumbered, nx.gnm_random_graph(34, 78, seed).edges, nx.path_graph(60).edges):
        with pytest.raises(ValueError, match="seems unrelated"):
            encoder.transform(Graph(edges=edges), [0])


def test_wholly_new_ids_are_warned_of(encoder):
    with pytest.warns(UserWarning, match="knows none"):
        assert not id_columns(encoder, Graph(edges=[("a", "b")]), ["a"]).any()


def test_a_table_with_no_usable_column_counts_as_none(encoder):
    names = pd.DataFrame({"name": [f"member{number}" for number in range(34)]})
    names = names.assign(year=2024, blank=np.nan)
    named, bare = Graph(names, edges=KARATE), Graph(edges=KARATE)
    for fitted, graph in [(FeatureEncoder().fit(named), bare), (encoder, named)]:
        assert_array_equal(fitted.transform(graph), encoder.transform(bare))
    with pytest.raises(ValueError, match=r"X has 34 features.*expecting 0"):
        encoder.transform(Graph(np.eye(34), edges=KARATE))


def test_size_grows_with_the_nodes_not_their_square():
    graph = Graph(edges=np.arange(40_000).reshape(-1, 2))
    assert FeatureEncoder().fit(graph).transform(graph).nnz < 100 * graph.n_nodes


@pytest.mark.parametrize("family", ["GATClassifier", "ChebNetClassifier"])
def test_two_labels_find_the_karate_factions(family):
    club = nx.karate_club_graph()
    y = np.array([faction for _, faction in club.nodes(data="club")])
    graph = Graph.from_networkx(club)
    model = getattr(gnnauto, family)(random_state=0).fit(graph.nodes([0, 33]), y[[0, 33]])
    assert (model.predict(graph) == y).sum() >= 32


def test_a_list_of_graphs_is_known_by_degrees_alone():
    star, path = Graph(edges=[(0, 1), (0, 2), (0, 3)]), Graph(edges=[(0, 1), (1, 2)])
    encoder = FeatureEncoder().fit(Graphs([star, path]).graph)
    together = encoder.transform(Graphs([path, star, path]).graph)
    assert together.shape == (10, 4)
    np.testing.assert_array_equal(together[3:7], encoder.transform(Graphs([star]).graph))
