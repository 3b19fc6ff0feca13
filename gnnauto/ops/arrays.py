"""The ops on NumPy arrays, by the kernels and with no gradients. `gnnauto.ops` says what they do.

Prediction runs on these alone. `gnnauto.ops.bridge` calls them for its forward passes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from gnnauto.kernels import attention as fused
from gnnauto.kernels import chebyshev, elementwise, norms, products
from gnnauto.kernels.buffers import padded, with_width
from gnnauto.kernels.elementwise import Gathered
from gnnauto.kernels.filtering import apply_filter
from gnnauto.kernels.sparse import CSR, aggregate_rows
from gnnauto.ops import Dropout

namespace = np
rescale = norms.rescale

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# As in Keras, for those that no kernel fuses.
_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gelu": lambda x: x * ndtr(x),
    "leaky_relu": lambda x: np.maximum(x, 0.2 * x),
    "selu": lambda x: _SELU_SCALE * np.where(x > 0, x, _SELU_ALPHA * np.expm1(x.clip(max=0))),
    "sigmoid": expit,
    "silu": lambda x: x * expit(x),
    "tanh": np.tanh,
}


def as_record(x: Any) -> Any:
    """A dict of arrays as the kernels' record of it. Anything else passes through."""
    if not isinstance(x, dict):
        return x
    kind: Any = record_type(x)
    return kind(**{field: x[field] for field in kind._fields if field in x})


def record_type(x: dict[str, Any]) -> Any:
    return CSR if "indptr" in x else Gathered


def rows_by_hop(reach: np.ndarray | None, hops: int, x: Any, graph: CSR) -> list[int]:
    """The rows within each number of hops, checked, since the kernels trust them."""
    sizes = [len(graph.indptr) - 1] * (hops + 1) if reach is None else reach.tolist()
    if products.count_rows(x) != sizes[-1] or graph.indptr[-1] != len(graph.indices):
        raise ValueError(
            f"Expected one row of features for each of the edges' {sizes[-1]} nodes, got "
            f"{products.count_rows(x)}. Pass the whole graph's features, uncut by batching."
        )
    return sizes


def gather(x: Any) -> np.ndarray:
    return as_record(x).array()


def dense(x: Any, kernel: np.ndarray, start: np.ndarray | None, n_rows: Any) -> np.ndarray:
    x, (n_features, units) = as_record(x), kernel.shape
    n_rows = products.count_rows(x) if n_rows is None else int(n_rows)
    start = None if start is None else padded(start)
    product = products.multiply(products.operand(x, n_features), padded(kernel), n_rows, start)
    return with_width(product, units)


def activate(x: np.ndarray, activation: str) -> np.ndarray:
    return _ACTIVATIONS[activation](x)


def dropout(x: np.ndarray, drop: Dropout, activation: str) -> np.ndarray:
    return elementwise.activate(x, elementwise.ACTIVATIONS.index(activation), *drop)


def aggregate(x: np.ndarray, operator: Any, reach: Any, bias: np.ndarray | None) -> np.ndarray:
    graph = as_record(operator)
    return aggregate_rows(graph.rows(), x, rows_by_hop(reach, 1, x, graph)[0], bias)


def attend_and_keep(z: np.ndarray, weights: Any, edges: Any, reach: Any, *noise: Any) -> Any:
    """The output of `attend`, then what its backward pass needs."""
    edges = as_record(edges)
    n_targets = rows_by_hop(reach, 1, z, edges)[0]
    return fused.attend(z, fused.Layout(*weights), edges, n_targets, fused.Dropout(*noise))


def attend(
    z: np.ndarray,
    attention: np.ndarray,
    bias: np.ndarray,
    edges: Any,
    reach: Any,
    edge_scores: np.ndarray | None,
    drop_attention: Dropout,
    drop_values: Dropout,
) -> np.ndarray:
    weights = attention, bias, edge_scores
    return attend_and_keep(z, weights, edges, reach, *drop_attention, *drop_values)[0]


def project_then_propagate(
    x: Any, kernels: np.ndarray, bias: np.ndarray, operator: Any, reach: Any
) -> np.ndarray:
    x, graph = as_record(x), as_record(operator)
    sizes = rows_by_hop(reach, len(kernels) - 1, x, graph)
    x = products.operand(x, kernels.shape[1])
    return chebyshev.project_then_propagate(graph.rows(), x, sizes[-1], kernels, bias, sizes)


def propagate_and_keep(
    x: np.ndarray, kernels: np.ndarray, bias: np.ndarray, operator: Any, reach: Any
) -> list[np.ndarray]:
    """The output of `propagate_then_project`, then the packed terms."""
    graph = as_record(operator)
    sizes = rows_by_hop(reach, len(kernels) - 1, x, graph)
    terms = chebyshev.packed(list(chebyshev.basis(graph.rows(), x, sizes[::-1])), kernels.shape[1])
    return [chebyshev.combine(terms, kernels, bias, sizes[0]), *terms]


def propagate_then_project(*arguments: Any) -> np.ndarray:
    return propagate_and_keep(*arguments)[0]


def chebyshev_filter(
    x: np.ndarray, coefficients: np.ndarray, operator: Any, reach: Any
) -> np.ndarray:
    graph = as_record(operator)
    sizes = rows_by_hop(reach, len(coefficients) - 1, x, graph)
    return apply_filter(graph.rows(), x, coefficients, sizes[::-1])[0]


def layer_norm(x: np.ndarray, gamma: np.ndarray, beta: np.ndarray, epsilon: float) -> np.ndarray:
    return norms.layer_norm(x, gamma, beta, epsilon)[0]


def pool(x: np.ndarray, members: dict[str, np.ndarray], kind: str) -> np.ndarray:
    starts = np.searchsorted(members["member"], np.arange(len(members["sizes"])))
    return (np.maximum if kind == "max" else np.add).reduceat(x, starts)
