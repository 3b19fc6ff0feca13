"""The loss, stopping, weights and callbacks."""

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, log_loss

from gnnauto import GATClassifier, Graph, ops
from gnnauto.graph.cache import cache_limit

QUIET = {"dropout": 0.0}


def test_the_loss_is_the_weighted_mean_plus_half_the_squared_kernels(make, data):
    weights = np.linspace(0.5, 3, 60)
    options = QUIET | {"l2": 0.03, "class_weight": {0: 4, 1: 1, 2: 1}}
    model = make(max_epochs=5, **options).fit(*data.train, weights)
    X, y = data.train
    expected = log_loss(y, model.predict_proba(X), sample_weight=weights * np.where(y == 0, 4, 1))
    kernels = [w.numpy() for w in model.model_.weights if w.name in ("kernel", "attention")]
    expected += 0.03 / 2 * sum((kernel**2).sum() for kernel in kernels)
    longer = make(max_epochs=6, **options).fit(*data.train, weights)
    assert longer.history_["loss"][-1] == pytest.approx(expected, rel=1e-4)


def test_pruned_training_equals_keras_adam_on_the_whole_graph(make, data):
    starts = []
    spy = keras.callbacks.LambdaCallback()
    spy.on_train_begin = lambda logs: starts.append(spy.model.get_weights())
    X, y = data.X[:6], data.y[:6]
    fitted = make(max_epochs=4, l2=0.0, residual=True, callbacks=[spy], **QUIET).fit(X, y)
    model = fitted.model_
    model.set_weights(starts[0])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01, epsilon=1e-8), loss, run_eagerly=True)
    inputs = fitted.encoder_.transform(data.graph), model.prepare(data.graph)
    mask = (np.arange(len(data.y)) < 6) * len(data.y) / 6
    with ops.use("portable"):
        losses = [model.train_step((inputs, data.y, mask)) for _ in range(4)]
    assert float(losses[-1]["loss"]) == pytest.approx(np.mean(fitted.history_["loss"]), rel=1e-4)


def test_the_portable_ops_train_to_the_same_model(make, data):
    options = {"max_epochs": 5, "dropout": 0.3, "norm": "batch", "consistency": 1.0}
    with ops.use("portable"):
        portable = make(**options).fit(*data.train, **data.validation).history_
    kernels = make(**options).fit(*data.train, **data.validation).history_
    assert_allclose(portable["loss"], kernels["loss"], rtol=1e-3)


def test_a_repeated_node_counts_as_a_doubled_weight(make, data):
    twice = make().fit(data.X[[0, 1, 2, 2]], [0, 1, 2, 2])
    doubled = make().fit(data.X[:4], [0, 1, 2, 0], [1, 1, 2, 0])
    assert_array_equal(twice.predict_proba(data.X), doubled.predict_proba(data.X))


def test_early_stopping_restores_the_best_epoch(make, data):
    model = make(max_epochs=500, patience=5, learning_rate=0.05).fit(*data.train, **data.validation)
    losses = model.history_["val_loss"]
    assert model.n_iter_ == len(losses) == np.argmin(losses) + 6
    found = log_loss(data.validation["y_val"], model.predict_proba(data.validation["X_val"]))
    assert found == pytest.approx(min(losses), rel=1e-4)


def test_a_scorer_chooses_the_epoch(make, data):
    model = make(monitor="f1_macro").fit(*data.train, **data.validation)
    predicted = model.predict(data.validation["X_val"])
    found = f1_score(data.validation["y_val"], predicted, average="macro")
    assert found == max(model.history_["val_score"])


def test_validation_labels_are_never_trained_on(make, data):
    X_val, y_val = data.validation.values()
    fits = [make().fit(*data.train, X_val=X_val, y_val=y) for y in (y_val, (y_val + 1) % 3)]
    assert fits[0].history_["loss"] == fits[1].history_["loss"]


def test_only_plentiful_labels_are_held_out(make, data):
    assert make().fit(*data.train).config_["validation_fraction"] is None
    assert "val_loss" in make(validation_fraction=0.2).fit(*data.train).history_
    large = Graph(np.resize(data.features, (1200, 5)), edges=data.edges)
    assert make().fit(large, np.arange(1200) % 3).config_["validation_fraction"] == 0.1


def test_explicit_values_stand_and_auto_ones_are_settled(make, data):
    config = make(dropout=0.25, l2=0).fit(*data.train).config_
    assert (config["dropout"], config["input_dropout"], config["l2"]) == (0.25, 0.25, 0)
    assert "auto" not in config.values()


def test_warm_start_goes_on_and_a_failed_fit_loses_nothing(make, data):
    model = make(warm_start=True, **QUIET).fit(*data.train).fit(*data.train)
    losses, before = model.history_["loss"], model.predict_proba(data.X)
    assert model.n_iter_ == len(losses) == 40
    assert losses[20] < losses[19]
    with pytest.raises(ValueError, match="warm_start cannot change hidden_size"):
        model.set_params(hidden_size=3).fit(*data.train)
    with pytest.raises(FloatingPointError, match="learning_rate"):
        model.set_params(warm_start=False, learning_rate=1e30).fit(*data.train)
    assert_array_equal(model.predict_proba(data.X), before)


def test_keras_callbacks_see_and_steer_training(data, tmp_path):
    freeze = keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 if epoch < 3 else 0.0)
    callbacks = [
        freeze,
        keras.callbacks.EarlyStopping("val_loss", patience=2),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
    ]
    model = GATClassifier(callbacks=callbacks, random_state=0).fit(*data.train, **data.validation)
    assert model.n_iter_ == 5 == len((tmp_path / "log.csv").read_text().splitlines()) - 1
    saved = keras.saving.load_model(tmp_path / "best.keras")
    np.testing.assert_equal(saved.get_weights(), list(model.weights_.values()))


def test_a_function_can_stop_training(make, data):
    assert make(callbacks=[lambda epoch, logs: epoch == 2]).fit(*data.train).n_iter_ == 3


def test_class_weights_go_by_label_even_if_it_is_a_digit(make, data):
    X, y = data.train
    by_text = make(class_weight={"0": 5}).fit(X, y.astype(str))
    by_row = make().fit(X, y, np.where(y == 0, 5, 1))
    assert by_text.history_ == by_row.history_
    with pytest.raises(ValueError, match="class_weight names"):
        make(class_weight={"zero": 5}).fit(X, y)


def test_a_shuffled_table_keeps_its_own_weights(make, data):
    table = pd.DataFrame(data.features).assign(y=data.y, w=2.0).sample(frac=1, random_state=0)
    model = make(n_neighbors=3).fit(table[[0, 1, 2]], table["y"], table["w"])
    assert model.score(table[[0, 1, 2]], table["y"]) > 0.5


def test_large_blocks_share_the_features_and_train_alike(make, data, monkeypatch):
    few, many = (data.X[:3], data.y[:3]), (data.X[3:], data.y[3:])

    def histories(graph):
        fits = [
            make(max_epochs=3, n_layers=1).fit(graph[X.ids], y, X_val=graph[V.ids], y_val=v)
            for (X, y), (V, v) in [(few, many), (many, few)]
        ]
        return [fit.history_ for fit in fits]

    copied = histories(data.graph)
    monkeypatch.setattr("gnnauto.network.feeder._MOST_VALUES_COPIED", 0)
    with cache_limit(0):
        assert histories(data.graph) == copied


def test_a_warm_start_on_other_labels_holds_out_none_that_it_trained_on(make, data, monkeypatch):
    monkeypatch.setattr("gnnauto.estimators.parameters._FEWEST_LABELS_TO_HOLD_OUT", 50)
    model, shares = make(warm_start=True, max_epochs=1), []
    for n_labels in (60, 60, 90, 90):
        shares.append(
            model.fit(data.X[:n_labels], data.y[:n_labels]).config_["validation_fraction"]
        )
    assert shares == [0.1, 0.1, None, None]
