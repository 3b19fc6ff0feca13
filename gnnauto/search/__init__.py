"""Parameter search, with trials chosen by KerasTuner's oracles."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnauto.search.tuner import TunerSearchCV

__all__ = ["TunerSearchCV"]


def __getattr__(name: str) -> Any:
    # On first use, so that a model which only predicts does not wait for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gnnauto.search.tuner import TunerSearchCV

    return TunerSearchCV
