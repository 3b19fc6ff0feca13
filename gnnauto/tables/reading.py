"""Choosing the reader for a path or a DataFrame, and saying why one failed."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from gnnauto.tables import layout, limits
from gnnauto.tables.frames import table_of
from gnnauto.tables.graph_files import GRAPH_FORMATS, read_graph, read_matrix
from gnnauto.tables.grids import Grid, Sheet
from gnnauto.tables.limits import RefusedError
from gnnauto.tables.table import OTHER_LAYOUT, Table
from gnnauto.tables.text import TextFile

_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    ".mtx": "Matrix Market",
    **GRAPH_FORMATS,
}
_ARCHIVES = (".zip", ".tar", ".tgz", ".xz", ".7z", ".rar")
_NOT_READ = (
    *(".json", ".jsonl", ".ndjson", ".xml", ".npy", ".npz", ".pkl", ".pickle", ".pt", ".mat"),
    *(".h5", ".hdf5", ".rds", ".rdata", ".feather", ".arrow", ".orc", ".avro", ".db", ".sqlite"),
    *(".dot", ".gv", ".gdf", ".dl", ".tgf", ".adjlist", ".metis", ".graph", ".gr", ".g6"),
)
_TEXT_FAILURES = (
    UnicodeError,
    OSError,
    pa.ArrowException,
    pd.errors.ParserError,
    pd.errors.EmptyDataError,
)


class Source:
    """One table of a path or a DataFrame. `rows` has the first rows of a text file or a sheet."""

    def __init__(self, source: Any, role: str, encoding: str, alone: bool = False) -> None:
        self.rows: layout.Rows = []
        self.format = "text"
        self._role, self._encoding = role, encoding
        self._tables: dict[str, Table] = {}
        if isinstance(source, pd.DataFrame):
            self._tables[role] = table_of(source, f"the {role} table", role)
            return
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"{role}s must be a path or a DataFrame, not {type(source).__name__}.")
        self._path = Path(source).expanduser()
        if not self._path.exists():
            raise FileNotFoundError(f"The {role} table {str(source)!r} does not exist.")
        try:
            codecs.lookup(encoding)
        except (LookupError, TypeError):
            raise ValueError(
                f'encoding must be a name such as "utf-8", "cp1252" or "utf-16", not {encoding!r}.'
            ) from None
        suffix = _suffix(self._path, role)
        self.format = _FORMATS.get(suffix, "text")
        with self._explaining_failures():
            if self.format == "Parquet":
                self._tables[role] = table_of(_read_parquet(self._path), self._path.name, role)
            elif self.format == "Matrix Market":
                if role == "node":
                    raise RefusedError(
                        f"{self._path.name} can be the edges, but not the nodes. Give a matrix of "
                        "features to Graph, as scipy.io.mmread reads it."
                    )
                self._tables[role] = read_matrix(self._path)
            elif suffix in GRAPH_FORMATS:
                self._tables = read_graph(self._path, suffix, encoding)
            else:
                self._grid: Grid = (
                    Sheet(self._path, role, must_be_named=alone)
                    if self.format == "a workbook"
                    else TextFile(self._path, role, encoding, role == "edge" or suffix != ".csv")
                )
                self.rows = self._grid.rows

    @property
    def is_graph(self) -> bool:
        """Whether the file is of a format that holds a whole graph."""
        return len(self._tables) == 2

    def edges(self) -> "Source":
        """Give the edges that the file of this node table holds too."""
        if self.is_graph:
            edges = Source(pd.DataFrame(), "edge", self._encoding)
            edges._tables = self._tables
            return edges
        if self.format == "a workbook":
            return Source(self._path, "edge", self._encoding, alone=True)
        raise ValueError(
            "The edge table is missing. Only a GraphML, GML, GEXF or Pajek file, or a workbook "
            "with a sheet named 'edges', holds both tables."
        )

    def read(self, hints: layout.Hints) -> Table:
        """Read the whole table."""
        if self._tables:
            return self._tables[self._role]
        with self._explaining_failures():
            return self._grid.read(hints)

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        title, is_text = self._path.name, self.format == "text"
        try:
            yield
        except (RefusedError, PermissionError, MemoryError):
            raise
        except BaseException as e:
            # The readers of other formats fail in every way, down to a panic in Rust.
            is_failure = isinstance(e, Exception) or type(e).__name__ == "PanicException"
            if not (isinstance(e, _TEXT_FAILURES) if is_text else is_failure):
                raise
            is_decoded = self.format in ("text", "GML", "Pajek")
            if is_decoded and (isinstance(e, UnicodeError) or "invalid UTF8" in str(e)):
                raise ValueError(
                    f"{title} is not {self._encoding.upper()} text. Set encoding to the one that "
                    'both files have, such as "cp1252" (Windows) or "utf-16", or save it as UTF-8. '
                    "Give a Parquet, Excel or gzip file its usual extension."
                ) from None
            raise ValueError(
                f"{title} cannot be read as {self.format}: {str(e).strip()[:300]}. Is it damaged, "
                "cut short, or of another format than its extension says? If not: "
                + OTHER_LAYOUT.format(role=self._role)
            ) from None


def _suffix(path: Path, role: str) -> str:
    """Give the extension that says the format: that of "a.csv.gz" is ".csv"."""
    if path.is_dir():
        if any((path / log).is_dir() for log in ("_delta_log", ".hoodie")):
            raise RefusedError(
                f"{path.name} is a Delta Lake or Hudi table, whose files also hold rows that were "
                f"since changed or deleted. {OTHER_LAYOUT.format(role=role)}"
            )
        parts = limits.parts_of(path)
        suffixes = {_suffix(part, role) for part in parts}
        if parts and "Parquet" in map(_FORMATS.get, {path.suffix.lower(), *suffixes}):
            return ".parquet"
        are_parts = all(part.parent == path and part.name.startswith("part") for part in parts)
        if len(suffixes) != 1 or not are_parts or suffixes & _FORMATS.keys():
            raise RefusedError(
                f"The folder {path.name} is not one table. It must hold Parquet files, or text "
                f"files named part-0, part-1 and so on. {OTHER_LAYOUT.format(role=role)}"
            )
        return suffixes.pop()
    suffix = path.suffix.lower()
    if suffix in limits.COMPRESSIONS:
        suffix = Path(path.stem).suffix.lower()
    if suffix in _ARCHIVES:
        raise RefusedError(f"{path.name} is not a table: unpack an archive first.")
    if suffix in _NOT_READ:
        raise RefusedError(
            f"{path.name} is of a format that is not read. {OTHER_LAYOUT.format(role=role)}"
        )
    return suffix


def _read_parquet(path: Path) -> pd.DataFrame:
    limits.check_parquet(path)
    options = {
        # As dictionaries, partitions cannot be null; in nanoseconds, the year 9999 wraps round.
        "partitioning": pyarrow.dataset.HivePartitioning.discover(infer_dictionary=False),
        "coerce_int96_timestamp_unit": "us",
    }
    dataset = pq.ParquetDataset(path, **options)
    # Arrow would take the first part's columns and types, even of one that is blank there.
    schemas = [part.physical_schema for part in dataset.fragments]
    if len({frozenset(schema.names) for schema in schemas}) > 1:
        raise RefusedError(f"The parts of {path.name} do not all have the same columns.")
    if any(schema != schemas[0] for schema in schemas):
        schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
        dataset = pq.ParquetDataset(path, schema=schema, **options)
    table = dataset.read()
    return table.to_pandas(types_mapper=_kept_in_arrow)


def _kept_in_arrow(kind: pa.DataType) -> pd.ArrowDtype | None:
    is_kept = pa.types.is_nested(kind) or kind in (pa.string_view(), pa.int64())
    return pd.ArrowDtype(kind) if is_kept else None
