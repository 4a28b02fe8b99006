"""Keeping a card in line with the features, classes and bins of its discretizers."""

import math
from typing import Any, NamedTuple

import numpy as np

from streambin.core import grouping, retuning
from streambin.core.arrays import room
from streambin.core.card.moving import Mover, unpair
from streambin.core.card.weights import FIRST_TRUST, Card
from streambin.core.state import State
from streambin.core.views import View
from streambin.errors import RecordError

MAX_CARD_NUMBERS = 1 << 23
_SIGNS = {"up": 1, "peak": 1, "down": -1, "valley": -1}


class Shape(NamedTuple):
    """The number of a feature's view and, if it is categorical, the group of each category by its key."""

    home: int
    groups: dict[float, int] | None


class Follower:
    """`views` are those of the user's discretizer, and of the one that groups the text which it passes."""

    def __init__(self, views: tuple[View, View], delay: int | None, pairs: int) -> None:
        self.views, self.delay, self.pairs = views, delay, pairs
        self.states = views[0]._live, views[1]._live  # noqa: SLF001

    def places(self) -> int:
        """Return the most bins that a feature may have."""
        return max(sum(view.settings.room[:2]) + 1 for view in self.views)

    def homes(self) -> dict[Any, int]:
        """Return the features that a card should have, in order, each with the number of its view."""
        bins, words = self.views
        passed = [name for name in words.features() if name in bins.text]
        return dict.fromkeys(bins.features(), 0) | dict.fromkeys(passed, 1)

    def drop_words(self) -> None:
        """Forget the text features and the classes that the user's discretizer has dropped."""
        bins, words = self.states
        features = dict.fromkeys(name for name in words.slots if name not in bins.text)
        classes = dict.fromkeys(label for label in words.classes if label not in bins.classes)
        if features or classes:
            words.become(retuning.without(words, features, classes, words.settings))

    def check(self, card: Card, features: int, classes: int) -> None:
        if (features + 1) * (self.places() * (10 * classes + 9) + card.recent.length) > MAX_CARD_NUMBERS:
            raise RecordError(
                f"a scorecard of {features:,} features and {classes:,} classes needs more than"
                f" {MAX_CARD_NUMBERS:,} numbers: use fewer features, or lower max_bins"
            )

    def empty(self, features: int = 0) -> Card:
        return Card(features + 1, self.places(), list(self.views[0].classes), self.delay, self.pairs)

    def start(self) -> Card:
        """Return a card without features, which knows how common each class has been."""
        card = self.empty()
        counts = self.views[0].longest().totals()[1:].tolist()
        np.asarray(card.fresh.table)[0, 0, 0] = [*counts, sum(counts)]
        return card

    def enter(self, card: Card, name: Any, home: int) -> None:
        """Give a feature the next slot, with the bins that it has now."""
        f, view, state = card.size, self.views[home], self.states[home]
        places, cuts = view.places(name), view.cut_points(name)
        shape = Shape(
            home, grouping.groups_of(state, state.slots[name]) if view.is_categorical(name) else None
        )
        card.widths[f], card.intervals[f] = len(places), sum(id >= 0 for id, _ in places)
        np.asarray(card.cuts)[f, : len(cuts)] = cuts
        card.names[f:], card.shapes[f:], card.slots[name], card.size = [name], [shape], f, f + 1

    def refit(self, card: Card, names: list[Any], slots: int, places: int) -> Card:
        """Return a copy with only the features in `names`, and with the discretizer's classes."""
        labels = list(self.views[0].classes)
        self.check(card, len(names), len(labels))
        new = Card(slots, places, labels, self.delay, self.pairs)
        kept, known = [0, *(card.slots[name] for name in names)], {y: c for c, y in enumerate(card.labels)}
        ours = np.array([c for c, label in enumerate(labels) if label in known], dtype=np.intp)
        theirs = np.array([known[labels[c]] for c in ours], dtype=np.intp)
        new.names, new.shapes = [None, *names], [card.shapes[f] for f in kept]
        new.slots, new.size = {name: f for f, name in enumerate(names, 1)}, len(kept)
        for old, table in zip(card.arrays(), new.arrays(), strict=True):
            source, target = np.asarray(old)[kept], np.asarray(table)[: len(kept)]
            if source.ndim in (2, 4):  # by place
                source, target = source[:, :places], target[:, : source.shape[1]]
            if source.ndim == 4:
                target[..., ours] = source[..., theirs]
                if target.shape[3] > new.n:  # counts, which end in their sum
                    target[..., new.n] = source[..., card.n] if len(ours) == card.n else target.sum(axis=3)
            else:
                target[:] = source
        np.asarray(new.shared)[:] = card.shared
        np.asarray(new.mean_misses)[:] = card.mean_misses
        new.fresh.clock, new.stale.clock = card.fresh.clock, card.stale.clock
        if labels[: card.n] != card.labels:  # the recent rows and the pairs are those of other classes
            new.recent.first = new.stale.clock = new.fresh.clock
            return new
        new.recent.first = card.recent.first
        np.asarray(new.recent.rows)[:, : len(kept)] = np.asarray(card.recent.rows)[:, kept]
        for key in ("labels", "rivals", "weights", "misses"):
            np.asarray(getattr(new.recent, key))[:] = getattr(card.recent, key)
        side, pairs = min(card.pairs.side, new.pairs.side), new.pairs
        for k, (f, g) in enumerate(np.asarray(card.pairs.slots)[: card.pairs.size].tolist()):
            both = [new.slots.get(card.names[one], 0) for one in (f, g)]
            if all(both) and all(map(new.may_pair, both)) and pairs.size < pairs.most:
                j, pairs.size = pairs.size, pairs.size + 1
                np.asarray(pairs.slots)[j] = both
                pairs.born[j], pairs.merits[j] = card.pairs.born[k], card.pairs.merits[k]
                np.asarray(pairs.table)[j, :side, :side, :, : card.n] = np.asarray(card.pairs.table)[
                    k, :side, :side
                ]
        return new

    def with_classes(self, card: Card) -> Card:
        return self.refit(card, card.names[1:], card.row.shape[0], card.points.shape[1])

    def with_room(self, card: Card) -> Card:
        """Return the card, or a copy that has room for all that there is and nothing that has gone."""
        homes = self.homes()
        names = [name for name in card.names[1:] if self._is_same(card, name, homes.get(name))]
        slots, places = card.row.shape[0], card.points.shape[1]
        wanted = room(slots, len(homes) + 1), max(places, self.places())
        if (
            wanted == (slots, places)
            and len(names) == card.size - 1
            and card.labels == [*self.views[0].classes]
        ):
            return card
        self.check(card, len(homes), len(self.views[0].classes))
        return self.refit(card, names, *wanted)

    def _is_same(self, card: Card, name: Any, home: int | None) -> bool:
        shape = card.shapes[card.slots[name]]
        return home == shape.home and self.views[shape.home].is_categorical(name) == (
            shape.groups is not None
        )

    def admit(self, card: Card) -> None:
        """Start each new feature from what its discretizer has counted."""
        homes = self.homes()
        new = [name for name in homes if name not in card.slots]
        views = [view.longest() for view in self.views if new]
        for name in new:
            for b, one in enumerate(views[homes[name]].bins(name)):
                counts = [one.class_counts.get(label, 0.0) for label in card.labels]
                np.asarray(card.fresh.table)[card.size, b, 0] = [*counts, sum(counts)]
            card.trust[card.size, 0, 0] = FIRST_TRUST / math.sqrt(len(homes))
            self.enter(card, name, homes[name])

    def regroup(self, card: Card, f: int, state: State) -> None:
        """Follow the groups of a categorical feature."""
        (home, old), g, before = card.shapes[f], state.slots[card.names[f]], card.intervals[f]
        new, after = grouping.groups_of(state, g), state.bins.size[g]
        if new != old:
            table = state.bins.categories
            centroids = {key: j for j, key in enumerate(table.entries(g)[0].tolist(), table.start[g])}
            keys = sorted({*old, *new, *centroids})
            mover = Mover(card, len(keys) + card.widths[f])
            for key in keys:
                mover.meet(old.get(key, before + 1), new.get(key, after + 1))
                if key in centroids:
                    mover.hold_category(state, centroids[key], home == 0)  # the text has its own classes
            mover.move(f, after, Shape(home, new))

    def set_trends(self, card: Card) -> None:
        """Take the way that each feature's points must go from the event rates of its bins."""
        view = self.views[0].longest()
        for name, f in card.slots.items() if view.settings.rules else ():
            trend, shape = view.settings.of(name).trend, card.shapes[f]
            if trend != "none" and shape.groups is None:
                counts = [one.class_counts for one in view.bins(name)[: card.intervals[f]]]
                rates = [one.get(view.event, 0.0) / (sum(one.values()) or math.nan) for one in counts]  # type: ignore[arg-type]
                card.signs[f], card.turns[f] = _way(trend, rates)
                unpair(card, f)


def _way(trend: str, rates: list[float]) -> tuple[int, int]:
    """Return the sign and the turn. An empty bin's rate is NaN."""
    held = [b for b, rate in enumerate(rates) if not math.isnan(rate)] or [0]
    top, bottom, last = max(held, key=rates.__getitem__), min(held, key=rates.__getitem__), len(rates) - 1
    if trend == "auto":
        trend = "peak" if held[0] < top < held[-1] else "valley" if held[0] < bottom < held[-1] else trend
    if trend not in _SIGNS:
        trend = "down" if rates[held[-1]] < rates[held[0]] else "up"
    return _SIGNS[trend], {"peak": top, "valley": bottom}.get(trend, last)
