"""How models from format 1 files recognise a graph: as a whole, and by its undirected edges."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gnnauto.features.recognition import Recognition, match_ids
from gnnauto.graph import Graph
from gnnauto.graph.cache import remember


@dataclass
class KnownGraph:
    """What such a model has in place of `KnownNodes`. Each node has one witness."""

    ids: Any
    degrees: np.ndarray
    witnesses: np.ndarray
    graph_key: str

    def recognise(self, graph: Graph) -> Recognition:
        return _recognise(self, graph)


@remember(lambda old, graph: (old.graph_key, graph.ids_key, graph.structure_key), entries=12)
def _recognise(old: KnownGraph, graph: Graph) -> Recognition:
    if graph.ids_key + graph.structure_key == old.graph_key:
        return Recognition(np.arange(graph.n_nodes), np.arange(graph.n_nodes), False)
    columns = match_ids(old.ids, graph)
    return Recognition(columns, columns, _is_unrelated(old, graph, columns))


def _is_unrelated(old: KnownGraph, graph: Graph, columns: np.ndarray) -> bool:
    """Whether the edges among known ids are nearer to chance than to the old ones."""
    edges = graph.undirected
    known = columns >= 0
    nodes = np.flatnonzero(known)
    rows = np.full(len(old.degrees), -1)
    rows[columns[nodes]] = nodes
    witnesses = old.witnesses[columns[nodes]]
    tested = (witnesses >= 0) & (rows[witnesses] >= 0)
    nodes, witnesses = nodes[tested], rows[witnesses[tested]]
    if not len(nodes):
        return False
    kept = np.count_nonzero(edges[nodes, witnesses])
    degrees = (edges.astype(bool) @ known.astype(np.float32))[nodes]
    if_related = np.minimum(1, degrees / old.degrees[columns[nodes]]).sum()
    by_chance = (degrees / max(1, known.sum() - 1)).sum()
    return bool(if_related - by_chance >= 2 and kept < (if_related + by_chance) / 2)
