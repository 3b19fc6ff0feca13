"""The verdict on the graph, from trials whose predictions are made up."""

from types import SimpleNamespace

import numpy as np
import pytest

from gnnauto import ChebNetClassifier, Graph
from gnnauto.automl import compare_with_baselines
from gnnauto.automl.verdict import EdgeComparison
from gnnauto.search.trial import Trial
from gnnauto.tasks import Labelled, Values
from gnnauto.tasks.scorer import Scorer

GAT = {"family": "GAT", "hidden_size": 8, "heads": 4, "n_layers": 3, "attention_dropout": 0.2}


class Scene:
    def __init__(self, n=400, edges=((0, 1),)):
        self.rng = np.random.default_rng(0)
        self.y = self.rng.normal(size=n)
        data = Labelled(Graph(np.zeros((n, 1)), edges=edges).nodes(), self.y)
        self.scorer, self.trials = Scorer(None, Values(self.y), data), []
        table = SimpleNamespace(has_features=True)
        self.comparison = EdgeComparison(
            SimpleNamespace(data=data, scorer=self.scorer, table=table)
        )

    def add(self, trial, noise, **results):
        if not isinstance(trial, Trial):
            trial = Trial(len(self.trials), params=GAT if trial == "GAT" else {"family": trial})
        trial.outputs = (self.y + noise * self.rng.normal(size=len(self.y)))[:, None]
        vars(trial).update({"score": self.scorer(trial.outputs), "status": "complete"} | results)
        self.trials.append(trial)
        return self

    @property
    def verdict(self):
        return self.comparison.verdict(self.trials)

    @property
    def twin(self):
        return self.comparison.missing_twin(self.trials)


@pytest.mark.parametrize(("twin_noise", "helps"), [(0.3, False), (0.8, True)])
def test_a_lead_counts_only_against_the_same_network_without_edges(twin_noise, helps):
    scene = Scene().add("linear", 0.8).add("linear + neighbours", 0.8).add("GAT", 0.3)
    assert not scene.verdict.helps
    twin = scene.twin
    assert (twin.params["K"], twin.params["hidden_size"], twin.params["n_layers"]) == (1, 32, 3)
    assert scene.add(twin, twin_noise).verdict.helps == helps and scene.twin is None
    assert str(scene.verdict).startswith("The graph helps") == helps


def test_a_twin_that_was_cut_short_is_no_rival():
    scene = Scene().add("linear", 0.8).add("GAT", 0.3, epochs=200)
    assert not scene.add(scene.twin, 0.8, status="timed out", epochs=20).verdict.helps


def test_no_twin_runs_if_a_matched_pair_settles_it():
    scene = Scene().add("linear", 0.8).add("extra trees + links", 0.3)
    assert scene.twin.params == {"family": "extra trees"}
    verdict = scene.add("linear + neighbours", 0.5).verdict
    assert scene.twin is None and verdict.helps
    assert verdict.gain == scene.trials[1].score - scene.trials[0].score


def test_no_edges_or_a_few_rows_never_help():
    for scene in (Scene(edges=[]), Scene(n=5)):
        assert not scene.add("linear", 1).add("linear + neighbours", 0).verdict.helps


def test_a_single_network_gets_a_verdict_and_its_rivals_predict(rings):
    network = ChebNetClassifier(max_epochs=20, random_state=0).fit(rings.X, rings.y)
    verdict, outputs = compare_with_baselines(
        network, rings.X, rings.y, rings.X_test, **rings.validation, random_state=0
    )
    hits = {name: np.mean(each.argmax(axis=1) == rings.y_test) for name, each in outputs.items()}
    assert verdict.helps and hits["label propagation"] > hits["linear"]
    assert hits.keys() == {"constant", "linear", "boosted trees", "label propagation", "MLP"}
