"""Files as other programs write them."""

import datetime
import gzip
import io
import uuid
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp

from gnnauto.features import FeatureEncoder
from gnnauto.tables import limits

NODES = "id,label\n1,u\n2,v\n3,u\n4,v\n"
EDGES = "a,b\n1,2\n3,4\n"
WRITERS = {
    ".graphml": nx.write_graphml,
    ".gml": nx.write_gml,
    ".gexf": nx.write_gexf,
    ".net": nx.write_pajek,
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_a_graph_file_holds_both_tables(load, pairs, tmp_path, suffix, kind):
    club = kind()
    club.add_nodes_from([("cy", {"club": "x"}), ("ann", {"club": "y"}), ("bob", {}), ("dee", {})])
    club.add_weighted_edges_from([("ann", "bob", 2.0), ("bob", "cy", 4.0)])
    WRITERS[suffix](club, path := tmp_path / ("club" + suffix))
    expected = set(club.to_directed().edges)

    data = load(path, target="club", weight_column="weight")
    assert dict(zip(data.X.ids, data.y, strict=True)) == {"cy": "x", "ann": "y"}
    assert (data.graph.n_nodes, pairs(data.graph), data.graph.weight_scale) == (4, expected, 4)
    assert data.graph.directed == club.is_directed()
    assert pairs(load(path, target=None, **data.graph.table_options).graph) == expected
    assert pairs(load("id,label\nann,u\nbob,v\ncy,u\n", path, directed=True).graph) == expected


def test_what_networkx_would_misread_is_mended_or_refused(load, pairs):
    vertices = '*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n'
    graph = load(vertices + "*Arcs\n*Edges\n1 2\n", suffix=".net", target=None).graph
    assert pairs(graph) == {("a", "b"), ("b", "a")}
    for rest in ("*Arcs\n1 2\n*Edges\n2 3\n", "*Arcslist\n1 2 3\n"):
        with pytest.raises(ValueError, match="Other Pajek layouts"):
            load(vertices + rest, suffix=".net", target=None)
    with pytest.raises(ValueError, match="its own label"):
        load(vertices.replace('"c"', '"a"'), suffix=".net", target=None)
    graphml = (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><key id="k" for="node" '
        'attr.name="label" attr.type="string"><default>u</default></key><graph><node id="a"/>'
        '<node id="b"><data key="k">v</data></node></graph></graphml>'
    )
    assert load(graphml, suffix=".graphml").y.tolist() == ["u", "v"]
    with pytest.raises(ValueError, match="edge table is missing"):
        load(NODES)


@pytest.mark.parametrize("ids", [[1, 2, 3], [0, 1, 2], ["x", "y", "z"], None])
@pytest.mark.parametrize("symmetric", [False, True])
def test_matrix_market(load, ids, symmetric):
    matrix = np.array([[0, 4.0, 0], [0, 0, 2], [0, 0, 0]])
    matrix += symmetric * matrix.T
    scipy.io.mmwrite(stream := io.BytesIO(), sp.coo_array(matrix))
    nodes = pd.DataFrame({"label": list("uvu")} | ({"id": ids} if ids else {})).to_csv(index=False)
    edges = gzip.compress(stream.getvalue())
    graph = load(nodes, edges, edge_suffix=".mtx.gz", weight_column="weight", directed=True).graph
    assert (graph.incoming.T.toarray() * graph.weight_scale == matrix).all()


@pytest.mark.parametrize(
    ("size", "suffix", "message"),
    [
        ("4 5 1", ".mtx", "two kinds"),
        ("4 4 99999999999", ".mtx", "short"),
        ("4 4 1", ".txt", "mtx"),
    ],
)
def test_a_matrix_that_is_no_graph(load, size, suffix, message):
    text = f"%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2\n"
    with pytest.raises(ValueError, match=message):
        load(NODES, text, edge_suffix=suffix)


@pytest.mark.parametrize("suffix", [".snappy.parquet", ".csv", ".csv.gz"])
def test_a_folder_of_parts(load, pairs, tmp_path, suffix):
    (folder := tmp_path / "links").mkdir()
    (folder / "_SUCCESS").touch()

    def write(number, **columns):
        part, path = pd.DataFrame(columns), folder / f"part-{number}{suffix}"
        part.to_parquet(path) if "parquet" in suffix else part.to_csv(path, index=False)

    write(0, src=[1], dst=[2])
    write(1, src=[3], dst=[4])
    assert pairs(load(NODES, folder, directed=True).graph) == {("1", "2"), ("3", "4")}
    write(2, dst=[2], other=[3])
    with pytest.raises(ValueError, match="do not all have the same"):
        load(NODES, folder)


@pytest.mark.parametrize(
    ("ids", "written"),
    [
        (pa.array(map(Decimal, "12"), pa.decimal128(38)), ["1", "2"]),
        (pa.array([uuid.UUID(int=n).bytes for n in (1, 2)], pa.binary(16)), None),
        (pa.array([b"k1", b"k2"]), ["k1", "k2"]),
    ],
)
def test_warehouse_parquet(load, tmp_path, ids, written):
    written = written or [str(uuid.UUID(int=n)) for n in (1, 2)]
    table = {
        "key": ids,
        "shape": [b"\xff\x00", b"\xfe"],
        "until": [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)],
        "vector": [[0.5, 1.0], [2.0, 3.0]],
        "tags": [["a", "b"], ["a"]],
        "label": ["u", None],
    }
    pq.write_to_dataset(
        pa.table(table), tmp_path / "t", ["label"], use_deprecated_int96_timestamps=True
    )
    data = load(tmp_path / "t", "a,b\n{},{}\n".format(*written))
    assert (list(map(str, data.X.ids)), data.y.tolist()) == (written[:1], ["u"])
    first = data.graph.features.loc[data.X.ids[0]]
    assert (first["until"].year, list(first["vector"]), list(first["tags"])) == (
        9999,
        [0.5, 1],
        ["a", "b"],
    )
    assert (data.graph.n_edges, len(first)) == (1, 3)
    FeatureEncoder().fit(data.graph)


def test_a_hidden_sheet_is_not_read(load, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        for name, text in (("Old", NODES.replace("u", "w")), ("Now", NODES), ("Edges", EDGES)):
            pd.read_csv(io.StringIO(text)).to_excel(book, sheet_name=name, index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert load(path).y.tolist() == list("uvuv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_encodings(load, encoding):
    nodes, edges = (f"# é\n{text}".encode(encoding) for text in (NODES.replace("u", "€"), EDGES))
    assert load(nodes, edges, encoding=encoding).y.tolist() == list("€v€v")
    with pytest.raises(ValueError, match=r"not UTF-8 text\. Set encoding"):
        load(nodes, edges)


@pytest.mark.parametrize("sep", ["\t", " ", ","])
@pytest.mark.parametrize("quote", ['"', ""])
def test_r_writes_no_heading_above_its_row_names(load, sep, quote):
    nodes = '"age" "label"\n"a" 30 "u"\n"b" 41 "v"\n'.replace(" ", sep).replace('"', quote)
    data = load(nodes, "from,to\na,b\n", suffix=".txt")
    assert data.graph.features.to_dict() == {"age": {"a": 30, "b": 41}}
    assert data.y.tolist() == ["u", "v"]


@pytest.mark.parametrize("line", ["# a remark\n", "% with, a comma\n", "#bare\n\n"])
@pytest.mark.parametrize("header", ["", "a,b\n"])
def test_comments_of_any_length(load, line, header):
    data = load(line * 500 + NODES, line * 500 + header + "1,2\n3,4\n")
    assert (data.graph.n_nodes, data.graph.n_edges) == (4, 2)


def test_rows_that_start_with_a_hash_are_no_comments(load):
    tags = [f"#t{n}" for n in range(300)]
    edges = "".join(f"{tag},x\n" for tag in tags) + "y,x\n"
    assert load("\n".join(["id", *tags, "x", "y"]), edges, target=None).graph.n_edges == 301


@pytest.mark.parametrize(
    ("closing", "rows"), [('"rent', (0, 1)), ('"rent', (3, 250)), ('12"', (300, 301))]
)
@pytest.mark.parametrize("form", ["n{0},n{1},{2}\n", "{2}\tn{0}\tn{1}\r\n"])
def test_stray_quotes_swallow_no_edge(load, closing, rows, form):
    nodes = pd.DataFrame({"id": [f"n{n}" for n in range(401)]})
    memos = dict(zip(rows, ['"rent', closing], strict=True))
    edges = "".join(form.format(n, n + 1, memos.get(n, "ok")) for n in range(400))
    with pytest.raises(ValueError, match="quote that is never closed"):
        load(nodes, form.replace("n{", "{").format("a", "b", "memo") + edges, target=None)


def test_a_cell_of_several_lines_is_read(load):
    address = "12 Main St\nSpringfield, IL"
    graph = load(f'id,address\nann,"{address}"\nbob,x\n', "ann,bob\n", target=None).graph
    assert graph.features["address"].tolist() == [address, "x"]


@pytest.mark.parametrize("row", [1, 300])
@pytest.mark.parametrize("sep", [",", " "])
def test_the_limit_on_a_row_is_exact(load, row, sep):
    def with_row_of(size):
        cells = ["x" * (size - len(f"{n},")) if n == row else "x" for n in range(1, 400)]
        return "id,note\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells, 1))

    options = {"suffix": ".txt", "target": None, "id_column": 0, "feature_columns": []}
    most = limits.MAX_ROW_BYTES
    assert load(with_row_of(most).replace(",", sep), EDGES, **options).graph.n_nodes == 399
    with pytest.raises(ValueError, match="above the limit"):
        load(with_row_of(most + 1).replace(",", sep), EDGES, **options)
