"""Cheap models that compete with the networks, and show what the graph adds."""

import math
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd, row_norms
from threadpoolctl import threadpool_limits

from gnnauto.features import FeatureEncoder
from gnnauto.graph import Graph, Nodes
from gnnauto.graph.cache import remember
from gnnauto.search.splits import Labelled

# Trees get a projection of wider features: their cost grows with every column.
_MAX_TREE_FEATURES = 64
_N_COMPONENTS = 32
_MAX_FEATURES_FOR_EXTREMES = 16
# Rows × columns × outputs: a sample of rows keeps a baseline cheap on any graph.
_MAX_CELLS = 5e7

# Gives a fitted baseline's held-out score.
Rate = Callable[[Any], float]
IsLate = Callable[[], bool]


class FeatureTable:
    """A graph's features as a table for ordinary models. It is fitted without labels."""

    def __init__(self, graph: Graph) -> None:
        self.encoder = FeatureEncoder("auto").fit(graph)
        self.directed = graph.directed
        self.components: np.ndarray | None = None
        self.key = self.encoder.key_ + graph.features_key + str(graph.directed)
        if self.encoder.n_features_out_ > _MAX_TREE_FEATURES and not self.encoder.identity_:
            sample = np.random.default_rng(0).permutation(graph.n_nodes)[:20_000]
            rows = self.encoded(graph, np.sort(sample))
            self.components = randomized_svd(rows, _N_COMPONENTS, n_iter=3, random_state=0)[2].T

    def encoded(self, graph: Graph, positions: np.ndarray) -> Any:
        rows = self.encoder.transform(graph, positions)
        return normalize(rows) if self.encoder.scaling_ == "row" else rows

    def narrow(self, graph: Graph, positions: np.ndarray) -> np.ndarray:
        rows = self.encoded(graph, positions)
        if self.components is not None:
            return rows @ self.components
        return rows.toarray() if sp.issparse(rows) else rows


@remember(
    lambda table, graph: (table.key, graph.features_key, graph.structure_key),
    entries=2,
    megabytes=1024,
    size=lambda matrix: matrix.nbytes,
)
def _with_neighbours(table: FeatureTable, graph: Graph) -> np.ndarray:
    """Each node's features, their means one and two hops away, and its degree."""
    edges = graph.undirected
    degrees = np.diff(edges.indptr)
    features = table.narrow(graph, np.arange(graph.n_nodes))
    own = np.column_stack([features, np.log1p(degrees)]).astype(np.float32)
    mean = normalize(edges, "l1")
    near = mean @ own
    blocks = [own, near, mean @ near]
    if table.directed:
        blocks.append(normalize(graph.incoming, "l1") @ own)
    if features.shape[1] <= _MAX_FEATURES_FOR_EXTREMES:
        linked = np.flatnonzero(degrees)
        extremes = np.zeros((2, *own.shape), np.float32)
        for column, values in enumerate(own.T):
            heard = values[edges.indices]
            extremes[0, linked, column] = np.minimum.reduceat(heard, edges.indptr[linked])
            extremes[1, linked, column] = np.maximum.reduceat(heard, edges.indptr[linked])
        blocks += [*extremes, np.sqrt(np.maximum(mean @ own**2 - near**2, 0))]
    return np.hstack(blocks)


class TableBaseline:
    """A scikit-learn classifier on the features, alone or with those of the neighbours.

    ``kind`` is "linear", "boosting" or "forest".
    """

    def __init__(self, kind: str, table: FeatureTable, neighbours: bool, seed: int) -> None:
        self.kind = kind
        self.table = table
        self.neighbours = neighbours
        self.seed = seed

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        """Fit ever more flexible models while the held-out score rises, and keep the best."""
        self.classes_ = np.unique(train.y)
        train = self._sample(train)
        rows, codes = self._rows(train.X), np.searchsorted(self.classes_, train.y)
        best, best_score, n_worse = None, -math.inf, 0
        # On small tables, threads spend longer waiting for each other than working.
        threads = 1 if rows.size < 1e6 else None
        with (
            threadpool_limits(threads),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for model in self._stages(rows):
                self.model_ = model.fit(rows, codes, sample_weight=train.weights)
                score = rate(self)
                n_worse = n_worse + 1 if score < best_score else 0
                if best is None or score >= best_score:
                    best, best_score = deepcopy(model), score
                if is_late() or n_worse == 2:
                    break
        self.model_ = best
        return self

    def predict_proba(self, X: Nodes) -> np.ndarray:
        return self.model_.predict_proba(self._rows(X))

    def _stages(self, rows: Any) -> Iterator[Any]:
        n_rows = rows.shape[0]
        model: Any
        if self.kind == "linear":
            model = LogisticRegression(max_iter=60, tol=1e-4, warm_start=True)
            scale = float(row_norms(rows, squared=True).mean()) or 1.0
            for strength in (0.3, 3, 30, 300):
                yield model.set_params(C=strength / scale)
        elif self.kind == "boosting":
            model = HistGradientBoostingClassifier(
                learning_rate=0.15 if len(self.classes_) > 2 else 0.06,
                max_leaf_nodes=int(np.clip(n_rows // 100, 6, 31)),
                min_samples_leaf=int(np.clip(n_rows // 40, 1, 20)),
                l2_regularization=1.0,
                max_features=0.3,
                max_bins=63,
                early_stopping=False,
                warm_start=True,
                random_state=self.seed,
            )
            # An iteration grows a tree for each class.
            for n_iterations in (10, 30, 70) if len(self.classes_) > 2 else (25, 60, 120, 250, 500):
                yield model.set_params(max_iter=n_iterations)
        else:
            yield ExtraTreesClassifier(
                100, min_samples_leaf=2, max_leaf_nodes=500, random_state=self.seed
            )

    def _rows(self, X: Nodes) -> Any:
        if self.neighbours:
            return _with_neighbours(self.table, X.graph)[X.positions]
        columns = self.table.encoded if self.kind == "linear" else self.table.narrow
        return columns(X.graph, X.positions)

    def _sample(self, train: Labelled) -> Labelled:
        probe = self._rows(train.X[:100])
        cells_per_row = max(probe.size / probe.shape[0], 1) * max(len(self.classes_), 8)
        share = _MAX_CELLS / cells_per_row / len(train.y)
        if share >= 1:
            return train
        _, first, codes, counts = np.unique(
            train.y, return_index=True, return_inverse=True, return_counts=True
        )
        chances = np.maximum(share, 100 / counts)[codes]
        chances[first] = 1
        kept = np.random.default_rng(self.seed).random(len(codes)) < chances
        return train.rows(np.flatnonzero(kept))


class ClassShares:
    """Predicts the share of each class: the score of knowing nothing."""

    def fit(self, train: Labelled, rate: Rate, is_late: IsLate) -> Self:
        self.classes_, codes = np.unique(train.y, return_inverse=True)
        totals = np.bincount(codes, train.weights)
        self.shares_ = totals / totals.sum()
        return self

    def predict_proba(self, X: Nodes) -> np.ndarray:
        return np.tile(self.shares_, (len(X), 1))
