import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import breadth_first_order

from gnnauto.features import FeatureEncoder
from gnnauto.features.same_nodes import same_nodes
from gnnauto.graph import Graph

N = 300
KINDS = {
    "numbers": lambda rng, n: rng.normal(size=(n, 2)),
    "flags": lambda rng, n: np.eye(3)[rng.integers(3, size=n)],
    "constant": lambda rng, n: np.ones((n, 1)),
    "none": lambda rng, n: None,
}


def make(kind, seed, n=N, edges=None, **options):
    rng = np.random.default_rng(seed)
    features = KINDS[kind](rng, n)
    edges = rng.integers(n, size=(4 * n, 2)) if edges is None else edges
    return Graph(features, edges=edges, **{"ids": range(n)} | options), edges


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [20, N])
def test_a_new_graph_with_row_numbers_has_new_nodes(kind, n):
    old = make(kind, 0)[0]
    for first in (old, old.subgraph(np.arange(10, N))):
        assert (same_nodes(first, make(kind, 1, n)[0]) < 0).all()


@pytest.mark.parametrize("kind", ["numbers", "flags"])
@pytest.mark.parametrize(
    "ids", [np.arange(N), np.arange(N) + 10_000, np.char.add("n", np.arange(N).astype(str))]
)
def test_the_same_mesh_with_new_readings_has_new_nodes(kind, ids):
    edges = ids[make(kind, 0)[1]]
    old, new = (make(kind, seed, edges=edges, ids=ids)[0] for seed in (0, 1))
    assert (same_nodes(old, new) < 0).all()


def test_updated_records_are_the_same_nodes_only_by_name():
    old, edges = make("numbers", 0)
    updated = old.features + 0.1 + 0.3 * np.random.default_rng(1).normal(size=(N, 2))
    assert (same_nodes(old, Graph(updated, edges=edges)) < 0).all()
    names = np.char.add("node", np.arange(N).astype(str))
    old, new = (Graph(each, edges=names[edges], ids=names) for each in (old.features, updated))
    assert_array_equal(same_nodes(old, new), np.arange(N))


@pytest.mark.parametrize("kind", KINDS)
def test_a_grown_graph_keeps_its_nodes(kind):
    old, edges = make(kind, 0)
    more = np.random.default_rng(1).integers(2 * N, size=(6 * N, 2))
    grown = make(kind, 0, 2 * N, np.r_[edges, more])[0]
    assert_array_equal(same_nodes(old, grown), np.r_[np.arange(N), [-1] * N])


def test_a_table_is_recognised_by_its_values_and_not_their_layout():
    frame = pd.DataFrame({"age": np.arange(N) % 70, "town": list("abc") * (N // 3)})
    edges = make("none", 0)[1]
    later = pd.concat([frame, pd.DataFrame({"town": ["d"]})], ignore_index=True)[["town", "age"]]
    found = same_nodes(Graph(frame, edges=edges), Graph(later, edges=edges))
    assert_array_equal(found, np.r_[np.arange(N), -1])


@given(st.integers(0, 999), st.sampled_from(list(KINDS)))
def test_only_nodes_with_a_path_to_a_node_bear_on_it(seed, kind):
    rng = np.random.default_rng(seed)
    old, edges = make(kind, seed, 60, rng.integers(60, size=(80, 2)), directed=True)
    new = make(kind, seed, 60, np.r_[edges[10:], rng.integers(60, size=(10, 2))], directed=True)[0]
    upstream = np.sort(breadth_first_order(new.incoming, rng.integers(60))[0])
    assert_array_equal(same_nodes(old, new.subgraph(upstream)), same_nodes(old, new)[upstream])
    if kind == "none":
        encoder, upstream = FeatureEncoder().fit(old), breadth_first_order(old.incoming, 0)[0]
        part = old.subgraph(upstream)
        rows = [encoder.transform(each, each.positions(upstream)) for each in (part, old)]
        assert_allclose(*(each.toarray() if encoder.sparse_ else each for each in rows))
