"""Which labels train, which validate and which give the score."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gnnauto.cli import labels
from gnnauto.cli.arguments import TEST_SHARE
from gnnauto.features.leaks import record_groups
from gnnauto.graph.ids import examples
from gnnauto.tasks import Labelled, Task

_FEW_TEST_NODES = 10


class Parts(NamedTuple):
    train: Labelled
    # Only from the user's own split. Otherwise the search makes its own folds.
    val: Labelled | None
    test: Labelled | None
    # For each node of the graph, a number that repeated records share; None if there are none.
    records: np.ndarray | None
    notes: list[str]

    def groups(self, part: Labelled) -> np.ndarray | None:
        return None if self.records is None else self.records[part.X.positions]

    def for_search(self, inductive: bool) -> dict[str, Any]:
        """Give the arguments of a search's ``fit``."""
        if self.val is None:
            train = self.train.restricted() if inductive else self.train
            return {"X": train.X, "y": train.y, "groups": self.groups(self.train)}
        X, X_val = self.train.X, self.val.X
        if inductive:
            # Models hide the validation nodes from their training themselves.
            graph = X.graph.subgraph(np.concatenate([X.ids, X_val.ids]))
            X, X_val = graph.nodes(X.ids), graph.nodes(X_val.ids)
        return {"X": X, "y": self.train.y, "X_val": X_val, "y_val": self.val.y}


def choose_parts(data: Labelled, split: np.ndarray | None, task: Task, args: Namespace) -> Parts:
    """Follow the table's own `split` if it has one. Labels are kept back if it names no test."""
    records = None
    notes: list[str] = []
    if (groups := record_groups(data.X)) is not None:
        records = np.zeros(data.X.graph.n_nodes, int)
        records[data.X.positions] = groups
    split = np.full(len(data.y), "train") if split is None else split
    train, val, test = (_part(data, split == name) for name in ("train", "val", "test"))
    assert train is not None
    if test is not None and args.test_size is not None:
        raise ValueError(
            "--test-size cannot apply, since the table's own split names the test nodes. Leave it "
            "out or, to ignore that split, add --split-column with nothing after it."
        )
    if task.is_exclusive:
        val = _with_trained_classes(train, val, task, notes)
    share = TEST_SHARE if args.test_size is None else args.test_size
    if test is None:
        groups = None if records is None else records[train.X.positions]
        train, test = labels.split(train, task, share, args.seed, groups)
        if groups is not None and (n_repeats := len(groups) - len(np.unique(groups))):
            notes.append(
                f"{n_repeats:,} labelled nodes repeat the features of another exactly. Such "
                "records stay on one side of each split, so that memorising them earns nothing."
            )
    notes += _describe(train, val, test, task, share)
    return Parts(train, val, test, records, notes)


def _part(data: Labelled, is_chosen: np.ndarray) -> Labelled | None:
    return data.rows(np.flatnonzero(is_chosen)) if is_chosen.any() else None


def _with_trained_classes(
    train: Labelled, val: Labelled | None, task: Task, notes: list[str]
) -> Labelled | None:
    """Give the validation nodes of those classes that the training nodes have."""
    trained = np.unique(train.y)
    if len(trained) < 2:
        raise ValueError(
            f"The split's training nodes are all of class {examples(trained)}. Mark others for "
            "training too or, to ignore that split, add --split-column with nothing after it."
        )
    if len(absent := np.setdiff1d(task.output_names, trained)):
        notes.append(f"No training node is of class {examples(absent)}, so it is never predicted.")
    return val and _part(val, pd.Index(val.y).isin(trained))


def _describe(
    train: Labelled, val: Labelled | None, test: Labelled | None, task: Task, share: float
) -> list[str]:
    notes = []
    if test is not None:
        use = f"{len(test.y):,} others are kept back for the score"
        counts = pd.Series(test.y).value_counts().reindex(np.unique(train.y), fill_value=0)
        if task.is_exclusive and len(scarce := counts.index[counts < _FEW_TEST_NODES]):
            notes.append(
                f"Under {_FEW_TEST_NODES} test nodes are of class {examples(scarce)}, so the "
                "scores say little about them."
            )
    elif share:
        use = "they are too few to keep some back, so there is no score"
    else:
        use = "none is kept back, so there is no score"
    validating = "" if val is None else f" and validating on {len(val.y):,}"
    return [*notes, f"Training on {len(train.y):,} labels{validating}; {use}."]
