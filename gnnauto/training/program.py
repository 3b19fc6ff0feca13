"""A network's traced functions, which take the weights as arguments.

Holding no state, one `Program` serves every fit and prediction of its architecture, from any
thread. Learning rates, penalties and dropout rates are arguments too, so trials share it.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from gnnauto import ops
from gnnauto.graph.cache import remember
from gnnauto.ops import Sparse, Tensor
from gnnauto.ops.dispatch import preferred
from gnnauto.training import objectives
from gnnauto.training.network import Network, Rates

PENALISED = ("kernel", "attention", "edge_kernel")
_BETAS, _EPSILON = (0.9, 0.999), 1e-8
_SEED_MULTIPLIER, _SEED_INCREMENT = 1664525, 1013904223  # a full-period generator on 32 bits


class Batch(NamedTuple):
    """A block and its nodes' encoded features, as tensors."""

    features: Tensor | Sparse
    edges: Sparse  # empty if the features are the first layer's terms, computed beforehand
    reach: Tensor


class Labelled(NamedTuple):
    batch: Batch
    targets: Tensor


class Batches(NamedTuple):
    """Labelled batches, whose losses average to that of all the examples."""

    draw: Callable[[], Iterable[Labelled]]
    size: int


class Weights(NamedTuple):
    """All of a network's weights as two flat vectors, so that one Adam step updates them."""

    trained: Tensor
    tracked: Tensor  # batch norm's moving averages


class State(NamedTuple):
    """What one training step hands to the next."""

    weights: Weights
    mean: Tensor
    square: Tensor
    memory: Tensor
    steps: Tensor
    seeds: Tensor  # one for each use of dropout


class Settings(NamedTuple):
    """The numbers that steer training without changing the architecture."""

    rates: Tensor  # as in `Rates`
    learning_rates: Tensor  # one for each trained variable
    decays: Tensor
    consistency: Tensor


def _split(flat: Tensor, variables: list[Any]) -> list[tuple[Any, Tensor]]:
    parts = tf.split(flat, [math.prod(v.shape) for v in variables]) if variables else []
    return [(v, tf.reshape(part, v.shape)) for v, part in zip(variables, parts, strict=True)]


class Program:
    def __init__(self, network: Network, task_kind: str) -> None:
        self.network, self._loss = network, objectives.LOSSES[task_kind]
        self._trained, self._tracked = network.trainable_weights, network.non_trainable_weights
        self.names = [variable.name for variable in self._trained]
        self._compiled: dict[Hashable, Callable[..., Any]] = {}

    def initial_weights(
        self, random: np.random.Generator, output_bias: np.ndarray | float, typical_size: float
    ) -> list[np.ndarray]:
        """Glorot-uniform kernels, in the order of ``network.get_weights()``."""
        arrays = self.network.get_weights()
        last_bias = max(at for at, each in enumerate(self.network.weights) if each.name == "bias")
        arrays[last_bias] += np.float32(output_bias)
        for position, variable in enumerate(self.network.weights):
            if variable.name in PENALISED:
                limit = math.sqrt(6 / sum(variable.shape[-2:]))
                arrays[position] = (2 * random.random(variable.shape, np.float32) - 1) * limit
            elif variable.name == "typical_size":
                arrays[position] = np.array(typical_size, np.float32)
        return arrays

    def pack(self, arrays: list[np.ndarray]) -> Weights:
        flat: dict[bool, list[np.ndarray]] = {
            key: [np.zeros(0, np.float32)] for key in (True, False)
        }
        for variable, array in zip(self.network.weights, arrays, strict=True):
            if array.shape != tuple(variable.shape):
                raise ValueError(f"Expected weights of shape {variable.shape}, got {array.shape}.")
            flat[variable.trainable].append(array.ravel())
        return Weights(*(tf.constant(np.concatenate(part), tf.float32) for part in flat.values()))

    def unpack(self, weights: Weights) -> list[np.ndarray]:
        pairs = _split(weights.trained, self._trained) + _split(weights.tracked, self._tracked)
        arrays = {id(variable): np.asarray(value.numpy()) for variable, value in pairs}
        return [arrays[id(variable)] for variable in self.network.weights]

    def _bind(self, weights: Weights) -> keras.StatelessScope:
        pairs = _split(weights.trained, self._trained) + _split(weights.tracked, self._tracked)
        return keras.StatelessScope(pairs, initialize_variables=False)

    def _run(self, function: Callable[..., Any], options: tuple[Any, ...], *arguments: Any) -> Any:
        flat = tf.nest.flatten(arguments)
        # Features come in three forms, which only the tensors' types tell apart.
        key = function.__name__, options, tuple([tensor.dtype for tensor in flat])
        if key not in self._compiled:
            self._compiled[key] = ops.compile_function(
                lambda *traced: function(*traced, *options), *arguments
            )
        return self._compiled[key](flat)

    def outputs(self, weights: Weights, batch: Batch, embed: bool = False) -> Tensor:
        """The logits, or the embeddings, of the batch's targets."""
        return self._run(self._outputs, (embed,), weights, batch)

    def _outputs(self, weights: Weights, batch: Batch, embed: bool) -> Tensor:
        with self._bind(weights):
            return self.network.forward(*batch, embed=embed)

    def evaluate(self, weights: Weights, validation: Labelled) -> tuple[Tensor, Tensor]:
        """The logits and their loss, without the penalty."""
        return self._run(self._evaluate, (), weights, validation)

    def _evaluate(self, weights: Weights, validation: Labelled) -> tuple[Tensor, Tensor]:
        logits = self._outputs(weights, validation.batch, embed=False)
        return logits, self._loss(logits, validation.targets)

    def epoch(
        self, state: State, settings: Settings, training: Labelled, validation: Labelled | None
    ) -> tuple[State, Tensor, tuple[Tensor, ...]]:
        """One Adam step: the new state, the loss before it and what `evaluate` gives after it."""
        consistent = state.memory.shape[0] > 0
        held_out = [] if validation is None else [validation]
        return self._run(self._epoch, (consistent,), state, settings, training, held_out)

    def _epoch(
        self,
        state: State,
        settings: Settings,
        training: Labelled,
        held_out: list[Labelled],
        consistent: bool,
    ) -> tuple[State, Tensor, tuple[Tensor, ...]]:
        state, loss = self._step(state, *training, settings, consistent)
        return state, loss, self._evaluate(state.weights, *held_out) if held_out else ()

    def _step(
        self,
        state: State,
        batch: Batch,
        targets: Tensor,
        settings: Settings,
        consistent: bool,
    ) -> tuple[State, Tensor]:
        (trained, tracked), mean, square, memory, steps, seeds = state
        rates = Rates(*tf.unstack(settings.rates, 3))
        each_seed = iter(tf.unstack(seeds, self.network.n_seeds))
        with tf.GradientTape() as tape:
            tape.watch(trained)
            with self._bind(state.weights) as scope:
                logits = self.network.forward(*batch, rates, each_seed)
            loss = self._loss(logits, targets)
            if consistent:
                distance, memory = objectives.consistency(logits, memory)
                loss += settings.consistency * distance
        if self._tracked:
            moved = [tf.reshape(scope.get_current_value(v), [-1]) for v in self._tracked]
            tracked = tf.concat(moved, 0)
        steps += 1
        correction = tf.sqrt(1 - _BETAS[1] ** steps) / (1 - _BETAS[0] ** steps)
        sizes = tf.constant([math.prod(variable.shape) for variable in self._trained])
        groups = sizes, settings.learning_rates * correction, settings.decays
        trained, mean, square, penalty = ops.adam(
            [trained, mean, square], tape.gradient(loss, trained), groups, _BETAS, _EPSILON
        )
        seeds = seeds * _SEED_MULTIPLIER + _SEED_INCREMENT
        return State(Weights(trained, tracked), mean, square, memory, steps, seeds), loss + penalty


@remember(lambda architecture, kind, build: (architecture, kind, preferred()), entries=16)
def program_for(architecture: tuple[Any, ...], kind: str, build: Callable[[], Network]) -> Program:
    """The shared program of the networks that `architecture` identifies."""
    if keras.backend.backend() != "tensorflow":
        raise RuntimeError(
            f"The estimators need Keras's tensorflow backend, not {keras.backend.backend()}. Set "
            "the environment variable KERAS_BACKEND=tensorflow before Keras is imported."
        )
    return Program(build(), kind)
