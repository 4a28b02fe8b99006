"""Follows a page of the manual from top to bottom, in one folder, as a reader would.

| Fence | What is done with it |
|---|---|
| `python` | It is a doctest, and shares its names with those above it |
| `console` | Each `$` command is run, and must print what follows it; `...` stands for anything |
| `sh` | It is run, and must succeed |
| `toml`, `jsonl`, ... | It is saved, if the line above ends in a file's name in backticks and a colon |
"""

import contextlib
import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import streambin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ADDRESS = re.compile(r"://([^/\s]*)")
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
INSTALLS = "pip install"  # .ci/installs runs these, which take minutes


def name(page):
    return str(page.relative_to(ROOT))


def snippets(page):
    return [one for one in FENCE.findall(page.read_text("utf-8")) if INSTALLS not in one[2]]


def needs(page):
    """Return "spark" or "brokers" for a page that is followed among their tests."""
    code = "".join(body for _, _, body in snippets(page))
    if "import streambin.spark" in code:
        return "spark"
    return "brokers" if ADDRESS.search(code) else None


def make_files(folder):
    """Make the files that the reference takes a reader to have."""
    import pandas

    with contextlib.chdir(folder):
        runpy.run_path(str(ROOT / "examples" / "loans.py"), run_name="__main__")
        streambin.run("loans.csv", target="bad", state="bins.bin")
        streambin.run("later.csv", target="bad", state="later.bin")
        few = pandas.read_csv("later.csv", nrows=200)
        few.to_excel("loans.xlsx", sheet_name="2024", index=False)
        few.to_json("app.jsonl", orient="records", lines=True)


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}"
    return done.stdout


def on_ports(body, ports):
    """Put in the test's own `ports` for those shown, and refuse an address that would lead anywhere else."""
    for shown, port in ports.items():
        body = re.sub(rf"(?<![\d.]){shown}\b", str(port), body)
    body = body.replace("localhost", "127.0.0.1")
    strange = set(ADDRESS.findall(body)) - {f"127.0.0.1:{port}" for port in ports.values()}
    assert not strange, f"the test has started no server at {strange}"
    return body


def follow(page, folder, /, ports=None, **names):
    """Return how many snippets were run. Those in Python start with the `names`."""
    (folder / "examples").symlink_to(ROOT / "examples")
    found = [(file, language, on_ports(body, ports or {})) for file, language, body in snippets(page)]
    with contextlib.chdir(folder):
        for file, language, body in found:
            if language == "python":
                test = doctest.DocTestParser().get_doctest(body, names, page.name, None, 0)
                failed, attempted = doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False)
                assert attempted, body
                assert not failed, body
                names = test.globs
            elif language == "console":
                assert body.startswith("$ "), body
                for command, shown in COMMAND.findall(body):
                    printed = shell(command)
                    assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), (
                        f"{command}\n{printed}"
                    )
            elif language == "sh":
                shell(body)
            elif file:
                Path(file).write_text(body, "utf-8")
    return len(found)


def modules_with_examples():
    package = Path(streambin.__file__).parent
    return [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in sorted(package.rglob("*.py"))
        if ">>> " in path.read_text("utf-8")
    ]


def follow_docstrings(module, folder, /, **names):
    """Run a module's examples with the `names` alone, since a reader lacks those of the module."""
    with contextlib.chdir(folder):
        failed, attempted = doctest.testmod(importlib.import_module(module), globs=names, optionflags=LOOSELY)
    assert attempted
    assert not failed
