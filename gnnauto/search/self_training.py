"""More labels where there are few: the confident guesses of the best networks so far."""

from typing import Any

import numpy as np
import pandas as pd

from gnnauto.search.contest import Contest, is_self_trained
from gnnauto.search.outputs import outputs_of
from gnnauto.search.trial import Trial

_N_TEACHERS = 6
_CANDIDATES_PER_LABEL = 20


def unlabelled_nodes(contest: Contest) -> np.ndarray:
    """Return a sample of the nodes that have no label, for training or for validation."""
    data = contest.data
    ids = pd.Index(data.X.graph.ids, tupleize_cols=False)
    free = np.flatnonzero(~(ids.isin(data.X.ids) | ids.isin(contest.held_out.X.ids)))
    drawn = np.random.default_rng(contest.seed).permutation(free)
    return np.sort(drawn[: _CANDIDATES_PER_LABEL * len(data.y)])


def choose_teachers(networks: list[Trial]) -> list[Trial]:
    """Pupils do not teach, lest their mistakes be handed down and grow."""
    able = [trial for trial in networks if trial.models and not is_self_trained(trial)]
    return sorted(able, key=lambda trial: -trial.score)[:_N_TEACHERS]


def guess_labels(contest: Contest, teachers: list[Trial], candidates: np.ndarray) -> list[Any]:
    """Return, for each fold, the surer half of each class among the candidates, with the classes.

    A fold's guesses come from that fold's models, which never trained on its held-out labels.
    """
    X, guesses = contest.data.X.graph.nodes()[candidates], []
    for models in zip(*(trial.models for trial in teachers), strict=True):
        outputs = np.mean([outputs_of(model, X, contest.task) for model in models], axis=0)
        y = contest.task.decide(outputs)
        ranks = pd.Series(outputs.max(axis=1)).groupby(y).rank(method="first", pct=True)
        sure = ranks.to_numpy() > 0.5
        guesses.append((candidates[sure], y[sure]))
    return guesses
