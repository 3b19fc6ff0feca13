"""Chebyshev filters on a pruned block.

`sizes[k]` is the number of rows that step k has to produce. The two recurrences are each other's
transposes, so the backward pass of one is the other on the transposed operator.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gnnauto.ops.cpu.buffers import empty, padded, whole_vectors, with_width
from gnnauto.ops.cpu.products import multiply, multiply_transposed
from gnnauto.ops.cpu.sparse import NOTHING, PAIR, Rows, sparse_product
from gnnauto.ops.cpu.threads import (
    FLOATS_IN,
    FLOATS_OUT,
    NUMBER,
    kernel,
    launch,
    next_chunk,
    split_for_sums,
)


def _for_propagation(x: np.ndarray, width: int) -> np.ndarray:
    """The first `width` columns of `x`, padded to a width that `sparse_product` takes."""
    return with_width(x, PAIR if width <= PAIR else whole_vectors(width))


def basis(operator: Rows, x: np.ndarray, sizes: list[int]) -> Iterator[np.ndarray]:
    """T_k(L) x for each k, with padding."""
    previous, current = NOTHING, _for_propagation(x, x.shape[1])
    yield current
    for k, n_rows in enumerate(sizes[1:], 1):
        following = sparse_product(operator, current, n_rows, scale=min(k, 2), minus=previous)
        previous, current = current, following
        yield current


def _clenshaw(
    operator: Rows,
    term: Callable[[int], tuple[np.ndarray, float]],
    sizes: list[int],
) -> np.ndarray:
    """Σ T_k(L) z_k, where `term(k)` gives z_k as a matrix and a factor."""
    last, factor = term(len(sizes) - 1)
    previous = NOTHING
    current = last if factor == 1 else np.multiply(last, factor, out=empty(*last.shape))
    for k in reversed(range(len(sizes) - 1)):
        plus, factor = term(k)
        following = sparse_product(
            operator, current, sizes[k], scale=min(k + 1, 2),
            plus=plus, plus_scale=factor, minus=previous,
        )  # fmt: skip
        previous, current = current, following
    return current


def project_then_propagate(
    operator: Rows,
    x: np.ndarray | Rows,
    n_rows: int,
    kernels: np.ndarray,
    bias: np.ndarray | None,
    sizes: list[int],
) -> np.ndarray:
    """Σ T_k(L) (x Θ_k) + bias, for an `x` of `n_rows`."""
    wide = padded(kernels)
    start = None if bias is None else padded(bias)

    def term(k: int) -> tuple[np.ndarray, float]:
        projected = multiply(x, wide[k], min(n_rows, sizes[k]), start if k == 0 else None)
        return _for_propagation(projected, kernels.shape[2]), 1.0

    return with_width(_clenshaw(operator, term, sizes), kernels.shape[2])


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
    inputs: list[np.ndarray | Rows], gradients: list[np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """inputs[k].T @ gradients[k], stacked."""
    out = empty(*shape[:2], whole_vectors(shape[2]))
    for k, (x, gradient) in enumerate(zip(inputs, gradients, strict=True)):
        multiply_transposed(x, padded(gradient), out[k])
    return with_width(out, shape[2])


def apply_filter(
    operator: Rows, x: np.ndarray, coefficients: np.ndarray, sizes: list[int]
) -> np.ndarray:
    """Σ coefficients[k] T_k(L) x."""
    wide = _for_propagation(x, x.shape[1])
    out = _clenshaw(operator, lambda k: (wide, coefficients[k]), sizes)
    return with_width(out, x.shape[1])


@kernel(FLOATS_IN, NUMBER, FLOATS_IN, FLOATS_OUT, FLOATS_OUT, fastmath={"reassoc", "contract"})
def _accumulate(
    job: np.ndarray,
    term: np.ndarray,
    coefficient: float,
    x: np.ndarray,
    d_x: np.ndarray,
    dots: np.ndarray,
) -> None:
    chunk = next_chunk(job, (0, 0, 0))
    while chunk[0] < chunk[1]:
        dot = np.float32(0)
        for i in range(np.uint64(chunk[0]), np.uint64(chunk[1])):
            dot += term[i] * x[i]
            d_x[i] += coefficient * term[i]
        dots[chunk[2]] = dot
        chunk = next_chunk(job, chunk)


def apply_filter_backward(
    operator: Rows,
    gradient: np.ndarray,
    x: np.ndarray,
    coefficients: np.ndarray,
    sizes: list[int],
) -> list[np.ndarray]:
    """The gradients of x and of the coefficients."""
    wide = _for_propagation(x, x.shape[1])
    d_x = empty(wide.size)
    d_x.fill(0)
    chunk, n_parts = split_for_sums(wide.size, smallest=4096)
    dots = np.zeros((len(sizes), n_parts), np.float32)
    for k, term in enumerate(basis(operator, gradient, sizes)):
        arguments = term.ravel(), coefficients[k], wide.ravel(), d_x, dots[k]
        launch(_accumulate, term.size, chunk, term.size // 2, *arguments)
    return [with_width(d_x.reshape(wide.shape), x.shape[1]), dots.sum(axis=1)]
