"""AutoGNN's one space over both families: its options, and what a configuration costs."""

import math
from collections.abc import Callable
from typing import Any

from gnnauto.search.portfolio import Facts, Settings

# Each list is in order, so that neighbours in it behave alike.
OPTIONS: dict[str, list[Any]] = {
    "family": ["GAT", "ChebNet", "ChebNetII"],
    "width": [16, 32, 64, 128, 256, 512],
    "n_layers": [1, 2, 3, 4, 5, 7, 10, 15],
    "dense_layers": [1, 2, 3],
    "heads": [1, 2, 4, 8],
    "attention_dropout": [0.0, 0.2, 0.4, 0.6],
    "K": [2, 3, 4, 5],
    "laplacian": ["sym", "rw"],
    "filter_terms": [3, 5, 11, 16],
    "filter_start": ["flat", "low-pass"],
    "filter_learning_rate": [0.001, 0.003, 0.01, 0.05],
    "filter_l2": [0.0, 5e-4, 0.05],
    "linear_head": [False, True],
    "residual": [False, True],
    "norm": [None, "layer", "batch"],
    "activation": ["relu", "elu"],
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.8],
    "input_dropout": [0.0, 0.2, 0.5, 0.6, 0.8],
    "l2": [0.0, 1e-5, 5e-5, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01],
    "learning_rate": [0.001, 0.003, 0.005, 0.01, 0.03],
    "scaling": ["row", "unit", "robust", "standard"],
    "consistency": [0.0, 0.5, 1.0, 2.0],
    "readout": ["sum", "mean", "attention", "max"],
    "batch_size": [16, 32, 64, 128, 256],
}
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


def network_space(facts: Facts, hp: Any) -> dict[str, Any]:
    """The KerasTuner space. It gives an estimator's parameters, and its "family"."""
    return network_params(facts, lambda name: hp.Choice(name, OPTIONS[name]))


def network_params(facts: Facts, pick: Callable[[str], Any]) -> dict[str, Any]:
    params = {name: pick(name) for name in _SHARED}
    if facts.whole_graphs:
        params |= {name: pick(name) for name in ("readout", "batch_size")}
    elif facts.task == "classes" and not (facts.batched or facts.inductive):
        # The term needs a pass over the whole graph, and unlabelled nodes in it.
        params["consistency"] = pick("consistency")
    elif facts.task != "values":
        params["consistency"] = 0.0
    if params["family"] == "ChebNetII":
        params |= {
            name: pick(name) for name in ("filter_start", "filter_learning_rate", "filter_l2")
        }
        params |= {"filter": "interpolated", "K": pick("filter_terms"), "residual": False}
        params |= {"n_layers": pick("dense_layers"), "hidden_size": pick("width")}
    elif params["family"] == "ChebNet":
        params |= {name: pick(name) for name in ("n_layers", "linear_head", "K", "laplacian")}
        # The first term of the filter is a residual already.
        params |= {"filter": "classic", "hidden_size": pick("width"), "residual": False}
    else:
        params |= {name: pick(name) for name in ("n_layers", "linear_head", "attention_dropout")}
        params |= {"heads": pick("heads"), "hidden_size": pick("width") // pick("heads")}
    if facts.whole_graphs and "linear_head" in params:
        params["linear_head"] = True
    if params["n_layers"] == 1 and not params.get("linear_head"):
        # With no hidden layer these do nothing, and would make one network look like many.
        params |= {"hidden_size": 64, "norm": None, "activation": "relu"}
        if "heads" in params:
            params["heads"] = 1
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


def as_point(settings: Settings) -> dict[str, float]:
    """Return where settings lie in the oracle's unit cube."""
    return {
        name: (OPTIONS[name].index(value) + 0.5) / len(OPTIONS[name])
        for name, value in settings.items()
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
    family, n_layers = params["family"], params["n_layers"]
    heads = params.get("heads", 1)
    width = params["hidden_size"] * heads
    n_kernels = params["K"] if family == "ChebNet" else 1 + params["residual"]
    n_hidden = n_layers - (not params.get("linear_head"))
    n_channels = n_hidden * width + facts.n_outputs
    products = n_kernels * width * (facts.n_values + facts.n_nodes * width * max(n_hidden - 1, 0))
    if family == "GAT":
        messages = 2 * n_channels + 30 * heads * n_layers
    else:
        messages = (params["K"] - 1) * (n_channels if family == "ChebNet" else facts.n_outputs + 8)
    return (
        5e-4 * (1 + n_layers) * n_steps
        + 1.5e-10 * products
        + 3e-10 * facts.n_edges * messages
        + 4e-9 * facts.n_nodes * n_channels
    )
