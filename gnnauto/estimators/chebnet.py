"""The Chebyshev spectral network."""

from typing import Any

from gnnauto.estimators.base import GraphEstimator
from gnnauto.estimators.facts import Facts
from gnnauto.estimators.memory import Shape
from gnnauto.estimators.parameters import with_parameters
from gnnauto.estimators.predictors import GraphClassifier, GraphRegressor
from gnnauto.estimators.shared_docs import documented


@with_parameters
class ChebNet(GraphEstimator):
    """hidden_size : int or "auto", default="auto"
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
    """

    K: int | str = "auto"
    laplacian: str = "sym"
    lambda_max: float | str | None = None
    filter: str = "classic"
    filter_start: str = "auto"
    filter_learning_rate: float | str = "auto"
    filter_l2: float | str = "auto"
    activation: str = "relu"

    _shape_options = (
        *GraphEstimator._shape_options,
        "K",
        "laplacian",
        "lambda_max",
        "filter",
        "filter_start",
        "direction",
        "max_degree",
    )
    _can_precompute = True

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
            "residual": False,
            "dropout": (0.5 if interpolated else 0.7) if facts.wide else 0.1,
            "l2": 4e-3 if held_back else 2e-3 if facts.few_labels else 5e-5,
            "filter_start": "low-pass" if facts.lean_on_graph else "flat",
            "filter_learning_rate": 0.001 if facts.lean_on_graph else 0.01,
            "filter_l2": 5e-4 if facts.few_labels else 0.0,
        }

    def _layers(self, config: dict[str, Any], n_outputs: int) -> list[tuple[Any, int]]:
        from gnnauto.layers import ChebConv, ChebFilter
        from gnnauto.training.network import UNINITIALISED

        spectral = {name: config[name] for name in ("K", "laplacian", "lambda_max")}
        spectral["direction"] = config.get("direction", "ignore")  # format 1
        spectral["max_degree"] = config.get("max_degree")
        n_hidden = config["n_layers"] - (not config["linear_head"])
        widths = [config["hidden_size"]] * n_hidden + [n_outputs]
        layers: list[tuple[Any, int]] = [(None, width) for width in widths]
        if config["filter"] == "interpolated":
            learned = ChebFilter(**spectral, start=config["filter_start"], dtype="float32")
            is_pooled = config["readout"] and config["linear_head"]
            place = 0 if config["precomputed"] else n_hidden if is_pooled else len(layers)
            layers.insert(place, (learned, 0))
            return layers
        # Terms can be computed beforehand only for the first layer, so it takes all the hops.
        if config["precomputed"]:
            spectral["K"] = self._shape(config).hops + 1
        for at in range(1 if config["precomputed"] else config["n_layers"]):
            layers[at] = ChebConv(widths[at], **spectral, **UNINITIALISED), widths[at]
        return layers

    def _shape(self, config: dict[str, Any]) -> Shape:
        width, K = config["hidden_size"], config["K"]
        if config["filter"] == "interpolated":
            return Shape(K - 1, width, 4 * width, 10)
        return Shape(config["n_layers"] * (K - 1), width, (4 + K) * width, 10, K)


@documented(ChebNet)
@with_parameters
class ChebNetClassifier(ChebNet, GraphClassifier):
    """Classify nodes or graphs with Chebyshev filters (Defferrard et al. 2016).

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = ChebNetClassifier(K=2, random_state=0).fit(graph.nodes([0, 3]), ["up", "down"])
    >>> model.predict(graph.nodes([1, 2])).tolist()
    ['up', 'down']
    """


@documented(ChebNet)
@with_parameters
class ChebNetRegressor(ChebNet, GraphRegressor):
    """Predict numbers for nodes or graphs with Chebyshev filters.

    {shared}

    Examples
    --------
    >>> from gnnauto import Graph
    >>> graph = Graph([[1.0], [1.0], [-1.0], [-1.0]], edges=[(0, 1), (2, 3)])
    >>> model = ChebNetRegressor(K=2, random_state=0).fit(graph.nodes([0, 3]), [2e6, 8e6])
    >>> (model.predict(graph.nodes([1, 2])) > 5e6).tolist()
    [False, True]
    """
