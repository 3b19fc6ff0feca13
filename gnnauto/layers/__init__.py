"""Graph layers for your own Keras models. Importing this module imports TensorFlow."""

from gnnauto.layers.cheb_conv import ChebConv, ChebFilter
from gnnauto.layers.dataset import GraphDataset, SelectNodes
from gnnauto.layers.gat_conv import GATConv
from gnnauto.layers.readout import Readout

__all__ = ["ChebConv", "ChebFilter", "GATConv", "GraphDataset", "Readout", "SelectNodes"]
