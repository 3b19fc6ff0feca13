"""The graph attention network of Veličković et al. (2018) on Cora, with the paper's settings.

The first run downloads Cora (Sen et al. 2008).
"""

from gnnauto import GATClassifier
from gnnauto.datasets import load_cora

cora = load_cora()
nodes, y = cora.graph.nodes, cora.y

model = GATClassifier(
    n_layers=2,
    heads=8,
    hidden_size=8,  # for each head
    output_heads=1,
    linear_head=False,  # the second attention layer gives the classes
    residual=False,
    norm=None,
    activation="elu",
    dropout=0.6,
    attention_dropout=0.6,
    l2=5e-4,
    learning_rate=0.005,
    max_epochs=1000,
    patience=100,
    scaling="row",
    consistency=0,
    random_state=0,
)
# Validation labels choose the epoch. Test labels are used once, at the end.
model.fit(nodes(cora.train), y[cora.train], X_val=nodes(cora.val), y_val=y[cora.val])

print(f"Epochs: {model.n_iter_}")
print(f"Test accuracy: {model.score(nodes(cora.test), y[cora.test]):.3f}")
print(f"Embeddings: {model.transform(cora.graph).shape}")
