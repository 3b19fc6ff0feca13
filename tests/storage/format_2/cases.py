"""The inputs and calls behind the files here, for their generator and for the tests."""

import runpy
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

import gnnauto
from gnnauto.estimators import GraphClassifier, GraphRegressor
from gnnauto.families.gcn import GCN, GCNOptions
from gnnauto.families.options import with_parameters

earlier = Bunch(**runpy.run_path(str(Path(__file__).parents[1] / "format_1" / "cases.py")))
CLASSES, VALUES, nodes = earlier.CLASSES, earlier.VALUES, earlier.nodes
LABELS = np.column_stack([CLASSES == "a", VALUES > 1])
_SMALL = {"hidden_size": 4, "max_epochs": 15, "random_state": 0}
_SEARCH = {"cv": 2, "random_state": 0, "verbose": 0}
_AUTO = {"time_budget": None, "max_trials": 1} | _SEARCH


@with_parameters
class OwnClassifier(GCNOptions, GraphClassifier):
    family = GCN()


@with_parameters
class OwnRegressor(GCNOptions, GraphRegressor):
    family = GCN()


TRUSTED = [OwnClassifier, OwnRegressor]


def columns(size):
    """A column of each kind."""
    n = np.arange(size)
    table = earlier.written_columns(size)[["language", "memo", "topics", "vector", "mass"]]
    table["age"] = ["<18", "<18", ">70", ">70", *(str(18 + i * 7 % 53) for i in n[4:])]
    table["opened"] = [f"20{10 + i % 9}-{1 + i % 12:02}-{1 + i * 5 % 28:02}" for i in n]
    return table


def models():
    """Give each file's estimator, a function from a size to X, and y."""
    pipeline = make_pipeline(gnnauto.MapFeatures(StandardScaler()), gnnauto.GCNRegressor(**_SMALL))
    tuner = gnnauto.TunerSearchCV(
        pipeline, lambda hp: {"gcnregressor__l2": hp.Choice("l2", [0.0, 0.01])}, **_SEARCH
    )
    with_fees, featureless = nodes(fees=True), nodes(features=None)
    return {
        "columns": (gnnauto.ChebNetClassifier(**_SMALL), nodes(features=columns), CLASSES),
        "featureless": (gnnauto.ChebNetRegressor(**_SMALL), featureless, VALUES),
        "edge_features": (gnnauto.GATClassifier(heads=2, **_SMALL), with_fees, CLASSES),
        "whole_graphs": (gnnauto.GATRegressor(heads=2, **_SMALL), earlier.whole_graphs, VALUES),
        "neighbours": (gnnauto.GCNClassifier(n_neighbors=3, **_SMALL), earlier.numbers, CLASSES),
        "tuned_pipeline": (tuner, nodes(), VALUES),
        "labels": (gnnauto.SAGEClassifier(norm="batch", **_SMALL), nodes(), LABELS),
        "undirected": (gnnauto.SAGERegressor(direction="ignore", **_SMALL), nodes(), VALUES),
        "own_classifier": (OwnClassifier(**_SMALL), nodes(), CLASSES),
        "own_regressor": (OwnRegressor(**_SMALL), nodes(), VALUES),
        "auto_classifier": (gnnauto.AutoGNNClassifier(**_AUTO), with_fees, CLASSES),
        "auto_regressor": (gnnauto.AutoGNNRegressor(**_AUTO), nodes(), VALUES),
        "from_format_1": (None, featureless, CLASSES),
    }


def search():
    """Give the folder's search, and the arguments of its `fit`."""
    X = nodes()(earlier.SIZE)[: earlier.N_TRAIN]
    return gnnauto.AutoGNNClassifier(**_AUTO), {"X": X, "y": CLASSES[: earlier.N_TRAIN]}
