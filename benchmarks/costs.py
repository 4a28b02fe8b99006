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
import warnings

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


@case(3000)
def naive_bayes_with_ever_new_text_fields(size):
    model = streambin.NaiveBayes()
    return lambda: [model.learn_one({f"field{n}": "a"}, n % 2) for n in range(size)]


@case(20_000)
def naive_bayes_with_an_unbinned_numeric_id(size):
    model = streambin.NaiveBayes(streambin.Discretizer(features=["x"]))
    return lambda: [model.learn_one({"x": n % 9, "id": n}, n % 2) for n in range(size)]


def wide(size):
    model = streambin.Discretizer()
    model.learn_one({f"x{n}": 1.0 for n in range(size)}, 0)
    return model


@case(200)
def as_many_small_batches_as_features(size):
    import pandas as pd

    model, frame = wide(size), pd.DataFrame({"x0": [1.0, 2.0]})
    return lambda: [model.learn_many(frame, [0, 1]) for _ in range(size)]


@case(200)
def as_many_small_merges_as_features(size):
    model, small = wide(size), wide(1)
    return lambda: [model.merge(small) for _ in range(size)]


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
    warnings.simplefilter("ignore")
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
