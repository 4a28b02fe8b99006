"""Stop half-way, restore from the snapshot and continue: the result is that of a run that never stopped."""

import tempfile
from pathlib import Path

from river import datasets

import streambin


def process(discretizer, rows):
    outputs = []
    for x, y in rows:
        outputs.append(discretizer.transform_one(x))  # first, so that a row's label cannot reach its bins
        discretizer.learn_one(x, y)
    return outputs


rows = list(datasets.ImageSegments())

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "bins.bin")
    stopped = streambin.Discretizer()
    outputs = process(stopped, rows[:1000])
    stopped.save(path)
    print(f"saved {stopped.n_rows:,} rows in {path.stat().st_size:,} bytes")

    restored = streambin.load(path)
    outputs += process(restored, rows[restored.n_rows :])

unbroken = streambin.Discretizer()
print("same outputs:", outputs == process(unbroken, rows))
print("same final bytes:", restored.to_bytes() == unbroken.to_bytes())
