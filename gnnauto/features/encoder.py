"""The encoder that every estimator fits on its graph."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from gnnauto.features.changes import (
    MIN_VALUES,
    Cells,
    Changes,
    NumberProfile,
    Profile,
    groups_to_watch,
    rows_to_watch,
    warn_of,
)
from gnnauto.features.identity import IdentityEncoder
from gnnauto.features.scaling import Scaler, is_mostly_zeros, join_blocks
from gnnauto.features.standardising import dense
from gnnauto.features.table import TableEncoder, select_columns
from gnnauto.graph import Graph
from gnnauto.graph.arrays import content_key
from gnnauto.graph.ids import examples

SCALINGS = ("auto", None, "standard", "row", "unit", "robust")


class FeatureEncoder(BaseEstimator):
    """Turn a graph's features, of any kind or none, into a float32 matrix.

    The output is sparse if it is wide and mostly zeros, whatever the input's container.

    Parameters
    ----------
    scaling : {"auto", None, "standard", "row", "unit", "robust"}, default="auto"
        What is done to numeric columns. "standard" gives each unit variance and, unless they are
        mostly zeros, mean 0. "robust" also compresses heavy tails. "row" divides each row by its
        L1 norm and "unit" by its L2 norm. "auto" is "unit" for sparse non-negative counts and
        "robust" otherwise.
    degrees, sizes : bool, default=False
        Whether the nodes of a list of graphs also get degree statistics, and their graph's size.

    Attributes
    ----------
    n_features_in_, n_features_out_ : int
    feature_names_in_ : ndarray of str
        Set if the features are a DataFrame whose column names are all strings.
    sparse_ : bool
        Whether `transform` gives a CSR matrix.
    values_per_row_ : float
        How many values it stores for a row, on average.
    scaling_ : str or None
        The scaling as settled from the data.
    key_ : str
        Equal for encoders that transform alike.
    notes_ : list of str
        What a user should know, such as the columns left out.
    profile_ : Profile or None
        What the columns looked like, for `warn_of_changes`.
    """

    def __init__(
        self, scaling: str | None = "auto", degrees: bool = False, sizes: bool = False
    ) -> None:
        self.scaling = scaling
        self.degrees = degrees
        self.sizes = sizes

    def fit(self, graph: Graph) -> Self:
        """Learn the encoding from all the nodes of a graph."""
        if self.scaling not in SCALINGS:
            raise ValueError(f"scaling must be one of {examples(SCALINGS)}, not {self.scaling!r}.")
        features = graph.features
        self.n_features_in_ = graph.n_features
        self.notes_: list[str] = []
        self.columns_: list[Any] | None = None
        self.table_: TableEncoder | None = None
        self.scaler_: Scaler | None = None
        self.identity_: IdentityEncoder | None = None
        self.sizes_: Scaler | None = None
        self.__dict__.pop("feature_names_in_", None)

        if isinstance(features, pd.DataFrame):
            self.columns_ = features.columns.tolist()
            if all(isinstance(name, str) for name in features.columns):
                self.feature_names_in_ = np.array(self.columns_, object)
            self.table_ = TableEncoder(features, self.scaling)
            self.notes_ += self.table_.notes
        elif features is not None:
            self.scaler_ = Scaler(features, self.scaling)
        if features is None or (self.table_ and not self.table_.width):
            self.identity_ = IdentityEncoder(graph)
            known_by = "ids and degrees" if self.identity_.n_ids else "degrees"
            self.notes_.append(f"With no feature to use, nodes are known by their {known_by}.")
        elif self.degrees and graph.offsets is not None:
            degrees = IdentityEncoder(graph)
            self.identity_ = degrees if _varies(degrees.scaler) else None
        if self.sizes and graph.offsets is not None:
            sizes = Scaler(_graph_sizes(graph), "robust")
            self.sizes_ = sizes if _varies(sizes) else None

        parts = [part for part in (self.scaler_, self.table_, self.identity_, self.sizes_) if part]
        self.n_features_out_ = sum(part.width for part in parts)
        values_per_row = sum(part.values_per_row for part in parts)
        self.sparse_ = is_mostly_zeros(values_per_row, self.n_features_out_)
        self.values_per_row_ = float(values_per_row if self.sparse_ else self.n_features_out_)
        scaler = self.table_.scaler if self.table_ else self.scaler_
        unsettled = None if self.scaling == "auto" else self.scaling
        self.scaling_ = scaler.scaling if scaler else unsettled
        self.key_ = state_key([self.columns_, parts])
        self.profile_ = self._profile(graph)
        return self

    def transform(self, graph: Graph, positions: Any = None) -> Any:
        """Encode some rows of a graph, by default all, as an array or a CSR matrix."""
        positions = (
            np.arange(graph.n_nodes) if positions is None else np.asarray(positions, np.intp)
        )
        features = graph.features
        is_frame = isinstance(features, pd.DataFrame)
        by_name = self.scaler_ is None and (is_frame or features is None)
        if self.columns_ == list(range(self.n_features_in_)) or not by_name:
            self._check_count(graph)

        blocks = []
        if self.scaler_ is not None:
            if is_frame:
                features = _frame_numbers(features.iloc[positions])
            rows = np.arange(len(positions)) if is_frame else positions
            blocks.append(self.scaler_.transform(features, rows))
        if self.table_ is not None and self.table_.width:
            blocks += self.table_.transform(self._table_rows(graph, positions))
        if self.identity_ is not None:
            blocks += self.identity_.transform(graph, positions)
        if self.sizes_ is not None:
            blocks.append(
                self.sizes_.transform(_graph_sizes(graph, positions), np.arange(len(positions)))
            )
        return join_blocks(blocks, self.sparse_)

    def warn_of_changes(self, graph: Graph, asked: np.ndarray | None = None) -> None:
        """Warn of columns that are blank, unseen or on another scale, in enough rows to tell.

        The nodes at the positions `asked` are also judged apart, since old ones may outnumber them.
        """
        if self.profile_ is None or graph.features_key == self.profile_.key:
            return
        # The anchored nodes are the training rows.
        everyone = np.arange(graph.n_anchored or 0, graph.n_nodes)
        changes: Changes = {}
        for rows in groups_to_watch(everyone, asked, self.values_per_row_):
            changes |= self._changes(self.profile_, graph, rows)
        warn_of(changes, "features", by_position=self.table_ is None)

    def _changes(self, profile: Profile, graph: Graph, rows: np.ndarray) -> Changes:
        if self.table_ is not None:
            return profile.changes(*self._table_sample(graph, rows))
        self._check_count(graph)
        features, columns = graph.features, np.array(profile.numbers.names, np.intp)
        is_frame = isinstance(features, pd.DataFrame)
        sample = _frame_numbers(features.iloc[rows]) if is_frame else features[rows]
        changes = profile.changes(dense(sample[:, columns]).astype(np.float64), [])
        if is_frame:
            return {features.columns[column]: fault for column, fault in changes.items()}
        return changes

    def _profile(self, graph: Graph) -> Profile | None:
        rows = rows_to_watch(graph.n_nodes, self.values_per_row_)
        if self.table_ is not None and self.table_.width:
            numbers, labels = self._table_sample(graph, rows)
            profile = NumberProfile(numbers, self.table_.number_sources)
            return Profile(graph.features_key, profile, labels)
        if self.scaler_ is None:
            return None
        sample = graph.features[rows]
        # A column that is seldom filled shows no scale.
        columns = np.flatnonzero((sample != 0).sum(axis=0) >= max(MIN_VALUES, len(rows) / 10))
        numbers = dense(sample[:, columns]).astype(np.float64)
        return Profile(graph.features_key, NumberProfile(numbers, columns.tolist()), [])

    def _table_sample(self, graph: Graph, rows: np.ndarray) -> tuple[np.ndarray, list[Cells]]:
        assert self.table_ is not None
        frame = select_columns(self._table_rows(graph, rows), self.table_.names)
        return self.table_.read_numbers(frame), self.table_.known_cells(frame)

    def sources(self, columns: list[Any]) -> list[Any]:
        """Name what lies behind each encoded column, given the names of an array's `columns`."""
        names = list(columns) if self.scaler_ else []
        if self.table_:
            names += self.table_.sources
        if identity := self.identity_:
            names += ["(degree)"] * identity.scaler.width + ["(node id)"] * identity.n_ids
        return names + ["(graph size)"] * bool(self.sizes_)

    def _table_rows(self, graph: Graph, positions: np.ndarray) -> pd.DataFrame:
        features = graph.features
        if isinstance(features, pd.DataFrame):
            return features.iloc[positions]
        self._check_count(graph)
        rows = features[positions]
        return pd.DataFrame(rows.toarray() if sp.issparse(rows) else rows, columns=self.columns_)

    def _check_count(self, graph: Graph) -> None:
        check_feature_count(graph.n_features, self.n_features_in_)


def check_feature_count(given: int, fitted: int) -> None:
    """Refuse another number of features than in training."""
    if given != fitted:
        raise ValueError(
            f"X has {given} features, but the model is expecting {fitted} features as input. "
            "Give it the same features as in training."
        )


def _varies(scaler: Scaler) -> bool:
    """What never varies in training teaches nothing, and would mislead where it does vary."""
    return scaler.columns is not None and not scaler.columns.constant


def _graph_sizes(graph: Graph, positions: np.ndarray | None = None) -> np.ndarray:
    """Give the log size of the graph that each node of a union belongs to, as a column."""
    offsets = np.array([0, graph.n_nodes]) if graph.offsets is None else graph.offsets
    rows = np.arange(graph.n_nodes) if positions is None else positions
    ends = np.searchsorted(offsets, rows, "right")
    return np.log(offsets[ends] - offsets[ends - 1])[:, None]


def _frame_numbers(frame: pd.DataFrame) -> np.ndarray:
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The model was trained on an array of numbers, but these features are not: {error}"
        ) from None


def state_key(state: list[Any]) -> str:
    """Hash the fitted parts of an encoder."""
    return content_key(*_plain_values(state))


def _plain_values(value: Any) -> Iterator[Any]:
    """Flatten fitted state into the arrays and plain values that it is made of."""
    if type(value).__module__.startswith("gnnauto."):
        yield type(value).__name__
        yield from _plain_values(list(vars(value).values()))
    elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
        yield len(value)
        for item in value:
            yield from _plain_values(item)
    else:
        yield value
