"""The graph that estimators learn from."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gnnauto.graph.arrays import content_key, freeze
from gnnauto.graph.convert import networkx_arguments, pyg_arguments
from gnnauto.graph.edge_features import EdgeTable, merge_edge_features
from gnnauto.graph.ids import IdIndex, distinct_ids, id_series
from gnnauto.graph.labels import beside, by_id, has_labels, labelled_adjacency, shares_index
from gnnauto.graph.merging import Merge
from gnnauto.graph.node_features import Features, is_read_only_map, own_features, take_rows
from gnnauto.graph.nodes import Nodes
from gnnauto.graph.structure import (
    Structure,
    check_weights,
    edge_ends,
    from_adjacency,
    from_merge,
    merge_edges,
)


class Graph:
    """Nodes with features, and the edges along which they pass messages.

    A graph is immutable, keeps its own copy of what it is given, and holds no labels.

    Parameters
    ----------
    features : array, sparse matrix or DataFrame of shape (n_nodes, n_features), optional
        A row for each node. Arrays must be finite, and are stored as float32. A DataFrame may
        mix numbers, categories, dates, text, vectors, lists of tags and missing values. A
        read-only memory map is used in place, so its file must not change.
    edges : array-like of shape (n_edges, 2), optional
        Pairs of ids, source first. Self-loops are ignored, and repeats count once.
    adjacency : sparse matrix, array or DataFrame of shape (n_nodes, n_nodes), optional
        In place of `edges`: ``adjacency[i, j]`` is the weight of the edge from row i to row j.
        If its non-zero values are all alike, the graph is unweighted. A DataFrame's labels are
        node ids.
    weights : array-like of shape (n_edges,), optional
        The strength of each of `edges`. Repeated edges add up, and 0 is no edge. Only the ratios
        matter, unless a network sums its neighbours or has an unnormalised Laplacian.
    edge_features : array or DataFrame of shape (n_edges,) or (n_edges, d), optional
        A row for each of `edges`, which GAT's attention reads. NaN means missing, and a DataFrame
        may hold categories and dates too. Those of repeated edges are averaged.
    ids : array-like of shape (n_nodes,), optional
        Distinct labels for the rows. By default a DataFrame's index, else 0 to n_nodes - 1.
        Given `edges` alone, the nodes are the ids that occur there, sorted. A DataFrame whose
        index holds the same ids is put in their order.
    directed : bool, default=False
        If True, messages flow from source to target only. Otherwise each edge goes both ways.

    Examples
    --------
    >>> graph = Graph([[1.0], [2.0], [4.0]], edges=[("a", "b"), ("b", "c")], ids=["a", "b", "c"])
    >>> graph
    Graph(3 nodes, 2 undirected edges, 1 feature)
    >>> graph.nodes(["c", "a"]).shape
    (2, 1)
    """

    _table_options: Mapping[str, Any] = {}

    def __init__(
        self,
        features: Any = None,
        *,
        edges: Any = None,
        adjacency: Any = None,
        weights: Any = None,
        edge_features: Any = None,
        ids: Any = None,
        directed: bool = False,
    ) -> None:
        if (edges is None) == (adjacency is None):
            raise ValueError(
                "Give exactly one of edges= and adjacency=. For a graph with no edges, "
                "pass edges=[]."
            )
        if not isinstance(directed, bool | np.bool_):
            raise TypeError(f"directed must be True or False, not {directed!r}.")
        features = own_features(features)
        ids_given, needs_aligning = ids is not None, False
        if ids_given:
            ids = beside(ids, features, "ids", "features")
            needs_aligning = not shares_index(ids, features)
        elif features is not None:
            ids = features.index if isinstance(features, pd.DataFrame) else range(features.shape[0])

        edge_table = None
        if adjacency is None:
            ends = edge_ends(edges)
            weights = beside(weights, edges, "weights", "edges")
            edge_features = beside(edge_features, edges, "edge_features", "edges")
            index = IdIndex(distinct_ids(ends) if ids is None else ids)
            cure = "Edges are pairs of ids: add the missing nodes, or drop those edges."
            sources, targets = index.require(ends, "edges", cure)
            weights = None if weights is None else check_weights(weights, len(sources))
            del ends
            if edge_features is None:
                structure = merge_edges(sources, targets, weights, len(index), bool(directed))
            else:
                merge = Merge(sources, targets, weights, len(index), bool(directed))
                structure = from_merge(merge, weights, bool(directed))
                edge_table = merge_edge_features(edge_features, merge, len(sources))
        else:
            if weights is not None:
                raise ValueError("weights= goes with edges=. Put the weights in adjacency itself.")
            if edge_features is not None:
                raise ValueError("edge_features= goes with edges=, which gives the edges an order.")
            if isinstance(adjacency, pd.DataFrame):
                ids = IdIndex(ids).values if ids_given else ids
                has_ids = ids_given or has_labels(features)
                adjacency, ids = labelled_adjacency(adjacency, ids, has_ids)
            structure = from_adjacency(adjacency, directed=bool(directed))
            n_rows = structure.incoming.shape[0]
            index = IdIndex(range(n_rows) if ids is None else ids)
            if n_rows != len(index):
                raise ValueError(
                    f"adjacency has {n_rows:,} rows, but features or ids describe "
                    f"{len(index):,} nodes. Each needs one row for each node."
                )
        if not len(index):
            raise ValueError("A graph needs at least one node, but none was given.")

        self._index, self._structure, self._edge_table = index, structure, edge_table
        self._set_features(by_id(features, index) if needs_aligning else features, ())

    @classmethod
    def _of(
        cls,
        index: IdIndex,
        structure: Structure,
        edge_table: EdgeTable | None,
        features: Features,
        lineage: tuple[str, ...],
    ) -> Graph:
        """Put together parts that are checked already, and that nobody will change."""
        graph = object.__new__(cls)
        graph._index, graph._structure, graph._edge_table = index, structure, edge_table
        graph._set_features(features, lineage)
        return graph

    @classmethod
    def from_networkx(
        cls,
        g: Any,
        features: Sequence[Hashable] | None = None,
        *,
        weight: str | None = "weight",
        edge_features: Sequence[Hashable] | None = None,
    ) -> Graph:
        """Convert a NetworkX graph, keeping its node ids and its direction.

        Parameters
        ----------
        g : networkx.Graph, DiGraph, MultiGraph or MultiDiGraph
        features : list of str, optional
            The node attributes to use, each a scalar or a vector. No other is read, so a label
            cannot slip in.
        weight : str or None, default="weight"
            The edge attribute that holds weights; an edge without it has 1, and parallel edges add
            up. None ignores weights.
        edge_features : list of str, optional
            The edge attributes to use, each a scalar or a vector.
        """
        return cls(**networkx_arguments(g, features, weight, edge_features))

    @classmethod
    def from_pyg(cls, data: Any, *, directed: bool | None = None) -> Graph:
        """Convert a PyTorch Geometric ``Data``: its x and its edges, never y.

        The edges are edge_index, with edge_weight (or weight) and edge_attr, or else adj_t.

        Parameters
        ----------
        data : torch_geometric.data.Data
        directed : bool, optional
            By default messages flow as they do in PyG: the graph is undirected only if each edge
            is stored both ways, with the same weight and attributes.
        """
        graph = cls(**pyg_arguments(data), directed=directed is None or directed)
        if directed is None and graph._is_symmetric():
            graph._structure = replace(graph._structure, directed=False)
        return graph

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self._index)

    @property
    def n_edges(self) -> int:
        """The number of distinct edges, without self-loops. An undirected edge counts once."""
        return self.incoming.nnz // (1 if self.directed else 2)

    @property
    def n_features(self) -> int:
        """The number of feature columns."""
        return 0 if self._features is None else self._features.shape[1]

    @property
    def ids(self) -> np.ndarray:
        """The id of each node, read-only."""
        return self._index.values

    @property
    def features(self) -> Any:
        """A read-only float32 array or CSR matrix, a memory map, a DataFrame by id, or None."""
        if isinstance(self._features, pd.DataFrame):
            # Copy-on-write, which came with pandas 3, makes a shallow copy safe to change.
            return self._features.copy(deep=pd.__version__.startswith("2."))
        return self._features

    @property
    def features_mapped(self) -> bool:
        """Whether the features were given as a read-only memory map, and so stay on disk."""
        return self._features_mapped

    @property
    def edge_features(self) -> np.ndarray | None:
        """A read-only float32 row for each entry of `incoming`, or None. NaN means missing."""
        return None if self._edge_table is None else self._edge_table.matrix

    @property
    def edge_feature_names(self) -> list[Hashable]:
        """The columns of `edge_features`: names or positions, then such as "kind=wire"."""
        return [] if self._edge_table is None else self._edge_table.names

    @property
    def edge_table(self) -> EdgeTable | None:
        """The edge features with their rare categories too, as the encoder reads them."""
        return self._edge_table

    @property
    def directed(self) -> bool:
        """Whether messages flow from source to target only."""
        return self._structure.directed

    @property
    def weighted(self) -> bool:
        """Whether the edges have weights."""
        return self._structure.weighted

    @property
    def incoming(self) -> sp.csr_array:
        """The edges, read-only: row i holds the weights of the nodes that i hears.

        This is the transpose of `adjacency`, with no self-loops and a largest weight of 1.
        """
        return self._structure.incoming

    @property
    def incoming_weights(self) -> sp.csr_array:
        """`incoming` with the weights as given, so that none depends on the largest."""
        return self._structure.incoming_weights

    @property
    def table_options(self) -> dict[str, Any]:
        """The options with which `load_tables` reads later tables as it read this graph's."""
        return deepcopy(dict(self._table_options))

    @property
    def undirected(self) -> sp.csr_array:
        """What `incoming` would be with ``directed=False``."""
        return self._structure.undirected.incoming

    @property
    def weight_scale(self) -> float:
        """What to multiply `incoming` by to get the weights as they were given."""
        return self._structure.weight_scale

    @property
    def offsets(self) -> np.ndarray | None:
        """Of a union of graphs: each member's first row, then the total. Otherwise None."""
        return self._structure.offsets

    @property
    def member_scales(self) -> np.ndarray | None:
        """Of a union of graphs: each member's `weight_scale`. Otherwise None."""
        return self._structure.member_scales

    @property
    def n_anchored(self) -> int | None:
        """How many leading nodes the other nodes must not influence; None on ordinary graphs."""
        return self._structure.n_anchored

    @property
    def lineage(self) -> tuple[str, ...]:
        """The fitted `MapFeatures` steps that made the features."""
        return self._lineage

    @property
    def structure_key(self) -> str:
        """A hash of the edges, their weights and their direction."""
        return self._structure.key

    @property
    def ids_key(self) -> str:
        """A hash of the ids, in order."""
        return self._index.key

    @cached_property
    def features_key(self) -> str:
        """A hash of the features."""
        return content_key(self._features)

    @property
    def edge_features_key(self) -> str:
        """A hash of the edge features, which `structure_key` does not cover."""
        return "" if self._edge_table is None else self._edge_table.key

    def positions(self, ids: Any) -> np.ndarray:
        """Give the row of each id. An unknown id is an error."""
        cure = "To choose by position, use graph.nodes()[positions]."
        (found,) = self._index.require([id_series(ids, "ids")], "nodes asked for", cure)
        return found.astype(np.intp)

    def nodes(self, ids: Any = None) -> Nodes:
        """Choose nodes, as the ``X`` of an estimator.

        Parameters
        ----------
        ids : array-like, optional
            Node ids, or a boolean mask with an entry for each node. By default, all nodes.
        """
        if ids is None:
            return Nodes(self, np.arange(self.n_nodes))
        if isinstance(ids, Iterable) and not isinstance(ids, str) and not hasattr(ids, "dtype"):
            ids = ids if hasattr(ids, "__array__") else list(ids)
        if not _is_mask(ids):
            return Nodes(self, self.positions(ids))
        if np.shape(ids) != (self.n_nodes,):
            raise ValueError(
                f"A boolean mask needs one entry for each of the {self.n_nodes:,} nodes, "
                f"but has shape {np.shape(ids)}."
            )
        if isinstance(ids, pd.Series) and self._is_reordering(ids.index):
            raise ValueError(
                "The mask is indexed by the graph's ids in another order. Pass "
                "mask.loc[graph.ids] to go by id, or mask.to_numpy() to go by position."
            )
        return Nodes(self, np.flatnonzero(np.asarray(ids, dtype=bool)))

    def with_features(self, features: Any, *, lineage: Sequence[str] = ()) -> Graph:
        """Give a graph with the same nodes and edges, which are shared, and other features.

        Parameters
        ----------
        features : array, sparse matrix, DataFrame or None
            A row for each node, in the order of `ids` unless a DataFrame is indexed by them.
        lineage : sequence of str, default=()
            The fitted steps that made the features.
        """
        parts = self._index, self._structure, self._edge_table
        graph = self._of(*parts, by_id(own_features(features), self._index), tuple(lineage))
        graph._table_options = self._table_options
        if (
            graph._features_mapped
            and not self._features_mapped
            and is_read_only_map(self._features)
        ):
            # That is joblib's map in a worker, which must train as the caller's process would.
            graph._features_mapped = not np.may_share_memory(graph.features, self.features)
        return graph

    def subgraph(self, ids: Any) -> Graph:
        """Give some nodes and the edges among them, with no trace of the rest of the graph.

        Parameters
        ----------
        ids : array-like or Nodes
            Node ids, or a boolean mask. The nodes keep their ids and the graph's order.
        """
        kept = np.zeros(self.n_nodes, bool)
        kept[self.nodes(ids.ids if isinstance(ids, Nodes) else ids).positions] = True
        if not kept.any():
            raise ValueError("A subgraph needs at least one node, but none was chosen.")
        structure, entries = self._structure.induced(kept)
        table = None if self._edge_table is None else self._edge_table.take(entries)
        features = take_rows(self._features, np.flatnonzero(kept))
        graph = self._of(IdIndex(self.ids[kept]), structure, table, features, self._lineage)
        graph._table_options = self._table_options
        return graph

    def with_table_options(self, options: Mapping[str, Any]) -> Graph:
        """Give the same graph, with these as its `table_options`."""
        graph = copy(self)
        graph._table_options = deepcopy(dict(options))
        return graph

    def without_direction(self) -> Graph:
        """Give the graph with each edge going both ways. Opposite edges merge as repeats do."""
        return self._undirected_twin if self.directed else self

    @cached_property
    def _undirected_twin(self) -> Graph:
        twin = copy(self)
        twin._structure = self._structure.undirected
        if self._edge_table is not None:
            twin._edge_table = self._edge_table.both_ways(self.incoming)
        return twin

    def _is_symmetric(self) -> bool:
        if not self._structure.is_symmetric():
            return False
        if self.edge_features is None:
            return True
        # Sorting the entries by column lists the reverse of each, in order.
        reverse = np.argsort(self.incoming.indices, kind="stable")
        return np.array_equal(self.edge_features, self.edge_features[reverse], equal_nan=True)

    def _anchor(self, n_anchored: int) -> None:
        """Set `n_anchored` on a graph that has just been built."""
        self._structure = replace(self._structure, n_anchored=n_anchored)

    def _set_features(self, features: Features, lineage: tuple[str, ...]) -> None:
        if features is not None and features.shape[0] != self.n_nodes:
            raise ValueError(
                f"features has {features.shape[0]:,} rows, but there are {self.n_nodes:,} node "
                "ids. Give one row for each node."
            )
        if isinstance(features, pd.DataFrame):
            features.index = pd.Index(self.ids, dtype=self.ids.dtype, tupleize_cols=False)
        self._features = features if features is not None and features.shape[1] else None
        self._features_mapped = is_read_only_map(self._features)
        self._lineage = lineage

    def _is_reordering(self, labels: pd.Index) -> bool:
        in_order = np.arange(self.n_nodes)
        if labels.hasnans or labels.equals(pd.Index(in_order)):
            return False
        found = self._index.find(id_series(labels, "mask's index"))
        return np.array_equal(np.sort(found), in_order) and not np.array_equal(found, in_order)

    # As X, a graph stands for all its nodes, also where scikit-learn splits it.
    @property
    def shape(self) -> tuple[int, int]:
        """The number of nodes and of features."""
        return self.n_nodes, self.n_features

    def __getitem__(self, key: Any) -> Nodes:
        return self.nodes()[key]

    def __copy__(self) -> Graph:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        vars(twin).pop("_undirected_twin", None)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Graph:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(copy(self)) | {"features_key": self.features_key}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: freeze(value) for name, value in state.items()})

    def __repr__(self) -> str:
        kind = "weighted " * self.weighted + ("directed" if self.directed else "undirected")
        counts = {"node": self.n_nodes, f"{kind} edge": self.n_edges, "feature": self.n_features}
        if self._edge_table is not None:
            counts["edge feature"] = len(self._edge_table.sources)
        parts = [f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()]
        return f"Graph({', '.join(parts)})"


def _is_mask(ids: Any) -> bool:
    values = np.asarray(ids) if hasattr(ids, "__array__") else ids
    return isinstance(values, list | np.ndarray) and pd.api.types.infer_dtype(values) == "boolean"


def as_nodes(X: Any) -> Nodes | None:
    """Give `Nodes` as they are, all the nodes of a `Graph`, and None for anything else."""
    if isinstance(X, Graph):
        return X.nodes()
    return X if isinstance(X, Nodes) else None
