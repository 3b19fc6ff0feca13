"""Fitting and prediction, for any family of network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from gnnauto.estimators.facts import Facts, gather_facts
from gnnauto.estimators.options import check_options
from gnnauto.estimators.scoring import score_probabilities
from gnnauto.estimators.validation import (
    check_labels,
    check_sample_weight,
    check_validation_set,
    hold_out,
    weigh_classes,
)
from gnnauto.features import FeatureEncoder, NeighbourGraph, check_no_leak
from gnnauto.graph import Graph, Nodes, as_nodes
from gnnauto.graph.cache import remember

if TYPE_CHECKING:
    from gnnauto.training.loop import Score
    from gnnauto.training.network import Network
    from gnnauto.training.program import Labelled, Program

_FEWEST_LABELS_TO_HOLD_OUT = 1000  # a smaller hold-out is too noisy to repay the labels it takes
_HELD_OUT_SHARE = 0.1
_EPOCHS_WITH_VALIDATION, _EPOCHS_WITHOUT = 1000, 200


class _Examples(NamedTuple):
    nodes: Nodes
    codes: np.ndarray
    weights: np.ndarray

    def where(self, mask: np.ndarray) -> _Examples:
        return _Examples(self.nodes[mask], self.codes[mask], self.weights[mask])


@remember(
    lambda graph, scaling: (graph.features_key, graph.structure_key, graph.ids_key, scaling),
    entries=8,
)
def _fitted_encoder(graph: Graph, scaling: str | None) -> FeatureEncoder:
    return FeatureEncoder(scaling).fit(graph)


class GraphClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """The base of the classifiers. A family gives its signature, defaults and layers."""

    _shape_options: ClassVar[tuple[str, ...]] = (
        "hidden_size",
        "n_layers",
        "linear_head",
        "residual",
        "norm",
        "activation",
    )
    """The options that the architecture depends on."""

    weights_: list[np.ndarray]

    def _store(self, arguments: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _defaults(self, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
        """The value of each option that may be "auto"."""
        raise NotImplementedError

    def _assemble(self, config: dict[str, Any], n_features: int, n_outputs: int) -> Network:
        raise NotImplementedError

    def _floats_per_node_and_edge(self, config: dict[str, Any]) -> tuple[int, int]:
        """What training holds for each node in each layer, and once for each edge."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on some labelled nodes. The rest of their graph passes messages.

        Parameters
        ----------
        X : Nodes or Graph
            With `n_neighbors`, an array or a DataFrame.
        y : array-like of shape (len(X),)
            The class of each node.
        sample_weight : array-like of shape (len(X),), optional
        X_val, y_val : optional
            Other labelled nodes. They choose the best epoch and are never trained on.
        """
        options = check_options(type(self).__name__, self.get_params(deep=False))
        # Work on a copy, so that a failed fit leaves an earlier one whole.
        draft = object.__new__(type(self))
        resume = options["warm_start"] and self.__sklearn_is_fitted__()
        draft.__dict__.update(vars(self) if resume else self.get_params(deep=False))
        draft._fit(options, resume, X, y, sample_weight, X_val, y_val)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(vars(draft))
        return self

    def _fit(
        self,
        options: dict[str, Any],
        resume: bool,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any,
        y_val: Any,
    ) -> None:
        nodes = self._training_nodes(X, options["n_neighbors"], resume)
        # A k-NN graph's ids are made up, so they say nothing of a Series's order.
        rows = nodes if self.neighbours_ is None else nodes.positions
        labels = check_labels(rows, y)
        val_labels = check_validation_set(X, labels, X_val, y_val)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y holds {len(classes)} class, and training needs at least 2.")
        check_no_leak(nodes, labels)
        if not resume:
            self.classes_ = classes
            self.encoder_ = _fitted_encoder(nodes.graph, options["scaling"])
            self.n_features_in_ = self.encoder_.n_features_in_
            if hasattr(self.encoder_, "feature_names_in_"):
                self.feature_names_in_ = self.encoder_.feature_names_in_
            self.seed_ = int(check_random_state(_own(options["random_state"])).randint(2**31))
            self.history_: dict[str, list[float]] = {}
            self.n_iter_ = 0
        elif not np.array_equal(classes, self.classes_):
            raise ValueError("With warm_start, y must hold the classes of the first fit.")

        weights = check_sample_weight(rows, sample_weight)
        if not weights.any():
            raise ValueError("sample_weight must hold at least one non-zero number.")
        by_class = weigh_classes(options["class_weight"], labels, weights)
        training = _Examples(nodes, codes, weights * by_class[codes])
        training = training.where(training.weights > 0)
        if not len(training.codes):
            raise ValueError("class_weight gives every training node zero weight.")
        fraction = 0.0 if val_labels is not None else _held_out_share(options, len(training.codes))
        validation = None
        if val_labels is not None:
            val_codes = pd.Index(classes).get_indexer(pd.Index(val_labels))
            validation = _Examples(self._nodes(X_val), val_codes, by_class[val_codes])
        elif fraction:
            random = np.random.default_rng(self.seed_)
            held = hold_out(training.nodes.positions, training.codes, fraction, random)
            if held.any():
                training, validation = training.where(~held), training.where(held)

        config = self._settle(options, gather_facts(training.nodes, training.codes, self.encoder_))
        config["validation_fraction"] = fraction or None
        if config["max_epochs"] == "auto":
            stops = validation is not None and config["patience"] is not None
            config["max_epochs"] = _EPOCHS_WITH_VALIDATION if stops else _EPOCHS_WITHOUT
        if resume:
            self._check_resumable(options, config)
        self.config_ = config
        self._train(training, validation, options, resume)

    def _settle(self, options: dict[str, Any], facts: Facts) -> dict[str, Any]:
        defaults = self._defaults(options, facts)
        config = {
            name: defaults.get(name, value) if isinstance(value, str) and value == "auto" else value
            for name, value in options.items()
            if name not in ("callbacks", "random_state", "verbose", "warm_start")
        }
        if config["input_dropout"] is None:
            config["input_dropout"] = config["dropout"]
        if config["monitor"] == "auto":
            config["monitor"] = "accuracy" if config["consistency"] else "loss"
        if hasattr(self, "encoder_"):
            config["scaling"] = self.encoder_.scaling_
        return config

    def _check_resumable(self, options: dict[str, Any], config: dict[str, Any]) -> None:
        for name in (*self._shape_options, "n_neighbors", "scaling"):
            if options[name] == "auto" and name != "lambda_max":
                config[name] = self.config_[name]
            elif options[name] != self.config_[name]:
                raise ValueError(
                    f"warm_start cannot change {name} from {self.config_[name]!r} to "
                    f"{options[name]!r}. Set warm_start=False to start again."
                )

    def _train(
        self,
        training: _Examples,
        validation: _Examples | None,
        options: dict[str, Any],
        resume: bool,
    ) -> None:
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
        held_out, score = (
            self._labelled(validation, trainable=False) if validation else (None, None)
        )
        self.weights_, history = train(
            program,
            self.weights_ if resume else program.initial_weights(random),
            self._labelled(training, trainable=True)[0],
            held_out,
            score,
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

    def _labelled(self, examples: _Examples, *, trainable: bool) -> tuple[Labelled, Score | None]:
        from gnnauto.estimators.batches import batch_for
        from gnnauto.training.objectives import class_targets
        from gnnauto.training.program import Labelled

        config, (nodes, codes, weights) = self.config_, examples
        # Batch statistics and the consistency term involve every node, so nothing can be pruned.
        whole = trainable and (config["norm"] == "batch" or config["consistency"] > 0)
        network = self._program().network
        batch, rows = batch_for(nodes, self.encoder_, network, trainable=trainable, whole=whole)
        targets = class_targets(rows, codes, weights, (int(batch.reach[0]), len(self.classes_)))
        if trainable or config["monitor"] == "loss":
            return Labelled(batch, targets), None
        labels = self.classes_[codes]

        def score(logits: np.ndarray) -> float:
            probabilities = _probabilities(logits[rows])
            return score_probabilities(
                config["monitor"], self.classes_, probabilities, nodes, labels
            )

        return Labelled(batch, targets), score

    def _training_nodes(self, X: Any, n_neighbors: int | None, resume: bool) -> Nodes:
        self.neighbours_ = None if n_neighbors is None else NeighbourGraph(n_neighbors)
        if self.neighbours_ is not None:
            return self.neighbours_.fit_transform(self._table(X, reset=not resume))
        nodes = self._nodes(X)
        if not len(nodes):
            raise ValueError("X holds no nodes. Choose the labelled ones with graph.nodes(ids).")
        return nodes

    def _table(self, X: Any, *, reset: bool) -> Any:
        if as_nodes(X) is not None:
            raise ValueError(
                "n_neighbors builds a graph for plain tables, but X already has a graph, whose "
                "edges would be lost. Set n_neighbors=None."
            )
        if isinstance(X, pd.DataFrame):
            return X
        return validate_data(self, X, reset=reset, accept_sparse="csr")

    def _nodes(self, X: Any) -> Nodes:
        if self.neighbours_ is not None:
            return self.neighbours_.transform(self._table(X, reset=False))
        nodes = as_nodes(X)
        if nodes is None:
            raise ValueError(
                f"X must be a Graph or graph.nodes(ids), got {type(X).__name__}, which has no "
                "edges. If a Pipeline step made it, wrap that step: MapFeatures(StandardScaler()). "
                "Tools that copy X into an array, such as Bagging, OneVsOne, SelfTraining and "
                "permutation_importance, lose the graph. For a table with no edges, set "
                "n_neighbors=k to link similar rows."
            )
        return nodes

    def _network(self) -> Network:
        return self._assemble(self.config_, self.encoder_.n_features_out_, len(self.classes_))

    def _program(self) -> Program:
        from gnnauto.training.program import program_for

        shape = tuple(self.config_[name] for name in self._shape_options)
        widths = self.encoder_.n_features_out_, len(self.classes_)
        return program_for((type(self), shape, widths), self._network)

    def _outputs(self, X: Any, *, embed: bool) -> np.ndarray:
        check_is_fitted(self)
        nodes = self._nodes(X)
        if not len(nodes):
            return np.zeros((0, self._n_features_out if embed else len(self.classes_)), np.float32)
        from gnnauto import ops
        from gnnauto.estimators.batches import batch_for

        program = self._program()
        batch, rows = batch_for(nodes, self.encoder_, program.network)
        with ops.working():
            outputs = program.outputs(program.pack(self.weights_), batch, embed).numpy()
        if not np.isfinite(outputs).all():
            raise FloatingPointError(
                "The network overflowed on these features, which are far larger than in training."
            )
        return outputs[rows]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each node's probability of each class, in the order of ``classes_``."""
        return _probabilities(self._outputs(X, embed=False))

    def predict(self, X: Any) -> np.ndarray:
        """Each node's likeliest class. `X` may be of any graph with the same features."""
        likeliest = self._outputs(X, embed=False).argmax(axis=1)
        return self.classes_[likeliest]

    def transform(self, X: Any) -> np.ndarray:
        """Each node's embedding: the last hidden layer, or the logits if there is none."""
        return self._outputs(X, embed=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on labelled nodes."""
        return float(super().score(X, check_labels(X, y), sample_weight))

    def memory_needed(self, X: Any) -> int:
        """A rough estimate of the bytes that `fit` needs on the graph of `X`."""
        options = check_options(type(self).__name__, self.get_params(deep=False))
        config = self._settle(options, Facts())
        nodes = as_nodes(X)
        n_nodes, n_features = (
            np.shape(X) if nodes is None else (nodes.graph.n_nodes, nodes.shape[1])
        )
        n_edges = 2 * (
            n_nodes * (config["n_neighbors"] or 0) if nodes is None else nodes.graph.n_edges
        )
        features = None if nodes is None else nodes.graph.features
        stored = getattr(features, "nnz", n_nodes * n_features)
        per_node, per_edge = self._floats_per_node_and_edge(config)
        activations = n_nodes * per_node * (config["n_layers"] + 1)
        return 4 * (
            activations + (n_edges + n_nodes) * per_edge + 4 * stored + n_features * per_node
        )

    @property
    def model_(self) -> Network:
        """A new Keras model with the fitted weights.

        It maps ``[encoder_.transform(graph), model.prepare(graph)]`` to each node's logits.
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


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(np.float64), axis=1)


def _held_out_share(options: dict[str, Any], n_labels: int) -> float:
    if options["validation_fraction"] != "auto":
        return float(options["validation_fraction"] or 0)
    worthwhile = options["patience"] is not None and n_labels >= _FEWEST_LABELS_TO_HOLD_OUT
    return _HELD_OUT_SHARE if worthwhile or options["monitor"] not in ("auto", "loss") else 0.0
