import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from gnnauto.features import FeatureEncoder, NeighbourGraph


def heard(nodes):
    return nodes.graph.incoming[nodes.positions][:, : nodes.graph.n_anchored].toarray()


@pytest.mark.parametrize("container", [np.array, sp.csr_array, pd.DataFrame])
def test_edges_equal_scikit_learn(rng, container):
    x = rng.normal(size=(50, 3)) * [1, 10, 1000]
    x.flags.writeable = False
    scaled = StandardScaler().fit(x[:40]).transform(x)
    search = NearestNeighbors(n_neighbors=4).fit(scaled[:40])
    among_training = search.kneighbors_graph().toarray()
    among_training = np.maximum(among_training, among_training.T)

    linker = NeighbourGraph(4)
    assert_array_equal(
        linker.fit_transform(container(x[:40])).graph.incoming.toarray(), among_training
    )
    new = linker.transform(container(x[40:]))
    expected = np.vstack([among_training, search.kneighbors_graph(scaled[40:]).toarray()])
    assert_array_equal(new.graph.incoming.toarray(), np.pad(expected, [(0, 0), (0, 10)]))
    assert new.graph.n_anchored == 40
    assert_array_equal(np.float32(new), np.float32(x[40:]))


@pytest.mark.parametrize(("width", "density"), [(2, 0.5), (20, 0.2), (80, 0.03)])
def test_ties_do_not_depend_on_the_other_new_rows(rng, width, density):
    x = 0.3 * (rng.random((900, width)) < density)
    linker = NeighbourGraph(5).fit(x[:600])
    together = heard(linker.transform(x[600:]))
    assert_array_equal(together.sum(axis=1), 5)
    assert_array_equal(heard(linker.transform(x[600:][::-1]))[::-1], together)
    for row in range(15):
        assert_array_equal(heard(linker.transform(x[[600 + row]])), together[[row]])


@pytest.mark.parametrize("n_rows", [1, 2, 4])
def test_with_few_rows_all_are_neighbours(n_rows):
    linker = NeighbourGraph(5)
    assert linker.fit_transform(np.ones((n_rows, 2))).graph.n_edges == n_rows * (n_rows - 1) / 2
    assert heard(linker.transform(np.zeros((3, 2)))).all()


def test_new_rows_of_a_mixed_table_are_encoded_as_in_training(customers):
    linker = NeighbourGraph(3)
    training = linker.fit_transform(customers.set_axis([0] * len(customers)))
    encoder = FeatureEncoder().fit(training.graph)
    later = customers.drop(columns="email").iloc[:9, ::-1].astype("string")
    new = linker.transform(later)
    expected = encoder.transform(training.graph, [*range(len(customers)), *range(9)])
    assert_array_equal(encoder.transform(new.graph), expected)
    assert heard(new).diagonal().all()


def test_misuse_is_named(customers):
    with pytest.raises(ValueError, match="positive integer"):
        NeighbourGraph(0).fit(np.eye(3))
    with pytest.raises(ValueError, match=r"no usable column.*'email'"):
        NeighbourGraph().fit(customers[["email"]])
    with pytest.raises(ValueError, match=r"X has 2 features.*expecting 3"):
        NeighbourGraph().fit(np.eye(3)).transform(np.eye(2))
