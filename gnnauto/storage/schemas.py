"""The state of each class that a file may hold.

The names on the left and those of the fields never change. Classes and attributes may: see
"For contributors" in docs/saving.md.
"""

from gnnauto.families import FAMILIES
from gnnauto.storage.schema import Schema

# scikit-learn's `set_output` and `set_fit_request` keep their settings on the estimator.
_SETTINGS = "output_config=_sklearn_output_config metadata_request=_metadata_request"
_OPTIONAL = f"feature_names_in_ table_options_ {_SETTINGS}"
_NETWORK = """
    config_ weights_ task_ encoder_ edge_encoder_ edge_rules_ neighbours_ n_features_in_
    seed_ held_out_key_ n_iter_ history_
"""
_AUTOGNN = """
    ensemble_ task_ encoder_ edge_encoder_ edge_rules_ whole_graphs_ n_features_in_ n_splits_
    leaderboard_ best_estimator_ best_params_ best_score_ verdict_ graph_gain_ graph_helps_
"""
_CATEGORY = "name categories width matches_loosely from_numbers"
_BASELINE = "task odds direction"


def _both(name: str, module: str, fields: str) -> dict[str, Schema]:
    kinds = f"{name}Classifier", f"{name}Regressor"
    return {kind: Schema(f"{module}.{kind}", fields, _OPTIONAL) for kind in kinds}


SCHEMAS: dict[str, Schema] = {
    # Estimators. A family from outside the package has the state of the first two.
    **_both("Graph", "estimators.predictors", _NETWORK),
    **{
        name: schema
        for family in FAMILIES.values()
        for name, schema in _both(family.title, f"estimators.{family.name}", _NETWORK).items()
    },
    **_both("AutoGNN", "automl.predictors", _AUTOGNN),
    "MapFeatures": Schema(
        "features.map_features.MapFeatures", "transformer_ n_features_in_ step_", _SETTINGS
    ),
    "TunerSearchCV": Schema(
        "search.tuner.TunerSearchCV",
        "cv_results_ best_index_ best_params_ best_score_ n_splits_",
        f"best_estimator_ refit_time_ table_options_ {_SETTINGS}",
    ),
    "left out": Schema("storage.known_types.LeftOut", "option description"),
    # Tasks
    "classes task": Schema("tasks.classes.Classes", "classes n_outputs"),
    "labels task": Schema("tasks.labels.Labels", "classes n_outputs dtype"),
    "values task": Schema("tasks.values.Values", "flat n_outputs mean scale"),
    # Encoders
    "edge rules": Schema(
        "graph.direction.EdgeRules", "direction directed weighted typical_weight table_options"
    ),
    "feature encoder": Schema(
        "features.encoder.FeatureEncoder",
        """columns_ table_ scaler_ identity_ sizes_ scaling_ sparse_ values_per_row_
        n_features_in_ n_features_out_ notes_ key_ profile_""",
        "feature_names_in_",
    ),
    "edge encoder": Schema(
        "features.edges.EdgeEncoder",
        """columns_ numbers_ categories_ vectors_ tags_ gapped_ scaler_ sources_
        n_features_out_ key_ profile_""",
    ),
    "table encoder": Schema(
        "features.table.TableEncoder", "numbers others scaler gapped width values_per_row notes"
    ),
    "identity encoder": Schema(
        "features.identity.IdentityEncoder",
        "scaler n_ids known width values_per_row reads_undirected",
    ),
    "neighbour graph": Schema(
        "features.neighbours.NeighbourGraph", "encoder_ n_features_in_ rows_ points_ edges_"
    ),
    "scaler": Schema(
        "features.scaling.Scaler", "scaling sparse columns width values_per_row", "unit filled"
    ),
    "standardiser": Schema(
        "features.standardising.Standardiser", "robust median heavy spread mean factor constant"
    ),
    "known nodes": Schema(
        "features.recognition.KnownNodes",
        "ids numbered graph_key key signatures by_features_alone",
        "degrees witnesses",
    ),
    "profile": Schema("features.changes.Profile", "key numbers shares"),
    "profile of numbers": Schema(
        "features.changes.NumberProfile", "names filled nonzero is_flag low high smallest sizes"
    ),
    # Columns
    "number column": Schema("features.columns.Number", "name decimal strays unit"),
    "date column": Schema(
        "features.columns.Date", "name day_first strays guess_century scaler width values_per_row"
    ),
    "category column": Schema("features.columns.Category", _CATEGORY),
    "stray cells": Schema("features.columns.Strays", _CATEGORY),
    "text column": Schema(
        "features.columns.Text", "name words idf with_symbols width values_per_row"
    ),
    "vector column": Schema("features.lists.Vector", "name width strays"),
    "tags column": Schema("features.lists.Tags", "name tags separators width values_per_row"),
    # AutoGNN's parts
    "ensemble": Schema(
        "automl.ensemble.Ensemble", "members reserve task class_factors sharpness decision_factors"
    ),
    "ensemble member": Schema(
        "automl.ensemble.Member", "name models weight sharpness odds n_labels"
    ),
    "verdict": Schema("automl.verdict.Verdict", "gain margin with_edges without_edges"),
    "constant": Schema("automl.baselines.Constant", f"{_BASELINE} mean_"),
    "table baseline": Schema(
        "automl.baselines.TableBaseline",
        f"{_BASELINE} mean_ kind view table links_ labels_ models_ columns_",
        unsaved="seed seconds n_trees",
    ),
    "label propagation": Schema(
        "automl.propagation.LabelPropagation",
        f"{_BASELINE} labels_ alpha_ n_steps_ reads_undirected",
        unsaved="table",
    ),
    "feature table": Schema(
        "automl.node_tables.FeatureTable",
        """encoder edge_encoder has_features components member_size key
        reads_undirected also_reads_incoming""",
    ),
    "values by id": Schema("automl.node_tables.ValuesById", "table known values"),
    "linear model": Schema("automl.plain.LinearModel", "weights bias gives_logits"),
    "trees": Schema(
        "automl.plain.Trees", "roots outputs features thresholds children values start gives_logits"
    ),
    # Only models that were first saved in format 1 have these.
    "known graph": Schema("features.format_1.KnownGraph", "ids degrees witnesses graph_key"),
    "values in known graph": Schema("automl.format_1.ValuesInKnownGraph", "known values"),
}
