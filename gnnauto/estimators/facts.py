"""Cheap facts about the training data, from which "auto" defaults are settled."""

from typing import NamedTuple

import numpy as np

from gnnauto.features import FeatureEncoder
from gnnauto.graph import Nodes

_FEWEST_LABELLED_EDGES = 30
_MANY_FEATURES = 256
_FEW_LABELS_PER_CLASS = 50


class Facts(NamedTuple):
    wide: bool
    """There are so many features, such as words, that many can be dropped."""
    few_labels: bool
    """So few labels that the network has to be held back, and to lean on the graph."""
    neighbours_agree: bool
    """Linked nodes tend to share a class, or too few labelled ones are linked to tell."""


def gather_facts(nodes: Nodes, codes: np.ndarray, encoder: FeatureEncoder) -> Facts:
    agreement = homophily(nodes, codes)
    return Facts(
        wide=encoder.sparse_ or encoder.n_features_out_ >= _MANY_FEATURES,
        few_labels=len(codes) < _FEW_LABELS_PER_CLASS * (codes.max() + 1),
        neighbours_agree=agreement is None or agreement > 0.3,
    )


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
