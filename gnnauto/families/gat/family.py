"""The graph attention network (Veličković et al. 2018)."""

from typing import Any, ClassVar

from gnnauto.families.base import (
    ACTIVATIONS,
    Cost,
    Family,
    NetworkOptions,
    Rates,
    regularisation_space,
)
from gnnauto.families.convolution import (
    Convolution,
)
from gnnauto.families.gat.layers import Attention
from gnnauto.families.gat.portfolio import PORTFOLIO
from gnnauto.families.options import RATE, Auto, count, option, with_parameters
from gnnauto.families.portfolio import Axis, Choices, Pick
from gnnauto.tasks.facts import Facts


@with_parameters
class GATOptions(NetworkOptions):
    """hidden_size : int or "auto", default="auto"
        The width of each head.
    heads : int, default=8
        The heads of each hidden layer, which are concatenated.
    output_heads : int, default=1
        The heads, averaged, of the graph layer that makes the output.
    attention_dropout : float or "auto", default="auto"
    """

    heads: int = option(count(), default=8, fixed=True)
    output_heads: int = option(count(), default=1, fixed=True)
    attention_dropout: float | Auto = option(RATE, default="auto")
    activation: str = option(*ACTIVATIONS, default="elu", fixed=True)


class GAT(Family):
    name, title = "gat", "GAT"
    Options = GATOptions
    reads_edge_features = True
    axes: ClassVar = {
        "heads": Axis([1, 2, 4, 8], 1),
        "attention_dropout": Axis([0.0, 0.2, 0.4, 0.6], 0.0),
    }
    hidden_axes = ("heads",)
    portfolio = PORTFOLIO

    def draw(self, variant: str, pick: Pick) -> Choices:
        options = super().draw(variant, pick) | {name: pick(name) for name in self.axes}
        return options | {"hidden_size": pick("width") // pick("heads")}

    def edge_work(self, options: GATOptions, n_channels: int, n_outputs: int) -> float:
        return 2 * n_channels + 30 * options.heads * options.n_layers

    def defaults(self, options: GATOptions, facts: Facts) -> dict[str, Any]:
        return {
            "hidden_size": 8,
            "attention_dropout": 0.3 if facts.wide and facts.lean_on_graph else 0.0,
        }

    def layers(self, options: GATOptions, n_outputs: int) -> list[Convolution | int]:
        hidden = [Attention(units, options.heads) for units in self.widths(options, 0)[:-1]]
        last = Attention(n_outputs, options.output_heads, "mean")
        return [*hidden, n_outputs if options.linear_head else last]

    def cost(self, options: GATOptions) -> Cost:
        width = options.hidden_size * options.heads
        return Cost(options.n_layers, width, 7 * width, 20, 1 + options.residual)

    def dropout_rates(self, options: GATOptions) -> Rates:
        return super().dropout_rates(options)._replace(edges=options.attention_dropout)

    def search_space(self, options: GATOptions, hp: Any) -> dict[str, Any]:
        return {
            "heads": hp.Choice("heads", [1, 2, 4, 8]),
            "hidden_size": hp.Choice("hidden_size", [8, 16, 32]),
        } | regularisation_space(hp)
