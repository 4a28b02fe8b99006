"""Making a card for the features and classes of its discretizers, and making it again when those change."""

import math
from typing import Any

import numpy as np

from streambin.core.limits import MAX_ROWS
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.views import View
from streambin.errors import TooManyFieldsError
from streambin.scorecard.card import FIRST_TRUST, Card
from streambin.scorecard.groups import Groups, Shape
from streambin.scorecard.pace import VALUE
from streambin.scorecard.pairs import SEARCH_ROWS
from streambin.scorecard.short_memories import MAX_DELAY

MAX_CARD_NUMBERS = 1 << 23


class CardBuilder:
    """Gives cards whose arrays fit the features and classes of two states.

    A card's arrays have a fixed size. A new feature takes a spare slot if there is one. For any other change,
    a new card is made and what was learned is copied into it, so a failure leaves the old one whole.

    `states` and `views` are by home: those of the user's discretizer, and those of the text that it passes.
    """

    def __init__(self, bins: State, words: State, delay: int | None, pairs: int) -> None:
        self.states, self.views = (bins, words), (View(bins), View(words))
        self.delay, self.pairs = delay, pairs

    def places(self) -> int:
        """Return the most bins that a feature may have."""
        return max(sum(view.settings.room) + 1 for view in self.views)

    def homes(self) -> dict[Any, int]:
        """Return the features that a card should have, in order, each with its home."""
        bins, words = self.views
        passed = [name for name in words.features() if name in bins.text]
        return dict.fromkeys(bins.features(), 0) | dict.fromkeys(passed, 1)

    def check(self, features: int, classes: int) -> None:
        """Refuse a card whose counts, points and recent rows would take too much memory."""
        recent = SEARCH_ROWS
        if self.delay is not None and self.delay < MAX_DELAY:
            recent = max(recent, self.delay)
        if (features + 1) * (self.places() * (10 * classes + 9) + recent) > MAX_CARD_NUMBERS:
            raise TooManyFieldsError(
                f"a scorecard of {features:,} features and {classes:,} classes needs more than"
                f" {MAX_CARD_NUMBERS:,} numbers: use fewer features, or lower max_bins"
            )

    def empty(self, features: int = 0) -> Card:
        """Return a card with room for so many features, and none in it."""
        return Card(_slots_for(features), self.places(), list(self.views[0].classes), self.delay, self.pairs)

    def start(self) -> Card:
        """Return a card without features, which knows how common each class has been."""
        card = self.empty()
        counts = self.views[0].longest().totals()[1:]
        unit = self.views[0].row_weight
        set_totals(card, counts, counts / unit, unit)
        return card

    def enter(self, card: Card, name: Any, home: int) -> None:
        """Give a feature the next slot, with the bins that it has now."""
        f, view, state = card.size, self.views[home], self.states[home]
        places, cuts = view.places(name), view.cut_points(name)
        shape = Shape(home, Groups.of(state, state.slots[name]) if view.is_categorical(name) else None)
        card.widths[f], card.intervals[f] = len(places), sum(id >= 0 for id, _ in places)
        np.asarray(card.cuts)[f, : len(cuts)] = cuts
        card.names[f:], card.shapes[f:], card.slots[name], card.size = [name], [shape], f, f + 1

    def blank(self, card: Card) -> Card:
        """Return a card with the same bins, trends and choice of pairs, that has learned nothing else.

        A feature with thin categories keeps its expected counts, and is in no pair.
        """
        new = self.empty(card.size - 1)
        for name, f in card.slots.items():
            self.enter(new, name, card.shapes[f].home)
        np.asarray(new.signs)[:], np.asarray(new.turns)[:] = card.signs, card.turns
        thin = np.asarray(card.priors) > 0
        np.asarray(new.priors)[:], np.asarray(new.counts)[thin] = card.priors, np.asarray(card.counts)[thin]
        pairs = np.asarray(card.pairs.slots)[: card.pairs.size]
        pairs = pairs[~thin[pairs].any(axis=1)]
        np.asarray(new.pairs.slots)[: len(pairs)], new.pairs.size, new.event = pairs, len(pairs), card.event
        return new

    def refit(self, card: Card, names: list[Any], slots: int, places: int) -> Card:
        """Return a copy with only the features in `names`, and with the discretizer's classes."""
        labels = list(self.views[0].classes)
        self.check(len(names), len(labels))
        new = Card(slots, places, labels, self.delay, self.pairs)
        _copy(card, new, names)
        return new

    def with_classes(self, card: Card) -> Card:
        """Return a copy that has the discretizer's present classes."""
        return self.refit(card, card.names[1:], card.row.shape[0], card.points.shape[1])

    def with_room(self, card: Card) -> Card:
        """Return the card, or a copy that has room for all that there is and nothing that has gone."""
        homes = self.homes()
        names = [name for name in card.names[1:] if self._is_same(card, name, homes.get(name))]
        slots, places = card.row.shape[0], card.points.shape[1]
        wanted = _slots_for(len(homes)), max(places, self.places())
        nothing_gone = len(names) == card.size - 1
        if wanted == (slots, places) and nothing_gone and card.labels == list(self.views[0].classes):
            return card
        self.check(len(homes), len(self.views[0].classes))
        return self.refit(card, names, *wanted)

    def _is_same(self, card: Card, name: Any, home: int | None) -> bool:
        """Tell whether a feature of the card still has that home, and is of the same kind."""
        shape = card.shapes[card.slots[name]]
        was_categorical = shape.groups is not None
        return home == shape.home and self.views[shape.home].is_categorical(name) == was_categorical

    def admit(self, card: Card) -> None:
        """Start each new feature from what its discretizer has counted."""
        homes = self.homes()
        new = [name for name in homes if name not in card.slots]
        if not new:
            return
        views = [view.longest() for view in self.views]
        for name in new:
            view = views[homes[name]]
            for b, line in enumerate(view.pooled_counts(name)[:, 1:].tolist()):
                by_class = dict(zip(view.classes, line, strict=True))
                counts = [by_class.get(label, 0.0) for label in card.labels]
                np.asarray(card.counts)[card.size, b] = [*counts, sum(counts)]
            card.trust[card.size, VALUE] = FIRST_TRUST / math.sqrt(len(homes))
            self.enter(card, name, homes[name])


def set_totals(card: Card, weights: Floats, rows: Floats, unit: float) -> None:
    """Start the class totals and shares from each class's weight and rows, which came in no known order."""
    shares = card.shares
    np.asarray(card.counts)[0, 0], card.unit = [*weights, weights.sum()], unit
    shares.seen = shares.age = math.ceil(min(rows.sum(), MAX_ROWS // 2))
    if shares.seen:
        np.asarray(shares.means)[:] = rows / rows.sum(), weights / shares.seen
        shares.memory = shares.seen
    card.weigh_classes()


def _slots_for(features: int) -> int:
    """Return a power of two, so that features that come one by one seldom need a new card."""
    return 1 << features.bit_length()


def _copy(old: Card, new: Card, names: list[Any]) -> None:
    """Give an empty card the features in `names`, and what was learned of the classes that both have."""
    kept = [0, *(old.slots[name] for name in names)]
    places = {label: c for c, label in enumerate(old.labels)}
    ours = [c for c, label in enumerate(new.labels) if label in places]
    theirs = [places[new.labels[c]] for c in ours]
    new.names, new.shapes = [None, *names], [old.shapes[f] for f in kept]
    new.slots, new.size, new.unit = {name: f for f, name in enumerate(names, 1)}, len(kept), old.unit
    for key in ("widths", "intervals", "signs", "turns", "row", "values", "priors", "trust"):
        np.asarray(getattr(new, key))[: len(kept)] = np.asarray(getattr(old, key))[kept]
    source, target = _by_place(old.cuts, new.cuts, kept)
    target[:] = source
    source, target = _by_place(old.points, new.points, kept)
    target[..., ours] = source[..., theirs]
    _copy_counts(old.counts, new.counts, kept, ours, theirs)
    _copy_pace(old.pace, new.pace)
    _copy_classes(old, new, kept, ours, theirs)
    # Recent rows and pairs refer to classes by their places, so they last only while no class has gone.
    same_classes = new.labels[: old.n] == old.labels
    new.pairs.clock = new.pairs.first = old.pairs.clock
    if same_classes:
        _copy_pairs(old, new, kept)
    if old.short is not None and same_classes:
        _copy_short(old.short, new.short, kept, ours)
    new.weigh_classes()


def _by_place(old: Any, new: Any, kept: list[int]) -> tuple[Any, Any]:
    """Return the parts of two tables by slot and place that both have room for."""
    places = min(old.shape[1], new.shape[1])
    return np.asarray(old)[kept, :places], np.asarray(new)[: len(kept), :places]


def _copy_counts(old: Any, new: Any, kept: list[int], ours: list[int], theirs: list[int]) -> None:
    """Copy a table whose last axis has each class's count, and then their sum."""
    source, target = _by_place(old, new, kept)
    target[..., ours] = source[..., theirs]
    all_kept = len(theirs) == source.shape[-1] - 1
    target[..., -1] = source[..., -1] if all_kept else target.sum(axis=-1)


def _copy_pace(old: Any, new: Any) -> None:
    new.lately, new.usually, new.wear, new.steps = old.lately, old.usually, old.wear, old.steps


def _copy_classes(old: Card, new: Card, kept: list[int], ours: list[int], theirs: list[int]) -> None:
    """Copy the class shares and the backlog."""
    for key in ("seen", "age", "strayed", "run", "reach", "memory"):
        setattr(new.shares, key, getattr(old.shares, key))
    new.shares.last = dict(zip(theirs, ours, strict=True)).get(old.shares.last, -1)
    means = np.asarray(new.shares.means)
    means[..., ours] = np.asarray(old.shares.means)[..., theirs]
    left = means[:, :1].sum(axis=2, keepdims=True)
    if len(ours) < old.n:
        means /= np.where(left > 0, left, 1.0)
    for key in ("turns", "wear", "luck", "debts"):
        np.asarray(getattr(new.backlog, key))[ours] = np.asarray(getattr(old.backlog, key))[theirs]
    for c, before in zip(ours, theirs, strict=True):
        new.backlog.fill(c, *old.backlog.rows(before, kept[1:]))


def _copy_pairs(old: Card, new: Card, kept: list[int]) -> None:
    """Copy the recent rows, and the pairs of which both features are left."""
    source, pairs = old.pairs, new.pairs
    pairs.first = source.first
    np.asarray(pairs.rows)[:, : len(kept)] = np.asarray(source.rows)[:, kept]
    for key in ("labels", "rivals", "weights", "misses"):
        np.asarray(getattr(pairs, key))[:] = getattr(source, key)
    side = min(source.side, pairs.side)
    for k, (f, g) in enumerate(np.asarray(source.slots)[: source.size].tolist()):
        both = [new.slots.get(old.names[one], 0) for one in (f, g)]
        if all(both) and all(map(new.may_pair, both)) and pairs.size < pairs.most:
            j, pairs.size = pairs.size, pairs.size + 1
            np.asarray(pairs.slots)[j] = both
            pairs.born[j], pairs.merits[j] = source.born[k], source.merits[k]
            np.asarray(pairs.table)[j, :side, :side, :, : old.n] = np.asarray(source.table)[k, :side, :side]


def _copy_short(old: Any, new: Any, kept: list[int], classes: list[int]) -> None:
    """Copy the short memories."""
    for source, target in ((old.fresh, new.fresh), (old.stale, new.stale)):
        _copy_counts(source.table, target.table, kept, classes, classes)
        target.clock = source.clock
    np.asarray(new.rows)[:, : len(kept)] = np.asarray(old.rows)[:, kept]
    np.asarray(new.labels)[:], np.asarray(new.weights)[:] = old.labels, old.weights
    np.asarray(new.trust)[[*range(len(kept)), new.shared]] = np.asarray(old.trust)[[*kept, old.shared]]
    _copy_pace(old.pace, new.pace)
