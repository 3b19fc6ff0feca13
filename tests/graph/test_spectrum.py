import numpy as np
import pytest

from gnnauto import Graph
from gnnauto.families.chebnet.operator import largest_eigenvalue


@pytest.mark.parametrize("normalised", [True, False])
def test_the_sparse_solver_agrees_with_the_dense_spectrum(normalised):
    edges = np.random.default_rng(0).integers(400, size=(3000, 2))
    adjacency = Graph(edges=edges).undirected
    dense = adjacency.toarray().astype(float)
    degrees = dense.sum(axis=1)
    laplacian = (np.diag(degrees) - dense) / (degrees[:, None] if normalised else 1)
    expected = np.linalg.eigvals(laplacian).real.max()
    assert largest_eigenvalue(adjacency, normalised) == pytest.approx(expected, rel=1e-5)


def test_slow_convergence_ends_at_the_top_of_the_spectrum():
    path = Graph(edges=np.c_[np.arange(20_000), np.arange(1, 20_001)]).undirected
    assert largest_eigenvalue(path, is_normalised=True) == pytest.approx(2, abs=1e-4)
    assert largest_eigenvalue(path, is_normalised=False) == pytest.approx(4, abs=2e-4)
