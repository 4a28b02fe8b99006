"""What a scorecard makes of sorted labels, of a rare event whose labels come in batches, and of real change.

Each FILE is a CSV file with the event as 1 in a column `label`. The other two tables are of made-up streams.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from streams import print_table

import streambin

FOLDS, SEEDS = 5, 3
BATCHES = {"Shuffled": None, "Class 0 first": (1, 1), "Class 1 first": (1, -1), "Ten sorted batches": (10, 1)}


def sigmoid(odds):
    return 1 / (1 + np.exp(-odds))


def chances(card, X):
    return card.predict_proba_many(X)[1].to_numpy()


def in_batches(y, size, sign=1):
    """Return the order in which each batch is sorted by its labels."""
    return np.lexsort((sign * y, np.arange(len(y)) // size))


def held_out(X, y, batches):
    """Return each row's probability from a card that learned the other folds, in that order."""
    found = np.empty(len(y))
    for fold in range(FOLDS):
        test = np.arange(len(y)) % FOLDS == fold
        order = np.random.default_rng(fold).permutation(np.flatnonzero(~test))
        if batches:
            order = order[in_batches(y[order], -(-len(order) // batches[0]), batches[1])]
        card = streambin.Scorecard()
        card.learn_many(X.iloc[order], y[order])
        found[test] = chances(card, X[test])
    return f"{roc_auc_score(y, found):.3f}; {found.mean() / y.mean():.2f}"


def payments(n, seed):
    """Return payments and their labels. About one in 200 is a fraud, and one merchant in 50 is risky."""
    rng, merchants = np.random.default_rng(seed), 3000
    sizes = np.arange(1, merchants + 1) ** -0.8
    merchant = rng.choice(merchants, n, p=sizes / sizes.sum())
    X = pd.DataFrame({"amount": rng.lognormal(3.5, 1, n), "days": rng.integers(2000, size=n)})
    odds = -6.3 + 3.5 * (merchant % 50 == 30) + 2 * (X["amount"] > 200) + 2.5 * (X["days"] < 60)
    return X.assign(merchant=[f"m{m}" for m in merchant]), (rng.random(n) < sigmoid(odds.to_numpy())) * 1


def rare_event(is_sorted, n=100_000, batch=1250):
    """Each batch is predicted, and then learned. The second half of the stream is scored."""
    figures = []
    for seed in range(SEEDS):
        (X, y), card, found, means = payments(n, seed), streambin.Scorecard(), [], []
        order = in_batches(y, batch) if is_sorted else np.arange(n)
        for start in range(0, n, batch):
            if start >= n // 2:
                found.extend(chances(card, X[start : start + batch]))
                means.append(chances(card, X[:1000]).mean())
            card.learn_many(X.iloc[order[start : start + batch]], y[order[start : start + batch]])
        scored = y[n // 2 :]
        figures.append(
            [roc_auc_score(scored, found), np.mean(found) / scored.mean(), max(means) / min(means)]
        )
    return [f"{figure:.3f}" for figure in np.mean(figures, axis=0)]


CHANGES = {
    "The rate rises from 7% to 28%": lambda x, later: x[0] + 0.5 * x[1] - 3 + 1.8 * later,
    "The rate falls from 28% to 7%": lambda x, later: x[0] + 0.5 * x[1] - 1.2 - 1.8 * later,
    "The rate rises from 0.5% to 2%": lambda x, later: x[0] + 0.5 * x[1] - 5.9 + 1.4 * later,
    "A feature's effect is reversed": lambda x, later: np.where(later, -2, 2) * x[0] + 0.5 * x[1] - 1,
    "Another feature takes over": lambda x, later: 2 * np.where(later, x[2], x[0]) + 0.5 * x[1] - 1,
}
CHANGED_AT, SPANS = 20_000, [(-5000, 0), (0, 1000), (1000, 3000), (3000, 10_000)]


def excess_loss(odds, seed, delay):
    """Return the log loss above that of the true probabilities, in thousandths, in each span of the rows."""
    rng, n = np.random.default_rng(seed), CHANGED_AT + SPANS[-1][1]
    values = rng.normal(size=(4, n))
    truth, card, found = (
        sigmoid(odds(values, np.arange(n) >= CHANGED_AT)),
        streambin.Scorecard(delay=delay),
        [],
    )
    for row, label in zip(values.T.tolist(), (rng.random(n) < truth).tolist(), strict=True):
        x = dict(enumerate(row))
        found.append(card.predict_proba_one(x).get(True, 0.0))
        card.learn_one(x, label)
    found = np.clip(found, 1e-6, 1 - 1e-6)
    excess = truth * np.log(truth / found) + (1 - truth) * np.log((1 - truth) / (1 - found))
    return [1000 * excess[CHANGED_AT + start : CHANGED_AT + stop].mean() for start, stop in SPANS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path)
    lines = []
    for path in parser.parse_args().files:
        X = pd.read_csv(path)
        y = X.pop("label").to_numpy()
        lines.append([path.name.split(".")[0], *(held_out(X, y, batches) for batches in BATCHES.values())])
    print_table(["AUC; mean prediction over the rate", *BATCHES], lines)
    print_table(
        ["A batch of labels", "AUC", "Mean prediction over the rate", "Highest snapshot over the lowest"],
        [["In the order of the payments", *rare_event(False)], ["With the frauds last", *rare_event(True)]],
    )
    lines = []
    for name, odds in CHANGES.items():
        losses = [
            np.mean([excess_loss(odds, seed, delay) for seed in range(SEEDS)], 0) for delay in (None, 0)
        ]
        lines.append([name, *(f"{steady:.0f} ({quick:.0f})" for steady, quick in zip(*losses, strict=True))])
    print_table(["Change", "Before", *(f"Rows {start:,} to {stop:,}" for start, stop in SPANS[1:])], lines)


if __name__ == "__main__":
    main()
