"""Scorecards, and jobs that were killed while rows waited. As with recipes.py, only add to this."""

import json
import random

from releases import recipes

import streambin
from streambin import Discretizer, Rule, Scorecard


def small(**settings):
    return Discretizer("camna-fine", max_bins=6, n_centroids=16, **settings)


def cards():
    return {
        "no-delay": Scorecard(small()),
        "at-once": Scorecard(small(), delay=0),
        "late": Scorecard(small(), delay=30),
        "no-short-memories": Scorecard(small(), delay=4096, pairs=0),
        "trend": Scorecard(small(event=1, rules=[Rule("x", trend="up"), Rule("branch", categorical=True)])),
    }


def loans(seed, n):
    """Two features matter only together, and the risk comes in waves, which short memories learn to trust."""
    rng, wave = random.Random(seed), False
    for _ in range(n):
        x, u, v, branch = rng.random(), rng.random(), rng.random(), int(rng.random() ** 2 * 30)
        wave ^= rng.random() < 0.03
        risk = 0.25 * x + 0.3 * ((u > 0.4) ^ (v > 0.5)) + 0.1 * (branch % 2) + 0.3 * wave
        row = {"x": x, "u": u, "v": None if v < 0.05 else v, "branch": f"b{branch}"}
        yield row, int(rng.random() < risk), 1.0


def behaviour(card):
    asked = [x for x, _, _ in loans(2, 40)]
    return {
        "delay": card.delay,
        "chances": [card.predict_proba_one(x)[1] for x in [*asked, {}, {"branch": "new"}]],
        "bins": [[row["feature"], row["id"], row["interval"], row["other_id"]] for row in card.table()],
        "points": [row["points"] for row in card.table()],
    }


# The classifier of each killed job.
JOBS = {
    "bins": lambda: small(),
    "naive-bayes": lambda: streambin.NaiveBayes(small()),
    "scorecard": lambda: Scorecard(small()),
    "scorecard-with-delay": lambda: Scorecard(small(), delay=30),
}
RELEASES = [release for release in recipes.RELEASES if release.name != "v1"]


def messages(n):
    """Return `n` events, each followed by the label of the event thirty before it."""
    made, rows = [], list(loans(3, n))
    for i, (x, _, _) in enumerate(rows):
        made.append({"id": f"n{i}", **x})
        if i >= 30:
            made.append({"id": f"n{i - 30}", "bad": rows[i - 30][1]})
    return made


def write_messages(folder, n):
    """Make the job's input as long as `n` events need, by adding to it."""
    path = folder / "in.jsonl"
    written = path.stat().st_size if path.exists() else 0
    with path.open("a") as file:
        file.write("".join(json.dumps(message) + "\n" for message in messages(n))[written:])


def run_job(folder, **settings):
    files = {"state": folder / "state.msgpack", "history": folder / "history.jsonl"}
    return streambin.run(
        folder / "in.jsonl", folder / "out.jsonl", key="id", target="bad", **files, **settings
    )
