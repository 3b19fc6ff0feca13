"""A fitted model beside simple rivals that learn from the same labels."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor

from gnnauto.automl.baseline_choice import choose_baselines, is_affordable, least_seconds
from gnnauto.automl.ensemble import Member
from gnnauto.automl.evaluation import FoldEvaluator
from gnnauto.automl.networks import MLP, is_network
from gnnauto.automl.verdict import SHARED_WITH_TWIN, EdgeComparison, Verdict
from gnnauto.families.options import fixed_fields
from gnnauto.graph.direction import EdgeRules
from gnnauto.search.trial import Clock, Limits, Trial
from gnnauto.search.workers import Workers
from gnnauto.seeds import draw_seed
from gnnauto.tasks import check_labelled
from gnnauto.tasks.labelled import require_examples
from gnnauto.tasks.splits import partition

_RIVALS = ("constant", "linear", "boosted trees", "label propagation", MLP)
# The cheapest models that can show what the edges add.
_WITNESSES = ("linear + neighbours", "boosted trees + neighbours")
_SHARE, _FEWEST_SECONDS = 0.05, 2.0


class Comparison(NamedTuple):
    """The result of `compare_with_baselines`."""

    verdict: Verdict
    # By the baseline's name: probabilities or values, of shape (len(X_test), n_outputs).
    outputs: dict[str, np.ndarray]


def compare_with_baselines(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    *,
    X_val: Any = None,
    y_val: Any = None,
    groups: Any = None,
    scoring: Any = None,
    time_budget: float | None = None,
    random_state: Any = None,
) -> Comparison:
    """Say whether the graph helps, and what simple baselines predict for `X_test`.

    Parameters
    ----------
    model : fitted AutoGNN, network, or TunerSearchCV of a network
        AutoGNN's verdict is its ``verdict_``. A network gets one in the same way: its
        configuration is validated beside the baselines.
    X, y, X_val, y_val, groups, scoring, random_state
        As for AutoGNN: the labels that `model` was fitted on.
    X_test : Nodes or list of Graph, optional
    time_budget : float, optional
        That of the model's search. Each rival may take 5% of it, and at least two seconds.
    """
    verdict: Verdict | None = getattr(model, "verdict_", None)
    if verdict is not None and X_test is None:
        return Comparison(verdict, {})
    estimator = model if verdict is not None else getattr(model, "best_estimator_", model)
    data, validation = check_labelled(
        require_examples(X), y, None, X_val, y_val, regression=is_regressor(model)
    )
    rules = EdgeRules(data.X, estimator.direction)
    seed = draw_seed(random_state)
    parts = partition(
        data,
        validation,
        regression=is_regressor(model),
        groups=groups,
        seed=seed,
        inductive=estimator.inductive,
    )
    class_weight = getattr(estimator, "class_weight", None)
    evaluator = FoldEvaluator.prepare(
        parts, rules, scoring=scoring, seed=seed, clock=Clock(None), class_weight=class_weight
    )
    facts = evaluator.gather_facts()
    wanted = _RIVALS + (_WITNESSES if verdict is None else ())
    seconds = max(_SHARE * (time_budget or math.inf), _FEWEST_SECONDS)
    trials = [
        _run(evaluator, Trial(number, params=params, role="baseline"), seconds)
        for number, params in enumerate(choose_baselines(facts, evaluator.table))
        if params["family"] in wanted
        and is_affordable(params["family"], facts, evaluator.table, time_budget)
        and len(evaluator.folds) * least_seconds(params, facts, evaluator.table) <= 3 * seconds
    ]
    outputs = {}
    for trial in trials:
        if X_test is not None and trial.models and (name := trial.family) in _RIVALS:
            test = require_examples(X_test)
            outputs[name] = Member(name, trial.models, 1.0, 1.0).outputs(test, evaluator.task)
    if verdict is None:
        comparison = EdgeComparison(evaluator)
        trials.append(_run(evaluator, Trial(0, params=_configuration(estimator)), 2 * seconds))
        while (twin := comparison.missing_twin(trials)) is not None:
            trials.append(_run(evaluator, twin, (1 + is_network(twin.family)) * seconds))
        verdict = comparison.verdict(trials)
    return Comparison(verdict, outputs)


def _run(evaluator: FoldEvaluator, trial: Trial, seconds: float) -> Trial:
    trial.limits = Limits(seconds=seconds, is_needed=True)
    return Workers(evaluator).submit(trial).result()


def _configuration(network: Any) -> dict[str, Any]:
    """A fitted network's parameters as a trial's, with those that its twin needs settled."""
    params = network.get_params() | {"callbacks": None, "verbose": 0, "warm_start": False}
    settled = {*SHARED_WITH_TWIN, *(each.name for each in fixed_fields(network.family.Options))}
    settled -= {"batch_size", "max_epochs", "patience"}
    if network.config_["readout"] is None:
        settled.remove("readout")
    params |= {name: network.config_[name] for name in settled & params.keys()}
    return params | {"family": network.family.title}
