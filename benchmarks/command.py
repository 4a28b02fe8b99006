"""`streambin run`, CSV to CSV, against a copy through csv.reader, float and csv.writer.

Usage: python benchmarks/command.py [ROWS]

Each is a whole process, start-up included, on ten features and two classes. The time is the best of three.
"""

import os
import pathlib
import random
import subprocess
import sys
import tempfile
import time

COPY = """
import csv, sys
with open(sys.argv[1], newline="") as source, open(sys.argv[2], "w", newline="") as sink:
    reader, writer = csv.reader(source), csv.writer(sink)
    writer.writerow(next(reader))
    for *cells, label in reader:
        writer.writerow([*map(float, cells), label])
"""


def write_table(path, rows, digits):
    rng = random.Random(0)
    with open(path, "w") as file:
        print(*(f"x{i}" for i in range(10)), "label", sep=",", file=file)
        for _ in range(rows):
            label = rng.getrandbits(1)
            print(
                *(f"{rng.gauss(label * i / 5, 1):.{digits}g}" for i in range(10)), label, sep=",", file=file
            )


def measure(folder, *args):
    """Return the seconds and the peak megabytes of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, args)], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {args}")
    for path in folder.glob("out*"):
        path.unlink()
    return seconds, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def main(rows):
    print("| Rows | Digits | Copy, s | streambin, s | Ratio | With `--state`, ratio | Peak memory, MB |")
    print("|---:|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        source, sink = folder / "in.csv", folder / "out.csv"
        ours = "-m", "streambin", "run", source, "--target", "label", "--to", sink
        commands = ("-c", COPY, source, sink), ours, (*ours, "--state", folder / "out.bin")
        for size, digits in (rows // 10, 6), (rows, 6), (rows, 17):
            write_table(source, size, digits)
            rounds = [[measure(folder, *command) for command in commands] for _ in range(3)]
            (copy, _), (plain, memory), (saving, _) = map(min, zip(*rounds, strict=True))
            figures = f"{copy:.2f} | {plain:.2f} | {plain / copy:.2f} | {saving / copy:.2f} | {memory:.0f}"
            print(f"| {size:,} | {digits} | {figures} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
