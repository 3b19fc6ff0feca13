"""A 95% interval for any score, which holds at the ends of its range and on few rows.

The test rows get random weights (Rubin's Bayesian bootstrap). Alone, that never draws a mistake
that the rows happen to lack. So the lower end is drawn with one more row, a bad one, and the upper
end with a good one. For accuracy this is, in effect, the interval of Clopper and Pearson.
"""

import numpy as np

from gnnauto.tasks.scorer import Scorer

# The interval reaches this many standard deviations each way.
_REACH = 2.0
# Not every scorer takes weights, so rows are repeated: to this many, or to twice their number.
_FEWEST_REPEATED = 1000
_N_DRAWS, _ROWS_IN_ALL_DRAWS = (40, 100), 1_000_000
# The next error may well be larger than the largest so far.
_WORSE = 1.2


def score_interval(
    scorer: Scorer, outputs: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Give the interval of `scorer(outputs)`. Rows of one group count as one observation."""
    units = np.arange(len(outputs)) if groups is None else np.unique(groups, return_inverse=True)[1]
    imagine = _extreme_classes if scorer.task.is_exclusive else _extreme_values
    bad, good = (_draw(scorer, outputs, units, *imagine(scorer, outputs, way)) for way in (-1, 1))
    score = scorer(outputs)
    # No end lies beyond every draw, so none leaves the range of the score.
    low = max(bad.mean() - _REACH * bad.std(ddof=1), bad.min())
    high = min(good.mean() + _REACH * good.std(ddof=1), good.max())
    return float(min(low, score)), float(max(high, score))


def _extreme_classes(
    scorer: Scorer, outputs: np.ndarray, way: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give a row of each class, with the worst outputs for it (`way` is -1) or the best (1)."""
    classes, rows = np.unique(scorer.codes, return_index=True)
    extreme = outputs[(way * outputs[:, classes]).argmax(axis=0)]
    # A model may never, or always, choose some class.
    is_mild = (extreme.argmax(axis=1) == classes) != (way > 0)
    chosen = classes if way > 0 else np.roll(classes, 1) if len(classes) > 1 else classes - 1
    extreme[is_mild] = 0.25 * extreme[is_mild] + 0.75 * np.eye(outputs.shape[1])[chosen[is_mild]]
    return rows, extreme


def _extreme_values(scorer: Scorer, outputs: np.ndarray, way: int) -> tuple[np.ndarray, np.ndarray]:
    """Give a middling row with a large error (`way` is -1), or an outlying one with none (1)."""
    y = scorer.data.y.reshape(outputs.shape)
    rows = np.argmax(way * np.abs(y - y.mean(axis=0)).sum(axis=1), keepdims=True)
    error = _WORSE * np.abs(outputs - y).max() or y.std()
    return rows, y[rows] + (error if way < 0 else 0)


def _draw(
    scorer: Scorer, outputs: np.ndarray, units: np.ndarray, more_rows: np.ndarray, more: np.ndarray
) -> np.ndarray:
    """Score random weightings of the rows. The `more` outputs together weigh as one unit."""
    random, n_units = np.random.default_rng(0), units.max() + 1
    rows, outputs = np.append(np.arange(len(units)), more_rows), np.vstack([outputs, more])
    size = max(_FEWEST_REPEATED, 2 * len(units))
    one_of_each_class = np.unique(scorer.codes, return_index=True)[1]
    scores = []
    for _ in range(np.clip(_ROWS_IN_ALL_DRAWS // size, *_N_DRAWS)):
        imagined = random.gamma(1 / len(more), len(units) / n_units, len(more))
        weights = np.append(random.exponential(size=n_units)[units], imagined)
        repeats = (size * weights / weights.sum() + random.random(len(rows))).astype(int)
        repeats[one_of_each_class] = np.maximum(repeats[one_of_each_class], 1)
        scores.append(scorer(outputs.repeat(repeats, axis=0), rows.repeat(repeats)))
    return np.array(scores)
