"""The graph attention network."""

from typing import Any

from gnnauto.estimators.base import GraphEstimator
from gnnauto.estimators.facts import Facts
from gnnauto.estimators.memory import Shape
from gnnauto.estimators.parameters import with_parameters
from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented


@with_parameters
class GAT(GraphEstimator):
    """hidden_size : int or "auto", default="auto"
        The width of each head.
    heads : int, default=8
        The heads of each hidden layer, which are concatenated.
    output_heads : int, default=1
        The heads, averaged, of the graph layer that makes the output.
    attention_dropout : float or "auto", default="auto"
    """

    heads: int = 8
    output_heads: int = 1
    attention_dropout: float | str = "auto"
    activation: str = "elu"

    _shape_options = (*GraphEstimator._shape_options, "heads", "output_heads")
    _uses_edge_features = True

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
            "residual": not facts.lean_on_graph,
            "dropout": 0.6 if facts.wide else 0.1,
            "attention_dropout": 0.3 if facts.wide and facts.lean_on_graph else 0.0,
            "l2": 2e-3 if facts.few_labels else 5e-5,
        }

    def _layers(self, config: dict[str, Any], n_outputs: int) -> list[tuple[Any, int]]:
        from gnnauto.layers import GATConv
        from gnnauto.training.network import UNINITIALISED

        units, heads, has_head = config["hidden_size"], config["heads"], config["linear_head"]
        hidden = [
            (GATConv(units, heads, **UNINITIALISED), units * heads)
            for _ in range(config["n_layers"] - (not has_head))
        ]
        if has_head:
            return [*hidden, (None, n_outputs)]
        last = GATConv(n_outputs, config["output_heads"], "mean", **UNINITIALISED)
        return [*hidden, (last, n_outputs)]

    def _shape(self, config: dict[str, Any]) -> Shape:
        width = config["hidden_size"] * config["heads"]
        return Shape(config["n_layers"], width, 7 * width, 20, 1 + config["residual"])


@documented(GAT)
@with_parameters
class GATClassifier(GAT, GraphClassifier):
    """Classify nodes or graphs with a graph attention network (Veličković et al. 2018).

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [0.0], [0.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GATClassifier(random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """


@documented(GAT)
@with_parameters
class GATRegressor(GAT, GraphRegressor):
    """Predict numbers for nodes or graphs with a graph attention network.

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GATRegressor(random_state=0).fit(graph.nodes([0, 3]), [2e6, 8e6])
    >>> (model.predict(graph.nodes([1, 2])) > 5e6).tolist()
    [False, True]
    """
