"""Test-then-train accuracy (%) over every row of each stream, with default settings."""

from statistics import fmean

from river import dummy, naive_bayes
from streams import from_command_line, print_table

import streambin


def score(model, rows, labels):
    hits = 0
    for x, y in zip(rows, labels, strict=True):
        hits += model.predict_one(x) == y
        model.learn_one(x, y)
    return 100 * hits / len(labels)


def contenders():
    """Yield each one's name, model and discretizer."""
    step = streambin.Discretizer()
    yield "`Discretizer() \\| CategoricalNB()`", step | naive_bayes.CategoricalNB(), step
    for method in streambin.methods.BY_NAME:
        model = streambin.NaiveBayes(streambin.Discretizer(method))
        yield f"`NaiveBayes`, `{method}`", model, model.discretizer
    model = streambin.NaiveBayes(streambin.Discretizer(halflife="auto"))
    yield '`NaiveBayes`, `halflife="auto"`', model, model.discretizer
    yield "river `GaussianNB`", naive_bayes.GaussianNB(), None
    yield "repeat the last label", dummy.NoChangeClassifier(), None


def main():
    streams = from_command_line(__doc__)
    scores, bins = {}, {}
    for X, y in streams.values():
        rows, labels = X.to_dict("records"), y.tolist()
        for name, model, discretizer in contenders():
            scores.setdefault(name, []).append(score(model, rows, labels))
            if discretizer:
                bins.setdefault(name, []).append(1 + fmean(map(len, discretizer.cut_points.values())))
    print_table(
        ["", *streams, "mean", "bins a feature"],
        [
            [name, *row, f"**{fmean(row):.2f}**", fmean(bins[name]) if name in bins else ""]
            for name, row in scores.items()
        ],
    )


if __name__ == "__main__":
    main()
