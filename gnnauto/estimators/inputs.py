"""Turns an estimator's X into nodes or whole graphs, or says why it cannot."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import validate_data

from gnnauto.graph import Graph, Graphs, Nodes, as_examples


def require_examples(X: Any, whole_graphs: bool | None = None) -> Nodes | Graphs:
    """X with its edges. `whole_graphs` is what a fitted model predicts."""
    examples = as_examples(X)
    if examples is None:
        raise ValueError(
            "X must be graph.nodes(ids), a Graph or a list of graphs, got "
            f"{type(X).__name__}, which has no edges. If a Pipeline step made it, wrap that step: "
            "MapFeatures(StandardScaler()). Tools that copy X into an array, such as Bagging, "
            "OneVsOne, SelfTraining and scikit-learn's permutation_importance, lose the graph. For "
            "a table with no edges, set n_neighbors=k to link similar rows."
        )
    if whole_graphs and isinstance(examples, Nodes):
        raise ValueError(
            "This model was fitted on a list of graphs, and predicts once for each graph. "
            + ("Pass [graph]." if isinstance(X, Graph) else "Pass a list of graphs, not nodes.")
        )
    if whole_graphs is False and isinstance(examples, Graphs):
        raise ValueError(
            "This model was fitted on nodes, but a list of graphs asks for one prediction for each "
            "graph. Pass one graph at a time."
        )
    return examples


def require_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X as the plain table that ``n_neighbors`` links."""
    if as_examples(X) is not None:
        raise ValueError(
            "n_neighbors builds a graph for plain tables, but X already has a graph, whose "
            "edges would be lost. Set n_neighbors=None."
        )
    if isinstance(X, pd.DataFrame):
        return X
    return validate_data(estimator, X, reset=reset, accept_sparse="csr")
