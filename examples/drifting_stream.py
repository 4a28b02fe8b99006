"""A stream that drifts twice, with and without forgetting. Draws drift.png, so it needs the extra `plot`."""

import random

from matplotlib.figure import Figure

import streambin

ROWS, EVERY = 36_000, 200


def stream():
    """The boundary jumps from 0.3 to 0.7, then the sensor reads 0.5 too high. 5% of labels are wrong."""
    rng = random.Random(0)
    for row in range(1, ROWS + 1):
        load = rng.random()
        fault = (load > (0.3 if row <= 12_000 else 0.7)) != (rng.random() < 0.05)
        yield row, {"load": load + 0.5 * (row > 24_000)}, fault


models = {
    "never forgets": streambin.NaiveBayes(),
    'halflife="auto"': streambin.NaiveBayes(streambin.Discretizer(halflife="auto")),
}
hits = dict.fromkeys(models, 0)
rows, memories, cuts, accuracy = [], [], {name: [] for name in models}, {name: [] for name in models}
for row, x, y in stream():
    for name, model in models.items():
        hits[name] += model.predict_one(x) == y
        model.learn_one(x, y)
        if row % EVERY == 0:
            cuts[name] += [(row, cut) for cut in model.discretizer.cut_points["load"]]
            accuracy[name].append(100 * hits[name] / EVERY)
            hits[name] = 0
    if row % EVERY == 0:
        rows.append(row)
        memories.append(models['halflife="auto"'].discretizer.memory)

figure = Figure(figsize=(8, 7), layout="constrained")
top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=[3, 2, 3])
top.stairs([0.3, 0.7, 1.2], [0, 12_000, 24_000, ROWS], baseline=None, color="black", label="true boundary")
for name, colour, size in zip(models, ["#bbbbbb", "#0072b2"], [30, 6], strict=True):
    top.scatter(*zip(*cuts[name], strict=True), s=size, color=colour, label=name)
    bottom.plot(rows, accuracy[name], color=colour)
    print(f"{name}: {sum(accuracy[name]) / len(rows):.1f}% right")
lives = [512, 4096, None]
middle.step(rows, [lives.index(memory) for memory in memories], color="#0072b2")
middle.set_yticks(range(len(lives)), [f"{life:,} rows" if life else "the longest" for life in lives])
top.set(ylabel="cut points")
middle.set(ylabel="memory in force")
bottom.set(ylabel=f"accuracy over {EVERY} rows, %", xlabel="rows")
top.legend(loc="upper left", frameon=False)
figure.savefig("drift.png", dpi=90)
