"""Graphs, and the view of their nodes that scikit-learn slices."""

from gnnauto.graph.graph import Graph, as_nodes
from gnnauto.graph.nodes import Nodes

__all__ = ["Graph", "Nodes", "as_nodes"]
