"""Grouping categories by their mix of more than two classes, which no one order can line up.

This is k-means with the log-likelihood as its distance. It starts from the groups of the last refresh, so
that both the members and the order change little.

`members` has the group of each category. `shares` has shape (categories, classes), and `expected` is that
times each category's rows.
"""

from typing import Any

import numpy as np

from streambin.core.method import CategoryEvidence, Floats

TINY = 1e-300
ROUNDS = 3


def groups(found: CategoryEvidence, max_bins: int, least: float, cost: float) -> Any:
    """Return each category's group. A group must weigh `least`, and gain `cost` in log-likelihood."""
    rows = np.maximum(found.outcomes.sum(axis=1), 1e-12 * found.loads)
    shares, expected = found.shrunk, found.shrunk * rows[:, None]
    members = _settled(_seeded(found.before, shares, expected, max_bins + 8), shares, expected)
    members = _joined(members, found.loads, expected, max_bins, least, cost)
    members = _joined(_settled(members, shares, expected), found.loads, expected, max_bins, least, cost)
    return _in_order(members, found, expected)


def _pooled(members: Any, values: Floats) -> Floats:
    """Return the sums of `values`, of shape (categories, columns), for each group."""
    n, columns = members.max() + 1, values.shape[1]
    cells = members[:, None] * columns + np.arange(columns)
    sums: Any = np.bincount(cells.ravel(), values.ravel(), n * columns)
    return np.reshape(sums, (n, columns))


def _logs(counts: Floats) -> Any:
    return np.log(counts / counts.sum(axis=-1, keepdims=True) + TINY)


def _likelihoods(counts: Floats) -> Any:
    return (counts * _logs(counts)).sum(axis=-1)


def _compact(members: Any) -> Any:
    """Number the groups that have members from 0."""
    return (np.bincount(members) > 0).cumsum()[members] - 1


def _seeded(before: Any, shares: Floats, expected: Floats, most: int) -> Any:
    """Add groups to the old ones, each around the category that the others fit worst."""
    members = _compact(before - before.min())
    logs = np.log(shares + TINY)
    own = (expected * logs).sum(axis=1)  # the log-likelihood of each category in a group of its own
    fits = (expected * _logs(_pooled(members, expected))[members]).sum(axis=1)
    for group in range(members.max() + 1, min(most, len(members) + 1)):
        offered = expected @ logs[(own - fits).argmax()]
        members[offered > fits] = group
        fits = np.maximum(fits, offered)
    return _compact(members)


def _settled(members: Any, shares: Floats, expected: Floats) -> Any:
    """Move each category to the group that fits it best, a few times over."""
    for _ in range(ROUNDS):
        members = _compact((shares @ _logs(_pooled(members, expected)).T).argmax(axis=1))
    return members


def _joined(members: Any, loads: Floats, expected: Floats, most: int, least: float, cost: float) -> Any:
    """Join the most alike groups until each is worth its cost and heavy enough, and they are few enough."""
    counts, weights = _pooled(members, expected), np.bincount(members, loads)
    heirs, scores = np.arange(len(counts)), _likelihoods(counts)
    losses = np.array(
        [score + scores - _likelihoods(one + counts) for score, one in zip(scores, counts, strict=True)]
    )
    np.fill_diagonal(losses, np.inf)
    for left in range(len(counts), 1, -1):
        kept, gone = divmod(int(losses.argmin()), len(counts))
        if left <= most and losses[kept, gone] >= cost:
            if weights.min() >= least:
                break
            gone = int(weights.argmin())
            kept = int(losses[gone].argmin())
        counts[kept] += counts[gone]
        weights[kept] += weights[gone]
        scores[kept], weights[gone], heirs[heirs == gone] = _likelihoods(counts[kept]), np.inf, kept
        losses[kept] = np.where(
            np.isinf(losses[kept]), np.inf, scores[kept] + scores - _likelihoods(counts[kept] + counts)
        )
        losses[:, kept] = losses[kept]
        losses[gone] = losses[:, gone] = np.inf
    return _compact(heirs[members])


def _in_order(members: Any, found: CategoryEvidence, expected: Floats) -> Any:
    """Order the groups by the mean place that their members had, and then by their mean class."""
    known = np.where(found.before >= 0, found.loads, 0.0)
    weights, counts = np.bincount(members, known), _pooled(members, expected)
    places = np.divide(
        np.bincount(members, known * found.before),
        weights,
        out=np.full(len(weights), np.inf),
        where=weights > 0,
    )
    classes = (counts * np.arange(counts.shape[1])).sum(axis=1) / counts.sum(axis=1)
    return np.lexsort((classes, places.round(6))).argsort()[members]
