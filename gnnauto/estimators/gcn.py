"""The estimators of a graph convolutional network."""

from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented
from gnnauto.families.gcn import GCN, GCNOptions
from gnnauto.families.options import with_parameters


@documented
@with_parameters
class GCNClassifier(GCNOptions, GraphClassifier):
    """Classify nodes or graphs with a graph convolutional network (Kipf and Welling 2017).

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GCNClassifier(random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """

    family = GCN()


@documented
@with_parameters
class GCNRegressor(GCNOptions, GraphRegressor):
    """Predict numbers for nodes or graphs with a graph convolutional network.

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = GCNRegressor(random_state=0).fit(graph.nodes([0, 3]), [2e6, 8e6])
    >>> (model.predict(graph.nodes([1, 2])) > 5e6).tolist()
    [False, True]
    """

    family = GCN()
