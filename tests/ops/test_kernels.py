"""The CPU kernels against the portable ops, in values and gradients."""

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from gnnauto import ops
from gnnauto.graph.blocks import receptive_field, sparse_arrays
from gnnauto.kernels import buffers

seeds = st.integers(0, 2**31 - 1)
rates = st.sampled_from([0.0, 0.3, 0.6])
widths = st.sampled_from([1, 2, 7, 8, 16, 20, 40, 64, 72, 130])
sizes = st.sampled_from([1, 2, 5, 37, 300])


def normal(random, *shape):
    return random.standard_normal(shape).astype(np.float32)


def tensors(matrix):
    return {k: tf.constant(v) for k, v in sparse_arrays(matrix, ordered=True).items()}


def random_matrix(random, n_rows, n_columns):
    """Some rows are empty, and the last one is a hub."""
    mask = random.random((n_rows, n_columns)) < 3 / n_columns
    mask[random.random(n_rows) < 0.2] = False
    mask[-1] = True
    return sp.csr_array(mask * normal(random, n_rows, n_columns))


def random_block(random, n_nodes, hops, pruned):
    matrix = random_matrix(random, n_nodes, n_nodes)
    matrix.data /= np.repeat(np.diff(matrix.indptr), np.diff(matrix.indptr)) ** 0.5 * 2
    if not pruned:
        return tensors(matrix), None, n_nodes
    block = receptive_field(matrix, np.unique(random.integers(n_nodes, size=4)), hops)
    return tensors(block.matrix), tf.constant(block.reach), len(block.nodes)


def run(name, function, arrays):
    inputs = [tf.constant(array) for array in arrays]
    with ops.use(name), tf.GradientTape() as tape:
        tape.watch(inputs)
        out = function(*inputs)
        loss = tf.reduce_sum(out * normal(np.random.default_rng(0), *out.shape))
    gradients = tape.gradient(loss, inputs, unconnected_gradients="zero")
    return [tf.convert_to_tensor(each).numpy() for each in (out, *gradients)]


def assert_agree(function, *arrays, tolerance=2e-5):
    ours, reference = run("kernels", function, arrays), run("portable", function, arrays)
    for found, expected in zip(ours, reference, strict=True):
        assert np.isfinite(found).all()
        scale = max(1, np.abs(expected).max(initial=0))
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale)


@given(seeds, sizes, widths, widths, st.sampled_from(["none", "bias", "matrix"]), st.booleans())
@example(0, 700, 130, 20, "bias", False)
def test_dense_product(seed, n_rows, n_features, units, start, fewer_rows):
    random = np.random.default_rng(seed)
    kept = (n_rows + 1) // 2 if fewer_rows else None
    starts = {"none": [], "bias": [(units,)], "matrix": [(kept or n_rows, units)]}[start]
    arrays = [
        normal(random, *shape) for shape in [(n_rows, n_features), (n_features, units), *starts]
    ]
    assert_agree(lambda x, w, start=None: ops.dense(x, w, start, kept), *arrays)


@given(seeds, sizes, widths, widths, rates, st.booleans())
def test_sparse_product_equals_the_dense_one_under_the_same_dropout(
    seed, n_rows, n_features, units, rate, fewer_rows
):
    random = np.random.default_rng(seed)
    x, kernel = random_matrix(random, n_rows, n_features), normal(random, n_features, units)
    kept, drop = (n_rows + 1) // 2 if fewer_rows else None, ops.Dropout(rate, seed)

    def product(x):
        return lambda kernel: ops.dense(ops.dropout(x, drop), kernel, None, kept)

    assert_agree(product(tensors(x)), kernel)
    as_dense = run("portable", product(tf.constant(x.toarray())), [kernel])
    for found, expected in zip(
        run("kernels", product(tensors(x)), [kernel]), as_dense, strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=2e-4)


@given(seeds, sizes, widths, widths, rates)
def test_features_gathered_on_use_equal_those_gathered_before(seed, n_nodes, width, units, rate):
    random = np.random.default_rng(seed)
    operator, reach, n_sources = random_block(random, n_nodes, 2, pruned=True)
    matrix, rows = normal(random, 50, width), random.integers(50, size=n_sources, dtype=np.int32)
    weights = normal(random, 3, width, units), normal(random, units)

    def layers(x):
        def apply(kernels, bias):
            dropped = ops.dropout(x, ops.Dropout(rate, seed))
            out = ops.chebyshev_conv(dropped, kernels, bias, operator, reach)
            return ops.dense(dropped, kernels[0], out, reach[0])

        return apply

    lazy = layers({"matrix": tf.constant(matrix), "rows": tf.constant(rows)})
    assert_agree(lazy, *weights)
    eager = run("kernels", layers(tf.constant(matrix[rows])), weights)
    for found, expected in zip(run("kernels", lazy, weights), eager, strict=True):
        np.testing.assert_array_equal(found, expected)


@given(st.lists(st.tuples(st.integers(1, 90_000), st.integers(0, 9)), max_size=40))
def test_recycled_buffers_never_overlap(requests):
    live = {}
    with buffers.reusing_buffers():
        for number, (size, slot) in enumerate(requests):
            live[slot] = number, buffers.empty(size, 2)[1:]  # a view must keep its memory
            live[slot][1][:] = number
            assert all((array == mark).all() for mark, array in live.values())


@given(seeds, sizes, widths, rates, st.sampled_from(["linear", "relu", "elu", "tanh"]))
def test_activation_with_dropout(seed, n_rows, width, rate, activation):
    x = 30 * normal(np.random.default_rng(seed), n_rows, width) ** 3
    assert_agree(lambda x: ops.dropout(x, ops.Dropout(rate, seed), activation), x)


@given(seeds, sizes, st.integers(1, 17), widths, rates, rates, st.booleans(), st.booleans())
@example(0, 300, 8, 8, 0.6, 0.6, True, False)
@example(1, 300, 3, 20, 0.3, 0.3, False, True)
def test_attention(seed, n_nodes, heads, units, on_attention, on_values, pruned, per_edge):
    random = np.random.default_rng(seed)
    edges, reach, n_sources = random_block(random, n_nodes, 1, pruned)
    arrays = [
        normal(random, n_sources, heads * units),
        normal(random, 2, heads, units) / np.float32(units**0.5),
        normal(random, heads * units),
        *[normal(random, len(edges["indices"]), heads)] * per_edge,
    ]

    def attend(z, attention, bias, edge_scores=None):
        return ops.attend(
            z, attention, bias, edges, reach, edge_scores=edge_scores,
            drop_attention=ops.Dropout(on_attention, seed),
            drop_values=ops.Dropout(on_values, seed // 2),
        )  # fmt: skip

    assert_agree(attend, *arrays, tolerance=1e-4)


@given(seeds, st.integers(1, 9))
def test_attention_with_logits_of_ten_thousand(seed, heads):
    random = np.random.default_rng(seed)
    edges, _, n_nodes = random_block(random, 60, 1, pruned=False)
    # Whole numbers add up exactly, so the two implementations see the same huge logits.
    z = random.integers(-2, 3, (n_nodes, heads * 4)).astype(np.float32)
    attention = random.integers(-1, 2, (2, heads, 4)).astype(np.float32)
    scores = random.choice(np.float32([-1e4, 1e4]), (len(edges["indices"]), heads))
    bias = np.zeros(heads * 4, np.float32)
    assert_agree(
        lambda z, a, scores: ops.attend(z, a, bias, edges, edge_scores=scores),
        *(z, attention, scores),
        tolerance=1e-4,
    )


@given(seeds, sizes, st.integers(1, 5), widths, widths, st.booleans(), st.booleans())
def test_chebyshev_convolution(seed, n_nodes, terms, n_features, units, pruned, sparse):
    random = np.random.default_rng(seed)
    operator, reach, n_sources = random_block(random, n_nodes, terms - 1, pruned)
    weights = normal(random, terms, n_features, units), normal(random, units)
    if sparse:
        x = ops.dropout(
            tensors(random_matrix(random, n_sources, n_features)), ops.Dropout(0.3, seed)
        )
        assert_agree(lambda *w: ops.chebyshev_conv(x, *w, operator, reach), *weights)
    else:
        x = normal(random, n_sources, n_features)
        assert_agree(lambda *inputs: ops.chebyshev_conv(*inputs, operator, reach), x, *weights)


@given(seeds, sizes, widths, st.booleans(), st.booleans())
def test_aggregation(seed, n_nodes, width, pruned, has_bias):
    random = np.random.default_rng(seed)
    operator, reach, n_sources = random_block(random, n_nodes, 1, pruned)
    arrays = normal(random, n_sources, width), *[normal(random, width)] * has_bias
    assert_agree(lambda x, *bias: ops.aggregate(x, operator, reach, *bias), *arrays)


@given(seeds, sizes, st.integers(1, 11), widths, st.booleans())
def test_chebyshev_filter(seed, n_nodes, terms, width, pruned):
    random = np.random.default_rng(seed)
    operator, reach, n_sources = random_block(random, n_nodes, terms - 1, pruned)
    arrays = normal(random, n_sources, width), normal(random, terms)
    assert_agree(lambda x, c: ops.chebyshev_filter(x, c, operator, reach), *arrays, tolerance=1e-4)


@given(seeds, st.sampled_from([5, 37, 700]), widths.filter(lambda width: width > 2))
def test_norms(seed, n_rows, width):
    random = np.random.default_rng(seed)
    x, gamma, beta = 5 + normal(random, n_rows, width), *normal(random, 2, width)
    assert_agree(lambda *a: ops.layer_norm(*a, 1e-5), x, gamma, beta, tolerance=2e-4)
    assert_agree(lambda *a: ops.batch_norm(*a, 1e-5)[0], x, gamma, beta, tolerance=2e-4)
    assert_agree(ops.rescale, x, x[0], gamma, beta)
    with ops.use("kernels"):
        _, mean, variance = ops.batch_norm(tf.constant(x + 1000), gamma, beta, 1e-5)
    np.testing.assert_allclose(mean, x.mean(axis=0) + 1000, rtol=1e-6)
    np.testing.assert_allclose(variance, x.var(axis=0), rtol=1e-2)


@given(seeds, sizes, widths, st.sampled_from([1, 1e4]))
def test_cross_entropy(seed, n_rows, n_classes, scale):
    random = np.random.default_rng(seed)
    targets = np.float32(random.random((n_rows, n_classes)) < 0.2) / n_rows
    logits = normal(random, n_rows, n_classes) * np.float32(scale)
    assert_agree(lambda logits: ops.cross_entropy(logits, targets)[None], logits)


@pytest.mark.parametrize("name", ["kernels", "portable"])
def test_adam_follows_its_formula(name):
    random = np.random.default_rng(0)
    lengths, steps, decays = [3, 20000, 17000], np.float32([0.1, 0.01, 0]), np.float32([0, 0.5, 2])
    w, g, m, v = normal(random, 4, sum(lengths))
    with ops.use(name):
        state = [tf.constant(each) for each in (w, m, v * v)]
        groups = tf.constant(lengths), tf.constant(steps), tf.constant(decays)
        found = ops.adam(state, tf.constant(g), groups, (0.9, 0.999), 1e-8)
    decay = np.repeat(decays, lengths)
    m, v = 0.9 * m + 0.1 * (g + decay * w), 0.999 * v * v + 0.001 * (g + decay * w) ** 2
    expected = w - np.repeat(steps, lengths) * m / (v**0.5 + 1e-8), m, v, (decay * w * w).sum() / 2
    for value, reference in zip(found, expected, strict=True):
        np.testing.assert_allclose(value, reference, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_is_unbiased_and_keeps_its_mask_for_the_gradient(rate):
    ones = tf.ones((2000, 100))
    masks = []
    for seed in (0, 1):
        with tf.GradientTape() as tape:
            tape.watch(ones)
            dropped = ops.dropout(ones, ops.Dropout(rate, seed))
        np.testing.assert_array_equal(tape.gradient(dropped, ones), dropped)
        error = (rate / (1 - rate)) ** 0.5
        assert abs(np.mean(dropped) - 1) < 4 * error / 200_000**0.5
        assert np.abs(np.mean(dropped, axis=0) - 1).max() < 5 * error / 2000**0.5
        masks.append(dropped.numpy().ravel())
    for a, b in [masks, (masks[0][1:], masks[0][:-1]), (masks[0][1:], masks[1][:-1])]:
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.01


def test_features_of_another_graph_are_refused_before_a_kernel_reads_them():
    edges, _, _ = random_block(np.random.default_rng(0), 50, 1, pruned=False)
    with pytest.raises(Exception, match="50 nodes, got 32"):
        ops.attend(tf.ones((32, 8)), tf.ones((2, 1, 8)), tf.ones(8), edges)
