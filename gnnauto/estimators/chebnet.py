"""The Chebyshev spectral network."""

from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented
from gnnauto.families.chebnet import ChebNet, ChebNetOptions
from gnnauto.families.options import with_parameters


@documented
@with_parameters
class ChebNetClassifier(ChebNetOptions, GraphClassifier):
    """Classify nodes or graphs with Chebyshev filters (Defferrard et al. 2016).

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = ChebNetClassifier(K=2, random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """

    family = ChebNet()


@documented
@with_parameters
class ChebNetRegressor(ChebNetOptions, GraphRegressor):
    """Predict numbers for nodes or graphs with Chebyshev filters.

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = ChebNetRegressor(K=2, random_state=0).fit(graph.nodes([0, 3]), [2e6, 8e6])
    >>> (model.predict(graph.nodes([1, 2])) > 5e6).tolist()
    [False, True]
    """

    family = ChebNet()
