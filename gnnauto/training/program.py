"""A network's traced functions, which take the weights as arguments.

Holding no state, one `Program` serves every fit of its architecture, from any
thread. Learning rates, penalties and dropout rates are arguments too, so trials share it.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from gnnauto import ops
from gnnauto.families.base import Rates
from gnnauto.graph.cache import remember
from gnnauto.network.architecture import Architecture, Batch, Training
from gnnauto.ops import Tensor
from gnnauto.ops.dispatch import for_training
from gnnauto.ops.tracing import compile_function
from gnnauto.training import objectives

_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_SEED_MULTIPLIER, _SEED_INCREMENT = 1664525, 1013904223  # a full-period generator on 32 bits


class LabelledBatch(NamedTuple):
    batch: Batch
    targets: Tensor


class Batches(NamedTuple):
    """Labelled batches, whose losses average to that of all the examples."""

    draw: Callable[[], Iterable[LabelledBatch]]
    size: int


class FlatWeights(NamedTuple):
    """All of a network's weights as two flat vectors, so that one Adam step updates them."""

    trained: Tensor
    tracked: Tensor  # batch norm's moving averages


class State(NamedTuple):
    """What one training step hands to the next."""

    weights: FlatWeights
    mean: Tensor
    square: Tensor
    memory: Tensor
    steps: Tensor
    seeds: Tensor  # one for each use of dropout


class Hyperparameters(NamedTuple):
    """The numbers that steer training without changing the architecture."""

    rates: Tensor  # as in `Rates`
    learning_rates: Tensor  # one for each trained variable
    decays: Tensor
    consistency: Tensor


class Program:
    def __init__(self, architecture: Architecture, task_kind: str) -> None:
        self.architecture, self._loss = architecture, objectives.LOSSES[task_kind]
        declared = architecture.weights.items()
        self.trained = {name: each for name, each in declared if each.learning_rate is not None}
        self._tracked = {name: each for name, each in declared if name not in self.trained}
        self._compiled: dict[Hashable, Callable[..., Any]] = {}

    def pack(self, arrays: Mapping[str, np.ndarray]) -> FlatWeights:
        arrays, none = self.architecture.checked(arrays), np.zeros(0, np.float32)
        return FlatWeights(
            *(
                tf.constant(np.concatenate([none, *(arrays[name].ravel() for name in names)]))
                for names in (self.trained, self._tracked)
            )
        )

    def unpack(self, weights: FlatWeights) -> dict[str, np.ndarray]:
        named = self._by_name(weights)
        return {name: np.asarray(named[name].numpy()) for name in self.architecture.weights}

    def _by_name(self, weights: FlatWeights) -> dict[str, Tensor]:
        named: dict[str, Tensor] = {}
        for flat, declared in zip(weights, (self.trained, self._tracked), strict=True):
            shapes = [weight.shape for weight in declared.values()]
            parts = tf.split(flat, list(map(math.prod, shapes))) if shapes else []
            named |= dict(zip(declared, map(tf.reshape, parts, shapes), strict=True))
        return named

    def _run(self, function: Callable[..., Any], options: tuple[Any, ...], *arguments: Any) -> Any:
        flat = tf.nest.flatten(arguments)
        # Features come in three forms, which only the tensors' types tell apart.
        key = function.__name__, options, tuple([tensor.dtype for tensor in flat])
        if key not in self._compiled:
            self._compiled[key] = compile_function(
                lambda *traced: function(*traced, *options), *arguments
            )
        return self._compiled[key](flat)

    def evaluate(self, weights: FlatWeights, validation: LabelledBatch) -> tuple[Tensor, Tensor]:
        """The logits and their loss, without the penalty."""
        return self._run(self._evaluate, (), weights, validation)

    def _evaluate(self, weights: FlatWeights, validation: LabelledBatch) -> tuple[Tensor, Tensor]:
        logits = self.architecture.forward(self._by_name(weights), validation.batch)
        return logits, self._loss(logits, validation.targets)

    def epoch(
        self,
        state: State,
        hyperparameters: Hyperparameters,
        training: LabelledBatch,
        validation: LabelledBatch | None,
    ) -> tuple[State, Tensor, tuple[Tensor, ...]]:
        """One Adam step: the new state, the loss before it and what `evaluate` gives after it."""
        consistent = state.memory.shape[0] > 0
        held_out = [] if validation is None else [validation]
        return self._run(self._epoch, (consistent,), state, hyperparameters, training, held_out)

    def _epoch(
        self,
        state: State,
        hyperparameters: Hyperparameters,
        training: LabelledBatch,
        held_out: list[LabelledBatch],
        consistent: bool,
    ) -> tuple[State, Tensor, tuple[Tensor, ...]]:
        state, loss = self._step(state, *training, hyperparameters, consistent)
        return state, loss, self._evaluate(state.weights, *held_out) if held_out else ()

    def _step(
        self,
        state: State,
        batch: Batch,
        targets: Tensor,
        hyperparameters: Hyperparameters,
        consistent: bool,
    ) -> tuple[State, Tensor]:
        (trained, tracked), mean, square, memory, steps, seeds = state
        each_seed = iter(tf.unstack(seeds, self.architecture.n_seeds))
        step = Training(Rates(*tf.unstack(hyperparameters.rates, 3)), each_seed, {})
        with tf.GradientTape() as tape:
            tape.watch(trained)
            named = self._by_name(state.weights)
            logits = self.architecture.forward(named, batch, step)
            loss = self._loss(logits, targets)
            if consistent:
                distance, memory = objectives.consistency(logits, memory)
                loss += hyperparameters.consistency * distance
        if step.updates:
            named |= step.updates
            tracked = tf.concat([tf.reshape(named[name], [-1]) for name in self._tracked], 0)
        steps += 1
        correction = tf.sqrt(1 - _BETAS[1] ** steps) / (1 - _BETAS[0] ** steps)
        sizes = tf.constant([math.prod(weight.shape) for weight in self.trained.values()])
        groups = sizes, hyperparameters.learning_rates * correction, hyperparameters.decays
        trained, mean, square, penalty = ops.adam(
            [trained, mean, square], tape.gradient(loss, trained), groups, _BETAS, _EPSILON
        )
        seeds = seeds * _SEED_MULTIPLIER + _SEED_INCREMENT
        return State(
            FlatWeights(trained, tracked), mean, square, memory, steps, seeds
        ), loss + penalty


@remember(lambda architecture, kind: (architecture, kind, for_training()), entries=8)
def program_for(architecture: Architecture, kind: str) -> Program:
    """The program that all networks of this architecture share, for a kind of task."""
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"The estimators need Keras's tensorflow backend, not {keras.backend.backend()}. Set "
            "the environment variable KERAS_BACKEND=tensorflow before Keras is imported."
        )
    return Program(architecture, kind)
