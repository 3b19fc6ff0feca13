"""How AutoGNN takes up its folder, and goes on comparably with one of format 1."""

from typing import Any

from gnnauto.search.folder import NoFolder
from gnnauto.search.resuming import predates_direction, warn_of_direction
from gnnauto.search.trial import Trial
from gnnauto.storage import format_1
from gnnauto.tasks import Fold, Labelled
from gnnauto.tasks.facts import Facts


def direction_to_search(folder: NoFolder, direction: str, X: Any) -> str:
    """Return the direction under which AutoGNN's new trials compare with the folder's."""
    return "ignore" if predates_direction(folder, X) else direction


def take_up_autognn(
    folder: NoFolder, search: Any, data: Labelled, validation: Labelled | None, folds: list[Fold]
) -> None:
    """Refuse the folder of another search. `data` and `validation` are on the caller's graph.

    The space, the portfolio and the baselines are ours, and may have changed since it was begun.
    """
    labelled: Any = [data, validation]
    if folder.first_format == 1:
        labelled = format_1.labelled_data(data, validation, search.inductive)
    splits = [[part.X.positions for part in fold] for fold in folds]
    folder.require(search, estimator=type(search).__name__, data=labelled, splits=splits)
    if direction_to_search(folder, search.direction, data.X) != search.direction:
        warn_of_direction(search, stacklevel=5)


def restore_trials(folder: NoFolder, facts: Facts, has_features: bool) -> None:
    """Give AutoGNN's finished trials their models, and those of format 1 their parameters."""
    for trial in folder.trials():
        folder.restore_models(trial)
    models = {trial.key: trial.models[0] for trial in folder.trials() if trial.models}

    def fill_in(trial: Trial) -> None:
        trial.choices = format_1.network_choices(trial.point)
        trial.params = format_1.trial_params(trial.key, trial.choices, models, facts, has_features)

    folder.upgrade(fill_in)
