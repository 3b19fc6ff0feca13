"""How each kind of search takes up its folder, and goes on comparably with one of format 1."""

import warnings
from functools import partial
from typing import Any

from gnnauto.graph import Graphs, as_examples
from gnnauto.search.fingerprint import fingerprint
from gnnauto.search.fitting import final_step
from gnnauto.search.folder import NoFolder
from gnnauto.search.portfolio import Facts
from gnnauto.search.space import Space
from gnnauto.search.splits import Fold, Labelled
from gnnauto.search.trial import Trial
from gnnauto.storage import format_1


def direction_to_search(folder: NoFolder, direction: str, X: Any) -> str:
    """Return the direction under which AutoGNN's new trials compare with the folder's."""
    return "ignore" if _predates_direction(folder, X) else direction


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
        _warn_of_direction(search, stacklevel=5)


def restore_campaign(folder: NoFolder, facts: Facts, has_features: bool) -> None:
    """Give AutoGNN's finished trials their models, and those of format 1 their parameters."""
    for trial in folder.trials():
        folder.restore_models(trial)
    models = {trial.number: trial.models[0] for trial in folder.trials() if trial.models}

    def fill_in(trial: Trial) -> None:
        trial.choices = format_1.network_choices(trial.point)
        trial.params = format_1.trial_params(
            trial.number, trial.choices, models, facts, has_features
        )

    folder.upgrade(fill_in)


def take_up_tuner(
    folder: NoFolder, search: Any, space: Space, X: Any, **parts: Any
) -> tuple[Any, Space]:
    """Refuse the folder of another search. Return the estimator and the space to go on with."""
    from gnnauto.search.oracles import read_point, sample_space

    prefix, step = final_step(search.estimator)
    is_ours = search.space is None and step.search_space.__module__.startswith("gnnauto.")
    if folder.first_format != 1:
        # A space of ours may change between releases, and the search is still the same.
        folder.require(search, space=None if is_ours else sample_space(space), **parts)
        return search.estimator, space

    first_space = space
    if is_ours:
        first_space = partial(format_1.estimator_space, prefix, step, isinstance(X, Graphs))
    sample = sample_space(first_space)
    folder.require(search, space=fingerprint(sample, format_1.parameters_of), **parts)

    def fill_in(trial: Trial) -> None:
        trial.params, trial.choices = read_point(first_space, trial.point)

    folder.upgrade(fill_in)
    models = [search.estimator, *(value for params in sample for value in params.values())]
    if not _predates_direction(folder, X) or all(
        format_1.ignoring_direction(model) is model for model in models
    ):
        return search.estimator, space
    _warn_of_direction(search, stacklevel=4)
    return format_1.ignoring_direction(search.estimator), partial(_ignoring_direction, space)


def _ignoring_direction(space: Space, hp: Any) -> dict[str, Any]:
    return {name: format_1.ignoring_direction(value) for name, value in space(hp).items()}


def _predates_direction(folder: NoFolder, X: Any) -> bool:
    examples = as_examples(X)
    return folder.first_format == 1 and examples is not None and examples.graph.directed


def _warn_of_direction(search: Any, stacklevel: int) -> None:
    warnings.warn(
        f"The trials in {search.directory} are from a release in which models ignored the "
        'direction of edges. To be comparable, the search goes on with direction="ignore", so a '
        "node also hears its targets. To obey direction, pass a new directory.",
        stacklevel=stacklevel,
    )
