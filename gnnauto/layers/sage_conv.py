"""The GraphSAGE layer."""

from typing import Any

import keras

from gnnauto.families.sage import AGGREGATES, RootAndNeighbours
from gnnauto.layers.base import ProjectingLayer, check_count


@keras.saving.register_keras_serializable("gnnauto")
class SAGEConv(ProjectingLayer):
    """GraphSAGE (Hamilton et al. 2017, "Inductive Representation Learning on Large Graphs").

    With j ranging over the sources of i's edges::

        out_i = activation(x_i W_root + aggregate_j(x_j) W + bias)

    Call it on ``[features, edges]``: features of shape (nodes, width) and ``edges`` from
    :meth:`prepare`. The output is (nodes, units). The weights are ``kernel`` (width, units),
    ``bias`` and ``root_kernel`` (width, units).

    Parameters
    ----------
    units : int
    aggregate : {"mean", "sum"}, default="mean"
        Both are weighted by the edges' weights, and are 0 for a node with no source.
    weight_unit : float, default=1.0
        A sum divides the weights by it.
    activation, use_bias, kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer
        As in ``keras.layers.Dense``.
    """

    wraps = RootAndNeighbours

    def __init__(
        self, units: int, aggregate: str = "mean", *, weight_unit: float = 1.0, **dense_options: Any
    ) -> None:
        if aggregate not in AGGREGATES:
            raise ValueError(f"Expected `aggregate` to be 'mean' or 'sum', got {aggregate!r}.")
        if not weight_unit > 0:
            raise ValueError(f"Expected `weight_unit` to be above 0, got {weight_unit!r}.")
        convolution = RootAndNeighbours(check_count("units", units), aggregate, weight_unit)
        super().__init__(convolution, **dense_options)
