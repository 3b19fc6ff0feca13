from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

NODES = "id,age,price,sport,news\na,31,1.5,1,0\nb,45,,,\nc,27,2e3,1,1\n"
EDGES = 'payer,payee,amount,kind,day\na,b,"$1,200",wire,25/01/1970\nc,b,n/a,card,02/01/1970\n'


def test_edge_columns_are_unused_until_named(load, capsys):
    assert load(NODES, EDGES, target="price").graph.edge_features is None
    assert "'amount', 'kind', 'day' (weight_column names" in (out := capsys.readouterr().out)
    assert "edge_feature_columns names the edge features" in out

    data = load(NODES, EDGES, target="price", edge_feature_columns=["Amount", 3, -1], directed=True)
    assert data.columns["edge_feature_columns"] == ["amount", "kind", "day"]
    assert data.graph.edge_feature_names == ["amount", "day", "kind=card", "kind=wire"]
    np.testing.assert_array_equal(data.graph.edge_features, [[1200, 24, 0, 1], [np.nan, 1, 1, 0]])
    assert "Edge features: 1 numeric ('amount'); 1 text" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (EDGES, {"edge_feature_columns": "fee"}, "edge_feature_columns: .* no column 'fee'"),
        (EDGES, {"edge_feature_columns": [0], "edge_columns": (0, 1)}, "two different columns"),
        (EDGES.replace("25/", "03/"), {"edge_feature_columns": "day"}, "day or the month"),
    ],
)
def test_unusable_edge_feature_columns(load, edges, options, message):
    with pytest.raises(ValueError, match=message):
        load(NODES, edges, target="price", **options)


@pytest.mark.parametrize(
    "nodes",
    [
        NODES,
        'id;price\na;"1,5 €"\nb;n/a\nc;2.000,0 €\n',
        pd.DataFrame({"id": list("abc"), "price": [Decimal("1.5"), None, Decimal(2000)]}),
        pd.DataFrame({"id": list("abc"), "price": pd.array([1.5, None, 2000], "Float64")}),
    ],
)
def test_a_numeric_target_comes_back_as_numbers(load, nodes):
    y = load(nodes, EDGES, target="price").y
    assert (y.dtype, y.tolist()) == (np.float64, [1.5, 2000])


def test_several_targets(load):
    data = load(NODES, EDGES, target=["sport", -1])
    assert data.y.to_dict("index") == {"a": {"sport": 1, "news": 0}, "c": {"sport": 1, "news": 1}}
    assert data.graph.features.columns.tolist() == ["age", "price"]
    assert data.unlabelled.ids.tolist() == ["b"]
    with pytest.raises(ValueError, match=r"1 rows have some targets but lack others \('news'\)"):
        load(NODES, EDGES, target=["age", "news"])


def test_the_logarithm_of_the_target_is_a_leak(load):
    price = np.random.default_rng(0).lognormal(size=40)
    nodes = pd.DataFrame({"id": range(40), "price": price, "log_price": np.log(price)})
    with pytest.raises(ValueError, match="leak the target: 'log_price'"):
        load(nodes, "source,target\n0,1\n", target="price")
