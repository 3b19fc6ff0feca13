"""Tables with a row for each node or whole graph, for models that know nothing of graphs."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gnnauto.features import EdgeEncoder, FeatureEncoder
from gnnauto.features.identity import refuse_unrelated
from gnnauto.features.recognition import KnownNodes, first_found, signatures_of
from gnnauto.graph import Graph, Nodes
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import budget, remember

# Trees get a projection of wider features: their cost grows with every column.
_MAX_TREE_FEATURES = 64
_N_COMPONENTS = 32
_MAX_FEATURES_FOR_SPREAD = 16
# Each of five inductive folds has its own, for a training and a validation graph.
_N_TABLES = 10
_VALUES_PER_CHUNK = 4_000_000


class FeatureTable:
    """Encodes features, and narrows wide ones. It is fitted without labels."""

    def __init__(self, graph: Graph, encoder: FeatureEncoder | None = None) -> None:
        self.reads_undirected = self.also_reads_incoming = False  # as tables from format 1 do
        self.encoder = encoder or FeatureEncoder("auto").fit(graph)
        self.has_features = self.encoder.identity_ is None
        self.edge_encoder = None if graph.edge_table is None else EdgeEncoder().fit(graph)
        self.member_size = 1.0 if graph.offsets is None else float(np.diff(graph.offsets).mean())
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
        # Text is slow to encode, and every fold and stage asks again.
        is_table = self.has_features and isinstance(graph.features, pd.DataFrame)
        if is_table and 12 * graph.n_nodes * self.encoder.values_per_row_ < budget() / 2:
            return _encoded_table(self.encoder, graph)[positions]
        return self.encoder.transform(graph, positions)

    def narrow(self, graph: Graph, positions: np.ndarray) -> np.ndarray:
        if not self.has_features:
            return np.zeros((len(positions), 0))
        rows = self.encoded(graph, positions)
        if self.components is not None:
            return rounded(rows @ self.components.astype(np.float64))
        return rows.toarray() if sp.issparse(rows) else rows


class ValuesById:
    """A row of numbers for each node of one graph, which follows that node into other graphs."""

    def __init__(self, table: FeatureTable, graph: Graph, values: np.ndarray) -> None:
        self.table = table
        self.known = _known_nodes(table, graph)
        self.values = values

    def in_graph(self, graph: Graph) -> np.ndarray:
        """Return the rows in that graph's order, with zeros for its new nodes."""
        rows = self._rows(graph)
        return np.where(rows[:, None] >= 0, self.values[rows], 0)

    def reaches(self, X: Nodes) -> np.ndarray:
        """Return which of the nodes are known, or hear a known one within two hops."""
        edges, reached = X.graph.incoming, self._rows(X.graph) >= 0
        for _ in range(0 if reached.all() else 2):
            reached |= edges @ reached.astype(np.float32) > 0
        return reached[X.positions]

    def _rows(self, graph: Graph) -> np.ndarray:
        return first_found(self.known, graph, lambda: self._recognise(graph))

    def _recognise(self, graph: Graph) -> np.ndarray:
        found = self.known.recognise(graph, _signatures(self.table, graph))
        if not self.table.has_features:
            refuse_unrelated(found)
        if found.n_doubtful > np.count_nonzero(found.rows >= 0):
            warnings.warn(
                f"{found.n_doubtful:,} nodes have the numbers of training nodes, and features that "
                "are alike but not the same. They count as new, so training labels do not spread "
                "from them. If they are the same nodes, give them text ids, in training too.",
                stacklevel=2,
            )
        return found.rows


def rounded(values: np.ndarray) -> np.ndarray:
    """Round off what the order of a sum decides, which could tip a tree the other way."""
    return values.round(5).astype(np.float32)


def averaging(edges: sp.csr_array) -> sp.csr_array:
    return normalize(edges.astype(np.float64), "l1", copy=False)


def over_source_degree(edges: sp.csr_array) -> sp.csr_array:
    """Divide each edge's weight by the total that its source hears.

    Along a one-way edge a source may hear less than it sends, or nothing; the share is then 1.
    """
    edges = edges.astype(np.float64)
    edges.data /= np.maximum(edges.sum(axis=1)[edges.indices], edges.data)
    return edges


def _main_directions(matrix: Any) -> np.ndarray:
    return np.ascontiguousarray(
        randomized_svd(matrix, _N_COMPONENTS, n_iter=3, random_state=0)[2].T
    )


def _key(table: FeatureTable, graph: Graph, *options: bool) -> tuple[Any, ...]:
    members = content_key(graph.offsets)
    content = graph.features_key, graph.structure_key, graph.edge_features_key, members
    return table.key, table.reads_undirected, *content, *options


@remember(lambda encoder, graph: (encoder.key_, graph.features_key), entries=_N_TABLES)
def _encoded_table(encoder: FeatureEncoder, graph: Graph) -> Any:
    return encoder.transform(graph)


@remember(lambda table, graph: (table.encoder.key_, graph.features_key), entries=_N_TABLES)
def _signatures(table: FeatureTable, graph: Graph) -> np.ndarray | None:
    if not table.has_features:
        return None
    n_chunks = 1 + int(graph.n_nodes * table.encoder.values_per_row_ // _VALUES_PER_CHUNK)
    chunks = np.array_split(np.arange(graph.n_nodes), n_chunks)
    return np.concatenate([signatures_of(table.encoded(graph, rows)) for rows in chunks])


@remember(lambda table, graph: (*_key(table, graph), graph.ids_key), entries=_N_TABLES)
def _known_nodes(table: FeatureTable, graph: Graph) -> KnownNodes:
    return KnownNodes(graph, _signatures(table, graph))


@remember(_key, entries=_N_TABLES)
def neighbour_table(table: FeatureTable, graph: Graph) -> np.ndarray:
    """Each node's features and degree, their means one and two hops away, and their spread."""
    undirected = table.reads_undirected
    incoming = graph.incoming if undirected else graph.incoming_weights
    edges = graph.undirected if undirected else incoming
    degrees = np.diff(edges.indptr)
    features = table.narrow(graph, np.arange(graph.n_nodes))
    own = np.column_stack([features, np.log1p(degrees)])
    mean = averaging(edges)
    near = mean @ own
    # The share of its neighbours' attention that a node gets.
    attention = mean.sum(axis=0) if undirected else over_source_degree(edges).sum(axis=1)
    blocks = [own, near, mean @ near, np.log1p(attention)[:, None]]
    if table.also_reads_incoming:
        blocks.append(averaging(incoming) @ own)
    if table.edge_encoder is not None:
        shares = averaging(incoming)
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
    return np.hstack([rounded(block) for block in blocks])


@remember(_key, entries=2 * _N_TABLES)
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
        edges = union.undirected if table.reads_undirected else union.incoming
        n_edges = np.diff(edges.indptr[offsets])[:, None] / 2
        # Edges beyond a tree's close cycles.
        blocks += [n_edges / table.member_size, np.arcsinh(n_edges - sizes + 1)]
    return rounded(np.hstack(blocks))


def link_directions(table: FeatureTable, X: Nodes) -> ValuesById:
    """The main directions among the adjacency's rows: who tends to link to whom."""
    # The rows of other nodes would tell a training node whom its sources go on to link to.
    rows = np.unique(X.positions) if X.graph.directed else None
    return ValuesById(table, X.graph, _link_directions(X.graph, rows))


@remember(lambda graph, rows: (graph.structure_key, content_key(rows)), entries=_N_TABLES)
def _link_directions(graph: Graph, rows: np.ndarray | None) -> np.ndarray:
    return _main_directions(normalize(graph.incoming if rows is None else graph.incoming[rows]))
