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
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
INSTALLS = "pip install"  # .ci/installs runs these, which take minutes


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


def follow(text, folder):
    """Return how many snippets were run."""
    (folder / "examples").symlink_to(ROOT / "examples")
    names, count = {}, 0
    with contextlib.chdir(folder):
        for name, language, body in FENCE.findall(text):
            if language == "python":
                test = doctest.DocTestParser().get_doctest(body, names, "the page", None, 0)
                failed, attempted = doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False)
                assert attempted, body
                assert not failed, body
                names = test.globs
            elif language == "console":
                for command, shown in COMMAND.findall(body):
                    printed = shell(command)
                    assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), (
                        f"{command}\n{printed}"
                    )
            elif language == "sh" and INSTALLS not in body:
                shell(body)
            elif name:
                Path(name).write_text(body, "utf-8")
            count += 1
    return count
