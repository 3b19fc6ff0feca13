"""``gnnauto predict``."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from gnnauto.cli.console import import_tensorflow_quietly
from gnnauto.cli.files import check_outputs, write_predictions
from gnnauto.graph import Nodes
from gnnauto.storage import load
from gnnauto.tables import load_tables
from gnnauto.tables.summary import say

COLUMN_OPTIONS = (
    "id_column",
    "feature_columns",
    "edge_columns",
    "weight_column",
    "edge_feature_columns",
    "directed",
)


def column_options(args: Namespace) -> dict[str, Any]:
    """Give the options for `load_tables` that were typed."""
    return {name: value for name in COLUMN_OPTIONS if (value := vars(args).get(name)) is not None}


def outputs_for(model: Any, X: Nodes) -> np.ndarray:
    """Give a row for each node: its probabilities, or a regressor's values."""
    predict = model.predict if is_regressor(model) else model.predict_proba
    return predict(X).reshape(len(X), -1)


def run(args: Namespace) -> None:
    check_outputs([args.out], [args.model, args.nodes, args.edges], args.overwrite)
    model = load(args.model)
    if not (is_regressor(model) or hasattr(model, "predict_proba")):
        raise ValueError(f"{args.model} holds no regressor, nor a classifier with probabilities.")
    options = getattr(model, "table_options_", {}) | column_options(args)
    graph = load_tables(args.nodes, args.edges, target=None, **options).graph
    import_tensorflow_quietly()
    outputs = outputs_for(model, graph.nodes())
    args.out.parent.mkdir(parents=True, exist_ok=True)
    write_predictions(args.out, graph, model, outputs)
    say(f"Wrote {graph.n_nodes:,} predictions to {args.out}.")
