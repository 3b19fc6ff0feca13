import signal

import pytest
from sklearn.datasets import make_classification
from sklearn.utils import Bunch

from gnnauto.automl import evaluation
from gnnauto.datasets import make_fraud_rings


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """As in a terminal. A shell starts background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def short_training():
    params = evaluation.estimator_params
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            evaluation, "estimator_params", lambda trial: params(trial) | {"max_epochs": 50}
        )
        yield


@pytest.fixture(scope="session")
def table():
    return make_classification(120, 6, n_informative=4, random_state=0)


@pytest.fixture(scope="session")
def split():
    def split(data):
        nodes, y = data.graph.nodes, data.y
        return Bunch(
            graph=data.graph,
            X=nodes(data.train),
            y=y[data.train],
            validation={"X_val": nodes(data.val), "y_val": y[data.val]},
            X_test=nodes(data.test),
            y_test=y[data.test],
        )

    return split


@pytest.fixture(scope="session")
def rings(split):
    return split(make_fraud_rings(500, fraud_share=0.3))
