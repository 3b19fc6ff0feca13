"""Checks the plain tables that an estimator links itself."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import validate_data

from gnnauto.graph import as_examples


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
