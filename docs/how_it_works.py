"""Draws how-it-works.png from a real model, which has few centroids so that each can be seen."""

import random
from pathlib import Path

from matplotlib.figure import Figure

import streambin

COLOURS = {"ok": "#0072b2", "fault": "#d55e00"}

rng, rows, model = random.Random(1), [], streambin.Discretizer(max_bins=3, n_centroids=14)
for _ in range(1500):
    heat = rng.triangular(30, 110, 65)
    rows.append(
        (heat, "fault" if rng.random() < (0.5 if heat < 50 else 0.04 if heat < 85 else 0.9) else "ok")
    )
    model.learn_one({"heat": heat}, rows[-1][1])
model.refresh()

figure = Figure(figsize=(9, 4.6), layout="constrained")
values, centroids, bins = panels = figure.subplots(3, sharex=True, height_ratios=[3, 4, 2])
for label, colour in COLOURS.items():
    own = [heat for heat, found in rows if found == label]
    values.scatter(own, [rng.random() for _ in own], s=5, color=colour, label=label)
for centroid in model.centroids("heat"):
    below = 0
    for label, colour in COLOURS.items():
        centroids.bar(centroid.mean, centroid.class_counts[label], 1.2, below, color=colour)
        below += centroid.class_counts[label]
for one in model.bins("heat"):
    low, high = max(one.low, 28), min(one.high, 112)
    words = f"id {one.id}\n{one.class_counts['fault'] / one.weight:.0%} faults"
    bins.text((low + high) / 2, 0.5, words, ha="center", va="center")
titles = "Values: each is seen once", "Centroids: a mean and class counts", "Bins: between the cut points"
for panel, title in zip(panels, titles, strict=True):
    panel.set_title(title, loc="left", fontsize=11)
    panel.set(yticks=[], xlim=(28, 112))
    for cut in model.cut_points["heat"] if panel is not values else ():
        panel.axvline(cut, color="black", linestyle="--", linewidth=1)
values.legend(loc="upper right", markerscale=3, framealpha=1)
bins.set_xlabel("heat")
figure.savefig(Path(__file__).with_name("how-it-works.png"), dpi=90)
