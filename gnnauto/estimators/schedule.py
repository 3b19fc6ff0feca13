"""Chooses between full-batch and mini-batch training, and how long to train.

Only the sizes of the data and the parameters decide, so a seed gives one result everywhere.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gnnauto.estimators.memory import Footprint, format_size, memory_size, parse_size
from gnnauto.graph import Graph, Graphs, Nodes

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


def most_nodes_at_once(config: dict[str, Any], footprint: Footprint, graph: Graph) -> float:
    """The size of the largest block that prediction takes in one piece."""
    room = min(_PREDICTION_LIMIT, parse_size(config["memory_limit"] or math.inf))
    per_node = footprint.prediction(1, graph.incoming.nnz / graph.n_nodes)
    return min(room / per_node, most_rows_copied(graph))


def spare_memory(config: dict[str, Any]) -> float:
    """The bytes that ``memory_limit`` leaves for copies that only save time."""
    return parse_size(config["memory_limit"] or math.inf) - config["memory_needed"]


class Planner:
    """Settles ``batch_size``, ``fanout`` and ``precomputed`` for some training examples."""

    def __init__(
        self,
        options: dict[str, Any],
        config: dict[str, Any],
        footprint: Footprint,
        examples: Nodes | Graphs,
        held_out: Nodes | Graphs | None,
        can_precompute: bool,
    ) -> None:
        self.options, self.config, self.footprint = options, config, footprint
        self.examples, self.graph = examples, examples.graph
        self.held_out = held_out if isinstance(held_out, Nodes) else None
        self.can_precompute = can_precompute and options["fanout"] == "auto"
        self.hops = footprint.shape.hops
        self.limit = parse_size(options["memory_limit"] or _FULL_BATCH_LIMIT)
        self.n_edges = 2 * self.graph.n_edges

    def plan(self) -> dict[str, Any]:
        """The three settings, and the "memory_needed" under them."""
        size = self.options["batch_size"]
        if size is None or (size == "auto" and self._full_batch_suits()):
            return self._plan(None, None)
        whole_graphs = isinstance(self.examples, Graphs)
        fanout = None if whole_graphs else self._fanout()
        if size != "auto":
            return self._plan(size, fanout)
        size = _GRAPHS_PER_BATCH if whole_graphs else _NODES_PER_BATCH
        while size > _SMALLEST_BATCH and not self._fits(size, fanout):
            size //= 2
        return self._plan(size, fanout)

    def _full_batch_suits(self) -> bool:
        if self.options["consistency"] not in ("auto", 0):
            return True
        if isinstance(self.examples, Graphs) or self.options["fanout"] not in ("auto", None):
            return False
        # With a weight for each id, or hops too many to sample, batches are only a last resort.
        is_cheap = self.footprint.n_features < self.graph.n_nodes / 10
        is_cheap &= self.can_precompute or self.hops <= _MOST_SAMPLED_HOPS + 1
        is_large = len(self.examples) >= _MANY_LABELS and self.n_edges >= _MANY_EDGES
        return self._fits(None, None) and not (is_large and is_cheap)

    def _fanout(self) -> list[int] | None:
        """Neighbours for each hop; None if terms computed beforehand take sampling's place."""
        given = self.options["fanout"]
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

    def _plan(self, size: int | None, fanout: list[int] | None) -> dict[str, Any]:
        is_sampled = size is not None and isinstance(self.examples, Nodes)
        return {
            "batch_size": size,
            "fanout": fanout,
            "precomputed": is_sampled and fanout is None,
            "memory_needed": int(self._needed(size, fanout)),
        }

    def _fits(self, size: int | None, fanout: list[int] | None) -> bool:
        rows = max(self._block(size, fanout)[0], self._validation_block(size)[0])
        return self._needed(size, fanout) <= self.limit and rows <= most_rows_copied(self.graph)

    def _needed(self, size: int | None, fanout: list[int] | None) -> float:
        footprint, whole = self.footprint, (self.graph.n_nodes, self.n_edges)
        step = footprint.training(*self._block(size, fanout), narrowing=fanout is not None)
        step += footprint.prediction(*self._validation_block(size))
        if size is not None and isinstance(self.examples, Nodes):
            step = max(step, footprint.layer_by_layer(*whole))
            if fanout is None:
                step += 4 * len(self.examples) * (self.hops + 1) * footprint.n_features
        return footprint.messages(*whole) + step

    def _block(self, size: int | None, fanout: list[int] | None) -> tuple[float, float]:
        """About how many nodes and edges one step takes."""
        n_nodes, count = self.graph.n_nodes, min(size or math.inf, len(self.examples))
        if self.graph.offsets is not None:
            sizes = np.diff(self.graph.offsets)[self.examples.positions]
            nodes = min(sizes.sum(), count * sizes.mean() + sizes.max())
            return nodes, nodes * self.n_edges / n_nodes
        if size is None and (self.config["norm"] == "batch" or self.config["consistency"]):
            return n_nodes, self.n_edges
        if size is not None and fanout is None:
            return count * (self.hops + 1), 0
        return _field_size(self.examples, count, fanout or [n_nodes] * self.hops)

    def _validation_block(self, size: int | None) -> tuple[float, float]:
        """Only full-batch training must validate in one piece."""
        if size is not None or self.held_out is None:
            return 0, 0
        return _field_size(self.held_out, len(self.held_out), [math.inf] * self.hops)


def _field_size(nodes: Any, count: float, fanout: Sequence[float]) -> tuple[float, float]:
    """About how many nodes and edges `count` of these nodes reach."""
    graph = nodes.graph
    degrees = np.diff(graph.incoming.indptr) * (1.0 + graph.directed)
    # A neighbour's degree is above the mean, since hubs are the likelier to be reached.
    own, theirs = degrees[nodes.positions].mean(), degrees @ degrees / max(1, degrees.sum())
    ring, edges = count, 0.0
    for hop, most in enumerate(fanout):
        ring = min(ring, graph.n_nodes) * min(most, theirs if hop else own)
        edges += ring
    return min(graph.n_nodes, count + edges), min(2 * graph.n_edges, edges)


def check_fits(config: dict[str, Any]) -> None:
    """Refuse a job that needs more than ``memory_limit``, or than the machine has."""
    needed, given = config["memory_needed"], config["memory_limit"]
    limit = min(memory_size(), parse_size(given or math.inf))
    if needed <= limit:
        return
    cures = ["lower hidden_size", "use a smaller graph"]
    if config["batch_size"] is None:
        cures.insert(0, 'train in batches (batch_size="auto", without consistency)')
    else:
        cures.insert(0, "lower batch_size or fanout")
    bound = f"this machine has {format_size(limit)}"
    if limit < memory_size():
        bound = f"memory_limit is {format_size(limit)}"
        cures.append('raise memory_limit (bytes, or text such as "8GB")')
    raise MemoryError(
        f"Training needs about {format_size(needed)} besides the graph, but {bound}. To make it "
        f"fit, {', '.join(cures[:-1])} or {cures[-1]}."
    )


def settle_epochs(config: dict[str, Any], n_examples: int, has_validation: bool) -> None:
    """Settle ``patience`` and ``max_epochs``. An epoch of many steps counts for more."""
    steps = math.ceil(n_examples / (config["batch_size"] or n_examples))

    def epochs(full_batch: int, in_steps: int, fewest: int) -> int:
        return min(full_batch, max(fewest, math.ceil(in_steps / steps)))

    if config["patience"] == "auto":
        config["patience"] = epochs(_PATIENCE, _PATIENT_STEPS, 3)
    if config["max_epochs"] == "auto" and has_validation and config["patience"] is not None:
        config["max_epochs"] = epochs(_EPOCHS_WITH_VALIDATION, _STEPS_WITH_VALIDATION, 10)
    elif config["max_epochs"] == "auto":
        config["max_epochs"] = epochs(_EPOCHS_WITHOUT, _STEPS_WITHOUT, 5)
        if config["readout"] is not None:  # a few graphs are soon learned by heart
            config["max_epochs"] = epochs(
                config["max_epochs"], _STEPS_FOR_GRAPHS, _EPOCHS_FOR_GRAPHS
            )
