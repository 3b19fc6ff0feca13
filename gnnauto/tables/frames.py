"""Making a table of a DataFrame, whose columns have their types already."""

from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from uuid import UUID

import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from gnnauto.features.parsing import TEXT
from gnnauto.graph.ids import examples
from gnnauto.tables import limits
from gnnauto.tables.table import INDEX, Table, first_value


def distinct_names(names: list[Hashable], title: str, role: str) -> list[Hashable]:
    """Number the edge table's repeated headings, as in "node,node". Refuse the node table's."""
    counts, seen = Counter(names), Counter[Hashable]()
    if len(counts) < len(names) and role == "node":
        repeated = (name for name, count in counts.items() if count > 1)
        raise ValueError(
            f"{title} has several columns named {examples(repeated)}. Rename or remove them."
        )
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({seen[name]})")
    return numbered


def table_of(frame: pd.DataFrame, title: str, role: str) -> Table:
    """Give the columns ordinary types, and add the index where it may hold ids."""
    limits.check_width(frame.shape[1], title)
    names = distinct_names(frame.columns.tolist(), title, role)
    table = Table({}, len(frame), title, attrs=frame.attrs)
    body = frame.set_axis(pd.RangeIndex(len(frame)))
    body.attrs = {}
    given = dict(zip(names, (column for _, column in body.items()), strict=True))
    for name, level in _index_columns(frame.index, role):
        if name not in given:
            given[name] = pd.Series(level, name=name)
            table.from_index.append(name)
    if INDEX in given or (role == "edge" and frame.index.nlevels == 1):
        table.unnamed.update(table.from_index)
    for name, column in given.items():
        column = _without_arrow(column if column.name == name else column.rename(name))
        if column.dtype == object:
            column = _from_objects(column, table)
        table.columns[name] = column
    return table


def _index_columns(index: pd.Index, role: str) -> list[tuple[Hashable, pd.Index]]:
    if role == "edge" and index.nlevels > 1:
        names = [f"(index {at})" if name is None else name for at, name in enumerate(index.names)]
        return [(name, index.get_level_values(at)) for at, name in enumerate(names)]
    if index.name is not None:
        return [(index.name, index)]
    if role == "edge" or index.equals(pd.RangeIndex(len(index))):
        return []
    return [(INDEX, index.to_flat_index())]


def _without_arrow(column: pd.Series) -> pd.Series:
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    values = pa.array(column)
    if pa.types.is_nested(values.type):
        return column
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if values.type in (pa.string(), pa.large_string(), pa.string_view()):
        return pd.Series(pd.array(values.cast(pa.large_string()), TEXT), name=column.name)
    gapped = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return values.to_pandas(types_mapper=gapped.get if values.null_count else None).rename(
        column.name
    )


def _from_objects(column: pd.Series, table: Table) -> pd.Series:
    """Give a warehouse's decimals, UUIDs and bytes the types that they would have in a CSV file."""
    first = first_value(column)
    if isinstance(first, UUID):
        return column.astype(TEXT)
    if isinstance(first, Decimal) and infer_dtype(column) == "decimal":
        cells = column.dropna()
        if not all(cell.is_finite() and cell == cell.to_integral_value() for cell in cells):
            return column.astype("Float64").astype(float)
        whole = pd.Series([int(cell) for cell in cells], cells.index, object, column.name)
        if max(map(abs, whole)) >= 2**63:
            return whole.astype(TEXT).reindex(column.index)
        return whole.astype("Int64" if column.hasnans else "int64").reindex(column.index)
    if isinstance(first, bytes) and infer_dtype(column) == "bytes":
        cells = column.dropna()
        if all(cell.decode(errors="surrogateescape").isprintable() for cell in cells):
            text = cells.map(bytes.decode)
        else:
            table.binary.append(column.name)
            are_uuids = (cells.map(len) == 16).all()
            text = cells.map(lambda cell: str(UUID(bytes=cell)) if are_uuids else cell.hex())
        return text.astype(TEXT).reindex(column.index)
    return column
