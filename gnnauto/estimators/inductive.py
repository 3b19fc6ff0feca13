"""Cuts a graph down to what inductive training may see."""

from typing import Any

import numpy as np

from gnnauto.estimators.validation import also_in
from gnnauto.graph import Graphs, Nodes


def restrict(X: Any, X_val: Any = None) -> tuple[Any, Any]:
    """X on the subgraph of its own nodes, and X_val on that of both.

    Validation nodes thereby hear the training nodes, as new nodes will, and no other node sways
    the choice of epoch.
    """
    if isinstance(X, Graphs):  # a slice shares its union, which scaling would otherwise see
        return Graphs(X.members), X_val
    if not isinstance(X, Nodes):
        return X, X_val
    if X_val is not None:
        X_val = _within(X_val, also_in(X, X_val.graph))
    return _within(X, np.zeros(X.graph.n_nodes, bool)), X_val


def _within(nodes: Nodes, kept: np.ndarray) -> Nodes:
    kept[nodes.positions] = True
    if kept.all():
        return nodes
    return Nodes(nodes.graph.subgraph(kept), (np.cumsum(kept) - 1)[nodes.positions])
