"""`halflife="auto"`: counts at several half-lives, of which recent log loss chooses one.

Memory k is column k of a row's weights, and column k of each class's counts. Memory 0, from which the cuts
come, forgets only what `centroid_drift` tells it to.
"""

import math

from streambin.core.arrays import View, filled
from streambin.core.bins import BinTable
from streambin.core.layout import Layout
from streambin.core.row import Row

SMALL = 1e-100  # the least share, and the product of shares that is moved into a logarithm
TINY = 1e-300  # keeps a logarithm finite
LEAN = 2.0  # rows of the long memory's evidence that a shorter one adds to its own
FLOOR = 1e-3  # added to a probability before its loss is taken, so that one surprise decides nothing
# What is left of a loss a row later. Predictions follow about the last hundred rows. Tables should not
# flicker, so they follow the last thousand, and a shorter memory must win by a share and a margin.
QUICK, STEADY = 0.99, 0.999
SHARE, MARGIN = 0.03, 5.0
# The memories from this one on hold under a hundred rows. They help to predict the next row, but are never
# chosen. Nor is another, unless two classes have so many rows in it.
FIRST_THIN, ENOUGH_ROWS = 3, 50.0
# Where one run of a label makes up this share of its class, the class shares tell of the order of the labels.
MOST_LUMP = 0.33


class Memories:
    """Chooses a half-life by trying several at once.

    Every count is kept at `n` half-lives, the memories. Before a row is learned, naive Bayes predicts its
    label from each memory, and each is charged its log loss. Predictions mix the memories by their recent
    loss, and one is `chosen` for tables, exports and frozen runs. This needs no detector of drift and no
    setting, but costs `n` times the counts and a prediction for every row. A model without a choice has one.

    Labels often come sorted or in batches, so a run of one label must not pass for a change in the classes'
    shares. A memory in which one run weighs much takes its shares from the next longer one, and keeps only
    its own evidence of how each class's values are spread.

    By memory, with shape (n,): `losses` and `standing` are the quick and the steady loss, `runs` is the
    weight of the present run, and `lumps` is the greatest share of its class that a run has had, which fades
    as the memory does. `sums`, `odds` and `logs` are working space, laid out as a row of counts is: the
    memory `k` of the class at the place `c` is at `(c + 1) * n + k`, after the `n` weights. Loops over `c`
    from 1 therefore go over the classes. A prediction is `begin`, `weigh` for each value, and `finish`.
    """

    def __init__(self, n: int) -> None:
        self.n, self.chosen = n, 0
        self.losses, self.standing = filled((n,), 0.0), filled((n,), 0.0)
        self.runs, self.lumps = filled((n,), 0.0), filled((n,), 0.0)
        self.running = 0.0  # one more than the place of the last label, or 0
        self.weights = self.squares = 0.0  # recent sums, which tell how many rows a count stands for
        self.sums = self.odds = self.logs = filled((0,), 0.0)

    def reserve(self, width: int) -> None:
        if width > self.sums.shape[0]:
            self.sums, self.odds, self.logs = [filled((width,), 0.0) for _ in range(3)]

    def reading(self) -> list[float]:
        """Return what `set` needs to make other memories like these."""
        by_memory = [*list(self.losses), *list(self.standing), *list(self.runs), *list(self.lumps)]
        return [self.weights, self.squares, self.chosen, *by_memory, self.running]

    def set(self, numbers: list[float]) -> None:
        self.weights, self.squares, chosen, *by_memory, self.running = numbers
        self.chosen = int(chosen)
        for k in range(self.n):
            self.losses[k], self.standing[k], self.runs[k], self.lumps[k] = by_memory[k :: self.n]

    def begin(self, totals: View, layout: Layout, width: int) -> None:
        """Start naive Bayes in every memory at its class priors."""
        n, whole = self.n, 0.0
        for c in range(1, width // n):
            whole += totals[c * n]
        for c in range(1, width // n):
            self.odds[c * n] = prior = totals[c * n] / whole if whole else 0.0
            for k in range(1, n):
                if self.lumps[k] < MOST_LUMP:
                    self.odds[c * n + k] = totals[c * n + k] / layout.one_row(k) + prior
                else:
                    self.odds[c * n + k] = self.odds[c * n + k - 1]
        for j in range(n, width):
            self.logs[j], self.odds[j] = math.log(self.odds[j] + TINY), 1.0

    def weigh(self, bins: BinTable, f: int, b: int, layout: Layout, alpha: float) -> None:
        """Add the evidence of a bin. A short memory leans on the long one where it has little of its own."""
        n, width, alpha = self.n, bins.width, alpha * layout.one_row(0)
        b = bins.host(f, b)
        if bins.is_unused(f, b):
            return
        used = bins.size[f]
        for j in range(n, width):
            self.sums[j] = bins.counts[f, 0, j]
        for other in range(1, bins.size[f]):
            for j in range(n, width):
                self.sums[j] += bins.counts[f, other, j]
        for other in range(bins.missing, bins.counts.shape[1]):
            if bins.counts[f, other, 0]:
                used += 1
                for j in range(n, width):
                    self.sums[j] += bins.counts[f, other, j]
        for c in range(1, width // n):
            share = (bins.pooled(f, b, c * n) + alpha) / (self.sums[c * n] + alpha * used)
            self._multiply(c * n, share)
            for k in range(1, n):
                j, lean = c * n + k, LEAN * layout.one_row(k)
                self._multiply(j, (bins.pooled(f, b, j) + lean * share) / (self.sums[j] + lean))

    def _multiply(self, j: int, share: float) -> None:
        self.odds[j] *= max(share, SMALL)
        if self.odds[j] < SMALL:  # a log for every share would take most of the time
            self.logs[j], self.odds[j] = self.logs[j] + math.log(self.odds[j]), 1.0

    def finish(self, width: int) -> None:
        """Leave in `odds` each memory's probability of each class."""
        n = self.n
        for k in range(n):
            top, total = -1e300, 0.0
            for c in range(1, width // n):
                self.logs[c * n + k] += math.log(self.odds[c * n + k])
                top = max(top, self.logs[c * n + k])
            for c in range(1, width // n):
                self.odds[c * n + k] = math.exp(self.logs[c * n + k] - top)
                total += self.odds[c * n + k]
            for c in range(1, width // n):
                self.odds[c * n + k] /= total

    def mixed(self, c: int) -> float:
        """Return a class's probability, with each memory weighed by its recent loss."""
        least, total, mixed = self._doubt(0), 0.0, 0.0
        for k in range(self.n):
            least = min(least, self._doubt(k))
        for k in range(self.n):
            say = math.exp(least - self._doubt(k))
            total += say
            mixed += say * self.probability(c, k)
        return mixed / total

    def probability(self, c: int, k: int) -> float:
        probability: float = self.odds[(c + 1) * self.n + k]
        return probability

    def _doubt(self, k: int) -> float:
        """Return a memory's recent loss, plus a margin if it is thin.

        While a rare class is absent, all memories lose about alike, and a thin one must not win by that.
        """
        loss: float = self.losses[k]
        return loss + MARGIN if k >= FIRST_THIN else loss

    def score(self, bins: BinTable, totals: View, layout: Layout, row: Row, weight: float) -> None:
        """Charge each memory for a row that is about to be counted, and choose one."""
        self.weights, self.squares = self.weights * STEADY + weight, self.squares * STEADY + weight * weight
        if row.label < 0:
            return
        if totals[(row.label + 1) * self.n]:
            self._charge(bins, totals, layout, row)
        self._follow_run(totals, layout, row.label, weight)
        self.chosen = 0
        for k in range(1, FIRST_THIN):
            wins = self.standing[k] < self.standing[self.chosen] * (1 - SHARE) - MARGIN
            if wins and self.lumps[k] < MOST_LUMP and self._holds_enough(totals, layout, bins.width, k):
                self.chosen = k

    def _charge(self, bins: BinTable, totals: View, layout: Layout, row: Row) -> None:
        """Predict a row from each memory, and add the loss on its label to that memory's."""
        self.begin(totals, layout, bins.width)
        for i in range(row.size):
            self.weigh(bins, row.slots[i], bins.row_of(row.slots[i], row.values[i]), layout, 1.0)
        self.finish(bins.width)
        for k in range(self.n):
            loss = math.log((1 + FLOOR) / (self.probability(row.label, k) + FLOOR))
            self.losses[k] = self.losses[k] * QUICK + loss
            self.standing[k] = self.standing[k] * STEADY + loss

    def _follow_run(self, totals: View, layout: Layout, label: int, weight: float) -> None:
        """Update `runs` and `lumps` with one more label."""
        goes_on = label + 1 == self.running
        self.running = label + 1
        for k in range(1, self.n):
            self.runs[k] = weight + (self.runs[k] / layout.growths[k] if goes_on else 0.0)
            held = weight + totals[(label + 1) * self.n + k] / layout.scales[k]
            self.lumps[k] = max(self.lumps[k] / layout.growths[k], min(self.runs[k] / held, 1.0))

    def _holds_enough(self, totals: View, layout: Layout, width: int, k: int) -> bool:
        """Tell whether two classes each have enough rows in a memory."""
        common = 0
        for c in range(1, width // self.n):
            if totals[c * self.n + k] >= ENOUGH_ROWS * layout.one_row(k):
                common += 1
        return common >= 2
