"""Ask a GAT what it relies on, and why it takes one account for a fraud. Needs no download."""

from sklearn.model_selection import train_test_split

from gnnauto import GATClassifier, inspection
from gnnauto.datasets import make_fraud_rings

rings = make_fraud_rings()
X_train, X_test, y_train, y_test = train_test_split(rings.graph.nodes(), rings.y, random_state=0)
model = GATClassifier(max_epochs=60, random_state=0).fit(X_train, y_train)

# Over all held-out accounts: how far the score falls when one thing is shuffled.
importance = inspection.permutation_importance(model, X_test, y_test, scoring="roc_auc")
print(importance.head().round(3).to_string(index=False))
print("Most important:", importance["feature"][0])

# For one account: which nodes and features raise the log-odds of fraud.
suspect = X_test[[model.predict_proba(X_test)[:, 1].argmax()]]
why = inspection.explain(model, suspect, top=5)
print("Suspect:", suspect.ids[0])
print(why.nodes.round(2).to_string(index=False))
print(why.features.round(2).to_string(index=False))
print("Frauds among its five strongest nodes:", rings.y[why.nodes["node"]].sum())

weights = inspection.attention(model, suspect)
print("Mean attention on itself:", f"{weights[weights['self_loop']]['weight'].mean():.2f}")

# gnnauto.plot draws each result: plot.importance(importance), plot.explanation(why),
# plot.attention(weights) and plot.neighbourhood(rings.graph, suspect.ids[0], explanation=why).
