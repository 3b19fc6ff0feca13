"""What all graph layers share."""

from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple

import keras
import numpy as np

from gnnauto.graph import as_examples
from gnnauto.graph.blocks import member_arrays, sparse_arrays
from gnnauto.graph.operators import AttentionEdges, Operator, message_matrix
from gnnauto.ops import NO_DROPOUT, Dropout, Sparse, Tensor


class Noise(NamedTuple):
    """The dropout within one layer, in one training step."""

    attention: Dropout = NO_DROPOUT
    values: Dropout = NO_DROPOUT


class Piece(NamedTuple):
    """A share of a layer's work, which adds ``spread(project(x), edges)`` to some output columns.

    `project` treats each row alone, so it can take the input a few rows at a time.
    """

    columns: slice
    project: Callable[[Tensor | Sparse], Tensor]
    spread: Callable[[Tensor, Sparse], Tensor]


def runs(total: int, longest: int) -> Iterator[slice]:
    """Cut range(total) into slices no longer than `longest`, or than 1."""
    step = max(1, longest)
    return (slice(start, min(start + step, total)) for start in range(0, total, step))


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


class GraphLayer(keras.layers.Layer):
    """A layer called on ``[features, edges]``, with ``edges`` from :meth:`prepare`."""

    hops: int
    """How far the layer reaches."""
    operator: Operator
    """The recipe for the matrix along which it passes messages."""
    ordered_edges = False
    """Whether its backward pass needs each transposed edge's original position."""

    def prepare(self, graph: Any, edge_features: np.ndarray | None = None) -> dict[str, Tensor]:
        """Give the graph's edges as this layer takes them: a dict of tensors.

        The result also serves other layers of the same class and Laplacian. Given `Nodes`, it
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
        arrays = sparse_arrays(message_matrix(self.operator, graph), ordered=self.ordered_edges)
        arrays["selected"] = examples.positions.astype(np.int32)
        if graph.offsets is not None:
            arrays |= member_arrays(np.diff(graph.offsets))
        given = graph.edge_features if edge_features is None else edge_features
        if given is not None and isinstance(self.operator, AttentionEdges):
            given = np.asarray(given, np.float32)
            if given.shape[:-1] != (graph.incoming.nnz,) or not np.isfinite(given).all():
                raise ValueError(
                    f"Expected edge features of shape ({graph.incoming.nnz}, width) with no "
                    "missing values. gnnauto.features.EdgeEncoder makes them."
                )
            arrays["features"] = self.operator.with_loops(graph, given)
        return {name: keras.ops.convert_to_tensor(array) for name, array in arrays.items()}

    def convolve(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None, noise: Noise
    ) -> Tensor:
        """The output before any activation, on a whole graph or a pruned block."""
        raise NotImplementedError

    def pieces(self, input_width: int, widest: int) -> Iterator[Piece]:
        """`convolve` on a whole graph, cut so that projections are about `widest` columns."""
        raise NotImplementedError

    def output_width(self, input_width: int) -> int:
        raise NotImplementedError

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, int]:
        return input_shape[0][0], self.output_width(self._input_width(input_shape))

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

    def _unpack(self, inputs: Any, width: int) -> tuple[Tensor, Sparse]:
        features, edges = inputs
        if ("t_order" in edges) != self.ordered_edges:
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
        units: int,
        *,
        activation: Any,
        use_bias: bool,
        kernel_initializer: Any,
        bias_initializer: Any,
        kernel_regularizer: Any,
        bias_regularizer: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = check_count("units", units)
        self.activation = keras.activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)

    def _add_kernel(self, name: str, shape: tuple[int, ...]) -> Any:
        return self.add_weight(
            shape, self.kernel_initializer, regularizer=self.kernel_regularizer, name=name
        )

    def _add_bias(self, width: int) -> Any:
        if not self.use_bias:
            return None
        return self.add_weight(
            (width,), self.bias_initializer, regularizer=self.bias_regularizer, name="bias"
        )

    def _bias_or_zeros(self, width: int) -> Tensor:
        if self.bias is None:
            return keras.ops.zeros((width,), self.compute_dtype)
        return keras.ops.convert_to_tensor(self.bias)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": keras.activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": keras.initializers.serialize(self.kernel_initializer),
            "bias_initializer": keras.initializers.serialize(self.bias_initializer),
            "kernel_regularizer": keras.regularizers.serialize(self.kernel_regularizer),
            "bias_regularizer": keras.regularizers.serialize(self.bias_regularizer),
        }
