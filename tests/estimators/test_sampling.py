"""The neighbour sampler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnauto import Graph
from gnnauto.families.chebnet.operator import ScaledLaplacian
from gnnauto.families.gat.operator import AttentionEdges
from gnnauto.graph.operators import message_matrix
from gnnauto.graph.sampling import Sampler


def _graph(seed, n_nodes, n_edges):
    random = np.random.default_rng(seed)
    edges, weights = random.integers(n_nodes, size=(n_edges, 2)), random.uniform(1, 2, n_edges)
    return Graph(edges=edges, weights=weights, ids=range(n_nodes))


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    st.integers(0, 99),
    st.integers(1, 40),
    st.integers(0, 300),
    st.lists(st.integers(1, 6), max_size=3),
    st.sampled_from([AttentionEdges(), ScaledLaplacian()]),
)
def test_a_block_holds_real_edges_within_the_fanout(seed, n_nodes, n_edges, fanout, operator):
    graph, random = _graph(seed, n_nodes, n_edges), np.random.default_rng(seed)
    matrix = message_matrix(operator, graph)
    sampler = Sampler(operator, matrix, fanout)
    for _ in range(2):  # the first block must leave nothing behind
        targets = random.permutation(n_nodes)[:3]
        nodes, reach, thinned, entries, _ = sampler.block(targets, random)
        assert nodes[: reach[0]].tolist() == targets.tolist()
        assert len(set(nodes)) == len(nodes) == reach[-1]
        np.testing.assert_array_equal(nodes[thinned.indices], matrix.indices[entries])
        for row, node in enumerate(nodes[: thinned.shape[0]]):
            hop = np.searchsorted(reach, row, "right")
            columns = thinned.indices[thinned.indptr[row] : thinned.indptr[row + 1]]
            heard, neighbours = set(nodes[columns]), set(graph.incoming[[node]].indices)
            assert len(heard) == len(columns) and (columns < reach[hop + 1]).all()
            assert heard - {node} <= neighbours
            assert len(heard - {node}) == min(fanout[hop], len(neighbours))
            assert (node in heard) == isinstance(operator, AttentionEdges)


@pytest.mark.parametrize(
    ("operator", "weight"),
    [(AttentionEdges(), np.exp), (ScaledLaplacian("none"), lambda values: values)],
)
def test_sampled_rows_average_to_the_whole_ones(operator, weight):
    graph, random = _graph(0, 12, 60), np.random.default_rng(0)
    matrix = message_matrix(operator, graph)
    sampler, total = Sampler(operator, matrix, [3]), np.zeros(matrix.nnz)
    for _ in range(3000):
        block = sampler.block(np.arange(12), random)
        total[block.sampled] += weight(block.matrix.data)
    np.testing.assert_allclose(total / 3000, weight(matrix.data), rtol=0.12)
