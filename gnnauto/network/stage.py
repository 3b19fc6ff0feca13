"""One step of a network: a graph layer, a dense layer or both, and a norm."""

from dataclasses import dataclass

from gnnauto import ops
from gnnauto.families.convolution import Convolution, Noise, Weight, Weights, bias, kernel
from gnnauto.ops import Sparse, Tensor

_EPSILON = 1e-5
_MOMENTUM = 0.9


def within(weights: Weights, prefix: str) -> dict[str, Tensor]:
    """The weights whose names begin with `prefix`, without it."""
    return {name[len(prefix) :]: each for name, each in weights.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class Stage:
    """``norm(layer(x) + dense(x))``, any part of which may be absent."""

    input_width: int
    layer: Convolution | None = None
    units: int | None = None
    """The width of the dense part: a dense layer if alone, else a residual."""
    norm: str | None = None
    n_edge_features: int = 0

    @property
    def projects(self) -> bool:
        return self.layer is None or self.layer.projects

    @property
    def hops(self) -> int:
        return 0 if self.layer is None else self.layer.hops

    @property
    def output_width(self) -> int:
        return self.layer.output_width(self.input_width) if self.layer else self.units or 0

    def weights(self) -> dict[str, Weight]:
        """Its weights, named "<part>.<weight>", in the order of the Keras model's."""
        shape, dense, norm, own = (self.output_width,), [], [], []
        if self.units is not None:
            dense.append(kernel("kernel", self.input_width, self.units))
        if self.layer is None:
            dense.append(bias(*shape))
        else:
            own = self.layer.weights(self.input_width, self.n_edge_features)
        if self.norm is not None:
            norm += [Weight("gamma", shape, 1.0), Weight("beta", shape, 0.0)]
        if self.norm == "batch":
            norm.append(Weight("moments", (3, *shape), 0.0, learning_rate=None))
        parts = {"dense": dense, "norm": norm, "layer": own}
        return {f"{part}.{each.name}": each for part, found in parts.items() for each in found}

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise | None,
    ) -> tuple[Tensor, Tensor | None]:
        """The output, and a batch norm's new moments in training.

        The arguments are those of `Convolution.apply`, with None as `noise` outside training.
        With no `edges`, `x` holds the graph layer's terms, computed beforehand.
        """
        out = None
        if self.layer is not None and edges:
            out = self.layer.apply(within(weights, "layer."), x, edges, reach, noise or Noise())
        elif self.layer is not None:
            out = self.layer.combine(within(weights, "layer."), x)
        if self.units is not None:
            start = weights.get("dense.bias", out)
            out = ops.dense(x, weights["dense.kernel"], start, None if reach is None else reach[0])
        if self.norm == "batch" and noise is not None:
            return _batch_norm_in_training(within(weights, "norm."), out)
        return self.normalise(weights, out), None

    def normalise(self, weights: Weights, x: Tensor) -> Tensor:
        """The norm outside training, where it treats each row alone."""
        if self.norm is None:
            return x
        gamma, beta = weights["norm.gamma"], weights["norm.beta"]
        if self.norm == "layer":
            return ops.layer_norm(x, gamma, beta, _EPSILON)
        xp, moments = ops.namespace(x), weights["norm.moments"]
        total = xp.maximum(moments[2], 1 - _MOMENTUM)
        return ops.rescale(
            x, moments[0] / total, gamma / xp.sqrt(moments[1] / total + _EPSILON), beta
        )


def _batch_norm_in_training(weights: Weights, x: Tensor) -> tuple[Tensor, Tensor]:
    # The moving averages start at 0 and carry their total weight, so that they hold no trace of a
    # starting value: a variance of 1 would swamp small activations for 100 epochs.
    out, mean, variance = ops.batch_norm(x, weights["gamma"], weights["beta"], _EPSILON)
    xp = ops.namespace(x)
    latest = xp.stack([mean, variance, xp.ones_like(mean)])
    return out, _MOMENTUM * weights["moments"] + (1 - _MOMENTUM) * latest
