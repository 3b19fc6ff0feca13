import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer

from gnnauto.features import FeatureEncoder, NeighbourGraph, check_no_leak, parsing
from gnnauto.graph import Graph


def fit(frame, scaling="auto"):
    return FeatureEncoder(scaling).fit(Graph(pd.DataFrame(frame), edges=[]))


def apply(encoder, frame):
    out = encoder.transform(Graph(pd.DataFrame(frame), edges=[]))
    return out.toarray() if encoder.sparse_ else out


def test_a_small_table_by_hand():
    frame = {"x": [1, None, 3, 2], "colour": ["red", "blue", " RED", "red"]}
    encoder = fit(frame, "standard")
    unit = np.sqrt(1.5)
    assert_allclose(apply(encoder, frame)[:3], [[-unit, 0, 0, 1], [0, 1, 1, 0], [unit, 0, 0, 1]])
    assert_array_equal(apply(encoder, {"x": [2], "colour": ["green"]}), [[0, 0, 0, 0]])


def test_text_is_tf_idf(customers):
    expected = TfidfVectorizer(token_pattern=r"\w+").fit_transform(customers["bio"]).toarray()
    assert_allclose(apply(fit(customers[["bio"]]), customers), expected, rtol=1e-6)


def test_identifiers_are_left_out_and_named(customers, rng):
    n = len(customers)
    frame = customers.assign(
        accountID=rng.permutation(n) * 977,
        card_number=rng.permutation(n) * 977,
        row=np.arange(n),
        title=[f"Customer {number}" for number in range(n)],
        cents=rng.permutation(n) * 977,
    )
    named = [note.split("'")[1] for note in fit(frame).notes_]
    assert named == ["email", "accountID", "card_number", "row", "title"]


def test_columns_match_by_name_whatever_their_dtype(customers):
    encoder = fit(customers)
    expected = apply(encoder, customers)
    assert np.abs(expected).max() <= 10
    later = customers.drop(columns="email").assign(label=1).iloc[:, ::-1]
    retyped = later.assign(
        active=later["active"].map({True: "TRUE", False: "false"}),
        branch_id=later["branch_id"].astype(float),
        city=later["city"].astype("category"),
        joined=later["joined"].dt.strftime("%d/%m/%Y"),
    )
    for frame in (later, later.astype("string"), later.astype(object), retyped):
        assert_array_equal(apply(encoder, frame.rename(columns=str.upper)), expected)
    for row in range(5):
        assert_array_equal(apply(encoder, later.iloc[[row]]), expected[[row]])
    blank = pd.DataFrame(np.nan, [0], customers.columns)
    assert np.isfinite(apply(encoder, blank)).all()


def test_unusable_columns_at_prediction_are_named(customers):
    encoder = fit(customers)
    with pytest.raises(ValueError, match="missing: 'city'"):
        apply(encoder, customers.drop(columns="city"))
    with pytest.raises(ValueError, match=r"'amount' held numbers.*'lots'"):
        apply(encoder, customers.assign(amount="lots"))
    with pytest.raises(ValueError, match="'v' holds records"):
        fit({"v": [{"a": 1}, {"a": 2}]})


def test_a_few_stray_cells_count_as_missing_and_are_named():
    dirty = {"x": [str(number / 2) for number in range(30)] + ["unknown"]}
    clean = {"x": [number / 2 for number in range(30)] + [None]}
    assert "'unknown'" in fit(dirty).notes_[0]
    assert_array_equal(apply(fit(dirty), dirty), apply(fit(clean), clean))


def test_dates_keep_their_training_order_or_are_refused():
    encoder = fit({"day": ["31/01/2024", "05/06/2024", "07/03/2023"]})
    assert_array_equal(
        apply(encoder, {"day": ["01/02/2024"]}), apply(encoder, {"day": ["2024-02-01"]})
    )
    with pytest.raises(ValueError, match=r"'day'.*day or the month"):
        fit({"day": ["01/02/2024", "03/04/2024"]})


@pytest.mark.parametrize(
    "column",
    [
        pd.period_range("2020-01", periods=6, freq="M"),
        pd.date_range("2020", periods=6, freq="7h", tz="Asia/Tokyo"),
        pd.date_range("2020", periods=6).date,
        pd.to_timedelta(range(6), "h"),
        pd.array([1, None, 3, 4, 5, 6], "Int64"),
        np.array([1, "2", 3.5, None, 5, 6], object),
    ],
)
def test_other_dtypes_tell_rows_apart(column):
    frame = pd.DataFrame({"x": column})
    assert len(np.unique(apply(fit(frame), frame), axis=0)) == 6
    assert fit(frame).identity_ is None
    linker = NeighbourGraph(2).fit(frame)
    new = linker.transform(frame)
    assert_allclose(fit(frame).transform(new.graph, new.positions), apply(fit(frame), frame))


@pytest.mark.parametrize(
    ("cells", "mark", "expected"),
    [
        (
            ["1,234.5", "$12", "(3)", "4-", "−5", "15%", "1e3"],
            ".",
            [1234.5, 12, -3, -4, -5, 0.15, 1e3],
        ),
        (["1.234,5", "1 234,5", "0,5 €", "1.5"], ",", [1234.5, 1234.5, 0.5, np.nan]),
        (["12 kg", "3.5 kg"], ".", [12, 3.5]),
        (["12 kg", "3 g", "1,2"], ".", [np.nan] * 3),
    ],
)
def test_written_numbers(cells, mark, expected):
    assert_allclose(parsing.parse_numbers(parsing.as_text(pd.Series(cells)), mark), expected)


def test_fitted_state_needs_no_pickle(customers):
    def stored(fitted):
        data = skops.io.dumps(fitted)
        types = skops.io.get_untrusted_types(data=data)
        assert all(name.startswith(("gnnauto.features.", "scipy.sparse.")) for name in types)
        return skops.io.loads(data, trusted=types)

    assert_array_equal(apply(stored(fit(customers)), customers), apply(fit(customers), customers))
    linker = NeighbourGraph().fit(customers)
    graphs = [one.transform(customers).graph for one in (linker, stored(linker))]
    assert graphs[0].structure_key == graphs[1].structure_key
    assert graphs[0].features_key == graphs[1].features_key
    bare = Graph(edges=[("a", "b"), ("b", "c")])
    encoder = FeatureEncoder().fit(bare)
    grown = Graph(edges=[("a", "b"), ("b", "c"), ("A", "c")])
    assert_array_equal(stored(encoder).transform(grown), encoder.transform(grown))


@pytest.mark.parametrize(
    "recode",
    [
        lambda y: {"leak": y},
        lambda y: {"leak": np.array(["z", "x", "y"])[y]},
        lambda y: {"leak": np.array([0.5, np.nan, -1])[y]},
        lambda y: {"leak": np.where(np.arange(len(y)) % 3, y, np.nan)},
        lambda y: {"leak": y == 0, "other": y == 1},
    ],
)
def test_a_recoded_target_is_refused(customers, rng, recode):
    y = rng.integers(3, size=len(customers))
    graph = Graph(customers.assign(**recode(y)), edges=[])
    chosen = rng.permutation(len(y))[:80]
    with pytest.raises(ValueError, match="leak the target: 'leak'"):
        check_no_leak(graph.nodes(chosen), y[chosen])
