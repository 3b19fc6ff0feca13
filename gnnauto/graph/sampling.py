"""Blocks in which each node hears a random sample of its neighbours."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from gnnauto.graph.blocks import Block
from gnnauto.graph.compiling import compiled
from gnnauto.graph.operators import Operator


@compiled()
def _choose(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    fanout: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's count of chosen entries, those entries, and how many each stands for.

    A row's own entry is always kept. The others are cut into `fanout` runs, and one is drawn from
    each: no repeats, no rejection, and the same time for a hub as for any node.
    """
    starts, lengths = indptr[rows], indptr[rows + 1] - indptr[rows]
    room = np.minimum(lengths, fanout + 1).sum()
    counts = np.empty(len(rows), np.int32)
    entries, shares = np.empty(room, np.int32), np.ones(room, np.float32)
    filled = 0
    for position, row in enumerate(rows):
        start, length, before = starts[position], lengths[position], filled
        own = np.searchsorted(indices[start : start + length], row) if length > fanout else length
        if own < length and indices[start + own] == row:
            entries[filled] = start + own
            filled += 1
            length -= 1
        else:
            own = length
        n_runs, low = min(fanout, length), 0
        for run in range(n_runs):
            high = (run + 1) * length // n_runs
            pick = low + int(random.random() * (high - low))
            entries[filled], shares[filled] = start + pick + (pick >= own), high - low
            filled += 1
            low = high
        counts[position] = filled - before
    return counts, entries[:filled], shares[:filled]


@compiled()
def _renumber(columns: np.ndarray, numbers: np.ndarray, n_numbered: int) -> np.ndarray:
    """Replace nodes by their numbers, in place, and give the nodes that had none yet."""
    fresh, count = np.empty(len(columns), np.intp), 0
    for position, node in enumerate(columns):
        if numbers[node] < 0:
            numbers[node], fresh[count] = n_numbered + count, node
            count += 1
        columns[position] = numbers[node]
    return fresh[:count]


class Sampler:
    """Draws blocks from a message matrix, in time proportional to their size. For one thread.

    Each drawn edge is scaled up by the edges that it stands for, so that a row's expected sum is
    that of the whole graph.
    """

    def __init__(self, operator: Operator, matrix: sp.csr_array, fanout: Sequence[int]) -> None:
        self.operator, self.matrix, self.fanout = operator, matrix, fanout
        self._numbers = np.full(matrix.shape[0], -1, np.int32)

    def block(self, targets: np.ndarray, random: np.random.Generator) -> Block:
        """A block of the distinct `targets`, with at most fanout[k] neighbours a node at hop k."""
        matrix, numbers = self.matrix, self._numbers
        numbers[targets] = np.arange(len(targets))
        rings, reach = [targets.astype(np.intp)], [len(targets)]
        hops = [(np.zeros(1, np.int32), *np.zeros((2, 0), np.int32), np.zeros(0, np.float32))]
        for fanout in self.fanout:
            counts, entries, shares = _choose(
                matrix.indptr, matrix.indices, rings[-1], fanout, random
            )
            columns = matrix.indices.take(entries)
            rings.append(_renumber(columns, numbers, reach[-1]))
            reach.append(reach[-1] + len(rings[-1]))
            hops.append((counts, entries, columns, shares))
        nodes = np.concatenate(rings)
        numbers[nodes] = -1
        counts, entries, columns, shares = map(np.concatenate, zip(*hops, strict=True))
        values = self.operator.scale_up(matrix.data.take(entries), shares)
        parts = values, columns, np.cumsum(counts, dtype=np.int32)
        thinned = sp.csr_array(parts, (len(counts) - 1, len(nodes)))
        return Block(nodes, np.array(reach, np.int32), thinned, entries)
