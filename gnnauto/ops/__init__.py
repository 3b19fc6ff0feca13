"""The operations that layers and training are made of, behind one interface.

Three implementations agree in values, gradients and dropout masks, and `gnnauto.ops.dispatch`
chooses among them: `arrays` runs the kernels on NumPy arrays, `bridge` runs them inside TensorFlow,
and `portable` is `keras.ops` code. Only the last two import TensorFlow or Keras.

Sparse matrices are dicts of tensors, laid out by `gnnauto.graph.blocks.sparse_arrays`. Large
dense features may be a dict too, ``{"matrix", "rows"}``, whose rows are gathered on use. On a
pruned block, `reach[k]` counts the leading rows within k hops of the output's rows; None stands
for a whole graph. Rates and seeds may be numbers or scalar tensors.
"""

from typing import Any, NamedTuple

from gnnauto.ops.dispatch import implementation, load, use

__all__ = [
    "Dropout",
    "adam",
    "aggregate",
    "attend",
    "batch_norm",
    "chebyshev_conv",
    "chebyshev_filter",
    "cross_entropy",
    "dense",
    "dropout",
    "is_sparse",
    "layer_norm",
    "load",
    "namespace",
    "pool",
    "rescale",
    "use",
]

Tensor = Any
Sparse = dict[str, Tensor]
_FUSED_ACTIVATIONS = ("linear", "relu", "elu")


class Dropout(NamedTuple):
    """Which values to drop: each with probability `rate`, as decided by the int32 `seed`."""

    rate: Tensor = 0.0
    seed: Tensor = 0


NO_DROPOUT = Dropout()


def namespace(x: Tensor) -> Any:
    """NumPy or `keras.ops`, whichever suits `x`: for reshaping, summing and the like."""
    return implementation(x).namespace


def is_sparse(x: Tensor | Sparse) -> bool:
    """Whether features are a sparse matrix, which only `dense` and `chebyshev_conv` take."""
    return isinstance(x, dict) and "indptr" in x


def dense(
    x: Tensor | Sparse, kernel: Tensor, start: Tensor | None = None, n_rows: Tensor | None = None
) -> Tensor:
    """start + x[:n_rows] @ kernel, where `start` is a bias or a matrix of the output's shape."""
    return implementation(kernel).dense(x, kernel, start, n_rows)


def dropout(x: Tensor | Sparse, drop: Dropout, activation: str = "linear") -> Tensor | Sparse:
    """Apply a Keras activation, then inverted dropout. A dict takes no activation."""
    if isinstance(x, dict):
        return x if drop is NO_DROPOUT else {**x, "rate": drop.rate, "seed": drop.seed}
    if activation not in _FUSED_ACTIVATIONS:
        x, activation = implementation(x).activate(x, activation), "linear"
    if drop is NO_DROPOUT and activation == "linear":
        return x
    return implementation(x).dropout(x, drop, activation)


def aggregate(
    x: Tensor | Sparse, operator: Sparse, reach: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """For each target i, bias + Σ_j operator[i, j] x_j. `x` is (sources, width), and not sparse."""
    chosen = implementation(x["matrix"] if isinstance(x, dict) else x)
    return chosen.aggregate(chosen.gather(x) if isinstance(x, dict) else x, operator, reach, bias)


def pool(x: Tensor, members: Sparse, kind: str) -> Tensor:
    """The "sum" or "max" of each graph's rows; `members` holds `member_arrays`."""
    return implementation(x).pool(x, members, kind)


def attend(
    z: Tensor,
    attention: Tensor,
    bias: Tensor,
    edges: Sparse,
    reach: Tensor | None = None,
    *,
    edge_scores: Tensor | None = None,
    drop_attention: Dropout = NO_DROPOUT,
    drop_values: Dropout = NO_DROPOUT,
) -> Tensor:
    """For each target i and head, bias + Σ_j softmax_j(e_ij) z_j over i's incoming edges.

    e_ij = LeakyReLU_0.2(attention[0] · z_j + attention[1] · z_i + edge_scores_ij) + log w_ij

    `z` is (sources, heads × units), `attention` (2, heads, units), `bias` (heads × units,) and
    `edge_scores` (edges, heads). The values of `edges` are log w.
    """
    return implementation(z).attend(
        z, attention, bias, edges, reach, edge_scores, drop_attention, drop_values
    )


def chebyshev_conv(
    x: Tensor | Sparse, kernels: Tensor, bias: Tensor, operator: Sparse, reach: Tensor | None = None
) -> Tensor:
    """Σ_k T_k(operator) x kernels[k] + bias, propagating at the narrower of the two widths."""
    chosen = implementation(kernels)
    if is_sparse(x) or kernels.shape[2] <= kernels.shape[1]:
        return chosen.project_then_propagate(x, kernels, bias, operator, reach)
    if isinstance(x, dict):
        x = chosen.gather(x)
    return chosen.propagate_then_project(x, kernels, bias, operator, reach)


def chebyshev_filter(
    x: Tensor, coefficients: Tensor, operator: Sparse, reach: Tensor | None = None
) -> Tensor:
    """Σ_k coefficients[k] T_k(operator) x."""
    chosen = implementation(coefficients)
    x = chosen.gather(x) if isinstance(x, dict) else x
    return chosen.chebyshev_filter(x, coefficients, operator, reach)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> Tensor:
    """Standardise each row, then scale and shift."""
    return implementation(x).layer_norm(x, gamma, beta, epsilon)


def batch_norm(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> list[Tensor]:
    """Standardise each column, then scale and shift. Also gives the mean and the variance."""
    return implementation(x).batch_norm(x, gamma, beta, epsilon)


def rescale(x: Tensor, centre: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """(x − centre) · scale + shift, by column."""
    return implementation(x).rescale(x, centre, scale, shift)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """−Σ targets · log softmax(logits), over all rows. The targets carry the rows' weights."""
    return implementation(logits).cross_entropy(logits, targets)


def adam(
    state: list[Tensor],
    gradient: Tensor,
    groups: tuple[Tensor, Tensor, Tensor],
    betas: tuple[float, float],
    epsilon: float,
) -> list[Tensor]:
    """One Adam step on flat vectors; `state` is [weights, mean, square].

    Gives the new state followed by the L2 penalty of the old weights.
    `groups` gives the size, bias-corrected learning rate and L2 factor of consecutive stretches.
    """
    return implementation(gradient).adam(state, gradient, groups, betas, epsilon)
