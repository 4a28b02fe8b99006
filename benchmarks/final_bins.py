"""Held-out accuracy (%) of the final bins: against batch MDLP, merged from shards, and under a decision tree.

Each figure is the mean of five random splits that hold out 30% of the rows, so use shuffled streams. The
tree splits by entropy and has at least two rows in a leaf.
"""

import itertools
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier
from streams import METHODS, from_command_line, print_table, split

import streambin

SEEDS = range(5)
SHARDS = 8


def batch_mdlp(x, y):
    """Fayyad and Irani's cut points from every raw value, with no cap on their number."""
    table = pd.crosstab(x, y)
    values = table.index.to_numpy(float)

    def cuts(start, counts):
        if len(counts) < 2:
            return []
        whole, below = counts.sum(axis=0), counts.cumsum(axis=0)[:-1]
        left_over = sum(side.sum(axis=1) * entropy(side, base=2, axis=1) for side in (below, whole - below))
        j = left_over.argmin() + 1
        sides = whole, below[j - 1], whole - below[j - 1]
        lengths = [(side > 0).sum() * entropy(side, base=2) for side in sides]
        cost = np.log2((whole.sum() - 1) * (3.0 ** (whole > 0).sum() - 2)) - lengths[0] + sum(lengths[1:])
        if whole.sum() * entropy(whole, base=2) - left_over[j - 1] <= cost:
            return []
        cut = values[start + j - 1 : start + j + 1].mean()
        return [*cuts(start, counts[:j]), cut, *cuts(start + j, counts[j:])]

    return cuts(0, table.to_numpy())


def learned(X, y, method="camna", shards=1):
    merged = streambin.Discretizer(method)
    for start, stop in itertools.pairwise(np.linspace(0, len(X), shards + 1, dtype=int)):
        shard = merged.clone()
        shard.learn_many(X.iloc[start:stop], y.iloc[start:stop])
        merged.merge(shard)
    merged.refresh()
    return merged.cut_points


def ordinals(X, cut_points):
    return np.column_stack([np.searchsorted(cut_points[name], X[name]) for name in X])


def bayes_scores(X, y, test_X, test_y):
    scores = []
    for cuts in ({name: batch_mdlp(X[name], y) for name in X}, learned(X, y), learned(X, y, shards=SHARDS)):
        model = CategoricalNB(min_categories=[len(cuts[name]) + 1 for name in X]).fit(ordinals(X, cuts), y)
        scores.append(100 * model.score(ordinals(test_X, cuts), test_y))
    return scores


def tree_scores(method, X, y, test_X, test_y):
    if method != "raw values":
        cuts = learned(X, y, method)
        X, test_X = ordinals(X, cuts), ordinals(test_X, cuts)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0).fit(X, y)
    return tree.tree_.node_count, tree.get_n_leaves(), 100 * tree.score(test_X, test_y)


def main():
    splits = {
        name: [split(*stream, seed) for seed in SEEDS] for name, stream in from_command_line(__doc__).items()
    }
    print_table(
        ["Naive Bayes on", "batch MDLP", "`camna`, one pass", f"`camna`, {SHARDS} shards merged"],
        [
            [name, *(f"{score:.2f}" for score in np.mean([bayes_scores(*part) for part in parts], axis=0))]
            for name, parts in splits.items()
        ],
    )
    rows = []
    for method in ("raw values", *METHODS):
        results = [
            np.mean([tree_scores(method, *part) for part in parts], axis=0) for parts in splits.values()
        ]
        cells = [f"{nodes:.0f} / {rules:.0f} / {accuracy:.1f}" for nodes, rules, accuracy in results]
        rows.append([method, *cells, fmean(result[2] for result in results)])
    print_table(["Tree: nodes / rules / accuracy", *splits, "mean accuracy"], rows)


if __name__ == "__main__":
    main()
