"""Tune a graph network to find fraud rings, and see what the graph adds. Needs no download."""

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from gnnauto import GATClassifier, TunerSearchCV
from gnnauto.datasets import make_fraud_rings

# With your own tables: graph = Graph(features, edges=edges).
rings = make_fraud_rings()
X, y = rings.graph.nodes(), rings.y  # X: rows of a graph that still know their neighbours
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

search = TunerSearchCV(
    GATClassifier(max_epochs=60, random_state=0),
    max_trials=4,
    cv=2,
    scoring="roc_auc",
    random_state=0,
)
search.fit(X_train, y_train)
print("Best parameters:", search.best_params_)

# Any other classifier sees just the features of the same X.
baseline = LogisticRegression().fit(X_train, y_train)

for name, model in [("features alone", baseline), ("tuned GAT", search)]:
    score = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
    print(f"Held-out ROC AUC, {name}: {score:.3f}")
