"""Reading other libraries' graphs, without importing those libraries."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.ids import examples


def networkx_arguments(
    g: Any,
    features: Sequence[Hashable] | None,
    weight: Hashable | None,
    edge_features: Sequence[Hashable] | None,
) -> dict[str, Any]:
    """Give the arguments of `Graph` for a NetworkX graph."""
    if not hasattr(g, "is_multigraph"):
        raise TypeError(f"from_networkx needs a NetworkX graph, not a {type(g).__name__}.")
    edges = list(g.edges(data=True))
    weighted = weight is not None and any(weight in data for _, _, data in edges)
    if not weighted and edges and weight not in (None, "weight"):
        raise ValueError(f"No edge has the attribute {weight!r}.")
    edge_data = [data for _, _, data in edges]
    return {
        "features": _attributes([data for _, data in g.nodes(data=True)], features, "node"),
        "edge_features": _attributes(edge_data, edge_features, "edge") if edges else None,
        "edges": [(source, target) for source, target, _ in edges],
        "weights": [data.get(weight, 1) for _, _, data in edges] if weighted else None,
        "ids": list(g),
        "directed": g.is_directed(),
    }


def _attributes(
    items: list[dict[Hashable, Any]], names: Sequence[Hashable] | None, kind: str
) -> pd.DataFrame | None:
    names = [names] if isinstance(names, str) else names
    blocks = [_attribute(items, name, kind) for name in (() if names is None else names)]
    return pd.concat(blocks, axis=1) if blocks else None


def _attribute(items: list[dict[Hashable, Any]], name: Hashable, kind: str) -> pd.DataFrame:
    """Give an attribute of nodes or edges as one column, or as several if it is a vector."""
    values = [data.get(name) for data in items]
    shapes = {np.shape(value) for value in values if value is not None}
    if not shapes:
        known = dict.fromkeys(key for data in items for key in data)
        raise ValueError(f"No {kind} has the attribute {name!r}. They have: {examples(known, 20)}.")
    if len(shapes) > 1:
        raise ValueError(f"The attribute {name!r} has several shapes: {examples(sorted(shapes))}.")
    shape = shapes.pop()
    if shape == ():
        return pd.DataFrame({name: values})
    rows = [np.full(shape, np.nan) if value is None else np.asarray(value) for value in values]
    return pd.DataFrame(np.reshape(rows, (len(rows), -1))).add_prefix(f"{name}_")


def pyg_arguments(data: Any) -> dict[str, Any]:
    """Give the arguments of `Graph`, less `directed`, for a PyTorch Geometric `Data`."""
    if hasattr(data, "edge_types") or getattr(data, "edge_index", None) is None:
        raise TypeError(
            "from_pyg needs one torch_geometric Data object with an edge_index, but got a "
            f"{type(data).__name__} with none. Index a data set first (dataset[0]), and "
            "convert HeteroData with to_homogeneous()."
        )
    features = _from_tensor(getattr(data, "x", None))
    if features is not None and features.ndim == 1:
        features = features.reshape(-1, 1)
    weights = _from_tensor(getattr(data, "edge_weight", None))
    return {
        "features": features,
        "edges": _from_tensor(data.edge_index).T,
        "weights": None if weights is None else weights.reshape(-1),
        "edge_features": _from_tensor(getattr(data, "edge_attr", None)),
        "ids": range(data.num_nodes),
    }


def _from_tensor(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return tensor
    tensor = tensor.detach().cpu()
    if "sparse" not in str(getattr(tensor, "layout", "")):
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    rows, columns = entries.indices().numpy()
    return sp.coo_array((entries.values().numpy(), (rows, columns)), shape=tuple(tensor.shape))
