"""Chooses between full-batch and mini-batch training, and how long to train.

Only the sizes of the data and the parameters decide, so a seed gives one result everywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gnnauto.graph import Examples, Graph
from gnnauto.machine import memory_size
from gnnauto.network.footprint import Footprint, format_size, parse_size

_FULL_BATCH_LIMIT = 4e9  # bytes, unless memory_limit is set
_PREDICTION_LIMIT = 1e9
_SMALLEST_MAP_SPARED = 2**25  # bytes
_NODES_PER_BATCH, _GRAPHS_PER_BATCH, _SMALLEST_BATCH = 1024, 32, 8
# From here on, batches reach a better score sooner than full-batch training does.
_MANY_LABELS, _MANY_EDGES = 30_000, 1_000_000
_NEIGHBOURS_PER_TARGET, _MOST_FANOUT = 125, 10
_MOST_SAMPLED_HOPS = 2  # for a family that can do without sampling
_PATIENCE, _EPOCHS_WITH_VALIDATION, _EPOCHS_WITHOUT = 100, 1000, 200
_PATIENT_STEPS, _STEPS_WITH_VALIDATION, _STEPS_WITHOUT = 600, 6000, 3000
_EPOCHS_FOR_GRAPHS, _STEPS_FOR_GRAPHS = 50, 250


def most_rows_copied(graph: Graph) -> float:
    """How many rows of features may be in memory at once: at most half of a large memory map."""
    is_large = 4 * graph.n_nodes * graph.n_features >= _SMALLEST_MAP_SPARED
    return graph.n_nodes / 2 if graph.features_mapped and is_large else math.inf


def most_nodes_at_once(memory_limit: Any, footprint: Footprint, graph: Graph) -> float:
    """The size of the largest block that prediction takes in one piece."""
    room = min(_PREDICTION_LIMIT, parse_size(memory_limit or math.inf))
    per_node = footprint.prediction(1, graph.incoming.nnz / graph.n_nodes)
    return min(room / per_node, most_rows_copied(graph))


class Plan(NamedTuple):
    """How a network is fed in training."""

    batch_size: int | None
    fanout: list[int] | None
    precomputed: bool
    memory_needed: int
    """The estimated bytes, besides the graph."""

    def check_fits(self, memory_limit: Any) -> None:
        """Refuse a job that needs more than `memory_limit`, or than the machine has."""
        limit = min(memory_size(), parse_size(memory_limit or math.inf))
        if self.memory_needed <= limit:
            return
        cures = ["lower hidden_size", "use a smaller graph"]
        if self.batch_size is None:
            cures.insert(0, 'train in batches (batch_size="auto", without consistency)')
        else:
            cures.insert(0, "lower batch_size or fanout")
        bound = f"this machine has {format_size(limit)}"
        if limit < memory_size():
            bound = f"memory_limit is {format_size(limit)}"
            cures.append('raise memory_limit (bytes, or text such as "8GB")')
        raise MemoryError(
            f"Training needs about {format_size(self.memory_needed)} besides the graph, but "
            f"{bound}. To make it fit, {', '.join(cures[:-1])} or {cures[-1]}."
        )

    def auto_epochs(self, n_examples: int, whole_graphs: bool, stops_early: bool) -> int:
        """What ``max_epochs="auto"`` means."""
        if stops_early:
            return self._epochs(n_examples, _EPOCHS_WITH_VALIDATION, _STEPS_WITH_VALIDATION, 10)
        epochs = self._epochs(n_examples, _EPOCHS_WITHOUT, _STEPS_WITHOUT, 5)
        if whole_graphs:  # a few graphs are soon learned by heart
            return self._epochs(n_examples, epochs, _STEPS_FOR_GRAPHS, _EPOCHS_FOR_GRAPHS)
        return epochs

    def auto_patience(self, n_examples: int) -> int:
        return self._epochs(n_examples, _PATIENCE, _PATIENT_STEPS, 3)

    def _epochs(self, n_examples: int, most: int, in_steps: int, fewest: int) -> int:
        """An epoch of many steps counts for more."""
        steps = math.ceil(n_examples / (self.batch_size or n_examples))
        return min(most, max(fewest, math.ceil(in_steps / steps)))


@dataclass(kw_only=True)
class Planner:
    """Makes the `Plan` for some training examples, from the options as the user gave them."""

    examples: Examples
    held_out: Examples | None
    footprint: Footprint
    batch_size: Any
    fanout: Any
    memory_limit: Any
    can_precompute: bool
    all_nodes: bool
    """Whether a full batch would hold every node, and not just the receptive field."""
    needs_full_batch: bool

    def __post_init__(self) -> None:
        self.graph, self.hops = self.examples.graph, self.footprint.cost.hops
        self.can_precompute &= self.fanout == "auto"
        self.limit = parse_size(self.memory_limit or _FULL_BATCH_LIMIT)
        self.n_edges = self.graph.incoming.nnz

    def plan(self) -> Plan:
        size = self.batch_size
        if size is None or (size == "auto" and self._full_batch_suits()):
            return self._plan(None, None)
        whole_graphs = self.examples.pools
        fanout = None if whole_graphs else self._fanout()
        if size != "auto":
            return self._plan(size, fanout)
        size = _GRAPHS_PER_BATCH if whole_graphs else _NODES_PER_BATCH
        while size > _SMALLEST_BATCH and not self._fits(size, fanout):
            size //= 2
        return self._plan(size, fanout)

    def _full_batch_suits(self) -> bool:
        if self.needs_full_batch:
            return True
        if self.examples.pools or self.fanout not in ("auto", None):
            return False
        # With a weight for each id, or hops too many to sample, batches are only a last resort.
        is_cheap = self.footprint.widths.features < self.graph.n_nodes / 10
        is_cheap &= self.can_precompute or self.hops <= _MOST_SAMPLED_HOPS + 1
        is_large = len(self.examples) >= _MANY_LABELS and self.n_edges >= _MANY_EDGES
        return self._fits(None, None) and not (is_large and is_cheap)

    def _fanout(self) -> list[int] | None:
        """Neighbours for each hop; None if terms computed beforehand take sampling's place."""
        given = self.fanout
        if given == "auto":
            if self.can_precompute and self.hops > _MOST_SAMPLED_HOPS:
                return None
            even = int(_NEIGHBOURS_PER_TARGET ** (1 / max(1, self.hops)) + 1e-9)
            given = min(_MOST_FANOUT, max(2, even))
        counts = [given] * self.hops if np.ndim(given) == 0 else list(given)
        if len(counts) != self.hops:
            raise ValueError(
                f"fanout has {len(counts)} entries, but this network reaches {self.hops} hops. "
                "Give one for each hop, or one number for all."
            )
        return [self.graph.n_nodes if count in (None, -1) else int(count) for count in counts]

    def _plan(self, size: int | None, fanout: list[int] | None) -> Plan:
        is_sampled = size is not None and not self.examples.pools
        return Plan(size, fanout, is_sampled and fanout is None, int(self._needed(size, fanout)))

    def _fits(self, size: int | None, fanout: list[int] | None) -> bool:
        rows = max(self._block(size, fanout)[0], self._validation_block(size)[0])
        return self._needed(size, fanout) <= self.limit and rows <= most_rows_copied(self.graph)

    def _needed(self, size: int | None, fanout: list[int] | None) -> float:
        footprint, whole = self.footprint, (self.graph.n_nodes, self.n_edges)
        step = footprint.training(*self._block(size, fanout), narrowing=fanout is not None)
        step += footprint.prediction(*self._validation_block(size))
        if size is not None and not self.examples.pools:
            step = max(step, footprint.layer_by_layer(*whole))
            if fanout is None:
                step += 4 * len(self.examples) * (self.hops + 1) * footprint.widths.features
        return footprint.messages(*whole) + step

    def _block(self, size: int | None, fanout: list[int] | None) -> tuple[float, float]:
        """About how many nodes and edges one step takes."""
        n_nodes, count = self.graph.n_nodes, min(size or math.inf, len(self.examples))
        if self.examples.pools:
            (sizes,) = np.diff(self.examples.node_ranges, axis=0)
            nodes = min(sizes.sum(), count * sizes.mean() + sizes.max())
            return nodes, nodes * self.n_edges / n_nodes
        if size is None and self.all_nodes:
            return n_nodes, self.n_edges
        if size is not None and fanout is None:
            return count * (self.hops + 1), 0
        return self._own_degrees.field_size(count, fanout or [n_nodes] * self.hops)

    def _validation_block(self, size: int | None) -> tuple[float, float]:
        """Only full-batch training must validate in one piece."""
        if size is not None or self.held_out is None or self.held_out.pools:
            return 0, 0
        return _Degrees.of(self.held_out).field_size(len(self.held_out), [math.inf] * self.hops)

    @cached_property
    def _own_degrees(self) -> "_Degrees":
        return _Degrees.of(self.examples)


class _Degrees(NamedTuple):
    """The mean degree of some nodes, and of a node that is reached along an edge."""

    graph: Graph
    own: float
    theirs: float

    @classmethod
    def of(cls, nodes: Any) -> "_Degrees":
        degrees = np.diff(nodes.graph.incoming.indptr).astype(np.float64)
        # A neighbour's degree is above the mean, since hubs are the likelier to be reached.
        theirs = degrees @ degrees / max(1, degrees.sum())
        return cls(nodes.graph, degrees[nodes.positions].mean(), theirs)

    def field_size(self, count: float, fanout: Sequence[float]) -> tuple[float, float]:
        """About how many nodes and edges `count` of these nodes reach."""
        ring, edges = count, 0.0
        for hop, most in enumerate(fanout):
            ring = min(ring, self.graph.n_nodes) * min(most, self.theirs if hop else self.own)
            edges += ring
        return min(self.graph.n_nodes, count + edges), min(self.graph.incoming.nnz, edges)
