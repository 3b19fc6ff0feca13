"""The spectral layers, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebval, chebvander

from gnnauto import ops
from gnnauto.families.chebnet.operator import ScaledLaplacian
from gnnauto.families.convolution import (
    Convolution,
    Noise,
    Piece,
    Weight,
    Weights,
    bias,
    kernel,
    runs,
)
from gnnauto.graph import Graph
from gnnauto.graph.operators import Reached
from gnnauto.ops import Sparse, Tensor

FILTER_STARTS = ("flat", "low-pass")
_CACHE_LINE = 16  # in floats; an edge costs as much for fewer columns


@dataclass(frozen=True)
class Spectral(Convolution):
    """A layer of K Chebyshev terms T_k(L̂). `ScaledLaplacian` explains the other fields."""

    K: int
    laplacian: str = "sym"
    lambda_max: float | str | None = None
    direction: str = "forward"
    max_degree: float | None = None

    def __post_init__(self) -> None:
        self.operator  # noqa: B018 (refuses bad values now)

    @property
    def operator(self) -> ScaledLaplacian:
        return ScaledLaplacian(self.laplacian, self.lambda_max, self.direction, self.max_degree)

    @property
    def hops(self) -> int:
        return self.K - 1

    def check_suits(self, graph: Graph, reached: Reached | None = None) -> None:
        self.operator.check_stable(graph, self.K, reached)

    def terms(self, x: np.ndarray, edges: Sparse) -> Iterator[np.ndarray]:
        previous = None
        yield x
        for _ in range(self.hops):
            following = ops.aggregate(x, edges)
            if previous is not None:
                following *= 2
                following -= previous
            previous, x = x, following
            yield x

    def response(self, weights: Weights, residual: Any, points: np.ndarray) -> np.ndarray:
        """The gain at each of these eigenvalues of L̂, with a residual's kernel or None."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Chebyshev(Spectral):
    """Σ_k T_k(L̂) x kernel[k] + bias."""

    units: int

    def output_width(self, width: int) -> int:
        return self.units

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        return [kernel("kernel", self.K, width, self.units), bias(self.units)]

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        return ops.chebyshev_conv(x, weights["kernel"], weights["bias"], edges, reach)

    def combine(self, weights: Weights, terms: Tensor) -> Tensor:
        stacked = ops.namespace(terms).reshape(weights["kernel"], (-1, self.units))
        return ops.dense(terms, stacked, weights["bias"])

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        units = max(1, widest // self.K // _CACHE_LINE) * _CACHE_LINE
        return (self._piece(weights, columns) for columns in runs(self.units, units))

    def _piece(self, weights: Weights, columns: slice) -> Piece:
        side_by_side = np.hstack(weights["kernel"][:, :, columns])
        # The projection holds each term's input already, so the kernels only pick it out.
        pickers = np.stack(np.hsplit(np.eye(side_by_side.shape[1], dtype=np.float32), self.K))
        return Piece(
            columns,
            partial(ops.dense, kernel=side_by_side),
            lambda z, edges: ops.chebyshev_conv(z, pickers, weights["bias"][columns], edges),
        )

    def response(self, weights: Weights, residual: Any, points: np.ndarray) -> np.ndarray:
        kernels = weights["kernel"].astype(np.float64)
        kernels[0] += 0 if residual is None else residual
        norms = [np.linalg.norm(chebval(point, kernels)) for point in points]
        return np.array(norms) / np.sqrt(kernels.shape[1])


@dataclass(frozen=True, kw_only=True)
class InterpolatedFilter(Spectral):
    """p(L̂) x, where p takes the value max(filter[j], 0) at the j-th Chebyshev node."""

    start: str = "flat"

    projects = False

    def output_width(self, width: int) -> int:
        return width

    def weights(self, width: int, n_edge_features: int) -> list[Weight]:
        values = 1.0 if self.start == "flat" else 0.2 / (1 + 0.9 * chebpts1(self.K))
        return [Weight("filter", (self.K,), values, "filter_l2", "filter_learning_rate")]

    def apply(
        self,
        weights: Weights,
        x: Tensor | Sparse,
        edges: Sparse,
        reach: Tensor | None,
        noise: Noise,
    ) -> Tensor:
        return ops.chebyshev_filter(x, self._coefficients(weights), edges, reach)

    def combine(self, weights: Weights, terms: Tensor) -> Tensor:
        xp = ops.namespace(terms)
        by_term = xp.reshape(terms, (-1, self.K, terms.shape[1] // self.K))
        return xp.sum(by_term * self._coefficients(weights)[:, None], axis=1)

    def pieces(self, weights: Weights, width: int, widest: int) -> Iterator[Piece]:
        spread = partial(self.apply, weights, reach=None, noise=Noise())
        for columns in runs(width, widest // 2):
            yield Piece(columns, partial(np.take, indices=range(width)[columns], axis=1), spread)

    def response(self, weights: Weights, residual: Any, points: np.ndarray) -> np.ndarray:
        return chebval(points, self._coefficients(weights).astype(np.float64))

    def _coefficients(self, weights: Weights) -> Tensor:
        interpolate = np.linalg.inv(chebvander(chebpts1(self.K), self.K - 1)).astype(np.float32)
        values, xp = weights["filter"], ops.namespace(weights["filter"])
        return xp.sum(xp.where(values > 0, values, 0.0) * interpolate, axis=1)
