"""Wrote the format-1 models in this folder, and the probabilities that they gave before saving.

Those files stand for the ones that users hold, so they are never written again: if a change
stops them from loading, teach `gnnauto.load` to upgrade them. For a new format, copy this script
to a new folder and run it there with ``python generate.py``.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from gnnauto import AutoGNNClassifier, ChebNetClassifier, GATClassifier, Graph, save
from gnnauto.search.ensemble import Member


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


class EveryFamily(AutoGNNClassifier):
    """Keeps one model of each family, so that the file holds every kind of part."""

    def _keep_results(self, contest, trials):
        super()._keep_results(contest, trials)
        models = {trial.params["family"]: trial.models[:1] for trial in trials if trial.models}
        del models["MLP"]
        share = 1 / len(models)
        self.ensemble_.members = [Member(*each, share, 1.4) for each in models.items()]
        self.ensemble_.reserve = self.ensemble_.members[0]
        self.best_estimator_ = None


if __name__ == "__main__":
    folder = Path(__file__).parent
    graph, y = make_graph()
    models = {
        "gat": GATClassifier(heads=2, hidden_size=4, norm="layer", max_epochs=20),
        "chebnet": ChebNetClassifier(filter="classic", hidden_size=8, max_epochs=20),
        "ensemble": EveryFamily(time_budget=None, max_trials=1, cv=2, verbose=0),
    }
    expected = {}
    for name, model in models.items():
        model.set_params(random_state=0).fit(graph.nodes()[:45], y[:45])
        if isinstance(model, EveryFamily):
            model.__class__ = AutoGNNClassifier
        for label, column in zip(model.classes_, model.predict_proba(graph).T, strict=True):
            expected[f"{name}_{label}"] = column
        assert not (folder / f"{name}.gnnauto").exists(), "these files are never written again"
        save(model, folder / f"{name}.gnnauto")
    pd.DataFrame(expected).round(7).to_csv(folder / "expected.csv", index=False)
