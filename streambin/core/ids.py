"""Giving the bins of a refresh their ids."""

from streambin.core.arrays import View, filled


def pool_size(max_bins: int) -> int:
    """Return how many ids there are: enough that a retired one rests a while before it is used again."""
    return max(64, 4 * max_bins)


class Renamer:
    """Told where the new bins meet the old ones, it rewrites a feature's line of ids."""

    def __init__(self, max_bins: int) -> None:
        self.pool, self.size = pool_size(max_bins), 0
        self.pairs, self.shared = filled((2 * max_bins, 2), 0), filled((2 * max_bins,), 0.0)
        self.renamed, self.taken = filled((self.pool,), 0), filled((max_bins,), 0)

    def reserve(self, meetings: int) -> None:
        """Make room for more meetings than intervals can have."""
        if meetings > self.shared.shape[0]:
            self.pairs, self.shared = filled((meetings, 2), 0), filled((meetings,), 0.0)

    def meet(self, new: int, old: int, weight: float) -> None:
        """List a new and an old bin, each by its place, that share some weight."""
        k = self.size
        self.size += 1
        while k and self.shared[k - 1] < weight:
            self.pairs[k, 0], self.pairs[k, 1] = self.pairs[k - 1, 0], self.pairs[k - 1, 1]
            self.shared[k] = self.shared[k - 1]
            k -= 1
        self.pairs[k, 0], self.pairs[k, 1], self.shared[k] = new, old, weight

    def rename(self, ids: View, f: int, size: int, n: int) -> None:
        """Turn the line `f` of `ids`, which starts with those of `size` bins, into that of `n` new bins."""
        kept, meetings, self.size = 0, self.size, 0
        for b in range(max(n, size)):
            self.renamed[b], self.taken[b] = -1, 0
        for k in range(meetings):
            new, old = self.pairs[k, 0], self.pairs[k, 1]
            if self.renamed[new] < 0 and not self.taken[old]:
                self.renamed[new], self.taken[old] = ids[f, old], 1
                kept += new == old
        if kept == n == size:
            return
        # The retired ids queue up, and then those that retire now. Bins without an id take from the front.
        b = 0
        for k in range(self.pool):
            old = k + size if k + size < self.pool else k + size - self.pool
            if old >= size or not self.taken[old]:
                while b < n and self.renamed[b] >= 0:
                    b += 1
                self.renamed[b] = ids[f, old]
                b += 1
        for b in range(self.pool):
            ids[f, b] = self.renamed[b]
