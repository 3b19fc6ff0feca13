"""Whether the graph helps: the best single model with the edges against the best without them.

A model may lead for other reasons than its edges: it may be better tuned, or of a better kind. So
a lead counts only if it is also held by a model whose twin, the same model without the edges, is
among the rivals. A twin can only shorten a lead, so it is trained only if the verdict hinges on it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gnnauto.automl.baselines import TABLE_BASELINES, uses_graph
from gnnauto.automl.networks import MLP, family_of, is_network, options_of
from gnnauto.families.chebnet import WITHOUT_EDGES
from gnnauto.search.trial import Trial

if TYPE_CHECKING:
    from gnnauto.automl.evaluation import FoldEvaluator

# The best of many trials leads by luck alone by up to about two standard errors.
_CLEAR_LEAD = 2.5
# What a network's twin keeps of its parameters, besides the width.
SHARED_WITH_TWIN = (
    *("n_layers", "linear_head", "norm", "activation", "scaling", "readout", "batch_size"),
    *("dropout", "input_dropout", "l2", "learning_rate", "consistency", "max_epochs", "patience"),
)


@dataclass
class Verdict:
    """Whether the graph helps. ``str(verdict)`` says it in a sentence.

    Attributes
    ----------
    gain : float
        The held-out score of `with_edges` less that of `without_edges`. It is 0 if the graph has
        no edges, and NaN if the two sides could not be compared.
    margin : float
        The gain that luck could explain.
    with_edges, without_edges : str or None
        The two models, by their names on the leaderboard.
    """

    gain: float = math.nan
    margin: float = math.nan
    with_edges: str | None = None
    without_edges: str | None = None

    @property
    def helps(self) -> bool:
        """Whether the gain is clearly more than noise."""
        return self.gain > self.margin

    def __str__(self) -> str:
        if math.isnan(self.gain):
            return "There was too little time or data to tell what the edges add."
        if self.with_edges is None:
            return "The graph does not clearly help: it has no edges."
        style = ".3f" if 0.001 <= max(abs(self.gain), self.margin) < 1000 else ".3g"
        return (
            f"The graph {'helps' if self.helps else 'does not clearly help'}: "
            f"{self.gain:+{style}} ± {self.margin:{style}} in validation, {self.with_edges} "
            f"against {self.without_edges} with no edges."
        )


class EdgeComparison:
    """Makes the verdict from an evaluator's trials, and says which twin it still needs."""

    def __init__(self, evaluator: FoldEvaluator) -> None:
        self.evaluator = evaluator
        self._noise: dict[tuple[Any, Any], float] = {}

    def verdict(self, trials: list[Trial]) -> Verdict:
        if not self.evaluator.data.X.graph.n_edges:
            return Verdict(0.0, 0.0)
        _, of_best, of_matched = self._compare(trials)
        return of_best if of_best.helps == of_matched.helps else of_matched

    def missing_twin(self, trials: list[Trial]) -> Trial | None:
        """Return the trial that must run before the best model's lead can count, if any."""
        best, of_best, of_matched = self._compare(trials)
        if best is None or of_matched.helps or not of_best.helps:
            return None
        if _find_twin(best, trials):
            return None
        number = 1 + max((each.number for each in trials if each.role == "twin"), default=-1)
        return Trial(number, params=_twin_params(best), label_share=best.label_share, role="twin")

    def _compare(self, trials: list[Trial]) -> tuple[Trial | None, Verdict, Verdict]:
        """Return the best trial with edges, its verdict, and that of the best that has a twin."""
        ranked = sorted((each for each in trials if each.outputs is not None), key=_rank)
        with_edges = [each for each in ranked if uses_graph(each.family)]
        without = [each for each in ranked if not uses_graph(each.family)]
        # The constant is no rival where there are features to learn from.
        is_opposed = len(without) > sum(each.family == "constant" for each in without)
        if not (with_edges and without and (is_opposed or not self.evaluator.table.has_features)):
            return None, Verdict(), Verdict()
        matched = next((each for each in with_edges if self._is_matched(each, trials)), None)
        of_matched = Verdict() if matched is None else self._between(matched, without[0])
        return with_edges[0], self._between(with_edges[0], without[0]), of_matched

    def _is_matched(self, trial: Trial, trials: list[Trial]) -> bool:
        # Without its edges, a model that reads no features is the constant.
        if not self.evaluator.table.has_features or trial.family == "label propagation":
            return True
        twin = _find_twin(trial, trials)
        if twin is None or twin.outputs is None:
            return False
        return twin.status == "complete" or twin.epochs >= trial.epochs

    def _between(self, trial: Trial, rival: Trial) -> Verdict:
        pair = trial.key, rival.key
        if pair not in self._noise:
            outputs: list[Any] = [trial.outputs, rival.outputs]
            self._noise[pair] = self.evaluator.scorer.chance_lead(*outputs)
        names = trial.family, rival.family
        return Verdict(trial.score - rival.score, _CLEAR_LEAD * self._noise[pair], *names)


def _twin_params(trial: Trial) -> dict[str, Any]:
    """Return the parameters of the same model without the edges."""
    if is_network(trial.family):
        width = family_of(trial.family).cost(options_of(trial.params)).width
        kept = {name: trial.params[name] for name in SHARED_WITH_TWIN if name in trial.params}
        return kept | WITHOUT_EDGES | {"family": MLP, "hidden_size": width}
    own = TABLE_BASELINES[trial.family][0], "own"
    return {"family": next(name for name, kind in TABLE_BASELINES.items() if kind == own)}


def _find_twin(trial: Trial, trials: list[Trial]) -> Trial | None:
    params = _twin_params(trial)
    return next((each for each in trials if each.params == params), None)


def _rank(trial: Trial) -> float:
    return -trial.score
