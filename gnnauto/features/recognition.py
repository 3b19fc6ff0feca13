"""Which nodes of a later graph are those of a training graph.

An id alone does not tell: row numbers come back in every graph. So each node gives evidence, as a
log likelihood ratio: its features are the same, alike or neither, and it still hears sources that
it heard in training. A node is judged by its own evidence and that of nodes with a path to it, so
nothing else in the graph can change the answer.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gnnauto.graph import Graph
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.graph.ids import IdIndex, id_series, whole_number

# Odds of 500 to 1 settle a question.
_CONVINCING = np.log(500)
# Of the same nodes, this share changes its features, and this share of the edges goes.
_CHANGED, _DROPPED = 0.1, 0.2
# Unrelated graphs share more edges than random ones, since both may link nearby numbers.
_LEAST_CHANCE = 0.15
# Features are alike if under this share of training nodes lies between them. Updated records are
# alike this much more often than chance, and fresh readings are not.
_NEAR, _STAYS_NEAR = 0.15, 0.45
_N_WITNESSES, _N_HOPS = 4, 8
# A transformer's arithmetic may move the last bits of a float32.
_TOLERANCE = 1e-5

_first_found: ContextVar[dict[Any, np.ndarray] | None] = ContextVar("first_found", default=None)


class Recognition(NamedTuple):
    """The nodes of a later graph. Each array has an entry for each."""

    # The position in the training graph of the node with the same id, or -1.
    namesakes: np.ndarray
    # The same, but -1 wherever the evidence does not show that it is that node.
    rows: np.ndarray
    # Edges speak against some ids, and for none.
    is_unrelated: bool
    # How many count as new only because their ids could be row numbers.
    n_doubtful: int = 0


class KnownNodes:
    """What it takes to recognise the nodes of a graph later.

    `signatures`, here and in `recognise`, are those of the nodes' encoded features, if any.
    """

    def __init__(self, graph: Graph, signatures: np.ndarray | None = None) -> None:
        self.ids = storable_ids(graph)
        self.numbered = _could_be_row_numbers(graph.ids)
        self.graph_key = graph.ids_key + graph.structure_key
        self.key = content_key(self.graph_key, signatures)
        varies = signatures is not None and np.ptp(signatures) > 0
        self.signatures = signatures if varies else None
        # The same mesh on another day has the same ids and edges.
        self.by_features_alone = bool(self.numbered and varies)
        if not self.by_features_alone:
            self._choose_witnesses(graph)

    def _choose_witnesses(self, graph: Graph) -> None:
        """A few sources of each node, from a random one on, stand for its edges."""
        edges = graph.incoming
        self.degrees = np.diff(edges.indptr)
        offsets = np.random.default_rng(0).integers(np.maximum(self.degrees, 1))
        self.witnesses = np.full((_N_WITNESSES, graph.n_nodes), -1, np.int32)
        for step, witnesses in enumerate(self.witnesses):
            has = np.flatnonzero(self.degrees > step)
            places = edges.indptr[has] + (offsets[has] + step) % self.degrees[has]
            witnesses[has] = edges.indices[places]

    def recognise(self, graph: Graph, signatures: np.ndarray | None = None) -> Recognition:
        if self.signatures is None and graph.ids_key + graph.structure_key == self.graph_key:
            return Recognition(np.arange(graph.n_nodes), np.arange(graph.n_nodes), False)
        return _recognise(self, graph, signatures)


@remember(
    lambda known, graph, signatures: (
        known.key,
        graph.ids_key,
        graph.structure_key,
        content_key(signatures),
    ),
    entries=12,
)
def _recognise(known: KnownNodes, graph: Graph, signatures: np.ndarray | None) -> Recognition:
    namesakes = match_ids(known.ids, graph)
    is_same, is_unrelated = np.zeros(graph.n_nodes, bool), False
    are_alike: Any = True
    n_doubtful = 0
    if known.signatures is not None and signatures is not None:
        evidence = _feature_evidence(known.signatures, signatures, namesakes)
        is_same = (evidence > 0) & (_pooled(graph, evidence) > _CONVINCING)
        if not is_same[namesakes >= 0].all():
            likeness = _pooled(graph, _likeness(known.signatures, signatures, namesakes))
            are_alike = likeness > 0
            is_doubtful = (likeness > 2 * _CONVINCING) & (namesakes >= 0) & ~is_same
            n_doubtful = known.numbered * int(is_doubtful.sum())
    if not known.by_features_alone:
        pooled = _pooled(graph, _edge_evidence(known, graph, namesakes)) * (namesakes >= 0)
        if known.numbered:  # of a node that heard nobody, there is nothing to check
            is_same |= np.where(known.degrees[namesakes] > 0, pooled > 0, pooled >= 0)
        else:
            is_same |= are_alike & (pooled > -_CONVINCING)
        is_unrelated = bool((pooled[~is_same] < 0).any() and not (pooled > 0).any())
    return Recognition(namesakes, np.where(is_same, namesakes, -1), is_unrelated, n_doubtful)


def _feature_evidence(fitted: np.ndarray, found: np.ndarray, namesakes: np.ndarray) -> np.ndarray:
    """Features that agree count for more, the fewer other training nodes have them."""
    slack = _TOLERANCE * (1 + np.abs(found))
    agrees = np.abs(found - fitted[namesakes]) <= slack
    ordered = np.sort(fitted)
    n_alike = np.searchsorted(ordered, found + slack, "right")
    n_alike -= np.searchsorted(ordered, found - slack)
    by_chance = np.maximum((n_alike - 1) / len(fitted), 1e-4)
    if_same = 1 - _CHANGED * (1 - by_chance)
    return (namesakes >= 0) * np.log(np.where(agrees, if_same / by_chance, _CHANGED))


def _likeness(fitted: np.ndarray, found: np.ndarray, namesakes: np.ndarray) -> np.ndarray:
    """Whether each node's features are near its namesake's, by rank among the training nodes."""
    ordered = np.sort(fitted)

    def rank(values: np.ndarray) -> np.ndarray:
        slack = _TOLERANCE * (1 + np.abs(values))
        ends = np.searchsorted(ordered, values - slack), np.searchsorted(ordered, values + slack)
        return (ends[0] + ends[1]) / (2 * len(ordered))

    now, ranks = rank(found), rank(ordered)
    n_near = np.searchsorted(ranks, now + _NEAR, "right") - np.searchsorted(ranks, now - _NEAR)
    by_chance = np.maximum(n_near, 1) / len(ordered)
    is_near = np.abs(now - rank(fitted)[namesakes]) <= _NEAR
    odds = np.where(is_near, 1 + _STAYS_NEAR * (1 - by_chance) / by_chance, 1 - _STAYS_NEAR)
    return (namesakes >= 0) * np.log(odds)


def _edge_evidence(known: KnownNodes, graph: Graph, namesakes: np.ndarray) -> np.ndarray:
    """How many of its witnesses each node hears, given how many known ids it hears now."""
    edges, before = graph.incoming, known.degrees[namesakes]
    sources = namesakes.astype(np.int32)[edges.indices]
    targets = np.repeat(np.arange(graph.n_nodes, dtype=np.int32), np.diff(edges.indptr))
    targets, sources = targets[sources >= 0], sources[sources >= 0]
    now = np.bincount(targets, minlength=graph.n_nodes)
    n_kept = np.zeros(graph.n_nodes)
    for witnesses in known.witnesses:
        n_kept[targets[sources == witnesses[namesakes][targets]]] += 1
    n_lost = np.minimum(before, len(known.witnesses)) - n_kept
    if_same = (1 - _DROPPED) * np.minimum(1, now / np.maximum(before, 1))
    luck = np.clip(np.maximum(now, before) / len(known.degrees), _LEAST_CHANCE, 0.99)
    evidence = n_lost * np.log((1 - if_same) / (1 - if_same * luck)) - n_kept * np.log(luck)
    return evidence * (namesakes >= 0)


def _pooled(graph: Graph, evidence: np.ndarray) -> np.ndarray:
    """Add up the evidence of nodes that all reach each other, and the mean of that upstream."""
    edges = graph.incoming
    components = connected_components(edges, connection="strong")[1]
    pooled = own = np.bincount(components, evidence)[components]
    if graph.directed:
        crosses = components[edges.indices] != np.repeat(components, np.diff(edges.indptr))
        upstream = sp.csr_array((crosses.astype(float), edges.indices, edges.indptr), edges.shape)
        counts = np.maximum(upstream @ np.ones(graph.n_nodes), 1)
        for _ in range(_N_HOPS):
            pooled = own + upstream @ pooled / counts
    return pooled


def _could_be_row_numbers(ids: np.ndarray) -> bool:
    """Row numbers may start at 1, be written as text, or be those of a subgraph."""
    numbers: Any = ids if ids.dtype != object else [whole_number(each) for each in ids[:1000]]
    return all(each is not None for each in numbers[:1000]) and np.min(numbers) <= 10 * len(ids)


def signatures_of(encoded: Any) -> np.ndarray:
    """Give a number for each row of encoded features, which differs if the rows do."""
    return encoded @ np.random.default_rng(0).normal(size=encoded.shape[1])


def storable_ids(graph: Graph) -> Any:
    """One string is far quicker to store than a million."""
    is_text = graph.ids.dtype == object and all(type(one) is str for one in graph.ids)
    return json.dumps(graph.ids.tolist()) if is_text else graph.ids


def id_index(stored_ids: Any) -> IdIndex:
    return IdIndex(json.loads(stored_ids) if isinstance(stored_ids, str) else stored_ids)


def match_ids(stored_ids: Any, graph: Graph) -> np.ndarray:
    """Give the position of each node's id among the stored ones, or -1."""
    fitted = id_index(stored_ids)
    found = fitted.find(id_series(graph.ids, "node ids"))
    # Where "7" and a new "007" both match 7, only the one written alike keeps it.
    known = np.flatnonzero(found >= 0)
    contested = known[np.bincount(found[known])[found[known]] > 1]
    written = [ids.astype(str) for ids in (graph.ids[contested], fitted.values[found[contested]])]
    found[contested[written[0] != written[1]]] = -1
    return np.maximum(found, -1)


@contextmanager
def recognising_once() -> Iterator[None]:
    """Meanwhile, ids mean what they did in the first graph that had them, whatever is shuffled."""
    token = _first_found.set({})
    try:
        yield
    finally:
        _first_found.reset(token)


def first_found(known: KnownNodes, graph: Graph, recognise: Callable[[], np.ndarray]) -> np.ndarray:
    """Give `recognise()`, or its first answer for these ids: see `recognising_once`."""
    found, key = _first_found.get(), (known.key, graph.ids_key)
    if found is None:
        return recognise()
    if key not in found:
        found[key] = recognise()
    return found[key]
