import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from gnnauto.features import EdgeEncoder, FeatureEncoder, NeighbourGraph
from gnnauto.graph import Graph

pytestmark = pytest.mark.filterwarnings("error")


def table(seed, n=400, first_day=0):
    rng = np.random.default_rng(seed)
    days = first_day + rng.integers(100, size=n)
    is_shop = rng.random(n) < 0.1
    return pd.DataFrame(
        {
            "kg": rng.normal(70, 10, n),
            "z": rng.normal(size=n),
            "amount": rng.lognormal(3, 1.5, n) * np.where(is_shop, 30, 1),
            "visits": rng.poisson(0.5, n),
            "shop": is_shop,
            "seldom": np.where(rng.random(n) < 0.2, rng.random(n), np.nan),
            "day": days,
            "when": pd.Timestamp("2020") + pd.to_timedelta(days, "D"),
            "sex": rng.choice(["male", "female"], n),
            "tags": rng.choice(["a|b", "b", "c|a"], n),
        }
    )


def on_nodes(features):
    return Graph(features, edges=[])


def on_edges(features):
    starts = np.arange(len(features))
    return Graph(edges=np.column_stack([starts, starts + 1]), edge_features=features)


@pytest.fixture(scope="module", params=[(FeatureEncoder, on_nodes), (EdgeEncoder, on_edges)])
def check(request):
    kind, build = request.param
    encoder = kind().fit(build(table(0)))
    return lambda features: encoder.warn_of_changes(build(features))


@pytest.mark.parametrize(("kind", "build"), [(FeatureEncoder, on_nodes), (EdgeEncoder, on_edges)])
def test_the_nodes_asked_about_are_judged_apart_from_the_old_ones(kind, build):
    old, new = table(0), table(1)[:30]
    encoder = kind().fit(build(old))
    asked = np.arange(len(old), len(old) + len(new))
    encoder.warn_of_changes(build(pd.concat([old, new], ignore_index=True)), asked)
    grown = build(pd.concat([old, new.assign(kg=new["kg"] * 1000)], ignore_index=True))
    with pytest.warns(UserWarning, match="'kg' is on another scale"):
        encoder.warn_of_changes(grown, asked)


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("kg", lambda kg: kg * 1000, "another scale"),
        ("kg", lambda kg: kg * 2.2, "another scale"),
        ("kg", lambda kg: (kg - 70) / 10, "another scale"),
        ("z", lambda z: z / 10, "another scale"),
        ("amount", lambda amount: amount * 1000, "another scale"),
        ("kg", lambda kg: np.nan, "blank"),
        ("kg", lambda kg: 0, "zeros"),
        ("shop", lambda shop: 2 - shop, "0 or 1"),
        ("when", lambda when: None, "blank"),
        ("sex", lambda sex: None, "blank"),
        ("sex", lambda sex: sex.str[0].str.upper(), "did not have"),
        ("sex", lambda sex: (sex == "male") * 1, "did not have"),
        ("tags", lambda tags: "x|y", "did not have"),
    ],
)
def test_a_changed_column_is_named_if_there_are_enough_rows(check, name, change, fault):
    later = table(1, 200)
    later[name] = change(later[name])
    with pytest.warns(UserWarning, match=rf"wrong: column '{name}' [^;]*{fault}[^;]*$"):
        check(later)
    check(later[:10])


def test_honest_samples_parts_and_later_dates_draw_no_warning(check):
    for seed in range(1, 13):
        check(table(seed, 20 + 5 * seed))
    whole = table(0)
    for part in (whole.query("shop"), whole.query("visits == 0"), whole.nlargest(30, "amount")):
        check(part)
    check(table(1, first_day=100))
    check(table(1, first_day=300))


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_an_array_is_watched_by_position(container):
    names = ["kg", "z", "visits"]
    encoder = FeatureEncoder().fit(on_nodes(container(table(0)[names].to_numpy())))
    encoder.warn_of_changes(on_nodes(table(1)[names]))
    with pytest.warns(UserWarning, match="column 1 is on another scale"):
        encoder.warn_of_changes(on_nodes(container(table(1)[names].to_numpy() * [1, 100, 1])))
    with pytest.warns(UserWarning, match=r"'z'.*'kg'.*matched by position"):
        encoder.warn_of_changes(on_nodes(table(1)[["z", "kg", "visits"]]))


def test_of_linked_rows_only_the_new_ones_count():
    linker = NeighbourGraph(1).fit(table(0)[["kg", "z"]])
    linked = linker.transform(table(1, 30)[["kg", "z"]] * [1000, 1])
    with pytest.warns(UserWarning, match="'kg'"):
        linker.encoder_.warn_of_changes(linked.graph)
