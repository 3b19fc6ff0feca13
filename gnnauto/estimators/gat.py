"""The graph attention network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gnnauto.estimators.base import GraphClassifier
from gnnauto.estimators.facts import Facts
from gnnauto.estimators.shared_docs import with_shared_docs

if TYPE_CHECKING:
    from gnnauto.training.network import Network


@with_shared_docs
class GATClassifier(GraphClassifier):
    """Classify nodes with a graph attention network (Veličković et al. 2018).

    Parameters
    ----------
    hidden_size : int or "auto", default="auto"
        The width of each head.
    heads : int, default=8
        The heads of each hidden layer, which are concatenated.
    output_heads : int, default=1
        The heads, averaged, of the graph layer that makes the output.
    attention_dropout : float or "auto", default="auto"
    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [0.0], [0.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GATClassifier(random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """

    _shape_options = (*GraphClassifier._shape_options, "heads", "output_heads")

    def __init__(
        self,
        *,
        hidden_size: int | str = "auto",
        heads: int = 8,
        output_heads: int = 1,
        attention_dropout: float | str = "auto",
        n_layers: int = 2,
        linear_head: bool | str = "auto",
        residual: bool | str = "auto",
        norm: str | None = None,
        activation: str = "elu",
        dropout: float | str = "auto",
        input_dropout: float | None = None,
        l2: float | str = "auto",
        learning_rate: float = 0.01,
        max_epochs: int | str = "auto",
        patience: int | None = 100,
        monitor: Any = "auto",
        validation_fraction: float | str | None = "auto",
        class_weight: Any = None,
        consistency: float | str = "auto",
        warm_start: bool = False,
        callbacks: list[Any] | None = None,
        scaling: str | None = "auto",
        n_neighbors: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def search_space(self, hp: Any) -> dict[str, Any]:
        """The parameters that `TunerSearchCV` tunes by default, drawn from KerasTuner's `hp`."""
        return {
            "heads": hp.Choice("heads", [1, 2, 4, 8]),
            "hidden_size": hp.Choice("hidden_size", [8, 16, 32]),
            "dropout": hp.Float("dropout", 0.0, 0.8, step=0.1),
            "l2": hp.Float("l2", 1e-6, 1e-2, sampling="log"),
        }

    def _defaults(self, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
        return {
            "hidden_size": 8,
            "linear_head": False,
            "residual": not facts.lean_on_graph,
            "dropout": 0.6 if facts.wide else 0.1,
            "attention_dropout": 0.3 if facts.wide and facts.lean_on_graph else 0.0,
            "l2": 2e-3 if facts.few_labels else 5e-5,
            "consistency": facts.consistency,
        }

    def _assemble(self, config: dict[str, Any], n_features: int, n_outputs: int) -> Network:
        from gnnauto.layers import GATConv
        from gnnauto.training.network import UNINITIALISED, stack

        units, heads, has_head = config["hidden_size"], config["heads"], config["linear_head"]
        hidden = [
            (GATConv(units, heads, **UNINITIALISED), units * heads)
            for _ in range(config["n_layers"] - (not has_head))
        ]
        last = (
            None
            if has_head
            else GATConv(n_outputs, config["output_heads"], "mean", **UNINITIALISED)
        )
        return stack(hidden, (last, n_outputs), [], n_features, config)

    def _floats_per_node_and_edge(self, config: dict[str, Any]) -> tuple[int, int]:
        return 7 * config["hidden_size"] * config["heads"], 20
