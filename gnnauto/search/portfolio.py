"""Known-good networks, tried before the oracle's own, and the facts that order them.

The settings follow Veličković et al. 2018 (GAT), He et al. 2022 (ChebNetII) and Luo et al. 2024
(tuned residual networks), with variations.
"""

from typing import Any, NamedTuple

import numpy as np

from gnnauto.estimators import GATRegressor
from gnnauto.estimators import facts as estimator_facts
from gnnauto.estimators.tasks import Task
from gnnauto.features import FeatureEncoder
from gnnauto.search.splits import Labelled

Settings = dict[str, Any]


class Facts(NamedTuple):
    """What is cheap to know about the training data."""

    n_nodes: int
    n_edges: int
    n_outputs: int
    # How many numbers the first layer reads, for all nodes together.
    n_values: float
    wide: bool
    counts: bool
    few_labels: bool
    homophilous: bool
    task: str = "classes"
    n_examples: int = 0
    whole_graphs: bool = False
    edge_features: bool = False
    inductive: bool = False
    # Networks train in mini-batches.
    batched: bool = False


def gather_facts(train: Labelled, encoder: FeatureEncoder, task: Task, inductive: bool) -> Facts:
    if train.weights is not None:
        train = train.rows(np.flatnonzero(train.weights))
    X, graph = train.X, train.X.graph
    known = estimator_facts.gather_facts(X, train.y, task, encoder)
    sample = encoder.transform(graph, X.positions[:1000])
    agreement = None if known.whole_graphs else estimator_facts.homophily(X, task.strata(train.y))
    in_one_batch, as_chosen = (
        GATRegressor(batch_size=size).memory_needed(X) for size in (None, "auto")
    )
    return Facts(
        n_nodes=graph.n_nodes,
        n_edges=graph.incoming.nnz,
        n_outputs=task.n_outputs,
        n_values=graph.n_nodes * sample.size / sample.shape[0],
        wide=known.wide,
        counts=encoder.scaling_ == "unit",
        few_labels=known.few_labels,
        # With too few edges between labelled nodes to tell, assume what holds for most graphs.
        homophilous=agreement is None or agreement > 0.3,
        task=task.kind,
        n_examples=len(X),
        whole_graphs=known.whole_graphs,
        edge_features=graph.edge_table is not None,
        inductive=inductive,
        batched=known.whole_graphs or as_chosen != in_one_batch,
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
    "readout": "mean",
    "batch_size": 32,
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
_SUMMED = {"readout": "sum", "n_layers": 3, "dropout": 0.1, "l2": 5e-5, "learning_rate": 0.005}
_POOLED_NET = _MEAN_NET | _SUMMED | {"laplacian": "sym", "K": 3, "norm": None, "width": 32}
_POOLED_GAT = _RESIDUAL_GAT | _SUMMED | {"heads": 4, "norm": None, "width": 32}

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
    (
        {"whole_graphs": True},
        [
            _POOLED_NET,
            _POOLED_GAT,
            _POOLED_NET | {"readout": "mean", "width": 64, "n_layers": 2},
            _POOLED_GAT | {"readout": "attention", "width": 64, "norm": "layer"},
            _POOLED_NET | {"readout": "max", "norm": "batch", "K": 2, "n_layers": 4},
            _POOLED_GAT | {"readout": "mean", "norm": "batch", "n_layers": 4, "batch_size": 64},
            _POOLED_NET | {"width": 128, "norm": "layer", "dropout": 0.3, "batch_size": 128},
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

    groups = [each for each in PORTFOLIO if ("whole_graphs" in each[0]) == facts.whole_graphs]
    (_, suited), *others = sorted(groups, key=mismatches)
    if facts.edge_features:
        # Only GAT reads them, so one goes first.
        gat = next(each for each in suited if each["family"] == "GAT")
        suited = [gat, *(each for each in suited if each is not gat)]
    return [*suited, *(networks[0] for _, networks in others)]
