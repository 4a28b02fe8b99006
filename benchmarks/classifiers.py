"""The classifiers beside river's adaptive random forest, test-then-train over every row of each stream.

Much of a figure in file order may come from the order of the labels, so each is also given for the shuffled
rows, and with late labels. A row that gets no prediction counts as a miss. A card's true `delay` is 0, or
200 for the late labels.
"""

import collections
import gc
import math
import random
import time
from statistics import fmean

from river import dummy, forest
from streams import arguments, chosen, print_table

import streambin

DELAY = 200  # as river counts it: the label of row 0 comes just before row 200
FIRST_ROWS = 300
TIMED_ROWS, TURN = 5000, 1000
FLOOR = 1e-6
TOLD = "`Scorecard(delay=...)`"
FOREST = "river `ARFClassifier(seed=1)`"

MODELS = {
    "`Scorecard()`": streambin.Scorecard,
    TOLD: lambda delay=0: streambin.Scorecard(delay=delay),
    "`NaiveBayes()`": streambin.NaiveBayes,
    FOREST: lambda: forest.ARFClassifier(seed=1),
    "repeat the last label": dummy.NoChangeClassifier,
}
VARIANTS = {
    "`Scorecard(pairs=0)`": lambda: streambin.Scorecard(pairs=0),
    "`Scorecard`, `quantile`": lambda: streambin.Scorecard(streambin.Discretizer("quantile")),
}


class Bins:
    """Only learns the bins, which is the least that a classifier on them can cost."""

    def __init__(self):
        self.learn_one, self.predict_proba_one = streambin.Discretizer().learn_one, len


def run(model, rows, delay=1):
    """Return the accuracy and the log loss."""
    waiting, hits, loss = collections.deque(), 0, 0.0
    for x, y in rows:
        chances = model.predict_proba_one(x)
        hits += bool(chances) and max(chances, key=chances.get) == y
        loss -= math.log(max(chances.get(y, 0.0), FLOOR))
        waiting.append((x, y))
        if len(waiting) == delay:
            model.learn_one(*waiting.popleft())
    return 100 * hits / len(rows), loss / len(rows)


def measure(make, rows, whole):
    """Return each figure of one model on one stream."""
    found = {}
    if whole:
        shuffled = rows.copy()
        random.Random(0).shuffle(shuffled)
        found["File order"], found["Log loss"] = run(make(), rows)
        found["Shuffled"] = run(make(), shuffled)[0]
        found[f"Labels {DELAY} rows late"] = run(
            make(DELAY) if make is MODELS[TOLD] else make(), rows, DELAY
        )[0]
    return found | {f"First {FIRST_ROWS} rows": run(make(), rows[:FIRST_ROWS])[0]}


def seconds(makers, rows):
    """Time predicting and learning. The models take turns, so that a busy machine slows them alike."""
    models, spent = {name: make() for name, make in makers.items()}, collections.Counter()
    for first in range(0, len(rows), TURN):
        for name, model in models.items():
            block, start = rows[first : first + TURN], time.process_time()
            for x, y in block:
                model.predict_proba_one(x)
                model.learn_one(x, y)
            spent[name] += time.process_time() - start
    return spent


def print_figures(models, streams, whole):
    found = collections.defaultdict(lambda: collections.defaultdict(list))
    for rows in streams.values():
        for name, make in models.items():
            for figure, value in measure(make, rows, whole or name != FOREST).items():
                found[figure][name].append(value)
    means = []
    for figure, lines in found.items():
        digits = 3 if figure == "Log loss" else 1
        cells = {name: [f"{v:.{digits}f}" for v in [*line, fmean(line)]] for name, line in lines.items()}
        print_table([figure, *streams, "mean"], [[name, *line] for name, line in cells.items()])
        means.append([figure, *(cells[name][-1] if name in cells else "" for name in models)])
    print_table(["Mean", *models], means)


def print_times(models, streams, whole):
    makers, most = models | {"`Discretizer()`, learning only": Bins}, None if whole else TIMED_ROWS
    spent = [(seconds(makers, rows[:most]), len(rows[:most])) for rows in streams.values()]
    each = {name: [1e6 * times[name] / n for times, n in spent] for name in makers}
    total = sum((times for times, _ in spent), collections.Counter())
    shares = {name: (fmean(each[name]) / fmean(each[FOREST]), total[name] / total[FOREST]) for name in makers}
    title = "µs a row" if whole else f"µs a row, first {most:,}"
    print_table(
        [title, *streams, "mean", "over the forest's mean", "over the forest's total"],
        [[name, *line, fmean(line), *(f"{x:.3f}" for x in shares[name])] for name, line in each.items()],
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--forest", action="store_true", help="run the forest on every row, which is slow")
    parser.add_argument("--variants", action="store_true", help="add scorecards with other arguments")
    parser.add_argument("--times", action="store_true", help="give only the times")
    args, frames = chosen(parser)
    models = MODELS | (VARIANTS if args.variants else {})
    streams = {
        name: list(zip(X.to_dict("records"), y.tolist(), strict=True)) for name, (X, y) in frames.items()
    }
    gc.freeze()  # or the collector's walks over all these rows would be timed
    if not args.times:
        print_figures(models, streams, args.forest)
    print_times(models, streams, args.forest)


if __name__ == "__main__":
    main()
