"""A scorecard's points as users read them: log odds, or scaled points, by bin and by pair of bins."""

import itertools
from typing import Any

import numpy as np

from streambin.core import target_checks
from streambin.core.method import Floats
from streambin.core.views import View
from streambin.scorecard.card import Card
from streambin.scorecard.scale import Scale


class Points:
    """Reads a card's tables as points that add up to a row's score: a base, one part a feature, one a pair.

    A card keeps a part for every class, and only their differences mean anything. So with two classes the
    points are the log odds of the event, which may be scaled as lenders do, and with more they are centred.

    Every array ends in an axis with a score for each of `labels`: with two classes, the event's alone. The
    base has the shape (labels,), a feature (bins, labels) and a pair (bins, bins, labels).
    """

    def __init__(self, card: Card, views: tuple[View, View], scale: Scale | None) -> None:
        self._card, self._views = card, views
        self.binary = card.n == 2
        self._event = card.event if card.event >= 0 else card.n - 1
        self.labels = [card.labels[self._event]] if self.binary else list(card.labels)
        self.features, self.n_rows = card.names[1:], views[0].rows
        slots = np.asarray(card.pairs.slots)[: card.pairs.size].tolist()
        self._pairs = {
            (card.names[f], card.names[g]): k
            for (f, g), k in sorted(zip(slots, range(len(slots)), strict=True))
        }
        self.pairs = list(self._pairs)
        self.scaling = None if scale is None else (scale.base_points, scale.base_odds, scale.pdo)
        self.is_whole = scale is not None and scale.whole_points
        """Whether every part is rounded, so that a score is the same wherever the parts are added up."""
        self.factor, self._offset = (1.0, 0.0) if scale is None else (scale.factor, scale.offset)
        if scale is not None:
            self._check_event()

    def _check_event(self) -> None:
        if not self.binary:
            raise ValueError(f"scaled points need two classes, but the card has {self._card.n}")
        event = self._views[0].settings.event
        if event is None:
            target_checks.check_default_event(self._card.labels, "scaled points")
        target_checks.check_event(event, self._card.labels, more_to_come=False)

    def view(self, name: Any) -> View:
        """Return the view that has a feature's bins."""
        home: int = self._card.shapes[self._card.slots[name]].home
        return self._views[home]

    def base(self) -> Floats:
        found: Floats = self._read(self._card.parts(0), self._offset)[0]
        return found

    def base_log_odds(self) -> float:
        """Return the event's log odds in the base of a card of two classes, whatever the scale."""
        parts = self._card.parts(0)[0]
        return float(parts[self._event] - parts[1 - self._event])

    def of(self, name: Any) -> Floats:
        return self._as_ruled(name, self._read(self._card.parts(self._card.slots[name])))

    def lines(self) -> dict[Any, list[float]]:
        """Return what `of` gives for the first label and each feature. Reading them together is quicker."""
        if not self.features or self._views[0].settings.has_links:
            return {name: self.of(name)[:, 0].tolist() for name in self.features}
        parts = [self._card.parts(f) for f in range(1, self._card.size)]
        points = iter(self._read(np.concatenate(parts))[:, 0].tolist())
        return {
            name: list(itertools.islice(points, len(part)))
            for name, part in zip(self.features, parts, strict=True)
        }

    def counts(self) -> dict[Any, list[float]]:
        """Return the weight that the card has counted in each feature's bins, followed by zeros."""
        card = self._card
        return dict(
            zip(self.features, np.asarray(card.counts)[1 : card.size, :, card.n].tolist(), strict=True)
        )

    def _as_ruled(self, name: Any, points: Floats) -> Floats:
        """Along the first axis, give a feature's joined bins their host's points, and neutral ones none."""
        view = self.view(name)
        if view.settings.has_links:
            points = points[view.hosts(name)]
            points[view.neutral(name)] = 0.0
        return points

    def of_pair(self, pair: tuple[Any, Any]) -> Floats:
        rows, columns = (self._card.widths[self._card.slots[name]] for name in pair)
        points = self._read(np.asarray(self._card.pairs.table)[self._pairs[pair], :rows, :columns, 0])
        return self._as_ruled(pair[1], self._as_ruled(pair[0], points).swapaxes(0, 1)).swapaxes(0, 1)

    def _read(self, parts: Any, offset: float = 0.0) -> Floats:
        """Only the differences between the classes' parts mean anything."""
        if self.binary:
            parts = (parts[..., self._event] - parts[..., 1 - self._event])[..., None]
        elif self.labels:
            parts = parts - parts.mean(axis=-1, keepdims=True)
        found: Floats = parts * self.factor + offset
        return np.rint(found) + 0.0 if self.is_whole else found  # Adding 0 turns -0 into 0.

    def explain(self, label: Any) -> dict[Any, float]:
        """Return the parts of the score of the row that the card last predicted."""
        card = self._card
        if label is None and not card.n:
            return {}
        if label not in card.labels:
            raise KeyError(f"no class {label!r} has been learned")
        other = label not in self.labels
        if other and self.scaling:
            raise ValueError(f"scaled points refer to the event {self.labels[0]!r}, not to {label!r}")
        places = {name: card.row[f] for name, f in card.slots.items() if card.row[f] >= 0}
        parts = {None: self.base()} | {name: self.of(name)[b] for name, b in places.items()}
        if card.short is not None and not self.is_whole:
            for name in parts:
                parts[name] = parts[name] + self._read(card.short.part(card.slots.get(name, 0)))
        for pair in [pair for pair in self.pairs if pair[0] in places and pair[1] in places]:
            parts[pair] = self.of_pair(pair)[places[pair[0]], places[pair[1]]]
        c, sign = (0, -1) if other else (self.labels.index(label), 1)
        if self.is_whole:
            return {key: int(part[c]) for key, part in parts.items()}
        return {key: sign * float(part[c]) + 0.0 for key, part in parts.items()}
