"""Chebyshev filters on a pruned block.

`sizes[k]` is the number of rows that step k has to produce. The two recurrences are each other's
transposes, so the backward pass of one is the other on the transposed operator.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from gnnauto.kernels.buffers import copy_columns, empty, padded, whole_vectors, with_width
from gnnauto.kernels.products import multiply, multiply_transposed
from gnnauto.kernels.sparse import NOTHING, SparseRows, for_propagation, sparse_product

_WIDEST_PACK = 48


def basis(operator: SparseRows, x: np.ndarray, sizes: list[int]) -> Iterator[np.ndarray]:
    """T_k(L) x for each k, with padding."""
    previous, current = NOTHING, for_propagation(x, x.shape[1])
    yield current
    for k, n_rows in enumerate(sizes[1:], 1):
        following = sparse_product(operator, current, n_rows, scale=min(k, 2), minus=previous)
        previous, current = current, following
        yield current


def _clenshaw(
    operator: SparseRows,
    term: Callable[[int], np.ndarray],
    sizes: list[int],
) -> np.ndarray:
    """Σ T_k(L) z_k, where `term(k)` gives z_k."""
    previous, current = NOTHING, term(len(sizes) - 1)
    for k in reversed(range(len(sizes) - 1)):
        following = sparse_product(operator, current, sizes[k], min(k + 1, 2), term(k), previous)
        previous, current = current, following
    return current


def n_packs(n_terms: int, width: int) -> int:
    """Narrow terms lie side by side in one matrix, so that one dense product serves them all."""
    return 1 if n_terms * width <= _WIDEST_PACK else n_terms


def packed(terms: list[np.ndarray], width: int) -> list[np.ndarray]:
    """The terms as `n_packs` matrices. A pack has as many rows as the last term."""
    if n_packs(len(terms), width) == len(terms):
        return terms
    pack = empty(len(terms[-1]), whole_vectors(len(terms) * width))
    pack.fill(0)
    for k, term in enumerate(terms):
        copy_columns(term[: len(pack)], width, pack, k * width)
    return [pack]


def project_then_propagate(
    operator: SparseRows,
    x: np.ndarray | SparseRows,
    n_rows: int,
    kernels: np.ndarray,
    bias: np.ndarray | None,
    sizes: list[int],
) -> np.ndarray:
    """Σ T_k(L) (x Θ_k) + bias, for an `x` of `n_rows`."""
    n_terms, n_features, units = kernels.shape
    per_pack = n_terms // n_packs(n_terms, units)
    if per_pack > 1:
        kernels = kernels.transpose(1, 0, 2).reshape(1, n_features, -1).copy()
    wide = padded(kernels)
    start = np.zeros(wide.shape[2], np.float32)
    start[:units] = 0 if bias is None else bias

    @lru_cache(1)
    def project(pack: int) -> np.ndarray:
        rows = min(n_rows, sizes[pack]) if per_pack == 1 else n_rows
        return multiply(x, wide[pack], rows, None if pack else start)

    def term(k: int) -> np.ndarray:
        pack, place = divmod(k, per_pack)
        return for_propagation(project(pack)[: sizes[k], place * units :], units)

    return with_width(_clenshaw(operator, term, sizes), units)


def combine(
    terms: list[np.ndarray], kernels: np.ndarray, bias: np.ndarray | None, n_rows: int
) -> np.ndarray:
    """Σ terms[k] Θ_k + bias, for `packed` terms. Only the last needs to have all `n_rows`."""
    wide = padded(kernels.reshape(len(terms), -1, kernels.shape[2]))
    out = multiply(terms[-1], wide[-1], n_rows, None if bias is None else padded(bias))
    for term, weights in zip(terms[:-1], wide, strict=False):
        multiply(term, weights, min(n_rows, len(term)), out, out)
    return with_width(out, kernels.shape[2])


def kernel_gradients(
    inputs: list[np.ndarray | SparseRows], gradients: list[np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """inputs[k].T @ gradients[k], stacked."""
    out = empty(*shape[:2], whole_vectors(shape[2]))
    for k, (x, gradient) in enumerate(zip(inputs, gradients, strict=True)):
        multiply_transposed(x, padded(gradient), out[k])
    return with_width(out, shape[2])
