"""The part of the estimators' docstrings that they have in common."""

from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_SHARED = """n_layers : int, default=2
        The number of graph layers.
    linear_head : bool or "auto", default="auto"
        If True a dense layer makes the output, else the last graph layer does.
    residual : bool or "auto", default="auto"
        Whether each graph layer adds a linear map of its input.
    norm : {None, "layer", "batch"}, default=None
        The normalisation of hidden layers.
    readout : {"auto", "sum", "mean", "max", "attention"}, default="auto"
        How the nodes of a whole graph are pooled. "auto" is "sum".
    direction : {"forward", "ignore"}, default="forward"
        On a directed graph, "forward" lets a node hear its sources alone. "ignore" takes the
        undirected graph.
    activation : str
        The name of the hidden layers' Keras activation.
    dropout : float or "auto", default="auto"
    input_dropout : float, optional
        The dropout on the features; by default `dropout`.
    l2 : float or "auto", default="auto"
        The loss gains l2 × ½‖W‖² over kernels and attention vectors.
    learning_rate : float or "auto", default="auto"
        Adam's. "auto" is 0.01, or 0.003 for a ChebNet that trains on precomputed terms.
    max_epochs : int or "auto", default="auto"
        "auto" is 1,000 with early stopping on validation nodes, else 200; fewer if an epoch
        has many batches.
    patience : int, None or "auto", default="auto"
        Epochs without progress before training stops. None runs every epoch. "auto" is 100, or
        fewer if an epoch has many batches.
    monitor : "auto", "loss", str or scorer, default="auto"
        What chooses the best epoch on the validation nodes. "auto" is the loss, or accuracy
        under `consistency`, whose confident predictions make the loss misleading.
    validation_fraction : float, None or "auto", default="auto"
        The share of labels held out when `fit` gets no `X_val`. "auto" is a tenth if there are
        1,000 labels or `monitor` is a scorer, else none.
    warm_start : bool, default=False
        If True, `fit` goes on from the fitted weights for up to `max_epochs` more.
    inductive : bool, default=False
        If True, `fit` sees only the nodes passed to it and the edges among them.
    batch_size : int, None or "auto", default="auto"
        Nodes or graphs in each step; None is all. "auto" is 32 graphs, or all nodes unless the
        graph is large.
    fanout : int, list of int, None or "auto", default="auto"
        The neighbours that each node of a batch hears, hop by hop. None or -1 is all.
    memory_limit : int or str, optional
        Bytes, or text such as "4GB", that `fit` may use besides the graph. Past it, training
        goes in batches or is refused. By default batches begin at 4 GB.
    callbacks : list, optional
        Keras callbacks, or functions ``f(epoch, logs)`` that return True to stop.
    scaling : {"auto", None, "standard", "robust", "row", "unit"}, default="auto"
    n_neighbors : int, optional
        For a plain table with no edges: link each row to this many similar ones.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        1 shows a progress bar."""
_CLASSIFIER = """
    class_weight : dict or "balanced", optional
    consistency : float or "auto", default="auto"
        The weight of a term that makes predictions on all nodes confident and stable."""
_ATTRIBUTES = """n_features_in_ : int
    n_iter_ : int
        The number of epochs run.
    history_ : dict of lists
        Each epoch's "loss", and with validation "val_loss" and perhaps "val_score".
    config_ : dict
        The parameters, with each "auto" as settled from the data.
    architecture_, weights_
        The network as plain data, and a dict of its weights.
    model_ : keras.Model"""


def documented(estimator: _Class) -> _Class:
    """Fill in ``{shared}``. The docstring of the family's options lists its own parameters."""
    classifies, own = hasattr(estimator, "predict_proba"), estimator.family.Options.__doc__  # type: ignore[attr-defined]
    text = (
        f"Parameters\n    ----------\n    {(own or '').rstrip()}\n    {_SHARED}"
        f"{_CLASSIFIER * classifies}\n\n    Attributes\n    ----------\n    "
        + "classes_ : ndarray\n    " * classifies
        + _ATTRIBUTES
    )
    estimator.__doc__ = (estimator.__doc__ or "").replace("{shared}", text)
    return estimator
