"""Bad input gets an error that names it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from gnnauto import ChebNetClassifier, GATClassifier, Graph, MapFeatures


@pytest.mark.parametrize(
    "model",
    [
        GATClassifier(norm="layers"),
        GATClassifier(heads=0),
        GATClassifier(dropout=1),
        GATClassifier(monitor="acuracy"),
        GATClassifier(activation="rulu"),
        GATClassifier(scaling="standrad"),
        ChebNetClassifier(K=2.5),
        ChebNetClassifier(filter="interpolate"),
        ChebNetClassifier(laplacian="symmetric"),
        ChebNetClassifier(lambda_max=0.5),
        ChebNetClassifier(learning_rate=float("nan")),
    ],
    ids=repr,
)
def test_a_bad_option_is_named(model, data):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=name):
        model.fit(*data.train)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b", None], "Leave unlabelled nodes out"),
        (["a", "b", float("nan")], "Leave unlabelled nodes out"),
        (np.array(["a", "b", ""]), "Leave unlabelled nodes out"),
        (pd.Series([0, 1, None], dtype="Int64"), "Leave unlabelled nodes out"),
        ([0, 1], "3 nodes and 2 labels"),
        ([0.5, 0.25, 1.0], "continuous"),
        ([0, "0", 1], "mixes text and numbers"),
        ([1, 1, 1], "1 class"),
        (2 * np.eye(3), "indicator matrix"),
        ([{"a"}, {"a", "b"}, {"b"}], "MultiLabelBinarizer"),
        (pd.Series([0, 1, 1], index=[2, 0, 1]), "another order"),
    ],
)
def test_bad_labels(labels, message, data):
    with pytest.raises(ValueError, match=message):
        GATClassifier().fit(data.X[:3], labels)


def test_minus_one_is_a_class_with_a_warning(data):
    with pytest.warns(UserWarning, match="-1 is a class"):
        model = GATClassifier(max_epochs=1).fit(data.X[:3], [-1, 0, 1])
    assert model.classes_.tolist() == [-1, 0, 1]


def test_bad_validation_data(data):
    X_val, y_val = data.validation.values()
    for arguments, message in [
        ({"X_val": X_val}, "together"),
        ({"X_val": data.X[50:70], "y_val": data.y[50:70]}, "overlaps the training nodes in 10"),
        ({"X_val": X_val, "y_val": y_val.astype(str)}, "Encode both alike"),
    ]:
        with pytest.raises(ValueError, match=message):
            GATClassifier().fit(*data.train, **arguments)


def test_bad_features(make, data):
    with pytest.raises(ValueError, match="MapFeatures"):
        make().fit(data.features, data.y)
    with pytest.raises(ValueError, match="already has a graph"):
        make(n_neighbors=3).fit(*data.train)
    with pytest.raises(ValueError, match="NaN"):
        make(n_neighbors=3).fit(np.where(data.features > 2, np.nan, data.features), data.y)
    with pytest.raises(ValueError, match=r"4 features.*5 features"):
        make().fit(*data.train).predict(
            Graph(data.features[:, :4], edges=data.edges, weights=data.weights)
        )


def test_text_ids_reveal_a_misordered_series_and_an_overlap_in_a_rebuilt_graph(data):
    ids = np.array([f"n{i}" for i in range(len(data.y))])
    graph = Graph(data.features, ids=ids, edges=ids[data.edges])
    with pytest.raises(ValueError, match="another order"):
        GATClassifier().fit(graph.nodes(ids[:30]), pd.Series(data.y, ids)[20:50])
    rebuilt = Graph(data.features[::-1], ids=ids[::-1], edges=ids[data.edges])
    with pytest.raises(ValueError, match="overlaps"):
        GATClassifier().fit(graph[:30], data.y[:30], X_val=rebuilt[-30:], y_val=data.y[:30])


@pytest.mark.parametrize("first_id", [0, 10**6])
def test_validation_nodes_may_not_overlap_a_subgraph_that_is_trained_on(data, first_id):
    whole = Graph(data.features, edges=data.edges + first_id, ids=np.arange(240) + first_id)
    part, model = whole.subgraph(whole.ids[:100]), GATClassifier(max_epochs=1)
    with pytest.raises(ValueError, match="overlaps the training nodes in 10 ids"):
        model.fit(part, data.y[:100], X_val=whole[90:120], y_val=data.y[90:120])
    other = Graph(data.features[100:], edges=[(0, 1)])
    assert model.fit(part, data.y[:100], X_val=other, y_val=data.y[100:]).n_iter_ == 1


def test_validation_graphs_may_not_overlap_after_their_features_are_mapped(data):
    graphs = [Graph(data.features[at : at + 3], edges=[(0, 1)]) for at in range(12)]
    mapped = MapFeatures(StandardScaler()).fit(graphs).transform
    with pytest.raises(ValueError, match="overlaps X in 3 graphs"):
        GATClassifier().fit(mapped(graphs), data.y[:12], X_val=mapped(graphs[:3]), y_val=data.y[:3])


def test_inductive_training_with_no_edge_left_warns(data):
    pairs = Graph(data.features, edges=np.arange(240).reshape(2, -1).T)
    model = ChebNetClassifier(K=2, batch_size=16, inductive=True, validation_fraction=0.2)
    with pytest.warns(UserWarning, match="No edge joins"):
        model.set_params(max_epochs=1).fit(pairs[:120], data.y[:120])


def test_another_keras_backend_is_refused(data, monkeypatch):
    monkeypatch.setattr("keras.backend.backend", lambda: "jax")
    with pytest.raises(RuntimeError, match="KERAS_BACKEND=tensorflow"):
        GATClassifier(hidden_size=13).fit(*data.train)
