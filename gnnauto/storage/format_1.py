"""All that is known of format 1, of model files and of search folders.

The tables and spaces here are copies of what wrote that format. They never follow the package.
"""

import io
import json
from collections.abc import Mapping
from inspect import Parameter, signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from zipfile import ZipFile

from sklearn.base import BaseEstimator, clone

from gnnauto.storage.known_types import declared_name
from gnnauto.storage.members import read_member
from gnnauto.storage.others import foreign_types, read_others
from gnnauto.storage.schema import State
from gnnauto.storage.schemas import SCHEMAS
from gnnauto.tasks import Fold

_CHEBNETS = ("ChebNetClassifier", "ChebNetRegressor")
_GATS = ("GATClassifier", "GATRegressor")
_AUTOGNNS = ("AutoGNNClassifier", "AutoGNNRegressor")


# The state of objects, which was their attribute dictionaries

# The fields of version 1 that an object lacked, with the values that make it compute as it did.
_AS_GIVEN = {"direction": "forward"}
_LACKED: dict[str, State] = {
    **{name: {"direction": "forward"} for name in _GATS},
    **{name: {"direction": "ignore"} for name in _CHEBNETS + _AUTOGNNS},
    "feature encoder": {"profile_": None},
    "edge encoder": {"vectors_": (), "tags_": (), "profile_": None},
    "identity encoder": {"known": None, "reads_undirected": True},
    "number column": {"unit": None},
    "date column": {"guess_century": True},
    "category column": {"matches_loosely": True, "from_numbers": False},
    "text column": {"with_symbols": False},
    "ensemble": {"sharpness": 1.0, "decision_factors": None},
    "ensemble member": {"odds": 1.0},
    "constant": _AS_GIVEN,
    "table baseline": _AS_GIVEN,
    "label propagation": _AS_GIVEN | {"reads_undirected": True},
    "feature table": {"reads_undirected": True},
}


def _migrate(name: str, state: State) -> None:
    """Turn an object's attributes into the fields of version 1. Its parts are turned before it."""
    state |= _LACKED.get(name, {})
    for old, field in [
        ("_sklearn_output_config", "output_config"),
        ("_metadata_request", "metadata_request"),
    ]:
        if old in state:
            state[field] = state.pop(old)
    if name in _GATS + _CHEBNETS and "weights_" in state:
        del state["_n_features_out"]
        state["edge_rules_"] = None
        state["config_"]["direction"] = state["direction"]
        state["config_"] |= {"max_degree": None} if name in _CHEBNETS else {}
    elif name in _AUTOGNNS and "ensemble_" in state:
        state |= dict.fromkeys(["encoder_", "edge_encoder_", "edge_rules_", "verdict_"])
    elif name == "identity encoder" and state["n_ids"]:
        known = {field: state.pop(field) for field in ("ids", "degrees", "witnesses", "graph_key")}
        state["known"] = _make("known graph", known)
    elif name == "values in known graph":
        state["known"] = state.pop("identity").known
    elif name == "feature table":
        state["also_reads_incoming"] = state.pop("directed")
    elif name == "table baseline":
        del state["seed"], state["n_trees"]


def empty(kind: type) -> Any:
    """Give an object with no attributes, of the class that now does what `kind` did."""
    is_by_id = declared_name(kind) == "values by id"
    return object.__new__(SCHEMAS["values in known graph"].kind if is_by_id else kind)


def restore(made: Any, state: State) -> Any:
    """Give an `empty` object the attributes that those in `state` stand for."""
    name: Any = declared_name(type(made))
    schema = SCHEMAS[name]
    _migrate(name, state)
    schema.upgrade(state, 1)
    others = state.keys() - schema.attributes.keys() if isinstance(made, BaseEstimator) else ()
    added = {each: state.pop(each) for each in others}
    schema.restore(made, state, added)
    if name in _GATS + _CHEBNETS and "weights_" in state:
        made.weights_ = dict(zip(made.architecture_.weights, made.weights_, strict=True))
    return made


def _defaults(kind: type) -> dict[str, Any]:
    options = signature(kind).parameters.values()
    return {each.name: each.default for each in options if each.default is not Parameter.empty}


# A folder's models, which skops wrote under the import paths of their classes

MODELS_SUFFIX = ".skops"
_STORED_NAMES = {
    "gnnauto.estimators.chebnet.ChebNetClassifier": "ChebNetClassifier",
    "gnnauto.estimators.chebnet.ChebNetRegressor": "ChebNetRegressor",
    "gnnauto.estimators.gat.GATClassifier": "GATClassifier",
    "gnnauto.estimators.gat.GATRegressor": "GATRegressor",
    "gnnauto.estimators.tasks.Classes": "classes task",
    "gnnauto.estimators.tasks.Labels": "labels task",
    "gnnauto.estimators.tasks.Values": "values task",
    "gnnauto.features.columns.Category": "category column",
    "gnnauto.features.columns.Date": "date column",
    "gnnauto.features.columns.Number": "number column",
    "gnnauto.features.columns.Text": "text column",
    "gnnauto.features.edges.EdgeEncoder": "edge encoder",
    "gnnauto.features.encoder.FeatureEncoder": "feature encoder",
    "gnnauto.features.identity.IdentityEncoder": "identity encoder",
    "gnnauto.features.scaling.Scaler": "scaler",
    "gnnauto.features.standardising.Standardiser": "standardiser",
    "gnnauto.features.table.TableEncoder": "table encoder",
    "gnnauto.search.baselines.Constant": "constant",
    "gnnauto.search.baselines.TableBaseline": "table baseline",
    "gnnauto.search.node_tables.FeatureTable": "feature table",
    "gnnauto.search.node_tables.ValuesById": "values by id",
    "gnnauto.search.propagation.LabelPropagation": "label propagation",
}


def read_trial_models(file: Path) -> Any:
    """Give a trial's ``[models, outputs]``. No module of ours that the file names is imported."""
    content = io.BytesIO()
    with ZipFile(file) as source, ZipFile(content, "w") as target:
        for name in source.namelist():
            member: Any = read_member(source, name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=_redirected))
            target.writestr(name, member)
    maker = f"{__name__}.{_make.__name__}"
    if foreign := [name for name in foreign_types(content.getvalue()) if name != maker]:
        raise ValueError(f"it holds {', '.join(foreign)}")
    return read_others(content.getvalue(), [maker])


def _redirected(node: dict[str, Any]) -> dict[str, Any]:
    """Turn skops's record of one of our objects into a call of `_make`."""
    if node.get("__loader__") == "DictNode":
        # skops reads the key False back as bool("false").
        kinds = [kind["__class__"] for kind in node["key_types"].get("content", ())]
        if "bool" in kinds:
            node["content"] = {
                "" if (kind, key) == ("bool", "false") else key: item
                for kind, (key, item) in zip(kinds, node["content"].items(), strict=True)
            }
    name = _STORED_NAMES.get(f"{node.get('__module__')}.{node.get('__class__')}")
    if name is None or node["__loader__"] != "ObjectNode":
        return node
    builtin = {"__module__": "builtins"}
    text = builtin | {"__class__": "str", "__loader__": "JsonNode", "content": json.dumps(name)}
    arguments = builtin | {"__class__": "tuple", "__loader__": "TupleNode"}
    return node | {
        "__module__": __name__,
        "__class__": _make.__name__,
        "__loader__": "ConstructorFromReduceNode",
        "content": arguments | {"content": [text, node["content"]]},
    }


def _make(name: str, state: Any) -> Any:
    if name == "table baseline":  # Unlike model files, folders held scikit-learn's own models.
        as_plain = resolve_name("gnnauto.automl.plain:as_plain")
        state["models_"] = [as_plain(model) for model in state["models_"]]
    return restore(empty(SCHEMAS[name].kind), state or {})


# What a folder's fingerprint covered

_NETWORK_PARAMETERS = {
    *("hidden_size", "n_layers", "linear_head", "residual", "norm", "activation", "readout"),
    *("dropout", "input_dropout", "l2", "learning_rate", "max_epochs", "patience", "monitor"),
    *("validation_fraction", "warm_start", "inductive", "callbacks", "batch_size", "fanout"),
    *("memory_limit", "scaling", "n_neighbors", "random_state", "class_weight", "consistency"),
}
_FILTER_PARAMETERS = {"filter", "filter_start", "filter_learning_rate", "filter_l2"}
_SEARCH_PARAMETERS = {"time_budget", "max_trials", "scoring", "cv", "directory", "random_state"}
_PARAMETERS = {
    _GATS: _NETWORK_PARAMETERS | {"heads", "output_heads", "attention_dropout"},
    _CHEBNETS: _NETWORK_PARAMETERS | _FILTER_PARAMETERS | {"K", "laplacian", "lambda_max"},
    _AUTOGNNS: _SEARCH_PARAMETERS | {"inductive", "class_weight"},
    ("TunerSearchCV",): _SEARCH_PARAMETERS | {"estimator", "space", "oracle", "refit"},
    ("MapFeatures",): {"transformer"},
}


def parameters_of(estimator: Any) -> dict[str, Any]:
    """Give an estimator's parameters, less the newer ones that leave it the estimator it was."""
    params = dict(estimator.get_params(deep=False))
    if _ignored_direction(estimator) and params.get("direction") == "ignore":
        del params["direction"]
    for names, known in _PARAMETERS.items():
        if kind := _kind_among(estimator, names):
            for name, default in _defaults(kind).items():
                if name not in known and repr(params.get(name)) == repr(default):
                    params.pop(name, None)
    return params


def labelled_data(data: Any, validation: Any, inductive: bool) -> list[Any]:
    """Give what was hashed of AutoGNN's training and validation data."""
    if inductive and validation is not None:
        data, validation = Fold(data, validation).restricted()
    elif inductive:
        data = data.restricted()
    return [[part.X, part.y, part.weights] if part else None for part in (data, validation)]


def trial_record(record: State) -> State:
    """Give a trial's record its role. Baselines had the numbers -1, -2, ..."""
    if "role" in record or record["number"] >= 0:
        return record
    return record | {"role": "baseline", "number": -1 - record["number"]}


def ignoring_direction(value: Any) -> Any:
    """Give a copy of an estimator in which ChebNet and AutoGNN ignore direction, as they did.

    Anything in which there is nothing to change is given back itself.
    """
    if not isinstance(value, BaseEstimator):
        return value
    parts = {"": value} | {f"{name}__": part for name, part in value.get_params().items()}
    changes = {
        f"{prefix}direction": "ignore"
        for prefix, part in parts.items()
        if _ignored_direction(part) and part.direction != "ignore"
    }
    return clone(value).set_params(**changes) if changes else value


def _ignored_direction(estimator: Any) -> bool:
    return _kind_among(estimator, _CHEBNETS + _AUTOGNNS) is not None


def _kind_among(estimator: Any, names: tuple[str, ...]) -> Any:
    kinds = (SCHEMAS[name].kind for name in names)
    return next((kind for kind in kinds if isinstance(estimator, kind)), None)


# The spaces. A trial's record held only its point in one of them, and a baseline's only its number.


def estimator_space(prefix: str, network: Any, whole_graphs: bool, hp: Any) -> dict[str, Any]:
    """The space that `TunerSearchCV` searched by default. `prefix` names a Pipeline's last step."""
    if _kind_among(network, _GATS):
        options = {"heads": [1, 2, 4, 8], "hidden_size": [8, 16, 32]}
    else:
        is_interpolated = getattr(network, "filter", None) == "interpolated"
        options = {"K": [5, 8, 11, 14] if is_interpolated else [2, 3, 4, 5]}
        options["hidden_size"] = [16, 32, 64, 128]
    params = {name: hp.Choice(name, values) for name, values in options.items()}
    params["dropout"] = hp.Float("dropout", 0.0, 0.8, step=0.1)
    params["l2"] = hp.Float("l2", 1e-6, 1e-2, sampling="log")
    if whole_graphs:
        params["readout"] = hp.Choice("readout", _OPTIONS["readout"])
    return {prefix + name: value for name, value in params.items()}


_OPTIONS: dict[str, list[Any]] = {
    "family": ["GAT", "ChebNet", "ChebNetII"],
    "width": [16, 32, 64, 128, 256, 512],
    "n_layers": [1, 2, 3, 4, 5, 7, 10, 15],
    "dense_layers": [1, 2, 3],
    "heads": [1, 2, 4, 8],
    "attention_dropout": [0.0, 0.2, 0.4, 0.6],
    "K": [2, 3, 4, 5],
    "laplacian": ["sym", "rw"],
    "filter_terms": [3, 5, 11, 16],
    "filter_start": ["flat", "low-pass"],
    "filter_learning_rate": [0.001, 0.003, 0.01, 0.05],
    "filter_l2": [0.0, 5e-4, 0.05],
    "linear_head": [False, True],
    "residual": [False, True],
    "norm": [None, "layer", "batch"],
    "activation": ["relu", "elu"],
    "dropout": [0.0, 0.1, 0.2, 0.3, 0.5, 0.6, 0.7, 0.8],
    "input_dropout": [0.0, 0.2, 0.5, 0.6, 0.8],
    "l2": [0.0, 1e-5, 5e-5, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01],
    "learning_rate": [0.001, 0.003, 0.005, 0.01, 0.03],
    "scaling": ["row", "unit", "robust", "standard"],
    "consistency": [0.0, 0.5, 1.0, 2.0],
    "readout": ["sum", "mean", "attention", "max"],
    "batch_size": [16, 32, 64, 128, 256],
}


def network_choices(point: Mapping[str, float]) -> dict[str, Any]:
    """Give the option that each coordinate of one of AutoGNN's points stood for."""
    return {name: _OPTIONS[name][int(at * len(_OPTIONS[name]))] for name, at in point.items()}


def trial_params(
    key: tuple[str, int],
    choices: Mapping[str, Any],
    models: Mapping[tuple[str, int], Any],
    facts: Any,
    has_features: bool,
) -> dict[str, Any]:
    """Give the parameters of one of AutoGNN's trials.

    Today's `facts` and `has_features` may come from another encoding of the same columns, so the
    folder's `models`, one for each trial's key that still has any, have the last word.
    """
    if ("baseline", 1) in models:
        has_features = not isinstance(models["baseline", 1], SCHEMAS["label propagation"].kind)
    if key[0] == "baseline":
        params = _baselines(facts, has_features)[key[1]]
    else:
        params = _network_params(choices, facts)
    stated = params.keys() - {"family"} if key in models else ()
    return params | {name: getattr(models[key], name) for name in stated}


def _network_params(choices: Mapping[str, Any], facts: Any) -> dict[str, Any]:
    params = dict(choices)
    params["hidden_size"] = params.pop("width") // params.get("heads", 1)
    if params["family"] == "ChebNetII":
        params |= {"K": params.pop("filter_terms"), "n_layers": params.pop("dense_layers")}
        params |= {"filter": "interpolated", "residual": False}
    elif params["family"] != "GAT":
        params |= {"filter": "classic", "residual": False}
    if not facts.whole_graphs and facts.gives_probabilities:
        params.setdefault("consistency", 0.0)
    if facts.whole_graphs and "linear_head" in params:
        params["linear_head"] = True
    if params["n_layers"] == 1 and not params.get("linear_head"):
        params |= {"hidden_size": 64, "norm": None, "activation": "relu"}
        params |= {"heads": 1} if "heads" in params else {}
    if params["scaling"] in ("row", "unit") and not facts.counts:
        params["scaling"] = "robust"
    if not facts.batched:
        is_deep = params["n_layers"] >= 5
        epochs = 2500 if is_deep else 400 if facts.few_labels else 1000
        params["max_epochs"] = epochs * (2 if params["learning_rate"] < 0.005 else 1)
        is_slow = params.get("consistency") or (is_deep and not facts.wide)
        params["patience"] = 150 if is_slow else 50 if facts.wide else 100
    return params


def _baselines(facts: Any, has_features: bool) -> list[dict[str, Any]]:
    """Give the parameters of the baselines, in order."""
    are_nodes, are_classes = not facts.whole_graphs, facts.is_exclusive
    has_table = has_features or facts.whole_graphs
    took_part = {
        "constant": True,
        "linear": has_table,
        "label propagation": are_nodes,
        "boosted trees": has_table,
        "linear + neighbours": has_table,
        "boosted trees + neighbours": has_table,
        "extra trees + neighbours": facts.inductive if are_nodes and are_classes else has_table,
        "extra trees + links": are_nodes,
        "extra trees + labels": are_nodes and not are_classes and facts.n_outputs <= 64,
        "boosted trees + links": are_nodes,
    }
    chosen = [{"family": family} for family, did in took_part.items() if did]
    return [*chosen, _network_params(_mlp_choices(facts), facts)]


def _mlp_choices(facts: Any) -> dict[str, Any]:
    choices = {"family": "MLP", "K": 1, "laplacian": "sym", "width": 64, "n_layers": 2}
    choices |= {"linear_head": False, "norm": None, "activation": "relu", "scaling": "row"}
    choices |= {"dropout": 0.5, "input_dropout": 0.5, "l2": 5e-4, "learning_rate": 0.01}
    if facts.whole_graphs:
        choices |= {"readout": "mean", "batch_size": 32}
    if not facts.wide:
        choices |= {"dropout": 0.2, "input_dropout": 0.0}
    elif not facts.few_labels:
        choices["scaling"] = "robust"
    elif facts.is_exclusive and not (facts.batched or facts.inductive):
        choices["consistency"] = 1.0
    return choices
