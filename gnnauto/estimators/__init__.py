"""scikit-learn estimators on graphs. TensorFlow is imported when one is first used."""

from gnnauto.estimators.chebnet import ChebNetClassifier
from gnnauto.estimators.gat import GATClassifier

__all__ = ["ChebNetClassifier", "GATClassifier"]
