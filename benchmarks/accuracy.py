"""Test-then-train accuracy (%) over every row of each stream, with default settings."""

from statistics import fmean

from river import dummy, linear_model, naive_bayes, preprocessing
from streams import METHODS, from_command_line, print_table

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
    for method in METHODS:
        model = streambin.NaiveBayes(streambin.Discretizer(method))
        yield f"`NaiveBayes`, `{method}`", model, model.discretizer
    model = streambin.NaiveBayes(streambin.Discretizer(halflife="auto"))
    yield '`NaiveBayes`, `halflife="auto"`', model, model.discretizer
    yield "river `GaussianNB`", naive_bayes.GaussianNB(), None
    yield "repeat the last label", dummy.NoChangeClassifier(), None


def linear_contenders():
    logistic, scaler = linear_model.LogisticRegression, preprocessing.StandardScaler
    yield "`StandardScaler() \\| LogisticRegression()`", scaler() | logistic()
    yield "the same after `Discretizer()`", streambin.Discretizer() | scaler() | logistic()
    yield "`LogisticRegression()`", logistic()
    yield "`Discretizer() \\| LogisticRegression()`", streambin.Discretizer() | logistic()


def print_linear(streams):
    """Show what ids are worth to a model that reads them as numbers, on the streams with two classes."""
    binary = {name: (X, y) for name, (X, y) in streams.items() if y.nunique() == 2}
    scores = {}
    for X, y in binary.values():
        rows, labels = X.to_dict("records"), (y == y.max()).tolist()
        for name, model in linear_contenders():
            scores.setdefault(name, []).append(score(model, rows, labels))
        scores.setdefault("the majority class", []).append(100 * y.value_counts(normalize=True).max())
    print_table(
        ["", *binary, "mean"], [[name, *row, f"**{fmean(row):.2f}**"] for name, row in scores.items()]
    )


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
    print_linear(streams)


if __name__ == "__main__":
    main()
