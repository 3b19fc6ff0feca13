"""The graph layers in a plain Keras model: train, save as .keras, load and evaluate."""

import tempfile
from pathlib import Path

import keras

from gnnauto.datasets import make_fraud_rings
from gnnauto.layers import GATConv, GraphDataset, SelectNodes

keras.utils.set_random_seed(0)
data = make_fraud_rings(random_state=0)
first = GATConv(8, heads=4, activation="elu")
train, test = (
    GraphDataset(data.graph.nodes(ids), data.y[ids], layer=first) for ids in (data.train, data.test)
)

features, edges = train.inputs()
hidden = first([keras.layers.BatchNormalization(momentum=0.8)(features), edges])
hidden = GATConv(8, heads=4, activation="elu")([hidden, edges])
fraud = keras.layers.Dense(1, activation="sigmoid")(hidden)
model = keras.Model((features, edges), SelectNodes()([fraud, edges]))

model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["auc"])
model.fit(train, epochs=40, verbose=0)

with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "model.keras")
    loaded = keras.saving.load_model(Path(folder) / "model.keras")
print(f"held-out ROC AUC: {loaded.evaluate(test, verbose=0)[1]:.3f}")
