"""Chebyshev spectral networks (Defferrard et al. 2016), and ChebNetII (He et al. 2022)."""

from typing import Any, ClassVar

from gnnauto.families.base import Cost, Family, NetworkOptions
from gnnauto.families.chebnet.layers import FILTER_STARTS, Chebyshev, InterpolatedFilter
from gnnauto.families.chebnet.operator import ALWAYS_STABLE_TERMS, LAPLACIANS
from gnnauto.families.chebnet.portfolio import PORTFOLIO
from gnnauto.families.convolution import (
    Convolution,
)
from gnnauto.families.options import (
    PENALTY,
    POSITIVE,
    Auto,
    count,
    fitted,
    option,
    with_parameters,
)
from gnnauto.families.portfolio import Axis, Choices, Pick
from gnnauto.graph import Graph
from gnnauto.graph.operators import row_sums
from gnnauto.tasks.facts import Facts

MOST_TERMS = 256


@with_parameters
class ChebNetOptions(NetworkOptions):
    """hidden_size : int or "auto", default="auto"
    K : int or "auto", default="auto"
        The number of terms; a filter reaches K − 1 hops. "auto" is 2 or 3, or 11 if
        interpolated.
    laplacian : {"sym", "rw", "none"}, default="sym"
    lambda_max : None, "auto" or float, default=None
        "auto" computes the largest eigenvalue of each graph. None is 2 for the normalised
        Laplacians; for "none" it is twice the training graph's largest degree.
    filter : {"classic", "interpolated"}, default="classic"
        "interpolated" is ChebNetII (He et al. 2022): an MLP of `n_layers`, then one filter.
    filter_start : {"auto", "flat", "low-pass"}, default="auto"
        The interpolated filter before training. The paper's is "flat".
    filter_learning_rate, filter_l2 : float or "auto", default="auto"
        For the K values of the interpolated filter.
    """

    K: int | Auto = option(count(MOST_TERMS), default="auto", fixed=True)
    laplacian: str = option(*LAPLACIANS, default="sym", fixed=True)
    lambda_max: float | str | None = option("auto", POSITIVE, default=None, fixed=True)
    filter: str = option("interpolated", default="classic", fixed=True)
    filter_start: str = option(*FILTER_STARTS, default="auto", fixed=True)
    filter_learning_rate: float | Auto = option(PENALTY, default="auto")
    filter_l2: float | Auto = option(PENALTY, default="auto")
    max_degree: float | None = fitted(default=None)


WITHOUT_EDGES: Choices = {"filter": "classic", "K": 1}
"""With one term, a ChebNet is an MLP."""


class ChebNet(Family):
    name, title = "chebnet", "ChebNet"
    Options = ChebNetOptions
    variants = ("ChebNet", "ChebNetII")
    axes: ClassVar = {
        "K": Axis([2, 3, 4, 5], 2),
        "laplacian": Axis(["sym", "rw"], "sym"),
        "dense_layers": Axis([1, 2, 3], 2),
        "filter_terms": Axis([3, 5, 11, 16], 11),
        "filter_start": Axis(list(FILTER_STARTS), "flat"),
        "filter_learning_rate": Axis([0.001, 0.003, 0.01, 0.05], 0.01),
        "filter_l2": Axis([0.0, 5e-4, 0.05], 5e-4),
    }
    portfolio = PORTFOLIO

    def draw(self, variant: str, pick: Pick) -> Choices:
        if variant == "ChebNet":
            options = super().draw(variant, pick) | {"filter": "classic"}
            options |= {name: pick(name) for name in ("K", "laplacian")}
        else:
            options = {
                name: pick(name) for name in ("filter_start", "filter_learning_rate", "filter_l2")
            }
            options |= {"filter": "interpolated", "K": pick("filter_terms")}
            options |= {"n_layers": pick("dense_layers"), "hidden_size": pick("width")}
        return options | {"residual": False}  # the first term of the filter is one already

    def edge_work(self, options: ChebNetOptions, n_channels: int, n_outputs: int) -> float:
        return (options.K - 1) * (n_channels if options.filter == "classic" else n_outputs + 8)

    def defaults(self, options: ChebNetOptions, facts: Facts) -> dict[str, Any]:
        interpolated = options.filter == "interpolated"
        return {
            "K": 11 if interpolated else 2 if facts.wide and not facts.lean_on_graph else 3,
            "residual": False,
            "dropout": 0.5 if facts.wide else 0.1,
            "filter_start": "low-pass" if facts.lean_on_graph else "flat",
            "filter_learning_rate": 0.001 if facts.lean_on_graph else 0.01,
            "filter_l2": 5e-4 if facts.few_labels else 0.0,
        } | ({} if interpolated else super().defaults(options, facts))

    def layers(self, options: ChebNetOptions, n_outputs: int) -> list[Convolution | int]:
        names = "laplacian", "lambda_max", "direction", "max_degree"
        spectral = {name: getattr(options, name) for name in names}
        widths = self.widths(options, n_outputs)
        if options.filter == "interpolated":
            learned = InterpolatedFilter(K=options.K, start=options.filter_start, **spectral)
            is_pooled = bool(options.readout and options.linear_head)
            place = 0 if options.precomputed else len(widths) - is_pooled
            return [*widths[:place], learned, *widths[place:]]
        n_layers, K = options.n_layers, options.K
        if options.precomputed:  # only the first layer's terms can be, so it takes all the hops
            n_layers, K = 1, self.cost(options).hops + 1
        filtering = [Chebyshev(units=units, K=K, **spectral) for units in widths[:n_layers]]
        return [*filtering, *widths[n_layers:]]

    def cost(self, options: ChebNetOptions) -> Cost:
        width, K = options.hidden_size, options.K
        if options.filter == "interpolated":
            return Cost(K - 1, width, 4 * width, 10)
        return Cost(options.n_layers * (K - 1), width, (4 + K) * width, 10, K)

    def search_space(self, options: ChebNetOptions, hp: Any) -> dict[str, Any]:
        terms = [5, 8, 11, 14] if options.filter == "interpolated" else [2, 3, 4, 5]
        return {"K": hp.Choice("K", terms)} | super().search_space(options, hp)

    def uses_edges(self, options: ChebNetOptions) -> bool:
        return options.K != 1

    def scales(self, options: ChebNetOptions, graph: Graph) -> dict[str, Any]:
        # Each graph of a list keeps a λmax of its own.
        if options.laplacian != "none" or options.lambda_max or graph.offsets is not None:
            return {}
        return {"max_degree": float(row_sums(graph.incoming_weights).max())}

    def can_precompute(self, options: ChebNetOptions, graph: Graph) -> bool:
        is_lengthened = (
            options.filter == "classic" and self.cost(options).hops >= ALWAYS_STABLE_TERMS
        )
        return not (graph.directed and is_lengthened)

    def learning_rate(self, options: ChebNetOptions) -> float:
        # Precomputed terms nearly cancel, which takes finer steps.
        return 0.003 if options.precomputed else super().learning_rate(options)
