"""The layer that turns a graph's nodes into one row."""

from dataclasses import dataclass

from gnnauto import ops
from gnnauto.families.convolution import Convolution, Noise, Weight, Weights
from gnnauto.ops import Sparse, Tensor


@dataclass(frozen=True)
class Pooling(Convolution):
    """The "mean", "max" or "attention" of each graph's rows, or their "sum" over a typical size."""

    kind: str

    projects = False
    hops = 0

    def output_width(self, width: int) -> int:
        return width

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        if self.kind == "sum":
            return [Weight("typical_size", (), 1.0, learning_rate=None)]
        return [Weight("gate", (width,), 0.0)] if self.kind == "attention" else []

    def apply(
        self, weights: Weights, x: Tensor, edges: Sparse, reach: Tensor | None, noise: Noise
    ) -> Tensor:
        xp = ops.namespace(x)
        if self.kind == "max":
            return ops.pool(x, edges, "max")
        if self.kind == "attention":
            scores = xp.sum(x * weights["gate"], axis=1, keepdims=True)
            peaks = xp.take(ops.pool(scores, edges, "max"), edges["member"], axis=0)
            shares = xp.exp(scores - peaks)
            return ops.pool(x * shares, edges, "sum") / ops.pool(shares, edges, "sum")
        divisor = weights["typical_size"] if self.kind == "sum" else edges["sizes"][:, None]
        return ops.pool(x, edges, "sum") / divisor
