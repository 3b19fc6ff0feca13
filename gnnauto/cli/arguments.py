"""The command's options."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from gnnauto import __version__

FIT_SECONDS, DEMO_SECONDS = 120, 20
TEST_SHARE = 0.2
# The arguments of `load_tables` that have a flag.
TABLE_OPTIONS = (
    *("id_column", "feature_columns", "edge_columns", "weight_column", "edge_feature_columns"),
    *("directed", "encoding", "decimal", "unknown_nodes", "missing_labels", "split_column"),
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gnnauto: error: {message}. See `{self.prog} --help`.\n")


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog="gnnauto",
        description="Predict a class or a number for each node, from a node and an edge table.",
        epilog="To see it work, with no download: gnnauto demo",
    )
    parser.add_argument("--version", action="version", version=f"gnnauto {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands")

    def add(name: str, summary: str, example: str) -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"Example: gnnauto {name} {example}",
        )

    fit = add(
        "fit",
        "find a model, score it, and write it with its predictions and a report",
        "nodes.csv edges.csv --target label --out run",
    )
    _add_tables(fit, "Ids and edge columns are found by themselves where that is unambiguous.")
    fit.add_argument(
        "--target",
        required=True,
        metavar="COLUMN",
        help="the classes or numbers to learn; blank means unlabelled",
    )
    fit.add_argument(
        "--task",
        type=str.lower,
        choices=["classification", "regression"],
        help="what a numeric target holds; by default, fit decides and says why",
    )
    fit.add_argument(
        "--missing-labels",
        nargs="*",
        metavar="MARK",
        help="what else means unlabelled, such as unknown or -1; with none after it, only a blank",
    )
    fit.add_argument(
        "--split-column",
        nargs="*",
        metavar="COLUMN",
        help="your own split: a column of train, val and test, or masks such as train_mask and "
        "test_mask; with none after it, no column is a split",
    )
    _add_output(fit, "DIR", "gnnauto-run")
    _add_training(fit, FIT_SECONDS)

    predict = add(
        "predict",
        "apply a saved model to tables, which may hold new nodes or another graph",
        "run/model.gnnauto nodes.csv edges.csv --out predictions.csv",
    )
    predict.add_argument("model", type=_path, help="the model.gnnauto that fit wrote")
    _add_tables(predict, "By default, as they were in fit.")
    _add_output(predict, "FILE", "predictions.csv")

    demo = add("demo", "write generated tables of fraud rings, and run fit on them", "--out demo")
    _add_output(demo, "DIR", "gnnauto-demo")
    _add_training(demo, DEMO_SECONDS)
    demo.set_defaults(task="classification")
    return parser


def _add_tables(parser: ArgumentParser, default: str) -> None:
    parser.add_argument(
        "nodes",
        type=_path,
        help="a row for each node: CSV, TSV, Parquet or Excel. Or one file that holds the edges "
        "too: GraphML, GML, GEXF or Pajek",
    )
    edges = parser.add_argument(
        "edges", type=_path, metavar="[edges]", help="a row for each edge, with the ids of its ends"
    )
    edges.required = False  # With nargs="?", no option could stand between the two files.
    group = parser.add_argument_group(
        "tables", f"A COLUMN is a name, or a position: 0 is the first and -1 the last. {default}"
    )
    group.add_argument("--id-column", metavar="COLUMN", help="the ids in the node table")
    group.add_argument(
        "--feature-columns",
        nargs="*",
        metavar="COLUMN",
        help="the node columns to learn from; with none after it, the graph alone",
    )
    group.add_argument(
        "--edge-columns", nargs=2, metavar=("SOURCE", "TARGET"), help="the two ends of an edge"
    )
    group.add_argument("--weight-column", metavar="COLUMN", help="the weights in the edge table")
    group.add_argument(
        "--edge-features",
        dest="edge_feature_columns",
        nargs="+",
        metavar="COLUMN",
        help="the edge columns that steer GAT's attention",
    )
    group.add_argument(
        "--directed", action=BooleanOptionalAction, help="read edges as going from source to target"
    )
    group.add_argument(
        "--unknown-nodes",
        type=str.lower,
        choices=["error", "add", "drop"],
        help="for ids that only the edges name: refuse them, add them with no features, or drop "
        "those edges",
    )
    group.add_argument("--encoding", metavar="NAME", help="of text files, such as cp1252 or utf-16")
    group.add_argument(
        "--decimal",
        choices=[".", ","],
        metavar="MARK",
        help="the decimal mark, . or , where numbers such as 1.234 leave it open",
    )


def _add_output(parser: ArgumentParser, kind: str, default: str) -> None:
    parser.add_argument(
        "--out", type=_path, metavar=kind, default=default, help=f"where to write ({default})"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results there")


def _add_training(parser: ArgumentParser, seconds: int) -> None:
    group = parser.add_argument_group("training")
    group.add_argument(
        "--model",
        type=_model,
        default="auto",
        help="an ensemble of networks and simple models (auto), or one tuned network, such as gat",
    )
    group.add_argument(
        "--time-budget",
        type=_number(float, lambda value: 0 < value < math.inf, "a number of seconds above 0"),
        metavar="SECONDS",
        help=f"the time for the search ({seconds}; no limit if only --max-trials is given)",
    )
    group.add_argument(
        "--max-trials",
        type=_number(int, lambda value: value > 0, "a whole number above 0"),
        metavar="N",
        help="the most networks to try",
    )
    group.add_argument(
        "--metric",
        type=str.lower,
        help="what to aim for and report. For classes: accuracy (the default), balanced_accuracy, "
        "f1, f1_macro, roc_auc, average_precision. For numbers: r2 (the default), mae, rmse. Or "
        "another of scikit-learn's scorers",
    )
    group.add_argument(
        "--direction",
        type=str.lower,
        choices=["forward", "ignore"],
        default="forward",
        help="on a directed graph, a node hears its sources alone (forward), or all its neighbours",
    )
    group.add_argument(
        "--inductive",
        action="store_true",
        help="hide all but the training nodes from training, as if the others came later",
    )
    group.add_argument(
        "--test-size",
        type=_number(float, lambda value: 0 <= value < 1, "a share from 0 to below 1, such as 0.2"),
        metavar="SHARE",
        help=f"the labels kept back for the score ({TEST_SHARE}); 0 trains on all, with no score",
    )
    group.add_argument(
        "--seed",
        type=_number(int, lambda value: 0 <= value < 2**32, "a whole number from 0 to 2^32 - 1"),
        default=0,
        metavar="N",
        help="fixes the test nodes and, with no time limit, the model (0)",
    )
    parser.set_defaults(default_seconds=seconds)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _model(text: str) -> str:
    if (name := text.lower()) == "auto":
        return name
    from gnnauto.families import FAMILIES  # Too heavy for --help.

    if name not in FAMILIES:
        known = ", ".join(["auto", *FAMILIES])
        raise ArgumentTypeError(f"invalid choice: {text!r} (choose from {known})")
    return name


def _number(kind: type, is_valid: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            if is_valid(value := kind(text)):
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"needs {wanted}, not {text!r}")

    return read
