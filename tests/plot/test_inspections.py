"""Pictures of attention, explanations, importance, filters and neighbourhoods."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from gnnauto import GATClassifier, Graph, inspection, plot

SPOKES = [f"s{number}" for number in range(300)]
# A hub, whose name matplotlib would read as a formula, and a tail on its last spoke.
EDGES = [*(("$hub^$", spoke) for spoke in SPOKES), ("s299", "tail"), ("tail", "tip")]
IDS = ["$hub^$", *SPOKES, "tail", "tip"]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(303, 2)), IDS, ["size", "$cost^$"])
GRAPH = Graph(TABLE, edges=EDGES)
HUB = r"\$hub^\$"


@pytest.fixture
def ax():
    yield (axes := Figure().add_subplot())
    axes.figure.draw_without_rendering()


@pytest.fixture(scope="module")
def model():
    return GATClassifier(max_epochs=10, random_state=0).fit(GRAPH, TABLE["size"] > 0)


def texts(labels):
    return [label.get_text() for label in labels]


def test_the_attention_of_a_hub(model, ax):
    weights = inspection.attention(model, GRAPH.nodes(["tip", "$hub^$"]))
    cells = plot.attention(weights, "$hub^$", top=5, ax=ax).images[0].get_array()
    means = weights[weights["target"] == "$hub^$"].groupby("source")["weight"].mean()
    assert texts(ax.get_yticklabels()) == [*means.nlargest(5).index, "296 others"]
    np.testing.assert_allclose(cells.sum(axis=0), np.ones(9), atol=1e-4)
    with pytest.raises(ValueError, match="no target 's1' here"):
        plot.attention(weights, "s1")


def test_explanation(model):
    explained = inspection.explain(model, GRAPH.nodes(["tip", "s299"]))
    figure = plot.explanation(explained, "s299", top=3, figure=Figure())
    figure.draw_without_rendering()
    for panel, table in zip(figure.axes, (explained.nodes, explained.features), strict=True):
        expected = table[table["id"] == "s299"]["contribution"][:3]
        assert [bar.get_width() for bar in panel.patches] == expected.tolist()
    assert "s299 (itself)" in texts(figure.axes[0].get_yticklabels())
    with pytest.raises(TypeError, match=r"inspection\.explain gives"):
        plot.explanation(model)


def test_importance(model, ax):
    table = inspection.permutation_importance(model, GRAPH, TABLE["size"] > 0, n_repeats=2)
    plot.importance(table, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == table["importance"].tolist()
    assert texts(ax.get_yticklabels())[0] == "size"


def test_frequency_response(ax):
    table = pd.DataFrame({"layer": [1, 1, 2, 2], "frequency": [0, 2] * 2, "response": [4, 3, 2, 1]})
    lines = plot.frequency_response(table, ax=ax).lines[:2]
    assert [list(line.get_ydata()) for line in lines] == [[4, 3], [2, 1]]


def test_a_hubs_neighbourhood_is_cut_short_and_says_so(ax):
    plot.neighbourhood(GRAPH, "s299", max_nodes=10, labels={"tail": "b", "s299": "a"}, ax=ax)
    names = texts(ax.texts)
    assert len(names) == 10 and {"s299", "tail", "tip", f"{HUB} +293"} <= set(names)
    assert len(ax.collections[0].get_segments()) == 9
    assert texts(ax.get_legend().get_texts()) == ["a", "b"]


def test_the_nodes_that_count_most_are_drawn(model, ax):
    explained = inspection.explain(model, GRAPH.nodes(["$hub^$"]))
    plot.neighbourhood(GRAPH, "$hub^$", explanation=explained, max_nodes=8, ax=ax)
    drawn = [name.split()[0].replace("\\", "") for name in texts(ax.texts)]
    contributions = explained.nodes.set_index("node")["contribution"]
    assert set(contributions.index[:5]) <= set(drawn)
    assert (
        ax.collections[-1].get_array().tolist()
        == contributions.reindex(drawn, fill_value=0).tolist()
    )


def test_arrows_point_the_way_of_messages_and_a_node_may_be_alone(ax):
    graph = Graph(ids=["a", "b", "alone"], edges=[("a", "b")], directed=True)
    arrow, centre, _ = plot.neighbourhood(graph, "b", ax=ax).texts
    assert tuple(arrow.xy) == tuple(centre.xy) != tuple(arrow.xyann)
    assert texts(plot.neighbourhood(graph, "alone", ax=Figure().add_subplot()).texts) == ["alone"]
