"""Labelled examples, and the part of them that early stopping keeps for itself."""

from typing import NamedTuple

import numpy as np

from gnnauto.estimators.parameters import TrainingOptions
from gnnauto.graph import Graphs, Nodes
from gnnauto.graph.arrays import content_key

_FEWEST_LABELS_TO_HOLD_OUT = 1000  # a smaller hold-out is too noisy to repay the labels it takes
_HELD_OUT_SHARE = 0.1


class Examples(NamedTuple):
    X: Nodes | Graphs
    y: np.ndarray
    weights: np.ndarray

    def where(self, mask: np.ndarray) -> "Examples":
        return Examples(self.X[mask], self.y[mask], self.weights[mask])

    def key(self, strata: np.ndarray) -> str:
        """A hash of all that decides which rows a seed holds out."""
        return content_key(self.X.graph.ids_key, self.X.positions, strata)


def held_out_share(options: TrainingOptions, n_labels: int, is_unseen: bool) -> float:
    """`is_unseen` is False where a warm start would hold out rows that it has trained on."""
    if options.validation_fraction != "auto":
        return float(options.validation_fraction or 0)
    is_worthwhile = options.patience is not None and n_labels >= _FEWEST_LABELS_TO_HOLD_OUT
    is_needed = options.monitor not in ("auto", "loss")
    return _HELD_OUT_SHARE if (is_worthwhile and is_unseen) or is_needed else 0.0


def hold_out(
    positions: np.ndarray, codes: np.ndarray, fraction: float, random: np.random.Generator
) -> np.ndarray:
    """A stratified mask of rows. A node's repeats stay together, and each class keeps one."""
    nodes, first = np.unique(positions, return_index=True)
    chosen = []
    for code in np.unique(codes[first]):
        members = random.permutation(nodes[codes[first] == code])
        chosen.append(members[: min(len(members) - 1, max(1, round(fraction * len(members))))])
    return np.isin(positions, np.concatenate(chosen))
