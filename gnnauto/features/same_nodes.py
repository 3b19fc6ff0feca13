"""Which nodes two graphs have in common, by the evidence that fitted models go by."""

import numpy as np

from gnnauto.features.encoder import FeatureEncoder
from gnnauto.features.recognition import KnownNodes, signatures_of
from gnnauto.graph import Graph


def same_nodes(first: Graph, second: Graph) -> np.ndarray:
    """Give the position in `first` of each node of `second`, or -1 if it is another node."""
    if first is second:
        return np.arange(first.n_nodes)
    encoder = FeatureEncoder().fit(first)
    if encoder.identity_ is not None:
        return KnownNodes(first).recognise(second).rows
    before, now = (signatures_of(encoder.transform(graph)) for graph in (first, second))
    return KnownNodes(first, before).recognise(second, now).rows
