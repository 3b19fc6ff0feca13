"""Chebyshev spectral networks (Defferrard et al. 2016), and ChebNetII (He et al. 2022)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebval, chebvander

from gnnauto import ops
from gnnauto.families.base import Cost, Family, NetworkOptions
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
from gnnauto.families.options import (
    PENALTY,
    POSITIVE,
    Auto,
    count,
    fitted,
    option,
    with_parameters,
)
from gnnauto.graph import Graph
from gnnauto.graph.operators import ALWAYS_STABLE_TERMS, LAPLACIANS, ScaledLaplacian, row_sums
from gnnauto.ops import Sparse, Tensor
from gnnauto.tasks.facts import Facts

MOST_TERMS = 256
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

    def check_suits(self, graph: Graph) -> None:
        self.operator.check_stable(graph, self.K)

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


@with_parameters
class ChebNetOptions(NetworkOptions):
    """hidden_size : int or "auto", default="auto"
    K : int or "auto", default="auto"
        The number of terms; a filter reaches K − 1 hops. "auto" is 2 or 3, or 11 if
        interpolated.
    laplacian : {"sym", "rw", "none"}, default="sym"
    lambda_max : None, "auto" or float, default=None
        "auto" computes the largest eigenvalue of each graph. None is 2 for the normalised
        Laplacians; for "none" it is twice the training graph's largest degree.
    filter : {"classic", "interpolated"}, default="classic"
        "interpolated" is ChebNetII (He et al. 2022): an MLP of `n_layers`, then one filter.
    filter_start : {"auto", "flat", "low-pass"}, default="auto"
        The interpolated filter before training. The paper's is "flat".
    filter_learning_rate, filter_l2 : float or "auto", default="auto"
        For the K values of the interpolated filter.
    """

    K: int | Auto = option(count(MOST_TERMS), default="auto", fixed=True)
    laplacian: str = option(*LAPLACIANS, default="sym", fixed=True)
    lambda_max: float | str | None = option("auto", POSITIVE, default=None, fixed=True)
    filter: str = option("interpolated", default="classic", fixed=True)
    filter_start: str = option(*FILTER_STARTS, default="auto", fixed=True)
    filter_learning_rate: float | Auto = option(PENALTY, default="auto")
    filter_l2: float | Auto = option(PENALTY, default="auto")
    max_degree: float | None = fitted(default=None)


class ChebNet(Family):
    name, title = "chebnet", "ChebNet"
    Options = ChebNetOptions

    def defaults(self, options: ChebNetOptions, facts: Facts) -> dict[str, Any]:
        interpolated = options.filter == "interpolated"
        return {
            "K": 11 if interpolated else 2 if facts.wide and not facts.lean_on_graph else 3,
            "residual": False,
            "dropout": 0.5 if facts.wide else 0.1,
            "filter_start": "low-pass" if facts.lean_on_graph else "flat",
            "filter_learning_rate": 0.001 if facts.lean_on_graph else 0.01,
            "filter_l2": 5e-4 if facts.few_labels else 0.0,
        } | ({} if interpolated else super().defaults(options, facts))

    def layers(self, options: ChebNetOptions, n_outputs: int) -> list[Convolution | int]:
        names = "laplacian", "lambda_max", "direction", "max_degree"
        spectral = {name: getattr(options, name) for name in names}
        widths = self.widths(options, n_outputs)
        if options.filter == "interpolated":
            learned = InterpolatedFilter(K=options.K, start=options.filter_start, **spectral)
            is_pooled = bool(options.readout and options.linear_head)
            place = 0 if options.precomputed else len(widths) - is_pooled
            return [*widths[:place], learned, *widths[place:]]
        n_layers, K = options.n_layers, options.K
        if options.precomputed:  # only the first layer's terms can be, so it takes all the hops
            n_layers, K = 1, self.cost(options).hops + 1
        filtering = [Chebyshev(units=units, K=K, **spectral) for units in widths[:n_layers]]
        return [*filtering, *widths[n_layers:]]

    def cost(self, options: ChebNetOptions) -> Cost:
        width, K = options.hidden_size, options.K
        if options.filter == "interpolated":
            return Cost(K - 1, width, 4 * width, 10)
        return Cost(options.n_layers * (K - 1), width, (4 + K) * width, 10, K)

    def search_space(self, options: ChebNetOptions, hp: Any) -> dict[str, Any]:
        terms = [5, 8, 11, 14] if options.filter == "interpolated" else [2, 3, 4, 5]
        return {"K": hp.Choice("K", terms)} | super().search_space(options, hp)

    def uses_edges(self, options: ChebNetOptions) -> bool:
        return options.K != 1

    def scales(self, options: ChebNetOptions, graph: Graph) -> dict[str, Any]:
        # Each graph of a list keeps a λmax of its own.
        if options.laplacian != "none" or options.lambda_max or graph.offsets is not None:
            return {}
        return {"max_degree": float(row_sums(graph.incoming_weights).max())}

    def can_precompute(self, options: ChebNetOptions, graph: Graph) -> bool:
        is_lengthened = (
            options.filter == "classic" and self.cost(options).hops >= ALWAYS_STABLE_TERMS
        )
        return not (graph.directed and is_lengthened)

    def learning_rate(self, options: ChebNetOptions) -> float:
        # Precomputed terms nearly cancel, which takes finer steps.
        return 0.003 if options.precomputed else super().learning_rate(options)
