"""``gnnauto predict``."""

from argparse import Namespace
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Bunch

from gnnauto.cli.arguments import TABLE_OPTIONS
from gnnauto.cli.files import write_predictions
from gnnauto.cli.messages import in_command_terms
from gnnauto.cli.outputs import claiming
from gnnauto.graph import Nodes
from gnnauto.storage import load
from gnnauto.tables import load_tables
from gnnauto.tables.summary import say


def read_tables(args: Namespace, target: str | None, remembered: dict[str, Any]) -> Bunch:
    """Load the tables with the options that were typed, and else with those `remembered`."""
    typed = {name: value for name in TABLE_OPTIONS if (value := vars(args).get(name)) is not None}
    with redirect_stdout(StringIO()) as summary:
        data = load_tables(args.nodes, args.edges, target=target, **remembered | typed)
    say(*map(in_command_terms, summary.getvalue().splitlines()))
    return data


def table_options_of(model: Any) -> dict[str, Any]:
    """Find how the training tables were read, however deep in Pipelines, searches or ensembles."""
    queue, visited = [model], set()
    for item in queue:  # The outermost model comes first.
        if id(item) in visited:
            continue
        visited.add(id(item))
        if isinstance(item, list | tuple):
            queue += item
        elif isinstance(item, BaseEstimator) or type(item).__module__.startswith("sklearn."):
            state = getattr(item, "__dict__", {})
            if options := state.get("table_options_"):
                return options
            queue += state.values()
    return {}


def outputs_for(model: Any, X: Nodes) -> np.ndarray:
    """Give a row for each node: its probabilities, or a regressor's values."""
    predict = model.predict if is_regressor(model) else model.predict_proba
    return predict(X).reshape(len(X), -1)


def run(args: Namespace) -> None:
    with claiming([args.out], [args.model, args.nodes, args.edges], args.overwrite):
        model = load(args.model)
        if not (is_regressor(model) or hasattr(model, "predict_proba")):
            raise ValueError(
                f"{args.model} holds no regressor, nor a classifier with probabilities."
            )
        graph = read_tables(args, None, table_options_of(model)).graph
        write_predictions(args.out, graph, model, outputs_for(model, graph.nodes()))
    say(f"Wrote {graph.n_nodes:,} predictions to {args.out}.")
