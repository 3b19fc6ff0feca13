"""The private names of other libraries that we use. They must pass before a bound is raised.

Most would fail elsewhere too, but not an attribute that we set, or look up with a default.
"""

import inspect
from operator import attrgetter
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import fbeta_score, make_scorer

NAMES = {
    "joblib.externals.loky.process_executor": "_MAX_MEMORY_LEAK_SIZE",
    "numba.core.cgutils": (
        "alloca_once_value for_range for_range_slice get_or_insert_function unpack_tuple"
    ),
    "numba.core.dispatcher": "Dispatcher.disable_compile",
    "sklearn.ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.metrics._scorer": "_Scorer",
    "sklearn.model_selection._split": "KFold",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils": "_safe_indexing",
    "sklearn.utils._metadata_requests": "MetadataRequest",
    "tensorflow.python.eager.record": "record_operation stop_recording",
    "tensorflow.python.ops.script_ops": "EagerFunc _py_funcs.insert",
}


@pytest.mark.parametrize("module", NAMES)
def test_a_module_has_its_names(module):
    for name in NAMES[module].split():
        assert attrgetter(name)(resolve_name(module)) is not None


def test_loky_reads_its_limit_on_leaks_from_the_module():
    executor = resolve_name("joblib.externals.loky.process_executor")
    assert "_MAX_MEMORY_LEAK_SIZE" in inspect.getsource(executor._process_worker)


def test_a_scorer_shows_its_parts():
    scorer = make_scorer(fbeta_score, greater_is_better=False, beta=2)
    parts = scorer._score_func, scorer._sign, scorer._kwargs, scorer._response_method
    assert parts == (fbeta_score, -1, {"beta": 2}, "predict")
    assert scorer._accept_sample_weight()


def test_boosted_trees_are_a_baseline_and_a_list_of_trees():
    x = np.arange(60.0)[:, None]
    model = HistGradientBoostingRegressor(max_iter=3).fit(x, x[:, 0])
    assert model._baseline_prediction.ravel() == pytest.approx([29.5])
    assert [len(iteration) for iteration in model._predictors] == [1, 1, 1]


def test_the_oracles_have_their_hooks():
    from keras_tuner.oracles import HyperbandOracle

    oracle = HyperbandOracle("val_loss", max_epochs=9, seed=1)
    assert oracle._seed_state == 1
    assert oracle._brackets == [{"bracket_num": 2, "rounds": [[], [], []]}]
    assert oracle._max_collisions > 0
    assert oracle._get_size(2, 0) > oracle._get_size(2, 1)


def test_tensorflow_runs_flat_arguments_and_says_that_it_has_started():
    import tensorflow as tf
    from tensorflow.python.eager import context

    concrete = tf.function(lambda x: 2 * x).get_concrete_function(tf.TensorSpec(()))
    assert tf.nest.flatten(concrete.inference_fn.call_preflattened([tf.constant(3.0)]))[0] == 6
    assert context.context_safe()._initialized
