import gzip
import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from gnnauto.features import FeatureEncoder

NODES = """\
id,amount,city,joined,active,label
c1,1200.5,Paris,2023-01-15,true,fraud
c2,80.25,Zürich,2022-11-03,false,ok
c3,,Paris,2021-06-27,true,
c4,-42.1,Paris,2024-02-29,false,ok
"""
EDGES = "source,target,weight\nc1,c2,1.5\nc2,c3,3\nc4,c1,0.75\n"


def check(data):
    features = data.graph.features
    assert data.graph.ids.tolist() == ["c1", "c2", "c3", "c4"]
    assert_array_equal(features["amount"], [1200.5, 80.25, np.nan, -42.1])
    assert features["city"].tolist() == ["Paris", "Zürich", "Paris", "Paris"]
    assert [f"{day:%y%m%d}" for day in features["joined"]] == [
        "230115",
        "221103",
        "210627",
        "240229",
    ]
    assert features["active"].tolist() == [True, False, True, False]
    assert features.shape == (4, 4)
    assert (data.X.ids.tolist(), data.y.tolist()) == (["c1", "c2", "c4"], ["fraud", "ok", "ok"])
    assert data.unlabelled.ids.tolist() == ["c3"]
    heard = data.graph.incoming.todok()
    assert dict(heard.items()) == {(1, 0): 0.5, (2, 1): 1, (0, 3): 0.25}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def european(text):
    return text.replace(",", ";").replace(".", ",").replace("1200", "1.200")


SPELLINGS = {
    "clean": str,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "european": european,
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded and quoted": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "trailing separator": each_line(lambda line: line + ","),
    "title": lambda text: "Export, March\nRows,4,\n\n" + text,
    "comments": lambda text: "# made by a script\n" + text + "# the end\n",
    "empty rows": lambda text: text.replace("\nc2", "\n\n  \n,,\nc2") + ",,,,,\n",
    "repeated header": lambda text: text.replace("\nc4", "\n" + text.split("\n")[0] + "\nc4"),
    "header case": lambda text: text.replace("label", "LABEL ").replace("weight", "Weight"),
    "cell case": lambda text: text.replace("true", "TRUE").replace("1,Paris", "1,PARIS."),
    "nfd": lambda text: text.replace("ü", "u\u0308"),
    "dates": lambda text: text.replace("2023-01-15", "15/01/2023").replace(
        "2022-11-03", "3 Nov 2022"
    ),
    "gaps": lambda text: text.replace("c3,,", "c3,n/a,"),
    "stray space in an edge": lambda text: text.replace("c4,c1", "c4, c1 "),
    "totals": lambda text: text + "Total,1238.65,,,,\n" * ("label" in text),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them(load, spelling):
    change = SPELLINGS[spelling]
    check(load(change(NODES), change(EDGES), weight_column="weight", directed=True))


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".XLSX", None])
def test_other_formats(load, suffix):
    frames = [
        pd.read_csv(io.StringIO(NODES), parse_dates=["joined"]),
        pd.read_csv(io.StringIO(EDGES)),
    ]

    def saved(frame):
        buffer = io.BytesIO()
        if suffix == ".parquet":
            frame.to_parquet(buffer)
        elif suffix == ".XLSX":
            frame.to_excel(buffer, index=False, startrow=2, startcol=1)
        else:
            buffer.write(gzip.compress(frame.to_csv(index=False).encode()))
        return buffer.getvalue()

    tables = map(saved, frames) if suffix else frames
    check(load(*tables, suffix=suffix or "", weight_column=2, directed=True))


@pytest.mark.parametrize("separator", [",", "\t", " ", "   "])
@pytest.mark.parametrize("ids", [["3", "10", "7"], ["ann", "bob", "cy"], ["n1", "n2", "n3"]])
@pytest.mark.parametrize("header", ["", "a,b\n", "# two\n# columns of ids\n"])
def test_no_first_row_is_lost_or_invented(load, separator, ids, header):
    a, b, c = ids
    nodes = f"{a},x\n{b},y\n{c},x\n".replace(",", separator)
    edges = f"{header}{a},{b}\n{b},{c}\n".replace(",", separator)
    data = load(nodes, edges, suffix=".txt", target=-1)
    assert (data.X.ids.tolist(), data.graph.n_edges) == (ids, 2)


@pytest.mark.parametrize("header", ["id,2023,2024", ",0,1", "who,height,width"])
def test_a_header_is_found_with_no_name_to_go_by(load, header):
    data = load(f"{header}\nann,1,2\nbob,3,4\n", "ann,bob\n", target=None)
    assert data.graph.ids.tolist() == ["ann", "bob"]
    assert (len(data.X), len(data.y), len(data.unlabelled)) == (0, 0, 2)


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ("", EDGES, "nodes.csv is empty"),
        ("id,label\n", EDGES, "has no rows"),
        (NODES.encode("cp1252"), EDGES, "not UTF-8"),
        (NODES.encode("utf-16"), EDGES, "not UTF-8"),
        (NODES, EDGES + "c1,c2\n", "'c1,c2' has 2 cells, but most rows have 3"),
        (NODES, 'a,b,note\nc1,c2,x\nc1,c3,"open\nc2,c3,x\n', "never closed"),
        ('id\tt\tlabel\n1\t"a\tx\n2\tb"\ty\n3\tc\ty\n', "1\t3\n", "never closed"),
        (NODES, "a,b\nc1,x\ny,z\n", "In 2 of the 2 edges"),
        ("id,label\n1,a\n", pd.DataFrame([[2.0**60, 2.0**61]]), "lost their last digits"),
        (NODES, "c1,c9\nc1,c2\nc2,c3\n", "unknown: 'c9'"),
        (NODES, "c8,c9\nc1,c2\nc2,c3\n", "unknown: 'c8', 'c9'"),
        (NODES, "c1\nc2\n", "two columns"),
        (NODES + ",1,,,,ok\n", EDGES, "no id in column 'id'"),
        (NODES + "c1,1,,,,ok\n", EDGES, "repeated: 'c1'"),
        (NODES.replace("city", "amount"), EDGES, "several columns named 'amount'"),
        ("id;x;label\nc1;1,234;a\nc2;2,500;b\n", "c1;c2\n", "decimals or thousands"),
        ("id,label\n1.23457E+17,a\n5,b\n", "1.23457E+17,5\n", "rounded as floats"),
    ],
)
def test_faults_are_named(load, nodes, edges, message):
    with pytest.raises(ValueError, match=message):
        load(nodes, edges)


@pytest.mark.parametrize("suffix", [".gz", ".parquet", ".xlsx", ".zip"])
def test_a_damaged_or_foreign_file_is_named(load, suffix):
    with pytest.raises(ValueError, match=f"nodes{suffix}"):
        load(gzip.compress(NODES.encode())[:40], EDGES, suffix=suffix)


@given(st.data())
def test_damaged_text_gives_a_graph_or_a_value_error(load, data):
    texts = [NODES, EDGES]
    for _ in range(data.draw(st.integers(1, 4))):
        which = data.draw(st.integers(0, 1))
        start = data.draw(st.integers(0, len(texts[which])))
        end = start + data.draw(st.sampled_from([0, 1, 5, 200]))
        texts[which] = (
            texts[which][:start]
            + data.draw(st.text(',;"\n\t #0c', max_size=3))
            + texts[which][end:]
        )
    try:
        graph = load(*texts).graph
        encoded = FeatureEncoder().fit(graph).transform(graph)
    except ValueError as error:
        assert type(error).__module__.split(".")[0] in ("builtins", "gnnauto")
    else:
        assert np.isfinite(encoded).all()


def test_a_later_file_is_encoded_as_the_first(load):
    nodes = (
        "id,code,size,day,label\n1,007,1.5,31/01/2024,a\n2,12,,02/03/2024,b\n3,A7,2,,a\n4,12,3,,b\n"
    )
    first = load(nodes, "1,2\n").graph
    encoder = FeatureEncoder().fit(first)
    later = load(
        "label,day,size,code,id\n,02/03/2024,,12,2\n", "source,target\n", target=None
    ).graph
    assert_array_equal(encoder.transform(later), encoder.transform(first, [1]))


@pytest.mark.real_data
def test_public_files_load_as_they_are(load):
    folder = Path(os.environ["GNNAUTO_DATA"])
    if not all((folder / name).exists() for name in ("github", "facebook", "linqs")):
        pytest.skip("needs the github, facebook and linqs folders in GNNAUTO_DATA")
    for stem, target, counts in [
        ("github/git", "ml_target", (37_700, 289_003, 2)),
        ("facebook/facebook", "page_type", (22_470, 170_823, 4)),
    ]:
        data = load(folder / f"{stem}_target.csv", folder / f"{stem}_edges.csv", target=target)
        assert (len(data.X), data.graph.n_edges, len(set(data.y))) == counts
    with zipfile.ZipFile(folder / "linqs/cora.zip") as archive:
        data = load(archive.read("cora/cora.content"), archive.read("cora/cora.cites"), target=-1)
    assert (data.X.shape, data.graph.n_edges, len(set(data.y))) == ((2708, 1433), 5278, 7)


@pytest.mark.real_data
def test_openflights_loads_with_options_alone(load):
    folder = Path(os.environ["GNNAUTO_DATA"], "openflights")
    if not folder.exists():
        pytest.skip("needs the openflights folder in GNNAUTO_DATA")
    airports, routes = folder / "airports.dat", folder / "routes.dat"
    options = {"feature_columns": [6, 8], "edge_columns": (3, 5), "unknown_nodes": "drop"}
    data = load(airports, routes, target=9, **options)
    nodes, edges = (pd.read_csv(path, header=None, na_values="\\N") for path in (airports, routes))
    known = edges[[3, 5]][
        edges[3].isin(nodes[0]) & edges[5].isin(nodes[0]) & (edges[3] != edges[5])
    ]
    assert data.graph.n_edges == len(set(map(frozenset, known.to_numpy())))
    assert_array_equal(data.y, nodes[9].dropna())


def test_a_bare_list_of_ids_loses_no_node(load):
    graph = load("ann\nbob\ncy\n", "ann,bob\nbob,cy\n", target=None).graph
    assert graph.ids.tolist() == ["ann", "bob", "cy"]


@pytest.mark.parametrize("node_sheet", ["Nodes", "Customers"])
def test_both_tables_in_one_workbook(load, tmp_path, node_sheet):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["An export"]}).to_excel(book, sheet_name="Cover", index=False)
        for name, text in ((node_sheet, NODES), ("edges", EDGES)):
            pd.read_csv(io.StringIO(text)).to_excel(book, sheet_name=name, index=False)
    check(load(path, path, weight_column="weight", directed=True))
