"""The nodes and the features behind each prediction."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_scalar

from gnnauto.features import MapFeatures
from gnnauto.graph.ids import examples as some
from gnnauto.inspection.unwrap import Unwrapped, require_network


def explain(model: Any, X: Any, *, output: Any = None, top: int | None = 20) -> Bunch:
    """Share out each prediction among the nodes and among the features that it rests on.

    The shares are integrated gradients. With the edges kept, all features grow from neutral (a
    number's mean, no category, no word) to their real values. The output then moves from a
    ``baseline`` to its ``value``, and the contributions add up to that move.

    Parameters
    ----------
    model : estimator
        A fitted network, or a Pipeline or search that holds one.
    X : Nodes, Graph or list of Graph
    output : class or int, optional
        The class, or the position of the column of y, to explain. By default the predicted class,
        each predicted label (the likeliest if there is none), or each output of a regressor.
    top : int or None, default=20
        The most rows for one prediction in each table.

    Returns
    -------
    sklearn.utils.Bunch
        DataFrames that start with ``id`` (a graph's position in X) and ``output``, and have the
        largest contribution, of either sign, first:

        - ``predictions``: ``value`` and ``baseline``.
        - ``nodes``: ``node``, its ``hops`` away (not for whole graphs) and the ``contribution``
          of its features and of those of the edges that it sends along.
        - ``features`` and ``edge_features``: ``feature`` and its ``contribution`` over all nodes
          or edges.

        Also ``unit``, "log-odds" or "" for the units of y, and the ``network`` that is explained.
    """
    if top is not None:
        check_scalar(top, "top", Integral, min_val=1)
    found = require_network(model, warn=True)
    estimator, examples = found.estimator, found.examples(X)
    chosen = _choose_outputs(estimator, found.transform(X), output)
    explainer = _Explainer(estimator, examples, _column_names(found), top)
    rows, outputs = np.nonzero(chosen)
    results = [explainer.explain(int(row), int(at)) for row, at in zip(rows, outputs, strict=True)]

    task = estimator.task_
    keys = {"id": examples.ids[rows], "output": task.output_names[outputs]}
    tables = {}
    for name in results[0]:
        parts = [result[name] for result in results]
        counts = [len(next(iter(part.values()))) for part in parts]
        columns = {key: np.repeat(column, counts) for key, column in keys.items()}
        columns |= {key: _joined([part[key] for part in parts]) for key in parts[0]}
        tables[name] = pd.DataFrame(columns).infer_objects()
    return Bunch(**tables, unit="log-odds" if task.gives_probabilities else "", network=estimator)


class _Explainer:
    def __init__(self, estimator: Any, examples: Any, names: Any, top: int | None) -> None:
        from gnnauto.inspection.gradients import integrator_for

        self.examples, self.top, self.task = examples, top, estimator.task_
        self.encoder, self.feeder = estimator.encoder_, estimator.feeder(examples.graph)
        self.integrator = integrator_for(estimator)
        self.features = _grouped(self.encoder.sources(names))
        self.edge_features = _grouped(getattr(estimator.edge_encoder_, "sources_", []))
        self.id_owners = _id_owners(self.encoder, examples.graph)

    def explain(self, row: int, output: int) -> dict[str, dict[str, Any]]:
        """Give one prediction's part of each table, as columns."""
        example, graph = self.examples[row], self.examples.graph
        block = self.feeder.block(example.positions)
        batch = self.feeder.batch(block, trainable=True)
        encoded = self.encoder.transform(graph, block.nodes)
        value, baseline, shares, by_edge = self.integrator.attribute(
            encoded, batch.edges, batch.reach, output
        )
        scale, shift = self.task.unit_of(output)

        owners = block.nodes[shares.row]
        if self.id_owners is not None:
            # A row marks the ids that its node hears, and each is credited to the node it names.
            owners = np.where(self.id_owners[shares.col] < 0, owners, self.id_owners[shares.col])
        senders = block.nodes[block.matrix.indices[: len(by_edge)]]
        codes, nodes = pd.factorize(np.concatenate([block.nodes, owners, senders]))
        amounts = np.concatenate([np.zeros(len(block.nodes)), shares.data, by_edge.sum(axis=1)])
        ranked, by_node = self._ranked(np.bincount(codes, amounts * scale))
        if example.pools:
            about = {"node": example.members[0].ids[ranked]}
        else:
            hops = np.searchsorted(block.reach, ranked, "right")
            about = {"node": graph.ids[nodes[ranked]], "hops": hops}

        def by_name(grouping: Any, columns: Any, amounts: np.ndarray) -> dict[str, Any]:
            codes, names = grouping
            ranked, totals = self._ranked(np.bincount(codes[columns], amounts * scale))
            return {"feature": names[ranked], "contribution": totals}

        return {
            "predictions": {
                "value": [value * scale + shift],
                "baseline": [baseline * scale + shift],
            },
            "nodes": about | {"contribution": by_node},
            "features": by_name(self.features, shares.col, shares.data),
            "edge_features": by_name(
                self.edge_features, slice(by_edge.shape[1]), by_edge.sum(axis=0)
            ),
        }

    def _ranked(self, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranked = np.argsort(-np.abs(totals), kind="stable")[: np.count_nonzero(totals)][: self.top]
        return ranked, totals[ranked].astype(np.float64)


def _choose_outputs(estimator: Any, X: Any, output: Any) -> np.ndarray:
    """Give a mask of the outputs to explain, with a row for each example."""
    task = estimator.task_
    if output is not None:
        names = task.output_names.tolist()
        if output not in names:
            raise ValueError(f"output must be one of {some(names, 10)}, got {output!r}.")
        return np.tile([name == output for name in names], (len(estimator._examples(X)), 1))
    if not task.gives_probabilities:
        return np.ones((len(estimator._examples(X)), task.n_outputs), bool)
    probabilities = estimator.predict_proba(X)
    return (probabilities > 0.5) | (np.arange(task.n_outputs) == probabilities.argmax(1)[:, None])


def _column_names(found: Unwrapped) -> list[Any]:
    """Name the columns that reach the network, following the user's names through MapFeatures."""
    encoder, names = found.estimator.encoder_, None
    if encoder.columns_ is not None:
        return encoder.columns_
    steps = [step.transformer_ for step in found.steps if isinstance(step, MapFeatures)]
    if steps:
        names = getattr(steps[0], "feature_names_in_", None)
        for step in steps:
            names = (
                step.get_feature_names_out(names)
                if hasattr(step, "get_feature_names_out")
                else None
            )
    return list(range(encoder.n_features_in_) if names is None else names)


def _id_owners(encoder: Any, graph: Any) -> np.ndarray | None:
    """Give the row of the node that each encoded column marks, or -1."""
    if (identity := encoder.identity_) is None or not identity.n_ids:
        return None
    columns = identity.fitted_rows(graph)
    owners, known = np.full(encoder.n_features_out_, -1), np.flatnonzero(columns >= 0)
    owners[identity.scaler.width + columns[known]] = known
    return owners


def _grouped(names: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    return pd.factorize(pd.Series(names, dtype=object).to_numpy())


def _joined(parts: list[Any]) -> np.ndarray:
    """Concatenate, without turning one graph's numeric ids into text because another has text."""
    alike = len({np.asarray(part).dtype for part in parts}) == 1
    return np.concatenate(parts, dtype=None if alike else object)
