"""What a family of networks declares, and the options that all families have."""

from typing import Any, ClassVar, NamedTuple

from gnnauto.families.convolution import Convolution
from gnnauto.families.options import (
    FLAG,
    PENALTY,
    POSITIVE,
    RATE,
    Auto,
    count,
    fitted,
    option,
    with_parameters,
)
from gnnauto.families.portfolio import Axis, Choices, Pick, Portfolio
from gnnauto.graph import Graph
from gnnauto.graph.blocks import READOUTS
from gnnauto.graph.direction import DIRECTIONS
from gnnauto.ops import Tensor
from gnnauto.tasks.facts import Facts

ACTIVATIONS = ("relu", "elu", "gelu", "leaky_relu", "selu", "sigmoid", "silu", "tanh", "linear")
MOST_LAYERS = 128


class Rates(NamedTuple):
    """Dropout rates: on the features, between and within layers, and on edges."""

    inputs: Tensor = 0.0
    hidden: Tensor = 0.0
    edges: Tensor = 0.0


@with_parameters
class NetworkOptions:
    """The options of a network. A family adds its own, and lists them in its docstring."""

    hidden_size: int | Auto = option(count(), default="auto", fixed=True)
    n_layers: int = option(count(MOST_LAYERS), default=2, fixed=True)
    linear_head: bool | Auto = option(FLAG, default="auto", fixed=True)
    residual: bool | Auto = option(FLAG, default="auto", fixed=True)
    norm: str | None = option("layer", "batch", default=None, fixed=True)
    activation: str = option(*ACTIVATIONS, default="relu", fixed=True)
    readout: str | Auto = option(*READOUTS, default="auto", fixed=True)
    direction: str = option(*DIRECTIONS, default="forward", fixed=True)
    dropout: float | Auto = option(RATE, default="auto")
    input_dropout: float | None = option(RATE, default=None)
    l2: float | Auto = option(PENALTY, default="auto")
    learning_rate: float | Auto = option(POSITIVE, default="auto")
    precomputed: bool = fitted(default=False)
    """Whether the network was shaped to train on terms computed beforehand."""


class Cost(NamedTuple):
    """What a network needs, in hops and in floats."""

    hops: int
    width: int
    floats_per_node: int
    """What training holds for each node in each layer."""
    floats_per_edge: int
    n_kernels: int = 1
    """Of each layer."""


class Family:
    """A kind of network. Its methods get an instance of its `Options`."""

    name: ClassVar[str]
    """As in ``--model``."""
    title: ClassVar[str]
    Options: ClassVar[type[NetworkOptions]] = NetworkOptions
    reads_edge_features: ClassVar[bool] = False
    axes: ClassVar[dict[str, Axis]] = {}
    """What it adds to AutoGNN's space."""
    hidden_axes: ClassVar[tuple[str, ...]] = ()
    """Those of them that do nothing in a network with no hidden layer."""
    portfolio: ClassVar[Portfolio] = {}

    @property
    def variants(self) -> tuple[str, ...]:
        """Its names on AutoGNN's leaderboard."""
        return (self.title,)

    def draw(self, variant: str, pick: Pick) -> Choices:
        """The options of one of AutoGNN's trials, beyond those that all families draw alike."""
        return {name: pick(name) for name in ("n_layers", "linear_head")} | {
            "hidden_size": pick("width")
        }

    def edge_work(self, options: Any, n_channels: int, n_outputs: int) -> float:
        """The time that an edge takes, in passes of one column; all layers have `n_channels`."""
        return n_channels

    def defaults(self, options: Any, facts: Facts) -> dict[str, Any]:
        """The value of each option that may be "auto", where it is not in `shared_defaults`."""
        if not facts.wide:
            return {}
        # Many features and few labels leave the most room to overfit.
        return {"dropout": 0.7} | ({"hidden_size": 32, "l2": 4e-3} if facts.few_labels else {})

    def layers(self, options: Any, n_outputs: int) -> list[Convolution | int]:
        """The layers in order, with its width in the place of a dense one."""
        widths = self.widths(options, n_outputs)
        n_layers = options.n_layers
        return [*(self.layer(options, width) for width in widths[:n_layers]), *widths[n_layers:]]

    def layer(self, options: Any, units: int) -> Convolution:
        """The graph layer, for a family whose layers are all alike."""
        raise NotImplementedError

    def widths(self, options: Any, n_outputs: int) -> list[int]:
        """The output width of each graph layer, and of a linear head."""
        return [options.hidden_size] * (options.n_layers - (not options.linear_head)) + [n_outputs]

    def cost(self, options: Any) -> Cost:
        width = options.hidden_size
        return Cost(options.n_layers, width, 6 * width, 10, 1 + options.residual)

    def search_space(self, options: Any, hp: Any) -> dict[str, Any]:
        """The options that `TunerSearchCV` tunes by default, drawn from KerasTuner's `hp`."""
        return {
            "hidden_size": hp.Choice("hidden_size", [16, 32, 64, 128]),
        } | regularisation_space(hp)

    def uses_edges(self, options: Any) -> bool:
        """Whether the network reads the edges at all. Options may still be "auto"."""
        return True

    def scales(self, options: Any, graph: Graph) -> dict[str, Any]:
        """The `fitted` fields that the training graph fixes, so that no later edge moves them."""
        return {}

    def can_precompute(self, options: Any, graph: Graph) -> bool:
        """Whether mini-batches can take terms computed beforehand in the place of samples."""
        return False

    def learning_rate(self, options: Any) -> float:
        """What "auto" means, once the others are settled."""
        return 0.01

    def dropout_rates(self, options: Any) -> Rates:
        return Rates(options.input_dropout, options.dropout)


def regularisation_space(hp: Any) -> dict[str, Any]:
    return {
        "dropout": hp.Float("dropout", 0.0, 0.8, step=0.1),
        "l2": hp.Float("l2", 1e-6, 1e-2, sampling="log"),
    }


def shared_defaults(facts: Facts) -> dict[str, Any]:
    """What "auto" means where a family does not say."""
    return {
        "hidden_size": 64,
        "linear_head": facts.whole_graphs,
        "residual": not facts.lean_on_graph,
        "readout": "sum" if facts.whole_graphs else None,
        "dropout": 0.6 if facts.wide else 0.1,
        "l2": 2e-3 if facts.few_labels else 5e-5,
    }
