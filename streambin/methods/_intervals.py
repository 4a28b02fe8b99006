"""Joining and splitting runs of centroids by their class counts: the loops of the supervised methods."""

import math

import numpy as np

from streambin.core.arrays import View, filled
from streambin.core.method import Centroids

# Scores this close are equal but for rounding, and the lower cut wins.
TIE = 1.0 - 1e-12
INF = float("inf")
# G is a difference of entropies, which keeps enough digits while it is above this share of the weight.
CLEAR = 1e-5
# The bound on what a cut gains has a margin for rounding, and decides nothing when its terms are tiny.
SURELY, TINY = 1.0 - 1e-6, 1e-30


def _series(p: float) -> list[float]:
    """Return eight terms of the Taylor series of two classes' entropy, in steps of 1/512 from `p`."""
    q = 1 - p
    later = [(math.pow(-1 / p, k - 1) - math.pow(1 / q, k - 1)) / (k * (k - 1)) for k in range(2, 8)]
    terms = [-p * math.log(p) - q * math.log(q), math.log(q / p), *later]
    return [term / math.pow(512, k) for k, term in enumerate(terms)]


SERIES: View = np.array([term for node in range(257) for term in _series(max(node, 1) / 512)]).data


def entropy_of_two(a: float, b: float) -> float:
    """Return the entropy of two counts, times their sum. The series is as exact as logs, and much quicker."""
    total, less = a + b, min(a, b)
    if not less > 0:
        return 0.0
    steps = less * 512 / total
    if not 16 <= steps <= 256:
        return less * math.log(total / less) + max(a, b) * math.log(total / max(a, b))
    node = int(steps + 0.5)
    d, k = steps - node, 8 * node
    square = d * d
    low = SERIES[k] + SERIES[k + 1] * d + (SERIES[k + 2] + SERIES[k + 3] * d) * square
    high = SERIES[k + 4] + SERIES[k + 5] * d + (SERIES[k + 6] + SERIES[k + 7] * d) * square
    entropy: float = total * (low + high * (square * square))
    return entropy


def _gains_less(a: float, b: float, c: float, d: float, gain: float) -> bool:
    """Tell whether a cut surely removes less entropy than `gain`, with no logarithm and no division.

    Of the whole weight, `a` and `b` are the two classes' shares below the cut, and `c` and `d` above it. The
    cut removes each side's divergence from the whole. For a class share that goes from p to q, that is the
    integral of (q - u) / v(u), where v(u) = u (1 - u). As 1 / v is convex, it is at most
    (q - p)² (2 / v(p) + 1 / v(q)) / 6. This is the sum of that over both sides, with the divisors cleared.
    """
    first, second, gap = a + c, b + d, a * d - b * c
    margins, firsts, seconds = first * second * ((a + b) * (c + d)), a * c, b * d
    cells = firsts * seconds
    return (
        gap * gap * (2 * cells + margins * (first * seconds + second * firsts)) + TINY
        < 6 * gain * margins * cells
    )


def critical(z: float, freedom: float) -> float:
    """Return the chi-square that is as rare as the normal deviate `z` (Wilson-Hilferty)."""
    return freedom * math.pow(1 - 2 / (9 * freedom) + z * math.sqrt(2 / (9 * freedom)), 3)


def midpoint(a: float, b: float) -> float:
    """Return a cut that puts `a` below and `b` above, even if they are neighbouring or huge floats."""
    cut = a / 2 + b / 2
    return cut if a <= cut < b else a


class MinTree:
    """Scores by place, of which the least can be found, and any one changed, in logarithmic time.

    Node `k` holds the least of the four from `4 * k` on, and the scores themselves start at `leaves`. Unlike
    a heap it needs no branch that depends on a score, and among equal scores it finds the first.
    """

    def __init__(self, size: int) -> None:
        self.leaves = 1
        while self.leaves < size:
            self.leaves *= 4
        self.nodes = filled((2 * self.leaves,), INF)

    def build(self, size: int) -> None:
        """Start from the first `size` leaves as they are. The others are infinite."""
        for k in range(self.leaves + size, 2 * self.leaves):
            self.nodes[k] = INF
        level = self.leaves >> 2
        while level:
            for k in range(level, 2 * level):
                self.nodes[k] = min(self.nodes[4 * k], self._least_beside(4 * k))
            level >>= 2

    def _least_beside(self, k: int) -> float:
        least: float = min(self.nodes[k ^ 1], self.nodes[k ^ 2], self.nodes[k ^ 3])
        return least

    def set(self, place: int, score: float) -> None:
        k = self.leaves + place
        self.nodes[k] = score
        while k > 1:
            score = min(score, self._least_beside(k))
            k >>= 2
            self.nodes[k] = score

    def first_least(self) -> int:
        k, bound = 1, self.nodes[1] * (2 - TIE)
        while k < self.leaves:
            k *= 4
            # Counting the children to skip is quicker than branches, which could not be predicted.
            one, two, three = self.nodes[k] > bound, self.nodes[k + 1] > bound, self.nodes[k + 2] > bound
            k += one + (one & two) + (one & two & three)
        return k - self.leaves


class Intervals:
    """One feature's labelled centroids, to be joined or split into intervals by their class counts.

    An interval is a run of centroids, known by the index of its first. `join` starts from one for each
    centroid, and keeps joining the two neighbours that differ least. Such greedy joins take time by n log n,
    where the best bins would take n squared or more, but they leave a cut only near its best place.
    `best_split` finds that place within one run. The steps of `join` are `begin`, then `join_closest` and
    `rescore` for as long as it `must_join`, and `finish`.

    There is room for `capacity` centroids and `classes` classes, and it can be filled again and again, so
    that a refresh makes no arrays. Tables of class counts are flat, with `n_classes` cells a row.

    | Array | Shape | Holds |
    |---|---|---|
    | `means` | (centroids,) | The centroids' values, rising |
    | `held` | (centroids * classes,) | Their class counts |
    | `sums` | (centroids * classes,) | The class counts of the interval that starts at each |
    | `own`, `pooled` | (centroids,) | That interval's entropy, alone and joined with the next |
    | `before`, `after` | (centroids,) | The starts of its neighbours |
    | `critical` | (2 * classes,) | The significant statistics, which the caller of `join` fills in |
    | `edges` | (intervals + 1,) | The result: where each interval starts, and where the last stops |

    `sums`, `own`, `pooled`, `before` and `after` mean that during `join`. Other methods use them as room.
    """

    def __init__(self, capacity: int, classes: int) -> None:
        self.size, self.n_classes, self.weight = 0, classes, 0.0
        self.left = 0  # the number of intervals
        self.pearson = self.quick = False  # whether scores are by Pearson's test, or by `entropy_of_two`
        rows = capacity + 1
        self.held, self.sums = filled((rows * classes,), 0.0), filled((rows * classes,), 0.0)
        self.means, self.critical = filled((rows,), 0.0), filled((2 * classes,), 0.0)
        self.own, self.pooled = filled((rows,), 0.0), filled((rows,), 0.0)
        self.before, self.after, self.edges = filled((rows,), 0), filled((rows,), 0), filled((rows + 1,), 0)
        self.scores = MinTree(capacity)

    def keep(self, n: int, width: int) -> None:
        """Take the first `n` of `means`, and of the rows of `held`, as the centroids; but not empty rows."""
        size, weight = 0, 0.0
        for j in range(n):
            total = 0.0
            for c in range(width):
                total += self.held[j * width + c]
            if size < j:
                self.means[size] = self.means[j]
                for c in range(width):
                    self.held[size * width + c] = self.held[j * width + c]
            if total > 0:
                size, weight = size + 1, weight + total
        self.size, self.n_classes, self.weight = size, width, weight

    def cut_before(self, j: int) -> float:
        return midpoint(self.means[j - 1], self.means[j])

    def _entropy(self, j: int) -> float:
        """Return the class entropy of a row of `sums` in nats, times its weight."""
        first = j * self.n_classes
        total = entropy = 0.0
        for c in range(first, first + self.n_classes):
            total += self.sums[c]
        for c in range(first, first + self.n_classes):
            if 0 < self.sums[c] < total:
                entropy += self.sums[c] * math.log(total / self.sums[c])
        return entropy

    def _sweep(self, first: int, last: int, step: int, out: View) -> None:
        """Put at each place of `out` from `first` to `last` the entropy of the centroids up to there."""
        width, j = self.n_classes, first
        if width == 2:
            a = b = 0.0
            while j != last + step:
                a, b = a + self.held[2 * j], b + self.held[2 * j + 1]
                out[j] = entropy_of_two(a, b)
                j += step
            return
        for c in range(width):
            self.sums[c] = 0.0
        while j != last + step:
            for c in range(width):
                self.sums[c] += self.held[j * width + c]
            out[j] = self._entropy(0)
            j += step

    def best_split(self, start: int, stop: int) -> tuple[int, float]:
        """Return where to split an interval of two centroids or more, and the entropy that this removes."""
        # Running sums from both ends, because subtracting would lose a light side beside a heavy one.
        self._sweep(start, stop - 1, 1, self.own)
        self._sweep(stop - 1, start + 1, -1, self.pooled)
        best, least = start + 1, self.own[start] + self.pooled[start + 1]
        for j in range(start + 2, stop):
            entropy = self.own[j - 1] + self.pooled[j]
            if entropy < least * TIE:
                best, least = j, entropy
        return best, self.own[stop - 1] - least

    def moved_cut(self, start: int, cut: int, stop: int) -> int:
        """Return the place that `best_split` finds, given a `cut` that is likely to be near it.

        With two classes, most places can be seen to be worse than that one without their entropies.
        """
        if self.n_classes != 2:
            return self.best_split(start, stop)[0]
        below0 = below1 = above0 = above1 = 0.0
        # For each place, `sums` gets the two counts below it, and `own` and `pooled` those above it.
        for k in range(stop - start):
            j, i = start + k, stop - 1 - k
            self.sums[2 * j], self.sums[2 * j + 1] = below0, below1
            below0, below1 = below0 + self.held[2 * j], below1 + self.held[2 * j + 1]
            above0, above1 = above0 + self.held[2 * i], above1 + self.held[2 * i + 1]
            self.own[i], self.pooled[i] = above0, above1
        whole, scale = entropy_of_two(below0, below1), 1 / (below0 + below1)
        to_beat = (whole * SURELY - self._entropy_apart(cut)) * scale
        n = 0
        # The places that may beat it are listed in `before` by arithmetic: a branch could not be predicted.
        for j in range(start + 1, stop):
            self.before[n] = j
            a, b = self.sums[2 * j] * scale, self.sums[2 * j + 1] * scale
            n += not _gains_less(a, b, self.own[j] * scale, self.pooled[j] * scale, to_beat)
        best, least = cut, INF
        for k in range(n):
            entropy = self._entropy_apart(self.before[k])
            if entropy < least * TIE:
                best, least = self.before[k], entropy
        return best

    def _entropy_apart(self, j: int) -> float:
        """Return the entropy that is left by a cut at `j`, from the counts that `moved_cut` has added up."""
        below = entropy_of_two(self.sums[2 * j], self.sums[2 * j + 1])
        return below + entropy_of_two(self.own[j], self.pooled[j])

    def join(self, max_bins: int, pearson: bool) -> int:
        """Join the least different neighbours until all differ significantly and `max_bins` holds.

        `critical` has two values for each degree of freedom from one up: for neighbours whose majority
        classes agree, and for those where they differ. Returns the number of intervals, and puts where each
        starts, and where the last stops, in `edges`.
        """
        self.begin(pearson)
        return self.finish(max_bins)

    def join_beside(self, other: "Intervals", max_bins: int) -> None:
        """Do `join` by the likelihood ratio for two features. Each has its number of intervals in `left`.

        A join must wait for the scores of the one before, so the processor is half idle. Taking turns with
        another feature fills that time.
        """
        self.begin(False)
        other.begin(False)
        while self.must_join(max_bins) and other.must_join(max_bins):
            ours, theirs = self.join_closest(), other.join_closest()
            self.rescore(ours)
            other.rescore(theirs)
        self.finish(max_bins)
        other.finish(max_bins)

    def begin(self, pearson: bool) -> None:
        """Make an interval of each centroid."""
        n = self.left = self.size
        self.pearson, self.quick = pearson, self.n_classes == 2 and not pearson
        for c in range(n * self.n_classes):
            self.sums[c] = self.held[c]
        for i in range(n):
            self.before[i], self.after[i] = i - 1, i + 1
            self.own[i] = entropy_of_two(self.sums[2 * i], self.sums[2 * i + 1]) if self.quick else 0.0
        for i in range(n - 1):
            self.scores.nodes[self.scores.leaves + i] = self._score(i, i + 1)
        self.scores.build(max(n - 1, 0))

    def must_join(self, max_bins: int) -> bool:
        return self.left > 1 and (self.scores.nodes[1] <= 1 or self.left > max_bins)

    def join_closest(self) -> int:
        """Join the two neighbours that differ least, and return the interval that they make."""
        a, width = self.scores.first_least(), self.n_classes
        b = self.after[a]
        if self.quick:
            self.sums[2 * a] += self.sums[2 * b]
            self.sums[2 * a + 1] += self.sums[2 * b + 1]
            self.own[a] = self.pooled[a]
        else:
            for c in range(width):
                self.sums[a * width + c] += self.sums[b * width + c]
        later = self.after[b]
        self.after[a], self.before[later] = later, a
        self.left -= 1
        self.scores.set(b, INF)
        return a

    def rescore(self, a: int) -> None:
        """Compare a new interval with its neighbours."""
        earlier, later = self.before[a], self.after[a]
        above = self._score(a, later) if later < self.size else INF
        below = self._score(earlier, a) if a else INF
        self.scores.set(a, above)
        if a:
            self.scores.set(earlier, below)

    def finish(self, max_bins: int) -> int:
        """Make the joins that remain, and fill in `edges`."""
        while self.must_join(max_bins):
            self.rescore(self.join_closest())
        self.edges[0] = 0
        for i in range(self.left):
            self.edges[i + 1] = self.after[self.edges[i]]
        return self.left

    def stands_out(self, n: int, at_an_end: float, inside: float) -> bool:
        """Tell whether some run of the `n` intervals in `edges` differs from the rest of them together.

        Its G must be as rare as the normal deviate `at_an_end` if one cut sets it off, or `inside` if two do.
        """
        width = rest = self.n_classes  # the run is the first row of `sums`, and the rest starts the second
        for first in range(n - 1):
            # A run that reaches the top is the rest of one that starts at the bottom.
            for last in range(first, n - 1):
                start, stop = self.edges[first], self.edges[last + 1]
                for c in range(width):
                    self.sums[c] = self._added(0.0, c, start, stop)
                    self.sums[rest + c] = self._added(self._added(0.0, c, 0, start), c, stop, self.size)
                statistic, present = self._statistic(0, rest, False)
                if present > 1 and statistic > critical(inside if first else at_an_end, present - 1):
                    return True
        return False

    def _added(self, count: float, c: int, start: int, stop: int) -> float:
        """Return `count` plus what a run of centroids holds of the class `c`."""
        for j in range(start, stop):
            count += self.held[j * self.n_classes + c]
        return count

    def divide(self, n: int, max_bins: int, parts: float) -> int:
        """Also cut the `n` intervals where `parts` of equal weight meet, but not near a cut that they have.

        Returns their new number. Those places hardly move, whatever becomes of the other cuts.
        """
        if parts < 2:
            return n
        below, step = self.own, self.weight / parts
        below[0] = 0.0
        for j in range(self.size):
            below[j + 1] = below[j]
            for c in range(self.n_classes):
                below[j + 1] += self.held[j * self.n_classes + c]
        for i in range(n + 1):
            self.after[i] = self.edges[i]
        found = 1
        for i in range(n):
            stop = self.after[i + 1]
            for j in range(self.after[i] + 1, stop):
                # A quantile belongs to the nearest edge of a centroid.
                part_before = math.floor((below[j - 1] + below[j]) / step / 2)
                meet = math.floor((below[j] + below[j + 1]) / step / 2) > part_before
                clear = min(below[j] - below[self.edges[found - 1]], below[stop] - below[j]) >= step / 2
                if meet and clear and found + n - i <= max_bins:
                    self.edges[found] = j
                    found += 1
            self.edges[found] = stop
            found += 1
        return found - 1

    def _score(self, a: int, b: int) -> float:
        """Return `_difference`, if possible from the entropies of two classes."""
        if self.quick:
            a0, a1, b0, b1 = self.sums[2 * a], self.sums[2 * a + 1], self.sums[2 * b], self.sums[2 * b + 1]
            self.pooled[a] = entropy_of_two(a0 + b0, a1 + b1)
            gain = self.pooled[a] - (self.own[a] + self.own[b])
            if gain > CLEAR * ((a0 + b0) + (a1 + b1)):
                # The second critical value is for neighbours whose majority classes differ.
                score: float = gain * (2 / self.critical[(a1 > a0) != (b1 > b0)])
                return score
        return self._difference(a * self.n_classes, b * self.n_classes, self.pearson)

    def _difference(self, a: int, b: int, pearson: bool) -> float:
        """Return Pearson's chi-square or the likelihood-ratio G of two rows, over its critical value."""
        statistic, present = self._statistic(a, b, pearson)
        if not statistic > 0 or present < 2:
            return 0.0
        top_a = top_b = 0
        for c in range(self.n_classes):
            if self.sums[a + c] > self.sums[a + top_a]:
                top_a = c
            if self.sums[b + c] > self.sums[b + top_b]:
                top_b = c
        agreeing = 2 * (present - 2)
        limit: float = self.critical[agreeing if top_a == top_b else agreeing + 1]
        return min(statistic / max(limit, 1e-100), 1e300)  # `join` reads infinity as no neighbour

    def _statistic(self, a: int, b: int, pearson: bool) -> tuple[float, int]:
        """Return the chi-square or G of the rows of `sums` at these cells, and how many classes they hold."""
        total_a = total_b = statistic = 0.0
        present = 0
        for c in range(self.n_classes):
            total_a += self.sums[a + c]
            total_b += self.sums[b + c]
        for c in range(self.n_classes):
            count_a, count_b = self.sums[a + c], self.sums[b + c]
            if count_a + count_b == 0:
                continue
            present += 1
            share_a, share_b = count_a / total_a, count_b / total_b
            if pearson:
                gap = share_a - share_b
                statistic += gap * total_a * (gap * total_b / (count_a + count_b))
            elif share_a != share_b:
                pooled = (count_a + count_b) / (total_a + total_b)
                if share_a > 0:
                    statistic += 2 * count_a * math.log(share_a / pooled)
                if share_b > 0:
                    statistic += 2 * count_b * math.log(share_b / pooled)
        return statistic, present


def intervals_of(centroids: Centroids) -> Intervals:
    """Return the centroids that hold a label, ready to be joined or split."""
    values: View = np.asarray(centroids.means, dtype=float).data
    given: View = np.asarray(centroids.class_counts, dtype=float).data
    if values.shape[0] != given.shape[0]:
        raise ValueError("class_counts must have a row for each mean")
    intervals = Intervals(given.shape[0], given.shape[1])
    for j in range(given.shape[0]):
        for c in range(given.shape[1]):
            intervals.held[j * given.shape[1] + c] = given[j, c]
        intervals.means[j] = values[j]
    intervals.keep(given.shape[0], given.shape[1])
    return intervals
