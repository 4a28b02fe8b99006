"""What a model has learned, to read and never to change."""

import dataclasses
import datetime
import math
import types
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streambin.core import (
    bayes,
    bin_labels,
    category_refresh,
    group_keys,
    lineage,
    measures,
    notices,
    outputs,
    state_copies,
)
from streambin.core.bins import IDENTIFIER
from streambin.core.blocks import HALFLIVES, TARGET_SQUARES, TARGET_WEIGHT
from streambin.core.clock import Clock
from streambin.core.column_outputs import ColumnOutputs, look_up
from streambin.core.method import Floats
from streambin.core.refreshing import settle
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.core.values import Name


@dataclasses.dataclass(frozen=True)
class Centroid:
    """A running mean of neighbouring values, which a model keeps in their place.

    Attributes
    ----------
    mean
        The mean of the values, or NaN for a category.
    weight, class_counts
        Their weight, in all and by label.
    category
        In a categorical feature, the category. None stands for all that the model does not know by name.

    Examples
    --------
    >>> d = streambin.Discretizer()
    >>> d.learn_one({"age": 30}, "adult")
    >>> d.centroids("age")
    [Centroid(mean=30.0, weight=1.0, class_counts={'adult': 1.0})]
    """

    mean: float
    weight: float
    class_counts: dict[Name, float]
    category: Name | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass(frozen=True)
class Bin:
    """The values of a feature in `(low, high]`, with their current counts.

    Attributes
    ----------
    id
        The bin id. That of missing values is -1.
    low, high
        The cut points on either side. The outer two bins are open-ended, and the missing bin has NaN.
    centroid
        The mean of the values at the last refresh.
    weight, class_counts
        The weight of the rows, in all and by label.
    values
        The special value, or the group of categories, that the bin holds.
    mean_target
        None, unless the bin has numeric targets.
    name
        What a rule's `names` call this interval.

    Examples
    --------
    >>> X = pd.DataFrame({"age": range(50)})
    >>> d = streambin.Discretizer()
    >>> d.learn_many(X, X.age >= 18)
    >>> one = d.bins("age")[0]
    >>> one.high, one.centroid, one.class_counts
    (17.5, 8.5, {False: 18.0, True: 0.0})
    """

    id: int
    low: float
    high: float
    centroid: float
    weight: float
    class_counts: dict[Name, float]
    values: tuple[Name, ...] = dataclasses.field(default=(), repr=False)
    mean_target: float | None = dataclasses.field(default=None, repr=False)
    name: str | None = dataclasses.field(default=None, repr=False)

    @property
    def interval(self) -> str:
        """The label that `output="interval"` gives, unless the bin has a `name`."""
        return bin_labels.label(self.id, self.low, self.high, self.values)


class Spread(NamedTuple):
    """A feature's values as arrays. A row of counts is the weight, then one count for each class."""

    means: Floats
    counts: Floats
    apart: Floats
    """The counts of -inf, of +inf and of missing values."""
    range: tuple[float, float]


class GroupRows(NamedTuple):
    """How many rows a group has learned, and how many the model had learned just after the last of them."""

    key: Any
    rows: int
    last_row: int


class View:
    """All that reports, Spark and classifiers see of a model. It follows the model as that learns.

    It copies nothing and hides the tables, so their layout can change without their readers. Features go by
    name, classes by label, and counts are the present ones, with forgetting's scales divided out. Each read
    first finishes any refresh that an interrupt cut short.

    With `by`, it shows the pooled bins, and `group` gives the view of a group's own.

    Hold `lock` across reads that must agree, or take a deep copy.
    """

    def __init__(self, state: State) -> None:
        self._model, self.lock = state, state.lock

    def __deepcopy__(self, memo: Any) -> "View":
        return View(state_copies.whole(self._live))

    @property
    def _live(self) -> State:
        return self._model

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
    def clock(self) -> Clock:
        """A copy of the model's clock."""
        return self._live.clock.copy()

    @property
    def present(self) -> float:
        """The time in seconds that the rows bear out, or NaN unless the model forgets by time."""
        return self._live.clock.present.time

    @property
    def now(self) -> float:
        return self._live.clock.now

    @property
    def memory(self) -> float | datetime.timedelta | None:
        """The half-life of the counts that are in force, or None if they never fade."""
        life, chosen = self.settings.halflife, self._live.memories.chosen
        if not isinstance(life, str):
            return life
        return HALFLIVES[chosen] if chosen else None

    def longest(self) -> "View":
        """Return a view of the memory that the bins come from. A shorter one may hold only a few rows."""
        with self.lock:
            if not self._state.memories.chosen:
                return self
            twin = state_copies.part(self._live, [*self.numeric, *self.text])
        twin.memories.chosen = 0
        return View(twin)

    def groups(self) -> list[Any]:
        """Return the groups' keys, in the order first seen."""
        return list(self._by_key)

    @property
    def n_groups(self) -> int:
        return len(self._by_key)

    @property
    def rows_without_key(self) -> int:
        """The rows of no group, since a field of `by` was missing."""
        return 0 if self._live.groups is None else int(self._live.groups.rows_without_key)

    @property
    def rows_past_limit(self) -> int:
        """The rows that taught only the pooled bins, since there was no room for their group."""
        return 0 if self._live.groups is None else int(self._live.groups.rows_past_limit)

    def group_of(self, x: Mapping[Any, Any]) -> Any:
        """Return a row's key, whether or not the model has that group; None if the row has none."""
        return None if self.settings.by is None else group_keys.of_row(self.settings.by, x)

    def key(self, given: Any) -> Any:
        """Return the key of a group, however the user has typed it, or raise KeyError."""
        key = group_keys.named(self.settings.by or (), given)
        if key not in self._by_key:
            raise KeyError(f"no group {given!r:.80} has been learned")
        return self._by_key[key].key

    def has_group(self, key: Any) -> bool:
        return key in self._by_key

    def group(self, key: Any) -> "View":
        """Return the view of what one group has learned, young features too. Hold `lock` to read it."""
        return _GroupView(self._live, key if key in self._by_key else self.key(key))

    def is_young(self, key: Any, name: Any) -> bool:
        """Tell whether a group's feature gets the pooled bins, as that of an unknown group does."""
        with self.lock:
            state, group = self._state, self._by_key.get(key)
            if group is None or name not in state.slots or self.is_identifier(name):
                return True
            return bool(state.groups.own_slot(group, name, state.slots[name]) < 0)

    def binner(self, key: Any, name: Any) -> "View":
        """Return the view with the bins that a group's feature gets: the group's, or this one."""
        return self if self.is_young(key, name) else self.group(key)

    def group_rows(self) -> list[GroupRows]:
        with self.lock:
            if self._live.groups is not None:
                self._live.groups.put_down()
            return [GroupRows(group.key, group.rows, group.last_row) for group in self._by_key.values()]

    def changed_groups(self, since: int = 0) -> tuple[list[Any], int]:
        """Return the keys of the groups whose own bins may have changed, and what to pass the next time."""
        with self.lock:
            groups, keys = self._live.groups, []
            if groups is None:
                return [], since
            groups.put_down()
            for group in reversed(groups.changed.values()):
                if group.revision <= since:
                    break
                keys.append(group.key)
            return keys[::-1], groups.revision

    @property
    def _by_key(self) -> dict[Any, Any]:
        return {} if self._live.groups is None else self._live.groups.by_key

    def is_moving(self, name: Name) -> bool:
        """Tell whether a feature's centroids are forgetting, because its values or a boundary have moved."""
        f = self._slot(name)
        return self.settings.auto and bool(self._state.seen[f] < self._state.moving[f])

    @property
    def n_ids(self) -> int:
        return self._state.bins.pool

    @property
    def classes(self) -> Mapping[Name, int]:
        """Each label's place in the order first seen."""
        return types.MappingProxyType(self._state.classes)

    @property
    def numeric(self) -> Set[Name]:
        """The features that are counted, categorical ones among them."""
        return self._state.slots.keys()

    @property
    def text(self) -> Set[Name]:
        """The features that pass through."""
        return self._state.text

    def features(self) -> list[Name]:
        """Return the names that are binned, in order."""
        return [name for name in self._state.features() if not self.is_identifier(name)]

    @property
    def event(self) -> Name | None:
        """The class that weights of evidence refer to, once it is known."""
        return list(self.classes)[self._state.event] if self._state.event >= 0 else None

    def is_categorical(self, name: Any, value: Any = None) -> bool:
        """Tell whether a feature's values are grouped, or would be from `value` on."""
        return self._state.is_categorical(name, value)

    def is_identifier(self, name: Any) -> bool:
        """Tell whether a feature that would be categorical passes through, as identifiers or dates."""
        return name in self.numeric and self._state.bins.kinds[self._slot(name)] == IDENTIFIER

    def is_exact(self, name: Name) -> bool:
        """Tell whether the bins' counts were counted, and not estimated from the centroids."""
        f, table = self._slot(name), self._state.centroids
        if self._state.bins.exact[f]:
            return True
        if self.is_categorical(name):
            _, _, counts = self._state.bins.categories.entries(f)
            apart = not counts[:1].any()  # the first entry is that of the untracked
        else:
            # Centroids are joined only once there is no room for another, and only forgetting frees one.
            apart = table.size[f] < table.capacity
        return apart and self.settings.halflife is None

    def continues(self, older: "View") -> bool:
        """Tell whether this model's marks show that it began with the rows of `older`."""
        return lineage.continues(self._state, older._state)  # noqa: SLF001

    @property
    def row_weight(self) -> float:
        """The weight that is as much evidence as one row: 1, unless the weights were fractional."""
        return self._live.layout.weighting.unit

    @property
    def sampled_row_weight(self) -> float:
        """What `row_weight` would be if whole weights came from sampling, and did not count repeats."""
        return self._live.layout.weighting.unit_if_sampled()

    def with_feature(self, name: Any, categorical: bool) -> "View":
        """Return this view or, if the feature was never learned, one in which it has its first bins."""
        known = name in self.numeric and self.is_categorical(name) == categorical
        return self if known else View(bin_labels.blank(self._state, name, categorical))

    def is_numeric(self, name: Any) -> bool:
        """Tell whether a feature was asked for or has held a number."""
        return self._state.is_numeric(name)

    def hush(self, *topics: str) -> None:
        """Keep the model from giving these warnings, for a caller that gives its own."""
        self._state.warned.update(topics)

    def count(self, name: Any) -> int:
        """Return how many numbers of a feature were learned, whatever their weight."""
        f = self._state.slots.get(name)
        return 0 if f is None else int(self._state.seen[f])

    def values_until_refresh(self, name: Name) -> int:
        """Return how many more values a feature takes, at least, up to and with the one that refreshes it."""
        return max(1, int(self._state.due[self._slot(name)]) - self.count(name))

    def share_of_rows(self, name: Any) -> float:
        """Return the share of the rows learned that had a value of a feature."""
        return self.count(name) / max(self.rows, 1)

    def read(self, name: Any, value: Any) -> float | None:
        """Return the number to bin, NaN for a missing one, or None for a value that passes through."""
        return self._state.read(name, value)

    def read_column(self, name: Name, records: Sequence[Mapping[Any, Any]]) -> tuple[list[int], Floats]:
        """Return which records have a feature, and their numbers to bin. As in learning, only those count."""
        present = [r for r, record in enumerate(records) if name in record]
        return present, np.array([self.read(name, records[r][name]) for r in present], dtype=np.float64)

    def cut_points(self, name: Any) -> list[float]:
        return bin_labels.cut_points(self._state, name)

    def places(self, name: Name) -> list[tuple[int, tuple[Name, ...]]]:
        """Return the id of each of `bins`, and the values that it lists."""
        return [(id, values) for id, _, _, _, values in bin_labels.places(self._state, name)]

    def outline(self) -> tuple[list[Name], Floats]:
        """Return names, dropped ones among them, and for each a row that changes whenever its bins do."""
        names = list(self._state.names)
        return names, self._outline(list(range(len(names))))

    def _outline(self, slots: list[int]) -> Floats:
        bins = self._state.bins
        size, kinds, cuts, ids = (
            np.asarray(one)[slots] for one in (bins.size, bins.kinds, bins.cuts, bins.ids)
        )
        checksums = np.zeros(len(slots))
        for i in np.flatnonzero(kinds).tolist():
            checksums[i] = bins.categories.checksum(slots[i])
        return np.column_stack([size, kinds, cuts, ids[:, : bins.capacity], checksums])

    def hosts(self, name: Name) -> list[int]:
        """Return for each of `bins` the place of the bin that a rule joins it to, or else its own."""
        return self._state.bins.hosts(self._slot(name))

    def neutral(self, name: Name) -> list[bool]:
        """Tell for each of `bins` whether a rule makes it evidence of nothing."""
        state, f = self._state, self._slot(name)
        return [measures.is_neutral(state, f, state.bins.host(f, b)) for b in state.bins.rows(f)]

    def pooled_counts(self, name: Name) -> Floats:
        """Return each bin's weight and class counts, with those of a joined bin moved to its host."""
        f, bins = self._slot(name), self._state.bins
        own = self._by_class(np.asarray(bins.counts)[f, bins.rows(f)])
        pooled = np.zeros_like(own)
        np.add.at(pooled, bins.hosts(f), own)
        return pooled

    def codes(self, name: Any) -> list[Any]:
        """Return the output for each of `bins`."""
        return outputs.codes(self._state, name)

    def note_unlearned(self, name: Any) -> None:
        """Warn that a whole column of a feature is binned that the model has never learned."""
        if self.rows:
            notices.unlearned(self._live, name, notices.UNLEARNED_TIMES)

    def column_outputs(self, lines: dict[Any, Floats], rows: int) -> ColumnOutputs:
        """Return the table in which to bin these columns."""
        return ColumnOutputs(self._state, lines, rows)

    def look_up(self, name: Any, values: Floats, table: Any = None) -> NDArray[np.intc]:
        """Return each value's entry of `table`, which is in the order of `codes`; by default, its place."""
        f, bins = self._slot(name), self._state.bins
        entries = np.array(range(len(bins.rows(f))) if table is None else table, dtype=np.intc)
        out = np.empty(len(values), dtype=np.intc)
        look_up(bins, f, entries.data, values.data, out.data)
        return out

    def totals(self) -> Floats:
        """Return the weight of all rows, then that of each class."""
        return self._by_class(self._state.totals)

    def centroids(self, name: Name) -> list[Centroid]:
        f, table = self._slot(name), self._state.centroids
        if self.is_categorical(name):
            return self._categories(f)
        rows = np.asarray(table.counts)[f]
        return [Centroid(table.means[f, j], *self._counts(rows[j])) for j in range(table.size[f])]

    def _categories(self, f: int) -> list[Centroid]:
        state = self._state
        names, counts = category_refresh.names_of(state, f), state.bins.categories.entries(f)[2]
        named = np.array([name is not None for name in names], dtype=bool)
        rest = counts[~named].sum(axis=0)
        found = [Centroid(math.nan, *self._counts(rest))] if rest[0] else []
        for name, (weight, *by_class) in zip(names, self._by_class(counts).tolist(), strict=True):
            if name is not None:
                found.append(
                    Centroid(math.nan, weight, dict(zip(state.classes, by_class, strict=True)), name)
                )
        return found

    def bins(self, name: Name) -> list[Bin]:
        """Return the intervals or groups in order, then the bins of missing, rare and special values."""
        state, f, bins = self._state, self._slot(name), []
        called = dict(enumerate(bin_labels.names(state, name)))
        for b, (id, low, high, centre, values) in zip(
            state.bins.rows(f), bin_labels.places(state, name), strict=True
        ):
            row = np.asarray(state.bins.counts)[f, b]
            mean = (
                measures.mean_target(state, f, b)
                if self.settings.numeric_target and row[TARGET_WEIGHT]
                else None
            )
            bins.append(Bin(id, low, high, centre, *self._counts(row), values, mean, called.get(b)))
        return bins

    def target_sums(self, name: Name) -> Floats:
        """Return each bin's weight that has a numeric target, and its sums of the target and of the square.

        The targets are taken from an origin of the model's own, so only their spread means anything.
        """
        f, bins = self._slot(name), self._state.bins
        sums: Floats = np.asarray(bins.counts)[f, bins.rows(f), TARGET_WEIGHT : TARGET_SQUARES + 1]
        return sums / float(self._state.layout.scales[0])

    def spread(self, name: Name) -> Spread:
        f, table, bins = self._slot(name), self._state.centroids, self._state.bins
        counts = self._by_class(np.asarray(table.counts)[f, : table.size[f]])
        apart = self._by_class(np.asarray(bins.counts)[f, bins.capacity : bins.missing + 1])
        means = np.asarray(table.means)[f, : table.size[f]].copy()
        return Spread(means, counts, apart, (table.low[f], table.high[f]))

    def evidence(self, name: Name) -> list[tuple[float, float]]:
        """Return each bin's weight of evidence and information value. Both are 0 without an `event`."""
        state, f, found = self._state, self._slot(name), []
        for b in state.bins.rows(f):
            woe, (others, events) = measures.weight_of_evidence(state, f, b), measures.shares(state, f, b)
            is_joined = state.bins.host(f, b) != b  # then its host has the information value of both
            found.append((woe, 0.0 if is_joined else abs((others - events) * woe)))
        return found

    def unbinned(self, x: Any) -> dict[Any, Any]:
        return bayes.unbinned(self._live, x)

    def posterior(self, x: Any, alpha: float, categories: Any, steady: bool = False) -> dict[Any, float]:
        return bayes.posterior(self._live, x, alpha, categories, self, steady)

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
        """Turn rows of statistics into the present weight and class counts of the memory in force."""
        layout, k = self._state.layout, self._state.memories.chosen
        columns = [k, *(layout.column(c) + k for c in self._state.classes.values())]
        present: Floats = np.asarray(counts)[..., columns] / layout.scales[k]
        return present

    def _counts(self, row: Any) -> tuple[float, dict[Name, float]]:
        weight, *counts = self._by_class(row).tolist()
        return weight, dict(zip(self._state.classes, counts, strict=True))


class _GroupView(View):
    """One group of a model. Each read selects that group in the state that all the groups share."""

    def __init__(self, state: State, key: Any) -> None:
        super().__init__(state)
        self._key = key

    @property
    def _live(self) -> State:
        with self.lock:
            groups = self._model.groups
            shared: State = groups.select(self._model, groups.by_key[self._key])
        return shared

    def outline(self) -> tuple[list[Name], Floats]:
        slots = self._state.slots
        return list(slots), self._outline(list(slots.values()))
