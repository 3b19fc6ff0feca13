"""Each layer against its formula in dense NumPy, with gradients by finite differences."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from gnnauto import Graph, ops
from gnnauto.layers import ChebConv, ChebFilter, GATConv, GCNConv, SAGEConv

N = 7


def adjacency(kind):
    """A[i, j] is the weight of the edge i → j."""
    random = np.random.default_rng(3)
    weights = (random.random((N, N)) < 0.4) * (1 - np.eye(N))
    if "weighted" in kind:
        weights *= random.uniform(0.5, 4, (N, N))
    if "directed" not in kind:
        weights = np.triu(weights) + np.triu(weights).T
    if kind == "isolated":
        weights[2] = weights[:, 2] = 0
    return weights * (kind != "edgeless")


KINDS = ["plain", "directed", "weighted", "directed weighted", "isolated", "edgeless"]


def dense_gat(A, x, kernel, attention, bias, merge):
    heard = A.T.copy()
    np.fill_diagonal(heard, [row[row > 0].mean() if row.any() else 1 for row in heard])
    z = (x @ kernel).reshape(N, *attention.shape[1:])
    outputs = []
    for head in range(z.shape[1]):
        scores = (z[:, head] @ attention[1, head])[:, None] + z[:, head] @ attention[0, head]
        with np.errstate(divide="ignore"):
            logits = np.maximum(scores, 0.2 * scores) + np.log(heard)
        outputs.append(softmax(logits, axis=1) @ z[:, head])
    return np.tanh((np.hstack(outputs) if merge == "concat" else np.mean(outputs, axis=0)) + bias)


def dense_polynomials(A, kind, laplacian, lambda_max, terms, direction="forward"):
    one_way = "directed" in kind and direction == "forward"
    if "directed" in kind and not one_way:
        A = A + A.T if "weighted" in kind else np.maximum(A, A.T)
    A = A.T
    degrees = A.sum(axis=1)
    inverse = 1 / np.where(degrees > 0, degrees, 1)
    of_sources = np.where(A > 0, np.maximum(degrees, A), 1)
    L = {
        "none": np.diag(degrees) - A,
        "sym": np.eye(N) - np.sqrt(inverse)[:, None] * A / np.sqrt(of_sources),
        "rw": np.eye(N) - inverse[:, None] * A,
    }[laplacian]
    if lambda_max is None and laplacian != "none":
        lambda_max = 2
    elif lambda_max in (None, "auto") and one_way:
        lambda_max = 2 * L.diagonal().max()
    elif lambda_max in (None, "auto"):
        lambda_max = np.linalg.eigvals(L).real.max() or 1
    polynomials = [np.eye(N), 2 * L / lambda_max - np.eye(N)]
    while len(polynomials) < terms:
        polynomials.append(2 * polynomials[1] @ polynomials[-1] - polynomials[-2])
    return np.array(polynomials[:terms])


def assert_follows(formula, layer, kind, implementation):
    random = np.random.default_rng(0)
    edges = layer.prepare(Graph(adjacency=adjacency(kind), directed="directed" in kind))
    x = tf.constant(random.standard_normal((N, 4)), tf.float32)
    layer([x, edges])
    layer.set_weights([random.normal(0.2, 0.4, weight.shape) for weight in layer.weights])
    with ops.use(implementation), tf.GradientTape() as tape:
        tape.watch(x)
        out = layer([x, edges])
        probe = random.standard_normal(out.shape)
        loss = tf.reduce_sum(out * probe)
    point = [np.float64(array) for array in (x, *layer.get_weights())]
    np.testing.assert_allclose(out, formula(*point), atol=3e-5)
    for position, gradient in enumerate(tape.gradient(loss, [x, *layer.weights])):
        expected = np.zeros(point[position].shape)
        for index in np.ndindex(expected.shape):
            for step in (1e-6, -1e-6):
                moved = [array.copy() for array in point]
                moved[position][index] += step
                expected[index] += np.sum(formula(*moved) * probe) / (2 * step)
        np.testing.assert_allclose(tf.convert_to_tensor(gradient), expected, atol=2e-4)


pytestmark = [
    pytest.mark.parametrize("kind", KINDS),
    pytest.mark.parametrize("implementation", ["kernels", "portable"]),
]


@pytest.mark.parametrize("merge", ["concat", "mean"])
def test_gat(merge, kind, implementation):
    layer, A = GATConv(2, 3, merge, activation="tanh"), adjacency(kind)
    assert_follows(lambda *point: dense_gat(A, *point, merge), layer, kind, implementation)


@pytest.mark.parametrize(
    ("laplacian", "lambda_max", "units", "terms"),
    [
        ("sym", None, 3, 3),
        ("sym", "auto", 5, 4),
        ("rw", None, 5, 2),
        ("rw", "auto", 3, 4),
        ("none", None, 5, 3),
        ("none", 60.0, 3, 3),
        ("sym", 2.5, 3, 1),
    ],
)
def test_cheb_conv(laplacian, lambda_max, units, terms, kind, implementation):
    direction = "ignore" if implementation == "portable" else "forward"
    layer = ChebConv(units, terms, laplacian=laplacian, lambda_max=lambda_max, direction=direction)
    T = dense_polynomials(adjacency(kind), kind, laplacian, lambda_max, terms, direction)
    assert_follows(
        lambda x, kernel, bias: (T @ x @ kernel).sum(axis=0) + bias, layer, kind, implementation
    )


def test_cheb_filter(kind, implementation):
    terms = 6
    T = dense_polynomials(adjacency(kind), kind, "sym", None, terms)
    angles = (np.arange(terms)[::-1] + 0.5) * np.pi / terms

    def formula(x, values):
        coefficients = 2 / terms * np.cos(np.outer(range(terms), angles)) @ np.maximum(values, 0)
        coefficients[0] /= 2
        return np.tensordot(coefficients, T, 1) @ x

    assert_follows(formula, ChebFilter(terms), kind, implementation)


@pytest.mark.parametrize("units", [2, 5])
def test_gcn(units, kind, implementation):
    A = adjacency(kind).T
    means = [row[row > 0].mean() if row.any() else 0 for row in A]
    looped = A + np.diag(means)
    degrees = looped.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        operator = np.nan_to_num(looped / np.sqrt(degrees[:, None] * np.maximum(degrees, looped)))
    operator[degrees == 0] = np.eye(N)[degrees == 0]
    assert_follows(lambda x, w, b: operator @ x @ w + b, GCNConv(units), kind, implementation)


@pytest.mark.parametrize(("aggregate", "units"), [("mean", 3), ("sum", 9)])
def test_sage(aggregate, units, kind, implementation):
    A = adjacency(kind).T
    A = A / np.maximum(A.sum(axis=1, keepdims=True), 1e-9) if aggregate == "mean" else A
    layer = SAGEConv(units, aggregate)
    assert_follows(lambda x, w, b, root: x @ root + A @ x @ w + b, layer, kind, implementation)
