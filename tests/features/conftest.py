import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def customers(rng):
    n = 120
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(3, 3, n).round(2)),
            "active": rng.random(n) < 0.5,
            "city": rng.choice(["Lyon", "Oslo", "Porto", None], n),
            "branch_id": rng.integers(100, 104, n),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "bio": [" ".join(rng.choice(list("abcdefghijklmnop"), 3)) for _ in range(n)],
            "email": [f"user{number}@example.org" for number in range(n)],
        }
    )
