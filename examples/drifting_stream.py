"""The class boundary jumps from 0.3 to 0.7. A model that forgets follows it; one that does not lags."""

import random

import streambin

ROWS, JUMP_AT, EVERY = 32_000, 20_000, 4_000

rng = random.Random(0)
models = {
    "never forgets": streambin.NaiveBayes(),
    "halflife=1000": streambin.NaiveBayes(streambin.Discretizer(halflife=1000)),
}
hits = dict.fromkeys(models, 0)
for row in range(1, ROWS + 1):
    x = {"load": rng.random()}
    y = x["load"] > (0.3 if row <= JUMP_AT else 0.7)
    for name, model in models.items():
        hits[name] += model.predict_one(x) == y
        model.learn_one(x, y)
        if row % EVERY == 0:
            cuts = ", ".join(f"{cut:.2f}" for cut in model.discretizer.cut_points["load"])
            print(f"row {row:>6,}  {name}  recent accuracy {hits[name] / EVERY:6.1%}  cut points {cuts}")
            hits[name] = 0
