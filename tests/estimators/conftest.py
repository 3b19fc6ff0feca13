import numpy as np
import pytest
from sklearn.utils import Bunch

from gnnauto import ChebNetClassifier, GATClassifier, Graph


@pytest.fixture(params=[GATClassifier, ChebNetClassifier], ids=["gat", "chebnet"])
def make(request):
    """Builds a quick, seeded estimator of each family."""
    return lambda **options: request.param(**{"max_epochs": 20, "random_state": 0} | options)


@pytest.fixture(scope="session")
def data():
    """Three communities whose features are weak and whose weighted edges mostly stay inside."""
    random, n_nodes = np.random.default_rng(0), 240
    y = np.arange(n_nodes) % 3
    features = random.standard_normal((n_nodes, 5)) + np.eye(5)[y]
    sources = random.integers(n_nodes, size=500)
    jumps = 3 * random.integers(1, n_nodes // 3, size=500) + (random.random(500) < 0.05)
    edges = np.c_[sources, (sources + jumps) % n_nodes]
    weights = random.uniform(0.5, 2, len(edges))
    graph = Graph(features, edges=edges, weights=weights)
    X = graph.nodes()
    validation = {"X_val": X[60:120], "y_val": y[60:120]}
    return Bunch(
        features=features, edges=edges, weights=weights, graph=graph, X=X, y=y,
        train=(X[:60], y[:60]), test=(X[120:], y[120:]), validation=validation,
    )  # fmt: skip
