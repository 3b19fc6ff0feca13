"""Chebyshev filters on a pruned block.

`sizes[k]` is the number of rows that step k has to produce. The two recurrences are each other's
transposes, so the backward pass of one is the other on the transposed operator.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gnnauto.ops.cpu.buffers import empty, padded, with_width
from gnnauto.ops.cpu.lanes import LANES, fma, load, splat, store
from gnnauto.ops.cpu.products import NOTHING, Sparse, multiply, multiply_transposed, sparse_product
from gnnauto.ops.cpu.threads import MATRIX, NUMBER, kernel, launch, next_chunk, split_for_sums


def basis(
    operator: Sparse, x: np.ndarray, sizes: list[int], transpose: bool
) -> Iterator[np.ndarray]:
    """T_k(L) x for each k, padded to whole vectors."""
    previous, current = NOTHING, padded(x)
    yield current
    for k, n_rows in enumerate(sizes[1:], 1):
        following = sparse_product(
            operator, current, n_rows, transpose=transpose, scale=min(k, 2), minus=previous
        )
        previous, current = current, following
        yield current


def _clenshaw(
    operator: Sparse,
    term: Callable[[int], tuple[np.ndarray, float]],
    sizes: list[int],
    transpose: bool,
) -> np.ndarray:
    """Σ T_k(L) z_k, where `term(k)` gives z_k as a matrix and a factor."""
    last, factor = term(len(sizes) - 1)
    previous = NOTHING
    current = last if factor == 1 else np.multiply(last, factor, out=empty(*last.shape))
    for k in reversed(range(len(sizes) - 1)):
        plus, factor = term(k)
        following = sparse_product(
            operator, current, sizes[k], transpose=transpose, scale=min(k + 1, 2),
            plus=plus, plus_scale=factor, minus=previous,
        )  # fmt: skip
        previous, current = current, following
    return current


def project_then_propagate(
    operator: Sparse,
    x: np.ndarray | Sparse,
    n_rows: int,
    kernels: np.ndarray,
    bias: np.ndarray | None,
    sizes: list[int],
    transpose: bool,
) -> np.ndarray:
    """Σ T_k(L) (x Θ_k) + bias, for an `x` of `n_rows`."""
    wide = padded(kernels)
    start = None if bias is None else padded(bias)

    def term(k: int) -> tuple[np.ndarray, float]:
        return multiply(x, wide[k], min(n_rows, sizes[k]), start if k == 0 else None), 1.0

    return with_width(_clenshaw(operator, term, sizes, transpose), kernels.shape[2])


def combine(
    terms: list[np.ndarray], kernels: np.ndarray, bias: np.ndarray | None, n_rows: int
) -> np.ndarray:
    """Σ terms[k] Θ_k + bias. The last term has all `n_rows`; the others may be shorter."""
    wide = padded(kernels)
    out = multiply(terms[-1], wide[-1], n_rows, None if bias is None else padded(bias))
    for term, weights in zip(terms[:-1], wide, strict=False):
        multiply(term, weights, min(n_rows, len(term)), out, out)
    return with_width(out, kernels.shape[2])


def kernel_gradients(
    inputs: list[np.ndarray | Sparse], gradients: list[np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """inputs[k].T @ gradients[k], stacked."""
    out = empty(*shape)
    for k, (x, gradient) in enumerate(zip(inputs, gradients, strict=True)):
        out[k] = multiply_transposed(x, gradient, shape[1])[:, : shape[2]]
    return out


def apply_filter(
    operator: Sparse, x: np.ndarray, coefficients: np.ndarray, sizes: list[int]
) -> np.ndarray:
    """Σ coefficients[k] T_k(L) x."""
    wide = padded(x)
    out = _clenshaw(operator, lambda k: (wide, coefficients[k]), sizes, transpose=False)
    return with_width(out, x.shape[1])


@kernel(MATRIX, NUMBER, MATRIX, MATRIX, MATRIX)
def _accumulate(
    job: np.ndarray,
    term: np.ndarray,
    coefficient: float,
    x: np.ndarray,
    d_x: np.ndarray,
    parts: np.ndarray,
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        dot = splat(0.0)
        for row in range(chunk[0], chunk[1]):
            for column in range(0, x.shape[1], LANES):
                value = load(term, row, column)
                dot = fma(value, load(x, row, column), dot)
                store(d_x, row, column, fma(value, splat(coefficient), load(d_x, row, column)))
        store(parts, chunk[2], 0, dot)
        chunk = next_chunk(job, chunk)


def apply_filter_backward(
    operator: Sparse,
    gradient: np.ndarray,
    x: np.ndarray,
    coefficients: np.ndarray,
    sizes: list[int],
) -> list[np.ndarray]:
    """The gradients of x and of the coefficients."""
    wide = padded(x)
    d_x = empty(*wide.shape)
    d_x.fill(0)
    chunk, n_parts = split_for_sums(len(x))
    parts = np.zeros((len(sizes), n_parts, LANES), np.float32)
    for k, term in enumerate(basis(operator, gradient, sizes, transpose=True)):
        launch(_accumulate, len(term), chunk, term.size, term, coefficients[k], wide, d_x, parts[k])
    return [with_width(d_x, x.shape[1]), parts.sum(axis=(1, 2))]
