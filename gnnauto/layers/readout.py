"""The layer that turns a graph's nodes into one row."""

from typing import Any

import keras
from keras import ops

from gnnauto.graph.blocks import READOUTS
from gnnauto.layers.base import Noise
from gnnauto.ops import Sparse, Tensor
from gnnauto.ops.portable import segment_softmax


@keras.saving.register_keras_serializable("gnnauto")
class Readout(keras.layers.Layer):
    """Pool the nodes of each graph.

    Call it on ``[features, edges]``: features of shape (nodes, width), and ``edges`` from a graph
    layer's ``prepare(list_of_graphs)``. The output is (graphs, width).

    Parameters
    ----------
    kind : {"sum", "mean", "max", "attention"}, default="mean"
        "attention" is a mean weighted by softmax(features · gate), with a learned ``gate`` that
        starts at 0. "sum" is divided by the untrained weight ``typical_size``, which starts at 1.
    """

    hops = 0

    def __init__(self, kind: str = "mean", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if kind not in READOUTS:
            raise ValueError(f"Expected `kind` to be one of {READOUTS}, got {kind!r}.")
        self.kind = kind

    def output_width(self, input_width: int) -> int:
        return input_width

    def compute_output_shape(self, input_shape: Any) -> tuple[None, int]:
        return None, input_shape[0][1]

    def build(self, input_shape: Any) -> None:
        if self.kind == "attention":
            self.gate = self.add_weight((input_shape[0][1],), "zeros", name="gate")
        elif self.kind == "sum":
            self.typical_size = self.add_weight((), "ones", trainable=False, name="typical_size")

    def call(self, inputs: Any) -> Tensor:
        features, edges = inputs
        if "member" not in edges:
            raise ValueError("Readout needs edges from layer.prepare(graphs), on a list of graphs.")
        return self.convolve(features, edges, None, Noise())

    def convolve(self, x: Tensor, edges: Sparse, reach: Tensor | None, noise: Noise) -> Tensor:
        member, sizes = edges["member"], edges["sizes"]
        n_graphs = ops.shape(sizes)[0]
        if self.kind == "max":
            return ops.segment_max(x, member, n_graphs)
        if self.kind == "attention":
            scores = ops.sum(x * self.gate, axis=1, keepdims=True)
            return ops.segment_sum(x * segment_softmax(scores, member, n_graphs), member, n_graphs)
        divisor = self.typical_size if self.kind == "sum" else ops.cast(sizes, x.dtype)[:, None]
        return ops.segment_sum(x, member, n_graphs) / divisor

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kind": self.kind}
