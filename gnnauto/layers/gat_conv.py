"""The graph attention layer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import keras

from gnnauto import ops
from gnnauto.graph.operators import AttentionEdges
from gnnauto.layers.base import (
    Noise,
    Piece,
    ProjectingLayer,
    check_count,
    check_rate,
    draw_seeds,
    runs,
)
from gnnauto.ops import Dropout, Sparse, Tensor
from gnnauto.ops.portable import attention_weights


@keras.saving.register_keras_serializable("gnnauto")
class GATConv(ProjectingLayer):
    """Graph attention (Veličković et al. 2018, "Graph Attention Networks").

    For each head, with z = x W, and j ranging over i itself and the sources of i's edges::

        e_ij  = LeakyReLU_0.2(a_source · z_j + a_target · z_i + a_edge · f_ij) + log(weight_ij)
        out_i = activation(Σ_j softmax_j(e_ij) z_j + bias)

    Call it on ``[features, edges]``: features of shape (nodes, width) and ``edges`` from
    :meth:`prepare`. The output is (nodes, heads × units), or (nodes, units) when averaged.
    The weights are ``kernel`` (width, heads × units), ``attention`` (2, heads, units), holding
    a_source and then a_target, and ``bias``. If the graph has edge features f, ``edge_kernel``
    (their width, heads) holds a_edge.

    Parameters
    ----------
    units : int
        The width of each head.
    heads : int, default=1
    merge : {"concat", "mean"}, default="concat"
        How the heads are joined.
    attention_dropout : float, default=0.0
        The share of attention weights dropped in training.
    value_dropout : float, default=0.0
        The share of the summed z dropped in training. The paper uses its input dropout here.
    activation, use_bias, bias_initializer, bias_regularizer
        As in ``keras.layers.Dense``.
    kernel_initializer, kernel_regularizer
        As in ``Dense``. They cover the attention vectors too.
    seed : int, optional
        Fixes the dropout masks.
    """

    hops = 1
    operator = AttentionEdges()
    ordered_edges = True

    def __init__(
        self,
        units: int,
        heads: int = 1,
        merge: str = "concat",
        attention_dropout: float = 0.0,
        *,
        value_dropout: float = 0.0,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            units,
            activation=activation,
            use_bias=use_bias,
            kernel_initializer=kernel_initializer,
            bias_initializer=bias_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_regularizer=bias_regularizer,
            **kwargs,
        )
        if merge not in ("concat", "mean"):
            raise ValueError(f"Expected `merge` to be 'concat' or 'mean', got {merge!r}.")
        self.heads = check_count("heads", heads)
        self.merge = merge
        self.attention_dropout = check_rate("attention_dropout", attention_dropout)
        self.value_dropout = check_rate("value_dropout", value_dropout)
        self.seed = seed
        if attention_dropout or value_dropout:
            self.seed_generator = keras.random.SeedGenerator(seed)

    def output_width(self, input_width: int) -> int:
        return self.units * (self.heads if self.merge == "concat" else 1)

    def build(self, input_shape: Any) -> None:
        width = self._input_width(input_shape)
        self.kernel = self._add_kernel("kernel", (width, self.heads * self.units))
        self.attention = self._add_kernel("attention", (2, self.heads, self.units))
        self.bias = self._add_bias(self.output_width(width))
        self.edge_kernel = None
        if "features" in input_shape[1]:
            shape = input_shape[1]["features"][1], self.heads
            self.edge_kernel = self._add_kernel("edge_kernel", shape)

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        noise = Noise()
        if training and (self.attention_dropout or self.value_dropout):
            first, second = draw_seeds(self.seed_generator, 2)
            noise = Noise(
                Dropout(self.attention_dropout, first), Dropout(self.value_dropout, second)
            )
        return self.activation(
            self.convolve(*self._unpack(inputs, self.kernel.shape[0]), None, noise)
        )

    def convolve(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None, noise: Noise
    ) -> Tensor:
        averaged = self.merge == "mean" and self.heads > 1
        bias = self._bias_or_zeros(self.output_width(0))
        out = ops.attend(
            ops.dense(x, keras.ops.convert_to_tensor(self.kernel)),
            keras.ops.convert_to_tensor(self.attention),
            keras.ops.tile(bias, [self.heads]) if averaged else bias,
            edges,
            reach,
            edge_scores=self._edge_scores(edges),
            drop_attention=noise.attention,
            drop_values=noise.values,
        )
        return self._average(out) if averaged else out

    def attention_weights(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None = None
    ) -> Tensor:
        """The weights (entries, heads) of the entries of `edges`, whose rows are the targets."""
        z = ops.dense(x, keras.ops.convert_to_tensor(self.kernel))
        attention = keras.ops.convert_to_tensor(self.attention)
        return attention_weights(z, attention, edges, reach, self._edge_scores(edges))

    def pieces(self, input_width: int, widest: int) -> Iterator[Piece]:
        return (self._piece(heads) for heads in runs(self.heads, widest // self.units))

    def _piece(self, heads: slice) -> Piece:
        columns = slice(heads.start * self.units, heads.stop * self.units)
        averaged = self.merge == "mean" and self.heads > 1
        bias = keras.ops.tile(self._bias_or_zeros(self.output_width(0)), [self.heads**averaged])

        def spread(z: Tensor, edges: Sparse) -> Tensor:
            scores = self._edge_scores(edges, heads)
            out = ops.attend(z, self.attention[:, heads], bias[columns], edges, edge_scores=scores)
            return self._average(out) if averaged else out

        project = partial(ops.dense, kernel=self.kernel[:, columns])
        return Piece(slice(None) if averaged else columns, project, spread)

    def _average(self, out: Tensor) -> Tensor:
        by_head = keras.ops.reshape(out, (-1, out.shape[1] // self.units, self.units))
        return keras.ops.sum(by_head, axis=1) / self.heads

    def _edge_scores(self, edges: Sparse, heads: slice = slice(None)) -> Tensor | None:
        expected = 0 if self.edge_kernel is None else self.edge_kernel.shape[0]
        given = edges["features"].shape[1] if "features" in edges else 0
        if given != expected:
            raise ValueError(f"Expected {expected} edge features, as when built, got {given}.")
        if self.edge_kernel is None:
            return None
        return ops.dense(edges["features"], self.edge_kernel[:, heads])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "heads": self.heads,
            "merge": self.merge,
            "attention_dropout": self.attention_dropout,
            "value_dropout": self.value_dropout,
            "seed": self.seed,
        }
