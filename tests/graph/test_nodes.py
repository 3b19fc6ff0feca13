import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, train_test_split

from gnnauto.graph import Graph, as_nodes

FEATURES = np.arange(8.0).reshape(4, 2)
IDS = np.array(list("abcd"))
GRAPH = Graph(FEATURES, edges=[("a", "b")], ids=IDS)


@pytest.mark.parametrize(
    "key", [slice(None, None, -2), [3, 3, -1], [], np.array([True, False, True, False])]
)
def test_indexing_is_by_position(key):
    for chosen in (GRAPH.nodes()[key], GRAPH.nodes()[key, ...], GRAPH.nodes()[key, :]):
        assert chosen.graph is GRAPH
        assert_array_equal(chosen.ids, IDS[key])
        assert_array_equal(chosen, FEATURES[key])
        assert chosen.shape == FEATURES[key].shape


@pytest.mark.parametrize("key", [(slice(None), 0), "a", [0.5], [4], [True]])
def test_other_keys_are_refused(key):
    with pytest.raises(IndexError):
        GRAPH.nodes()[key]


def test_masks_and_ids():
    mask = [False, True, False, True]
    for chosen in (mask, np.array(mask), pd.Series(mask, IDS), iter("bd"), pd.Index(["b", "d"])):
        assert GRAPH.nodes(chosen).ids.tolist() == ["b", "d"]
    with pytest.raises(ValueError, match="each of the 4 nodes"):
        GRAPH.nodes([True, False])
    with pytest.raises(ValueError, match="another order"):
        GRAPH.nodes(pd.Series(mask, IDS[::-1]))
    with pytest.raises(TypeError, match=r"write \['ab'\]"):
        GRAPH.nodes("ab")


@pytest.mark.parametrize("container", [np.array, sp.csr_array, pd.DataFrame])
def test_an_ordinary_classifier_sees_the_features(container):
    features = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    y = features[:, 0] > 0
    X = Graph(container(features), edges=[(0, 1)]).nodes()
    assert_array_equal(
        cross_val_predict(LogisticRegression(), X, y),
        cross_val_predict(LogisticRegression(), features, y),
    )
    train, _, y_train, _ = train_test_split(X, y, random_state=0)
    assert train.graph is X.graph
    assert_array_equal(y[train.ids], y_train)


def test_pickles_keep_one_graph():
    first, second = pickle.loads(pickle.dumps([GRAPH.nodes(["c"]), GRAPH.nodes(["a"])]))
    assert first.graph is second.graph
    assert first.ids.tolist() == ["c"]
    assert first.graph.structure_key == GRAPH.structure_key


def test_as_nodes():
    nodes = GRAPH.nodes(["b"])
    assert as_nodes(nodes) is nodes
    assert_array_equal(as_nodes(GRAPH).ids, IDS)
    assert as_nodes(FEATURES) is None
