"""A k-nearest-neighbour graph for rows that come with no edges."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from gnnauto.features.columns import Number, is_number_dtype
from gnnauto.features.encoder import FeatureEncoder, check_feature_count
from gnnauto.features.parsing import as_text
from gnnauto.features.table import select_columns
from gnnauto.graph import Graph, Nodes
from gnnauto.graph.node_features import is_read_only_map


class NeighbourGraph(BaseEstimator):
    """Link each row to the nearest training rows, by Euclidean distance between encoded features.

    Training rows are linked both ways. A new row only hears training rows, so its prediction
    depends on no other new row. Of equally near training rows, the earlier ones are taken.

    Parameters
    ----------
    n_neighbors : int, default=5
        With fewer training rows than this, all are taken.
    """

    encoder_: FeatureEncoder
    n_features_in_: int
    rows_: Any
    points_: Any
    edges_: np.ndarray

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any = None) -> Self:
        """Link the training rows: an array, a sparse matrix or a DataFrame."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Nodes:
        """Link the training rows, and give them as the nodes of their graph."""
        k = self.n_neighbors
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise ValueError(f"n_neighbors must be a positive integer, not {k!r}.")
        rows = _unlinked(X)
        self.encoder_ = FeatureEncoder().fit(rows)
        if self.encoder_.identity_ is not None:
            raise ValueError(
                "n_neighbors needs features to measure distances by, but X has no usable column. "
                + " ".join(self.encoder_.notes_[:-1])
            )
        self.n_features_in_ = rows.n_features
        self.rows_ = _storable(rows.features)
        self.points_ = self.encoder_.transform(rows)

        nearest = self._nearest(self.points_, int(k) + 1)
        is_self = nearest == np.arange(rows.n_nodes)[:, None]
        # Among many duplicates a row may not find itself; then the farthest goes instead.
        is_self[~is_self.any(axis=1), -1] = True
        self.edges_ = np.column_stack([nearest[~is_self], np.nonzero(~is_self)[0]]).astype(np.int32)
        return Graph(rows.features, edges=self.edges_, ids=rows.ids).nodes()

    def transform(self, X: Any) -> Nodes:
        """Give new rows as nodes of a directed graph that starts with the training rows."""
        check_is_fitted(self)
        rows = _unlinked(X)
        n_fitted = self.points_.shape[0]
        nearest = self._nearest(self.encoder_.transform(rows), self.n_neighbors)
        new = np.arange(n_fitted, n_fitted + rows.n_nodes)
        heard = np.column_stack([nearest.ravel(), np.repeat(new, nearest.shape[1])])
        graph = Graph(
            self._after_training_rows(rows.features),
            edges=np.concatenate([self.edges_, self.edges_[:, ::-1], heard]),
            ids=range(n_fitted + rows.n_nodes),
            directed=True,
        )
        graph._anchor(n_fitted)
        return Nodes(graph, new)

    def _nearest(self, points: Any, k: int) -> np.ndarray:
        """Find the nearest training rows, with the same answer in any batch.

        Matrix products round differently for different batch shapes, which would break ties at
        random. So points are put on an integer grid, where float64 products are exact, and one
        more coordinate adds a fraction to each squared distance that grows with the row number.
        """
        n_fitted = self.points_.shape[0]
        longest = float(row_norms(self.points_).max()) or 1.0
        steps = 2.0 ** np.floor(np.log2(2**23 / np.sqrt(n_fitted) / longest))

        def on_grid(matrix: Any, last: np.ndarray) -> Any:
            matrix = matrix.astype(np.float64) * steps
            if sp.issparse(matrix):
                return sp.hstack([matrix.rint(), sp.csr_array(last[:, None])], format="csr")
            return np.column_stack([np.rint(matrix), last])

        from sklearn.neighbors import NearestNeighbors  # slow to import, and seldom needed

        search = NearestNeighbors(n_neighbors=min(k, n_fitted))
        search.fit(on_grid(self.points_, np.sqrt(np.arange(n_fitted) / n_fitted)))
        return search.kneighbors(on_grid(points, np.zeros(points.shape[0])), return_distance=False)

    def _after_training_rows(self, features: Any) -> Any:
        if not isinstance(self.rows_, list):
            if isinstance(features, pd.DataFrame):
                features = features.to_numpy(np.float64, na_value=np.nan)
            if sp.issparse(self.rows_) or sp.issparse(features):
                return sp.vstack([sp.csr_array(self.rows_), sp.csr_array(features)])
            return np.concatenate([self.rows_, features])
        names = self.encoder_.columns_
        if isinstance(features, pd.DataFrame):
            assert self.encoder_.table_ is not None
            features = select_columns(features, self.encoder_.table_.names).reindex(columns=names)
        else:
            check_feature_count(features.shape[1], self.n_features_in_)
            features = pd.DataFrame(sp.csr_array(features).toarray(), columns=names)
        assert self.encoder_.table_ is not None
        numbers = {reader.name: reader for reader in self.encoder_.table_.numbers}
        columns = []
        for old, (name, new) in zip(self.rows_, features.items(), strict=True):
            if isinstance(reader := numbers.get(name), Number):
                new = _written_like(old, new, reader)
            pair = pd.Series(old), pd.Series(_plain_column(new))
            columns.append(pd.concat(pair, ignore_index=True))
        return pd.concat(columns, axis=1).set_axis(names, axis=1)


def _unlinked(X: Any) -> Graph:
    # The model keeps these rows, and joblib hands its workers maps of short-lived files.
    X = np.array(X) if is_read_only_map(X) else X
    return Graph(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X, edges=[])


def _written_like(old: np.ndarray, new: pd.Series, reader: Number) -> pd.Series:
    """One column has one decimal mark, so new numbers must be written as the training rows are."""
    if is_number_dtype(old.dtype) and new.dtype.kind == "O":
        return pd.Series(reader.read(new))
    if old.dtype == object and is_number_dtype(new.dtype) and reader.decimal == ",":
        return as_text(new).str.replace(".", ",", regex=False)
    return new


def _storable(features: Any) -> Any:
    """Turn a DataFrame into a list of plain arrays, which can be saved without pickle."""
    if not isinstance(features, pd.DataFrame):
        return features
    return [_plain_column(column) for _, column in features.items()]


def _plain_column(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return column.to_numpy()
    if is_number_dtype(column.dtype):
        return column.to_numpy(np.float64, na_value=np.nan)
    return as_text(column).to_numpy(object, na_value=None)
