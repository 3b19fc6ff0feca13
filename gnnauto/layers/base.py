"""What all graph layers share."""

from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, ClassVar

import keras
import numpy as np

from gnnauto.families.convolution import Convolution, Noise, Weight
from gnnauto.graph import as_examples
from gnnauto.graph.blocks import member_arrays, sparse_arrays
from gnnauto.graph.operators import message_matrix
from gnnauto.ops import Sparse, Tensor

_MARKED = "made_for_"


def check_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"Expected `{name}` to be a positive integer, got {value!r}.")
    return int(value)


def check_rate(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"Expected `{name}` to be at least 0 and under 1, got {value!r}.")
    return float(value)


def draw_seeds(generator: Any, count: int) -> list[Tensor]:
    limit = np.iinfo(np.int32).max
    return keras.ops.unstack(keras.random.randint((count,), 0, limit, seed=generator), count)


def add_constant(layer: keras.layers.Layer, weight: Weight) -> Any:
    """Give a layer a weight with its declared first values, or with zeros for random ones."""
    start = np.full(weight.shape, 0 if isinstance(weight.start, str) else weight.start, np.float32)
    return layer.add_weight(
        weight.shape,
        lambda shape, dtype: keras.ops.convert_to_tensor(start, dtype),
        trainable=weight.learning_rate is not None,
        name=weight.name,
    )


class GraphLayer(keras.layers.Layer):
    """A `Convolution` as a Keras layer, called on ``[features, edges]``.

    A subclass names the class that it `wraps`, and takes that class's fields as arguments.
    """

    wraps: ClassVar[type[Convolution]]
    _wrappers: ClassVar[dict[type[Convolution], type["GraphLayer"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "wraps" in vars(cls):
            cls._wrappers[cls.wraps] = cls

    def __init__(self, convolution: Convolution, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolution = convolution
        for name, value in asdict(convolution).items():
            setattr(self, name, value)

    @staticmethod
    def around(convolution: Convolution) -> "GraphLayer":
        """The layer for weights that will be set. It draws nothing from the global generator."""
        if (wrapper := GraphLayer._wrappers.get(type(convolution))) is None:
            return GraphLayer(convolution, dtype="float32")
        blank: dict[str, Any] = {"kernel_initializer": "zeros"} if convolution.projects else {}
        return wrapper(**asdict(convolution), **blank, dtype="float32")

    def prepare(self, graph: Any, edge_features: np.ndarray | None = None) -> dict[str, Tensor]:
        """Give the graph's edges as this layer takes them: a dict of tensors.

        The result also serves other layers of the same class and operator. Given `Nodes`, it
        holds their whole graph, and tells :class:`SelectNodes` to pick them. Given a list of
        graphs, it holds their disjoint union, for :class:`Readout`. `edge_features`, such as
        scaled ones, take the place of ``graph.edge_features``.
        """
        examples = as_examples(graph)
        if examples is None:
            raise TypeError(
                f"Expected a Graph, its Nodes or a list of graphs, got {type(graph).__name__}."
            )
        graph = examples.graph
        self.convolution.check_suits(graph)
        operator, ordered = self.convolution.operator, self.convolution.ordered_edges
        arrays = sparse_arrays(message_matrix(operator, graph), ordered=ordered)
        arrays["selected"] = examples.positions.astype(np.int32)
        arrays |= {name: np.zeros(1, np.int32) for name in self._marks()}
        if graph.offsets is not None:
            arrays |= member_arrays(np.diff(graph.offsets))
        given = graph.edge_features if edge_features is None else edge_features
        if given is not None and self.convolution.reads_edge_features:
            given = np.asarray(given, np.float32)
            if given.shape[:-1] != (graph.incoming.nnz,) or not np.isfinite(given).all():
                raise ValueError(
                    f"Expected edge features of shape ({graph.incoming.nnz}, width) with no "
                    "missing values. gnnauto.features.EdgeEncoder makes them."
                )
            arrays["features"] = operator.edge_features(graph, given)
        return {name: keras.ops.convert_to_tensor(array) for name, array in arrays.items()}

    def _marks(self) -> list[str]:
        mark = self.convolution.operator.mark
        return [_MARKED + mark] if mark else []

    def build(self, input_shape: Any) -> None:
        self._width = self._input_width(input_shape)
        n_edge_features = input_shape[1].get("features", (None, 0))[1]
        self._declared = tuple(self.convolution.weights(self._width, n_edge_features))
        for weight in self._declared:
            setattr(self, weight.name, self._add(weight))

    def _add(self, weight: Weight) -> Any:
        return add_constant(self, weight)

    def call(self, inputs: Any) -> Tensor:
        return self._convolve(inputs, Noise())

    def _convolve(self, inputs: Any, noise: Noise) -> Tensor:
        features, edges = self.checked(inputs, self._width)
        return self.convolution.apply(self._values(), features, edges, None, noise)

    def _values(self) -> dict[str, Tensor]:
        """The weights by name, with zeros for one that the layer does without."""
        return {
            weight.name: keras.ops.zeros(weight.shape, self.compute_dtype)
            if (variable := getattr(self, weight.name)) is None
            else keras.ops.convert_to_tensor(variable)
            for weight in self._declared
        }

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | asdict(self.convolution)

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, int]:
        return input_shape[0][0], self.convolution.output_width(self._input_width(input_shape))

    def _input_width(self, input_shape: Any) -> int:
        is_pair = isinstance(input_shape, list | tuple) and len(input_shape) == 2
        if not is_pair or not isinstance(input_shape[1], dict):
            raise ValueError(
                f"Expected {type(self).__name__} to be called on [features, edges], with edges "
                f"from layer.prepare(graph). Got inputs of shape {input_shape}."
            )
        if len(input_shape[0]) != 2 or input_shape[0][1] is None:
            raise ValueError(f"Expected features of shape (nodes, width), got {input_shape[0]}.")
        return int(input_shape[0][1])

    def checked(self, inputs: Any, width: int) -> tuple[Tensor, Sparse]:
        """Give the features as a tensor and the edges, if they suit each other and this layer."""
        features, edges = inputs
        marks = [name for name in edges if name.startswith(_MARKED)]
        if ("t_order" in edges) != self.convolution.ordered_edges or marks != self._marks():
            raise ValueError(
                f"These edges were prepared by another kind of layer. Get them from "
                f"{type(self).__name__}.prepare(graph)."
            )
        features = keras.ops.convert_to_tensor(features, self.compute_dtype, sparse=False)
        if features.shape[1] != width:
            raise ValueError(f"Expected {width} features, as when built, got {features.shape[1]}.")
        n_rows, n_pointers = features.shape[0], edges["indptr"].shape[0]
        if None not in (n_rows, n_pointers) and n_rows != n_pointers - 1:
            raise ValueError(
                f"Expected a row of features for each of the graph's {n_pointers - 1} nodes, got "
                f"{n_rows}. With Model.fit or predict, use GraphDataset: batching cuts the graph."
            )
        return features, edges


class ProjectingLayer(GraphLayer):
    """A graph layer with a kernel, and with the options of ``keras.layers.Dense``."""

    def __init__(
        self,
        convolution: Convolution,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(convolution, **kwargs)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)

    def _add(self, weight: Weight) -> Any:
        if weight.name != "bias":
            initializer, regularizer = self.kernel_initializer, self.kernel_regularizer
        elif self.use_bias:
            initializer, regularizer = self.bias_initializer, self.bias_regularizer
        else:
            return None
        return self.add_weight(weight.shape, initializer, regularizer=regularizer, name=weight.name)

    def _convolve(self, inputs: Any, noise: Noise) -> Tensor:
        return self.activation(super()._convolve(inputs, noise))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
            "bias_regularizer": keras.regularizers.serialize(self.bias_regularizer),
        }
