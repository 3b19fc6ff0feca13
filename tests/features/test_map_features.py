import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from gnnauto.features import MapFeatures
from gnnauto.graph import Graph, Graphs


@pytest.fixture
def graph(rng):
    return Graph(rng.normal(size=(60, 4)), edges=rng.integers(60, size=(100, 2)))


def test_it_fits_on_the_given_rows_and_maps_them_all(graph):
    mapped = MapFeatures(StandardScaler()).fit_transform(graph.nodes()[10:30])
    seen = graph.features[10:30]
    assert_allclose(mapped.graph.features, (graph.features - seen.mean(0)) / seen.std(0), atol=1e-5)
    assert mapped.graph.incoming is graph.incoming
    assert mapped.ids.tolist() == list(range(10, 30))


def test_lineage_tells_fits_apart(graph):
    first, second = (MapFeatures(StandardScaler()).fit(graph.nodes()[:n]) for n in (10, 20))
    once = first.transform(graph)
    assert once.lineage == first.transform(graph.nodes([3])).graph.lineage
    assert once.lineage != second.transform(graph).lineage
    assert second.transform(once).lineage == once.lineage + second.transform(graph).lineage


def test_a_parallel_search_scores_as_on_arrays(graph):
    y = graph.features[:, 1] + graph.features[:, 2] > 0
    scores = []
    for step, name, X in [
        (MapFeatures(SelectKBest()), "pick__transformer__k", graph.nodes()),
        (SelectKBest(), "pick__k", graph.features),
    ]:
        pipeline = Pipeline([("pick", step), ("model", LogisticRegression())])
        search = GridSearchCV(pipeline, {name: [1, 2]}, n_jobs=2).fit(X, y)
        scores.append(search.cv_results_["mean_test_score"])
    assert_allclose(*scores)


class Recorder(BaseEstimator):
    def fit(self, X, y, X_val=None):
        self.graphs_ = X.graph, X_val.graph
        return self


def test_a_pipeline_maps_the_validation_nodes_too(graph):
    with config_context(enable_metadata_routing=True):
        steps = MapFeatures(StandardScaler()), Recorder().set_fit_request(X_val=True)
        pipeline = make_pipeline(*steps, transform_input=["X_val"])
        pipeline.fit(graph.nodes()[:30], np.zeros(30), X_val=graph.nodes()[30:])
    train, validation = pipeline[-1].graphs_
    assert train.lineage == validation.lineage != ()
    assert train.features_key == validation.features_key


def test_columns_match_by_name(customers):
    step = MapFeatures(make_column_transformer((OneHotEncoder(), ["branch_id"])))
    expected = step.fit_transform(Graph(customers, edges=[]))
    later = Graph(customers.assign(label=1).iloc[:, ::-1], edges=[])
    assert step.transform(later).features_key == expected.features_key


def test_misuse_is_named(graph):
    with pytest.raises(TypeError, match="wrap it in MapFeatures"):
        MapFeatures(StandardScaler()).fit(graph.features)
    with pytest.raises(TypeError, match="FunctionTransformer"):
        MapFeatures(np.log1p).fit(graph)
    with pytest.raises(ValueError, match="no features"):
        MapFeatures(StandardScaler()).fit(Graph(edges=[(0, 1)]))


@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_a_list_of_graphs_is_fitted_on_the_nodes_of_those_given(container):
    blocks = [[[1.0], [3.0]], [[5.0]], [[100.0], [7.0]]]
    graphs = Graphs([Graph(container(block), edges=[]) for block in blocks])
    step = MapFeatures(StandardScaler(with_std=False)).fit(graphs[:2], ["a", "b"])
    mapped = step.transform(graphs.members[::-1])
    assert [graph.features.ravel().tolist() for graph in mapped] == [[97, 4], [2], [-2, 0]]
    assert Graphs(mapped).graph.lineage == (step.step_,)


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_target_encoder_keeps_each_label_out_of_its_own_row(output):
    graph, y = Graph(pd.DataFrame({"shop": np.arange(60).astype(str)}), edges=[]), np.arange(40) % 2
    step = MapFeatures(TargetEncoder().set_output(transform=output))
    assert_allclose(np.asarray(step.fit_transform(graph[20:], y)), 0.5)
    assert_allclose(np.asarray(step.transform(graph[20:])).ravel(), y)


def test_pandas_output_names_the_features_and_keeps_the_graph():
    graph = Graph(pd.DataFrame({"a": [1.0, 3.0], "b": [4.0, 0.0]}, ["x", "y"]), edges=[("x", "y")])
    scaler = StandardScaler()
    chosen = make_pipeline(MapFeatures(scaler)).set_output(transform="pandas")
    with config_context(transform_output="pandas"):
        configured = MapFeatures(scaler).fit_transform(graph.nodes(), [0, 1])
    for nodes in (chosen.fit_transform(graph.nodes(), [0, 1]), configured):
        assert nodes.features.to_dict("list") == {"a": [-1, 1], "b": [1, -1]}
        assert nodes.graph.structure_key == graph.structure_key
    assert chosen.get_feature_names_out().tolist() == ["a", "b"]
    assert isinstance(scaler.fit_transform(graph.features), np.ndarray)
