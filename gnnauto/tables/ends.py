"""Matching the ends of the edges with the ids of the nodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gnnauto.features.parsing import TEXT, as_text, without_gap_marks
from gnnauto.graph import Graph
from gnnauto.graph.ids import UNKNOWN, IdIndex, UnmatchedIdError, examples, id_series, whole_number

UNKNOWN_NODES = ("error", "add", "drop")


@dataclass(frozen=True)
class GraphParts:
    """The columns that make a graph: a row for each node, and one for each edge."""

    ids: pd.Series
    features: pd.DataFrame
    ends: pd.DataFrame
    weights: np.ndarray | None
    edge_features: pd.DataFrame | None
    directed: bool

    def graph(self) -> Graph:
        return Graph(
            self.features,
            edges=self.ends,
            ids=self.ids,
            weights=self.weights,
            edge_features=self.edge_features,
            directed=self.directed,
        )

    def with_edges(self, rows: np.ndarray) -> "GraphParts":
        """Keep the edges at these positions, which may repeat."""
        return replace(
            self,
            ends=self.ends.iloc[rows].reset_index(drop=True),
            weights=None if self.weights is None else self.weights[rows],
            edge_features=None if self.edge_features is None else self.edge_features.iloc[rows],
        )

    def with_nodes(self, ids: pd.Series) -> "GraphParts":
        """Add nodes whose features are all missing."""
        ids = pd.concat([self.ids, ids], ignore_index=True)
        features = self.features.reset_index(drop=True)
        # Plain booleans cannot be missing.
        features = features.astype(dict.fromkeys(features.select_dtypes(bool), "boolean"))
        return replace(self, ids=ids, features=features.reindex(ids.index))


def build_graph(parts: GraphParts, unknown_nodes: str, notes: list[str]) -> Graph:
    """Make the graph. The nodes of the table come first, then any that were added."""
    if not any(column.hasnans for _, column in parts.ends.items()):
        try:
            return parts.graph()
        except UnmatchedIdError:
            pass
    index = IdIndex(parts.ids)
    ends, unknown = zip(*(_find(end, index) for _, end in parts.ends.items()), strict=True)
    parts = replace(parts, ends=pd.concat(ends, axis=1))
    blank = [mask & _is_blank(end) for end, mask in zip(ends, unknown, strict=True)]
    strangers = pd.concat([end[mask] for end, mask in zip(ends, unknown, strict=True)])
    dropped = np.logical_or(*(blank if unknown_nodes == "add" else unknown))
    if unknown_nodes == "error" and dropped.any():
        raise UnmatchedIdError(
            f"In {dropped.sum():,} of the {len(dropped):,} edges the id is unknown: "
            f"{examples(strangers.unique())}. The node table's ids are {examples(parts.ids, 3)}. "
            'Set unknown_nodes to "add" to make them nodes with no features or label, or to '
            '"drop" to leave those edges out.'
        )
    if dropped.any():
        culprits = strangers[_is_blank(strangers)] if unknown_nodes == "add" else strangers
        notes.append(
            f"Dropped {dropped.sum():,} of the {len(dropped):,} edges, with an end that is blank "
            f"or no node's id: {examples(culprits.unique())}."
        )
        parts = parts.with_edges(np.flatnonzero(~dropped))
    if unknown_nodes == "add" and len(new := _new_ids(strangers, parts.ids)):
        notes.append(f"Added {len(new):,} nodes that only the edges name: {examples(new)}.")
        parts = parts.with_nodes(new)
    return parts.graph()


def _find(end: pd.Series, index: IdIndex) -> tuple[pd.Series, np.ndarray]:
    """Give the column with stray spaces forgiven, and the mask of the cells that match no node."""
    end = end.reset_index(drop=True)
    unknown = end.isna().to_numpy(copy=True)
    unknown[~unknown] = index.find(id_series(end[~unknown], "edge ends")) == UNKNOWN
    if not unknown.any() or not isinstance(end.dtype, pd.StringDtype):
        return end, unknown
    tidy = as_text(end[unknown], "NFC").dropna()
    if index.values.dtype == object:
        written = pd.Series(index.values, as_text(pd.Series(index.values), "NFC"))
        tidy = tidy.map(written[~written.index.duplicated(keep=False)]).fillna(tidy).astype(TEXT)
    end = end.copy()
    end[tidy.index] = tidy
    unknown[tidy.index] = index.find(tidy) == UNKNOWN
    return end, unknown


def _is_blank(end: pd.Series) -> np.ndarray:
    return without_gap_marks(as_text(end)).isna().to_numpy()


def _new_ids(strangers: pd.Series, ids: pd.Series) -> pd.Series:
    """Give each id once, written as the node table's are. "12.0" is the node 12."""
    distinct = strangers[~_is_blank(strangers)].drop_duplicates().tolist()
    are_numbers = ids.dtype.kind in "iuf"

    def written(one: Any) -> Any:
        number = whole_number(one)
        if number is None or (isinstance(one, str) and not are_numbers and one.isdigit()):
            return one
        return number if are_numbers else str(number)

    return pd.Series(sorted(set(map(written, distinct)), key=lambda one: (len(str(one)), str(one))))
