"""Spectral filters in the Chebyshev basis."""

from typing import Any, Self

import keras

from gnnauto.families.chebnet import FILTER_STARTS, Chebyshev, InterpolatedFilter
from gnnauto.layers.base import GraphLayer, ProjectingLayer, check_count

# Layers that were saved before they had a direction filtered on the undirected graph.
_AS_FIRST_RELEASED: dict[str, Any] = {"direction": "ignore"}


@keras.saving.register_keras_serializable("gnnauto")
class ChebConv(ProjectingLayer):
    """Chebyshev convolution (Defferrard et al. 2016, "Convolutional Neural Networks on Graphs
    with Fast Localized Spectral Filtering").

    With L̂ = 2 L / λmax − I::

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
        D^-½ (D − A) D^-½, D^-1 (D − A) or D − A, with D the sums of the incoming edges. Along a
        one-way edge, "sym" counts a source's degree as at least the edge's weight.
    lambda_max : None, "auto" or float, default=None
        "auto" computes it for each graph. None is 2 for the normalised Laplacians, and computed
        for "none". A number below the graph's spectrum is refused.
    direction : {"forward", "ignore"}, default="forward"
        On a directed graph, filter on each node's incoming edges, or on the undirected graph.
        :meth:`prepare` refuses a K at which the first is not stable.
    max_degree : float, optional
        For ``laplacian="none"``, in the place of `lambda_max`: λmax is twice this weighted degree,
        or twice a node's own if that is more, so that it depends on nothing far away.
    activation, use_bias, kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer
        As in ``keras.layers.Dense``.
    """

    wraps = Chebyshev

    def __init__(
        self,
        units: int,
        K: int = 3,
        *,
        laplacian: str = "sym",
        lambda_max: float | str | None = None,
        direction: str = "forward",
        max_degree: float | None = None,
        **dense_options: Any,
    ) -> None:
        spectral = check_count("K", K), laplacian, lambda_max, direction, max_degree
        super().__init__(Chebyshev(*spectral, units=check_count("units", units)), **dense_options)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**_AS_FIRST_RELEASED | config)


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
    laplacian, lambda_max, direction, max_degree
        As in :class:`ChebConv`.
    """

    wraps = InterpolatedFilter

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
        if start not in FILTER_STARTS:
            raise ValueError(f"Expected `start` to be 'flat' or 'low-pass', got {start!r}.")
        spectral = check_count("K", K), laplacian, lambda_max, direction, max_degree
        super().__init__(InterpolatedFilter(*spectral, start=start), **kwargs)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**_AS_FIRST_RELEASED | config)
