import numpy as np
import pandas as pd
import pytest

from gnnauto import Graph, load, save
from gnnauto.datasets import make_fraud_rings


@pytest.fixture(scope="session")
def rings():
    return make_fraud_rings(150, fraud_share=0.3, n_features=4)


@pytest.fixture(scope="session")
def mixed(rings):
    """The same graph, with text ids and a column of each kind."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": np.where(rng.random(150) < 0.1, np.nan, rings.graph.features[:, 0]),
            "city": rng.choice(["Lyon", "Oslo", "東京"], 150),
            "opened": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(900, size=150), "D"),
            "memo": [" ".join(rng.choice(list("abcdefghij"), 4)) for _ in range(150)],
        },
        index=[f"n{number}" for number in range(150)],
    )
    return Graph(frame, adjacency=rings.graph.incoming)


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model, **options):
        save(model, tmp_path / "model.gnnauto")
        return load(tmp_path / "model.gnnauto", **options)

    return reloaded
