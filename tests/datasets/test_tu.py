import os
from pathlib import Path

import numpy as np
import pytest

from gnnauto.datasets import load_tu

# The nodes of the first and the last graph take turns, and the second has one node.
FILES = {
    "A": "1, 3\n3, 1\n2, 5\n5, 2\n5, 6\n6, 5\n",
    "graph_indicator": "1\n3\n1\n2\n3\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "graph_attributes": "0.5\n1.5\n2.5\n",
    "node_labels": "0\n4\n4\n0\n0\n4\n",
    "node_attributes": " 1.5\n 2\n 3\n 4\n 5\n 6\n",
    "edge_labels": "0\n0\n1\n1\n0\n0\n",
    "edge_attributes": "7, 0\n7, 0\n8, 0\n8, 0\n9, 1\n9, 1\n",
}


@pytest.fixture
def load(tmp_path):
    def call(**changes):
        for part, text in (FILES | changes).items():
            if text is not None:
                (tmp_path / f"TOY_{part}.txt").write_text(text)
        return load_tu(tmp_path)

    return call


def test_every_file_is_read(load):
    data = load()
    first, second, third = data.graphs
    assert (data.name, data.y.tolist()) == ("TOY", [1, -1, 1])
    assert data.feature_names == ["attribute_0", "label=0", "label=4"]
    assert first.features.tolist() == [[1.5, 1, 0], [3, 0, 1]]
    assert (second.n_nodes, second.n_edges) == (1, 0)
    assert third.features[:, 0].tolist() == [2, 5, 6]
    assert third.incoming.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert third.edge_features.tolist() == [[8, 0, 0, 1]] * 2 + [[9, 1, 1, 0]] * 2


def test_a_featureless_set_with_values_as_targets(load):
    data = load(
        **{part: None for part in FILES if part[:4] in ("node", "edge") or "labels" in part}
    )
    assert data.y.tolist() == [0.5, 1.5, 2.5]
    assert data.graphs[0].features is data.graphs[0].edge_features is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "no NAME_A.txt"),
        ({"graph_indicator": None}, "TOY_graph_indicator.txt is missing"),
        ({"graph_indicator": "1\n4\n1\n2\n4\n4\n"}, "none left out"),
        ({"A": "1, 7\n"}, r"outside 1 to 6, such as \(1, 7\)"),
        ({"A": "1, 2\n"}, "nodes of two graphs"),
        ({"A": "1, 3\n3\n"}, "row 2"),
        ({"A": "1, 3, 1\n"}, "needs 2"),
        ({"graph_labels": "1\n"}, "TOY_graph_labels.txt has 1 rows, but there are 3 graphs"),
        ({"edge_labels": ""}, "there are 6 edges"),
        ({"node_labels": "C\n" * 6}, "TOY_node_labels.txt must hold"),
        ({"node_attributes": "1\n1\n1\nnan\n1\n1\n"}, "In graph 2 of TOY"),
    ],
)
def test_missing_and_inconsistent_files(load, changes, message):
    with pytest.raises((FileNotFoundError, ValueError), match=message):
        load(**changes)


def test_mutag_has_its_published_sizes():
    folder = Path(os.environ.get("GNNAUTO_DATA", "."), "tu", "MUTAG")
    if not folder.is_dir():
        pytest.skip("MUTAG is not in $GNNAUTO_DATA/tu")
    data = load_tu(folder)
    sizes = np.mean([(graph.n_nodes, graph.n_edges) for graph in data.graphs], axis=0)
    assert (len(data.y), *sizes.round(2)) == (188, 17.93, 19.79)
