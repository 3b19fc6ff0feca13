"""The kernels as differentiable TensorFlow ops. `gnnauto.ops` says what each computes.

An input's gradient that a first layer does not need is a call of its own, which TensorFlow prunes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import record

from gnnauto.kernels import attention as fused
from gnnauto.kernels import chebyshev, elementwise, learning, norms, products, sparse
from gnnauto.kernels.buffers import empty, padded, with_width
from gnnauto.kernels.filtering import apply_filter
from gnnauto.ops import Dropout, Sparse, Tensor, arrays, portable
from gnnauto.ops.arrays import rows_by_hop
from gnnauto.ops.callback import Shape, call
from gnnauto.ops.tracing import is_compiling

namespace, activate, pool = portable.namespace, portable.activate, portable.pool


def _differentiable(op: Callable[..., Any], *inputs: Tensor | Sparse | None) -> Any:
    """Apply `op`, which returns its output and a function giving one gradient per input.

    Inputs that are None or sparse have no gradient, and their entries are ignored.
    """
    dense = [at for at, x in enumerate(inputs) if x is not None and not isinstance(x, dict)]

    def apply(*tensors: Tensor) -> Any:
        given = dict(zip(dense, tensors, strict=True))
        output, backward = op(*(given.get(at, x) for at, x in enumerate(inputs)))

        def gradients(upstream: Tensor, *_: Tensor) -> list[Tensor]:
            results = backward(tf.convert_to_tensor(upstream))
            return [results[at] for at in dense]

        return output, gradients

    tensors = [tf.convert_to_tensor(inputs[at]) for at in dense]
    if not is_compiling.get():
        return tf.custom_gradient(apply)(*tensors)
    # In a trace, custom_gradient would register a function for good, and with it the whole graph.
    with record.stop_recording():
        output, gradients = apply(*tensors)
    record.record_operation("gnnauto", tf.nest.flatten(output)[:1], tensors, gradients)
    return output


def gather(x: Sparse) -> Tensor:
    return call(arrays.gather, [[None, x["matrix"].shape[1]]], x)[0]


def dense(
    x: Tensor | Sparse, kernel: Tensor, start: Tensor | None, n_rows: Tensor | None
) -> Tensor:
    n_features, units = kernel.shape
    has_bias = start is not None and len(start.shape) == 1

    def to_weights(gradient: np.ndarray, x: Any) -> list[np.ndarray]:
        wide = padded(gradient)
        x = products.operand(x, n_features, transpose=True)
        results = [products.multiply_transposed(x, wide, empty(n_features, wide.shape[1]))]
        results += [products.column_sums(wide)] if has_bias else []
        return [with_width(result, units) for result in results]

    def to_input(gradient: np.ndarray, x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        back = padded(kernel.T.copy())
        d_x = empty(len(x), back.shape[1])
        products.multiply(gradient, back, len(gradient), out=d_x)
        d_x[len(gradient) :] = 0
        return with_width(d_x, n_features)

    def op(x: Tensor | Sparse, kernel: Tensor, start: Tensor | None) -> Any:
        def backward(gradient: Tensor) -> list[Tensor]:
            shapes = [kernel.shape, [units]] if has_bias else [kernel.shape]
            d_kernel, *d_bias = call(to_weights, shapes, gradient, x)
            d_x = None
            if not isinstance(x, dict):
                with tf.control_dependencies([d_kernel]):  # else x is kept until the step's end
                    (d_x,) = call(to_input, [x.shape], gradient, x, kernel)
            return [d_x, d_kernel, *(d_bias or [gradient])]

        return call(arrays.dense, [[None, units]], x, kernel, start, n_rows)[0], backward

    return _differentiable(op, x, kernel, start)


def dropout(x: Tensor, drop: Dropout, activation: str) -> Tensor:
    code = elementwise.ACTIVATIONS.index(activation)

    def op(x: Tensor) -> Any:
        (out,) = call(elementwise.activate, [x.shape], x, code, *drop)
        return out, lambda d: call(elementwise.activate_backward, [x.shape], d, out, code, *drop)

    return _differentiable(op, x)


def aggregate(x: Tensor, operator: Sparse, reach: Tensor | None, bias: Tensor | None) -> Tensor:
    def to_input(d: np.ndarray, graph: Any, reach: Any) -> np.ndarray:
        n_sources = len(d) if reach is None else int(reach[1])
        return sparse.aggregate_rows(graph.rows(transpose=True), d, n_sources)

    def op(x: Tensor, bias: Tensor | None) -> Any:
        def backward(d: Tensor) -> list[Tensor]:
            d_bias = [None] if bias is None else call(_sum_bias, [bias.shape], d)
            return [*call(to_input, [x.shape], d, operator, reach), *d_bias]

        return call(arrays.aggregate, [[None, x.shape[1]]], x, operator, reach, bias)[0], backward

    return _differentiable(op, x, bias)


def attend(
    z: Tensor,
    attention: Tensor,
    bias: Tensor,
    edges: Sparse,
    reach: Tensor | None,
    edge_scores: Tensor | None,
    drop_attention: Dropout,
    drop_values: Dropout,
) -> Tensor:
    noise = *drop_attention, *drop_values

    def to_inputs(
        d: np.ndarray, saved: Any, weights: Any, edges: Any, order: Any, *noise: Any
    ) -> Any:
        layout, drop = fused.Layout(*weights), fused.Dropout(*noise)
        return fused.attend_backward(d, saved, layout, edges, order, drop)

    def op(z: Tensor, *parameters: Tensor | None) -> Any:
        weights = [tensor for tensor in parameters if tensor is not None]
        kept: list[Shape] = [[None, z.shape[1]], *[None] * 4]
        saved = call(arrays.attend_and_keep, kept, z, weights, edges, reach, *noise)
        shapes = [tensor.shape for tensor in (z, *weights)]
        order = edges.get("t_order")
        return saved[0], lambda d: call(to_inputs, shapes, d, saved, weights, edges, order, *noise)

    return _differentiable(op, z, attention, bias, edge_scores)


def _transposed(kernels: np.ndarray) -> np.ndarray:
    return kernels.transpose(0, 2, 1).copy()


def _sum_bias(gradient: np.ndarray) -> np.ndarray:
    return with_width(products.column_sums(padded(gradient)), gradient.shape[1])


def project_then_propagate(
    x: Tensor | Sparse, kernels: Tensor, bias: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    n_terms, n_features, units = shape = tuple(kernels.shape)
    n_packs = chebyshev.n_packs(n_terms, units)

    def to_weights(gradient: np.ndarray, x: Any, graph: Any, reach: Any) -> list[np.ndarray]:
        sizes = rows_by_hop(reach, n_terms - 1, x, graph)
        terms = list(chebyshev.basis(graph.rows(transpose=True), gradient, sizes))
        terms, x = chebyshev.packed(terms, units), products.operand(x, n_features, transpose=True)
        by_pack = n_packs, n_features, n_terms // n_packs * units
        d_kernels = chebyshev.kernel_gradients([x] * n_packs, terms, by_pack)
        if n_packs < n_terms:
            d_kernels = d_kernels.reshape(n_features, n_terms, units).transpose(1, 0, 2)
        return [d_kernels, _sum_bias(gradient), *terms]

    def to_input(terms: list[np.ndarray], kernels: np.ndarray) -> np.ndarray:
        return chebyshev.combine(terms, _transposed(kernels), None, len(terms[-1]))

    def op(x: Tensor | Sparse, kernels: Tensor, bias: Tensor) -> Any:
        def backward(gradient: Tensor) -> list[Tensor]:
            shapes: list[Shape] = [shape, [units], *[None] * n_packs]
            d_kernels, d_bias, *terms = call(to_weights, shapes, gradient, x, operator, reach)
            d_x = [None] if isinstance(x, dict) else call(to_input, [x.shape], terms, kernels)
            return [*d_x, d_kernels, d_bias]

        inputs = x, kernels, bias, operator, reach
        return call(arrays.project_then_propagate, [[None, units]], *inputs)[0], backward

    return _differentiable(op, x, kernels, bias)


def propagate_then_project(
    x: Tensor, kernels: Tensor, bias: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    n_terms, n_features, units = shape = tuple(kernels.shape)
    n_packs = chebyshev.n_packs(n_terms, n_features)

    def to_weights(gradient: np.ndarray, terms: list[Any]) -> list[np.ndarray]:
        d_kernels = chebyshev.kernel_gradients(
            terms, [padded(gradient)] * n_packs, (n_packs, n_terms // n_packs * n_features, units)
        )
        return [d_kernels.reshape(shape), _sum_bias(gradient)]

    def to_input(d: np.ndarray, x: np.ndarray, kernels: np.ndarray, graph: Any, reach: Any) -> Any:
        sizes = rows_by_hop(reach, n_terms - 1, x, graph)[::-1]
        back = _transposed(kernels)
        return chebyshev.project_then_propagate(graph.rows(True), d, len(d), back, None, sizes)

    def op(x: Tensor, kernels: Tensor, bias: Tensor) -> Any:
        shapes: list[Shape] = [[None, units], *[None] * n_packs]
        out, *terms = call(arrays.propagate_and_keep, shapes, x, kernels, bias, operator, reach)
        return out, lambda d: [
            *call(to_input, [x.shape], d, x, kernels, operator, reach),
            *call(to_weights, [shape, [units]], d, terms),
        ]

    return _differentiable(op, x, kernels, bias)


def chebyshev_filter(
    x: Tensor, coefficients: Tensor, operator: Sparse, reach: Tensor | None
) -> Tensor:
    def to_inputs(d: np.ndarray, x: Any, coefficients: np.ndarray, graph: Any, reach: Any) -> Any:
        sizes = rows_by_hop(reach, len(coefficients) - 1, x, graph)
        return apply_filter(graph.rows(transpose=True), d, coefficients, sizes, probe=x)

    def op(x: Tensor, coefficients: Tensor) -> Any:
        inputs = x, coefficients, operator, reach
        (out,) = call(arrays.chebyshev_filter, [[None, x.shape[1]]], *inputs)
        return out, lambda d: call(to_inputs, [x.shape, coefficients.shape], d, *inputs)

    return _differentiable(op, x, coefficients)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> Tensor:
    def op(x: Tensor, gamma: Tensor, beta: Tensor) -> Any:
        out, moments = call(norms.layer_norm, [x.shape, None], x, gamma, beta, epsilon)
        shapes = [x.shape, gamma.shape, beta.shape]
        return out, lambda d: call(norms.layer_norm_backward, shapes, d, x, gamma, moments)

    return _differentiable(op, x, gamma, beta)


def batch_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> list[Tensor]:
    def op(x: Tensor, gamma: Tensor, beta: Tensor) -> Any:
        shapes = [x.shape, gamma.shape, beta.shape]
        outputs = call(norms.batch_norm, shapes, x, gamma, beta, epsilon)
        saved = x, gamma, *outputs[1:], epsilon
        return outputs, lambda d: call(norms.batch_norm_backward, shapes, d, *saved)

    return _differentiable(op, x, gamma, beta)


def rescale(x: Tensor, centre: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    def op(*inputs: Tensor) -> Any:
        def backward(gradient: Tensor) -> list[Tensor]:  # rare: training does not come this way
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                out = portable.rescale(*inputs)
            return tape.gradient(out, inputs, gradient)

        return call(norms.rescale, [x.shape], *inputs)[0], backward

    return _differentiable(op, x, centre, scale, shift)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    def op(logits: Tensor) -> Any:
        loss, d_logits = call(learning.cross_entropy, [[], logits.shape], logits, targets)
        return loss, lambda d: call(learning.scaled, [logits.shape], d_logits, d)

    return _differentiable(op, logits)


def adam(
    state: list[Tensor],
    gradient: Tensor,
    groups: tuple[Tensor, Tensor, Tensor],
    betas: tuple[float, float],
    epsilon: float,
) -> list[Tensor]:
    weights, mean, square = state
    shapes: list[Shape] = [*[weights.shape] * 3, []]
    return call(learning.adam, shapes, weights, gradient, mean, square, *groups, *betas, epsilon)
