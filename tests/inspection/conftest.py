"""Graphs in which one known thing decides each label, and models that have learned it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gnnauto import ChebNetClassifier, GATClassifier, Graph

N_STARS, N_LEAVES = 150, 4


def stars(features, **options):
    """Each centre hears four leaves. The centres are the first rows."""
    centres = [f"centre {star}" for star in range(N_STARS)]
    leaves = [f"leaf {star}.{leaf}" for star in range(N_STARS) for leaf in range(N_LEAVES)]
    edges = list(zip(leaves, np.repeat(centres, N_LEAVES), strict=True))
    graph = Graph(features, edges=edges, ids=centres + leaves, **options)
    return graph.nodes(centres), np.reshape(leaves, (N_STARS, N_LEAVES))


@pytest.fixture(scope="session")
def advised():
    """The opinion of one leaf, which differs from star to star, is the centre's label."""
    random = np.random.default_rng(0)
    n_nodes = N_STARS * (1 + N_LEAVES)
    adviser, sign = random.integers(N_LEAVES, size=N_STARS), random.choice([-1, 1], N_STARS)
    opinions = np.zeros(n_nodes)
    opinions[N_STARS + N_LEAVES * np.arange(N_STARS) + adviser] = sign
    table = pd.DataFrame(
        {
            "age": np.where(random.random(n_nodes) < 0.1, np.nan, random.normal(40, 9, n_nodes)),
            "city": random.choice(["Lyon", "Oslo", "Pune"], n_nodes),
            "opinion": np.array(["none", "for", "against"])[opinions.astype(int)],
        }
    )
    X, leaves = stars(table)
    y = np.where(sign > 0, "yes", "no")
    return SimpleNamespace(X=X, y=y, advisers=leaves[np.arange(N_STARS), adviser])


@pytest.fixture(scope="session", params=[GATClassifier, ChebNetClassifier])
def advised_model(request, advised):
    return request.param(max_epochs=80, random_state=0).fit(advised.X[:120], advised.y[:120])


@pytest.fixture(scope="session")
def trusting():
    """Two leaves are for and two against. The centre follows the one on the trusted edge."""
    random = np.random.default_rng(0)
    opinions = np.tile([1.0, 1.0, -1.0, -1.0], N_STARS)
    trusted = random.integers(N_LEAVES, size=N_STARS)
    links = pd.DataFrame(
        {
            "minutes": random.normal(size=len(opinions)),
            "channel": random.choice(["mail", "phone"], len(opinions)),
            "trust": np.eye(N_LEAVES)[trusted].ravel(),
        }
    )
    X, leaves = stars(np.append(np.zeros(N_STARS), opinions)[:, None], edge_features=links)
    y = trusted < 2
    model = GATClassifier(max_epochs=100, random_state=0).fit(X[:120], y[:120])
    return SimpleNamespace(
        model=model, X=X[120:], y=y[120:], leaves=leaves[np.arange(N_STARS), trusted][120:]
    )


@pytest.fixture(scope="session")
def molecules():
    """Rings of atoms, a few in each; a ring is toxic if it holds the one atom of lead."""
    random = np.random.default_rng(0)
    graphs, y = [], np.arange(80) % 2
    for toxic in y:
        size = random.integers(4, 8)
        elements, ids = random.choice(["C", "O"], size).astype(object), list("abcdefg"[:size])
        elements[2] = "Pb" if toxic else "C"
        atoms = pd.DataFrame({"element": elements, "charge": random.normal(size=size)}, ids)
        bonds = list(zip(ids, np.roll(ids, 1), strict=True))
        graphs.append(Graph(atoms, edges=bonds, edge_features=random.random(size)))
    model = GATClassifier(max_epochs=30, random_state=0).fit(graphs[:60], y[:60])
    return SimpleNamespace(model=model, X=graphs[60:], y=y[60:])
