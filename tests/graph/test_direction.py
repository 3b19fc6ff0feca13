import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnauto import Graph
from gnnauto.graph import Graphs
from gnnauto.graph.direction import EdgeRules

PATH = [(0, 1), (1, 2)]


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_the_undirected_twin_is_the_graph_built_undirected(seed, weighted):
    rng = np.random.default_rng(seed)
    edges = np.unique(rng.integers(6, size=(20, 2)), axis=0)
    table = pd.DataFrame(
        {"amount": rng.normal(size=len(edges)), "kind": rng.choice(["a", "b", None], len(edges))}
    )
    table.loc[::3, "amount"] = np.nan
    weights = rng.uniform(1, 9, len(edges)) if weighted else None
    directed, expected = (
        Graph(edges=edges, ids=range(6), weights=weights, edge_features=table, directed=way)
        for way in (True, False)
    )
    twin = pickle.loads(pickle.dumps(directed.without_direction()))
    assert directed.directed and not twin.directed
    np.testing.assert_allclose(twin.incoming_weights.toarray(), expected.incoming_weights.toarray())
    np.testing.assert_allclose(twin.edge_features, expected.edge_features, atol=1e-6)


def test_incoming_weights_are_in_the_users_units():
    graph = Graph(edges=PATH, weights=[1e-200, 1e200], directed=True)
    assert graph.incoming_weights.data.tolist() == [1e-200, 1e200]
    assert Graph(adjacency=5 - 5 * np.eye(2)).incoming_weights.data.tolist() == [5, 5]


def test_a_graph_built_in_another_way_is_refused_with_the_cure():
    trained = Graph(edges=PATH, weights=[1, 2], directed=True)
    rules = EdgeRules(trained.nodes(), "forward")
    with pytest.raises(ValueError, match=r"Build it with directed=True\.$"):
        rules.admit(Graph(edges=PATH, weights=[1, 2]).nodes())
    with pytest.raises(ValueError, match=r"Build it with weights=\.\.\."):
        rules.admit(Graph(edges=PATH, directed=True).nodes())
    assert len(rules.admit(Graph(edges=[], ids=[7]).nodes())) == 1

    from_tables = trained.with_table_options({"weight_column": "w"}).subgraph([0, 1])
    with pytest.raises(ValueError, match="directed=True and weight_column='w'"):
        EdgeRules(from_tables.nodes(), "forward").admit(Graph(edges=PATH).nodes())


def test_lists_may_mix_kinds_and_lose_their_direction_on_request():
    mixed = Graphs([Graph(edges=PATH, directed=True), Graph(edges=PATH, weights=[1, 2])])
    assert EdgeRules(mixed, "forward").admit(mixed[1:]).graph.directed
    ignoring = EdgeRules(mixed, "ignore").admit(mixed[:1])
    assert [member.directed for member in ignoring] == [False]
