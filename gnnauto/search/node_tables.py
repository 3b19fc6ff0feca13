"""Tables with a row for each node or whole graph, for models that know nothing of graphs."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gnnauto.features import EdgeEncoder, FeatureEncoder
from gnnauto.features.identity import IdentityEncoder
from gnnauto.graph import Graph
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import remember

# Trees get a projection of wider features: their cost grows with every column.
_MAX_TREE_FEATURES = 64
_N_COMPONENTS = 32
_MAX_FEATURES_FOR_SPREAD = 16
# Each of five inductive folds has its own, for a training and a validation graph.
_N_TABLES = 10


class UnrelatedGraphError(ValueError):
    """The graph does not hold the nodes that a model knows by id."""


class ValuesById:
    """A row of numbers for each node of one graph, which follows its id into other graphs."""

    def __init__(self, graph: Graph, values: np.ndarray) -> None:
        self.identity = IdentityEncoder(graph)
        self.values = values

    def in_graph(self, graph: Graph) -> np.ndarray:
        """Return the rows in that graph's order, with zeros for its new nodes."""
        if self.identity.is_fitted_on(graph):
            return self.values
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = self.identity.fitted_rows(graph)
        except ValueError as error:
            raise UnrelatedGraphError("This graph only reuses the training ids.") from error
        values = np.where(rows[:, None] >= 0, self.values[rows], 0)
        if not values.any():
            raise UnrelatedGraphError("This graph holds none of the training nodes.")
        return values


class FeatureTable:
    """Encodes features, and narrows wide ones. It is fitted without labels."""

    def __init__(self, graph: Graph) -> None:
        self.encoder = FeatureEncoder("auto").fit(graph)
        self.has_features = self.encoder.identity_ is None
        self.edge_encoder = None if graph.edge_table is None else EdgeEncoder().fit(graph)
        self.member_size = 1.0 if graph.offsets is None else float(np.diff(graph.offsets).mean())
        self.directed = graph.directed
        self.components: np.ndarray | None = None
        self.key = self.encoder.key_ + graph.features_key + str(graph.directed)
        self.key += f"{graph.edge_features_key} {self.member_size}"
        if self.has_features and self.encoder.n_features_out_ > _MAX_TREE_FEATURES:
            sample = np.random.default_rng(0).permutation(graph.n_nodes)[:20_000]
            self.components = _main_directions(self.encoded(graph, np.sort(sample)))

    @property
    def narrow_width(self) -> int:
        if not self.has_features:
            return 0
        return self.encoder.n_features_out_ if self.components is None else _N_COMPONENTS

    def encoded(self, graph: Graph, positions: np.ndarray) -> Any:
        return self.encoder.transform(graph, positions)

    def narrow(self, graph: Graph, positions: np.ndarray) -> np.ndarray:
        if not self.has_features:
            return np.zeros((len(positions), 0))
        rows = self.encoded(graph, positions)
        if self.components is not None:
            return settle(rows @ self.components.astype(np.float64))
        return rows.toarray() if sp.issparse(rows) else rows


def settle(values: np.ndarray) -> np.ndarray:
    """Round off what the order of a sum decides, which could tip a tree the other way."""
    return values.round(5).astype(np.float32)


def averaging(edges: sp.csr_array) -> sp.csr_array:
    return normalize(edges.astype(np.float64), "l1", copy=False)


def _main_directions(matrix: Any) -> np.ndarray:
    return np.ascontiguousarray(
        randomized_svd(matrix, _N_COMPONENTS, n_iter=3, random_state=0)[2].T
    )


def _key(table: FeatureTable, graph: Graph, *options: bool) -> tuple[Any, ...]:
    members = content_key(graph.offsets)
    content = graph.features_key, graph.structure_key, graph.edge_features_key, members
    return table.key, *content, *options


@remember(_key, entries=_N_TABLES, megabytes=2048, size=lambda matrix: matrix.nbytes)
def neighbour_table(table: FeatureTable, graph: Graph) -> np.ndarray:
    """Each node's features and degree, their means one and two hops away, and their spread."""
    edges = graph.undirected
    degrees = np.diff(edges.indptr)
    features = table.narrow(graph, np.arange(graph.n_nodes))
    own = np.column_stack([features, np.log1p(degrees)])
    mean = averaging(edges)
    near = mean @ own
    # The share of its neighbours' attention that a node gets: one step of PageRank.
    blocks = [own, near, mean @ near, np.log1p(mean.sum(axis=0))[:, None]]
    if table.directed:
        blocks.append(averaging(graph.incoming) @ own)
    if table.edge_encoder is not None:
        shares = averaging(graph.incoming)
        by_edge = shares.data, np.arange(shares.nnz), shares.indptr
        pooling = sp.csr_array(by_edge, (graph.n_nodes, shares.nnz))
        blocks.append(pooling @ table.edge_encoder.transform(graph))
    few = slice(None) if features.shape[1] <= _MAX_FEATURES_FOR_SPREAD else slice(-1, None)
    blocks.append(np.sqrt(np.maximum(mean @ own[:, few] ** 2 - near[:, few] ** 2, 0)))
    linked = np.flatnonzero(degrees)
    for values in own[:, few].T:
        heard, extremes = values[edges.indices], np.zeros((len(own), 2), np.float32)
        extremes[linked, 0] = np.minimum.reduceat(heard, edges.indptr[linked])
        extremes[linked, 1] = np.maximum.reduceat(heard, edges.indptr[linked])
        blocks.append(extremes)
    return np.hstack([settle(block) for block in blocks])


@remember(_key, entries=2 * _N_TABLES, megabytes=512, size=lambda matrix: matrix.nbytes)
def member_table(table: FeatureTable, union: Graph, with_edges: bool) -> np.ndarray:
    """For each graph of a union: its size, and the mean, sum and maximum of its nodes' rows."""
    everyone = np.arange(union.n_nodes)
    rows = neighbour_table(table, union) if with_edges else table.narrow(union, everyone)
    offsets: Any = union.offsets
    sizes = np.diff(offsets)[:, None]
    sums = np.add.reduceat(rows, offsets[:-1], dtype=np.float64)
    blocks = [sizes / table.member_size, np.log(sizes), sums / sizes, sums / table.member_size]
    blocks.append(np.maximum.reduceat(rows, offsets[:-1]))
    if with_edges:
        n_edges = np.diff(union.undirected.indptr[offsets])[:, None] / 2
        # Edges beyond a tree's close cycles.
        blocks += [n_edges / table.member_size, np.arcsinh(n_edges - sizes + 1)]
    return settle(np.hstack(blocks))


@remember(
    lambda graph: (graph.ids_key, graph.structure_key),
    entries=_N_TABLES,
    megabytes=1024,
    size=lambda links: links.values.nbytes,
)
def link_directions(graph: Graph) -> ValuesById:
    """The main directions among the adjacency's rows: who tends to link to whom."""
    return ValuesById(graph, _main_directions(normalize(graph.undirected)))
