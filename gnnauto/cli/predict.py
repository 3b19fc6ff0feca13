"""``gnnauto predict``."""

from argparse import Namespace
from typing import Any

from gnnauto.cli.console import import_tensorflow_quietly, say
from gnnauto.cli.files import check_outputs, write_predictions
from gnnauto.io import load, load_tables

COLUMN_OPTIONS = ("id_column", "feature_columns", "edge_columns", "weight_column", "directed")


def column_options(args: Namespace) -> dict[str, Any]:
    """Give the options for `load_tables` that were typed."""
    return {name: value for name in COLUMN_OPTIONS if (value := vars(args).get(name)) is not None}


def run(args: Namespace) -> None:
    check_outputs([args.out], [args.model, args.nodes, args.edges], args.overwrite)
    model = load(args.model)
    if not (hasattr(model, "predict_proba") and hasattr(model, "classes_")):
        raise ValueError(f"{args.model} holds no fitted classifier with probabilities.")
    options = getattr(model, "table_options_", {}) | column_options(args)
    graph = load_tables(args.nodes, args.edges, target=None, **options).graph
    import_tensorflow_quietly()
    probabilities = model.predict_proba(graph.nodes())
    args.out.parent.mkdir(parents=True, exist_ok=True)
    write_predictions(args.out, graph, model.classes_, probabilities)
    say(f"Wrote {graph.n_nodes:,} predictions to {args.out}.")
