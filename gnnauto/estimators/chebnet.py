"""The Chebyshev spectral network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gnnauto.estimators.base import GraphClassifier
from gnnauto.estimators.facts import Facts
from gnnauto.estimators.shared_docs import with_shared_docs

if TYPE_CHECKING:
    from gnnauto.training.network import Network


@with_shared_docs
class ChebNetClassifier(GraphClassifier):
    """Classify nodes with Chebyshev filters on the undirected graph (Defferrard et al. 2016).

    Parameters
    ----------
    hidden_size : int or "auto", default="auto"
    K : int or "auto", default="auto"
        The number of terms; a filter reaches K − 1 hops. "auto" is 2 or 3, or 11 if
        interpolated.
    laplacian : {"sym", "rw", "none"}, default="sym"
    lambda_max : None, "auto" or float, default=None
        "auto" computes the largest eigenvalue of each graph. None is 2 for the normalised
        Laplacians, and computed for "none".
    filter : {"classic", "interpolated"}, default="classic"
        "interpolated" is ChebNetII (He et al. 2022): an MLP of `n_layers`, then one filter.
    filter_start : {"auto", "flat", "low-pass"}, default="auto"
        The interpolated filter before training. The paper's is "flat".
    filter_learning_rate, filter_l2 : float or "auto", default="auto"
        For the K values of the interpolated filter.
    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = ChebNetClassifier(K=2, random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """

    _shape_options = (
        *GraphClassifier._shape_options,
        "K",
        "laplacian",
        "lambda_max",
        "filter",
        "filter_start",
    )

    def __init__(
        self,
        *,
        hidden_size: int | str = "auto",
        K: int | str = "auto",
        laplacian: str = "sym",
        lambda_max: float | str | None = None,
        filter: str = "classic",
        filter_start: str = "auto",
        filter_learning_rate: float | str = "auto",
        filter_l2: float | str = "auto",
        n_layers: int = 2,
        linear_head: bool | str = "auto",
        residual: bool | str = "auto",
        norm: str | None = None,
        activation: str = "relu",
        dropout: float | str = "auto",
        input_dropout: float | None = None,
        l2: float | str = "auto",
        learning_rate: float = 0.01,
        max_epochs: int | str = "auto",
        patience: int | None = 100,
        monitor: Any = "auto",
        validation_fraction: float | str | None = "auto",
        class_weight: Any = None,
        consistency: float | str = "auto",
        warm_start: bool = False,
        callbacks: list[Any] | None = None,
        scaling: str | None = "auto",
        n_neighbors: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def search_space(self, hp: Any) -> dict[str, Any]:
        """The parameters that `TunerSearchCV` tunes by default, drawn from KerasTuner's `hp`."""
        interpolated = self.get_params()["filter"] == "interpolated"
        return {
            "K": hp.Choice("K", [5, 8, 11, 14] if interpolated else [2, 3, 4, 5]),
            "hidden_size": hp.Choice("hidden_size", [16, 32, 64, 128]),
            "dropout": hp.Float("dropout", 0.0, 0.8, step=0.1),
            "l2": hp.Float("l2", 1e-6, 1e-2, sampling="log"),
        }

    def _defaults(self, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
        interpolated = options["filter"] == "interpolated"
        # K kernels on many features have the most room to overfit.
        held_back = facts.wide and facts.few_labels and not interpolated
        return {
            "hidden_size": 32 if held_back else 64,
            "K": 11 if interpolated else 2 if facts.wide and not facts.lean_on_graph else 3,
            "linear_head": False,
            "residual": False,
            "dropout": (0.5 if interpolated else 0.7) if facts.wide else 0.1,
            "l2": 4e-3 if held_back else 2e-3 if facts.few_labels else 5e-5,
            "filter_start": "low-pass" if facts.lean_on_graph else "flat",
            "filter_learning_rate": 0.001 if facts.lean_on_graph else 0.01,
            "filter_l2": 5e-4 if facts.few_labels else 0.0,
            "consistency": facts.consistency,
        }

    def _assemble(self, config: dict[str, Any], n_features: int, n_outputs: int) -> Network:
        from gnnauto.layers import ChebConv, ChebFilter
        from gnnauto.training.network import UNINITIALISED, stack

        spectral = {name: config[name] for name in ("K", "laplacian", "lambda_max")}
        classic, has_head = config["filter"] == "classic", config["linear_head"]

        def layer(units: int) -> ChebConv | None:
            return ChebConv(units, **spectral, **UNINITIALISED) if classic else None

        width = config["hidden_size"]
        hidden = [(layer(width), width) for _ in range(config["n_layers"] - (not has_head))]
        filters = (
            []
            if classic
            else [ChebFilter(**spectral, start=config["filter_start"], dtype="float32")]
        )
        last = None if has_head else layer(n_outputs)
        return stack(hidden, (last, n_outputs), filters, n_features, config)

    def _floats_per_node_and_edge(self, config: dict[str, Any]) -> tuple[int, int]:
        terms = config["K"] if config["filter"] == "classic" else 0
        return (4 + terms) * config["hidden_size"], 10
