"""Message blocks: the part of a graph that some nodes' outputs depend on."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

READOUTS = ("sum", "mean", "max", "attention")


class Block(NamedTuple):
    """A subgraph whose nodes are ordered by their distance from the targets.

    The first `reach[k]` nodes lie within k hops, so every layer works on leading rows of the one
    matrix. Its values come from the whole graph, which makes the pruning exact.
    """

    nodes: np.ndarray
    reach: np.ndarray
    matrix: sp.csr_array
    sampled: np.ndarray | None = None
    """Each entry's position in the graph's matrix, if rows were thinned."""
    sizes: np.ndarray | None = None
    """The number of nodes in each graph, if the targets are whole graphs."""

    def entries(self, source: sp.csr_array) -> np.ndarray:
        """Each entry's position in `source`, the matrix that the block was cut from."""
        if self.sampled is not None:
            return self.sampled
        return ranges(source.indptr[self.nodes[: self.matrix.shape[0]]], self.matrix.indptr)


def ranges(starts: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Runs of consecutive numbers: run i begins with starts[i] and fills bounds[i]:bounds[i+1]."""
    return np.repeat(starts - bounds[:-1], np.diff(bounds)) + np.arange(bounds[-1])


def whole_graph(matrix: sp.csr_array, hops: int) -> Block:
    n_nodes = matrix.shape[0]
    return Block(np.arange(n_nodes), np.full(hops + 1, n_nodes, np.int32), matrix)


def rings(
    matrix: sp.csr_array, targets: np.ndarray, hops: int, most_nodes: float = math.inf
) -> list[np.ndarray]:
    """The targets, then the nodes first heard at each hop. It ends early past `most_nodes`."""
    seen = np.zeros(matrix.shape[0], bool)
    seen[targets] = True
    found = [targets]
    while len(found) <= hops and sum(map(len, found)) <= most_nodes:
        heard = np.zeros_like(seen)
        heard[matrix[found[-1]].indices] = True
        found.append(np.flatnonzero(heard > seen))
        seen[found[-1]] = True
    return found


def receptive_field(matrix: sp.csr_array, targets: np.ndarray, hops: int) -> Block:
    """The block of the distinct, sorted `targets`, in time proportional to its edges."""
    if len(targets) == matrix.shape[0]:
        return whole_graph(matrix, hops)
    by_distance = rings(matrix, targets, hops)
    nodes = np.concatenate(by_distance)
    renumbered = np.empty(matrix.shape[0], np.int32)
    renumbered[nodes] = np.arange(len(nodes))
    # Each row keeps its order, so a node's sum is rounded alike in every block.
    kept = matrix[nodes[: len(nodes) - len(by_distance[-1])]]
    parts = kept.data, renumbered[kept.indices], kept.indptr
    reach = np.cumsum([len(ring) for ring in by_distance], dtype=np.int32)
    return Block(nodes, reach, sp.csr_array(parts, (kept.shape[0], len(nodes))))


def member_block(
    matrix: sp.csr_array, offsets: np.ndarray, members: np.ndarray, hops: int
) -> Block:
    """The block of some graphs of a disjoint union, in time proportional to their size."""
    starts, sizes = offsets[members], offsets[members + 1] - offsets[members]
    bounds = _bounds(sizes)
    nodes = ranges(starts, bounds)
    indptr = _bounds(matrix.indptr[nodes + 1] - matrix.indptr[nodes])
    edge_bounds = indptr[bounds]
    entries = ranges(matrix.indptr[starts], edge_bounds)
    shifts = np.repeat((bounds[:-1] - starts).astype(np.int32), np.diff(edge_bounds))
    parts = matrix.data[entries], matrix.indices[entries] + shifts, indptr
    reach = np.full(hops + 1, len(nodes), np.int32)
    return Block(nodes, reach, sp.csr_array(parts, (len(nodes),) * 2), sizes=sizes)


def _bounds(counts: np.ndarray) -> np.ndarray:
    bounds = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=bounds[1:])
    return bounds


def member_arrays(sizes: np.ndarray) -> dict[str, np.ndarray]:
    """What a readout needs: each node's graph, and each graph's size."""
    numbers = np.arange(len(sizes), dtype=np.int32)
    return {"member": np.repeat(numbers, sizes), "sizes": sizes.astype(np.float32)}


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
