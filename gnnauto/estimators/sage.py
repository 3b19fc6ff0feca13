"""The estimators of GraphSAGE."""

from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented
from gnnauto.families.options import with_parameters
from gnnauto.families.sage import SAGE, SAGEOptions


@documented
@with_parameters
class SAGEClassifier(SAGEOptions, GraphClassifier):
    """Classify nodes or graphs with GraphSAGE (Hamilton et al. 2017).

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = SAGEClassifier(random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """

    family = SAGE()


@documented
@with_parameters
class SAGERegressor(SAGEOptions, GraphRegressor):
    """Predict numbers for nodes or graphs with GraphSAGE.

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = SAGERegressor(random_state=0).fit(graph.nodes([0, 3]), [2e6, 8e6])
    >>> (model.predict(graph.nodes([1, 2])) > 5e6).tolist()
    [False, True]
    """

    family = SAGE()
