"""Cheap facts about the training data, which settle "auto" defaults and order the portfolio."""

from typing import NamedTuple

import numpy as np

from gnnauto.features import FeatureEncoder
from gnnauto.graph import Examples
from gnnauto.tasks.base import Task
from gnnauto.tasks.labelled import Labelled

_FEWEST_LABELLED_EDGES = 30
_MANY_FEATURES = 256
_FEW_LABELS_PER_CLASS = 50
_CLEAR_HOMOPHILY = 0.3


class Facts(NamedTuple):
    n_nodes: int = 0
    n_edges: int = 0
    n_outputs: int = 0
    n_values: float = 0
    """How many numbers a first layer reads, for all nodes together."""
    n_examples: int = 0
    wide: bool = False
    """There are so many features, such as words, that many can be dropped."""
    counts: bool = False
    """The features are sparse counts."""
    few_labels: bool = False
    """There are so few labels that a network has to be held back."""
    homophilous: bool = True
    """Nothing speaks against linked nodes sharing a class, as they do on most graphs."""
    is_exclusive: bool = True
    gives_probabilities: bool = True
    """These two as in `Task`."""
    whole_graphs: bool = False
    edge_features: bool = False
    inductive: bool = False
    batched: bool = False
    """AutoGNN's networks train in mini-batches."""

    @property
    def lean_on_graph(self) -> bool:
        return self.few_labels and self.homophilous


def gather_facts(train: Labelled, task: Task, encoder: FeatureEncoder) -> Facts:
    X, y, _ = train.counted()
    codes, graph = task.strata(y), X.graph
    agreement = None if X.pools else homophily(X, codes)
    return Facts(
        n_nodes=graph.n_nodes,
        n_edges=graph.incoming.nnz,
        n_outputs=task.n_outputs,
        n_values=graph.n_nodes * encoder.values_per_row_,
        n_examples=len(X),
        wide=encoder.sparse_ or encoder.n_features_out_ >= _MANY_FEATURES,
        counts=encoder.scaling_ == "unit",
        few_labels=not X.pools and bool(len(y) < _FEW_LABELS_PER_CLASS * (codes.max() + 1)),
        homophilous=agreement is None or agreement > _CLEAR_HOMOPHILY,
        is_exclusive=task.is_exclusive,
        gives_probabilities=task.gives_probabilities,
        whole_graphs=X.pools,
        edge_features=graph.edge_table is not None,
    )


def homophily(nodes: Examples, y: np.ndarray) -> float | None:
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
