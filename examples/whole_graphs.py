"""One prediction for each graph of a list: is it clustered, or wired at random?"""

import numpy as np
from sklearn.model_selection import cross_val_score

from gnnauto import ChebNetClassifier, Graph

rng = np.random.default_rng(0)


def make_graph(is_clustered):
    """Nodes of two kinds, which in a clustered graph mostly link to their own kind."""
    n_nodes = rng.integers(15, 30)
    kinds, pairs = rng.integers(2, size=n_nodes), rng.integers(n_nodes, size=(6 * n_nodes, 2))
    alike = kinds[pairs[:, 0]] == kinds[pairs[:, 1]]
    chance = np.where(alike, 0.5, 0.1) if is_clustered else 0.3
    return Graph(np.eye(2)[kinds], edges=pairs[rng.random(len(pairs)) < chance])


# gnnauto.datasets.load_tu(folder) reads molecules and proteins into such a list.
y = rng.random(200) < 0.5
graphs = [make_graph(is_clustered) for is_clustered in y]

model = ChebNetClassifier(readout="mean", max_epochs=30, random_state=0)
print(f"Cross-validated accuracy: {cross_val_score(model, graphs, y, cv=3).mean():.3f}")
