"""The baselines that suit a task and a graph, and that the time and the memory allow."""

import math
from typing import Any

from gnnauto.automl.baselines import TABLE_BASELINES, knows_ids, view_of
from gnnauto.automl.costs import FEWEST_ITERATIONS, FEWEST_PER_CLASS, linear_iteration
from gnnauto.automl.networks import epoch_cost, is_network
from gnnauto.automl.node_tables import FeatureTable
from gnnauto.automl.portfolio import graph_free_network
from gnnauto.machine import memory_size
from gnnauto.tasks.facts import Facts

# A product with the whole graph cannot be stopped halfway, so it starts only within these shares.
_TIME_SHARE, _MEMORY_SHARE = 0.1, 0.3
_MOST_OUTPUTS_AS_FEATURES = 64


def choose_baselines(facts: Facts, table: FeatureTable) -> list[dict[str, Any]]:
    """Return each baseline's parameters, in the order in which they run."""
    # Extra trees without the edges run only as a twin, where the verdict needs them.
    first, *others = (name for name in TABLE_BASELINES if name != "extra trees")
    families = ["constant", first, "label propagation", *others]
    chosen: list[dict[str, Any]] = [
        {"family": family} for family in families if _suits(family, facts, table)
    ]
    if table.has_features:
        chosen.append(graph_free_network(facts))
    return chosen


def _suits(family: str, facts: Facts, table: FeatureTable) -> bool:
    if facts.whole_graphs:
        return not knows_ids(family)
    if view_of(family) == "labels":
        # For classes, label propagation and the networks make enough of the neighbours' labels.
        return not facts.is_exclusive and facts.n_outputs <= _MOST_OUTPUTS_AS_FEATURES
    if family == "extra trees + neighbours" and facts.is_exclusive:
        return facts.inductive
    return table.has_features or view_of(family) not in ("own", "neighbours")


def least_seconds(
    params: dict[str, Any], facts: Facts, table: FeatureTable, label_share: float = 1.0
) -> float:
    """Estimate one fold of a trial that is stopped as early as it can be, but for encoding."""
    family, n_outputs = params["family"], facts.n_outputs
    if is_network(family):
        n_epochs = 1 if facts.batched else 2
        targets = 6e-8 * facts.n_examples * n_outputs
        return label_share * (targets + n_epochs * epoch_cost(facts, params))
    # Other tasks fit their outputs one by one, or are no dearer for having many.
    if family not in TABLE_BASELINES or not facts.is_exclusive:
        return 0.0
    kind, view = TABLE_BASELINES[family]
    n_rows = min(facts.n_examples, FEWEST_PER_CLASS * n_outputs)
    if kind != "linear":  # ten trees for each class, or a few with every class in each leaf
        return n_outputs * (1e-2 + 3e-6 * n_rows)
    values, width = facts.n_values / facts.n_nodes, table.encoder.n_features_out_
    if view != "own":
        values = width = 3 * table.narrow_width + 8
    return FEWEST_ITERATIONS * linear_iteration(n_rows, n_outputs, values, width)


def is_affordable(family: str, facts: Facts, table: FeatureTable, budget: float | None) -> bool:
    """Estimate the products of the edges with a column, and the columns held for every node."""
    width = table.narrow_width
    passes, columns = {
        "label propagation": (25 * (facts.n_outputs + 1), 3 * facts.n_outputs),
        "neighbours": (3 * width + 40, 8 * width + 30),
        "links": (3 * width + 400, 8 * width + 200),
        "labels": (3 * width + 400 + 5 * facts.n_outputs, 8 * width + 200 + 5 * facts.n_outputs),
    }.get(view_of(family), (0, 0))
    seconds = 1e-9 * passes * (facts.n_edges + 25 * facts.n_nodes)
    size = 8 * columns * facts.n_nodes + (30 * facts.n_edges if passes else 0)
    # On a small graph even a tiny budget has room: the clock drops what it must.
    in_time = seconds <= max(_TIME_SHARE * (budget or math.inf), 0.5)
    return in_time and size <= _MEMORY_SHARE * memory_size()
