"""Edge features and readouts against their formulas in NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from gnnauto import Graph, ops
from gnnauto.layers import ChebConv, GATConv, Readout

N = 7


@pytest.mark.parametrize("implementation", ["kernels", "portable"])
def test_edge_features_join_the_attention_logit(implementation):
    random = np.random.default_rng(0)
    A = (random.random((N, N)) < 0.4) * (1 - np.eye(N)) * random.uniform(0.5, 4, (N, N))
    A[:, 2] = 0  # its loop then has zeros
    pairs, features = np.argwhere(A), random.standard_normal((N, N, 3))
    given = {"weights": A[A > 0], "edge_features": features[A > 0]}
    graph = Graph(edges=pairs, **given, ids=range(N), directed=True)
    for node in range(N):
        features[node, node] = features[A[:, node] > 0, node].sum(0) / max(1, sum(A[:, node] > 0))
    heard = A.T + np.diag([row[row > 0].mean() if row.any() else 1 for row in A.T])

    def formula(x, kernel, attention, bias, edge_kernel):
        z = (x @ kernel).reshape(N, 2, 3)
        source, target = np.einsum("nhu,rhu->rnh", z, attention)
        scores = target[:, None] + source + features.transpose(1, 0, 2) @ edge_kernel
        weights = heard[:, :, None] * np.exp(np.maximum(scores, 0.2 * scores))
        return (
            np.einsum("ijh,jhu->ihu", weights / weights.sum(1, keepdims=True), z).reshape(N, 6)
            + bias
        )

    layer, x = GATConv(3, 2), random.standard_normal((N, 4)).astype(np.float32)
    edges = layer.prepare(graph)
    layer([x, edges])
    *others, edge_kernel = [weight.astype(float) for weight in layer.get_weights()]
    with ops.use(implementation), tf.GradientTape() as tape:
        out = layer([x, edges])
        total = tf.reduce_sum(out**2)
    np.testing.assert_allclose(out, formula(x, *others, edge_kernel), atol=1e-5)
    step = 1e-6 * random.standard_normal(edge_kernel.shape)
    up, down = (np.sum(formula(x, *others, edge_kernel + sign * step) ** 2) for sign in (1, -1))
    slope = np.sum(tape.gradient(total, layer.edge_kernel) * step)
    assert slope == pytest.approx((up - down) / 2, rel=1e-3)


@pytest.mark.parametrize("kind", ["sum", "mean", "max", "attention"])
def test_readouts_pool_each_graph(kind):
    random = np.random.default_rng(0)
    parts = [random.normal(-2, 1, (size, 3)).astype(np.float32) for size in (4, 1, 6)]
    inputs = [np.vstack(parts), ChebConv(1).prepare([Graph(part, edges=[]) for part in parts])]
    layer, gate = Readout(kind), random.standard_normal(3)
    layer(inputs)
    if kind == "attention":
        layer.set_weights([gate])
    expected = [
        softmax(part @ gate) @ part if kind == "attention" else getattr(part, kind)(axis=0)
        for part in parts
    ]
    np.testing.assert_allclose(layer(inputs), expected, rtol=1e-5)
