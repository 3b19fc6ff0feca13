"""A graph layer as plain data: its operator, its weights, and its forward pass against `ops`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from gnnauto import ops
from gnnauto.graph import Graph
from gnnauto.graph.operators import Operator, Reached
from gnnauto.ops import NO_DROPOUT, Dropout, Sparse, Tensor

Weights = Mapping[str, Tensor]


class Weight(NamedTuple):
    """One array of a layer, and how training treats it."""

    name: str
    shape: tuple[int, ...]
    start: Literal["glorot"] | float | np.ndarray
    """Random, Glorot-uniform over the last two axes; or its first values."""
    penalty: str | None = None
    """The option that holds its L2 factor."""
    learning_rate: str | None = "learning_rate"
    """The option that holds its learning rate. None if gradients do not train it."""
    on_input: bool = False
    """Whether the layer's input is read by multiplying it with this, of shape (…, width, units)."""


def kernel(name: str, *shape: int, on_input: bool = True) -> Weight:
    return Weight(name, shape, "glorot", "l2", on_input=on_input)


def bias(width: int) -> Weight:
    return Weight("bias", (width,), 0.0)


class Noise(NamedTuple):
    """The dropout within one layer, in one training step: of edges, and of what they carry."""

    edges: Dropout = NO_DROPOUT
    values: Dropout = NO_DROPOUT


class Piece(NamedTuple):
    """A share of a layer's work, which adds ``spread(project(x), edges)`` to some output columns.

    `project` treats each row alone, so it can take the input a few rows at a time.
    """

    columns: slice
    project: Callable[[np.ndarray | Sparse], np.ndarray]
    spread: Callable[[np.ndarray, Sparse], np.ndarray]


def runs(total: int, longest: int) -> Iterator[slice]:
    """Cut range(total) into slices no longer than `longest`, or than 1."""
    step = max(1, longest)
    return (slice(start, min(start + step, total)) for start in range(0, total, step))


@dataclass(frozen=True)
class Convolution:
    """The base of the graph layers. A subclass is a frozen dataclass of plain values."""

    projects: ClassVar[bool] = True
    """False for a layer with no kernel, which has no dropout before it or activation after."""
    ordered_edges: ClassVar[bool] = False
    """Whether its backward pass needs each transposed edge's original position."""
    reads_edge_features: ClassVar[bool] = False

    @property
    def operator(self) -> Operator:
        """The recipe for the matrix along which it passes messages."""
        raise NotImplementedError

    @property
    def hops(self) -> int:
        return 1

    def output_width(self, width: int) -> int:
        raise NotImplementedError

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        """Its weights, for an input of so many columns."""
        raise NotImplementedError

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        """The output before any activation, of shape (targets, output width).

        Parameters
        ----------
        weights : mapping
            By name: NumPy arrays or tensors, as are the other arguments.
        x : (sources, width)
            Dense or, in a network's first layer, a dict that `ops.dense` takes.
        edges : dict
            The operator's matrix, whose row i lists what node i aggregates from.
        reach : (hops + 1,) or None
            On a block, the number of leading rows within each number of hops of the targets.
        noise : Noise
        """
        raise NotImplementedError

    def check_suits(self, graph: Graph, reached: Reached | None = None) -> None:
        """Refuse a graph on which the layer cannot be trained or, given `reached`, be run."""

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        """`apply` on a whole graph, cut so that projections are about `widest` columns.

        Prediction on a large graph goes by these. By default one piece takes all the input.
        """
        as_dense = partial(ops.dense, kernel=np.eye(width, dtype=np.float32))
        yield Piece(slice(None), as_dense, partial(self.apply, weights, reach=None, noise=Noise()))

    def terms(self, x: np.ndarray, edges: Sparse) -> Iterator[np.ndarray]:
        """For a family that can precompute: the hops + 1 propagations of x that `combine` takes."""
        raise NotImplementedError

    def combine(self, weights: Weights, terms: Tensor) -> Tensor:
        """The output, given `terms` side by side: (targets, (hops + 1) × width)."""
        raise NotImplementedError
