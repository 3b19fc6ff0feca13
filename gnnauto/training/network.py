"""The Keras model of an estimator: graph layers with dropout, residuals and norms round them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras

from gnnauto import ops
from gnnauto.layers import ChebFilter, Readout
from gnnauto.layers.base import GraphLayer, Noise, ProjectingLayer, draw_seeds
from gnnauto.ops import NO_DROPOUT, Dropout, Sparse, Tensor

# A program draws the first weights from the estimator's seed. Keras would use the global one.
UNINITIALISED: dict[str, Any] = {"kernel_initializer": "zeros", "dtype": "float32"}
_EPSILON = 1e-5
_MOMENTUM = 0.9
_SEEDS_PER_STAGE = 3
_value = keras.ops.convert_to_tensor


class Rates(NamedTuple):
    """Dropout rates: on the features, between and within layers, and on attention."""

    inputs: Tensor = 0.0
    hidden: Tensor = 0.0
    attention: Tensor = 0.0


@keras.saving.register_keras_serializable("gnnauto")
class Stage(keras.layers.Layer):
    """``norm(layer(x) + dense(x))``, any part of which may be absent.

    `units` is the width of the dense part: a dense layer if alone, else a residual.
    """

    def __init__(
        self,
        layer: Any = None,
        units: int | None = None,
        norm: str | None = None,
        n_edge_features: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.layer, self.units, self.norm = layer, units, norm
        self.n_edge_features = n_edge_features
        self.projects = layer is None or isinstance(layer, ProjectingLayer)
        """False for filters and readouts, which have no dropout before or activation after."""
        self.hops = 0 if layer is None else layer.hops

    def build(self, input_shape: tuple[Any, int]) -> None:
        self.width = width = input_shape[1]
        if self.layer is not None:
            edges = {"features": (None, self.n_edge_features)} if self.n_edge_features else {}
            if not self.layer.built:  # as it is when loaded
                self.layer.build([input_shape, edges])
            self.width = self.layer.output_width(width)
        if self.units is not None:
            self.width = self.units
            self.kernel = self.add_weight((width, self.units), "zeros", name="kernel")
        if self.layer is None:
            self.bias = self.add_weight((self.width,), "zeros", name="bias")
        if self.norm is not None:
            self.gamma = self.add_weight((self.width,), "ones", name="gamma")
            self.beta = self.add_weight((self.width,), "zeros", name="beta")
        if self.norm == "batch":
            self.moments = self.add_weight(
                (3, self.width), "zeros", trainable=False, name="moments"
            )

    def apply(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None, noise: Noise | None
    ) -> Tensor:
        """The stage's output. `noise` is None outside training.

        With no `edges`, a graph layer's input is its terms, computed beforehand.
        """
        out = None
        if self.layer is not None and edges:
            out = self.layer.convolve(x, edges, reach, noise or Noise())
        elif self.layer is not None:
            out = self.layer.combine(x)
        if self.units is not None:
            out = self.add_dense(x, out, None if reach is None else reach[0])
        return self.normalise(out, noise is not None)

    def add_dense(self, x: Any, out: Tensor | None = None, n_rows: Tensor | None = None) -> Tensor:
        start = _value(self.bias) if self.layer is None else out
        return ops.dense(x, _value(self.kernel), start, n_rows)

    def normalise(self, out: Tensor, training: bool = False) -> Tensor:
        if self.norm == "layer":
            return ops.layer_norm(out, _value(self.gamma), _value(self.beta), _EPSILON)
        return self._batch_norm(out, training) if self.norm == "batch" else out

    def _batch_norm(self, x: Tensor, training: bool) -> Tensor:
        # The moving averages start at 0 and carry their total weight, so that they hold no trace
        # of a starting value: a variance of 1 would swamp small activations for 100 epochs.
        gamma, beta, moments = _value(self.gamma), _value(self.beta), _value(self.moments)
        if training:
            out, mean, variance = ops.batch_norm(x, gamma, beta, _EPSILON)
            latest = keras.ops.stack([mean, variance, keras.ops.ones_like(mean)])
            self.moments.assign(_MOMENTUM * moments + (1 - _MOMENTUM) * latest)
            return out
        mean, variance, weight = keras.ops.unstack(moments, 3)
        weight = keras.ops.maximum(weight, 1 - _MOMENTUM)
        scale = gamma * keras.ops.rsqrt(variance / weight + _EPSILON)
        return ops.rescale(x, mean / weight, scale, beta)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "layer": keras.saving.serialize_keras_object(self.layer),
            "units": self.units,
            "norm": self.norm,
            "n_edge_features": self.n_edge_features,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Stage":
        return cls(**config | {"layer": keras.saving.deserialize_keras_object(config["layer"])})


@keras.saving.register_keras_serializable("gnnauto")
class Network(keras.Model):
    """Stages in sequence. Called on ``[encoded features, prepare(graph)]``, it gives logits.

    The stages before `output_stage` are hidden. Any after it filter or pool the logits.
    """

    def __init__(
        self,
        stages: list[Stage],
        n_features: int,
        output_stage: int,
        activation: str,
        rates: tuple[float, ...],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stages, self.n_features, self.output_stage = stages, n_features, output_stage
        self.activation, self.rates = activation, tuple(rates)
        self.seed_generator = keras.random.SeedGenerator(0)
        self.hops = sum(stage.hops for stage in stages)
        self.n_seeds = _SEEDS_PER_STAGE * len(stages)
        width = n_features
        for stage in stages:
            if not stage.built:
                stage.build((None, width))
            width = stage.width
        self.pools = any(isinstance(stage.layer, Readout) for stage in stages)
        # An embedding skips the output stage, unless there is nothing before it or it is pooled.
        has_hidden = output_stage > 0 and not isinstance(stages[-1].layer, Readout)
        self._embedding_skips = output_stage if has_hidden else None
        self.embedding_width = stages[output_stage - has_hidden].width
        self.built = True

    @property
    def graph_layer(self) -> GraphLayer:
        """A layer that stands for all in preparing edges."""
        return next(stage.layer for stage in self.stages if stage.layer is not None)

    def prepare(self, graph: Any, edge_features: Any = None) -> Sparse:
        edges = self.graph_layer.prepare(graph, edge_features)
        if not any(stage.n_edge_features for stage in self.stages):
            edges.pop("features", None)
        return edges

    def steps(self, embed: bool = False) -> Iterator[tuple[Stage, str]]:
        """The stages that make the logits or the embeddings, and the activation after each."""
        for position, stage in enumerate(self.stages):
            if not (embed and position == self._embedding_skips):
                is_hidden = stage.projects and position < self.output_stage
                yield stage, self.activation if is_hidden else "linear"

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        features, edges = self.graph_layer._unpack(inputs, self.n_features)
        if not training:
            return self.forward(features, edges)
        seeds = iter(draw_seeds(self.seed_generator, self.n_seeds))
        return self.forward(features, edges, None, Rates(*self.rates), seeds)

    def forward(
        self,
        x: Any,
        edges: Sparse,
        reach: Tensor | None = None,
        rates: Rates | None = None,
        seeds: Iterator[Tensor] | None = None,
        embed: bool = False,
    ) -> Tensor:
        """Logits, or with `embed` what they are made from. `rates` and `seeds` mean training."""
        reach = None if self.pools else reach
        remaining, activation, is_input = self.hops, "linear", True
        for stage, following in self.steps(embed):
            drop, noise = NO_DROPOUT, None
            if rates is not None and seeds is not None:
                if stage.projects:
                    drop = Dropout(rates.inputs if is_input else rates.hidden, next(seeds))
                    is_input = False
                noise = Noise(
                    Dropout(rates.attention, next(seeds)), Dropout(rates.hidden, next(seeds))
                )
            remaining -= stage.hops
            own = None if reach is None else reach[remaining : remaining + stage.hops + 1]
            x = stage.apply(ops.dropout(x, drop, activation), edges, own, noise)
            activation = following
        x = ops.dropout(x, NO_DROPOUT, activation)
        return x[: reach[0]] if embed and reach is not None else x

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "stages": [keras.saving.serialize_keras_object(stage) for stage in self.stages],
            "n_features": self.n_features,
            "output_stage": self.output_stage,
            "activation": self.activation,
            "rates": self.rates,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Network":
        stages = [keras.saving.deserialize_keras_object(stage) for stage in config["stages"]]
        return cls(stages, **{key: value for key, value in config.items() if key != "stages"})


def stack(
    layers: Sequence[tuple[GraphLayer | None, int]],
    n_features: int,
    n_edge_features: int,
    config: dict[str, Any],
) -> Network:
    """Assemble a network from (layer, output width) pairs; None stands for a dense layer.

    The last layer with a kernel makes the output. A readout comes just before it if it is the
    linear head, else last.
    """
    stages = []
    output = max(at for at, (layer, _) in enumerate(layers) if not isinstance(layer, ChebFilter))
    for position, (layer, width) in enumerate(layers):
        if isinstance(layer, ChebFilter):
            stages.append(Stage(layer, dtype="float32"))
            continue
        # Terms computed beforehand begin with the input itself, which is a residual already.
        has_dense = layer is None or (config["residual"] and not config["precomputed"])
        norm = config["norm"] if position < output else None
        heard = 0 if layer is None else n_edge_features
        stages.append(Stage(layer, width if has_dense else None, norm, heard, dtype="float32"))
    if config["readout"] is not None:
        readout = Stage(Readout(config["readout"], dtype="float32"), dtype="float32")
        stages.insert(output if config["linear_head"] else len(stages), readout)
        output += config["linear_head"]
    rates = config["input_dropout"], config["dropout"], config.get("attention_dropout", 0.0)
    return Network(stages, n_features, output, config["activation"], rates, dtype="float32")
