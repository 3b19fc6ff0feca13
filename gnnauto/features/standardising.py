"""Giving dense columns mean 0 and variance 1, fast enough for every step of training."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from gnnauto.graph.arrays import aligned_empty, row_slices, sample_rows

# A column that reaches this many robust deviations from its median has a heavy tail.
_HEAVY_TAIL = 8.0
_ROBUST_LIMIT = 10.0
_QUANTILE_ROWS = 4096
# Below this, loading the compiled loop costs more than it saves.
_VALUES_WORTH_COMPILING = 2**19


class Standardiser:
    """Give columns mean 0 and variance 1. If robust, first compress heavy tails with asinh."""

    def __init__(self, matrix: Any, robust: bool) -> None:
        n_rows, width = matrix.shape
        self.robust = robust
        low, high = np.full(width, np.nan), np.full(width, np.nan)
        for part in row_slices(n_rows, width):
            rows = dense(matrix[part])
            low = np.fmin(low, np.fmin.reduce(rows))
            high = np.fmax(high, np.fmax.reduce(rows))
        low, high = np.nan_to_num(low), np.nan_to_num(high)

        # Sums are taken about the median, so that a small spread near 1e6 is not rounded away.
        chosen = sample_rows(n_rows, _QUANTILE_ROWS)
        sample = np.array(dense(matrix[chosen]).T, np.float64, order="C")
        self.median = _row_medians(sample, fallback=low)
        distances = np.abs(sample - self.median[:, None])
        distances[distances == 0] = np.nan
        spread = 1.4826 * _row_medians(distances, fallback=nonzero(high - low))
        reach = np.maximum(high - self.median, self.median - low)
        self.heavy = np.flatnonzero(robust & (reach > _HEAVY_TAIL * spread))
        self.spread = spread[self.heavy]

        counts, sums, squares = np.zeros((3, width))
        for part in row_slices(n_rows, width):
            rows = self._compress(matrix[part])
            counts += len(rows)
            if (missing := np.isnan(rows)).any():
                rows[missing] = 0
                counts -= missing.sum(axis=0)
            sums += rows.sum(axis=0)
            squares += np.einsum("ij,ij->j", rows, rows)
        self.mean = sums / nonzero(counts)
        deviation = np.sqrt(np.maximum(squares / nonzero(counts) - self.mean**2, 0))
        self.factor = 1 / nonzero(deviation)
        self.constant = bool((low == high).all())
        if robust and self.constant:
            # A constant signal still lets a graph filter see the degrees; zeros would not.
            self.factor = 1 / nonzero(self.median)
            self.mean = -self.median
        elif robust:
            # Nothing can be learned about a constant column, so other values must not count.
            self.factor[low == high] = 0

    def apply(self, matrix: Any, positions: np.ndarray) -> np.ndarray:
        """Give the scaled rows at `positions` as float32, alike by either loop."""
        out = aligned_empty(len(positions), len(self.median))
        limit = _ROBUST_LIMIT if self.robust else float(np.finfo(np.float32).max)
        # Gathering is left to NumPy, whose copies wait on memory for several rows at once.
        for part in row_slices(*out.shape):
            rows, median = _gather(matrix, positions[part]), self.median
            if out.size < _VALUES_WORTH_COMPILING:
                out[part] = _scale(self._compress(rows), self.mean, self.factor, limit)
                continue
            # NumPy's asinh is the faster, and rounds otherwise than a compiled one would.
            if len(self.heavy) or rows.dtype != np.float32:
                rows, median = self._compress(rows), np.zeros_like(median)
            _compiled_loop()(rows, median, self.mean, self.factor, limit, out[part])
        return out

    def _compress(self, rows: Any) -> np.ndarray:
        centred = dense(rows).astype(np.float64)
        centred -= self.median
        if len(self.heavy):
            tails = np.arcsinh(centred[:, self.heavy] / self.spread)
            centred[:, self.heavy] = np.clip(tails, -_ROBUST_LIMIT, _ROBUST_LIMIT)
        return centred


def _gather(matrix: Any, positions: np.ndarray) -> np.ndarray:
    # `take` is the faster, but would first copy the whole of an array in another order.
    if isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous and matrix.flags.aligned:
        return matrix.take(positions, axis=0)
    return np.ascontiguousarray(dense(matrix[positions]))


def _scale(centred: Any, mean: Any, factor: Any, limit: float) -> Any:
    """Scale and clip arrays or, when compiled, single numbers. NaN becomes 0."""
    scaled = (centred - mean) * factor
    return np.minimum(np.fmax(scaled, 0.0), limit) + np.maximum(np.fmin(scaled, 0.0), -limit)


def _scale_rows(rows: Any, median: Any, mean: Any, factor: Any, limit: float, out: Any) -> None:
    for row in range(len(rows)):
        given, scaled = rows[row], out[row]
        for column in range(len(median)):
            centred = given[column] - median[column]
            scaled[column] = _scale(centred, mean[column], factor[column], limit)


@cache
def _compiled_loop() -> Callable[..., None]:
    import numba.extending

    from gnnauto.graph.compiling import compiled

    numba.extending.register_jitable(_scale)
    return compiled()(_scale_rows)


def _row_medians(rows: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Give each row's lower median, skipping NaN. `numpy.nanmedian` would loop in Python."""
    counts = np.count_nonzero(~np.isnan(rows), axis=1)
    middle = np.sort(rows, axis=1)[np.arange(len(rows)), (counts - 1) // 2]
    return np.where(counts > 0, middle, fallback)


def dense(matrix: Any) -> np.ndarray:
    """Give an array for an array or a sparse matrix."""
    return matrix.toarray() if sp.issparse(matrix) else matrix


def nonzero(divisors: np.ndarray) -> np.ndarray:
    """Replace zeros by ones."""
    return np.where(divisors == 0, 1.0, divisors)
