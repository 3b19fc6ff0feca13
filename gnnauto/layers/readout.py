"""The layer that turns a graph's nodes into one row."""

from typing import Any

import keras

from gnnauto.families.convolution import Noise
from gnnauto.graph.blocks import READOUTS
from gnnauto.layers.base import GraphLayer
from gnnauto.network.readout import Pooling
from gnnauto.ops import Tensor


@keras.saving.register_keras_serializable("gnnauto")
class Readout(GraphLayer):
    """Pool the nodes of each graph.

    Call it on ``[features, edges]``: features of shape (nodes, width), and ``edges`` from a graph
    layer's ``prepare(list_of_graphs)``. The output is (graphs, width).

    Parameters
    ----------
    kind : {"sum", "mean", "max", "attention"}, default="mean"
        "attention" is a mean weighted by softmax(features · gate), with a learned ``gate`` that
        starts at 0. "sum" is divided by the untrained weight ``typical_size``, which starts at 1.
    """

    wraps = Pooling

    def __init__(self, kind: str = "mean", **kwargs: Any) -> None:
        if kind not in READOUTS:
            raise ValueError(f"Expected `kind` to be one of {READOUTS}, got {kind!r}.")
        super().__init__(Pooling(kind), **kwargs)

    def compute_output_shape(self, input_shape: Any) -> tuple[None, int]:
        return None, input_shape[0][1]

    def call(self, inputs: Any) -> Tensor:
        features, edges = inputs
        if "member" not in edges:
            raise ValueError("Readout needs edges from layer.prepare(graphs), on a list of graphs.")
        edges = edges | {"sizes": keras.ops.cast(edges["sizes"], features.dtype)}
        return self.convolution.apply(self._values(), features, edges, None, Noise())
