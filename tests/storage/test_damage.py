"""Whatever is done to a file, `load` gives a model or says what is wrong, in bounded memory."""

import io
import json
import struct
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator

from gnnauto import GATClassifier, load, save
from gnnauto.storage.unpacking import _MAKERS

HUGE = 10**12
MOST_BYTES = 2**25
CONTENT = {
    "weights": np.arange(40, dtype=np.float32).reshape(8, 5),
    "names": np.array(["a", None], object),
    "count": np.int64(3),
    "sparse": sp.csr_array(np.eye(3)),
    "table": pd.DataFrame({"score": [0.5, np.nan], "model": ["GAT", "MLP"]}),
    "space": {"K": range(2, 5), "norm": (None, "layer"), "l2": stats.uniform(0, 1)},
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "model.gnnauto"


@pytest.fixture(scope="module")
def whole(path):
    save(GATClassifier(class_weight=CONTENT), path)
    load(path)
    return path.read_bytes()


def outcome(path, content):
    """Give the loaded model, or the error's message."""
    path.write_bytes(content)
    tracemalloc.start()
    try:
        model = load(path)
    except ValueError as error:
        assert str(path) in str(error) and len(str(error)) < 1000
        return str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MOST_BYTES
    assert isinstance(model, BaseEstimator)
    return model


def rewritten(whole, changes, compression=ZIP_DEFLATED):
    """Give the archive with other members, and checksums that are valid."""
    with ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name, content in (members | changes).items():
            archive.writestr(name, content)
    return stream.getvalue()


def tree_of(whole):
    return json.loads(ZipFile(io.BytesIO(whole)).read("model.json"))


def holding(whole, value):
    tree = tree_of(whole)
    tree["objects"][0]["state"]["class_weight"] = value
    return {"model.json": json.dumps(tree)}


def array_file(shape, dtype="<f4", data=b""):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue() + data


def saved_members(model, path):
    save(model, path)
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(path, whole, share):
    assert isinstance(outcome(path, whole[: int(share * len(whole))]), str)


@settings(max_examples=120)
@given(st.randoms(use_true_random=True))
def test_flipped_bytes_are_noticed_or_harmless(path, whole, random):
    content = bytearray(whole)
    for _ in range(random.choice([1, 1, 3])):
        content[random.randrange(len(content))] ^= random.randrange(1, 256)
    if not isinstance(model := outcome(path, content), str):
        assert saved_members(model, path) == saved_members(outcome(path, whole), path)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


LEAVES = st.sampled_from(
    [None, True, -1, 0, 1, HUGE, 0.5, "", "csc", "dia", f"V{2**30}", f"<U{2**28}", [0, HUGE, 1]]
)
KINDS = st.sampled_from([*_MAKERS, "array", "item", "object", "skops", "function"])
EDITS = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=4) | st.builds(lambda k, v: {k: v}, KINDS, inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), EDITS)
def test_edited_json_gives_an_estimator_or_an_error(path, whole, random, value):
    tree = tree_of(whole)
    node, key = random.choice(list(places(tree)))
    node[key] = value
    outcome(path, rewritten(whole, {"model.json": json.dumps(tree)}))


@given(st.lists(st.sampled_from([0, 1, 5, 39, 2**28, HUGE]), max_size=3), st.booleans())
def test_an_array_must_have_its_declared_shape(path, whole, shape, is_empty):
    dtype, data = ("|V0", b"") if is_empty else ("<f4", bytes(160))
    changes = holding(whole, {"tuple": {"array": 0}})
    changes["arrays/0.npy"] = array_file(tuple(shape), dtype, data)
    result = outcome(path, rewritten(whole, changes))
    assert is_empty or "is damaged" in result


@pytest.mark.parametrize(
    "value",
    [
        {"tuple": {"range": [0, 10**8, 1]}},
        {"tuple": {"cells": [[10**8, 0], []]}},
        {"scalar": ["V8", 10**9]},
        {"index": [["a"], f"<U{2**28}", None]},
        {"sparse": [[], [], [0, 0], {"tuple": [1, 10**9]}, "csc", False]},
        [{"array": 0}] * 2,
    ],
    ids=str,
)
def test_a_few_bytes_cannot_ask_for_much_memory(path, whole, value):
    assert "is damaged" in outcome(path, rewritten(whole, holding(whole, value)))


@pytest.mark.parametrize("member", ["gnnauto.json", "model.json", "arrays/0.npy", "others.skops"])
def test_zip_bombs(path, whole, member):
    content = array_file((MOST_BYTES // 4,), data=bytes(MOST_BYTES))
    if member == "others.skops":
        content = rewritten(whole, {"0.npy": content})
    assert "damaged" in outcome(path, rewritten(whole, {member: content}))


def test_a_member_that_hides_its_size_or_its_method(path, whole):
    content = bytearray(rewritten(whole, {"model.json": b" " * MOST_BYTES}))
    struct.pack_into("<I", content, content.rindex(struct.pack("<I", MOST_BYTES)), 100)
    assert "is damaged" in outcome(path, content)
    assert "damaged" in outcome(path, rewritten(whole, {}, ZIP_BZIP2))


@pytest.mark.parametrize("depth", [700, 200_000])
def test_deep_nesting(path, whole, depth):
    text = f'{{"objects": [], "model": {"[" * depth}{"]" * depth}}}'
    assert "is damaged" in outcome(path, rewritten(whole, {"model.json": text}))


def test_what_save_writes_is_never_taken_for_a_bomb(reloaded):
    content = [np.zeros(10**6), range(2 * 10**6), sp.csc_matrix((3, 4))]
    zeros, rows, matrix = reloaded(GATClassifier(class_weight=content[:1])).class_weight + (
        reloaded(GATClassifier(class_weight=content[1:])).class_weight
    )
    assert np.array_equal(zeros, content[0]) and np.array_equal(rows, content[1])
    assert (matrix.format, matrix.shape) == ("csc", (3, 4))
