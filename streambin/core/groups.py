"""The centroids and bins of every group, for a model with `by`."""

from collections.abc import Iterator
from typing import Any

from streambin.core.arrays import filled, grown, room
from streambin.core.auto_halflife import Memories
from streambin.core.bins import IDENTIFIER
from streambin.core.clock import Clock
from streambin.core.effective_rows import N_SUMS
from streambin.core.limits import GROUP_NUMBERS, MAX_GROUP_NUMBERS
from streambin.core.refreshing import settle
from streambin.core.settings import Settings
from streambin.core.state import State
from streambin.errors import TooManyFieldsError, option

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

if not cython.compiled:
    from streambin.core.uncompiled import prefetch

NAN = float("nan")
FETCHED = 16  # the features of a group that are asked for ahead; later ones follow in order anyway
A_LINE = 8  # numbers in a line of the processor's cache
MEMORY_NUMBERS = 1024  # what the memories of `halflife="auto"` add to a group


def new_state(settings: Settings) -> State:
    """Return the state of a model that has learned nothing."""
    state = State(settings)
    if settings.by is not None:
        state.groups = Groups(settings)
    return state


class Group:
    """What one group has of its own, apart from numbers in the tables of `Groups`.

    `line` is its line in the tables by group, and `slots` gives the slot of each of its features. Most groups
    get all their features at once, in the `in_line` slots from `first` on, which saves looking them up.
    """

    def __init__(self, key: Any, line: int, clock: Clock, memories: Memories) -> None:
        self.key, self.line = key, line
        self.first = self.in_line = 0
        self.slots: dict[Any, int] = {}
        self.clock, self.memories = clock, memories
        self.rows = self.refreshes = 0
        self.last_row = 0  # the model's rows just after this group's last one
        self.revision = 0  # that of `Groups` when this group's bins last changed
        self.first_targets: list[float] = []
        self.origin = NAN
        self.packed: Any = None  # for `snapshots.groups`

    def take_reading(self, other: "Group") -> None:
        """Take all that another group has beside its slots, and keep this one's half-life."""
        self.rows, self.refreshes, self.last_row = other.rows, other.refreshes, other.last_row
        self.revision, self.first_targets, self.origin = other.revision, other.first_targets, other.origin
        self.clock.become(other.clock)
        if self.memories.n > 1 and other.memories.n > 1:
            self.memories.set(other.memories.reading())


class Groups:
    """All groups' features, in the tables of one `State`.

    A state for each group would cost some fifty small arrays, and a row would wait on the memory for each.
    So `shared` has a slot for each feature of each group, and `select` makes it look like one group's
    state: it gets that group's `slots`, clock and totals. All that learns, refreshes, merges or reads a
    state then works on a group as it is, as on a model of that group's rows alone.

    The model's own state has the pooled bins. It decides the classes, and of what kind each feature is, so
    that those mean the same in every group.

    `by_key` has the groups in the order first seen. While a group is not selected, its numbers are kept here:

    - `totals`, of shape (groups, columns), and `scales`, of shape (groups, sums), as in `State` and `Layout`.
    - `weights`, of shape (groups, classes, 4), as in `Weighting`.

    Call `put_down` before reading those, or a `Group`. Hold the model's lock, even to read.
    """

    def __init__(self, settings: Settings) -> None:
        self.shared = State(settings)
        self.shared.holds_groups = True
        self.by_key: dict[Any, Group] = {}
        self.selected: Any = None
        self.fetched: Any = None  # the group whose numbers are on their way already
        self.is_learning = False
        self.totals = filled((0, self.shared.bins.width), 0.0)
        self.scales = filled((0, self.shared.layout.size), 1.0)
        self.weights = filled((0, 1, N_SUMS), 0.0)
        self.key_numbers = 0  # the room that the keys take
        self.revision = 0  # rises whenever a group's bins change
        self.changed: dict[Any, Group] = {}  # in the order of their revisions
        self.rows_without_key = self.rows_past_limit = 0

    def find(self, key: Any) -> Group | None:
        """Return a key's group to learn a row, and have the processor fetch what that needs.

        A group's numbers are seldom in the cache. Asked for together, they take about as long as one.
        """
        group = self.by_key.get(key)
        if group is not None and group is not self.fetched:
            self._fetch_to_learn(group)
        self.fetched, self.is_learning = None, True
        return group

    def find_to_bin(self, key: Any) -> Group | None:
        """Do the same to bin a row. If the last row was learned, this one probably will be too."""
        group = self.by_key.get(key)
        if group is not None:
            self._fetch_to_bin(group)
            if self.is_learning:
                self._fetch_to_learn(group)
                self.fetched = group
        self.is_learning = False
        return group

    def _fetch_to_bin(self, group: Group) -> None:
        if not cython.compiled:
            return
        bins = self.shared.bins
        for f in range(group.first, group.first + min(group.in_line, FETCHED)):
            prefetch(cython.address(self.shared.mature[f]))
            bins.fetch(f)

    def _fetch_to_learn(self, group: Group) -> None:
        if not cython.compiled:
            return
        shared, g = self.shared, group.line
        bins, centroids = shared.bins, shared.centroids
        prefetch(cython.cast(cython.p_void, group.slots))
        prefetch(cython.cast(cython.p_void, group.clock))
        prefetch(cython.address(group.clock.now))
        prefetch(cython.address(self.totals[g, 0]))
        prefetch(cython.address(self.scales[g, 0]))
        prefetch(cython.address(self.weights[g, 0, 0]))
        for f in range(group.first, group.first + min(group.in_line, FETCHED)):
            prefetch(cython.address(shared.seen[f]))
            prefetch(cython.address(shared.due[f]))
            prefetch(cython.address(centroids.total[f]))
            prefetch(cython.address(bins.cuts[f, 0]))
            prefetch(cython.address(bins.counts[f, 0, 0]))
            for j in range(min(centroids.capacity // A_LINE, A_LINE)):
                prefetch(cython.address(centroids.means[f, j * A_LINE + A_LINE - 1]))
                if centroids.n_foci:  # a value's rank is then found by adding up the weights
                    prefetch(cython.address(centroids.counts[f, j * A_LINE + A_LINE - 1, 0]))

    def select(self, pooled: State, group: Group) -> State:
        """Return the shared state as that of one group. It is so until another is selected."""
        shared = self.shared
        if shared.unsettled or self._lags(pooled):
            self.follow(pooled)
        if group is self.selected:
            return shared
        self.put_down()
        g, layout = group.line, shared.layout
        for c in range(shared.bins.width):
            shared.totals[c] = self.totals[g, c]
        for k in range(layout.size):
            layout.scales[k] = self.scales[g, k]
        for c in range(layout.weighting.sums.shape[0]):
            for k in range(layout.weighting.sums.shape[1]):
                layout.weighting.sums[c, k] = self.weights[g, c, k]
        layout.weighting.update()
        shared.slots, shared.clock, shared.memories = group.slots, group.clock, group.memories
        shared.rows, shared.refreshes, shared.centroids.calm_until = group.rows, group.refreshes, 0.0
        if not layout.stride:
            shared.first_targets, layout.origin = group.first_targets, group.origin
        if shared.memories.n > 1:
            shared.memories.reserve(shared.bins.width)
        self.selected = group
        return shared

    def put_down(self) -> None:
        """Finish any refresh that the selected group is owed, and write back its numbers."""
        shared, group = self.shared, self.selected
        if group is None:
            return
        if shared.unsettled:
            settle(shared)
        g, layout = group.line, shared.layout
        for c in range(shared.bins.width):
            self.totals[g, c] = shared.totals[c]
        for k in range(layout.size):
            self.scales[g, k] = layout.scales[k]
        for c in range(layout.weighting.sums.shape[0]):
            for k in range(layout.weighting.sums.shape[1]):
                self.weights[g, c, k] = layout.weighting.sums[c, k]
        if shared.refreshes != group.refreshes:
            self.note_change(group)
        group.rows, group.refreshes = shared.rows, shared.refreshes
        if not layout.stride:
            group.first_targets, group.origin = shared.first_targets, layout.origin
        self.selected = None

    def note_change(self, group: Group) -> None:
        self.revision += 1
        group.revision = self.revision
        self.changed.pop(group.key, None)
        self.changed[group.key] = group

    def _lags(self, pooled: State) -> bool:
        return self.shared.bins.width != pooled.bins.width or self.shared.settings is not pooled.settings

    def follow(self, pooled: State) -> None:
        """Select no group, and give them all the model's classes and event."""
        self.put_down()
        if self._lags(pooled):
            self.reserve(pooled, len(self.by_key))
            self.shared.settings = pooled.settings
            self.shared.admit((), (), pooled.classes)

    def each(self, pooled: State, keys: Any = None) -> Iterator[State]:
        """Select each group in turn, or each that has one of these `keys`."""
        for key in self.by_key if keys is None else keys:
            if key in self.by_key:
                yield self.select(pooled, self.by_key[key])
        self.put_down()

    def reserve(self, pooled: State, groups: int) -> None:
        """Make room for so many groups with the model's classes, or fail and change nothing."""
        known, width = self.totals.shape[0], pooled.bins.width
        if groups > known or width > self.totals.shape[1]:
            n, classes = room(known, groups), max(len(pooled.classes), 1)
            totals, scales = (
                grown(self.totals, (n, width), 0.0),
                grown(self.scales, (n, self.scales.shape[1]), 1.0),
            )
            weights = grown(self.weights, (n, classes, N_SUMS), 0.0)
            self.totals, self.scales, self.weights = totals, scales, weights

    def add(self, pooled: State, key: Any) -> Group:
        """Return a new group that has learned nothing."""
        shared, clock = self.shared, Clock()
        self.reserve(pooled, len(self.by_key) + 1)
        clock.tune(*shared.settings.ageing)
        memories = Memories(shared.memories.n) if shared.memories.n > 1 else shared.memories
        group, size = Group(key, len(self.by_key), clock, memories), _numbers_in(key)
        self.by_key[key] = group
        self.key_numbers += size
        return group

    def slot(self, group: Group, name: Any, pooled_slot: int) -> int:
        """Return the slot of a group's feature, or -1."""
        f, names = group.first + pooled_slot, self.shared.names
        if pooled_slot < group.in_line and names[f] is name:
            return f
        return group.slots.get(name, -1)

    def admit(self, pooled: State, group: Group, names: Any, categorical: Any) -> None:
        """Give a group these features, as `State.admit` does."""
        self.select(pooled, group).admit(names, (), (), categorical)
        self.line_up(group)

    def line_up(self, group: Group) -> None:
        """Note how many of a group's features lie side by side. Call it after the group has gained some."""
        slots = list(group.slots.values())
        first, n = slots[0] if slots else 0, 0
        while n < len(slots) and slots[n] == first + n:
            n += 1
        group.first, group.in_line = first, n

    def own_slot(self, group: Group, name: Any, pooled_slot: int) -> int:
        """Return the slot whose bins a group's feature gets, or -1 while it gets the pooled ones."""
        f, shared = self.slot(group, name, pooled_slot), self.shared
        if shared.unsettled:
            settle(shared)
        if (
            f < 0
            or not shared.mature[f]
            or (shared.bins.has_categories and shared.bins.kinds[f] == IDENTIFIER)
        ):
            return -1
        return f

    def has_room(self, pooled: State, new_keys: list[Any], new_slots: int) -> bool:
        """Tell whether so many more groups and features are within the limits."""
        if new_keys and len(self.by_key) + len(new_keys) > pooled.settings.max_groups:
            return False
        return self._numbers(pooled, len(pooled.classes), new_keys, new_slots) <= MAX_GROUP_NUMBERS

    def check_room(self, like: State, n_classes: int) -> None:
        """Raise TooManyFieldsError if the groups would not fit with these settings and so many classes."""
        if self._numbers(like, n_classes, [], 0) > MAX_GROUP_NUMBERS:
            raise TooManyFieldsError(
                f"{len(self.by_key):,} groups and {n_classes:,} classes need more than {MAX_GROUP_NUMBERS:,}"
                f" counts: bin fewer features, or lower {option('n_centroids')} or {option('max_groups')}"
            )

    def _numbers(self, like: State, n_classes: int, new_keys: list[Any], new_slots: int) -> int:
        """Count the numbers that the groups would hold. Two classes always fit, however late they come."""
        n_classes = max(n_classes, 2)
        a_group = GROUP_NUMBERS + like.layout.column(n_classes) + N_SUMS * n_classes
        if like.memories.n > 1:
            a_group += MEMORY_NUMBERS
        in_keys = self.key_numbers + sum([_numbers_in(key) for key in new_keys])
        in_slots = (len(self.shared.names) + new_slots) * like.numbers_a_feature(n_classes)
        return int(in_slots + (len(self.by_key) + len(new_keys)) * a_group + in_keys)

    def __sizeof__(self) -> int:
        tables = self.totals.nbytes + self.scales.nbytes + self.weights.nbytes
        in_objects = 8 * (GROUP_NUMBERS * len(self.by_key) + self.key_numbers)
        return int(object.__sizeof__(self) + self.shared.__sizeof__() + tables + in_objects)


def _numbers_in(key: Any) -> int:
    """Return the room that a key takes, in numbers of eight bytes."""
    parts = key if type(key) is tuple else (key,)
    return sum([2 + len(part.encode()) // 8 if type(part) is str else 2 for part in parts])
