"""Telling the user what was understood of their tables."""

import sys
from collections import Counter
from collections.abc import Hashable

import numpy as np
import pandas as pd

from gnnauto.graph import Graph
from gnnauto.graph.edge_features import MAX_CATEGORIES
from gnnauto.graph.ids import examples
from gnnauto.tables.table import Table

_CLASSES_SHOWN = 20
_TARGETS_SHOWN = 5
_NOTES_SHOWN = 100


def title(table: Table) -> str:
    return table.title if table.has_header else f"{table.title} (no header)"


def describe_edges(
    graph: Graph, table: Table, ends: list[Hashable], weight: Hashable, features: pd.DataFrame
) -> str:
    source, target = map(repr, ends)
    way = f"from {source} to {target}" if graph.directed else f"between {source} and {target}"
    kind = "directed" if graph.directed else "undirected"
    line = f"Edges: {graph.n_edges:,} {kind} in {title(table)} ({table.n_rows:,} rows), {way}"
    line += "." if weight is None else f", weighted by {weight!r}."
    used = {*ends, weight, *features}
    if unused := [name for name in table.columns if name not in used]:
        line += f" Not used: {examples(unused)} ("
        line += "weight_column names the weights, and " * (weight is None)
        line += "edge_feature_columns names the edge features)."
    if graph.edge_table is not None:
        line += f"\nEdge features: {_by_kind(features)}."
        counts = Counter(name for name, _ in graph.edge_table.categories)
        if capped := [name for name, count in counts.items() if count > MAX_CATEGORIES]:
            line += f" Only the {MAX_CATEGORIES} commonest values count in {examples(capped)}."
    return line


def describe_features(graph: Graph) -> str:
    if graph.features is None:
        return "Features: none, so nodes are known by their ids and degrees."
    return f"Features: {_by_kind(graph.features)}."


def _by_kind(frame: pd.DataFrame) -> str:
    kinds = {**dict.fromkeys("iufm", "numeric"), "b": "boolean", "M": "date"}
    groups: dict[str, list[Hashable]] = {}
    for name, dtype in frame.dtypes.items():
        groups.setdefault(kinds.get(dtype.kind, "text, category or list"), []).append(name)
    parts = [f"{len(names):,} {kind} ({examples(names, 8)})" for kind, names in groups.items()]
    return "; ".join(parts)


def are_quantities(labels: np.ndarray) -> bool:
    """Say whether labels are fractions, or more whole numbers than there are usually classes."""
    if labels.dtype.kind not in "iuf":
        return False
    return labels.dtype.kind == "f" or len(pd.unique(labels)) > _CLASSES_SHOWN


def describe_targets(targets: pd.DataFrame, n_nodes: int) -> str:
    if targets.shape[1] > _TARGETS_SHOWN:
        share = f"{len(targets):,} nodes ({len(targets) / n_nodes:.1%})"
        return f"Targets, on {share}: {_by_kind(targets)}."
    lines = [_describe_labels(name, column.to_numpy(), n_nodes) for name, column in targets.items()]
    return "\n".join(lines) or "Target: none."


def _describe_labels(name: Hashable, y: np.ndarray, n_nodes: int) -> str:
    line = f"Target: {name!r}, on {len(y):,} nodes ({len(y) / n_nodes:.1%}), with "
    counts = pd.Series(y).value_counts(sort=False)
    if are_quantities(y):
        return line + f"{len(counts):,} distinct numbers from {y.min():g} to {y.max():g}."
    ranked = sorted(counts.items(), key=lambda item: (-item[1], str(item[0])))
    shown = ", ".join(f"{examples([label])} {count:,}" for label, count in ranked[:_CLASSES_SHOWN])
    more = ", ..." if len(counts) > _CLASSES_SHOWN else "."
    return line + f"{len(counts):,} class{'es' * (len(counts) != 1)}: {shown}{more}"


def describe_split(names: list[Hashable], split: np.ndarray) -> str:
    counts = {part: np.count_nonzero(split == part) for part in ("train", "val", "test", "unused")}
    shown = ", ".join(f"{count:,} {part}" for part, count in counts.items() if count)
    return f"Split, from {examples(names)}: {shown}. It is data.split, and no feature."


def describe_notes(notes: list[str]) -> list[str]:
    more = len(notes) - _NOTES_SHOWN
    return notes[:_NOTES_SHOWN] + [f"And {more:,} more notes like those."] * (more > 0)


def say(*lines: str) -> None:
    """Print lines, also where the terminal cannot show some of their characters."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
