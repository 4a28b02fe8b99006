import os
import pathlib
import random
import subprocess
import sys
import types

import pytest

import streambin
from streambin import cli


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(folder, capfd):
    """Run the command in this process, in an empty folder, and check its exit status."""

    def run(*args, status=0):
        try:
            code = cli.main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
        out, err = capfd.readouterr()
        assert code == status, err
        if status:
            assert sum(line.startswith("streambin: error: ") for line in err.splitlines()) == 1
        return types.SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def spawn(folder):
    """Start the command as a process with all three streams piped."""
    started = []
    root = pathlib.Path(streambin.__file__).parent.parent

    def start(*args, **more):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = os.environ | {"PYTHONPATH": str(root)}
        program = ["-c", more.pop("code")] if "code" in more else ["-m", "streambin"]
        started.append(subprocess.Popen([sys.executable, *program, *args], env=environment, **pipes | more))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def table():
    """Return the lines of a CSV file with two numeric columns, a text column and a class."""

    def make(rows, seed=0):
        rng = random.Random(seed)
        lines = ["a,note,b,label\n"]
        for i in range(rows):
            a = rng.random()
            lines.append(f"{a:.5f},n{i}x{seed}_,{rng.gauss(0, 9):.2f},{'hi' if rng.random() < a else 'lo'}\n")
        return lines

    return make
