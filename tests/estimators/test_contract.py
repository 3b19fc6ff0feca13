"""scikit-learn's own checks."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from gnnauto import (
    ChebNetClassifier,
    ChebNetRegressor,
    GATClassifier,
    GATRegressor,
    GCNClassifier,
    SAGERegressor,
)

FAMILIES = (
    GATClassifier,
    ChebNetClassifier,
    GCNClassifier,
    GATRegressor,
    ChebNetRegressor,
    SAGERegressor,
)
_REASON = "repeating a row changes the graph"


@parametrize_with_checks(
    [family(n_neighbors=5, max_epochs=40) for family in FAMILIES],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": _REASON,
        "check_sample_weight_equivalence_on_sparse_data": _REASON,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
