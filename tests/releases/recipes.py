"""The rows behind the samples, and how their behaviour is read, for make.py and the tests alike.

The stored samples depend on all of this, and their pickles on the module's name: only add to it.
"""

import csv
import io
import math
import random
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import streambin

HERE = Path(__file__).parent
RELEASES = sorted(HERE.glob("v[0-9]*"))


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


def lessons(name, seed, n):
    """Return rows for the sample of this name. Weight of evidence needs two classes."""
    return [(x, y == "low" if "woe" in name else y, w) for x, y, w in rows(seed, n)]


def records(n):
    """Return numbered records for a job, some without a value or a label."""
    rng, made = random.Random(4), []
    for i in range(n):
        x, noise, luck = round(rng.random(), 3), rng.random(), rng.random()
        label = None if luck < 0.1 else ["low", "mid", "high"][int((x + noise / 4) * 2.4)]
        made.append({"n": i, "x": x, "gaps": None if noise < 0.2 else round(x + noise, 3), "label": label})
    return made


class Halves:
    """A method of a user's own."""

    supervised = False

    def __init__(self, share):
        self.share = share

    def cut_points(self, centroids, max_bins):
        return [centroids.low + self.share * (centroids.high - centroids.low)]


def discretizer_of(model):
    return getattr(model, "discretizer", model)


def rounded(value):
    """For what comes of a logarithm or a power, whose last digit depends on the platform."""
    return float(f"{value:.11g}") if isinstance(value, float) else value


def behaviour(model):
    """Return, as JSON's types, the settings, the counts, and the output on both sides of every cut point."""
    d = discretizer_of(model)
    exact = rounded if d.output == "woe" else lambda value: value

    def output(row):
        with warnings.catch_warnings(action="ignore"):  # a file's model has "7" where these rows have 7
            return " ".join(f"{name!r}={exact(value)!r}" for name, value in d.transform_one(row).items())

    def feature(name, cuts):
        edges = [value for cut in cuts for value in (cut, math.nextafter(cut, math.inf))]
        return {
            "name": name,
            "cuts": list(cuts),
            "bins": [
                [b.id, b.interval, *map(rounded, [b.weight, *b.class_counts.values()])]
                for b in [*d.bins(name), d.missing_bin(name)]
            ],
            "centroids": [len(d.centroids(name)), math.fsum(c.mean for c in d.centroids(name))],
            "outputs": [output({name: value}) for value in [None, math.nan, -math.inf, *edges, math.inf]],
        }

    asked = [row for row, _, _ in rows(2, 6)]
    chances = [] if d is model else map(model.predict_proba_one, [*asked, {"shade": "new"}, {"shade": "a"}])
    chosen = d.features and sorted(map(repr, d.features))
    return {
        "settings": [d.max_bins, d.n_centroids, d.refresh_every, d.halflife, d.output, chosen],
        "rows": d.n_rows,
        "classes": list(d.classes),
        "features": [feature(name, cuts) for name, cuts in d.cut_points.items()],
        "outputs": [output(row) for row in asked],
        "chances": [[rounded(chance[y]) for y in d.classes] for chance in chances],
    }


def class_totals(d, name):
    totals = Counter()
    for b in [*d.bins(name), d.missing_bin(name)]:
        totals.update(b.class_counts)
    return dict(totals)


def carried_on(d, more):
    """Return the outputs of the library's own loop, in which `d` learns."""
    outputs = []
    for record in more:
        x = {"x": record["x"], "gaps": record["gaps"]}
        outputs.append(record | d.transform_one(x))
        d.learn_one(x, record["label"])
    return outputs


def assert_learned_once(d, learned):
    assert d.n_rows == len(learned)
    for name in "x", "gaps":
        assert class_totals(d, name) == Counter(r["label"] for r in learned if r["label"] is not None)
        assert d.missing_bin(name).weight == sum(r[name] is None for r in learned)


# Each file job's way to write its input, and its flags.
FILE_JOBS = {
    "stopped": ({"delimiter": ",", "point": ".", "missing": ""}, []),
    "killed": ({"delimiter": ";", "point": ",", "missing": "-999"}, ["--missing=-999"]),
}


def as_csv(made, delimiter, point, missing):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(made[0])
    for r in made:
        numbers = [missing if r[name] is None else str(r[name]).replace(".", point) for name in ("x", "gaps")]
        writer.writerow([r["n"], *numbers, r["label"]])
    return text.getvalue()


def run_file_job(folder, *flags):
    files = [folder / "in.csv", "--to", folder / "out.csv", "--state", folder / "state.msgpack"]
    command = [sys.executable, "-m", "streambin", "run", *files, "--target", "label", "--ignore", "n", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def run_queue_job(source, to, **settings):
    return streambin.run(source, to, target="label", ignore=["n"], stop_at_end=True, **settings)


def spark_batch(spark, number):
    batch = [tuple(record.values()) for record in records(100 * number + 100)[-100:]]
    return spark.createDataFrame(batch, "n long, x double, gaps double, label string").coalesce(1)
