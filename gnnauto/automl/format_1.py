"""What baselines from format 1 files compute where today's differ.

They read the undirected graph, with its weights divided by the largest.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gnnauto.features.format_1 import KnownGraph
from gnnauto.graph import Graph, Nodes


@dataclass
class ValuesInKnownGraph:
    """In place of `ValuesById`: it gives all zeros on a graph that is unrelated."""

    known: KnownGraph
    values: np.ndarray

    def in_graph(self, graph: Graph) -> np.ndarray:
        found = self.known.recognise(graph)
        is_known = (found.rows >= 0) & (not found.is_unrelated)
        return np.where(is_known[:, None], self.values[found.rows], 0)

    def reaches(self, X: Nodes) -> np.ndarray:
        return np.full(len(X), self.in_graph(X.graph).any())


def labels_heard(X: Nodes, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edges = X.graph.undirected.astype(np.float64)
    neighbours, degrees = edges[X.positions], edges.sum(axis=1)[:, None]
    shares = 1 / np.where(degrees > 0, degrees, 1)
    echoes = neighbours.power(2) @ shares * labels[X.positions]
    return neighbours @ labels, neighbours @ (edges @ labels * shares) - echoes


def normalised_edges(graph: Graph) -> sp.csr_array:
    edges = graph.undirected
    degrees = edges.sum(axis=1)
    scale = sp.diags_array(np.where(degrees > 0, degrees, 1) ** -0.5)
    return scale @ edges @ scale
