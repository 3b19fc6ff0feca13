"""No run spoils the files of another, and no failure goes unseen."""

import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from gnnauto.cli import fit
from gnnauto.cli.outputs import claiming
from gnnauto.cli.predict import table_options_of


@pytest.mark.parametrize(
    "line",
    [
        "fit nodes.csv edges.csv --target label --out run --overwrite",
        "demo --out run",
        "predict model nodes.csv edges.csv --out run/../run/predictions.csv",
    ],
)
def test_a_folder_in_use_is_refused_at_the_start(gnnauto, line):
    with claiming([Path("run", name) for name in fit.OUTPUTS], [], overwrite=False):
        for _ in range(2):  # The first refusal must leave the lock in place.
            done = gnnauto(line)
            assert (done.status, done.out) == (1, "") and "Another run is writing" in done.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("locked", [None, *fit.OUTPUTS])
def test_a_new_model_never_lies_beside_old_results(tmp_path, monkeypatch, locked):
    def replace(source, target, replace=Path.replace):
        if tmp_path / str(locked) in (source, target):
            raise PermissionError("in use by another program")
        return replace(source, target)

    for name in fit.OUTPUTS:
        (tmp_path / name).write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", replace)
    folder = fit._save_model(DummyClassifier().fit([[0]], [0]), tmp_path)
    assert [file.name for file in folder.iterdir()] == [fit.MODEL]
    assert (folder / fit.MODEL).read_bytes() != b"old"
    if locked:
        assert all((tmp_path / name).read_bytes() == b"old" for name in fit.OUTPUTS)


@pytest.mark.parametrize(("ending", "shown"), [("pass", ""), ("os._exit(1)", "no AVX")])
def test_start_up_noise_is_shown_only_after_a_crash(ending, shown):
    program = (
        "import os\nfrom gnnauto.cli.console import stderr_only_on_failure\n"
        f"with stderr_only_on_failure(): os.write(2, b'no AVX'); {ending}"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr == shown


class Remembering(DummyClassifier):
    def fit(self, X, y):
        self.table_options_ = {"directed": True}
        return super().fit(X, y)


def test_table_options_are_found_at_any_depth():
    search = GridSearchCV(make_pipeline(Remembering()), {}, cv=2)
    model = VotingClassifier(
        [("a", DummyClassifier()), ("b", CalibratedClassifierCV(search, cv=2))]
    )
    assert table_options_of(model) == {}
    assert table_options_of(model.fit([[0]] * 8, [0, 1] * 4)) == {"directed": True}
