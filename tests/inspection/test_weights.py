"""Attention and frequency responses, against dense formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

from gnnauto import ChebNetClassifier, ChebNetRegressor, GATClassifier, Graph
from gnnauto.inspection import attention, frequency_response

N = 12
RANDOM = np.random.default_rng(0)
FEATURES, IDS = RANDOM.normal(size=(N, 3)), np.array([f"n{node}" for node in range(N)])
WEIGHTS = RANDOM.uniform(0.5, 3, (N, N)) * (RANDOM.random((N, N)) < 0.25) * (1 - np.eye(N))
WEIGHTS[:, 5] = 0  # n5 hears nobody
SOURCES, TARGETS = np.nonzero(WEIGHTS)
GRAPH = Graph(
    FEATURES,
    edges=np.column_stack([IDS[SOURCES], IDS[TARGETS]]),
    weights=WEIGHTS[SOURCES, TARGETS],
    edge_features=RANDOM.normal(size=(len(SOURCES), 2)),
    ids=IDS,
    directed=True,
)


def test_attention_is_the_papers_formula():
    model = GATClassifier(heads=3, output_heads=2, residual=False, max_epochs=5, random_state=0)
    model.fit(GRAPH, np.arange(N) % 2)
    heard, loops = WEIGHTS.T.copy(), np.diag_indices(N)
    counts = np.maximum((heard > 0).sum(axis=1), 1)
    of_edges = np.zeros((N, N, 2))
    of_edges[heard > 0] = model.edge_encoder_.transform(GRAPH)
    of_edges[loops] = of_edges.sum(axis=1) / counts[:, None]
    heard[loops] = np.where(heard.any(axis=1), heard.sum(axis=1) / counts, 1)
    log_weights = np.log(heard, out=np.full((N, N), -np.inf), where=heard > 0)

    x, expected = model.encoder_.transform(GRAPH), {}
    for number, stage in enumerate(model.model_.stages, 1):
        layer = stage.layer
        z = (x @ np.array(layer.kernel)).reshape(N, layer.heads, -1)
        of_source, of_target = (z * np.array(layer.attention)[:, None]).sum(axis=3)
        scores = of_target[:, None] + of_source + of_edges @ np.array(layer.edge_kernel)
        alpha = softmax(np.maximum(scores, 0.2 * scores) + log_weights[:, :, None], axis=1)
        for target, source, head in np.argwhere(alpha > 0):
            if target in (3, 5, 9):
                expected[IDS[source], IDS[target], number, head + 1] = alpha[target, source, head]
        if number == 1:
            x = np.einsum("ijh,jhu->ihu", alpha, z).reshape(N, -1) + np.array(layer.bias)
            x = np.where(x > 0, x, np.expm1(x))

    table = attention(model, GRAPH.nodes(["n9", "n3", "n5", "n9"]))
    assert list(table) == ["source", "target", "layer", "head", "weight", "self_loop"]
    assert len(table) == len(expected)
    found = table.set_index(["source", "target", "layer", "head"])["weight"].to_dict()
    assert found == pytest.approx(expected, abs=1e-5)
    assert table["self_loop"].equals(table["source"] == table["target"])


def test_attention_sums_to_one_and_goes_to_the_trusted_edge(trusting):
    table = attention(trusting.model, trusting.X)
    sums = table.groupby(["target", "layer", "head"])["weight"].sum()
    np.testing.assert_allclose(sums, np.ones(30 * (8 + 1)), atol=1e-5)
    trusted = table[table["source"].isin(trusting.leaves)]
    assert trusted.groupby(["layer", "head"])["weight"].mean().max() > 0.6


def test_attention_in_a_list_of_graphs(molecules):
    first, second = molecules.X[:2]
    table = attention(molecules.model, [second, first, second])
    np.testing.assert_allclose(
        table.groupby(["graph", "target", "layer", "head"])["weight"].sum(), 1, atol=1e-5
    )
    alone = attention(molecules.model, [first])
    assert set(alone["target"]) == set(first.ids)
    pd.testing.assert_frame_equal(
        table[table["graph"] == 1].reset_index(drop=True), alone.assign(graph=1), atol=1e-5
    )


@pytest.mark.parametrize(
    "options",
    [{"K": 4, "residual": True}, {"K": 6, "filter": "interpolated", "filter_start": "low-pass"}],
)
def test_the_response_is_what_the_network_does_to_an_eigenvector(options):
    # A ring of 12 has the eigenvalues 1 − cos(30° k), among them 0, 0.5, 1, 1.5 and 2.
    ring = np.roll(np.eye(N), 1, axis=1) + np.roll(np.eye(N), -1, axis=1)
    graph = Graph(FEATURES, adjacency=ring)
    model = ChebNetRegressor(
        n_layers=1, linear_head=False, max_epochs=20, random_state=0, **options
    )
    network = model.fit(graph, FEATURES[:, :2]).model_
    eigenvalues, vectors = np.linalg.eigh(np.eye(N) - ring / 2)

    def run(x):
        return np.array(network([x.astype(np.float32), network.prepare(graph)]))

    table = frequency_response(model, n_points=5)
    assert table["frequency"].tolist() == [0, 0.5, 1, 1.5, 2]
    for frequency, response in table[["frequency", "response"]].to_numpy():
        vector = vectors[:, np.abs(eigenvalues - frequency).argmin()]
        gains = np.array(
            [vector @ (run(np.outer(vector, one)) - run(0 * FEATURES)) for one in np.eye(3)]
        )
        if "filter" in options:
            np.testing.assert_allclose(
                gains, response * np.array(network.stages[0].kernel), atol=1e-4
            )
        else:
            assert response == pytest.approx(np.linalg.norm(gains) / 3**0.5, abs=1e-4)


def test_each_family_is_told_what_it_lacks(advised_model, advised):
    if isinstance(advised_model, ChebNetClassifier):
        assert frequency_response(advised_model)["layer"].unique().tolist() == [1, 2]
        with pytest.raises(TypeError, match="has no attention"):
            attention(advised_model, advised.X)
        return
    with pytest.raises(TypeError, match="no spectral filter"):
        frequency_response(advised_model)
    with pytest.raises(ValueError, match="X is empty"):
        attention(advised_model, advised.X[:0])
    with pytest.raises(NotFittedError):
        attention(GATClassifier(), advised.X)
