"""The manual's examples, and the scripts in examples/."""

import ast
import doctest
import re
import runpy
import shlex
import shutil

import msgpack
import pytest
from manual import PAGES, ROOT, follow, make_files, name, needs, on_ports, snippets

import streambin
from streambin import cli

REFERENCE = ROOT / "docs" / "reference"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    make_files(folder := tmp_path_factory.mktemp("files"))
    return folder


def followed_here():
    for page in PAGES:
        if snippets(page) and not needs(page):
            # The guides learn tens of thousands of rows, with commands that the reference shows too.
            yield pytest.param(page, marks=[pytest.mark.long] if page.parent.name == "guides" else [])


@pytest.mark.parametrize("page", list(followed_here()), ids=name)
def test_a_reader_can_follow_a_page(page, files, tmp_path):
    if page.parent == REFERENCE:
        shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    assert follow(page, tmp_path)


def test_a_snippet_reaches_only_the_tests_own_servers():
    assert on_ports("redis://localhost:6379/0", {6379: 40_000}) == "redis://127.0.0.1:40000/0"
    for address in "redis://localhost/0", "kafka://localhost:9092/raw":
        with pytest.raises(AssertionError, match="no server"):
            on_ports(address, {6379: 40_000})


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--(?:no-)?([a-z][a-z-]*)", text))


def test_the_reference_names_every_flag_and_no_other():
    text = "".join(page.read_text("utf-8") for page in REFERENCE.glob("*.md"))
    # test_public.py checks that these are the command's own.
    pinned = (ROOT / "tests" / "public.txt").read_text().partition("[flags]")[2]
    assert flags_in(text) - {"packages"} == flags_in(pinned) | {"help"}  # --packages is spark-submit's


def test_the_page_of_flags_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "site" / "flags.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/site/flags.py"


def test_the_api_reference_has_every_name():
    shown = re.findall(r"<!-- auto\w+:: streambin\.(\w+) -->", (REFERENCE / "api.md").read_text("utf-8"))
    assert set(shown) == {*streambin.__all__, "connectors", "sklearn", "spark"}


def keys(data):
    if isinstance(data, dict):
        yield from data
        yield from keys(list(data.values()))
    elif isinstance(data, list):
        for item in data:
            yield from keys(item)


@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
def test_the_reference_names_every_key_of_a_snapshot(model, tmp_path):
    rows = [{"id": n, "a": n % 7, "b": n % 5, "kind": "ab"[n % 2], "town": "x"} for n in range(1500)]
    rows = [row | {"y": (row["a"] > 2) != (row["b"] > 0)} for row in rows]
    bins = streambin.Discretizer(
        "quantile", halflife="auto", rules=[streambin.Rule("kind", categorical=True)]
    )
    state = tmp_path / "model.bin"
    streambin.run(rows, discretizer=bins, target="y", key="id", model=model, history=[].append, state=state)
    envelope = msgpack.unpackb(state.read_bytes())
    body = msgpack.unpackb(envelope["body"])
    assert model != "scorecard" or body["card"]["pairs"]
    # The specification gives these as a whole.
    checkpoint = body["checkpoint"]
    body["settings"] = body["scales"] = checkpoint["fields"] = None
    checkpoint["waiting"] = dict.fromkeys(checkpoint["waiting"])
    page = (REFERENCE / "snapshots.md").read_text("utf-8")
    modules = re.findall(r"\((\.\./\.\./streambin/.*?\.py)\)", page)
    texts = [ast.get_docstring(ast.parse((REFERENCE / path).read_text("utf-8"))) for path in modules]
    named = re.findall(r"`(\w+)`", " ".join(texts))
    assert set(keys([envelope, body])) <= set(named)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


def test_the_readmes_command_prints_what_the_readme_shows(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    readme = PAGES[0].read_text("utf-8")
    assert cli.main(shlex.split(re.search(r"\.venv/bin/streambin (.*)", readme)[1])) == 0
    shown = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]
    assert doctest.OutputChecker().check_output(shown + "...", capfd.readouterr().err, doctest.ELLIPSIS)


def test_the_manual_stays_short():
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    assert sum(len(page.read_text("utf-8").split()) for page in pages) < 36_000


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


@pytest.mark.long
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
