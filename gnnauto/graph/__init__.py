"""Graphs, and the views of their nodes and of lists of them that scikit-learn slices."""

from gnnauto.graph.examples import Examples
from gnnauto.graph.graph import Graph, as_nodes
from gnnauto.graph.graphs import Graphs, as_examples
from gnnauto.graph.nodes import Nodes

__all__ = ["Examples", "Graph", "Graphs", "Nodes", "as_examples", "as_nodes"]
