"""Lets stock ``Model.fit``, ``evaluate`` and ``predict`` run on a graph."""

from typing import Any

import keras
import numpy as np

from gnnauto.graph import as_examples
from gnnauto.layers.base import GraphLayer
from gnnauto.ops import Tensor


@keras.saving.register_keras_serializable("gnnauto")
class SelectNodes(keras.layers.Layer):
    """Keep the rows of the nodes that ``edges`` was prepared for. Put it last in a model.

    Called on ``[outputs, edges]``. Losses and metrics then see the labelled nodes alone.
    """

    def call(self, inputs: Any) -> Tensor:
        outputs, edges = inputs
        return keras.ops.take(outputs, edges["selected"], axis=0)


class GraphDataset(keras.utils.PyDataset):
    """One batch that holds a whole graph, since batches of 32 rows would cut its edges.

    Parameters
    ----------
    X : Nodes, Graph or list of Graph
        The nodes to train on or predict. The model gets all of their graph, as
        ``(features, edges)``, and picks them with :class:`SelectNodes`. Whole graphs come as
        their disjoint union, which :class:`Readout` pools.
    y : array-like, optional
        One target for each of `X`.
    sample_weight : array-like, optional
    layer : graph layer
        It prepares the edges.
    """

    def __init__(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, layer: GraphLayer
    ) -> None:
        super().__init__()
        edges = keras.tree.map_structure(keras.ops.convert_to_numpy, layer.prepare(X))
        nodes: Any = as_examples(X)
        features = np.asarray(nodes.graph.nodes(), np.float32)
        if not features.size or not np.isfinite(features).all():
            raise ValueError("Keras layers need numeric features with no missing values.")
        if y is None and sample_weight is not None:
            raise ValueError("sample_weight needs y.")
        self._batch: tuple[Any, ...] = ((features, edges),)
        for name, values in (("y", y), ("sample_weight", sample_weight)):
            if values is not None:
                if len(values) != len(nodes):
                    raise ValueError(f"X has {len(nodes)} rows, but {name} has {len(values)}.")
                self._batch += (np.asarray(values),)

    def inputs(self) -> tuple[Any, dict[str, Any]]:
        """The ``keras.Input`` pair ``(features, edges)``, for a functional model."""
        features, edges = self._batch[0]
        return keras.Input(features.shape[1:], name="nodes"), {
            name: keras.Input(array.shape[1:], dtype=array.dtype.name, name=name)
            for name, array in edges.items()
        }

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return (self._batch,)[index]
