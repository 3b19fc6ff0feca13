"""Chebyshev spectral networks (Defferrard et al. 2016), and ChebNetII (He et al. 2022)."""

from gnnauto.families.chebnet.family import WITHOUT_EDGES, ChebNet, ChebNetOptions
from gnnauto.families.chebnet.layers import FILTER_STARTS, Chebyshev, InterpolatedFilter, Spectral

__all__ = [
    "FILTER_STARTS",
    "WITHOUT_EDGES",
    "ChebNet",
    "ChebNetOptions",
    "Chebyshev",
    "InterpolatedFilter",
    "Spectral",
]
