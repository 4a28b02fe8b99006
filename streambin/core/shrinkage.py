"""Empirical Bayes for categories: each one's outcomes are drawn towards those of all, the thinner the more.

Let `rho` be the share of a row's variance that its category explains. A category of `n` rows then lies at a
squared, standardised distance of about `rho + (1 - rho) / n` from the whole. The distances give `rho`, and
the best guess keeps the part `n * rho / (n * rho + 1 - rho)` of a category's own deviation. That is a prior
of `(1 - rho) / rho` rows: infinite for pure noise, and next to nothing where the category decides all.
"""

import math

import numpy as np

from streambin.core.method import Floats

MOST_EXPLAINED, MOST_ROWS = 0.999, 1e15
ROUNDS = 4
CHANCE = 4.0  # noise puts any of a feature's categories beyond the prior once in exp(CHANCE) looks


def class_shares(counts: Floats) -> Floats:
    """Return the shrunk shares of the classes. Both have shape (categories, classes), and count in rows."""
    rows, whole = counts.sum(axis=1), counts.sum(axis=0)
    if not whole.any():
        return np.full(counts.shape, 1 / max(counts.shape[1], 1))
    prior, freedom = whole / whole.sum(), int(np.count_nonzero(whole)) - 1
    if not freedom:
        return np.tile(prior, (len(counts), 1))
    gaps = counts / np.where(rows > 0, rows, 1.0)[:, None] - prior
    divisor = np.maximum(prior, 1e-150)
    distances = (gaps * gaps / divisor).sum(axis=1) / freedom
    deviances = 2 * (counts * np.log(np.maximum((gaps + prior) / divisor, 1e-300))).sum(axis=1)
    shares: Floats = prior + gaps * _kept(rows, distances, deviances, freedom)[:, None]
    return shares


def targets_differ(variance: float, squares: float, weight: float) -> bool:
    """Tell whether a variance is more than the rounding error of the sum of `squares` that it came from."""
    return variance > 1e-13 * squares / weight


def mean_targets(sums: Floats) -> Floats:
    """Return shrunk means, given each category's rows and its sums of the target and of the square."""
    rows, (weight, total, squares) = sums[:, 0], sums.sum(axis=0).tolist()
    if not weight:
        return np.zeros(len(sums))
    mean = total / weight
    variance = squares / weight - mean * mean
    if not targets_differ(variance, squares, weight):
        return np.full(len(sums), mean)
    divisor = np.where(rows > 0, rows, 1.0)
    gaps = sums[:, 1] / divisor - mean
    # By its own spread too, so that one wild target does not make a category stand out.
    spreads = np.maximum(sums[:, 2] / divisor - mean * (2 * gaps + mean), variance)
    means: Floats = mean + gaps * _kept(rows, gaps * gaps / variance, rows * (gaps * gaps / spreads), 1)
    return means


def _kept(rows: Floats, distances: Floats, deviances: Floats, freedom: int) -> Floats:
    """Return the part of each category's deviation to believe."""
    rows = np.minimum(rows, MOST_ROWS)
    # One prior cannot fit a lone outlier among many alike, so what is far beyond chance is believed anyway.
    # The bound is roughly the tail of a chi-square.
    surprise = math.log(len(rows)) + CHANCE
    by_chance = freedom + math.sqrt(2 * (freedom - 1) * surprise) + 2 * surprise
    rho = _explained(rows, distances, deviances / by_chance)
    kept: Floats = np.maximum(
        rows * rho / (rows * rho + 1 - rho), 1 - by_chance / np.maximum(deviances, by_chance)
    )
    return kept


def _explained(rows: Floats, distances: Floats, surprises: Floats) -> float:
    """Estimate `rho` by moments, weighing each category by the precision of its distance.

    `surprises` are deviances over the most that chance gives. An outlier even under the prior is left out.
    """
    others = 1 - rows / rows.sum()  # a category pulls the whole towards itself
    telling = (rows > 1) & (others > 1e-9)
    if not telling.any():
        return 0.0
    noise = 1 / rows[telling]
    excess, signal = np.minimum(distances[telling], 1e100) / others[telling] - noise, 1 - noise
    rho, weights = 0.0, rows[telling]
    for _ in range(ROUNDS):
        rho = min(max(float((weights * excess).sum() / (weights * signal).sum()), 0.0), MOST_EXPLAINED)
        spreads = rho * signal + noise
        weights = np.where(surprises[telling] <= spreads / noise, 1 / (spreads * spreads), 0.0)
        if not weights.any():
            break
    return rho
