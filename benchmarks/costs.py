"""Awkward inputs at one size and at ten times that size, to show a cost that grows faster than its input.

Usage: python benchmarks/costs.py [CASE ...]

Each measurement is a process of its own, whose memory is capped at 2 GB. A growth near 10 is linear, and one
near 100 is quadratic. To add a case, write a function that prepares an input of `size` and returns what is to
be timed.
"""

import logging
import os
import pathlib
import resource
import subprocess
import sys
import tempfile
import time

import streambin

MEMORY = 2 << 30
SECONDS = 120
CASES = {}


def case(size):
    def register(prepare):
        CASES[prepare.__name__] = prepare, size
        return prepare

    return register


def run_file(text):
    pathlib.Path("in.csv").write_text(text)
    return lambda: streambin.run("in.csv", "out.csv", rejects="bad.jsonl")


@case(4000)
def unclosed_quote_then_ragged_rows(size):
    return run_file("x,y,t\n" + "1,0,a\n" * 200 + '2,1,"oops\n' + "3,0\n" * size)


@case(1000)
def every_row_reopens_a_quote(size):
    return run_file("x,y,t\n" + "1,0,a\n" * 200 + '2,b","c\n' * size)


def measure(name, size):
    """Return the seconds and the peak megabytes of one case, or None if it runs out of either."""
    command = [sys.executable, os.path.abspath(__file__), "--one", name, str(size)]
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, timeout=SECONDS, check=True)
        except subprocess.SubprocessError:
            return None
    return [float(figure) for figure in done.stdout.split()]


def one(name, size):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    logging.disable()
    streambin.run([{"x": 1}])  # Imports are no part of the cost.
    work = CASES[name][0](size)
    start = time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1 << 10
    )
    print(time.process_time() - start, peak)


def main(names):
    print("| Case | Size | CPU, s | At ten times, s | Growth | Peak memory, MB | At ten times, MB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name in names or CASES:
        size = CASES[name][1]
        small, large = measure(name, size), measure(name, 10 * size)
        figures = "failed, or ran out of time or memory | | | |"
        if small and large:
            times = f"{small[0]:.2f} | {large[0]:.2f} | {large[0] / small[0]:.0f}"
            figures = f"{times} | {small[1]:.0f} | {large[1]:.0f}"
        print(f"| {name} | {size:,} | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        one(sys.argv[2], int(sys.argv[3]))
    else:
        main(sys.argv[1:])
