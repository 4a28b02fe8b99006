"""Giving the bins of a refresh their ids."""

from streambin.core.arrays import View, filled

NONE = -1
IMPOSSIBLE = -1.0  # in place of a weight


def pool_size(max_bins: int) -> int:
    """Return how many ids there are: enough to leave room for new bins between the old ones."""
    return max(64, 4 * max_bins)


def in_pool(ids: list[int], pool: int) -> list[int]:
    """Return the line for bins with these ids in a pool of another size. Ids that are too high move down."""
    moved, ceiling = list(ids), pool
    if max(ids) >= pool:
        free = [i for i in range(pool) if i not in ids]
        for b in reversed(range(len(ids))):
            if ids[b] >= ceiling:
                moved[b] = max([i for i in free if i < ceiling])
            ceiling = moved[b]
    return moved + sorted(set(range(pool)) - set(moved))


class Renamer:
    """Gives the bins of a refresh ids that rise with their places, and that mostly stay what they were.

    The next model has learned something for each id, which would be lost if bins were numbered afresh at each
    refresh. The price of lasting ids is gaps between them. Call `meet` for each pair of a new and an old bin
    that overlap, and then `rename`.

    A bin claims the id of its `parent`, the old bin that it shares most weight with. Of the sets of claims
    that rise and leave room for the bins between them, the one with the most `shared` weight is granted.
    Every other bin gets a free id, one that no old bin has, so an id never passes straight to other values.
    It gets the one nearest to where an even spread over the pool would put it. That leaves room for later
    bins, makes an id mean much what it did when it was last used, and gives a linear model even steps.

    A feature's line of ids has shape (pool,): the ids of its bins, then the free ones. Here `used`, `free`
    and `free_below` are as long as the pool, and the other arrays have a place for each new bin.
    """

    def __init__(self, max_bins: int) -> None:
        self.pool = pool_size(max_bins)
        self.parents, self.shared = filled((max_bins,), NONE), filled((max_bins,), 0.0)
        self.claims, self.renamed = filled((max_bins,), 0), filled((max_bins,), 0)
        self.kept, self.previous = filled((max_bins,), 0.0), filled((max_bins,), 0)
        self.used, self.free = filled((self.pool,), 0), filled((self.pool,), 0)
        self.free_below = filled((self.pool + 1,), 0)

    def meet(self, new: int, old: int, weight: float) -> None:
        """Note the weight that a new and an old bin share. Each is known by its place."""
        if self.parents[new] == NONE or weight > self.shared[new]:
            self.parents[new], self.shared[new] = old, weight

    def rename(self, ids: View, f: int, size: int, n: int) -> None:
        """Turn the line `f` of `ids`, which starts with those of `size` bins, into that of `n` new bins."""
        if n != size or not self._all_keep_their_ids(ids, f, n):
            for b in range(n):
                self.claims[b] = NONE if self.parents[b] == NONE else ids[f, self.parents[b]]
            self._list_free(ids, f, size)
            self._grant_claims(n)
            self._give_free_ids(n)
            for b in range(n):
                ids[f, b] = self.renamed[b]
            self._list_free(ids, f, n)
            for k in range(self.pool - n):
                ids[f, n + k] = self.free[k]
        for b in range(n):
            self.parents[b] = NONE

    def _all_keep_their_ids(self, ids: View, f: int, n: int) -> bool:
        """Tell whether the cuts moved too little to change an id, as at most refreshes."""
        below = NONE
        for b in range(n):
            if self.parents[b] != b or ids[f, b] < below:
                return False
            below = ids[f, b]
        return True

    def _list_free(self, ids: View, f: int, size: int) -> None:
        """List in rising order the ids that none of the `size` bins has, and count those below each id."""
        for i in range(self.pool):
            self.used[i] = 0
        for b in range(size):
            self.used[ids[f, b]] = 1
        count = 0
        for i in range(self.pool):
            self.free_below[i] = count
            if not self.used[i]:
                self.free[count] = i
                count += 1
        self.free_below[self.pool] = count

    def _has_room(self, low: int, high: int, bins: int) -> bool:
        """Tell whether these two ids rise, with a free id between them for each of so many bins."""
        return low < high and bool(self.free_below[high] - self.free_below[low + 1] >= bins)

    def _grant_claims(self, n: int) -> None:
        """Put the granted claims in `renamed`, and NONE for the other bins.

        Of the chains of claims that end at the bin `b`, the best keeps `kept[b]`, and came by `previous[b]`.
        """
        last, most = NONE, 0.0
        for b in range(n):
            self.renamed[b], self.previous[b], self.kept[b] = NONE, NONE, IMPOSSIBLE
            claim = self.claims[b]
            if claim == NONE:
                continue
            best = 0.0 if self._has_room(-1, claim, b) else IMPOSSIBLE
            for a in range(b):
                if self.kept[a] >= max(best, 0.0) and self._has_room(self.claims[a], claim, b - a - 1):
                    best, self.previous[b] = self.kept[a], a
            if best == IMPOSSIBLE:
                continue
            self.kept[b] = best + self.shared[b]
            if self.kept[b] >= most and self._has_room(claim, self.pool, n - b - 1):
                last, most = b, self.kept[b]
        while last != NONE:
            self.renamed[last] = self.claims[last]
            last = self.previous[last]

    def _give_free_ids(self, n: int) -> None:
        above = 0  # the next bin that kept an id
        for b in range(n):
            if self.renamed[b] != NONE:
                continue
            above = max(above, b)
            while above < n and self.renamed[above] == NONE:
                above += 1
            low = self.renamed[b - 1] if b > 0 else -1
            high = self.renamed[above] if above < n else self.pool
            # Places in `free`. The last leaves an id for each bin between this one and that above.
            first, last = self.free_below[low + 1], self.free_below[high] - (above - b)
            even = self.free_below[(2 * b + 1) * self.pool // (2 * n)]
            self.renamed[b] = self.free[min(max(even, first), last)]
