"""The inputs and calls behind `models/` and `searches/`, for their generator and for the tests.

Only whole-number arithmetic makes the inputs: a search folder knows its data by a hash, and random
streams and sines differ between versions and machines.
"""

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gnnauto import (
    AutoGNNClassifier,
    AutoGNNRegressor,
    ChebNetClassifier,
    ChebNetRegressor,
    GATClassifier,
    Graph,
    MapFeatures,
    TunerSearchCV,
)

SIZE, GROWN, N_TRAIN = 60, 66, 45
_N = np.arange(SIZE)
CLASSES = np.array(list("abc"))[_N % 3]
VALUES = _N % 3 + _N % 8 / 8


def edge_table(size):
    """Directed edges, some of them both ways. A grown graph has one far heavier than the rest."""
    rows = [
        (i, (i + step) % SIZE, 1 + (i + step) % 4, i * step % 7 / 4)
        for i in range(4, SIZE)
        for step in (3, 9, 1 + i % 5, 57 if i % 4 == 0 else 6)
    ]
    rows += [(i, i - 58, 2, 1.0) for i in range(SIZE, size)]
    rows += [(SIZE, SIZE + 1, 50, 0.5), (7, SIZE, 1, 0.0)] if size > SIZE else []
    return pd.DataFrame(rows, columns=["source", "target", "strength", "fee"])


def numbers(size):
    n = np.arange(size)
    return np.column_stack([n % 3 + n * 7 % 13 / 4, n * 5 % 11 / 8 - 0.5, n * n % 7 - 3])


def written_columns(size):
    """Columns whose reading is a matter of convention."""
    n = np.arange(size)

    def cycle(*cells):
        return np.array(cells)[n * 5 % 17 % len(cells)]

    return pd.DataFrame(
        {
            "genotype": cycle("AaBb", "aabb", "AABB", "AaBb", "aaBb"),
            "language": cycle("C", "C++", "C#", "Go", "go", "Java.", "java"),
            "memo": [f"C++ w{i % 5} X{i % 7} x{i % 4} c#" + " C" * (i % 2) for i in n],
            "genres": cycle("a|b|c", "a|b", "c", "b|c", "a"),
            "topics": [f"t{i % 7}, t{i % 4 + 7}, t{i % 5 + 11}" for i in n],
            "vector": [f"{i % 7 / 4}, {-(i % 11) / 8}, {i % 3}.5" for i in n],
            "bracketed": [f"[{i % 2}.25, {i % 3}.5]" for i in n],
            "mass": [f"{i * 7 % 23}.5 kg" for i in n],
            "sales": [f"{i % 9}.2 M" for i in n],
            "price": [f"{'$¥'[i % 2]}{100 + i * 13 % 50}" for i in n],
            "share": [f"{i * 3 % 40}%" for i in n],
            "grouped": [f"{10 + i % 9}.{i % 4 * 250:03}" for i in n],
            "comma": [f"1.{i % 7}00,{i % 5}" for i in n],
            "born": [f"{1 + i * 5 % 28}/{1 + i % 12}/{(40 + i * 7) % 100:02}" for i in n],
        }
    )


def graph(size=SIZE, features=numbers, *, directed=True, named=True, fees=False):
    edges = edge_table(size)
    ids = np.array([f"n{i}" for i in range(size)]) if named else np.arange(size)
    table = features and features(size)
    return Graph(
        table.set_axis(ids) if isinstance(table, pd.DataFrame) else table,
        edges=ids[edges[["source", "target"]].to_numpy()],
        weights=edges["strength"].to_numpy(),
        edge_features=edges[["fee"]] if fees else None,
        ids=ids,
        directed=directed,
    )


def nodes(**options):
    return lambda size: graph(size, **options).nodes()


def whole_graphs(size):
    """Directed paths with a chord. Those beyond the first sixty have a heavier one."""
    return [
        Graph(
            numbers(i + length)[i:],
            edges=[(0, length - 1), *((j, j + 1) for j in range(length - 1))],
            weights=[50 if i >= SIZE else 2, *(1 + (i + j) % 3 for j in range(length - 1))],
            directed=True,
        )
        for i, length in enumerate(3 + np.arange(size) % 3)
    ]


def tables(size):
    """The node and edge tables for the command."""
    table = pd.DataFrame(numbers(size), columns=["age", "debt", "visits"])
    table.insert(0, "account", [f"n{i}" for i in range(size)])
    table = table.join(written_columns(size)[["language", "genres", "mass", "sales", "born"]])
    table["kind"] = pd.Series(CLASSES)
    edges = edge_table(size)
    return table, edges.assign(**{end: "n" + edges[end].astype(str) for end in edges.columns[:2]})


_SMALL = {"hidden_size": 4, "max_epochs": 15, "random_state": 0}
_SEARCH = {"cv": 2, "random_state": 0, "verbose": 0}
_AUTO = {"time_budget": None, "max_trials": 3} | _SEARCH
_NAMELESS = {"features": None, "named": False}


def _pipeline():
    return make_pipeline(MapFeatures(StandardScaler()), ChebNetClassifier(**_SMALL))


def models():
    """Give each file's estimator, a function from a size to X, and y."""
    interpolated = {"filter": "interpolated", "K": 4} | _SMALL
    grid = {"chebnetclassifier__l2": [1e-4, 1e-2]}
    return {
        "classic": (ChebNetClassifier(**_SMALL), nodes(), CLASSES),
        "interpolated": (ChebNetRegressor(**interpolated), nodes(), VALUES),
        "gat": (GATClassifier(heads=2, **_SMALL), nodes(fees=True), CLASSES),
        "auto_classifier": (AutoGNNClassifier(**_AUTO), nodes(fees=True), CLASSES),
        "auto_regressor": (AutoGNNRegressor(**_AUTO), nodes(), VALUES),
        "featureless_classic": (ChebNetClassifier(**_SMALL), nodes(features=None), CLASSES),
        "featureless_interpolated": (ChebNetRegressor(**interpolated), nodes(**_NAMELESS), VALUES),
        "featureless_gat": (
            GATClassifier(heads=2, **_SMALL),
            nodes(fees=True, **_NAMELESS),
            CLASSES,
        ),
        "featureless_auto_classifier": (AutoGNNClassifier(**_AUTO), nodes(features=None), CLASSES),
        "featureless_auto_regressor": (AutoGNNRegressor(**_AUTO), nodes(**_NAMELESS), VALUES),
        "plain_laplacian": (ChebNetClassifier(laplacian="none", **_SMALL), nodes(), CLASSES),
        "precomputed": (ChebNetClassifier(batch_size=16, **_SMALL), nodes(), CLASSES),
        "batch_norm": (
            ChebNetClassifier(norm="batch", residual=True, laplacian="rw", **_SMALL),
            nodes(directed=False),
            CLASSES,
        ),
        "neighbours": (ChebNetClassifier(n_neighbors=3, **_SMALL), numbers, CLASSES),
        "whole_graphs": (ChebNetClassifier(readout="sum", **_SMALL), whole_graphs, CLASSES),
        "auto_whole_graphs": (AutoGNNClassifier(**_AUTO), whole_graphs, CLASSES),
        "tuned_pipeline": (TunerSearchCV(_pipeline(), grid, **_SEARCH), nodes(), CLASSES),
        "written_columns": (ChebNetClassifier(**_SMALL), nodes(features=written_columns), CLASSES),
    }


def searches():
    """Give each folder's search, and the arguments of its `fit`."""

    def data(y, **options):
        return {"X": graph(**options).nodes()[:N_TRAIN], "y": y[:N_TRAIN]}

    validation = {"X_val": graph(directed=False).nodes()[N_TRAIN:], "y_val": VALUES[N_TRAIN:]}
    grid = {"chebnetclassifier__l2": [1e-4, 1e-3, 1e-2], "chebnetclassifier__dropout": [0.0, 0.5]}
    rates = {"learning_rate": [0.001, 0.003, 0.01, 0.03, 0.1]}
    gat = GATClassifier(heads=2, hidden_size=4, max_epochs=9)
    return {
        "auto_directed": (
            AutoGNNClassifier(class_weight={False: 1, True: 2}, **_AUTO),
            data(CLASSES == "a", fees=True),
        ),
        "auto_undirected": (AutoGNNRegressor(**_AUTO), data(VALUES, directed=False) | validation),
        "tuner_directed": (
            TunerSearchCV(ChebNetClassifier(max_epochs=5), max_trials=3, **_SEARCH),
            data(CLASSES),
        ),
        "tuner_pipeline": (
            TunerSearchCV(_pipeline(), grid, oracle="random", max_trials=3, **_SEARCH),
            data(CLASSES),
        ),
        "tuner_hyperband": (
            TunerSearchCV(gat, rates, oracle="hyperband", max_trials=5, **_SEARCH),
            data(CLASSES, directed=False),
        ),
    }


def predictions(model, X):
    return getattr(model, "predict_proba", model.predict)(X)
