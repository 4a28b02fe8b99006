"""Data that the Spark tests share."""

import numpy as np
import pyarrow as pa


def sample(rows, seed=0, boundary=0.3):
    """Return rows whose class turns on `x` at `boundary`. `k` has few values, so its centroids are exact."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    label = (x > boundary) ^ (rng.random(rows) < 0.05)
    return pa.table(
        {
            "id": np.arange(rows) + seed * 1_000_000,
            "x": pa.array(x, mask=rng.random(rows) < 0.02),
            "k": rng.integers(0, 6, rows) + 3 * label,
            "city": rng.choice(["Oslo", "Lima"], rows),
            "label": np.where(label, "yes", "no"),
        }
    )


def class_counts(model, feature):
    bins = [*model.bins(feature), model.missing_bin(feature)]
    return {label: sum(b.class_counts[label] for b in bins) for label in model.classes}
