"""Known-good networks, tried before the oracle's own, and the facts that order them.

The settings follow Veličković et al. 2018 (GAT), He et al. 2022 (ChebNetII) and Luo et al. 2024
(tuned residual networks), with variations.
"""

from typing import Any, NamedTuple

import numpy as np

from gnnauto.estimators import facts as estimator_facts
from gnnauto.features import FeatureEncoder
from gnnauto.search.splits import Labelled

Settings = dict[str, Any]


class Facts(NamedTuple):
    """What is cheap to know about the training data."""

    n_nodes: int
    n_edges: int
    n_classes: int
    # How many numbers the first layer reads, for all nodes together.
    n_values: float
    wide: bool
    counts: bool
    few_labels: bool
    homophilous: bool


def gather_facts(train: Labelled, encoder: FeatureEncoder) -> Facts:
    if train.weights is not None:
        train = train.rows(np.flatnonzero(train.weights))
    graph = train.X.graph
    sample = encoder.transform(graph, train.X.positions[:1000])
    classes, codes = np.unique(train.y, return_inverse=True)
    agreement = estimator_facts.homophily(train.X, codes)
    known = estimator_facts.gather_facts(train.X, codes, encoder)
    return Facts(
        n_nodes=graph.n_nodes,
        n_edges=graph.undirected.nnz,
        n_classes=len(classes),
        n_values=graph.n_nodes * sample.size / sample.shape[0],
        wide=known.wide,
        counts=encoder.scaling_ == "unit",
        few_labels=known.few_labels,
        # With too few edges between labelled nodes to tell, assume what holds for most graphs.
        homophilous=agreement is None or agreement > 0.3,
    )


_PLAIN: Settings = {
    "width": 64,
    "n_layers": 2,
    "dense_layers": 2,
    "heads": 1,
    "attention_dropout": 0.0,
    "K": 2,
    "laplacian": "sym",
    "filter_terms": 11,
    "filter_start": "flat",
    "filter_learning_rate": 0.01,
    "filter_l2": 5e-4,
    "linear_head": False,
    "residual": False,
    "norm": None,
    "activation": "relu",
    "dropout": 0.5,
    "input_dropout": 0.5,
    "l2": 5e-4,
    "learning_rate": 0.01,
    "scaling": "row",
    "consistency": 0.0,
}
_PAPER_GAT = _PLAIN | {
    "family": "GAT",
    "heads": 8,
    "activation": "elu",
    "dropout": 0.6,
    "input_dropout": 0.6,
    "attention_dropout": 0.6,
    "learning_rate": 0.005,
}
_CLASSIC = _PLAIN | {"family": "ChebNet", "K": 3, "width": 32}
_CHEBNET_II = _PLAIN | {"family": "ChebNetII"}
_CITATION_FILTER = _CHEBNET_II | {"filter_learning_rate": 0.001, "filter_l2": 0.05}
_STEADY_FILTER = _CITATION_FILTER | {"consistency": 1.0, "filter_learning_rate": 0.01}
_SMOOTHING = _STEADY_FILTER | {
    "filter_start": "low-pass",
    "filter_learning_rate": 0.001,
    "filter_l2": 5e-4,
}
_STEADY_GAT = _PAPER_GAT | {"consistency": 1.0, "learning_rate": 0.01}
_LIGHT_GAT = _STEADY_GAT | {"heads": 2, "attention_dropout": 0.4}
_UNIT_ROWS = {"scaling": "unit", "l2": 2e-3}
_ONE_HOP = _CLASSIC | {"K": 2, "width": 64, "dropout": 0.7, "input_dropout": 0.6, "scaling": "unit"}
_RESIDUAL = _PLAIN | {
    "linear_head": True,
    "residual": True,
    "norm": "batch",
    "dropout": 0.2,
    "input_dropout": 0.0,
    "l2": 0.0,
    "scaling": "robust",
}
_RESIDUAL_GAT = _RESIDUAL | {"family": "GAT"}
# Two terms are a node and the mean of its neighbours, each with its own weights.
_MEAN_NET = _RESIDUAL | {"family": "ChebNet", "laplacian": "rw", "residual": False}
_REGULARISED = {"norm": "layer", "dropout": 0.5, "input_dropout": 0.2, "l2": 5e-5}

# Each group: the facts that it suits, then its networks, the most promising first.
PORTFOLIO: list[tuple[dict[str, bool], list[Settings]]] = [
    (
        {"homophilous": True, "wide": True, "few_labels": True},
        [
            _SMOOTHING,
            _STEADY_GAT | _UNIT_ROWS | {"attention_dropout": 0.4},
            _SMOOTHING | _UNIT_ROWS,
            _STEADY_FILTER,
            _LIGHT_GAT,
            _SMOOTHING | _UNIT_ROWS | {"consistency": 2.0, "dropout": 0.7, "input_dropout": 0.6},
            _STEADY_GAT | {"attention_dropout": 0.2},
            _SMOOTHING | {"dropout": 0.7, "input_dropout": 0.6, "filter_terms": 5},
            _STEADY_FILTER | {"consistency": 2.0, "filter_learning_rate": 0.003, "dropout": 0.7},
            _PAPER_GAT,
            _LIGHT_GAT | {"n_layers": 3, "dropout": 0.3},
            _SMOOTHING | {"consistency": 0.5, "dropout": 0.8, "input_dropout": 0.8},
            _CLASSIC | {"consistency": 1.0, "dropout": 0.7, "input_dropout": 0.6, "l2": 1e-3},
            _LIGHT_GAT | {"scaling": "robust", "l2": 0.01, "input_dropout": 0.8},
            _SMOOTHING | {"scaling": "robust", "l2": 5e-3, "input_dropout": 0.8},
            _RESIDUAL_GAT | {"n_layers": 3, "norm": None, "dropout": 0.5, "l2": 0.01},
            _CITATION_FILTER,
        ],
    ),
    (
        {"homophilous": True, "wide": True, "few_labels": False},
        [
            _CHEBNET_II | {"scaling": "robust", "l2": 5e-5},
            _ONE_HOP | {"l2": 5e-5},
            _RESIDUAL_GAT | _REGULARISED | {"n_layers": 3, "learning_rate": 0.005},
            _MEAN_NET | _REGULARISED | {"n_layers": 3, "learning_rate": 0.005},
            _CHEBNET_II | _REGULARISED | {"width": 128, "filter_terms": 5, "scaling": "robust"},
            _RESIDUAL_GAT | _REGULARISED | {"heads": 4, "width": 128, "input_dropout": 0.5},
            _MEAN_NET | _REGULARISED | {"K": 3, "input_dropout": 0.5, "consistency": 0.5},
            _PAPER_GAT | {"scaling": "robust", "residual": True, "attention_dropout": 0.2},
            _SMOOTHING | {"l2": 5e-5, "scaling": "robust", "filter_learning_rate": 0.01},
        ],
    ),
    (
        {"homophilous": True, "wide": False},
        [
            _MEAN_NET | {"norm": "layer", "width": 32, "K": 3, "l2": 5e-5},
            _CHEBNET_II | {"dropout": 0.2, "input_dropout": 0.0},
            _RESIDUAL_GAT | {"heads": 4, "norm": "layer", "l2": 5e-5},
            _PAPER_GAT | {"dropout": 0.2, "input_dropout": 0.0, "attention_dropout": 0.2},
            _RESIDUAL_GAT | {"n_layers": 4, "dropout": 0.3},
            _MEAN_NET | {"n_layers": 4, "width": 128, "dropout": 0.5},
        ],
    ),
    (
        {"homophilous": False, "wide": False},
        [
            _MEAN_NET | {"n_layers": 3},
            _RESIDUAL_GAT | {"n_layers": 4, "heads": 4},
            _MEAN_NET | {"n_layers": 4, "laplacian": "sym", "K": 3},
            _MEAN_NET | {"n_layers": 10},
            _MEAN_NET | {"n_layers": 15},
            _RESIDUAL_GAT | {"n_layers": 15},
            _CHEBNET_II | {"dense_layers": 3, "dropout": 0.1, "input_dropout": 0.0, "l2": 0.0},
        ],
    ),
    (
        {"homophilous": False, "wide": True},
        [
            _ONE_HOP | {"l2": 5e-5},
            _PAPER_GAT | {"scaling": "unit", "residual": True, "attention_dropout": 0.0},
            _ONE_HOP | {"width": 128, "dropout": 0.8, "input_dropout": 0.8},
            _MEAN_NET | {"laplacian": "sym", "n_layers": 3, "dropout": 0.5, "l2": 1e-3},
            _PLAIN | {"family": "GAT", "n_layers": 4, "scaling": "robust", "linear_head": True},
            _MEAN_NET | {"n_layers": 3},
            _RESIDUAL_GAT | {"dropout": 0.7, "input_dropout": 0.5, "l2": 1e-3},
            _CLASSIC | {"scaling": "robust", "width": 64},
            _MEAN_NET | {"laplacian": "sym", "n_layers": 2, "K": 4, "input_dropout": 0.5},
            _RESIDUAL_GAT | {"residual": False, "n_layers": 3, "heads": 4},
            _CHEBNET_II | {"scaling": "robust", "filter_terms": 5, "filter_learning_rate": 0.05},
        ],
    ),
]


def graph_free_network(facts: Facts) -> Settings:
    """Return an MLP with the others' tricks, lest their gain be credited to the graph."""
    mlp = _PLAIN | {"family": "ChebNet", "K": 1}
    if not facts.wide:
        return mlp | {"dropout": 0.2, "input_dropout": 0.0}
    return mlp | ({"consistency": 1.0} if facts.few_labels else {"scaling": "robust"})


def ordered_portfolio(facts: Facts) -> list[Settings]:
    """Return the group that suits the facts, then the first of each other group.

    Facts from a few labels can mislead, and the others give the oracle a wider view.
    """

    def mismatches(group: tuple[dict[str, bool], list[Settings]]) -> int:
        return sum(getattr(facts, name) != wanted for name, wanted in group[0].items())

    (_, suited), *others = sorted(PORTFOLIO, key=mismatches)
    return [*suited, *(networks[0] for _, networks in others)]
