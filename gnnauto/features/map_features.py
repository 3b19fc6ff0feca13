"""The Pipeline step that transforms a graph's features and keeps its edges."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from gnnauto.features.encoder import check_feature_count
from gnnauto.features.table import select_columns
from gnnauto.graph import Graph, Nodes, as_examples
from gnnauto.graph.arrays import content_key


class MapFeatures(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a scikit-learn transformer to a graph's features.

    The transformer is fitted on the nodes given to `fit`, with their labels. It then maps the
    features of the whole graph, because every node passes messages. Given a list of graphs, it is
    fitted on all their nodes, which have no labels.

    Parameters
    ----------
    transformer : scikit-learn transformer
        It gets the features as the graph holds them: an array, a sparse matrix or a DataFrame.

    Attributes
    ----------
    transformer_ : scikit-learn transformer
        The fitted clone.
    n_features_in_ : int

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> graph = Graph([[0, 1, 2], [1, 0, 3], [5, 5, 4]], edges=[(0, 1), (1, 2)])
    >>> MapFeatures(PCA(2)).fit_transform(graph.nodes()).graph
    Graph(3 nodes, 2 undirected edges, 2 features)
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        """Fit the transformer on the features of these nodes, passing on `y` and `fit_params`."""
        self._fit("fit", X, y, fit_params)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit and transform. Labelled nodes get the rows of the transformer's own `fit_transform`.

        `TargetEncoder` cross-fits there, which keeps a node's label out of its features.
        """
        nodes = _with_features(X)
        if y is None or nodes.pools or not hasattr(self.transformer, "fit_transform"):
            return self.fit(X, y, **fit_params).transform(X)
        return self._transform(X, self._fit("fit_transform", X, y, fit_params))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container in which the transformer gives its features.

        Parameters
        ----------
        transform : {"default", "pandas"}, optional
            With "pandas" the graph's features are a DataFrame, and so keep their names. The
            result is `Nodes`, a graph or graphs either way. None changes nothing.
        """
        if transform not in (None, "default", "pandas"):
            raise ValueError(f'transform must be "default" or "pandas", not {transform!r}.')
        if transform is not None:
            # The transformer may be in use elsewhere.
            self.transformer = clone(self.transformer).set_output(transform=transform)
            if hasattr(self, "transformer_"):
                self.transformer_.set_output(transform=transform)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Give the transformer's names for the mapped features."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    def _fit(self, method: str, X: Any, y: Any, fit_params: dict[str, Any]) -> Any:
        given = _with_features(X)
        nodes, y = (given.graph.nodes(), None) if given.pools else (given, y)
        if not (hasattr(self.transformer, "fit") and hasattr(self.transformer, "transform")):
            raise TypeError(
                f"MapFeatures needs a transformer with fit and transform, not {self.transformer!r}."
                " Wrap a function in sklearn.preprocessing.FunctionTransformer."
            )
        self.transformer_ = clone(self.transformer)
        result = getattr(self.transformer_, method)(nodes.features, y, **fit_params)
        self.n_features_in_ = nodes.shape[1]
        fit_key = content_key(repr(self.transformer), nodes.graph.features_key, nodes.positions)
        self.step_ = f"{type(self.transformer).__name__}-{fit_key[:12]}"
        return result

    def transform(self, X: Any) -> Nodes | Graph | list[Graph]:
        """Give the same nodes, graph or graphs, with the features mapped."""
        check_is_fitted(self)
        return self._transform(X, None)

    def _transform(self, X: Any, own_rows: Any) -> Nodes | Graph | list[Graph]:
        given = _with_features(X)
        graph, features = given.graph, given.graph.features
        if hasattr(self.transformer_, "feature_names_in_") and hasattr(features, "columns"):
            features = select_columns(features, self.transformer_.feature_names_in_)
        else:
            check_feature_count(graph.n_features, self.n_features_in_)
        mapped = self.transformer_.transform(features)
        if own_rows is not None:
            mapped = _replace_rows(mapped, given.positions, own_rows)
        graph = graph.with_features(mapped, lineage=(*graph.lineage, self.step_))
        if not given.pools:
            return graph if isinstance(X, Graph) else Nodes(graph, given.positions)
        assert graph.offsets is not None
        return [
            member.with_features(_rows(graph.features, start, stop), lineage=graph.lineage)
            for member, (start, stop) in zip(given, pairwise(graph.offsets), strict=True)
        ]


def _rows(matrix: Any, start: int, stop: int) -> Any:
    if isinstance(matrix, pd.DataFrame):
        return matrix.iloc[start:stop].reset_index(drop=True)
    return matrix[start:stop]


def _replace_rows(matrix: Any, positions: np.ndarray, rows: Any) -> Any:
    order = np.arange(matrix.shape[0])
    order[positions] = len(order) + np.arange(len(positions))
    if isinstance(matrix, pd.DataFrame):
        return pd.concat([matrix, rows]).iloc[order].set_axis(matrix.index)
    if sp.issparse(matrix):
        return sp.vstack([matrix, rows], "csr")[order]
    return np.concatenate([matrix, rows])[order]


def _with_features(X: Any) -> Any:
    # The union of a slice also holds the graphs that were sliced off.
    given = X.alone() if getattr(X, "pools", False) else as_examples(X)
    if given is None:
        raise TypeError(
            f"MapFeatures needs a Graph, graph.nodes(...) or a list of graphs, but got a "
            f"{type(X).__name__}. If an earlier Pipeline step turned the nodes into that, wrap it "
            "in MapFeatures too."
        )
    if given.graph.features is None:
        raise ValueError("MapFeatures has nothing to transform: the graph has no features.")
    return given
