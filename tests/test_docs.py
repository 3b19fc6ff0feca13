"""The code and the commands in the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from gnnauto.cli import main
from gnnauto.cli.demo import fraud_tables

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# The same calls, with less searching.
SHORTER = {
    r"time_budget=\d+": "time_budget=None, max_trials=1",
    r"max_trials=\d\d+": "max_trials=2",
    r"n_workers=\d+": "n_workers=1, dashboard_address=None",
}


def pages_with(pattern):
    found = {path: re.findall(pattern, text, re.S | re.M) for path, text in PAGES.items()}
    return [pytest.param(hits, id=path.name) for path, hits in found.items() if hits]


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("nodes.csv", "edges.csv"), fraud_tables(200), strict=True):
        table.to_csv(name, index=False)


@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize("blocks", pages_with(r"```python\n(.*?)```"))
def test_code_runs(blocks):
    names = {}
    for code in blocks:
        for long, short in SHORTER.items():
            code = re.sub(long, short, code)
        exec(code, names)


@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize("lines", pages_with(r"^gnnauto ((?:fit|predict) [^\n]*)"))
def test_commands_run(lines):
    for line in lines:
        shorter = ["--max-trials", "1"] if line.startswith("fit") else []
        assert main([*shlex.split(line), *shorter]) == 0
    assert Path("predictions.csv").read_text("utf-8").count("\n") == 201


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), f"no file {file}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"no heading {anchor} in {target.name}"
