"""Message blocks: the part of a graph that some nodes' outputs depend on."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class Block(NamedTuple):
    """A subgraph whose nodes are ordered by their distance from the targets.

    The first `reach[k]` nodes lie within k hops, so every layer works on leading rows of the one
    matrix. Its values come from the whole graph, which makes the pruning exact.
    """

    nodes: np.ndarray
    reach: np.ndarray
    matrix: sp.csr_array


def whole_graph(matrix: sp.csr_array, hops: int) -> Block:
    n_nodes = matrix.shape[0]
    return Block(np.arange(n_nodes), np.full(hops + 1, n_nodes, np.int32), matrix)


def receptive_field(matrix: sp.csr_array, targets: np.ndarray, hops: int) -> Block:
    """The block of the distinct, sorted `targets`, in time proportional to its edges."""
    n_nodes = matrix.shape[0]
    if len(targets) == n_nodes:
        return whole_graph(matrix, hops)
    seen = np.zeros(n_nodes, bool)
    seen[targets] = True
    rings, rows = [targets], [matrix[:0]]
    for _ in range(hops):
        rows.append(matrix[rings[-1]])
        heard = np.zeros(n_nodes, bool)
        heard[rows[-1].indices] = True
        rings.append(np.flatnonzero(heard > seen))
        seen[rings[-1]] = True
    nodes = np.concatenate(rings)
    renumbered = np.empty(n_nodes, np.int32)
    renumbered[nodes] = np.arange(len(nodes))
    # Each row keeps its order, so a node's sum is rounded alike in every block.
    kept = sp.vstack(rows, format="csr")
    parts = kept.data, renumbered[kept.indices], kept.indptr
    reach = np.cumsum([len(ring) for ring in rings], dtype=np.int32)
    return Block(nodes, reach, sp.csr_array(parts, (kept.shape[0], len(nodes))))


def sparse_arrays(
    matrix: sp.csr_array, *, trainable: bool = True, ordered: bool = False
) -> dict[str, np.ndarray]:
    """A matrix as the ops take it: CSR arrays, and those of its transpose for gradients.

    With `ordered`, "t_order" gives each transposed entry's position in the matrix.
    """
    if matrix.nnz >= 2**31:
        raise ValueError(f"At most 2.1 billion stored values are supported, got {matrix.nnz:,}.")
    arrays = {"indptr": matrix.indptr, "indices": matrix.indices, "values": matrix.data}
    if trainable:
        numbers = np.arange(matrix.nnz, dtype=np.int32)
        flipped = sp.csr_array((numbers, matrix.indices, matrix.indptr), matrix.shape).tocsc()
        indptr, indices, order = flipped.indptr, flipped.indices, flipped.data
        arrays |= {"t_indptr": indptr, "t_indices": indices, "t_values": matrix.data[order]}
        if ordered:
            arrays["t_order"] = order
    return {
        name: array.astype(np.float32 if name.endswith("values") else np.int32, copy=False)
        for name, array in arrays.items()
    }
