"""Predict fraud from the past alone: TimeSeriesSplit with inductive=True. Needs no download."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_score

from gnnauto import GATClassifier, Graph

# Each transaction is a node. A stolen card is used at slightly odd hours and for slightly more.
rng, n_transactions = np.random.default_rng(0), 3000
cards = rng.integers(300, size=n_transactions)
is_fraud = (rng.random(300) < 0.2)[cards]
transactions = pd.DataFrame(
    {
        "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.uniform(0, 365, len(cards)), "D"),
        "card": cards,
        "log_amount": rng.normal(3 + 0.6 * is_fraud),
        "hour": rng.normal(14 + 2 * is_fraud, 4),
        "is_fraud": is_fraud,
    }
).sort_values("date", ignore_index=True)  # TimeSeriesSplit goes by row order

# Edges point forward in time, from each earlier transaction of the card, so that no prediction
# hears a later one. inductive=True keeps later transactions out of training and scaling too.
pairs = transactions.reset_index().merge(transactions.reset_index(), on="card")
pairs = pairs[pairs["date_x"] < pairs["date_y"]]
graph = Graph(
    transactions[["log_amount", "hour"]],
    edges=pairs[["index_x", "index_y"]],
    edge_features=pd.DataFrame({"days_apart": (pairs["date_y"] - pairs["date_x"]).dt.days}),
    directed=True,
)

for name, model in [
    ("features alone", LogisticRegression()),
    ("GAT", GATClassifier(inductive=True, max_epochs=60, random_state=0)),
]:
    scores = cross_val_score(
        model, graph.nodes(), transactions["is_fraud"], cv=TimeSeriesSplit(3), scoring="roc_auc"
    )
    print(f"ROC AUC on later transactions, {name}: {scores.mean():.3f}")
