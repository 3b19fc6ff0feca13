"""Stopping a network that will not catch up, without stopping one that merely starts slowly."""

import math
import time

_FIRST_CHECK = 50
_CHECK_EVERY = 25


def monitored(logs: dict[str, float]) -> float:
    """Return what early stopping watches in an epoch's logs; higher is better."""
    return logs.get("val_score", -logs["val_loss"])


class Pruner:
    """A callback that extrapolates the learning curve generously, and stops if it falls short.

    Parameters
    ----------
    worth_keeping : float
        The monitored value that makes a network worth keeping.
    best : float
        The best so far. After ``patient_until`` (a time), only a network that may beat it goes on.
    grace : int
        Epochs to add before the first check.
    """

    def __init__(
        self, worth_keeping: float, best: float, patient_until: float, grace: int = 0
    ) -> None:
        self.worth_keeping = worth_keeping
        self.best = best
        self.patient_until = patient_until
        self.first_check = _FIRST_CHECK + grace
        self.peaks: list[float] = []
        self.losses: list[float] = []
        self.verdict: str | None = None

    @property
    def peak(self) -> float:
        return self.peaks[-1] if self.peaks else -math.inf

    def __call__(self, epoch: int, logs: dict[str, float]) -> bool:
        # max keeps its first argument when the other is NaN.
        self.peaks.append(max(self.peak, monitored(logs)))
        self.losses.append(min([*self.losses[-1:], logs["val_loss"]]))
        n_epochs = len(self.peaks)
        if n_epochs < self.first_check or n_epochs % _CHECK_EVERY:
            return False
        # What the last doubling of the epochs brought; curves flatten, so later ones bring less.
        gain = self.peak - self.peaks[n_epochs // 2]
        if self._is_gathering_speed():
            return False
        if self.peak + 3 * gain < self.worth_keeping:
            self.verdict = "pruned"
        elif time.time() > self.patient_until and self.peak + 1.5 * gain < self.best:
            self.verdict = "timed out"
        return self.verdict is not None

    def _is_gathering_speed(self) -> bool:
        """A slow starter's score is flat, but each doubling lowers its loss more than the last."""
        n_epochs = len(self.losses)
        quarter, half, now = (self.losses[n] for n in (n_epochs // 4, n_epochs // 2, -1))
        return half - now > quarter - half
