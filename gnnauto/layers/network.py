"""An estimator's network as a Keras model: variables round an `Architecture`'s forward pass.

Saved Keras models hold the names of these classes and of their arguments.
"""

from typing import Any, Self

import keras

from gnnauto.families.base import Rates
from gnnauto.graph import as_examples
from gnnauto.layers.base import GraphLayer, add_constant, draw_seeds
from gnnauto.network import stage as plain
from gnnauto.network.architecture import Architecture, Batch, Training
from gnnauto.ops import Sparse, Tensor


@keras.saving.register_keras_serializable("gnnauto")
class Stage(keras.layers.Layer):
    """Holds the variables of a `plain.Stage`, whose fields its arguments are."""

    def __init__(
        self,
        layer: GraphLayer | None = None,
        units: int | None = None,
        norm: str | None = None,
        n_edge_features: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.layer, self.units, self.norm = layer, units, norm
        self.n_edge_features = n_edge_features

    def describe(self, input_width: int) -> plain.Stage:
        convolution = None if self.layer is None else self.layer.convolution
        return plain.Stage(input_width, convolution, self.units, self.norm, self.n_edge_features)

    def build(self, input_shape: tuple[Any, int]) -> None:
        if self.layer is not None and not self.layer.built:  # it is built when loaded
            edges = {"features": (None, self.n_edge_features)} if self.n_edge_features else {}
            self.layer.build([input_shape, edges])
        for name, weight in self.describe(input_shape[1]).weights().items():
            if not name.startswith("layer."):
                setattr(self, weight.name, add_constant(self, weight))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "layer": keras.saving.serialize_keras_object(self.layer),
            "units": self.units,
            "norm": self.norm,
            "n_edge_features": self.n_edge_features,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"layer": keras.saving.deserialize_keras_object(config["layer"])})


@keras.saving.register_keras_serializable("gnnauto")
class Network(keras.Model):
    """Called on ``[encoded features, prepare(graph)]``, it gives logits.

    Its weights come in the order of ``architecture.weights``.
    """

    def __init__(
        self,
        stages: list[Stage],
        n_features: int,
        output_stage: int,
        activation: str,
        rates: tuple[float, ...],
        direction: str = "forward",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stages, self.rates, self.direction = stages, tuple(rates), direction
        self.seed_generator = keras.random.SeedGenerator(0)
        described, width = [], n_features
        for stage in stages:
            if not stage.built:
                stage.build((None, width))
            described.append(stage.describe(width))
            width = described[-1].output_width
        self.architecture = Architecture(tuple(described), output_stage, activation)
        self.built = True

    @classmethod
    def around(cls, architecture: Architecture, rates: Rates, direction: str) -> Self:
        """The model for weights that will be set."""
        stages = [
            Stage(
                None if stage.layer is None else GraphLayer.around(stage.layer),
                stage.units,
                stage.norm,
                stage.n_edge_features,
                dtype="float32",
            )
            for stage in architecture.stages
        ]
        shape = architecture.stages[0].input_width, architecture.output_stage
        return cls(stages, *shape, architecture.activation, rates, direction, dtype="float32")

    @property
    def graph_layer(self) -> GraphLayer:
        return next(stage.layer for stage in self.stages if stage.layer is not None)

    def prepare(self, graph: Any, edge_features: Any = None) -> Sparse:
        """As `GraphLayer.prepare`, for all the layers."""
        if self.direction == "ignore" and (examples := as_examples(graph)) is not None:
            graph = examples.without_direction()
        edges = self.graph_layer.prepare(graph, edge_features)
        if not any(stage.n_edge_features for stage in self.stages):
            edges.pop("features", None)
        return edges

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        architecture = self.architecture
        batch = Batch(*self.graph_layer.checked(inputs, architecture.stages[0].input_width))
        variables = dict(zip(architecture.weights, self.weights, strict=True))
        weights = {name: keras.ops.convert_to_tensor(each) for name, each in variables.items()}
        if not training:
            return architecture.forward(weights, batch)
        seeds = iter(draw_seeds(self.seed_generator, architecture.n_seeds))
        step = Training(Rates(*self.rates), seeds, {})
        logits = architecture.forward(weights, batch, step)
        for name, value in step.updates.items():
            variables[name].assign(value)
        return logits

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "stages": [keras.saving.serialize_keras_object(stage) for stage in self.stages],
            "n_features": self.architecture.stages[0].input_width,
            "output_stage": self.architecture.output_stage,
            "activation": self.architecture.activation,
            "rates": self.rates,
            "direction": self.direction,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        stages = [keras.saving.deserialize_keras_object(stage) for stage in config["stages"]]
        return cls(stages, **{key: value for key, value in config.items() if key != "stages"})
