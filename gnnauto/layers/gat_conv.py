"""The graph attention layer."""

from typing import Any

import keras

from gnnauto.families.convolution import Noise
from gnnauto.families.gat import Attention
from gnnauto.layers.base import ProjectingLayer, check_count, check_rate, draw_seeds
from gnnauto.ops import Dropout, Tensor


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

    wraps = Attention

    def __init__(
        self,
        units: int,
        heads: int = 1,
        merge: str = "concat",
        attention_dropout: float = 0.0,
        *,
        value_dropout: float = 0.0,
        seed: int | None = None,
        **dense_options: Any,
    ) -> None:
        if merge not in ("concat", "mean"):
            raise ValueError(f"Expected `merge` to be 'concat' or 'mean', got {merge!r}.")
        attention = Attention(check_count("units", units), check_count("heads", heads), merge)
        super().__init__(attention, **dense_options)
        self.attention_dropout = check_rate("attention_dropout", attention_dropout)
        self.value_dropout = check_rate("value_dropout", value_dropout)
        self.seed = seed
        if attention_dropout or value_dropout:
            self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        if not (training and (self.attention_dropout or self.value_dropout)):
            return self._convolve(inputs, Noise())
        rates, seeds = (
            (self.attention_dropout, self.value_dropout),
            draw_seeds(self.seed_generator, 2),
        )
        return self._convolve(inputs, Noise(*map(Dropout, rates, seeds)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "attention_dropout": self.attention_dropout,
            "value_dropout": self.value_dropout,
            "seed": self.seed,
        }
