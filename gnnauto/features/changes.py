"""Noticing that a column is not what it was in training: blank, unseen or on another scale."""

import warnings
from collections.abc import Hashable, Sequence

import numpy as np

from gnnauto.graph import Graph
from gnnauto.graph.arrays import sample_rows

# With fewer values than this, in training or later, nothing is said.
MIN_VALUES = 20
_SAMPLE_ROWS = 1000
_SAMPLE_VALUES = 2**21
# How seldom an honest sample may be taken for a changed one.
_CHANCE = 1e-6
_MOST_NAMED = 10

# What is amiss, by column.
Changes = dict[Hashable, str]
# A column's name, the mask of its filled cells, and the mask of those that the model knows.
Cells = tuple[Hashable, np.ndarray, np.ndarray]


def rows_to_watch(n_rows: int, width: float) -> np.ndarray:
    """Choose a sample whose cost does not grow with the graph."""
    return sample_rows(n_rows, int(np.clip(_SAMPLE_VALUES / max(width, 1), 100, _SAMPLE_ROWS)))


def groups_to_watch(rows: np.ndarray, asked: np.ndarray | None, width: float) -> list[np.ndarray]:
    """Give samples of all the rows and of those asked about, where there are enough to tell."""
    groups = [rows] if asked is None or len(asked) == len(rows) else [rows, np.unique(asked)]
    return [each[rows_to_watch(len(each), width)] for each in groups if len(each) >= MIN_VALUES]


def edges_to_watch(graph: Graph, asked: np.ndarray | None, width: float) -> list[np.ndarray]:
    """As `groups_to_watch`, for all entries of ``graph.incoming`` and those of the nodes asked."""
    edges = graph.incoming
    samples = [rows_to_watch(edges.nnz, width)]
    if asked is not None and len(asked) < graph.n_nodes:
        is_asked = np.bincount(asked, minlength=graph.n_nodes) > 0
        entries = np.flatnonzero(np.repeat(is_asked, np.diff(edges.indptr)))
        samples += groups_to_watch(entries, None, width)
    return samples


class NumberProfile:
    """The range and the usual sizes of each column of a sample. NaN is blank."""

    def __init__(self, sample: np.ndarray, names: Sequence[Hashable]) -> None:
        self.names = list(names)
        self.filled = _share(~np.isnan(sample))
        self.nonzero = _share(np.abs(sample) > 0)
        self.low, self.high = np.fmin.reduce(sample), np.fmax.reduce(sample)
        self.smallest, self.sizes = _sizes(sample)
        self.is_flag = (np.isin(sample, (0, 1)) | np.isnan(sample)).all(axis=0)

    def changes(self, sample: np.ndarray) -> Changes:
        n_filled = (~np.isnan(sample)).sum(axis=0)
        n_nonzero = (np.abs(sample) > 0).sum(axis=0)
        can_tell = (self.low < self.high) & (n_filled >= MIN_VALUES) & ~np.isnan(self.sizes[0])
        sizes = _sizes(sample)[1]
        found: Changes = {}
        for at in np.flatnonzero(self._are_rescaled(sample, sizes) & can_tell):
            found.setdefault(
                self.names[at],
                f"is on another scale (typically {sizes[1, at]:.3g} in size, against "
                f"{self.sizes[1, at]:.3g} in training)",
            )
        n_others = n_nonzero - (sample == 1).sum(axis=0)
        for faulty, fault in (
            (can_tell & self.is_flag & (n_others > n_filled / 4), "is no longer 0 or 1"),
            # An array has no blanks, so zeros stand for them.
            (can_tell & ~self.is_flag & (self.nonzero > 0.99) & (n_nonzero == 0), "is all zeros"),
            ((n_filled == 0) & _is_unlikely(1 - self.filled, len(sample)), "is blank"),
        ):
            found |= {self.names[at]: fault for at in np.flatnonzero(faulty)}
        return found

    def _are_rescaled(self, sample: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Another unit multiplies small, middling and large values alike, and leaves the range.

        A count that has run on moves the small ones most, and a subgraph stays within the range.
        """
        n_nonzero = np.maximum((np.abs(sample) > 0).sum(axis=0), 1)
        outside = (((sample < self.low) | (sample > self.high)) & (sample != 0)).sum(axis=0)
        tiny = ((np.abs(sample) < self.smallest) & (sample != 0)).sum(axis=0)
        with np.errstate(over="ignore"):
            ratios = sizes / self.sizes
        least, middle, most = ratios.min(axis=0), ratios[1], ratios.max(axis=0)
        alike = most / 2 < least
        moved = ((middle > 2) | (middle < 1 / 2)) & alike & (outside > 0.9 * n_nonzero)
        grew = (least > 5) & (outside > 0.1 * n_nonzero)
        is_centred = (self.low < 0) & (self.high > 0)
        shrank = (most < 1 / 5) & ((tiny > 0.05 * n_nonzero) | (alike & is_centred))
        # A heavy tail's range is so wide that a thousandfold change stays within it.
        return moved | grew | shrank | (least > 300) | (most < 1 / 300)


class Profile:
    """What a sample of the training rows looked like, to compare a later sample with.

    Parameters
    ----------
    key : str
        A hash of the training data, which need no comparing.
    numbers : NumberProfile
    labels : list of (name, filled, known)
        For each column of categories, tags, text or dates, two masks of the sample's cells.
    """

    def __init__(self, key: str, numbers: NumberProfile, labels: list[Cells]) -> None:
        self.key = key
        self.numbers = numbers
        self.shares = [
            (float(_share(filled)), float(_share(known[filled]))) for _, filled, known in labels
        ]

    def changes(self, numbers: np.ndarray, labels: list[Cells]) -> Changes:
        found = self.numbers.changes(numbers)
        for (name, filled, known), (was_filled, was_known) in zip(labels, self.shares, strict=True):
            n_filled = filled.sum()
            if not n_filled and _is_unlikely(1 - was_filled, len(filled)):
                found[name] = "is blank"
            elif _is_unlikely(1 - was_known, n_filled) and known[filled].mean() <= was_known / 20:
                found[name] = "holds values that training did not have"
        return found


def warn_of(changes: Changes, kind: str, by_position: bool = False) -> None:
    """Give one warning for all the changed columns of a `kind`."""
    if not changes:
        return
    faults = [f"column {name!r} {fault}" for name, fault in changes.items()]
    if len(faults) > _MOST_NAMED:
        faults[_MOST_NAMED:] = [f"and {len(faults) - _MOST_NAMED:,} more"]
    cure = "Give each the same units and codes as in training."
    if by_position:
        cure = f"The model was fitted on an array, so columns are matched by position. {cure}"
    warnings.warn(
        f"Some {kind} are not as in training, so predictions may be wrong: {'; '.join(faults)}. "
        + cure,
        stacklevel=3,
    )


def _share(mask: np.ndarray) -> np.ndarray:
    """Give the share of true rows, or 0 if there are too few to tell."""
    return mask.sum(axis=0) / max(1, len(mask)) * (len(mask) >= MIN_VALUES)


def _is_unlikely(share: np.ndarray | float, n_rows: int) -> np.ndarray:
    """Say whether all of so many rows would seldom be of a kind that has this share."""
    return (np.power(share, n_rows) < _CHANCE) & (n_rows >= MIN_VALUES)


def _sizes(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the least size of each column's non-zeros; then its 10th, 50th and 90th percentile."""
    sizes = np.sort(np.where(sample == 0, np.nan, np.abs(sample)), axis=0)
    counts = (~np.isnan(sizes)).sum(axis=0)
    places = (np.array([[0.1], [0.5], [0.9]]) * counts).astype(np.intp)
    return sizes[0], np.where(counts >= MIN_VALUES, np.take_along_axis(sizes, places, 0), np.nan)
