"""Labelled examples as the loop takes them: one batch, or mini-batches drawn for each epoch."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.network.architecture import Batch
from gnnauto.network.feeder import Feeder
from gnnauto.network.layerwise import precompute_terms
from gnnauto.network.planning import Plan
from gnnauto.ops.tracing import as_tensors
from gnnauto.training.loop import Feed
from gnnauto.training.program import Batches, LabelledBatch

_MakeBatch = Callable[[np.ndarray, np.random.Generator], Batch]  # of some rows of the targets


class Targets(NamedTuple):
    feeder: Feeder
    positions: np.ndarray
    """Distinct, sorted nodes or members of the feeder's graph."""
    table: np.ndarray
    """What the loss takes for each."""


def feeds(
    training: Targets,
    validation: Targets | None,
    plan: Plan,
    *,
    all_nodes: bool,
    most_nodes: float,
    random: np.random.Generator,
) -> tuple[Feed, Feed | None]:
    """The training and validation data. In batches, no exact block passes `most_nodes`.

    With `all_nodes`, a full batch holds every node, and not just the receptive field.
    """
    size, fanout = plan.batch_size, plan.fanout
    if size is None:
        return _full_batch(training, all_nodes), validation and _exact(validation, most_nodes)
    if plan.precomputed:
        make, make_held_out = _precomputed(training, validation)
    elif fanout is not None:
        make, make_held_out = _sampled(training, fanout, True), None
        if validation is not None and not _exact_is_cheap(training, validation, fanout, most_nodes):
            make_held_out = _sampled(validation, fanout, False)
    else:
        make, make_held_out = _members(training), None

    batches = _mini_batches(training, make, size, random)
    if validation is None or make_held_out is None:
        return batches, validation and _exact(validation, most_nodes)
    return batches, _mini_batches(validation, make_held_out, size, None)


def _labelled(batch: Batch, table: np.ndarray, n_batches: int = 1) -> LabelledBatch:
    return LabelledBatch(batch, tf.constant(table * np.float32(n_batches)))


@remember(
    lambda feeder, targets, trainable: (*feeder.key, content_key(targets), trainable), entries=24
)
def _exact_tensors(feeder: Feeder, targets: np.ndarray, trainable: bool) -> Batch:
    return as_tensors(feeder.batch(feeder.block(targets), trainable))


def _full_batch(targets: Targets, all_nodes: bool) -> LabelledBatch:
    feeder, positions, table = targets
    if all_nodes and feeder.graph.offsets is None:
        table = np.zeros((feeder.graph.n_nodes, table.shape[1]), np.float32)
        table[positions], positions = targets.table, np.arange(len(table))
    return _labelled(_exact_tensors(feeder, positions, True), table)


def _exact(targets: Targets, most_nodes: float) -> Feed:
    feeder, positions, table = targets
    groups = feeder.groups(positions, most_nodes)
    if len(groups) == 1:
        return _labelled(_exact_tensors(feeder, positions, False), table)

    def draw() -> Iterator[LabelledBatch]:
        for group in groups:
            batch = as_tensors(feeder.batch(feeder.block(group), one_of_many=True))
            yield _labelled(batch, table[np.searchsorted(positions, group)], len(groups))

    return Batches(draw, len(groups))


def _exact_is_cheap(
    training: Targets, validation: Targets, fanout: list[int], most_nodes: float
) -> bool:
    """Whether exact validation fits, and costs less than an epoch of sampled training."""
    feeder = validation.feeder
    sampled_nodes = len(training.positions) * math.prod(min(1 + count, 100) for count in fanout)
    degree = max(1, feeder.matrix.nnz / feeder.graph.n_nodes)
    return not feeder.reaches_more(
        validation.positions, min(most_nodes, 8 * sampled_nodes / degree)
    )


def _mini_batches(
    targets: Targets, make: _MakeBatch, size: int, random: np.random.Generator | None
) -> Batches:
    """Shuffled anew for each epoch or, with no `random`, the same each time and in order."""
    n_targets = len(targets.positions)
    count = math.ceil(n_targets / size)

    def draw() -> Iterator[LabelledBatch]:
        order = np.arange(n_targets) if random is None else random.permutation(n_targets)
        drawing = random or np.random.default_rng(0)
        for rows in np.array_split(order, count):
            yield _labelled(as_tensors(make(rows, drawing)), targets.table[rows], count)

    return Batches(draw, count)


def _members(targets: Targets) -> _MakeBatch:
    feeder, members, _ = targets
    return lambda rows, random: feeder.batch(feeder.block(members[rows]), True, one_of_many=True)


def _sampled(targets: Targets, fanout: list[int], trainable: bool) -> _MakeBatch:
    from gnnauto.graph.sampling import Sampler

    feeder, nodes, _ = targets
    sampler = Sampler(feeder.layer.operator, feeder.matrix, fanout)
    return lambda rows, random: feeder.batch(sampler.block(nodes[rows], random), trainable, True)


def _precomputed(training: Targets, validation: Targets | None) -> list[Any]:
    def terms_of(feeder: Feeder, nodes: np.ndarray) -> np.ndarray:
        return precompute_terms(feeder.layer, *feeder.whole(), nodes)

    def maker(terms: np.ndarray) -> _MakeBatch:
        def make(rows: np.ndarray, random: np.random.Generator) -> Batch:
            reach = np.full(training.feeder.hops + 1, len(rows), np.int32)
            return Batch(terms[rows], {}, reach)

        return make

    if validation is None:
        return [maker(terms_of(*training[:2])), None]
    if validation.feeder.key != training.feeder.key:
        return [maker(terms_of(*targets[:2])) for targets in (training, validation)]
    both = terms_of(training.feeder, np.concatenate([training.positions, validation.positions]))
    return [maker(part) for part in np.split(both, [len(training.positions)])]
