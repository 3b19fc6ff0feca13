"""Integrated gradients (Sundararajan et al. 2017) of one output of a network."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember
from gnnauto.network.architecture import Architecture, Batch
from gnnauto.ops.tracing import as_tensors, compile_function, running

_FIRST_STEPS = 8
_SMALLEST_STEP = 2.0**-12
_TOLERANCE = 1e-3  # of one step, as a share of the range that the output covers on the path
_VALUES_PER_CHUNK = 2**20


class Attribution(NamedTuple):
    value: float
    baseline: float
    features: sp.coo_array
    """A share of ``value − baseline`` for each non-zero encoded feature of each node."""
    edge_features: np.ndarray
    """The rest: a share for each encoded feature of each entry of the block's matrix."""


class _Point(NamedTuple):
    """A place on the path from no features to the real ones."""

    at: float
    value: float
    slope: float
    gradients: list[np.ndarray]


class Integrator:
    """A network whose first stage takes its features already multiplied by its kernels.

    That product is linear, so it is made once for the whole path. Each step then costs the same
    for sparse or wide features as for a few dense ones.
    """

    def __init__(
        self, architecture: Architecture, weights: dict[str, np.ndarray], competing: bool
    ) -> None:
        self.architecture, self.competing = architecture, competing
        self.weights = architecture.checked(weights)
        self._compiled: Callable[..., Any] | None = None
        kernels = {
            name: self.weights[name]
            for name, weight in architecture.weights.items()
            if name.startswith("0.") and weight.on_input
        }
        blocks = [part for each in kernels.values() for part in each.reshape(-1, *each.shape[-2:])]
        self.projection = None
        if blocks and len(projection := np.hstack(blocks)) > projection.shape[1]:
            self.projection, start = projection, 0
            for name, kernel in kernels.items():
                width = kernel.size // len(projection)
                picker = np.eye(width, projection.shape[1], start, np.float32)
                picker = picker.reshape(*kernel.shape[:-2], kernel.shape[-1], -1)
                self.weights[name], start = picker.swapaxes(-1, -2), start + width

    @running()
    def attribute(self, features: Any, edges: Any, reach: Any, output: int) -> Attribution:
        """Share out one output of the block's only target: a logit, or a class's log-odds.

        `features` are the encoded rows of the block's nodes, and the rest is its `Batch`.
        """
        if self.projection is not None:
            inputs = [features @ self.projection]
        else:
            inputs = [features.toarray() if sp.issparse(features) else features]
        inputs += [edges["features"]] if "features" in edges else []
        arguments = (
            [tf.constant(each) for each in inputs],
            *map(as_tensors, (edges, reach)),
            tf.constant(output),
        )
        if self._compiled is None:
            self._compiled = compile_function(self._at, tf.constant(1.0), *arguments)
        compiled, flat = self._compiled, tf.nest.flatten(arguments)

        def evaluate(at: float) -> _Point:
            value, *gradients = (np.array(each) for each in compiled([tf.constant(at), *flat]))
            slope = sum(np.vdot(*pair) for pair in zip(gradients, inputs, strict=True))
            return _Point(at, float(value), float(slope), gradients)

        baseline, value, means = _integrate(evaluate)
        by_edge = means[1] * inputs[1] if len(inputs) > 1 else np.zeros((0, 0))
        return Attribution(value, baseline, self._by_feature(features, means[0]), by_edge)

    def _at(self, at: Any, inputs: list[Any], edges: Any, reach: Any, output: Any) -> list[Any]:
        inputs = [at * each for each in inputs]
        weights = {name: tf.constant(array) for name, array in self.weights.items()}
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            edges = edges | dict(zip(["features"], inputs[1:], strict=False))
            logits = self.architecture.forward(weights, Batch(inputs[0], edges, reach))[0]
            value = tf.gather(logits, output)
            if self.competing:
                is_rival = tf.range(tf.size(logits)) != output
                value -= tf.reduce_logsumexp(tf.where(is_rival, logits, -np.inf))
        gradients = tape.gradient(value, inputs, unconnected_gradients="zero")
        return [value, *map(tf.convert_to_tensor, gradients)]

    def _by_feature(self, features: Any, gradient: np.ndarray) -> sp.coo_array:
        if self.projection is None:
            return sp.coo_array(features * gradient)
        if not sp.issparse(features):
            return sp.coo_array(features * (gradient @ self.projection.T))
        shares = sp.coo_array(features, copy=True)
        step = max(1, _VALUES_PER_CHUNK // gradient.shape[1])
        for part in (slice(start, start + step) for start in range(0, shares.nnz, step)):
            pairs = gradient[shares.row[part]], self.projection[shares.col[part]]
            shares.data[part] *= np.einsum("ij,ij->i", *pairs)
        return shares


@remember(
    lambda estimator: (
        estimator.architecture_,
        estimator.task_.kind,
        content_key(*estimator.weights_.values()),
    ),
    entries=2,
)
def integrator_for(estimator: Any) -> Integrator:
    """Kept, so that explaining nodes one call at a time traces the network once."""
    return Integrator(estimator.architecture_, estimator.weights_, estimator.task_.is_exclusive)


def _integrate(evaluate: Callable[[float], _Point]) -> tuple[float, float, list[np.ndarray]]:
    """Give the values at 0 and 1, and the mean gradients between, by the trapezium rule.

    A step is halved until its slopes account for its change in value. Even steps would miss the
    sharp turns that layer normalisation and attention make.
    """
    points = [evaluate(at / _FIRST_STEPS) for at in range(_FIRST_STEPS + 1)]
    values = np.array([point.value for point in points])
    if not np.isfinite(values).all():
        raise FloatingPointError("The network overflowed on these features.")
    tolerance = _TOLERANCE * np.ptp(values) + 1e-6 * np.abs(values).max()  # float32 rounds too
    means = [np.zeros_like(gradient) for gradient in points[0].gradients]
    steps = list(pairwise(points))
    while steps:
        low, high = steps.pop()
        half = (high.at - low.at) / 2
        error = abs(half * (low.slope + high.slope) - (high.value - low.value))
        if error > tolerance and half >= _SMALLEST_STEP:
            middle = evaluate(low.at + half)
            steps += [(low, middle), (middle, high)]
            continue
        for mean, first, second in zip(means, low.gradients, high.gradients, strict=True):
            mean += half * (first + second)
    return values[0], values[-1], means
