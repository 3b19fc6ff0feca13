"""Reading other libraries' graphs, without importing those libraries."""

import re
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
    # Parallel edges add up, as in NetworkX's own matrices, whether or not some edge has a weight.
    weighted = weighted or (weight is not None and g.is_multigraph())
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
    shape = shapes.pop()
    # Tags, and vectors with too few or too many numbers, are the encoder's to read or refuse.
    if shapes or shape == () or any(np.asarray(value).dtype.kind == "U" for value in values):
        return pd.DataFrame({name: values})
    rows = [np.full(shape, np.nan) if value is None else np.asarray(value) for value in values]
    return pd.DataFrame(np.reshape(rows, (len(rows), -1))).add_prefix(f"{name}_")


def pyg_arguments(data: Any) -> dict[str, Any]:
    """Give the arguments of `Graph`, less `directed`, for a PyTorch Geometric `Data`."""
    edge_index, adj_t = (getattr(data, name, None) for name in ("edge_index", "adj_t"))
    if hasattr(data, "edge_types") or (edge_index is None and adj_t is None):
        raise TypeError(
            "from_pyg needs one torch_geometric Data object with an edge_index or an adj_t, but "
            f"got a {type(data).__name__} with neither. Index a data set first (dataset[0]), and "
            "convert HeteroData with to_homogeneous()."
        )
    features = _from_tensor(getattr(data, "x", None))
    if features is not None and features.ndim == 1:
        features = features.reshape(-1, 1)
    weights = _from_tensor(getattr(data, "edge_weight", None))
    edge_features = _from_tensor(getattr(data, "edge_attr", None))
    if edge_index is not None:
        edges = _from_tensor(edge_index).T
    else:
        targets, sources, values = _entries(adj_t)
        edges = np.column_stack([sources, targets])
        # ToSparseTensor sorts the edges' attributes as it does the entries, and moves one there.
        if values is not None and values.ndim > 1:
            edge_features = values
        elif values is not None and (values != 1).any():
            weights = values
    if weights is None and _has_edge_attribute(data, "weight", len(edges)):
        weights = _from_tensor(data.weight)
    return {
        "features": features,
        "edges": edges,
        "weights": None if weights is None else weights.reshape(-1),
        "edge_features": edge_features,
        "ids": range(data.num_nodes),
    }


def _has_edge_attribute(data: Any, name: str, n_edges: int) -> bool:
    """PyG itself tells the attributes of edges from those of nodes by their length."""
    return getattr(getattr(data, name, None), "shape", None) in ((n_edges,), (n_edges, 1))


def _entries(matrix: Any) -> list[Any]:
    """Give the rows, columns and values of a matrix of PyTorch's or torch_sparse's."""
    if hasattr(matrix, "coo"):
        return [_from_tensor(part) for part in matrix.coo()]
    if not hasattr(matrix, "detach") or "sparse" not in str(matrix.layout):
        entries = sp.coo_array(_from_tensor(matrix))
        return [entries.row, entries.col, entries.data]
    entries = matrix.detach().cpu().to_sparse_coo().coalesce()
    return [*entries.indices().numpy(), _from_tensor(entries.values())]


def _from_tensor(tensor: Any) -> Any:
    if not hasattr(tensor, "detach"):
        return tensor
    if "sparse" in str(getattr(tensor, "layout", "")):
        rows, columns, values = _entries(tensor)
        return sp.coo_array((values, (rows, columns)), shape=tuple(tensor.shape))
    tensor = tensor.detach().cpu()
    # NumPy lacks bfloat16 and the 8-bit floats, and SciPy lacks float16.
    is_narrow = re.search("float(16|8)", str(getattr(tensor, "dtype", "")))
    return (tensor.float() if is_narrow else tensor).numpy()
