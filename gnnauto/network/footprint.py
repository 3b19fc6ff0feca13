"""Estimates of the memory that a network needs, and the limits that they are held to."""

import math
import re
from typing import Any, NamedTuple

from gnnauto.families.base import Cost
from gnnauto.network.architecture import Widths

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_COPIES_OF_MESSAGES = 3  # gathered, weighted, and their gradient
_COPIES_OF_WEIGHTS = 8  # the old and new of Adam's three vectors, the gradient and the best


def parse_size(size: Any) -> float:
    """Bytes, from a number or text such as "4GB" or "512 MiB". NaN if it is neither."""
    if not isinstance(size, str):
        return size if isinstance(size, int | float) and not isinstance(size, bool) else math.nan
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*([kmgt]?)(i?)b?\s*", size.lower())
    if match is None:
        return math.nan
    number, unit, binary = match.groups()
    return float(number) * (1024 ** list(_UNITS).index(unit) if binary else _UNITS[unit])


def format_size(size: float) -> str:
    unit = max(
        (unit for unit in _UNITS if _UNITS[unit] <= size), key=_UNITS.__getitem__, default=""
    )
    return f"{size / _UNITS[unit]:,.1f} {unit.upper()}B" if unit else f"{size:g} bytes"


class Footprint(NamedTuple):
    """The bytes that a network needs for some nodes and edges, beyond the graph itself."""

    cost: Cost
    n_layers: int
    values_per_row: float
    widths: Widths
    portable: bool = False
    """Whether it trains on the portable ops, which hold a message for each edge."""

    def training(self, n_nodes: float, n_edges: float, narrowing: bool = False) -> float:
        """With `narrowing`, later layers have few rows beside the first, as in a sampled block."""
        per_node = self.cost.floats_per_node * (1 if narrowing else self.n_layers + 1)
        per_node += 4 * self.values_per_row + 5 * self.widths.outputs  # type: ignore[assignment]
        per_edge = self.cost.floats_per_edge + self._edge_feature_floats()
        per_edge += self.portable * _COPIES_OF_MESSAGES * self.cost.width * self.cost.hops
        return 4 * (n_nodes * per_node + (n_edges + n_nodes) * per_edge) + self._weights()

    def prediction(self, n_nodes: float, n_edges: float) -> float:
        per_node = self.cost.floats_per_node / 2 + 2 * (self.values_per_row + self.widths.outputs)
        return 4 * (n_nodes * per_node + (n_edges + n_nodes) * (4 + self._edge_feature_floats()))

    def layer_by_layer(self, n_nodes: float, n_edges: float) -> float:
        per_node = 4 * max(self.cost.width, self.widths.outputs)
        return 4 * (n_nodes * per_node + (n_edges + n_nodes) * self._edge_feature_floats())

    def messages(self, n_nodes: float, n_edges: float) -> float:
        """The whole graph's message matrix, which blocks are cut from."""
        return 4 * (n_edges + n_nodes) * (2 + self.widths.edge_features)

    def _edge_feature_floats(self) -> int:
        return (
            self.widths.edge_features and self.widths.edge_features + 24
        )  # scores, padded to vectors

    def _weights(self) -> float:
        rows = self.widths.features + self.widths.outputs + (self.n_layers - 1) * self.cost.width
        return 4 * _COPIES_OF_WEIGHTS * rows * self.cost.width * self.cost.n_kernels
