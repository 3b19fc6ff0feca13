"""scikit-learn estimators on graphs. TensorFlow is imported when one is first used."""

from gnnauto.estimators.chebnet import ChebNetClassifier, ChebNetRegressor
from gnnauto.estimators.gat import GATClassifier, GATRegressor

__all__ = ["ChebNetClassifier", "ChebNetRegressor", "GATClassifier", "GATRegressor"]
