"""AutoGNN's one space over all families, and what a configuration in it costs."""

import math
from typing import Any

from gnnauto.families import FAMILIES, Family
from gnnauto.families.base import NetworkOptions
from gnnauto.families.chebnet import ChebNet
from gnnauto.families.options import record_of
from gnnauto.families.portfolio import AXES, Choices, Pick
from gnnauto.search.trial import Trial
from gnnauto.tasks.facts import Facts

MLP = "MLP"
"""The network without edges, which is a baseline."""
VARIANTS = {variant: family for family in FAMILIES.values() for variant in family.variants}
OWN_AXES = {name: axis for family in FAMILIES.values() for name, axis in family.axes.items()}
OPTIONS = {"family": list(VARIANTS), **AXES} | {name: own.values for name, own in OWN_AXES.items()}

# About what the estimators sample in one step on a large graph.
_NODES_PER_BATCH, _NEIGHBOURS_PER_NODE = 1024, 125
_SHARED = (
    "family",
    "residual",
    "norm",
    "activation",
    "dropout",
    "input_dropout",
    "l2",
    "learning_rate",
    "scaling",
)


def is_network(name: str) -> bool:
    return name == MLP or name in VARIANTS


def family_of(name: str) -> Family:
    """The family behind a network's name on the leaderboard."""
    if not is_network(name):
        raise ValueError(f"There is no network {name!r}. Choose from {', '.join(VARIANTS)}.")
    return ChebNet() if name == MLP else VARIANTS[name]


def options_of(params: dict[str, Any]) -> NetworkOptions:
    """A trial's parameters as its family's options."""
    family = family_of(params["family"])
    return record_of(family.Options, {"linear_head": False, "residual": False} | params)


def network_space(facts: Facts, hp: Any) -> dict[str, Any]:
    """The KerasTuner space. It gives an estimator's parameters, and its "family"."""
    return network_params(facts, lambda name: hp.Choice(name, OPTIONS[name]))


def network_params(facts: Facts, pick: Pick) -> dict[str, Any]:
    params = {name: pick(name) for name in _SHARED}
    if facts.whole_graphs:
        params |= {name: pick(name) for name in ("readout", "batch_size")}
    elif facts.is_exclusive and not (facts.batched or facts.inductive):
        # The term needs a pass over the whole graph, and unlabelled nodes in it.
        params["consistency"] = pick("consistency")
    elif facts.gives_probabilities:
        params["consistency"] = 0.0
    family = family_of(params["family"])
    params |= family.draw(params["family"], pick)
    if facts.whole_graphs and "linear_head" in params:
        params["linear_head"] = True
    if params["n_layers"] == 1 and not params.get("linear_head"):
        # With no hidden layer these do nothing, and would make one network look like many.
        params |= {"hidden_size": 64, "norm": None, "activation": "relu"}
        params |= {name: family.axes[name].usual for name in family.hidden_axes}
    if params["scaling"] in ("row", "unit") and not facts.counts:
        params["scaling"] = "robust"
    if facts.batched:
        # An epoch is then many steps, and the estimator knows how many.
        return params
    # A few labels are fitted in a few hundred epochs, after which the loss only creeps down.
    epochs = 2500 if params["n_layers"] >= 5 else 400 if facts.few_labels else 1000
    params["max_epochs"] = epochs * (2 if params["learning_rate"] < 0.005 else 1)
    is_slow = params.get("consistency") or (params["n_layers"] >= 5 and not facts.wide)
    params["patience"] = 150 if is_slow else 50 if facts.wide else 100
    return params


def as_point(choices: Choices) -> dict[str, float]:
    """Return where choices lie in the oracle's unit cube."""
    return {
        name: (OPTIONS[name].index(value) + 0.5) / len(OPTIONS[name])
        for name, value in choices.items()
    }


def epoch_cost(facts: Facts, params: dict[str, Any]) -> float:
    """Roughly the seconds of an epoch on two cores. A timed search rescales it as it goes."""
    n_steps = 1
    if facts.whole_graphs:
        n_steps = math.ceil(facts.n_examples / params["batch_size"])
    elif facts.batched:
        n_steps = math.ceil(facts.n_examples / _NODES_PER_BATCH)
        rows = n_steps * min(facts.n_nodes, _NODES_PER_BATCH * _NEIGHBOURS_PER_NODE)
        n_values = facts.n_values * rows / facts.n_nodes
        # Only the first layer has a row for each sampled neighbour.
        facts = facts._replace(n_nodes=rows // 10, n_edges=rows, n_values=n_values)
    family, options = family_of(params["family"]), options_of(params)
    cost, n_layers = family.cost(options), options.n_layers
    n_hidden = n_layers - (not options.linear_head)
    n_channels = n_hidden * cost.width + facts.n_outputs
    inputs = facts.n_values + facts.n_nodes * cost.width * max(n_hidden - 1, 0)
    products = cost.n_kernels * cost.width * inputs
    messages = family.edge_work(options, n_channels, facts.n_outputs)
    return (
        5e-4 * (1 + n_layers) * n_steps
        + 1.5e-10 * products
        + 3e-10 * facts.n_edges * messages
        + 4e-9 * facts.n_nodes * n_channels
    )


def estimator_params(trial: Trial) -> dict[str, Any]:
    return {name: value for name, value in trial.params.items() if name != "family"}
