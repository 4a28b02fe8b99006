"""`streambin run` against the script that it replaces: pandas with scikit-learn's KBinsDiscretizer.

Usage: python benchmarks/command.py [ROWS]

Each is a whole process, start-up included, on ten numbers, a text column and a label. The figure is processor
time, on all cores, and the best of three rounds in which the two take turns.
"""

import os
import pathlib
import subprocess
import sys
import tempfile

TABLE = """
import sys, numpy as np, pandas as pd
rows, rng = int(sys.argv[1]), np.random.default_rng(0)
label = rng.integers(2, size=rows)
frame = pd.DataFrame({f"x{i}": rng.normal(label * i / 5).round(6) for i in range(10)})
frame["city"], frame["label"] = rng.choice(["Oslo", "Lima", "Pune", "Quito", "Accra"], rows), label
frame.to_csv("in.csv", index=False)
frame.to_parquet("in.parquet")
"""
PEER = """
import pickle, sys, pandas as pd
from sklearn.preprocessing import KBinsDiscretizer
format, frozen = sys.argv[1], sys.argv[2] == "frozen"
frame = getattr(pd, f"read_{format}")(f"in.{format}")
names = [f"x{i}" for i in range(10)]
if frozen:
    model = pickle.load(open("peer.pickle", "rb"))
else:
    model = KBinsDiscretizer(16, encode="ordinal").fit(frame[names])
    pickle.dump(model, open("peer.pickle", "wb"))
frame[names] = model.transform(frame[names]).astype("int64")
getattr(frame, f"to_{format}")(f"out.{format}", index=False)
"""
ROUNDS = 3


def measure(folder, *args):
    """Return the processor seconds and the peak megabytes of a Python process."""
    process = subprocess.Popen([sys.executable, *map(str, args)], stderr=subprocess.DEVNULL, cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {args}")
    for path in folder.glob("out*"):
        path.unlink()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1 << 10
    )


def one_round(folder, format):
    """Return the peer's figures and ours, learning and then frozen."""
    ours = "-m", "streambin", "run", f"in.{format}", "--to", f"out.{format}", "--state", "model.bin"
    (folder / "model.bin").unlink(missing_ok=True)
    return [
        measure(folder, "-c", PEER, format, "learning"),
        measure(folder, *ours, "--target", "label"),
        measure(folder, "-c", PEER, format, "frozen"),
        measure(folder, *ours, "--frozen"),
    ]


def main(rows):
    print("| Rows | Work | pandas, s | streambin, s | Ratio | pandas, MB | streambin, MB |")
    print("|---:|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        measure(folder, "-c", TABLE, rows)  # in a process of its own, since a child inherits our peak memory
        for format, title in ("parquet", "Parquet to Parquet"), ("csv", "CSV to CSV"):
            rounds = [one_round(folder, format) for _ in range(ROUNDS)]
            best = list(map(min, zip(*rounds, strict=True)))
            for mode, (peer, ours) in {"learning": best[:2], "frozen": best[2:]}.items():
                seconds = f"{peer[0]:.2f} | {ours[0]:.2f} | {ours[0] / peer[0]:.2f}"
                print(
                    f"| {rows:,} | {title}, {mode} | {seconds} | {peer[1]:.0f} | {ours[1]:.0f} |", flush=True
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
