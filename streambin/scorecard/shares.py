"""How common each class is, whatever the order in which the labels come."""

import math

import numpy as np

from streambin.core.arrays import filled

# On a mixed stream the memory holds this many labels of the rarest class, within these numbers of labels.
RAREST_LABELS, LEAST_MEMORY, MOST_MEMORY = 256.0, 2048.0, 65536.0
QUICKER = 16.0  # times shorter is the memory that watches for a change
UNLIKELY = 10.0  # what chance gives less than once in exp(UNLIKELY) tries is a batch, or a change
# The batches that each memory spans, so that it hardly matters where in a batch the last label fell.
BATCHES, QUICK_BATCHES = 16.0, 2.0
RELEASE = 2.0  # labels by which that reach shortens with each label
MOST_WEIGHT = 100.0  # times that of the usual row
HEAVIEST = MOST_WEIGHT  # a copy that compiled code reads faster
STEADY, QUICK, BEFORE, RUN = 0, 1, 2, 3  # the lines of `means`
ROWS, WEIGHTS = 0, 1  # the two parts of a line


class ClassShares:
    """Running means of the labels, over a memory that their order decides.

    A fixed memory cannot serve. A short one takes a run of one label for a change of the rate, and a long one
    misses a real change. But the two look different:

    - A run that chance cannot explain tells how long a batch of labels is: 7 frauds together, at a share of 1
      in 200, come from some 1,400 labels. The memory's `reach` grows at once to span many such batches. On a
      sorted file it spans all the rows, and the shares are plain counts.
    - A quicker mean is kept too. If it strays beyond chance, and stays away for longer than batches could
      explain, the rate has changed and the shares start again from it. `age` counts their labels since.

    `means` has shape (4, 2, classes). Each line has every class's share of the labels, and then its weight
    for each label: in the steady memory, in the quick one, before the present run, and within that run.
    `rows` and `weights` are the two parts of the first. A run is pooled afresh with what came before it at
    each label, so all of it counts by the memory that it turns out to need.
    """

    def __init__(self, classes: int) -> None:
        self.means = filled((4, 2, classes), 0.0)
        steady = np.asarray(self.means)[STEADY]
        self.rows, self.weights = steady[ROWS].data, steady[WEIGHTS].data
        self.seen = self.age = self.strayed = 0
        self.last, self.run = -1, 0  # the latest label, and how many times in a row it has come
        self.reach = 0.0
        self.memory = 1.0  # how many labels the shares stood for at the last one

    def mean_weight(self) -> float:
        total = 0.0
        for c in range(self.weights.shape[0]):
            total += self.weights[c]
        return total if total > 0 else 1.0

    def bounded(self, label: int, weight: float) -> float:
        """Return what a row weighs on the card, where no single row may outvote all the others."""
        if not self.seen:
            return weight
        usual = self.mean_weight()
        if self.rows[label] > 0:
            usual = max(usual, self.weights[label] / self.rows[label])
        return min(weight, HEAVIEST * usual)

    def add(self, label: int, weight: float) -> None:
        self.seen += 1
        self.age += 1
        if label != self.last:
            self._copy(STEADY, BEFORE)
            self.last, self.run = label, 0
        self.run += 1
        self._move(RUN, label, weight, self.run)
        usual, reached = self._usual_memory(), self.reach
        self.reach = max(self.reach - RELEASE, BATCHES * self._batch(label))
        before = min(
            float(self.seen - self.run), max(self.reach, min(float(self.age - self.run), usual), 1.0)
        )
        self.memory = before + self.run
        self._blend(STEADY, BEFORE, RUN, self.run / self.memory)
        self._watch(label, weight, usual, reached)

    def _watch(self, label: int, weight: float, usual: float, reached: float) -> None:
        """Move the quick mean, and start from it if the rate has changed. `reached` is the last reach."""
        batches = QUICK_BATCHES * self.reach / BATCHES
        quick = min(max(usual / QUICKER, batches), self.memory)
        was = max(usual / QUICKER, QUICK_BATCHES * reached / BATCHES)
        if quick > was:  # it would have strayed that much less with the longer memory
            self._blend(QUICK, STEADY, QUICK, was / quick)
        self._move(QUICK, label, weight, quick)
        self.strayed = self.strayed + 1 if self._has_strayed(quick) else 0
        if self.strayed > batches:
            self._copy(QUICK, STEADY)
            self.age, self.strayed, self.last = int(quick), 0, -1

    def _batch(self, label: int) -> float:
        """Return the number of labels in the batch that the present run shows, or 0 if it may be chance."""
        share, repeats = max(self.rows[label], 1 / self.memory), self.run - 1
        # A run that is most of all the labels has made its own share, and is no less a batch for that.
        if 2 * repeats > self.seen or repeats * -math.log(share) > UNLIKELY:
            return repeats / share
        return 0.0

    def _usual_memory(self) -> float:
        rarest = 1.0
        for c in range(self.rows.shape[0]):
            rarest = min(rarest, self.rows[c])
        return max(RAREST_LABELS / max(rarest, RAREST_LABELS / MOST_MEMORY), LEAST_MEMORY)

    def _move(self, line: int, label: int, weight: float, memory: float) -> None:
        """Add a label to a line, as a mean over `memory` labels."""
        gain = 1 / memory
        for c in range(self.rows.shape[0]):
            self.means[line, ROWS, c] -= gain * self.means[line, ROWS, c]
            self.means[line, WEIGHTS, c] -= gain * self.means[line, WEIGHTS, c]
        self.means[line, ROWS, label] += gain
        self.means[line, WEIGHTS, label] += gain * weight

    def _blend(self, target: int, start: int, end: int, part: float) -> None:
        """Set one line to that `part` of the way from another to a third."""
        for k in range(2):
            for c in range(self.rows.shape[0]):
                self.means[target, k, c] = (1 - part) * self.means[start, k, c] + part * self.means[end, k, c]

    def _copy(self, source: int, target: int) -> None:
        self._blend(target, source, source, 0.0)

    def _has_strayed(self, quick: float) -> bool:
        """Test each class by its likelihood ratio. A fading mean is as steady as twice its memory."""
        one = 0.5 / quick  # keeps a class that has hardly been seen from deciding
        for c in range(self.rows.shape[0]):
            found, usual = self.means[QUICK, ROWS, c], self.rows[c]
            # Most labels end here, as the divergence is at most this, and logs are slow.
            if 2 * quick * (found - usual) * (found - usual) <= UNLIKELY * (usual + one) * (1 - usual + one):
                continue
            divergence = (found + one) * math.log((found + one) / (usual + one))
            divergence += (1 - found + one) * math.log((1 - found + one) / (1 - usual + one))
            if 2 * quick * divergence > UNLIKELY:
                return True
        return False
