"""Write a snapshot of each model in today's format, with what it must go on to do.

Run it once for each new format version. The files of earlier versions never change.
"""

import json
import random
from pathlib import Path

import streambin
from streambin.snapshots.envelope import VERSION


def rows(seed, n):
    rng = random.Random(seed)  # only random() is promised to stay the same across Python versions
    for _ in range(n):
        x, noise = rng.random(), rng.random()
        row = {
            "x": x,
            7: int(x * 5 + noise),
            "gaps": None if noise < 0.2 else x + noise,
            "shade": "ab"[noise < x],
        }
        yield row, ["low", 1, False][int((x + noise / 4) * 2.4)], 0.5 + rng.random()


def behaviour(model):
    d = getattr(model, "discretizer", model)
    asked = [row for row, _, _ in rows(2, 30)]
    return {
        "bins": [[b.id, b.interval, round(b.weight, 6)] for name in d.cut_points for b in d.bins(name)],
        "outputs": [list(d.transform_one(row).values()) for row in asked],
        "predictions": [] if d is model else [model.predict_one(row) for row in asked],
    }


if __name__ == "__main__":
    models = {
        "discretizer": streambin.Discretizer(),
        "naive-bayes": streambin.NaiveBayes(
            streambin.Discretizer(streambin.methods.ChiMerge(0.01), halflife=300)
        ),
    }
    for name, model in models.items():
        for row in rows(1, 2000):
            model.learn_one(*row)
        path = Path(__file__).with_name(f"{name}-v{VERSION}.msgpack")
        model.save(path)
        path.with_suffix(".json").write_text(json.dumps(behaviour(model)) + "\n")
