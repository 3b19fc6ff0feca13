"""Wrote the format-1 models in this folder, and the predictions that they gave before saving.

Those files stand for the ones that users hold, so they are never written again: if a change
stops them from loading, teach `gnnauto.load` to upgrade them. For a new format, copy this script
to a new folder and run it there with ``python generate.py``.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from gnnauto import (
    AutoGNNClassifier,
    AutoGNNRegressor,
    ChebNetClassifier,
    GATClassifier,
    Graph,
    save,
)


def make_graph():
    """Give 60 nodes with a column of each kind. No random stream: NumPy may change those."""
    n = np.arange(60)
    classes = n % 3
    features = pd.DataFrame(
        {
            "amount": np.where(n % 11 == 0, np.nan, classes + (n * 7 % 13) / 4),
            "city": np.array(["Lyon", "Oslo", "Pune", "Lima"])[n * 5 % 7 % 4],
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(n * 37 % 400, "D"),
            "memo": [f"w{i % 5} x{i % 7} y{i % 4}" for i in n],
        },
        index=[f"n{i}" for i in n],
    )
    pairs = [(i, (i + step) % 60) for i in n for step in (3, 9, 1 + i % 5)]
    graph = Graph(features, edges=[(f"n{i}", f"n{j}") for i, j in pairs])
    return graph, np.array(list("abc"))[classes]


def make_cases():
    """Give each file's X and y."""
    graph, classes = make_graph()
    n = np.arange(60)
    paths = [
        Graph(
            np.cos(i + np.arange(2 * size)).reshape(size, 2),
            edges=[(j, j + 1) for j in range(size - 1)],
            edge_features=np.sin(i * np.arange(size - 1))[:, None],
        )
        for i, size in enumerate(2 + n % 5)
    ]
    return {
        **dict.fromkeys(["gat", "chebnet", "ensemble"], (graph.nodes(), classes)),
        "regressor": (graph.nodes(), np.column_stack([n % 3 + n / 60, 10 - n % 5])),
        "whole_graphs": (paths, np.column_stack([n % 5 > 2, n % 2, n % 7 > 4])),
    }


def predictions(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def keeping_every_family(kind):
    """Give a search that keeps one model of each family, so that its file holds every part."""
    from gnnauto.search.ensemble import Member  # where the release that wrote format 1 had it

    class EveryFamily(kind):
        def _keep_results(self, contest, trials):
            super()._keep_results(contest, trials)
            models = {trial.params["family"]: trial.models[:1] for trial in trials if trial.models}
            del models["MLP"]
            share = 1 / len(models)
            self.ensemble_.members = [Member(*each, share, 1.4) for each in models.items()]
            self.ensemble_.reserve = self.ensemble_.members[0]
            self.best_estimator_ = None
            self.__class__ = kind

    return EveryFamily(time_budget=None, max_trials=1, cv=2, verbose=0)


if __name__ == "__main__":
    folder = Path(__file__).parent
    models = {
        "gat": GATClassifier(heads=2, hidden_size=4, norm="layer", max_epochs=20),
        "chebnet": ChebNetClassifier(filter="classic", hidden_size=8, max_epochs=20),
        "ensemble": keeping_every_family(AutoGNNClassifier),
        "regressor": keeping_every_family(AutoGNNRegressor),
        "whole_graphs": GATClassifier(heads=2, hidden_size=4, readout="attention", max_epochs=20),
    }
    expected = {}
    for name, (X, y) in make_cases().items():
        model = models[name].set_params(random_state=0).fit(X[:45], y[:45])
        for number, column in enumerate(predictions(model, X).T):
            expected[f"{name}_{number}"] = column
        assert not (folder / f"{name}.gnnauto").exists(), "these files are never written again"
        save(model, folder / f"{name}.gnnauto")
    pd.DataFrame(expected).round(7).to_csv(folder / "expected.csv", index=False)
