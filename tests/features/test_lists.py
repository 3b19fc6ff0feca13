import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MultiLabelBinarizer

from gnnauto.features import EdgeEncoder, FeatureEncoder, NeighbourGraph
from gnnauto.features.standardising import dense
from gnnauto.graph import Graph, Graphs
from gnnauto.inspection.shuffling import shuffler_for


def graph_of(cells):
    return Graph(pd.DataFrame({"c": cells}), edges=[])


def encoded(cells, later=None):
    encoder = FeatureEncoder().fit(graph_of(cells))
    return dense(encoder.transform(graph_of(cells if later is None else later)))


def each(write):
    return lambda rows: [write(row) for row in rows]


def in_arrow(kind):
    return lambda rows: pd.arrays.ArrowExtensionArray(pa.array(list(map(list, rows)), kind))


VECTOR_FORMS = [
    each(list),
    each(np.float32),
    each(tuple),
    each(lambda row: [f" {value}" for value in row]),
    lambda rows: pd.arrays.ArrowExtensionArray(pa.FixedShapeTensorArray.from_numpy_ndarray(rows)),
    in_arrow(pa.list_(pa.float32(), 3)),
    in_arrow(pa.list_view(pa.float64())),
    each(lambda row: json.dumps(row.tolist())),
    each(str),
    each(repr),
    each(lambda row: str(list(row))),
    each(lambda row: f"c{tuple(row.tolist())}"),
    each(lambda row: str(tuple(row.tolist()))),
    *(each(lambda row, s=s: s.join(map(str, row))) for s in (", ", ",", ";", "|", " ")),
    each(lambda row: ";".join(map(str, row)).replace(".", ",")),
]
TAG_FORMS = [
    each(list),
    each(set),
    each(np.array),
    in_arrow(pa.list_(pa.string())),
    each(str),
    each(json.dumps),
    each(lambda tags: str(np.array(tags))),
    *(each(s.join) for s in ("|", "; ", ", ", ",")),
]
GENRES = ["Action", "Comédie", "Children's", "Science Fiction", "War"]


@pytest.fixture
def vectors(rng):
    return rng.integers(-80, 80, (40, 3)) / 8


@pytest.fixture
def tags(rng):
    return [rng.choice(GENRES, rng.integers(1, 4), replace=False).tolist() for _ in range(40)]


@pytest.mark.parametrize("write", VECTOR_FORMS)
def test_a_vector_is_encoded_as_its_columns_would_be(vectors, write):
    spread = Graph(vectors, edges=[])
    expected = FeatureEncoder().fit(spread).transform(spread)
    assert_array_equal(encoded(write(vectors)), expected)
    assert_array_equal(encoded(list(vectors), write(vectors[:1])), expected[:1])


@pytest.mark.parametrize("write", TAG_FORMS)
def test_each_tag_gets_an_indicator(tags, write):
    expected = MultiLabelBinarizer().fit_transform(tags)
    assert_array_equal(encoded(write(tags)), expected)
    assert_array_equal(
        encoded(tags, write([["War", "Western"], tags[0]])), [np.eye(5)[4], expected[0]]
    )


def test_gaps_get_one_flag_and_the_column_keeps_its_name(vectors, tags):
    frame = pd.DataFrame({"v": [None, [], *vectors[2:]], "t": [None, [], *tags[2:]]})
    encoder = FeatureEncoder().fit(graph := Graph(frame, edges=[]))
    assert encoder.sources([]) == ["v"] * 4 + ["t"] * 6
    assert_array_equal(encoder.transform(graph)[:2, :5], [[0, 0, 0, 1, 1], [0, 0, 0, 1, 0]])
    blank = Graph(pd.DataFrame(np.nan, [0], ["v", "t"]), edges=[])
    assert_array_equal(encoder.transform(blank), encoder.transform(graph, [0]))


def test_whole_numbers_in_lists_of_varying_length_are_tags():
    codes = [[28, 12], [12], [35, 28, 12], [35]] * 3
    expected = MultiLabelBinarizer().fit_transform(codes)
    quoted = [[str(code) for code in row] for row in codes]
    for cells in (codes, quoted, list(map(str, codes)), [",".join(map(str, row)) for row in codes]):
        assert_array_equal(encoded(cells), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["Paris, France", "Lyon, France", "Oslo, Norway"],
        ["555 123 4567", "555 765 4321", "1 2 3"],
        ["(0, 10]", "(10, 20]", "(20, 30]"],
        ["1,200 kg", "1,200 lb", "3,200 kg"],
        ["$1,000 to $2,000", "$1,000 to $3,000", "$2,000 to $3,000"],
        ["good, fast", "fast, good", " ".join(["word"] * 30)],
    ],
)
def test_other_cells_with_separators_stay_whole(cells):
    assert_array_equal(encoded(cells * 20, sorted(cells)), np.eye(3))


def test_broken_vectors_are_refused(vectors):
    short = [*vectors[1:].tolist(), [0.5, 1.5]]
    for cells in (short, list(map(str, short))):
        with pytest.raises(ValueError, match=r"'c'.*most have 3 numbers, but others have 2"):
            encoded(cells)
        with pytest.raises(ValueError, match=r"'c' held vectors of 3.*now have 2"):
            encoded(list(vectors), cells)
    with pytest.raises(ValueError, match="middle was left out"):
        encoded([str(np.linspace(0, stop, 2000)) for stop in (1, 2)])
    with pytest.raises(ValueError, match=r"'c' held vectors.*'lots'"):
        encoded(list(vectors), ["lots"])
    with pytest.raises(ValueError, match="infinity"):
        graph_of([[1.0, np.inf]])
    with pytest.raises(ValueError, match="nested lists"):
        encoded([[[1], [2]], [[3], [4]]])


def test_a_graph_owns_its_vectors_and_hashes_all_of_them():
    cells = [np.zeros(2000), np.zeros(2000)]
    graph = graph_of(cells)
    cells[0][1000] = 1e-12
    assert graph.features["c"][0][1000] == 0
    assert graph.features_key != graph_of(cells).features_key
    assert graph.subgraph([1]).features_key == graph_of(cells[1:]).features_key


def test_lists_survive_subgraphs_unions_shuffling_and_neighbours(vectors, tags, rng):
    frame = pd.DataFrame({"v": list(vectors), "t": tags})
    encoder = FeatureEncoder().fit(graph := Graph(frame, edges=[]))
    expected = encoder.transform(graph)
    halves = [Graph(frame[:20], edges=[]), Graph(frame[20:].map(list), edges=[])]
    assert_array_equal(encoder.transform(Graphs(halves).graph), expected)
    assert_array_equal(encoder.transform(graph.subgraph([3, 9])), expected[[3, 9]])
    linked = NeighbourGraph(2).fit(frame).transform(frame[:5])
    assert_array_equal(encoder.transform(linked.graph), np.vstack([expected, expected[:5]]))
    shuffled = encoder.transform(shuffler_for(graph.nodes()).features([0], rng).graph)
    assert_array_equal(shuffled[:, 3:], expected[:, 3:])
    assert sorted(shuffled[:, :3].tolist()) == sorted(expected[:, :3].tolist())
    assert (shuffled != expected).any()


@pytest.mark.parametrize("as_text", [False, True])
def test_edges_take_vectors_and_tags_too(vectors, tags, rng, as_text):
    def encode(edge_features):
        graph = Graph(edges=edges, edge_features=edge_features)
        encoder = EdgeEncoder().fit(graph)
        return encoder.transform(graph), encoder.sources_

    edges = rng.integers(9, size=(40, 2))
    frame = pd.DataFrame({"v": vectors.tolist(), "t": tags})
    if as_text:
        frame = frame.assign(v=frame["v"].map(str), t=frame["t"].map("|".join))
    rows, sources = encode(frame)
    shares = Graph(edges=edges, edge_features=MultiLabelBinarizer().fit_transform(tags))
    assert sources == ["v"] * 3 + ["t"] * 5
    assert_allclose(rows, np.hstack([encode(vectors)[0], shares.edge_features]), atol=1e-5)
