"""How a model reads edges, and the check that a later graph was built as the training one was."""

import warnings
from typing import Any, TypeVar

import numpy as np

from gnnauto.graph.arrays import sample_rows
from gnnauto.graph.cells import units_differ, written_unit
from gnnauto.graph.examples import Examples
from gnnauto.graph.graph import Graph

DIRECTIONS = ("forward", "ignore")
_OTHER_UNIT, _FEWEST_EDGES, _SAMPLE = 5, 20, 1000

_Examples = TypeVar("_Examples", bound=Examples)


def check_direction(direction: Any) -> None:
    if not (isinstance(direction, str) and direction in DIRECTIONS):
        raise ValueError(f'direction must be "forward" or "ignore", got {direction!r}.')


class EdgeRules:
    """What a model remembers of its training graph's edges.

    Parameters
    ----------
    examples : Nodes or Graphs
        The training examples, as the user gave them.
    direction : {"forward", "ignore"}
        Whether a node of a directed graph hears its sources alone, or the undirected graph.
    """

    def __init__(self, examples: Examples, direction: str) -> None:
        check_direction(direction)
        graph = examples.graph
        self.direction = direction
        self.table_options: dict[str, Any] = graph.table_options
        # A list may mix kinds of graph, and a graph with no edges is of every kind.
        tells = not examples.pools and graph.n_edges > 0
        self.directed = graph.directed if tells and direction == "forward" else None
        self.weighted = tells and graph.weighted
        self.typical_weight = _typical_weight(graph)

    def admit(self, examples: _Examples) -> _Examples:
        """Give the examples on the graph along whose `incoming` edges the model hears."""
        if examples.graph.n_edges:
            self._check(examples.graph)
            self._check_numbers(examples.graph)
        return examples.without_direction() if self.direction == "ignore" else examples

    def warn_of_other_units(self, examples: Examples) -> None:
        """For a model to which the size of the weights matters, and not only their ratios."""
        now, then = _typical_weight(examples.graph, examples.node_positions), self.typical_weight
        if now and then and not 1 / _OTHER_UNIT < now / then < _OTHER_UNIT:
            warnings.warn(
                f"The edge weights are on another scale (typically {now:.3g}, against {then:.3g} "
                "in training), so predictions may be wrong. Give them in the same units.",
                stacklevel=2,
            )

    def _check(self, graph: Graph) -> None:
        missing: dict[str, Any] = {}
        if self.directed not in (None, graph.directed):
            missing["directed"] = self.directed
        # A matrix whose values are all alike counts as unweighted, but keeps their size.
        if self.weighted and not graph.weighted and graph.weight_scale == 1:
            column = self.table_options.get("weight_column")
            missing |= {"weights": ...} if column is None else {"weight_column": column}
        if missing:
            cure = " and ".join(
                f"{name}={'...' if value is ... else repr(value)}"
                for name, value in missing.items()
            )
            if "weights" in missing:
                cure += ", or with the weights as the values of its adjacency"
            if self.table_options:
                cure += "; load_tables(..., **model.table_options_) reads as in training"
            trained = _describe(
                self.weighted, graph.directed if self.directed is None else self.directed
            )
            raise ValueError(
                f"The model was trained on {trained} edges, but this graph's are "
                f"{_describe(graph.weighted, graph.directed)}. Build it with {cure}."
            )

    def _check_numbers(self, graph: Graph) -> None:
        """Refuse weights or edge features that `load_tables` read otherwise than in training."""
        trained, later = map(_edge_styles, (self.table_options, graph.table_options))
        for name, now in later.items():
            then = trained.get(name, now)
            if now.get("unclear") and then.get("decimal") == ",":
                problem = "a point for decimals, but a comma in training"
            elif written_unit(now) and units_differ(then, now):
                problem = f"the unit {written_unit(now)!r}, which it did not have in training"
            else:
                continue
            raise ValueError(
                f"The edge column {name!r} was read with {problem}. Write it as in training; "
                "load_tables(..., **model.table_options_) reads it so."
            )


def _edge_styles(options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return options.get("conventions", {}).get("edges", {}).get("columns", {})


def _typical_weight(graph: Graph, targets: np.ndarray | None = None) -> float | None:
    """The median weight of the edges that lead to some nodes, if there are enough to tell."""
    edges = graph.incoming_weights
    if targets is not None:
        edges = edges[targets[sample_rows(len(targets), _SAMPLE)]]
    if edges.nnz < _FEWEST_EDGES:
        return None
    return float(np.median(edges.data[sample_rows(edges.nnz, _SAMPLE)]))


def _describe(weighted: bool, directed: bool) -> str:
    return f"{'' if weighted else 'un'}weighted, {'' if directed else 'un'}directed"
