"""The manual's and the docstrings' examples, and the scripts in examples/."""

import doctest
import importlib
import re
import runpy
import shlex
from pathlib import Path

import pytest
from manual import ROOT, follow

import streambin
from streambin import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The guide to queues needs a broker, and is followed among their tests.
LESSONS = [
    page
    for page in PAGES
    if page.parent.name != "reference" and page.name != "queue.md" and "```" in page.read_text("utf-8")
]
PACKAGE = Path(streambin.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if page.parent.name == "reference"], ids=name)
def test_a_pages_examples(page):
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed


@pytest.mark.parametrize("page", LESSONS, ids=name)
def test_a_reader_can_follow_a_page(page, tmp_path):
    if "--plot" in (text := page.read_text("utf-8")):
        pytest.importorskip("matplotlib")
    assert follow(text, tmp_path)


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_readmes_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    args = shlex.split(re.search(r"\.venv/bin/streambin (.*)", PAGES[0].read_text("utf-8"))[1])
    assert cli.main(args) == 0
    assert len(Path(args[-1]).read_text().splitlines()) == 1 + 2310


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def test_the_river_pipeline_example():
    assert min(example("river_pipeline")["scores"].values()) > 0.85


def test_the_stop_and_restore_example(capsys):
    example("stop_and_restore")
    assert capsys.readouterr().out.endswith("same outputs: True\nsame final bytes: True\n")


def test_the_drifting_stream_example(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    never, auto = (sum(scores) / len(scores) for scores in example("drifting_stream")["accuracy"].values())
    assert never + 10 < auto
    assert (tmp_path / "drift.png").stat().st_size


def test_the_credit_scorecard_example(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("sys.argv", ["credit_scorecard.py"])
    found = example("credit_scorecard")
    assert found["agree"]
    assert sorted(found["binned"]) == ["age", "income", "job", "months_since_arrears"]
    assert {"bins.png", "check.png", "table.csv", "woe.sql"} <= {
        path.name for path in found["folder"].iterdir()
    }
