import numpy as np
import pandas as pd
import pytest

from gnnauto.features import EdgeEncoder, FeatureEncoder
from gnnauto.graph import Graph

N, KEPT = 80, np.arange(80) % 2 == 0
IDS = np.array([f"n{number}" for number in range(N)], object)


def tables(seed, scale):
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame(
        {
            "age": scale * rng.normal(size=N),
            "city": rng.choice([f"city {seed} {number}" for number in range(3)], N),
        }
    )
    edges = pd.DataFrame(rng.integers(N, size=(1500, 2)), columns=["from", "to"])
    edges = pd.concat([edges] * 4, ignore_index=True)
    edges["weight"], edges["amount"] = scale * rng.lognormal(size=(2, len(edges)))
    edges["kind"] = [f"kind {seed} {number}" for number in rng.integers(50, size=len(edges))]
    return nodes, edges


def build(nodes, edges, ids, weighted, directed):
    return Graph(
        nodes.astype({"city": "category"}),
        edges=IDS[edges[["from", "to"]].to_numpy()],
        weights=edges["weight"] if weighted else None,
        edge_features=edges[["amount", "kind"]],
        ids=ids,
        directed=directed,
    )


def keys(graph):
    return (
        graph.structure_key,
        graph.undirected.data.tobytes(),
        graph.without_direction().weight_scale,
        graph.ids_key,
        graph.features_key,
        graph.edge_features_key,
        FeatureEncoder().fit(graph).key_,
        FeatureEncoder().fit(graph.with_features(None)).key_,
        EdgeEncoder().fit(graph).key_,
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_a_subgraph_is_the_graph_of_its_own_rows_to_the_bit(weighted, directed):
    nodes, edges = tables(0, 1)
    inside = edges[KEPT[edges["from"]] & KEPT[edges["to"]]]
    alone = build(nodes[KEPT], inside, IDS[KEPT], weighted, directed)
    for seed in (1, 2):
        other_nodes, other_edges = tables(seed, 777.7**seed)
        outside = other_edges[~(KEPT[other_edges["from"]] & KEPT[other_edges["to"]])]
        whole = build(
            pd.concat([nodes[KEPT], other_nodes[~KEPT]]).sort_index(),
            pd.concat([inside, outside]).sort_index(kind="stable"),
            IDS,
            weighted,
            directed,
        )
        assert keys(whole.subgraph(KEPT)) == keys(alone)


def test_a_matrix_is_cut_as_numpy_cuts_it():
    adjacency = np.array([[0, 2, 0, 9], [2, 0, 2, 0], [0, 0, 0, 1], [5, 0, 0, 0]])
    graph = Graph(np.eye(4), adjacency=adjacency, ids=list("abcd"), directed=True)
    part = graph.with_features(np.eye(4), lineage=["step"]).subgraph(["c", "a", "b", "a"])
    alone = Graph(adjacency=adjacency[:3, :3], directed=True)
    assert (part.ids.tolist(), part.lineage) == (["a", "b", "c"], ("step",))
    np.testing.assert_array_equal(part.features, np.eye(4)[:3])
    np.testing.assert_array_equal(part.incoming.toarray() * part.weight_scale, adjacency[:3, :3].T)
    np.testing.assert_array_equal(part.undirected.toarray(), alone.undirected.toarray())
    assert graph.subgraph(graph.nodes(["b"])).n_edges == 0
    with pytest.raises(ValueError, match="at least one node"):
        graph.subgraph([])


def test_ids_learned_on_a_subgraph_are_recognised_in_the_whole():
    graph = Graph(edges=np.random.default_rng(0).integers(N, size=(300, 2)), ids=range(N))
    encoded = FeatureEncoder().fit(graph.subgraph(KEPT)).transform(graph)
    marks = encoded[:, -KEPT.sum() :] > 0
    expected = (graph.incoming.toarray() + np.eye(N))[:, KEPT] > 0
    np.testing.assert_array_equal(marks, expected)
