"""Turning a graph's features into the numbers that a network reads."""

from gnnauto.features.edges import EdgeEncoder
from gnnauto.features.encoder import FeatureEncoder
from gnnauto.features.leaks import check_no_leak
from gnnauto.features.map_features import MapFeatures
from gnnauto.features.neighbours import NeighbourGraph

__all__ = ["EdgeEncoder", "FeatureEncoder", "MapFeatures", "NeighbourGraph", "check_no_leak"]
