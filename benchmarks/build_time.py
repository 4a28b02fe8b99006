"""How long pip takes to build a wheel of each commit with no caches, and the last time over the first.

Usage: python benchmarks/build_time.py [COMMIT ...]

The default is ec6eeee, which compiled 11 modules on one core, and HEAD. The times include fetching Cython.
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time
import zipfile

from streams import print_table

ROOT = pathlib.Path(__file__).parents[1]
CACHES = "CC", "CYTHON_CACHE_DIR"  # what .ci/caches sets


def build(commit):
    """Return the count of compiled modules, the seconds on the clock, and the seconds of all processors."""
    environment = {name: value for name, value in os.environ.items() if name not in CACHES}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, folder], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=folder, check=True)
        command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-cache-dir", "."]
        start, before = time.perf_counter(), os.times()
        subprocess.run(command, cwd=folder, env=environment, check=True)
        seconds, after = time.perf_counter() - start, os.times()
        with zipfile.ZipFile(next(pathlib.Path(folder).glob("*.whl"))) as wheel:
            modules = sum(name.endswith(".so") for name in wheel.namelist())
    used = after.children_user + after.children_system - before.children_user - before.children_system
    return modules, seconds, used


def main(commits):
    table = [[commit, *build(commit)] for commit in commits]
    ratios = [f"**{last / first:.2f}**" for first, last in zip(table[0][2:], table[-1][2:], strict=True)]
    header = ["Commit", "Compiled modules", f"Seconds on {os.cpu_count()} cores", "Processor seconds"]
    print_table(header, [*table, ["Ratio", "", *ratios]])


if __name__ == "__main__":
    main(sys.argv[1:] or ["ec6eeee", "HEAD"])
