"""The graph attention network."""

from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented
from gnnauto.families.gat import GAT, GATOptions
from gnnauto.families.options import with_parameters


@documented
@with_parameters
class GATClassifier(GATOptions, GraphClassifier):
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

    family = GAT()


@documented
@with_parameters
class GATRegressor(GATOptions, GraphRegressor):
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

    family = GAT()
