"""Finding the id column and the two edge columns, from what their cells have in common."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp

from gnnauto.graph.ids import examples
from gnnauto.tables import names as named
from gnnauto.tables.ends import exact_exponents
from gnnauto.tables.names import is_named_id, words_of
from gnnauto.tables.table import INDEX, OTHER_LAYOUT, Table

ROWS_FROM_ONE = "(row number from 1)"

_SAMPLE_ROWS = 4000
_FRACTION = r"^-?\d*[.,]\d*[1-9]\d*([eE][+-]?\d+)?$"


def id_candidates(nodes: Table, targets: list[Hashable]) -> list[Hashable]:
    """List the columns whose cells could be ids: mostly distinct, and not fractions."""
    names = [name for name in nodes.columns if name not in targets and _may_be_ids(nodes, name)]
    sample, found = nodes.sample(names, _SAMPLE_ROWS // 4), []
    for batch in sample.batches(names):
        encoded = sample.text(batch).combine_chunks().dictionary_encode(null_encoding="encode")
        codes = np.sort(encoded.indices.to_numpy().reshape(len(batch), -1), axis=1)
        counts = 1 + np.count_nonzero(np.diff(codes, axis=1), axis=1)
        is_fraction = pc.match_substring_regex(exact_exponents(encoded.dictionary), _FRACTION)
        has_fractions = np.asarray(is_fraction.fill_null(False))[codes].any(axis=1)
        for at in np.flatnonzero(counts >= sample.n_rows / 2):
            if not has_fractions[at] or is_named_id(batch[at]):
                found.append(batch[at])
    return found


def id_column_given(nodes: Table, key: Any) -> Hashable:
    """Give the column that `id_column` names, which may be the row numbers."""
    if isinstance(key, str) and key in (INDEX, ROWS_FROM_ONE) and key not in nodes.columns:
        if key == INDEX and _is_nameless(nodes, nodes.names[0]):
            return nodes.names[0]
        nodes.columns[key] = pd.Series(np.arange(nodes.n_rows) + (key == ROWS_FROM_ONE), name=key)
        nodes.from_index.append(key)
    return nodes.column(key, "id_column")


def find_id_column(
    nodes: Table, candidates: list[Hashable], edges: Table, ends: list[Hashable]
) -> Hashable | None:
    """Choose the column that the edge columns `ends` refer to; None if they refer to none."""
    has_named_id = any(map(is_named_id, candidates))
    if has_named_id and INDEX in candidates and nodes[INDEX].dtype.kind in "iu":
        # A nameless index is often only the row number, which edges between other ids may fit.
        candidates = [name for name in candidates if name != INDEX]
    if not edges.n_rows or edges.matrix_size is not None:
        likely = [name for name in candidates if is_named_id(name)] or candidates
        if edges.n_rows and not has_named_id:
            likely = [name for name in likely if _is_plain_id(nodes, name, []) or name == INDEX]
        if len(likely) > 1:
            raise _several(nodes, likely)
        return likely[0] if likely else id_column_given(nodes, INDEX)

    scores = dict(zip(candidates, _best_two(coverage(nodes, candidates, edges, ends)), strict=True))
    best = max(scores.values(), default=0)
    choice = _among_rivals(nodes, scores, ends) if best >= 0.5 else None
    if choice is not None and (_is_nameless(nodes, choice) or _is_thing(choice, ends)):
        return choice
    may_be_index = False
    if not has_named_id and INDEX not in nodes.columns:
        rows = Table({INDEX: pd.Series(np.arange(nodes.n_rows + 1))}, nodes.n_rows + 1, "")
        shares = coverage(rows, [INDEX], edges, ends)[0]
        may_be_index = not nodes.is_text and _best_two(shares[None])[0] >= 0.5
        if len(fitting := [end for end, share in zip(ends, shares, strict=True) if share == 1]) > 1:
            if choice is None or not nodes[choice].is_unique:
                return id_column_given(nodes, _first_row_number(nodes, edges, fitting))
            if best < 1 or not (_is_in_order(nodes, choice) or _is_plain_id(nodes, choice, ends)):
                raise _several(nodes, [choice, INDEX])
    if choice is None:
        choice = _among_edges(nodes, scores, edges, ends)
    return id_column_given(nodes, INDEX) if choice is None and may_be_index else choice


def possible_ends(edges: Table, taken: list[Hashable]) -> list[Hashable]:
    """List the columns that could be an edge's ends: just two, source first, if names tell."""
    names = [*edges.from_index, *(name for name in edges.columns if name not in edges.from_index)]
    names = [name for name in names if name not in taken]
    if len(names) < 2:
        raise ValueError(
            f"{edges.title} needs two columns of node ids, but has only {examples(names)}. "
            "Separate the columns by commas, semicolons, tabs or spaces. Rows of several lengths "
            "are a layout that is not read. " + OTHER_LAYOUT.format(role="edge")
        )
    if len(scalar := [name for name in names if edges.holds_scalars(name)]) < 2:
        raise ValueError(
            f"{edges.title} holds lists, a layout that is not read. Make a row for each edge, as "
            "DataFrame.explode does."
        )
    words = {name: words_of(name) for name in scalar if not words_of(name) & named.TIME_WORDS}
    for is_source, is_target in (
        (named.SOURCE_WORDS.intersection, named.TARGET_WORDS.intersection),
        ({"start", "id"}.issubset, {"end", "id"}.issubset),
        ({"u"}.__eq__, {"v"}.__eq__),
    ):
        sources, targets = ([n for n in words if test(words[n])] for test in (is_source, is_target))
        if len(sources) == len(targets) == 1 and sources != targets:
            return [*sources, *targets]
    likely = [
        name
        for name in scalar
        if not _is_nameless(edges, name) and not named.QUANTITY_WORDS & words_of(name)
    ]
    pair = sorted(likely[:2], key=str)
    if len(pair) == 2 and edges.has_header and _twin(pair[1]) == pair[0]:
        return pair
    return likely if len(likely) >= 2 else scalar


def find_ends(
    nodes: Table, id_name: Hashable, edges: Table, names: list[Hashable]
) -> list[Hashable]:
    """Choose the two of `possible_ends` that hold node ids, source first."""
    if len(names) > 2:
        shares = coverage(nodes, [id_name], edges, names)[0]
        holding = [name for name, share in zip(names, shares, strict=True) if share >= 0.5]
        is_numbered = not edges.has_header or all(str(name).isdigit() for name in names)
        if len(holding) == len(names) > 3 and is_numbered:
            raise ValueError(
                f"Each of the {len(names):,} columns of {edges.title} holds node ids. A row of "
                "neighbours, or a row of sources above a row of targets, is a layout that is not "
                f"read. {OTHER_LAYOUT.format(role='edge')}"
            )
        if len(holding) != 2:
            problem = "More than two" if len(holding) > 2 else "Fewer than two"
            raise ValueError(
                f"{problem} columns of {edges.title} hold node ids. Is each row one edge? Set "
                "edge_columns to the source and the target, from "
                f"{examples(holding if len(holding) > 2 else names, 10)}"
                f"{'' if edges.has_header else ' (or their positions, from 0)'}. A row of "
                "neighbours, of sources or of a matrix is a layout that is not read. "
                + OTHER_LAYOUT.format(role="edge")
            )
        names = holding
    first, second = map(words_of, names)
    for source, target in ((named.SOURCE_WORDS, named.TARGET_WORDS), ({"start"}, {"end"})):
        backwards, forwards = first & target or second & source, first & source or second & target
        if backwards or forwards:
            return names if forwards else names[::-1]
    return names


def coverage(
    holder: Table, holding: Sequence[Hashable], other: Table, wanted: Sequence[Hashable]
) -> np.ndarray:
    """Give, for each column in `holding`, the share of each wanted column's cells that it holds."""
    sample = other.sample(wanted, _SAMPLE_ROWS)
    keys = _id_key(sample.text(wanted).combine_chunks()).dictionary_encode(null_encoding="encode")
    columns = np.repeat(np.arange(len(wanted)), sample.n_rows)
    shape = len(keys.dictionary), len(wanted)
    counts = sp.csr_array((np.ones(len(columns)), (keys.indices.to_numpy(), columns)), shape)
    shares = [np.empty((0, len(wanted)))]
    for batch in holder.batches(holding):
        cells = holder.text(batch)
        few = holder.sample(batch, _SAMPLE_ROWS).text(batch).combine_chunks()
        if not _id_key(few).equals(few):
            cells = _id_key(cells)
        # The many are looked for among the few, which needs no table of the many.
        found = pc.index_in(cells, keys.dictionary, skip_nulls=True).fill_null(-1).to_numpy()
        hits = np.flatnonzero(found >= 0)
        at = hits // holder.n_rows, found[hits]
        holds = sp.csr_array((np.ones(len(hits), bool), at), (len(batch), shape[0]))
        shares.append((holds @ counts).toarray() / max(1, sample.n_rows))
    return np.concatenate(shares)


def _best_two(shares: np.ndarray) -> np.ndarray:
    return np.sort(shares, axis=1)[:, -2:].mean(axis=1)


def _among_rivals(nodes: Table, scores: dict[Hashable, float], ends: list[Hashable]) -> Hashable:
    best = max(scores.values())
    rivals = [name for name, score in scores.items() if score >= 0.9 * best]
    rivals.sort(key=lambda name: (not is_named_id(name), -scores[name], str(name)))
    first = rivals[0]
    if is_named_id(first) and all(scores[first] > scores[other] for other in rivals[1:]):
        return first
    rivals = [name for name in rivals if nodes[name].is_unique] or rivals
    # A nameless column is the row number that pandas or R wrote. It yields to one that is plainly
    # the ids, but not to a rank, say.
    if any(
        _is_thing(name, ends) or _is_in_order(nodes, name)
        for name in rivals
        if not _is_nameless(nodes, name)
    ):
        rivals = [name for name in rivals if not _is_nameless(nodes, name)]
    first, *others = sorted(rivals, key=lambda name: _is_nameless(nodes, name))
    for other in others:
        wins = is_named_id(first) and scores[first] > scores[other]
        if not wins and not nodes.text([first]).equals(nodes.text([other])):
            raise _several(nodes, rivals)
    return first


def _among_edges(
    nodes: Table, scores: dict[Hashable, float], edges: Table, ends: list[Hashable]
) -> Hashable | None:
    """Find the ids of a table that lists few of the edges' nodes, such as the labelled ones."""
    first = nodes.names[0]
    likely = [n for n in scores if n == first or n in nodes.from_index or _is_thing(n, ends)]
    shares = coverage(edges, ends, nodes, likely).T.sum(axis=1)
    for least in (0.5, np.finfo(float).tiny):
        found = [name for name, share in zip(likely, shares, strict=True) if share >= least]
        found = [name for name in found if is_named_id(name)] or (found if least == 0.5 else [])
        if found:
            return found[0] if len(found) == 1 else None
    return None


def _first_row_number(nodes: Table, edges: Table, ends: list[Hashable]) -> str:
    """Say whether the edges count the rows from 0 or from 1."""
    marks = Table({INDEX: pd.Series([0]), ROWS_FROM_ONE: pd.Series([nodes.n_rows])}, 1, "")
    has_zero, has_last = coverage(edges, ends, marks, marks.names).max(axis=0) > 0
    if has_zero != has_last:
        return INDEX if has_zero else ROWS_FROM_ONE
    if not nodes.is_text:
        return INDEX
    raise ValueError(
        f"No column of {nodes.title} holds the ids that {edges.title} refers to. If those are row "
        f"numbers, set id_column to {INDEX!r} where they count from 0, or to {ROWS_FROM_ONE!r}."
    )


def _several(nodes: Table, names: list[Hashable]) -> ValueError:
    rows = f" ({INDEX!r} is the row number from 0; there is also {ROWS_FROM_ONE!r})"
    rows *= INDEX in names and INDEX not in nodes.columns
    return ValueError(
        f"The edges could refer to several columns of {nodes.title}: {examples(names, 10)}. Set "
        f"id_column to the one that holds the node ids{rows}."
    )


def _may_be_ids(nodes: Table, name: Hashable) -> bool:
    column = nodes.columns[name]
    if not isinstance(column, pd.Series):
        return True
    return column.dtype.kind not in "bmM" and nodes.holds_scalars(name)


def _is_thing(name: Hashable, ends: list[Hashable]) -> bool:
    """Say whether a name marks ids: "user", or "site" beside the edge column "from_site"."""
    if str(name).startswith("column_"):
        return False
    stems = {word.rstrip("0123456789") for end in ends for word in words_of(end)}
    return named.names_a_thing(name) or words_of(name) <= stems


def _is_plain_id(nodes: Table, name: Hashable, ends: list[Hashable]) -> bool:
    """The same, or the first column of a file, where ids usually are."""
    is_first = nodes.is_text and name == nodes.names[0]
    is_measure = words_of(name) & (named.QUANTITY_WORDS | named.ORDER_WORDS)
    return name in nodes.from_index or _is_thing(name, ends) or (is_first and not is_measure)


def _is_in_order(nodes: Table, name: Hashable) -> bool:
    return pd.to_numeric(nodes[name], errors="coerce").is_monotonic_increasing


def _is_nameless(table: Table, name: Hashable) -> bool:
    return (table.has_header and name in table.unnamed) or str(name).startswith("Unnamed: ")


def _twin(name: Hashable) -> Hashable:
    """Give "user_1" for "user_2"."""
    return name[:-1] + "1" if isinstance(name, str) and re.search(r"\D2$", name) else name


def _id_key(text: Any) -> Any:
    """Write "007", " 7", "7.0" and "7e+00" alike."""
    text = exact_exponents(pc.utf8_trim_whitespace(text))
    return pc.replace_substring_regex(text, r"^\+?(-?)0*(\d+)(?:\.0*)?$", r"\1\2")
