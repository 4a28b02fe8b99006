"""What the import contracts in pyproject.toml cannot see."""

import ast
import functools
import graphlib
import inspect
import pathlib
import re
import subprocess
import sys

import pytest

import streambin
from streambin import cli, errors
from streambin.cli import flags

ROOT = pathlib.Path(streambin.__file__).parent
BELOW = [path for path in ROOT.rglob("*.py") if path.parent.name != "cli"]


@functools.cache
def nodes():
    """Return the calls and texts that may name an option, each with its file."""
    sources = {path: path.read_text(encoding="utf-8") for path in BELOW}
    trees = {
        path: ast.parse(text)
        for path, text in sources.items()
        if re.search(r"--[a-z]|option\(|_resolve\(", text)
    }
    return [
        (path, node)
        for path, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call | ast.Constant | ast.JoinedStr | ast.List)
    ]


def named_options():
    """Yield each option that a message names, with the folder that names it."""
    for path, node in nodes():
        called = isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", None))
        if called in ("option", "_resolve") and node.args and isinstance(node.args[0], ast.Constant):
            yield node.args[0].value, path.relative_to(ROOT).parts[0]


def test_only_the_command_knows_a_flag():
    texts = [(path.name, node) for path, node in nodes() if not isinstance(node, ast.Call)]
    # Advice may quote a whole command, which is the same for a reader in Python. And protoc has flags too.
    commands = [node for _, node in texts if re.search(r"streambin [a-z]+ |--proto_path", ast.unparse(node))]
    quoted = {id(part) for node in commands for part in ast.walk(node)}
    texts = [
        (name, node.value) for name, node in texts if type(node) is ast.Constant and id(node) not in quoted
    ]
    assert [pair for pair in texts if re.search(r"(?<![\w-])--[a-z]", str(pair[1]))] == []


def test_every_option_that_a_message_names_is_an_argument_and_a_flag(capsys):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setenv("COLUMNS", "200")
        cli.main(["run", "--help-all"])
    shown = re.findall(r"(?m)^  (--[a-z-]+)", capsys.readouterr().out)
    not_of_run = {"drop_feature", "drop_group", "codec"}  # two flags of `edit`, and an argument with no flag
    named = {name for name, _ in named_options()} - not_of_run
    assert {"header_row", "accept_gap", "features", "target"} <= named
    for name in named | set(errors.SETTINGS):
        assert name in inspect.signature(streambin.run).parameters
        with errors.spelled(flags.SPELLING):
            assert errors.option(name) in shown
        assert "--" not in errors.option(name)


def test_records_takes_what_its_messages_advise():
    named = {name for name, folder in named_options() if folder in ("connectors", "formats", "schema")}
    # It learns nothing, writes nothing and keeps no checkpoint, so it never gives advice on these.
    named -= {"target", "state", "escape_formulas", "job", "follow", "key", "wait", "model", "start_at"}
    named -= {"time_format", "relearn", "rejects", "weight", "to", "frozen", "subscribe"}
    named -= {"source_options", "sink_options"}
    arguments = {"discretizer" if name in (*errors.SETTINGS, "categorical") else name for name in named}
    assert arguments <= inspect.signature(streambin.connectors.records).parameters.keys()


def test_no_two_modules_import_each_other():
    grimp = pytest.importorskip("grimp", reason="it comes with the lint extra")
    graph = grimp.build_graph("streambin", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_importing_the_package_loads_only_what_bins():
    script = """
import sys, river.base
before = set(sys.modules)
import streambin
print(*set(sys.modules) - before)
print(streambin.run([{"x": 1}]).rows, *streambin.connectors.records([{"x": 1}]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded, used = done.stdout.splitlines()
    ours = {f"streambin.{name}" for name in ("connectors", "formats", "schema", "worker", "reports", "cli")}
    assert "streambin.estimators" in loaded.split()
    assert not {*ours, "rich", "chardet", "clevercsv", "msgspec", "filelock"} & set(loaded.split())
    assert used == "1 {'x': 1}"


@pytest.mark.long
def test_a_run_on_plain_files_loads_no_extra(tmp_path):
    (tmp_path / "in.csv").write_text("id,x,y\n1,0.5,a\n2,1.5,b\n")
    flags = "--target y --key id --model scorecard --state s.bin --history h.jsonl --to out.csv"
    script = f"import sys, streambin.cli as c; c.main('run in.csv {flags}'.split()); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert "binned 2 rows" in done.stderr
    extras = "pyarrow openpyxl matplotlib sklearn pyspark prometheus_client tenacity pandas scipy"
    assert not set(extras.split()) & set(done.stdout.split())


@pytest.mark.long
def test_a_command_imports_no_other_and_a_report_no_worker(tmp_path):
    streambin.run([{"x": 1}], state=tmp_path / "s.bin")
    script = "import sys, streambin.cli as c; c.main(['show', 's.bin']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path)
    loaded = {name.removeprefix("streambin.") for name in done.stdout.split()}
    assert {name for name in cli.COMMANDS if f"cli.{name}" in loaded} == {"show"}
    assert not {"worker.loop", "confluent_kafka", "pyarrow", "matplotlib", "jinja2"} & loaded


def test_the_advice_to_group_a_column_is_python_that_works():
    model = eval(errors.option("categorical", ["job"]), vars(streambin))
    model.learn_one({"job": "clerk"}, 1)
    assert isinstance(model.transform_one({"job": "clerk"})["job"], int)
