"""Tune a GAT with KerasTuner's Bayesian oracle, over a space of your own. Needs no download."""

from gnnauto import GATClassifier, TunerSearchCV
from gnnauto.datasets import make_fraud_rings

rings = make_fraud_rings()
nodes, y = rings.graph.nodes, rings.y


def space(hp):
    """Map KerasTuner's hyperparameters to the estimator's parameters."""
    return {
        "heads": hp.Choice("heads", [2, 8]),
        "hidden_size": hp.Choice("hidden_size", [8, 16]),
        "dropout": hp.Float("dropout", 0.0, 0.5),
        "l2": hp.Float("l2", 1e-6, 1e-3, sampling="log"),
    }


search = TunerSearchCV(
    GATClassifier(max_epochs=60, random_state=0),
    space,
    oracle="bayesian",  # or "hyperband" or "random"
    max_trials=6,
    scoring="roc_auc",
    random_state=0,
)
# Given validation nodes, a trial is one fit, not one for each fold.
search.fit(nodes(rings.train), y[rings.train], X_val=nodes(rings.val), y_val=y[rings.val])

print("Trials:", len(search.cv_results_["params"]))
print("Best parameters:", search.best_params_)
print(f"Validation ROC AUC (optimistic, as it chose the trial): {search.best_score_:.3f}")
print(f"Held-out ROC AUC: {search.score(nodes(rings.test), y[rings.test]):.3f}")
