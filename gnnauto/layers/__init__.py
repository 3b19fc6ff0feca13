"""Graph layers for your own Keras models. Importing this module imports TensorFlow."""

from gnnauto.layers.cheb_conv import ChebConv, ChebFilter
from gnnauto.layers.dataset import GraphDataset, SelectNodes
from gnnauto.layers.gat_conv import GATConv
from gnnauto.layers.gcn_conv import GCNConv
from gnnauto.layers.network import Network as Network  # so that a saved model_ loads
from gnnauto.layers.readout import Readout
from gnnauto.layers.sage_conv import SAGEConv

__all__ = [
    "ChebConv",
    "ChebFilter",
    "GATConv",
    "GCNConv",
    "GraphDataset",
    "Readout",
    "SAGEConv",
    "SelectNodes",
]
