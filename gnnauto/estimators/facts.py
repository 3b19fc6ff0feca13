"""Cheap facts about the training data, from which "auto" defaults are settled."""

import numpy as np

from gnnauto.estimators.tasks import Task
from gnnauto.features import FeatureEncoder
from gnnauto.graph import Graphs, Nodes
from gnnauto.tasks.facts import Facts

_FEWEST_LABELLED_EDGES = 30
_MANY_FEATURES = 256
_FEW_LABELS_PER_CLASS = 50
_CLEAR_HOMOPHILY = 0.3
_MOST_NODES_FOR_CONSISTENCY = 50_000


def gather_facts(
    nodes: Nodes | Graphs, y: np.ndarray, task: Task, encoder: FeatureEncoder
) -> Facts:
    wide = encoder.sparse_ or encoder.n_features_out_ >= _MANY_FEATURES
    if isinstance(nodes, Graphs):
        return Facts(wide, whole_graphs=True)
    codes = task.strata(y)
    few_labels = bool(len(codes) < _FEW_LABELS_PER_CLASS * (codes.max() + 1))
    agreement = homophily(nodes, codes) if few_labels else None
    lean_on_graph = few_labels and (agreement is None or agreement > _CLEAR_HOMOPHILY)
    affordable = task.kind == "classes" and nodes.graph.n_nodes <= _MOST_NODES_FOR_CONSISTENCY
    return Facts(wide, few_labels, lean_on_graph, float(wide and lean_on_graph and affordable))


def homophily(nodes: Nodes, y: np.ndarray) -> float | None:
    """Adjusted homophily (Platonov et al. 2023) over the edges among the given nodes.

    It is 1 if neighbours always share a class and 0 at chance; None if too few edges tell.
    """
    positions, first = np.unique(nodes.positions, return_index=True)
    codes = np.unique(y, return_inverse=True)[1][first]
    among = nodes.graph.incoming[positions][:, positions]
    if among.nnz < _FEWEST_LABELLED_EDGES:
        return None
    targets, sources = np.repeat(codes, np.diff(among.indptr)), codes[among.indices]
    shares = [
        np.bincount(ends, minlength=codes.max() + 1) / among.nnz for ends in (targets, sources)
    ]
    chance = float(shares[0] @ shares[1])
    return (float(np.mean(targets == sources)) - chance) / (1 - chance) if chance < 1 else None
