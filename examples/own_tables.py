"""From a node table and an edge table to predictions and a saved model. Needs no download."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import gnnauto

# Stand-ins for your tables, which may also be paths: customers mostly call others on their plan.
rng = np.random.default_rng(0)
plans = rng.choice(["family", "business"], 600)
customers = pd.DataFrame(
    {
        "customer": [f"C{number}" for number in range(600)],
        "minutes": rng.lognormal(5 + 0.7 * (plans == "business")),
        "city": rng.choice(["Lyon", "Oslo", "Pune"], 600),
        "plan": np.where(rng.random(600) < 0.7, plans, ""),  # Blank means unlabelled.
    }
)
pairs = rng.integers(600, size=(8000, 2))
pairs = pairs[(plans[pairs[:, 0]] == plans[pairs[:, 1]]) | (rng.random(8000) < 0.1)]
calls = pd.DataFrame(customers["customer"].to_numpy()[pairs], columns=["caller", "callee"])

data = gnnauto.load_tables(customers, calls, target="plan")
X_train, X_test, y_train, y_test = train_test_split(data.X, data.y, stratify=data.y, random_state=0)
model = gnnauto.ChebNetClassifier(random_state=0).fit(X_train, y_train)
print(f"Held-out accuracy: {model.score(X_test, y_test):.3f}")

with TemporaryDirectory() as folder:
    gnnauto.save(model, Path(folder) / "plans.gnnauto")
    loaded = gnnauto.load(Path(folder) / "plans.gnnauto")

predictions = pd.Series(loaded.predict(data.unlabelled), index=data.unlabelled.ids)
print("First predictions:", predictions.head(3).to_dict())
