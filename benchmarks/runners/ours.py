"""Times gnnauto on one graph, through its public interface. speed.py starts this."""

import importlib
import itertools
import statistics
import time
from functools import cached_property

import numpy as np

from runners import protocol


def timed(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def import_everything() -> None:
    """Import now what the first fit would, so that it counts as imports, as it does for peers.

    The kernels load when they are first launched, which counts as fitting.
    """
    for module in ("gnnauto.estimators", "gnnauto.layers", "gnnauto.training.loop"):
        importlib.import_module(module)


def estimator(model: str, **changes):
    import gnnauto

    params = {"random_state": 0} | protocol.MODELS[model] | changes
    return getattr(gnnauto, f"{params.pop('family')}Classifier")(**params)


class Ours:
    def __init__(self, job):
        self.job = job
        self.import_seconds = timed(import_everything)

    @cached_property
    def data(self):
        from gnnauto import Graph

        data = protocol.read_graph(self.job["file"])
        data.graph = Graph(vars(data).pop("features"), edges=vars(data).pop("edges"))
        return data

    def fitted(self, model, train=None, **changes):
        data = self.data
        train = data.train if train is None else train
        return estimator(model, **changes).fit(
            data.graph.nodes(train),
            data.y[train],
            X_val=data.graph.nodes(data.val),
            y_val=data.y[data.val],
        )

    def epochs(self, model):
        watch = protocol.Stopwatch()
        self.fitted(model, max_epochs=100_000, callbacks=[watch])
        return watch.result()

    scale = epochs

    def _training_epochs(self, model, X, y, **changes):
        watch = protocol.Stopwatch(fewest=3)
        changes |= {"max_epochs": 100_000, "validation_fraction": None, "callbacks": [watch]}
        estimator(model, **changes).fit(X, y)
        return watch.result()

    def sampled(self, model):
        X, y = self.data.graph.nodes(self.data.train), self.data.y[self.data.train]
        batches = {"batch_size": protocol.NODES_PER_BATCH, "fanout": protocol.FANOUT}
        return self._training_epochs(model, X, y, **batches)

    def whole_graphs(self, model):
        union, offsets = self.data.graph, self.data.offsets
        graphs = [union.subgraph(range(*ends)) for ends in itertools.pairwise(offsets)]
        pooled = {"batch_size": protocol.GRAPHS_PER_BATCH, "readout": "mean", "linear_head": True}
        return self._training_epochs(model, graphs, self.data.y, **pooled)

    def fit(self, model):
        train = self.data.train  # reads the graph before the clock starts, as the peers do
        start = time.perf_counter()
        history = self.fitted(model, train, max_epochs=protocol.FIT_EPOCHS).history_
        return {"seconds": time.perf_counter() - start, "val_loss": float(min(history["val_loss"]))}

    def search(self, model):
        from sklearn.model_selection import GridSearchCV, PredefinedSplit

        data = self.data
        search = GridSearchCV(
            estimator(model, max_epochs=protocol.SEARCH_EPOCHS, validation_fraction=None),
            protocol.SEARCH_GRID,
            cv=PredefinedSplit(data.fold),
            refit=False,
            error_score="raise",
        )
        ids = np.concatenate([data.train, data.val])
        seconds = timed(search.fit, data.graph.nodes(ids), data.y[ids])
        return {"seconds": seconds, "best_score": float(search.best_score_)}

    def predict(self, model):
        predict, graph = self.fitted(model, max_epochs=1).predict_proba, self.data.graph
        rng = np.random.default_rng(0)
        # Other nodes each time, so that no cache of receptive fields can answer.
        few = [
            timed(predict, graph.nodes(rng.choice(graph.n_nodes, 10, replace=False)))
            for _ in range(21)
        ]
        every = [timed(predict, graph) for _ in range(4)]
        return {"few": statistics.median(few[1:]), "all": statistics.median(every[1:])}

    def leak(self, model):
        rng, resident = np.random.default_rng(0), {}
        for number in range(1, 101):
            # As in a search: the nodes, the seed and the rates change, and the shapes recur.
            self.fitted(
                model,
                train=rng.choice(self.data.train, 100, replace=False),
                heads=int(rng.choice(protocol.SEARCH_GRID["heads"])),
                dropout=rng.uniform(0.3, 0.7),
                learning_rate=10 ** rng.uniform(-3, -2),
                max_epochs=5,
                random_state=number,
            ).predict(self.data.graph.nodes(self.data.val))
            resident[number] = protocol.memory_mb()
        return {"mb_at_20": resident[20], "mb_at_100": resident[100]}

    def cold(self, model):
        first, second = (timed(lambda: self.fitted(model, max_epochs=1)) for _ in range(2))
        return {"imports": self.import_seconds, "first_fit": first, "second_fit": second}

    warm = cold


if __name__ == "__main__":
    job = protocol.read_job()
    protocol.serve(job, getattr(Ours(job), job["section"]))
