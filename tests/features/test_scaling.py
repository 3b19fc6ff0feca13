import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler, normalize

from gnnauto.features import FeatureEncoder
from gnnauto.features.encoder import SCALINGS
from gnnauto.graph import Graph


def encode(features, scaling="auto"):
    graph = Graph(features, edges=[])
    encoder = FeatureEncoder(scaling).fit(graph)
    out = encoder.transform(graph)
    assert out.dtype == np.float32
    assert sp.issparse(out) == encoder.sparse_
    assert out.shape == (graph.n_nodes, encoder.n_features_out_)
    return encoder, out.toarray() if encoder.sparse_ else out


def numbers(rng, density, n_rows=900):
    values = rng.normal(2, 3, (n_rows, 100)) * (rng.random((n_rows, 100)) < density)
    values[0] = 0
    return values.astype(np.float32)


@pytest.mark.parametrize("density", [0.05, 1])
def test_explicit_scalings_equal_scikit_learn(rng, density):
    x = numbers(rng, density)
    assert_array_equal(encode(x, None)[1], x)
    assert_allclose(encode(x, "row")[1], normalize(x, "l1"), atol=1e-6)
    expected = StandardScaler(with_mean=density == 1).fit_transform(x.astype(float))
    assert_allclose(encode(x, "standard")[1], expected, atol=1e-5)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("density", [0.05, 1])
def test_the_container_does_not_matter(rng, density, scaling):
    x = numbers(rng, density, 50)
    x[:, 3] = 1e6 + rng.normal(size=50)
    graphs = [
        Graph(container(x), edges=[]) for container in (np.array, sp.csc_matrix, pd.DataFrame)
    ]
    expected = encode(x, scaling)[1][[7, 7, 0]]
    for fitted in graphs:
        encoder = FeatureEncoder(scaling).fit(fitted)
        assert encoder.sparse_ == (density < 1)
        for graph in graphs:
            rows = encoder.transform(graph, [7, 7, 0])
            assert_array_equal(rows.toarray() if encoder.sparse_ else rows, expected)
            assert encoder.transform(graph, []).shape == (0, 100)


def test_auto_normalises_rows_of_counts_only(rng):
    counts = np.abs(numbers(rng, 0.05))
    assert encode(counts)[0].scaling_ == "unit"
    assert encode(numbers(rng, 0.05))[0].scaling_ == "robust"
    counts[:, 0] = 1e6 + rng.normal(size=len(counts))
    encoder, out = encode(counts)
    assert (encoder.scaling_, encoder.sparse_) == ("robust", True)
    assert abs(out[:, 0].mean()) < 0.01
    assert np.corrcoef(out[:, 0], counts[:, 0])[0, 1] > 0.999


def test_awkward_columns_stay_informative(rng):
    signal = rng.normal(size=1000)
    outlier = np.append(signal[:-1], 1e30)
    out = encode(np.column_stack([1e6 + signal, outlier, np.exp(4 * signal), np.full(1000, 3)]))[1]
    for column in out[:-1, :3].T:
        assert column.std() > 0.8
        assert np.corrcoef(column, signal[:-1])[0, 1] > 0.8
    assert not out[:, 3].any()
    assert_array_equal(encode(np.full((3, 1), 5))[1], np.ones((3, 1)))


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2),
        elements=st.floats(width=32, allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from(SCALINGS),
    st.sampled_from([0, 100]),
)
@pytest.mark.filterwarnings("error")
def test_any_finite_input_stays_finite(x, scaling, zeros):
    assert np.isfinite(encode(np.pad(x, [(0, 0), (0, zeros)]), scaling)[1]).all()


def test_wrong_counts_and_options_are_named():
    encoder = encode(np.eye(3))[0]
    for features, count in [(np.eye(4), 4), (None, 0), (pd.DataFrame(np.eye(2)), 2)]:
        with pytest.raises(ValueError, match=f"X has {count} features.*expecting 3"):
            encoder.transform(Graph(features, edges=[(0, 1)]))
    with pytest.raises(ValueError, match=r"scaling must be one of.*'standrad'"):
        encode(np.eye(3), "standrad")


def test_the_key_follows_the_fit(rng):
    x = numbers(rng, 1, 20)
    assert encode(x)[0].key_ == encode(x.copy())[0].key_
    assert len({encode(x)[0].key_, encode(x + 1)[0].key_, encode(x, "row")[0].key_}) == 3
