"""Three ChebNets on Cora: the default, ChebNetII, and the model that tutorials often build.

The first run downloads Cora (Sen et al. 2008).
"""

from gnnauto import ChebNetClassifier
from gnnauto.datasets import load_cora

cora = load_cora()
nodes, y = cora.graph.nodes, cora.y

models = {
    "default": ChebNetClassifier(),
    # He et al. (2022): an MLP, then one learned filter.
    "interpolated": ChebNetClassifier(filter="interpolated"),
    # One graph layer, then dropout and a dense head. With only 140 labels it overfits.
    "tutorial": ChebNetClassifier(
        filter="classic",
        n_layers=1,
        hidden_size=64,
        K=3,  # terms, so the layer reaches two hops
        lambda_max="auto",
        activation="relu",
        linear_head=True,
        residual=False,
        norm=None,
        input_dropout=0.0,
        dropout=0.5,
        l2=5e-4,
        learning_rate=0.01,
        scaling="row",
        consistency=0,
    ),
}
for name, model in models.items():
    model.set_params(random_state=0)
    model.fit(nodes(cora.train), y[cora.train], X_val=nodes(cora.val), y_val=y[cora.val])
    print(f"Test accuracy, {name}: {model.score(nodes(cora.test), y[cora.test]):.3f}")
