"""The graph attention layer."""

from typing import Any

import keras

from gnnauto import ops
from gnnauto.graph.operators import AttentionEdges
from gnnauto.layers.base import Noise, ProjectingLayer, check_count, check_rate, draw_seeds
from gnnauto.ops import Dropout, Sparse, Tensor


@keras.saving.register_keras_serializable("gnnauto")
class GATConv(ProjectingLayer):
    """Graph attention (Veličković et al. 2018, "Graph Attention Networks").

    For each head, with z = x W, and j ranging over i itself and the sources of i's edges::

        e_ij  = LeakyReLU_0.2(a_source · z_j + a_target · z_i) + log(weight_ij)
        out_i = activation(Σ_j softmax_j(e_ij) z_j + bias)

    Call it on ``[features, edges]``: features of shape (nodes, width) and ``edges`` from
    :meth:`prepare`. The output is (nodes, heads × units), or (nodes, units) when averaged.
    The weights are ``kernel`` (width, heads × units), ``attention`` (2, heads, units), holding
    a_source and then a_target, and ``bias``.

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
            drop_attention=noise.attention,
            drop_values=noise.values,
        )
        if averaged:
            return keras.ops.mean(keras.ops.reshape(out, (-1, self.heads, self.units)), axis=1)
        return out

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "heads": self.heads,
            "merge": self.merge,
            "attention_dropout": self.attention_dropout,
            "value_dropout": self.value_dropout,
            "seed": self.seed,
        }
