"""A family defined outside the package needs nothing but its own declarations."""

from dataclasses import dataclass

import numpy as np
import pytest

import gnnauto
from gnnauto import TunerSearchCV, inspection, ops
from gnnauto.datasets import make_fraud_rings
from gnnauto.estimators import GraphClassifier, estimator_class
from gnnauto.families.base import Family, NetworkOptions
from gnnauto.families.convolution import Convolution, Weight, bias, kernel
from gnnauto.families.options import RATE, option, with_parameters
from gnnauto.graph.operators import Operator, normalised, row_sums


@dataclass(frozen=True)
class Mean(Operator):
    def build(self, graph):
        return normalised(graph.incoming_weights, row_sums(graph.incoming_weights), "rw")


@dataclass(frozen=True)
class Blend(Convolution):
    """A node's own projection, plus a learned multiple of its neighbours' mean."""

    units: int
    start: float

    operator = Mean()

    def output_width(self, width):
        return self.units

    def weights(self, width, n_edge_features):
        return [kernel("w", width, self.units), Weight("share", (1,), self.start), bias(self.units)]

    def apply(self, weights, x, edges, reach, noise):
        z = ops.dense(x, weights["w"], weights["bias"])
        own = z if reach is None else z[: reach[0]]
        return own + weights["share"] * ops.aggregate(z, edges, reach)


@with_parameters
class BlendOptions(NetworkOptions):
    start: float = option(RATE, default=0.5, fixed=True)


class Blending(Family):
    name, title, Options = "blend", "Blend", BlendOptions

    def layer(self, options, units):
        return Blend(units, options.start)


@with_parameters
class BlendClassifier(BlendOptions, GraphClassifier):
    family = Blending()


def test_it_trains_tunes_predicts_explains_and_is_saved(tmp_path, monkeypatch):
    rings = make_fraud_rings(400)
    X, y, test = rings.graph.nodes(rings.train), rings.y[rings.train], rings.graph.nodes(rings.test)
    search = TunerSearchCV(BlendClassifier(max_epochs=30), max_trials=2, cv=2, random_state=0)
    model = search.set_params(verbose=0).fit(X, y).best_estimator_
    assert search.best_params_.keys() == {"hidden_size", "dropout", "l2"}
    assert model.score(test, rings.y[rings.test]) > 0.88
    assert model.weights_["0.layer.share"] != 0.5
    expected = model.predict_proba(test)

    why = inspection.explain(model, test[:1], top=None)
    move = (why.predictions["value"] - why.predictions["baseline"]).item()
    assert why.features["contribution"].sum() == pytest.approx(move, abs=0.05)

    with pytest.warns(UserWarning, match="trusted"):
        gnnauto.save(model, tmp_path / "model")
    loaded = gnnauto.load(tmp_path / "model", trusted=[BlendClassifier])
    monkeypatch.setattr("gnnauto.network.planning._PREDICTION_LIMIT", 1)  # layer by layer
    np.testing.assert_allclose(loaded.predict_proba(test), expected, atol=1e-5)


def test_its_limits_hold_and_unknown_names_raise():
    with pytest.raises(ValueError, match="BlendClassifier's start must be a number from 0"):
        BlendClassifier(start=2).fit(make_fraud_rings(100).graph, np.arange(100) % 2)
    with pytest.raises(ValueError, match=r"no family 'gin'\. Choose from gat, chebnet"):
        estimator_class("gin", regression=False)
