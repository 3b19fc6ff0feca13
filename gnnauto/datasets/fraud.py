"""A generated graph of accounts, in which fraud shows in the company that an account keeps."""

from __future__ import annotations

from numbers import Integral, Real

import numpy as np
from sklearn.utils import Bunch, check_scalar

from gnnauto.graph import Graph

LINKS_IN_CIRCLE = 4
LINKS_OUTSIDE = 1
# The distance between the classes' mean features, in standard deviations: a ROC AUC of 0.76.
FEATURE_GAP = 1.0
# A class needs this many accounts to appear in all three parts of a 60/20/20 split.
SMALLEST_CLASS = 5


def make_fraud_rings(
    n_nodes: int = 2000,
    *,
    fraud_share: float = 0.2,
    ring_size: int = 12,
    n_features: int = 8,
    random_state: int | np.random.Generator | None = 0,
) -> Bunch:
    """Generate accounts and payments, with some accounts in fraud rings. Needs no download.

    Every account belongs to a circle that is wholly honest or wholly fraudulent. It makes four
    payments within its circle and one to any account. Its own features are a weak sign of
    fraud and its degree is none, but the features and labels of its neighbours are a strong one.

    Parameters
    ----------
    n_nodes : int, default=2000
        The number of accounts.
    fraud_share : float, default=0.2
        The share of accounts that are in rings: ``1 / 401`` gives 400 honest accounts to one.
    ring_size : int, default=12
        About how many accounts make a circle, honest or not.
    n_features : int, default=8
        The number of numeric features. Together they tell as much, however many they are.
    random_state : int, Generator or None, default=0
        The seed. None gives another graph on each call.

    Returns
    -------
    Bunch
        ``graph``, ``y`` (1 for fraud, indexed by node id), and the node ids ``train``, ``val``
        and ``test`` (a stratified 60/20/20 split) and ``labelled`` (all).

    Examples
    --------
    >>> rings = make_fraud_rings(n_nodes=500, fraud_share=0.1)
    >>> X, y = rings.graph.nodes(rings.train), rings.y[rings.train]
    >>> len(X), int(y.sum())
    (300, 30)
    """
    check_scalar(n_nodes, "n_nodes", Integral, min_val=2 * SMALLEST_CLASS)
    check_scalar(ring_size, "ring_size", Integral, min_val=2)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    if not (isinstance(fraud_share, Real) and 0 < fraud_share < 1):
        raise ValueError(
            f"fraud_share must lie between 0 and 1, such as 0.05; got {fraud_share!r}."
        )
    n_fraud = round(n_nodes * fraud_share)
    if min(n_fraud, n_nodes - n_fraud) < SMALLEST_CLASS:
        raise ValueError(
            f"n_nodes={n_nodes} and fraud_share={fraud_share:g} give {n_fraud} fraudulent and "
            f"{n_nodes - n_fraud} honest accounts, but the split needs {SMALLEST_CLASS} of each. "
            "Raise n_nodes, or bring fraud_share nearer to 0.5."
        )

    rng = np.random.default_rng(random_state)
    fraudulent, honest = np.split(rng.permutation(n_nodes), [n_fraud])
    y = np.zeros(n_nodes, dtype=np.int64)
    y[fraudulent] = 1
    features = rng.standard_normal((n_nodes, n_features), dtype=np.float32)
    features[fraudulent] += FEATURE_GAP / np.sqrt(n_features)

    payers = np.repeat(np.arange(n_nodes), LINKS_OUTSIDE)
    edges = np.concatenate(
        [
            _links_in_circles(fraudulent, ring_size, rng),
            _links_in_circles(honest, ring_size, rng),
            np.column_stack([payers, rng.integers(n_nodes, size=len(payers))]),
        ]
    )
    parts = zip(_split(fraudulent, rng), _split(honest, rng), strict=True)
    train, val, test = (np.sort(np.concatenate(part)) for part in parts)
    graph = Graph(features, edges=edges)
    return Bunch(graph=graph, y=y, train=train, val=val, test=test, labelled=np.arange(n_nodes))


def _links_in_circles(accounts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Cut the accounts into runs of about `size`, and link each to others of its run."""
    n_circles = max(1, len(accounts) // size)
    bounds = np.arange(n_circles + 1) * len(accounts) // n_circles
    payer = np.repeat(np.arange(len(accounts)), LINKS_IN_CIRCLE)
    circle = np.searchsorted(bounds, payer, side="right") - 1
    start, length = bounds[circle], np.diff(bounds)[circle]
    payee = start + (payer - start + rng.integers(1, length)) % length
    return np.column_stack([accounts[payer], accounts[payee]])


def _split(accounts: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    return np.split(rng.permutation(accounts), [len(accounts) * 3 // 5, len(accounts) * 4 // 5])
