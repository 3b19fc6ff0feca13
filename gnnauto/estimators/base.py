"""Fitting and prediction, for any family of network and any task."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_regressor,
)
from sklearn.utils.validation import check_is_fitted

from gnnauto.estimators.config import Config, settle
from gnnauto.estimators.inputs import require_table
from gnnauto.estimators.parameters import TrainingOptions, check_options_suit, held_out_share
from gnnauto.families.base import Family
from gnnauto.families.options import checked_options
from gnnauto.features import EdgeEncoder, FeatureEncoder, NeighbourGraph
from gnnauto.graph import Examples, Graph
from gnnauto.graph.arrays import content_key
from gnnauto.graph.cache import cache_limit, remember
from gnnauto.graph.direction import EdgeRules
from gnnauto.machine import check_tensorflow_can_run, fork_safe
from gnnauto.network.architecture import Architecture, Widths, architecture_of
from gnnauto.network.feeder import Feeder
from gnnauto.network.footprint import parse_size
from gnnauto.network.planning import Plan, most_nodes_at_once
from gnnauto.network.prediction import run_network
from gnnauto.seeds import network_seed
from gnnauto.tasks import Fold, Labelled, Task, check_labelled
from gnnauto.tasks.facts import Facts, gather_facts
from gnnauto.tasks.labelled import look_for_leaks, require_examples
from gnnauto.tasks.splits import hold_out

if TYPE_CHECKING:
    from gnnauto.layers.network import Network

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


class GraphEstimator(
    TrainingOptions, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """The base of the estimators. A subclass names its `family`, and inherits its `Options`."""

    family: ClassVar[Family]

    weights_: dict[str, np.ndarray]
    task_: Task
    config_: dict[str, Any]
    held_out_key_: str
    edge_rules_: EdgeRules | None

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
        return self._fit_copy(X, y, sample_weight, X_val, y_val, is_first_look=True)

    def fit_checked(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """`fit`, for a search that has looked for leaks once for all its trials."""
        return self._fit_copy(X, y, sample_weight, X_val, y_val, is_first_look=False)

    def _fit_copy(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, is_first_look: bool
    ) -> Self:
        check_tensorflow_can_run()
        given = Config.of(self.family, checked_options(self))
        resume = given.training.warm_start and self.__sklearn_is_fitted__()
        # Work on a copy, so that a failed fit leaves an earlier one whole.
        draft = self._draft(resume)
        training, validation = draft._read(given, X, y, sample_weight, X_val, y_val)
        if is_first_look:
            look_for_leaks(training, validation, is_regressor(self))
        if given.training.inductive and draft.neighbours_ is None:
            training, validation = _restricted(training, validation)
        draft._fit(given.resuming(self._config()) if resume else given, training, validation)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        return self

    def _draft(self, resume: bool) -> Self:
        """A copy to fit. It is fitted already only for a warm start."""
        draft = object.__new__(type(self))
        draft.__dict__.update(vars(self) if resume else self.get_params(deep=False))
        return draft

    def _read(
        self, given: Config, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any
    ) -> tuple[Labelled, Labelled | None]:
        """Check the data, and settle the task."""
        resume = self.__sklearn_is_fitted__()
        examples = self._training_examples(X, given)
        # A k-NN graph's ids are made up, so they say nothing of a Series's order.
        rows = examples if self.neighbours_ is None else examples.positions
        regression = is_regressor(self)
        data, held_out = check_labelled(rows, y, sample_weight, X_val, y_val, regression=regression)
        task = data.task(regression)
        if resume and not self.task_.accepts(task):
            raise ValueError(
                "With warm_start, y must hold the classes or columns of the first fit."
            )
        self.task_ = self.task_ if resume else task
        check_options_suit(given.network, given.training, task, examples.pools)
        if not regression and data.y.ndim == 2 and (data.y.sum(axis=1) == 1).all():
            warnings.warn(
                "Each row of y has exactly one label, yet as a matrix it is a multilabel task. For "
                "one class in each row, pass y.argmax(axis=1).",
                stacklevel=4,
            )
        data = data._replace(X=self._admit(examples))
        return data, held_out and held_out._replace(X=self._examples(held_out.X))

    def _fit(self, given: Config, training: Labelled, validation: Labelled | None) -> None:
        if not (resume := self.__sklearn_is_fitted__()):
            self._fit_encoders(training.X, given)
            given = given.updated(self.family.scales(given.network, training.X.graph))
            self.seed_ = network_seed(given.training.random_state)
            self.history_: dict[str, list[float]] = {}
            self.n_iter_ = 0
        balance = self.task_.balance(
            given.training.class_weight, training.y, training.weights_or_ones
        )
        training, share = training.counted(), 0.0
        if validation is None:
            training, validation, share = self._hold_out(given, training)
        else:
            self.held_out_key_ = ""
        facts = gather_facts(training, self.task_, self.encoder_)
        config, plan = self._settle(given, facts, training.X, validation and validation.X)
        if resume and plan.precomputed != given.network.precomputed:
            raise ValueError(
                f"warm_start cannot change batch_size or fanout so far for {self.family.title}."
            )
        plan.check_fits(config.training.memory_limit)
        self.config_ = config.as_dict() | {
            "memory_needed": plan.memory_needed,
            "scaling": self.encoder_.scaling_,
            "validation_fraction": share or None,
        }
        with cache_limit(self._spare_memory()):
            self.architecture_.graph_layer.check_suits(training.X.graph)
            if validation is not None:
                self.architecture_.check_suits(validation.X)
            self._train(config, plan, training, validation, balance)

    def _hold_out(self, given: Config, data: Labelled) -> tuple[Labelled, Labelled | None, float]:
        """Give the examples to train on, those that early stopping keeps, and their share."""
        strata = self.task_.strata(data.y)
        # All that decides which rows a seed holds out.
        key = content_key("units", data.X.graph.ids_key, data.X.positions, strata)
        is_unseen = not self.__sklearn_is_fitted__() or self.held_out_key_ == key
        share = held_out_share(given.training, len(data.y), is_unseen)
        self.held_out_key_ = key if share else ""
        if share:
            held = hold_out(strata, data.X.positions, share, self.seed_, fewest=1, spared=1)
            if held.any():
                return data.rows(~held), data.rows(held), share
        return data, None, share

    def _fit_encoders(self, examples: Examples, given: Config) -> None:
        graph, whole_graphs = examples.graph, examples.pools
        # Layers that average their neighbours cannot count them, which whole graphs often need.
        degrees = whole_graphs and self.family.uses_edges(given.network)
        # A sum holds the size too, but so faintly that it would take thousands of steps to learn.
        sizes = whole_graphs and given.network.readout in ("auto", "sum")
        self.encoder_ = _fitted_encoder(graph, given.training.scaling, degrees, sizes)
        self.n_features_in_ = self.encoder_.n_features_in_
        if hasattr(self.encoder_, "feature_names_in_"):
            self.feature_names_in_ = self.encoder_.feature_names_in_
        edges = EdgeEncoder().fit(graph) if self.family.reads_edge_features else None
        self.edge_encoder_ = edges if edges is not None and edges.n_features_out_ else None

    def _settle(
        self, given: Config, facts: Facts, examples: Examples, held_out: Any = None
    ) -> tuple[Config, Plan]:
        # Sparse features would have dense terms, and a warm start keeps the network's shape.
        is_fitted = self.__sklearn_is_fitted__()
        return settle(
            given,
            facts,
            examples,
            held_out,
            widths=self._widths(),
            values_per_row=self.encoder_.values_per_row_,
            may_precompute=given.network.precomputed if is_fitted else not self.encoder_.sparse_,
        )

    def _train(
        self,
        config: Config,
        plan: Plan,
        training: Labelled,
        validation: Labelled | None,
        balance: np.ndarray,
    ) -> None:
        from gnnauto.ops.tracing import running
        from gnnauto.training.callbacks import Callbacks
        from gnnauto.training.feeds import Targets, feeds
        from gnnauto.training.loop import Regimen, train
        from gnnauto.training.program import program_for

        options, graph = config.training, training.X.graph
        program, feeder = program_for(self.architecture_, self.task_.kind), self.feeder(graph)
        random = np.random.default_rng([self.seed_, self.n_iter_ + 1])
        targets, held_out, score = Targets(feeder, *self._targets(training, balance)), None, None
        if validation is not None:
            feeder = feeder if validation.X.graph is graph else self.feeder(validation.X.graph)
            held_out = Targets(feeder, *self._targets(validation, balance))
            score = None if options.monitor == "loss" else self._scorer(validation, options.monitor)
        if not self.__sklearn_is_fitted__():
            size = np.diff(training.X.node_ranges, axis=0).mean()
            first_bias = self.task_.first_bias(targets.table)
            self.weights_ = program.architecture.initial_weights(random, first_bias, size)
        regimen = Regimen(
            config.network,
            self.family.dropout_rates(config.network),
            options.consistency,
            range(self.n_iter_, self.n_iter_ + options.max_epochs),
            options.patience,
            bool(options.verbose),
        )
        with running():
            callbacks = Callbacks(
                options.callbacks or (),
                program,
                lambda: self.model_,
                config.network.learning_rate,
                regimen.epochs.stop,
            )
            data = feeds(
                targets,
                held_out,
                plan,
                all_nodes=config.trains_on_all_nodes,
                most_nodes=self._most_nodes(feeder.graph),
                random=random,
            )
            self.weights_, history = train(
                program,
                self.weights_,
                *data,
                score=score,
                regimen=regimen,
                callbacks=callbacks,
                random=random,
            )
        self.n_iter_ += len(history)
        self.history_ = self.history_ | {
            name: self.history_.get(name, []) + [logs[name] for logs in history]
            for name in (history[0] if history else ())
        }

    def _targets(self, labelled: Labelled, balance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the distinct examples, and what the loss takes for each."""
        positions, rows = np.unique(labelled.X.positions, return_inverse=True)
        table = self.task_.targets(rows, labelled.y, labelled.weights_or_ones) * balance
        if not (total := self.task_.total_weight(table)):
            raise ValueError("class_weight gives zero weight to all of X, or to all of X_val.")
        return positions, (table / total).astype(np.float32)

    def _scorer(self, validation: Labelled, monitor: Any) -> Any:
        X, y, _ = validation
        task, rows = self.task_, np.unique(X.positions, return_inverse=True)[1]
        return lambda logits: task.score(monitor, task.outputs(logits[rows]), X, y)

    def _training_examples(self, X: Any, given: Config) -> Examples:
        """X with its edges, as yet with their direction."""
        n_neighbors, is_fitted = given.training.n_neighbors, self.__sklearn_is_fitted__()
        self.neighbours_ = None if n_neighbors is None else NeighbourGraph(n_neighbors)
        if self.neighbours_ is not None:
            self.edge_rules_ = None
            with fork_safe():
                return self.neighbours_.fit_transform(require_table(self, X, reset=not is_fitted))
        examples = require_examples(X, self._takes_graphs())
        if is_fitted:  # a warm start keeps the earlier rules, and may add weights to them
            self._admit(examples)
        if not is_fitted or (self.edge_rules_ is not None and examples.graph.weighted):
            self.edge_rules_ = EdgeRules(examples, given.network.direction)
            self.table_options_ = self.edge_rules_.table_options
        return examples

    def _examples(self, X: Any) -> Examples:
        """X on the graph that the network runs on."""
        if self.neighbours_ is None:
            return self._admit(require_examples(X, self._takes_graphs()))
        with fork_safe():
            return self.neighbours_.transform(require_table(self, X, reset=False))

    def _admit(self, examples: Examples) -> Examples:
        return examples if self.edge_rules_ is None else self.edge_rules_.admit(examples)

    def _takes_graphs(self) -> bool | None:
        return self.config_["readout"] is not None if self.__sklearn_is_fitted__() else None

    def _config(self) -> Config:
        return Config.of(self.family, self.config_)

    def _widths(self) -> Widths:
        n_edge_features = self.edge_encoder_.n_features_out_ if self.edge_encoder_ else 0
        n_outputs = self.task_.n_outputs if hasattr(self, "task_") else 2
        return Widths(self.encoder_.n_features_out_, n_edge_features, n_outputs)

    def _spare_memory(self) -> float:
        """The bytes that ``memory_limit`` leaves for copies that only save time."""
        return parse_size(self.config_["memory_limit"] or math.inf) - self.config_["memory_needed"]

    def _most_nodes(self, graph: Graph) -> float:
        config = self._config()
        footprint = config.footprint(self._widths(), self.encoder_.values_per_row_)
        return most_nodes_at_once(config.training.memory_limit, footprint, graph)

    def feeder(self, graph: Graph) -> Feeder:
        """What cuts a graph into this network's batches."""
        encoders = self.encoder_, self.edge_encoder_
        return Feeder(graph, *encoders, self.architecture_, self._spare_memory())

    def _forward(self, X: Any, *, embed: bool = False, warn: bool = True) -> np.ndarray:
        """Give the logits, (len(X), n_outputs), or the embeddings, (len(X), their width)."""
        check_is_fitted(self)
        examples, architecture = self._examples(X), self.architecture_
        if not len(examples):
            width = architecture.embedding_width if embed else self.task_.n_outputs
            return np.zeros((0, width), np.float32)
        graph = examples.graph
        if warn:
            self._warn_of_changes(examples)
        with cache_limit(parse_size(self.config_["memory_limit"] or math.inf)):
            architecture.check_suits(examples)
            return run_network(
                architecture,
                self.weights_,
                self.feeder(graph),
                examples.positions,
                most_nodes=self._most_nodes(graph),
                embed=embed,
            )

    def _warn_of_changes(self, examples: Examples) -> None:
        self.encoder_.warn_of_changes(examples.graph, examples.node_positions)
        if self.edge_encoder_ is not None:
            self.edge_encoder_.warn_of_changes(examples.graph, examples.node_positions)
        if self.edge_rules_ is not None and self.reads_weight_units_:
            self.edge_rules_.warn_of_other_units(examples)

    def outputs(self, X: Any, *, warn: bool = False) -> np.ndarray:
        """A column for each class's or label's probability, or for each value.

        With `warn`, columns that have changed since training are named, as by `predict`.
        """
        logits = self._forward(X, warn=warn)
        return self.task_.outputs(logits)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, its labels, or its values.

        `X` may be of any graph with the same features.
        """
        outputs = self.outputs(X, warn=True)
        return self.task_.decide(outputs)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's embedding: the last hidden layer, or the raw outputs if there is none."""
        return self._forward(X, embed=True)

    def search_space(self, hp: Any) -> dict[str, Any]:
        """The parameters that `TunerSearchCV` tunes by default, drawn from KerasTuner's `hp`."""
        return self.family.search_space(self, hp)

    def memory_needed(self, X: Any) -> int:
        """A rough estimate of the bytes that `fit` needs for `X`, besides its graph."""
        given, draft = Config.of(self.family, checked_options(self)), self._draft(resume=False)
        examples = draft._admit(draft._training_examples(X, given))
        draft._fit_encoders(examples, given)
        facts = Facts(whole_graphs=examples.pools)
        return draft._settle(given, facts, examples)[1].memory_needed

    @property
    def architecture_(self) -> Architecture:
        """The fitted network as plain data. `weights_` holds its weights, by name."""
        config = self._config()
        return architecture_of(self.family, config.network, self._widths())

    @property
    def reads_weight_units_(self) -> bool:
        """Whether multiplying all the edge weights changes its predictions."""
        return self.architecture_.graph_layer.operator.has_units

    @property
    def _n_features_out(self) -> int:
        return self.architecture_.embedding_width

    @property
    def model_(self) -> Network:
        """A new Keras model with the fitted weights.

        It maps ``[encoder_.transform(graph), model.prepare(graph)]`` to each node's logits, or to
        its standardised values. With edge features, pass ``edge_encoder_.transform(graph)`` to
        ``prepare`` too. Under ``direction="ignore"``, `graph` is ``graph.without_direction()``.
        """
        from gnnauto.layers.network import Network

        check_is_fitted(self)
        network, architecture = self._config().network, self.architecture_
        model = Network.around(architecture, self.family.dropout_rates(network), network.direction)
        model.set_weights(list(architecture.checked(self.weights_).values()))
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _restricted(training: Labelled, held_out: Labelled | None) -> tuple[Labelled, Labelled | None]:
    n_edges = training.X.graph.n_edges
    if held_out is None:
        training = training.restricted()
    else:
        training, held_out = Fold(training, held_out).restricted()
    if n_edges and not training.X.graph.n_edges:
        warnings.warn(_NO_EDGES_LEFT, stacklevel=4)
    return training, held_out
