"""The graph convolution of Kipf and Welling."""

from typing import Any

import keras

from gnnauto.families.gcn import RenormalisedAggregation
from gnnauto.layers.base import ProjectingLayer, check_count


@keras.saving.register_keras_serializable("gnnauto")
class GCNConv(ProjectingLayer):
    """Graph convolution (Kipf and Welling 2017, "Semi-Supervised Classification with Graph
    Convolutional Networks").

    With Ã the incoming edges and a loop on each node, and D̃ its row sums::

        out = activation(D̃^-½ Ã D̃^-½ x W + bias)

    On a weighted graph a loop has the mean weight of its node's incoming edges. Along a
    one-way edge, a source's degree counts as at least the edge's weight.

    Call it on ``[features, edges]``: features of shape (nodes, width) and ``edges`` from
    :meth:`prepare`. The output is (nodes, units). The weights are ``kernel`` (width, units) and
    ``bias``.

    Parameters
    ----------
    units : int
    activation, use_bias, kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer
        As in ``keras.layers.Dense``.
    """

    wraps = RenormalisedAggregation

    def __init__(self, units: int, **dense_options: Any) -> None:
        super().__init__(RenormalisedAggregation(check_count("units", units)), **dense_options)
