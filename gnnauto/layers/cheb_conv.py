"""Spectral filters in the Chebyshev basis."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from operator import itemgetter
from typing import Any

import keras
import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from gnnauto import ops
from gnnauto.graph.operators import ScaledLaplacian
from gnnauto.layers.base import GraphLayer, Noise, Piece, ProjectingLayer, check_count, runs
from gnnauto.ops import Sparse, Tensor

_CACHE_LINE = 16  # in floats; an edge costs as much for fewer columns


@keras.saving.register_keras_serializable("gnnauto")
class ChebConv(ProjectingLayer):
    """Chebyshev convolution (Defferrard et al. 2016, "Convolutional Neural Networks on Graphs
    with Fast Localized Spectral Filtering").

    On the undirected graph, with L̂ = 2 L / λmax − I::

        out = activation(Σ_{k<K} T_k(L̂) x Θ_k + bias),   T_k = 2 L̂ T_{k−1} − T_{k−2}

    Call it on ``[features, edges]``: features of shape (nodes, width) and ``edges`` from
    :meth:`prepare`. The output is (nodes, units). The weights are ``kernel`` (K, width, units)
    and ``bias``.

    Parameters
    ----------
    units : int
    K : int, default=3
        The number of terms. The layer reaches K − 1 hops, so K=1 ignores the graph.
    laplacian : {"sym", "rw", "none"}, default="sym"
        D^-½ (D − A) D^-½, D^-1 (D − A) or D − A.
    lambda_max : None, "auto" or float, default=None
        "auto" computes it for each graph. None is 2 for the normalised Laplacians, and computed
        for "none". A number below the graph's spectrum is refused.
    activation, use_bias, kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer
        As in ``keras.layers.Dense``.
    """

    operator: ScaledLaplacian

    def __init__(
        self,
        units: int,
        K: int = 3,
        *,
        laplacian: str = "sym",
        lambda_max: float | str | None = None,
        direction: str = "forward",
        max_degree: float | None = None,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            units,
            activation=activation,
            use_bias=use_bias,
            kernel_initializer=kernel_initializer,
            bias_initializer=bias_initializer,
            kernel_regularizer=kernel_regularizer,
            bias_regularizer=bias_regularizer,
            **kwargs,
        )
        self.K = check_count("K", K)
        self.hops = self.K - 1
        self.operator = ScaledLaplacian(laplacian, lambda_max, direction, max_degree)

    def output_width(self, input_width: int) -> int:
        return self.units

    def build(self, input_shape: Any) -> None:
        self.kernel = self._add_kernel(
            "kernel", (self.K, self._input_width(input_shape), self.units)
        )
        self.bias = self._add_bias(self.units)

    def call(self, inputs: Any) -> Tensor:
        return self.activation(
            self.convolve(*self._unpack(inputs, self.kernel.shape[1]), None, Noise())
        )

    def convolve(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None, noise: Noise
    ) -> Tensor:
        kernels = keras.ops.convert_to_tensor(self.kernel)
        return ops.chebyshev_conv(x, kernels, self._bias_or_zeros(self.units), edges, reach)

    def combine(self, terms: Tensor) -> Tensor:
        """The output, given the K terms T_k(L̂) x side by side."""
        kernel = keras.ops.reshape(self.kernel, (-1, self.units))
        return ops.dense(terms, kernel, self._bias_or_zeros(self.units))

    def pieces(self, input_width: int, widest: int) -> Iterator[Piece]:
        units = max(1, widest // self.K // _CACHE_LINE) * _CACHE_LINE
        return (self._piece(columns) for columns in runs(self.units, units))

    def _piece(self, columns: slice) -> Piece:
        kernel = keras.ops.concatenate(keras.ops.unstack(self.kernel[:, :, columns]), axis=1)
        # The projection holds each term's input already, so the kernels only pick it out.
        pickers = np.stack(np.split(np.eye(kernel.shape[1], dtype=np.float32), self.K, axis=1))
        bias = self._bias_or_zeros(self.units)[columns]
        return Piece(
            columns,
            partial(ops.dense, kernel=kernel),
            lambda z, edges: ops.chebyshev_conv(z, ops.as_tensor(pickers), bias, edges),
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"K": self.K} | asdict(self.operator)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{"direction": "ignore"} | config)


@keras.saving.register_keras_serializable("gnnauto")
class ChebFilter(GraphLayer):
    """One learned filter for all columns (ChebNetII: He et al. 2022, "Convolutional Neural
    Networks on Graphs with Chebyshev Approximation, Revisited").

    ``out = p(L̂) x``, where p is the polynomial of K terms that takes the value max(filter[j], 0)
    at the j-th Chebyshev node, from low frequencies to high.
    Call it as :class:`ChebConv`; the output has the shape of the features.

    Parameters
    ----------
    K : int, default=11
    start : {"flat", "low-pass"}, default="flat"
        The filter before training. "flat" is the paper's, and leaves x as it is. "low-pass" is
        personalised PageRank with a restart probability of 0.1, doubled.
    laplacian, lambda_max
        As in :class:`ChebConv`.
    """

    operator: ScaledLaplacian

    def __init__(
        self,
        K: int = 11,
        *,
        start: str = "flat",
        laplacian: str = "sym",
        lambda_max: float | str | None = None,
        direction: str = "forward",
        max_degree: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if start not in ("flat", "low-pass"):
            raise ValueError(f"Expected `start` to be 'flat' or 'low-pass', got {start!r}.")
        self.start = start
        self.K = check_count("K", K)
        self.hops = self.K - 1
        self.operator = ScaledLaplacian(laplacian, lambda_max, direction, max_degree)

    def output_width(self, input_width: int) -> int:
        return input_width

    def build(self, input_shape: Any) -> None:
        self._input_width(input_shape)
        points = chebpts1(self.K)
        values = np.ones(self.K) if self.start == "flat" else 0.2 / (1 + 0.9 * points)
        initializer = keras.initializers.Constant(values.astype(np.float32))
        self.filter = self.add_weight((self.K,), initializer, name="filter")

    def call(self, inputs: Any) -> Tensor:
        return self.convolve(*self._unpack(inputs, inputs[0].shape[1]), None, Noise())

    def convolve(
        self, x: Tensor | Sparse, edges: Sparse, reach: Tensor | None, noise: Noise
    ) -> Tensor:
        return ops.chebyshev_filter(x, self._coefficients(), edges, reach)

    def combine(self, terms: Tensor) -> Tensor:
        """The output, given the K terms T_k(L̂) x side by side."""
        by_term = keras.ops.reshape(terms, (-1, self.K, terms.shape[1] // self.K))
        return keras.ops.sum(by_term * self._coefficients()[:, None], axis=1)

    def pieces(self, input_width: int, widest: int) -> Iterator[Piece]:
        spread = partial(self.convolve, reach=None, noise=Noise())
        for columns in runs(input_width, widest // 2):
            yield Piece(columns, itemgetter((slice(None), columns)), spread)

    def _coefficients(self) -> Tensor:
        interpolate = np.linalg.inv(chebvander(chebpts1(self.K), self.K - 1))
        values = keras.ops.relu(keras.ops.convert_to_tensor(self.filter))
        return keras.ops.sum(values * interpolate.astype(np.float32), axis=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"K": self.K, "start": self.start} | asdict(self.operator)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return cls(**{"direction": "ignore"} | config)
