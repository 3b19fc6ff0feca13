"""How `TunerSearchCV` takes up its folder, and goes on comparably with one of format 1."""

import warnings
from functools import partial
from typing import Any

from gnnauto.graph import as_examples
from gnnauto.search.fingerprint import fingerprint
from gnnauto.search.fitting import final_step
from gnnauto.search.folder import NoFolder
from gnnauto.search.space import Space
from gnnauto.search.trial import Trial
from gnnauto.storage import format_1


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
        first_space = partial(format_1.estimator_space, prefix, step, getattr(X, "pools", False))
    sample = sample_space(first_space)
    folder.require(search, space=fingerprint(sample, format_1.parameters_of), **parts)

    def fill_in(trial: Trial) -> None:
        trial.params, trial.choices = read_point(first_space, trial.point)

    folder.upgrade(fill_in)
    models = [search.estimator, *(value for params in sample for value in params.values())]
    if not predates_direction(folder, X) or all(
        format_1.ignoring_direction(model) is model for model in models
    ):
        return search.estimator, space
    warn_of_direction(search, stacklevel=4)
    return format_1.ignoring_direction(search.estimator), partial(_ignoring_direction, space)


def _ignoring_direction(space: Space, hp: Any) -> dict[str, Any]:
    return {name: format_1.ignoring_direction(value) for name, value in space(hp).items()}


def predates_direction(folder: NoFolder, X: Any) -> bool:
    examples = as_examples(X)
    return folder.first_format == 1 and examples is not None and examples.graph.directed


def warn_of_direction(search: Any, stacklevel: int) -> None:
    warnings.warn(
        f"The trials in {search.directory} are from a release in which models ignored the "
        'direction of edges. To be comparable, the search goes on with direction="ignore", so a '
        "node also hears its targets. To obey direction, pass a new directory.",
        stacklevel=stacklevel,
    )
