"""What a model has learned, to read and never to change."""

import dataclasses
import math
import types
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streambin.core import bayes, copying, notices, outputs
from streambin.core.learning import settle
from streambin.core.method import Floats
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name


@dataclasses.dataclass(frozen=True)
class Centroid:
    """A running mean, the weight of the values it stands for, and their weight by class."""

    mean: float
    weight: float
    class_counts: dict[Name, float]


@dataclasses.dataclass(frozen=True)
class Bin:
    """The values in `(low, high]`. `centroid` is their mean at the last refresh; the counts are current.

    The bin of missing values has id -1, and NaN for `low`, `high` and `centroid`.
    """

    id: int
    low: float
    high: float
    centroid: float
    weight: float
    class_counts: dict[Name, float]

    @property
    def interval(self) -> str:
        """The label that `output="interval"` gives."""
        if self.id < 0:
            return "missing" if self.id == -1 else repr(self.centroid)
        return outputs.interval(self.low, self.high)


class Spread(NamedTuple):
    """A feature's values as arrays. A row of counts is the weight, then one count for each class."""

    means: Floats
    counts: Floats
    apart: Floats
    """The counts of -inf, of +inf and of missing values."""
    range: tuple[float, float]


class View:
    """All that reports, Spark and classifiers see of a model. It follows the model as that learns.

    Hold `lock` across reads that must agree, or take a deep copy.
    """

    def __init__(self, state: State) -> None:
        self._live, self.lock = state, state.lock

    def __deepcopy__(self, memo: Any) -> "View":
        return View(copying.whole(self._live))

    @property
    def _state(self) -> State:
        settle(self._live)
        return self._live

    @property
    def settings(self) -> Settings:
        return self._live.settings

    @property
    def rows(self) -> int:
        return self._live.rows

    @property
    def refreshes(self) -> int:
        return self._state.refreshes

    @property
    def n_ids(self) -> int:
        return self._state.bins.pool

    @property
    def classes(self) -> Mapping[Name, int]:
        """Each label's place in the order first seen."""
        return types.MappingProxyType(self._state.classes)

    @property
    def numeric(self) -> Set[Name]:
        return self._state.slots.keys()

    @property
    def text(self) -> Set[Name]:
        """The features that pass through."""
        return self._state.text

    def features(self) -> list[Name]:
        return self._state.features()

    def is_numeric(self, name: Any) -> bool:
        return self._state.is_numeric(name)

    def hush(self, *topics: str) -> None:
        """Keep the model from giving these warnings, for a caller that gives its own."""
        self._state.warned.update(topics)

    def count(self, name: Any) -> int:
        """Return how many numbers of a feature were learned, whatever their weight."""
        f = self._state.slots.get(name)
        return 0 if f is None else int(self._state.seen[f])

    def read(self, name: Any, value: Any) -> float | None:
        return self._state.read(name, value)

    def cut_points(self, name: Any) -> list[float]:
        return outputs.cut_points(self._state, name)

    def codes(self, name: Any) -> list[Any]:
        return outputs.codes(self._state, name)

    def note_unlearned(self, name: Any) -> None:
        if self.rows:
            notices.unlearned(self._live, name, 3)

    def look_up(self, name: Any, values: Floats, table: Any = None) -> NDArray[np.intc]:
        """Return each value's entry of `table`, which is in the order of `codes`; by default, its place."""
        cuts, special = np.array(self.cut_points(name), dtype=np.float64), self.settings.of(name).special
        entries = np.array(range(len(cuts) + 2 + len(special)) if table is None else table, dtype=np.intc)
        out = np.empty(len(values), dtype=np.intc)
        outputs.look_up(cuts.data, entries.data, values.data, out.data)
        for entry, value in zip(entries[len(cuts) + 2 :], special, strict=True):
            out[values == value] = entry
        return out

    def totals(self) -> Floats:
        """Return the weight of all rows, then that of each class."""
        return self._by_class(self._state.totals)

    def centroids(self, name: Name) -> list[Centroid]:
        f, table = self._slot(name), self._state.centroids
        rows = np.asarray(table.counts)[f]
        return [Centroid(table.means[f, j], *self._counts(rows[j])) for j in range(table.size[f])]

    def bins(self, name: Name) -> list[Bin]:
        """Return the intervals in value order, the bin of missing values, and those of special values."""
        f, table, edges = self._slot(name), self._state.bins, [-math.inf, *self.cut_points(name), math.inf]
        bins = [(table.ids[f, b], edges[b], edges[b + 1], table.centers[f, b]) for b in range(table.size[f])]
        bins += [(-k, x, x, x) for k, x in enumerate([math.nan, *self.settings.of(name).special], 1)]
        rows = np.asarray(table.counts)[f, table.rows(f)]
        return [Bin(*one, *self._counts(row)) for one, row in zip(bins, rows, strict=True)]

    def spread(self, name: Name) -> Spread:
        f, table, bins = self._slot(name), self._state.centroids, self._state.bins
        counts = self._by_class(np.asarray(table.counts)[f, : table.size[f]])
        apart = self._by_class(np.asarray(bins.counts)[f, bins.capacity : bins.missing + 1])
        means = np.asarray(table.means)[f, : table.size[f]].copy()
        return Spread(means, counts, apart, (table.low[f], table.high[f]))

    def evidence(self, name: Name) -> list[tuple[float, float]]:
        """Return each bin's weight of evidence and information value. The model must have two classes."""
        state, f, found = self._state, self._slot(name), []
        for b in state.bins.rows(f):
            woe = outputs.weight_of_evidence(state, f, b)
            gap = outputs.class_share(state, f, b, 0) - outputs.class_share(state, f, b, 1)
            found.append((woe, abs(gap * woe)))
        return found

    def unbinned(self, x: Any) -> dict[Any, Any]:
        return bayes.unbinned(self._live, x)

    def posterior(self, x: Any, alpha: float, categories: Any) -> dict[Any, float]:
        return bayes.posterior(self._live, x, alpha, categories, self)

    def log_priors(self) -> list[float]:
        return [bayes.log_prior(self._state, c) for c in range(len(self.classes))]

    def log_likelihoods(self, name: Name, alpha: float) -> Floats:
        """Return a row for each bin, and in it a column for each class."""
        state, f, classes = self._state, self._slot(name), range(len(self.classes))
        return np.array(
            [[bayes.log_likelihood(state, f, b, c, alpha) for c in classes] for b in state.bins.rows(f)]
        )

    def _slot(self, name: Name) -> int:
        if name not in self._state.slots:
            raise KeyError(f"no numeric feature named {name!r} has been learned")
        return self._state.slots[name]

    def _by_class(self, counts: Any) -> Floats:
        layout = self._state.layout
        columns = [0, *map(layout.column, self._state.classes.values())]
        present: Floats = np.asarray(counts)[..., columns] / layout.scales[0]
        return present

    def _counts(self, row: Any) -> tuple[float, dict[Name, float]]:
        weight, *counts = self._by_class(row).tolist()
        return weight, dict(zip(self._state.classes, counts, strict=True))
