"""Ask scikit-learn's GridSearchCV how far a ChebNet should look. Needs no download."""

from sklearn.model_selection import GridSearchCV, train_test_split

from gnnauto import ChebNetClassifier
from gnnauto.datasets import make_fraud_rings

rings = make_fraud_rings()
X, y = rings.graph.nodes(), rings.y
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# A fold holds out labels, not nodes: the whole graph goes on passing messages.
# A layer of K terms reaches K - 1 hops, so K=1 ignores the graph.
search = GridSearchCV(
    ChebNetClassifier(max_epochs=60, random_state=0), {"K": [1, 3]}, cv=3, scoring="roc_auc"
)
search.fit(X_train, y_train)

results = search.cv_results_
for K, score in zip(results["param_K"], results["mean_test_score"], strict=True):
    print(f"Cross-validated ROC AUC, K={K}: {score:.3f}")
print("Best parameters:", search.best_params_)
print(f"Held-out ROC AUC: {search.score(X_test, y_test):.3f}")
