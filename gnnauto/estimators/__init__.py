"""scikit-learn estimators on graphs. TensorFlow is imported when one is first trained."""

from gnnauto.estimators.base import GraphEstimator
from gnnauto.estimators.chebnet import ChebNetClassifier, ChebNetRegressor
from gnnauto.estimators.gat import GATClassifier, GATRegressor
from gnnauto.estimators.gcn import GCNClassifier, GCNRegressor
from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.sage import SAGEClassifier, SAGERegressor
from gnnauto.families import family_named

__all__ = [
    "ChebNetClassifier",
    "ChebNetRegressor",
    "GATClassifier",
    "GATRegressor",
    "GCNClassifier",
    "GCNRegressor",
    "GraphClassifier",
    "GraphEstimator",
    "GraphRegressor",
    "SAGEClassifier",
    "SAGERegressor",
    "estimator_class",
]

_CLASSIFIERS = GATClassifier, ChebNetClassifier, GCNClassifier, SAGEClassifier
_REGRESSORS = GATRegressor, ChebNetRegressor, GCNRegressor, SAGERegressor


def estimator_class(family: str, regression: bool) -> type[GraphEstimator]:
    """The regressor or the classifier of the family with this name."""
    wanted = type(family_named(family))
    kinds = _REGRESSORS if regression else _CLASSIFIERS
    return next(kind for kind in kinds if type(kind.family) is wanted)
