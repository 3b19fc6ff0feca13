"""Fitting and prediction, for any family of network and any task."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_regressor,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.facts import Facts, gather_facts
from gnnauto.estimators.holdout import Examples, held_out_share, hold_out
from gnnauto.estimators.inductive import restrict
from gnnauto.estimators.inputs import require_examples, require_table
from gnnauto.estimators.memory import Footprint, Shape
from gnnauto.estimators.options import check_options, check_options_suit
from gnnauto.estimators.parameters import Parameters
from gnnauto.estimators.schedule import (
    Planner,
    check_fits,
    most_nodes_at_once,
    settle_epochs,
    spare_memory,
)
from gnnauto.estimators.tasks import Task, task_for
from gnnauto.estimators.validation import (
    check_sample_weight,
    check_targets,
    check_validation_set,
)
from gnnauto.features import EdgeEncoder, FeatureEncoder, NeighbourGraph, check_no_leak
from gnnauto.graph import Graph, Graphs, Nodes
from gnnauto.graph.cache import remember
from gnnauto.graph.direction import EdgeRules
from gnnauto.graph.operators import ScaledLaplacian, row_sums

if TYPE_CHECKING:
    from gnnauto.estimators.batches import Feeder
    from gnnauto.estimators.feeds import Targets
    from gnnauto.training.network import Network
    from gnnauto.training.program import Program

_NO_EDGES_LEFT = (
    "No edge joins two nodes of X, so with inductive=True the network cannot learn what to make of "
    "neighbours. Use inductive=False, on graph.subgraph(...) of the nodes that it may see."
)


@remember(
    lambda graph, *options: (graph.features_key, graph.structure_key, graph.ids_key, options),
    entries=8,
)
def _fitted_encoder(
    graph: Graph, scaling: str | None, degrees: bool, sizes: bool
) -> FeatureEncoder:
    return FeatureEncoder(scaling, degrees, sizes).fit(graph)


class GraphEstimator(Parameters, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The base of the estimators. A family gives its parameters, defaults and layers."""

    _shape_options: ClassVar[tuple[str, ...]] = (
        "hidden_size",
        "n_layers",
        "linear_head",
        "residual",
        "norm",
        "activation",
        "readout",
        "precomputed",
    )
    """The entries of ``config_`` that the architecture depends on."""
    _uses_edge_features: ClassVar[bool] = False
    _can_precompute: ClassVar[bool] = False

    weights_: list[np.ndarray]
    task_: Task
    config_: dict[str, Any]
    edge_rules_: EdgeRules | None = None  # format 1

    def _defaults(self, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
        """The value of each of the family's options that may be "auto"."""
        raise NotImplementedError

    def _layers(self, config: dict[str, Any], n_outputs: int) -> list[tuple[Any, int]]:
        """Each graph layer, or None for a dense one, and its output's width."""
        raise NotImplementedError

    def _shape(self, config: dict[str, Any]) -> Shape:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on labelled graphs, or on nodes while the rest of their graph passes messages.

        Parameters
        ----------
        X : Nodes, Graph or list of Graph
            With `n_neighbors`, an array or a DataFrame.
        y : array-like of shape (len(X),) or (len(X), n_outputs)
            For a classifier, classes or an indicator matrix of labels. For a regressor, numbers.
        sample_weight : array-like of shape (len(X),), optional
        X_val, y_val : optional
            Other labelled examples. They choose the best epoch and are never trained on.
        """
        return self._fit_copy(X, y, sample_weight, X_val, y_val, look_for_leaks=True)

    def fit_checked(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """`fit`, for a search that has looked for leaks once for all its trials."""
        return self._fit_copy(X, y, sample_weight, X_val, y_val, look_for_leaks=False)

    def _fit_copy(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, look_for_leaks: bool
    ) -> Self:
        options = self._options()
        resume = options["warm_start"] and self.__sklearn_is_fitted__()
        # Work on a copy, so that a failed fit leaves an earlier one whole.
        draft = self._draft(resume)
        training, validation = draft._read(options, resume, X, y, sample_weight, X_val, y_val)
        if look_for_leaks:
            check_no_leak(training.X, training.y, is_regressor(self))
        draft._fit(options, resume, training, validation)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        return self

    def _options(self) -> dict[str, Any]:
        given = check_options(type(self).__name__, self.get_params(deep=False))
        return {"class_weight": None, "consistency": 0.0} | given

    def _draft(self, resume: bool) -> Self:
        draft = object.__new__(type(self))
        draft.__dict__.update(vars(self) if resume else self.get_params(deep=False))
        return draft

    def _read(
        self,
        options: dict[str, Any],
        resume: bool,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any,
        y_val: Any,
    ) -> tuple[Examples, Examples | None]:
        """Check the data, and settle the task."""
        examples = self._training_examples(X, options["n_neighbors"], resume)
        # A k-NN graph's ids are made up, so they say nothing of a Series's order.
        rows = examples if self.neighbours_ is None else examples.positions
        regression = is_regressor(self)
        y = check_targets(rows, y, regression)
        y_val = check_validation_set(rows, y, X_val, y_val, regression)
        weights = check_sample_weight(rows, sample_weight)
        task = task_for(y[weights > 0] if regression else y, regression)
        if resume and not self.task_.accepts(task):
            raise ValueError(
                "With warm_start, y must hold the classes or columns of the first fit."
            )
        self.task_ = self.task_ if resume else task
        check_options_suit(options, task.kind, isinstance(examples, Graphs))
        if task.kind == "labels" and (y.sum(axis=1) == 1).all():
            warnings.warn(
                "Each row of y has exactly one label, yet as a matrix it is a multilabel task. For "
                "one class in each row, pass y.argmax(axis=1).",
                stacklevel=3,
            )
        if self.neighbours_ is None:
            if not resume:
                self.edge_rules_ = EdgeRules(examples, options["direction"])
                self.table_options_ = self.edge_rules_.table_options
            examples = self._examples(examples)
        held_out = None if y_val is None else self._examples(X_val)
        if options["inductive"] and self.neighbours_ is None:
            n_edges = examples.graph.n_edges
            examples, held_out = restrict(examples, held_out)
            if n_edges and not examples.graph.n_edges:
                warnings.warn(_NO_EDGES_LEFT, stacklevel=3)
        training = Examples(examples, y, weights)
        if held_out is None or y_val is None:
            return training, None
        return training, Examples(held_out, y_val, np.ones(len(y_val)))

    def _fit(
        self,
        options: dict[str, Any],
        resume: bool,
        training: Examples,
        validation: Examples | None,
    ) -> None:
        if not resume:
            self._fit_encoders(training.X, options)
            self.seed_ = int(check_random_state(_own(options["random_state"])).randint(2**31))
            self.history_: dict[str, list[float]] = {}
            self.n_iter_ = 0
        balance = self.task_.balance(options["class_weight"], training.y, training.weights)
        training = training.where(training.weights > 0)
        strata, fraction = self.task_.strata(training.y), 0.0
        if validation is None:
            is_unseen = not resume or self.held_out_key_ == training.key(strata)
            fraction = held_out_share(options, len(training.y), is_unseen)
        self.held_out_key_: str = training.key(strata) if fraction else ""
        if fraction:
            random = np.random.default_rng(self.seed_)
            held = hold_out(training.X.positions, strata, fraction, random)
            if held.any():
                training, validation = training.where(~held), training.where(held)

        facts = gather_facts(training.X, training.y, self.task_, self.encoder_)
        if resume:
            options = self._resumed(options)
        config = self._settle(options, facts, training.X, validation and validation.X)
        config["validation_fraction"] = fraction or None
        settle_epochs(config, len(training.y), validation is not None)
        if resume and config["precomputed"] != self.config_["precomputed"]:
            raise ValueError("warm_start cannot change batch_size or fanout so far for ChebNet.")
        check_fits(config)
        self.config_ = config
        self._train(training, validation, balance, options, resume)

    def _fit_encoders(self, examples: Nodes | Graphs, options: dict[str, Any]) -> None:
        graph = examples.graph
        # Layers that average their neighbours cannot count them, which whole graphs often need.
        degrees = isinstance(examples, Graphs) and options.get("K") != 1
        # A sum holds the size too, but so faintly that it would take thousands of steps to learn.
        sizes = isinstance(examples, Graphs) and options["readout"] in ("auto", "sum")
        self.encoder_ = _fitted_encoder(graph, options["scaling"], degrees, sizes)
        self.n_features_in_ = self.encoder_.n_features_in_
        if hasattr(self.encoder_, "feature_names_in_"):
            self.feature_names_in_ = self.encoder_.feature_names_in_
        edges = EdgeEncoder().fit(graph) if self._uses_edge_features else None
        self.edge_encoder_ = edges if edges is not None and edges.n_features_out_ else None

    def _settle(
        self, options: dict[str, Any], facts: Facts, examples: Nodes | Graphs, held_out: Any = None
    ) -> dict[str, Any]:
        defaults = {
            "linear_head": facts.whole_graphs,
            "readout": "sum" if facts.whole_graphs else None,
            "consistency": facts.consistency,
        } | self._defaults(options, facts)
        if facts.whole_graphs:
            defaults["l2"] = 1 / len(examples)  # a unit Gaussian prior on the weights
        config = {
            name: defaults.get(name, value) if isinstance(value, str) and value == "auto" else value
            for name, value in options.items()
            if name not in ("callbacks", "random_state", "verbose", "warm_start")
        }
        can_precompute = self._can_precompute and not self.encoder_.sparse_
        if self.__sklearn_is_fitted__():  # a warm start keeps the network's shape
            can_precompute = self.config_["precomputed"]
        footprint = self._footprint(config)
        if "laplacian" in config:
            is_fixed = config["laplacian"] == "none" and config["lambda_max"] is None
            if self.__sklearn_is_fitted__():
                config["max_degree"] = self.config_.get("max_degree")
                config["direction"] = self.config_.get("direction", "ignore")
            elif is_fixed and not facts.whole_graphs:
                config["max_degree"] = float(row_sums(examples.graph.incoming_weights).max())
            else:
                config["max_degree"] = None
            names = "laplacian", "lambda_max", "direction", "max_degree"
            operator = ScaledLaplacian(*(config[name] for name in names))
            operator.check_stable(examples.graph, config["K"])
        config |= Planner(options, config, footprint, examples, held_out, can_precompute).plan()
        if config["batch_size"] is not None:
            config["consistency"] = 0.0
        if config["learning_rate"] == "auto":  # terms nearly cancel, which takes finer steps
            config["learning_rate"] = 0.003 if config["precomputed"] else 0.01
        if config["input_dropout"] is None:
            config["input_dropout"] = config["dropout"]
        if config["monitor"] == "auto":
            config["monitor"] = "accuracy" if config["consistency"] else "loss"
        config["scaling"] = self.encoder_.scaling_
        return config

    def _resumed(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options, with the architecture held to that of the first fit."""
        stays_in_batches = self.config_["precomputed"] and options["batch_size"] == "auto"
        kept = {"batch_size": self.config_["batch_size"]} if stays_in_batches else {}
        for name in options.keys() & {*self._shape_options, "n_neighbors", "scaling"} - {
            "direction"
        }:
            if options[name] == "auto" and name != "lambda_max":
                kept[name] = self.config_[name]
            elif options[name] != self.config_[name]:
                raise ValueError(
                    f"warm_start cannot change {name} from {self.config_[name]!r} to "
                    f"{options[name]!r}. Set warm_start=False to start again."
                )
        return options | kept

    def _train(
        self,
        training: Examples,
        validation: Examples | None,
        balance: np.ndarray,
        options: dict[str, Any],
        resume: bool,
    ) -> None:
        from gnnauto.estimators.feeds import feeds
        from gnnauto.training.callbacks import Callbacks
        from gnnauto.training.loop import train

        config, program = self.config_, self._program()
        random = np.random.default_rng([self.seed_, self.n_iter_ + 1])
        callbacks = Callbacks(
            options["callbacks"] or (),
            program,
            self._network,
            config["learning_rate"],
            self.n_iter_ + config["max_epochs"],
        )
        targets = self._targets(training, balance)
        held_out = None if validation is None else self._targets(validation, balance)
        if not resume:
            offsets = training.X.graph.offsets
            size = 1 if offsets is None else np.diff(offsets)[targets.positions].mean()
            self.weights_ = program.initial_weights(
                random, self.task_.first_bias(targets.table), size
            )
        most_nodes = self._most_nodes((validation or training).X.graph)
        self.weights_, history = train(
            program,
            self.weights_,
            *feeds(targets, held_out, config, most_nodes, random),
            None if validation is None or config["monitor"] == "loss" else self._scorer(validation),
            config,
            callbacks,
            random,
            first_epoch=self.n_iter_,
            verbose=bool(options["verbose"]),
        )
        self.n_iter_ += len(history)
        self.history_ = self.history_ | {
            name: self.history_.get(name, []) + [logs[name] for logs in history]
            for name in (history[0] if history else ())
        }
        self._n_features_out = program.network.embedding_width

    def _targets(self, labelled: Examples, balance: np.ndarray) -> Targets:
        from gnnauto.estimators.feeds import Targets

        positions, rows = np.unique(labelled.X.positions, return_inverse=True)
        table = self.task_.targets(rows, labelled.y, labelled.weights) * balance
        if not (total := self.task_.total_weight(table)):
            raise ValueError("class_weight gives zero weight to all of X, or to all of X_val.")
        return Targets(
            self._feeder(labelled.X.graph), positions, (table / total).astype(np.float32)
        )

    def _scorer(self, validation: Examples) -> Any:
        X, y, _ = validation
        rows = np.unique(X.positions, return_inverse=True)[1]
        task, monitor = self.task_, self.config_["monitor"]
        return lambda logits: task.score(monitor, task.outputs(logits[rows]), X, y)

    def _training_examples(self, X: Any, n_neighbors: int | None, resume: bool) -> Nodes | Graphs:
        self.neighbours_ = None if n_neighbors is None else NeighbourGraph(n_neighbors)
        if self.neighbours_ is not None:
            return self.neighbours_.fit_transform(require_table(self, X, reset=not resume))
        examples = self._examples(X)
        if not len(examples):
            raise ValueError("X holds no nodes. Choose the labelled ones with graph.nodes(ids).")
        return examples

    def _examples(self, X: Any) -> Nodes | Graphs:
        if self.neighbours_ is not None:
            return self.neighbours_.transform(require_table(self, X, reset=False))
        is_fitted = self.__sklearn_is_fitted__()
        examples = require_examples(X, self.config_["readout"] is not None if is_fitted else None)
        return examples if self.edge_rules_ is None else self.edge_rules_.admit(examples)

    def _feeder(self, graph: Graph) -> Feeder:
        from gnnauto.estimators.batches import Feeder

        network, spare = self._program().network, spare_memory(self.config_)
        return Feeder(graph, self.encoder_, self.edge_encoder_, network, spare)

    def _widths(self) -> tuple[int, int, int]:
        """The numbers of encoded features, of encoded edge features and of outputs."""
        n_edge_features = self.edge_encoder_.n_features_out_ if self.edge_encoder_ else 0
        n_outputs = self.task_.n_outputs if hasattr(self, "task_") else 2
        return self.encoder_.n_features_out_, n_edge_features, n_outputs

    def _footprint(self, config: dict[str, Any]) -> Footprint:
        stored = self.encoder_.values_per_row_
        return Footprint(self._shape(config), config["n_layers"], stored, *self._widths())

    def _most_nodes(self, graph: Graph) -> float:
        return most_nodes_at_once(self.config_, self._footprint(self.config_), graph)

    def _network(self) -> Network:
        from gnnauto.training.network import stack

        *inputs, n_outputs = self._widths()
        return stack(self._layers(self.config_, n_outputs), inputs[0], inputs[1], self.config_)

    def _program(self) -> Program:
        from gnnauto.training.program import program_for

        shape = tuple(self.config_.get(name) for name in self._shape_options)
        return program_for((type(self), shape, self._widths()), self.task_.kind, self._network)

    def _run(self, X: Any, *, embed: bool) -> np.ndarray:
        check_is_fitted(self)
        examples = self._examples(X)
        if not len(examples):
            return np.zeros(
                (0, self._n_features_out if embed else self.task_.n_outputs), np.float32
            )
        from gnnauto.estimators.inference import run_network

        feeder, most_nodes = self._feeder(examples.graph), self._most_nodes(examples.graph)
        fitted = self._program(), self.weights_, lambda: self.model_
        return run_network(*fitted, feeder, examples.positions, most_nodes, embed)

    def outputs(self, X: Any) -> np.ndarray:
        """A column for each class's or label's probability, or for each value."""
        logits = self._run(X, embed=False)
        return self.task_.outputs(logits)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, its labels, or its values.

        `X` may be of any graph with the same features.
        """
        outputs = self.outputs(X)
        return self.task_.decide(outputs)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's embedding: the last hidden layer, or the raw outputs if there is none."""
        return self._run(X, embed=True)

    def memory_needed(self, X: Any) -> int:
        """A rough estimate of the bytes that `fit` needs for `X`, besides its graph."""
        options, draft = self._options(), self._draft(resume=False)
        examples = draft._training_examples(X, options["n_neighbors"], resume=False)
        draft._fit_encoders(examples, options)
        facts = Facts(whole_graphs=isinstance(examples, Graphs))
        return draft._settle(options, facts, examples)["memory_needed"]

    @property
    def model_(self) -> Network:
        """A new Keras model with the fitted weights.

        It maps ``[encoder_.transform(graph), model.prepare(graph)]`` to each node's logits, or to
        its standardised values. With edge features, pass ``edge_encoder_.transform(graph)`` to
        ``prepare`` too.
        """
        check_is_fitted(self)
        network = self._network()
        network.set_weights(self.weights_)
        return network

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _own(random_state: Any) -> Any:
    """None draws fresh entropy, and leaves NumPy's global generator alone."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return np.random.RandomState() if random_state is None else random_state
