"""The classifiers beside river's adaptive random forest, test-then-train over every row of each stream.

Much of a figure in file order may come from the order of the labels, so each is also given for the shuffled
rows, and with late labels by each route. A row that gets no prediction counts as a miss.
"""

import collections
import math
import random
import time
from statistics import fmean
from typing import NamedTuple

from river import dummy, forest
from streams import arguments, chosen, print_table

import streambin

DELAY = 200  # as river counts it: the label of row 0 comes just before row 200
FIRST_ROWS = 300
TIMED_ROWS = 2000
FLOOR = 1e-6
FOREST = "river `ARFClassifier(seed=1)`"

MODELS = {
    "`Scorecard()`": streambin.Scorecard,
    "`Scorecard(pairs=0)`": lambda **more: streambin.Scorecard(pairs=0, **more),
    '`Scorecard(Discretizer("quantile"))`': lambda **more: streambin.Scorecard(
        streambin.Discretizer("quantile"), **more
    ),
    "`NaiveBayes()`": streambin.NaiveBayes,
    FOREST: lambda: forest.ARFClassifier(seed=1),
    "repeat the last label": dummy.NoChangeClassifier,
}


class Result(NamedTuple):
    accuracy: float
    log_loss: float
    microseconds: float


def run(model, rows, delay=1, notes=False):
    waiting, hits, loss, start = collections.deque(), 0, 0.0, time.process_time()
    for x, y in rows:
        chances = model.predict_proba_one(x)
        hits += bool(chances) and max(chances, key=chances.get) == y
        loss -= math.log(max(chances.get(y, 0.0), FLOOR))
        waiting.append((x, y, {"note": model.note_one(x)} if notes else {}))
        if len(waiting) == delay:
            x, y, more = waiting.popleft()
            model.learn_one(x, y, **more)
    return Result(100 * hits / len(rows), loss / len(rows), 1e6 * (time.process_time() - start) / len(rows))


def measure(make, rows, whole):
    """Return each figure of one model on one stream."""
    figures = {
        f"Accuracy on the first {FIRST_ROWS} rows": run(make(), rows[:FIRST_ROWS]).accuracy,
        f"µs a row, first {TIMED_ROWS:,}": run(make(), rows[:TIMED_ROWS]).microseconds,
    }
    if not whole:
        return figures
    shuffled, result = rows.copy(), run(make(), rows)
    random.Random(0).shuffle(shuffled)
    late = {"Late, no hint": run(make(), rows, DELAY).accuracy}
    if hasattr(make(), "note_one"):
        late[f"Late, `delay={DELAY}`"] = run(make(delay=DELAY), rows, DELAY).accuracy
        late["Late, with notes"] = run(make(), rows, DELAY, notes=True).accuracy
    first = {
        "File order": result.accuracy,
        "Log loss": result.log_loss,
        "Shuffled": run(make(), shuffled).accuracy,
    }
    return first | late | figures | {"µs a row, all": result.microseconds}


def shown(figure, value):
    return f"{value:.3f}" if figure == "Log loss" else f"{value:,.0f}" if "µs" in figure else f"{value:.1f}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--forest", action="store_true", help="run the forest on every row, which is slow")
    parser.add_argument("--brief", action="store_true", help="leave out the scorecard's variants")
    args, streams = chosen(parser)
    models = {
        name: make
        for name, make in MODELS.items()
        if not args.brief or make is streambin.Scorecard or "Scorecard" not in name
    }
    found = collections.defaultdict(lambda: collections.defaultdict(list))
    for X, y in streams.values():
        rows = list(zip(X.to_dict("records"), y.tolist(), strict=True))
        for name, make in models.items():
            for figure, value in measure(make, rows, args.forest or name != FOREST).items():
                found[figure][name].append(value)
    for figure, lines in found.items():
        print_table(
            [figure, *streams, "mean"],
            [[name, *(shown(figure, v) for v in [*line, fmean(line)])] for name, line in lines.items()],
        )
    means = []
    for figure, lines in found.items():
        mean = {name: fmean(line) for name, line in lines.items()}
        means.append([figure, *(shown(figure, mean[name]) if name in mean else "" for name in models)])
        if "µs" in figure and FOREST in mean:
            means.append(
                ["as a share of the forest's", *(f"{mean[name] / mean[FOREST]:.3f}" for name in models)]
            )
    print_table(["Mean", *models], means)


if __name__ == "__main__":
    main()
