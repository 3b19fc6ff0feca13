"""One Chebyshev filter for all columns, as a single job.

Its many steps are each too short to repay a launch of their own, so the threads meet between steps
inside the kernel. The backward pass is the same filter on the transposed operator.
"""

import numpy as np

from gnnauto.kernels.buffers import empty, with_width
from gnnauto.kernels.lanes import LANES
from gnnauto.kernels.sparse import (
    NOTHING,
    ROWS,
    SparseRows,
    for_propagation,
    narrow_product,
    product_work,
    wide_product,
)
from gnnauto.kernels.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    INDICES,
    INTEGER,
    ROWS_IN,
    ROWS_OUT,
    kernel,
    launch,
    next_chunk,
    part_job,
    split_for_sums,
    wait_for,
)


@kernel(
    *ROWS, ROWS_IN, FLOATS_IN, INDICES, INTEGER, FLOATS_IN, ROWS_OUT, FLOATS_OUT, ROWS_OUT,
    fastmath={"reassoc", "contract"}, calls=(narrow_product, wide_product),
)  # fmt: skip
def _filter(
    job: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    coefficients: np.ndarray,
    sizes: np.ndarray,
    part_rows: int,
    probe: np.ndarray,
    terms: np.ndarray,
    out: np.ndarray,
    dots: np.ndarray,
) -> None:
    """The job's rows are (step, part of the nodes) pairs. `terms` holds the last three terms."""
    width, n_parts, most = x.shape[1], dots.shape[1], len(terms) // 3
    task = next_chunk(job, (0, 0, 0))
    while task[0] < task[1]:
        k, part = divmod(task[0], n_parts)
        wait_for(job, k * n_parts)
        low, high = part * part_rows, min((part + 1) * part_rows, sizes[k])
        if low < high:
            term = terms[k % 3 * most :]
            flat, first, last = term.reshape(-1), np.uint64(low * width), np.uint64(high * width)
            if k == 0:
                source = x.reshape(-1)
                for i in range(first, last):
                    flat[i] = source[i]
            else:
                current = terms[(k - 1) % 3 * most :][: sizes[k - 1]]
                previous = terms[(k + 1) % 3 * most :][: sizes[k - 2] if k > 1 else 0]
                rows, scale, none = part_job(low, high), np.float32(min(k, 2)), term[:0]
                if width <= LANES:
                    narrow_product(
                        rows, starts, stops, indices, values, current, scale, none, previous, term
                    )
                else:
                    wide_product(
                        rows, starts, stops, indices, values, current, scale, none, previous, term
                    )
            coefficient, dot = coefficients[k], np.float32(0)
            for i in range(first, min(last, np.uint64(len(out)))):
                out[i] += coefficient * flat[i]
            for i in range(first, min(last, np.uint64(len(probe)))):
                dot += flat[i] * probe[i]
            dots[k, part] = dot
        task = next_chunk(job, task)


def apply_filter(
    operator: SparseRows,
    x: np.ndarray,
    coefficients: np.ndarray,
    sizes: list[int],
    probe: np.ndarray = NOTHING,
) -> list[np.ndarray]:
    """Σ coefficients[k] T_k(L) x, and each T_k(L) x's dot product with `probe`.

    T_k is computed on `sizes[k]` rows, and the sum on as many as the last.
    """
    if len(x) != sizes[0] or max(sizes[1:], default=0) > len(operator.starts):
        raise ValueError(f"The operator and {len(x)} rows of features do not fit {sizes}.")
    wide = for_propagation(x, x.shape[1])
    width = wide.shape[1]
    probe = with_width(probe, width) if len(probe) else probe
    part_rows, n_parts = split_for_sums(max(sizes))
    terms, out = empty(3 * max(sizes), width), empty(sizes[-1], width)
    out.fill(0)
    dots = np.zeros((len(sizes), n_parts), np.float32)
    work = (len(sizes) - 1) * product_work(operator, max(sizes[1:], default=0), width)
    launch(
        _filter, dots.size, 1, work, *operator, wide, coefficients, np.array(sizes, np.int32),
        part_rows, probe.ravel(), terms, out.ravel(), dots,
    )  # fmt: skip
    return [with_width(out, x.shape[1]), dots.sum(axis=1)]
