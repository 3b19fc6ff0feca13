"""The description of a network, and its forward pass on arrays or tensors of named weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gnnauto import ops
from gnnauto.families.base import Family, NetworkOptions, Rates
from gnnauto.families.convolution import Convolution, Noise, Weight, Weights
from gnnauto.graph import Examples
from gnnauto.network.readout import Pooling
from gnnauto.network.stage import Stage, within
from gnnauto.ops import NO_DROPOUT, Dropout, Sparse, Tensor

_SEEDS_PER_STAGE = 3


class Batch(NamedTuple):
    """A block and its nodes' encoded features, as arrays or as tensors."""

    features: Tensor | Sparse
    edges: Sparse
    """Empty if the features are the first layer's terms, computed beforehand."""
    reach: Tensor | None = None
    """The leading rows within each number of hops of the targets. None for a whole graph."""


class Training(NamedTuple):
    """What makes a forward pass a training step."""

    rates: Rates
    seeds: Iterator[Tensor]
    """`Architecture.n_seeds` of them."""
    updates: dict[str, Tensor]
    """Receives the new value of each weight that is tracked rather than trained."""


class Widths(NamedTuple):
    """The numbers of encoded features, of encoded edge features and of outputs."""

    features: int
    edge_features: int
    outputs: int


@dataclass(frozen=True)
class Architecture:
    """Stages in sequence. Those before `output_stage` are hidden; any after it filter or pool.

    Weights are named "<stage>.<part>.<weight>", such as "0.layer.kernel".
    """

    stages: tuple[Stage, ...]
    output_stage: int
    activation: str

    @cached_property
    def weights(self) -> dict[str, Weight]:
        return {
            f"{position}.{name}": weight
            for position, stage in enumerate(self.stages)
            for name, weight in stage.weights().items()
        }

    @property
    def hops(self) -> int:
        return sum(stage.hops for stage in self.stages)

    def check_suits(self, examples: Examples) -> None:
        """Refuse examples on whose part of the graph the trained layers would blow up."""
        graph = examples.graph

        def reached() -> np.ndarray:
            steps = np.zeros(graph.n_nodes + 1)
            for ends, step in zip(examples.node_ranges, (1, -1), strict=True):
                np.add.at(steps, ends, step)
            mask = steps.cumsum()[:-1] > 0
            for _ in range(self.hops - self.graph_layer.hops):
                mask[graph.incoming[mask].indices] = True
            return mask

        self.graph_layer.check_suits(graph, reached)

    @property
    def n_seeds(self) -> int:
        return _SEEDS_PER_STAGE * len(self.stages)

    @property
    def graph_layer(self) -> Convolution:
        """A layer that stands for all in preparing edges."""
        return next(stage.layer for stage in self.stages if stage.layer is not None)

    @property
    def embedding_width(self) -> int:
        return self.stages[self.output_stage - self._embedding_skips_output].output_width

    @property
    def _embedding_skips_output(self) -> bool:
        return self.output_stage > 0 and not isinstance(self.stages[-1].layer, Pooling)

    def initial_weights(
        self, random: np.random.Generator, output_bias: np.ndarray | float, typical_size: float
    ) -> dict[str, np.ndarray]:
        """Draw the first weights. `typical_size` is the mean size of the training graphs."""
        arrays = {}
        for name, weight in self.weights.items():
            if isinstance(weight.start, str):
                limit = math.sqrt(6 / sum(weight.shape[-2:]))
                arrays[name] = (2 * random.random(weight.shape, np.float32) - 1) * limit
            else:
                start = typical_size if weight.name == "typical_size" else weight.start
                arrays[name] = np.full(weight.shape, start, np.float32)
        for name in (f"{self.output_stage}.{part}.bias" for part in ("dense", "layer")):
            if name in arrays:
                arrays[name] += np.float32(output_bias)
        return arrays

    def checked(self, weights: Weights) -> dict[str, np.ndarray]:
        """Give arrays that the kernels can trust to have this network's shapes."""
        expected = {name: weight.shape for name, weight in self.weights.items()}
        found = {name: np.shape(array) for name, array in weights.items()}
        if found != expected:
            raise ValueError(f"Expected weights of the shapes {expected}, got {found}.")
        return {name: np.require(weights[name], np.float32, ["C", "A", "E"]) for name in expected}

    def steps(self, embed: bool = False) -> Iterator[tuple[str, Stage, str]]:
        """The stages that make the logits or embeddings: (prefix, stage, activation after it)."""
        for position, stage in enumerate(self.stages):
            if not (embed and self._embedding_skips_output and position == self.output_stage):
                is_hidden = stage.projects and position < self.output_stage
                yield f"{position}.", stage, self.activation if is_hidden else "linear"

    def forward(
        self, weights: Weights, batch: Batch, training: Training | None = None, embed: bool = False
    ) -> Tensor:
        """The targets' logits, (targets, outputs), or with `embed` what those are made from."""
        out: Tensor
        for out in self.activations(weights, batch, training, embed):  # noqa: B007
            pass
        pools = any(isinstance(stage.layer, Pooling) for stage in self.stages)
        return out[: batch.reach[0]] if embed and not pools and batch.reach is not None else out

    def activations(
        self, weights: Weights, batch: Batch, training: Training | None = None, embed: bool = False
    ) -> Iterator[Tensor | Sparse]:
        """The input of each of the `steps`, and then the output of the last."""
        x, edges, reach = batch
        reach = None if "member" in edges else reach  # whole graphs are never pruned
        remaining, activation, is_input = self.hops, "linear", True
        for prefix, stage, following in self.steps(embed):
            drop, noise = NO_DROPOUT, None
            if training is not None:
                rates, seeds, _ = training
                if stage.projects:
                    drop = Dropout(rates.inputs if is_input else rates.hidden, next(seeds))
                    is_input = False
                noise = Noise(Dropout(rates.edges, next(seeds)), Dropout(rates.hidden, next(seeds)))
            remaining -= stage.hops
            own = None if reach is None else reach[remaining : remaining + stage.hops + 1]
            x = ops.dropout(x, drop, activation)
            yield x
            x, moments = stage.apply(within(weights, prefix), x, edges, own, noise)
            if training is not None and moments is not None:
                training.updates[f"{prefix}norm.moments"] = moments
            activation = following
        yield ops.dropout(x, NO_DROPOUT, activation)


def architecture_of(family: Family, options: NetworkOptions, widths: Widths) -> Architecture:
    """Put residuals, norms and a readout round a family's layers, for settled options.

    The last layer with a kernel makes the output. A readout comes just before it if it is the
    linear head, else last.
    """
    layers = family.layers(options, widths.outputs)
    output = max(at for at, each in enumerate(layers) if isinstance(each, int) or each.projects)
    if options.readout is not None:
        layers.insert(output if options.linear_head else len(layers), Pooling(options.readout))
        output += options.linear_head
    # Terms computed beforehand begin with the input itself, which is a residual already.
    has_residual = options.residual and not options.precomputed
    stages, width = [], widths.features
    for position, layer in enumerate(layers):
        norm = options.norm if position < output else None
        if isinstance(layer, int):
            stages.append(Stage(width, None, layer, norm))
        elif layer.projects:
            units = layer.output_width(width) if has_residual else None
            stages.append(Stage(width, layer, units, norm, widths.edge_features))
        else:
            stages.append(Stage(width, layer))
        width = stages[-1].output_width
    return Architecture(tuple(stages), output, options.activation)
