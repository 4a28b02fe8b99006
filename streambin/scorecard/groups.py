"""Following a refresh of a categorical feature, whose categories may have changed groups."""

from typing import Any, NamedTuple

import numpy as np

from streambin.core import category_refresh
from streambin.core.category_flags import GROUP, UNLISTED
from streambin.core.method import Floats
from streambin.core.state import State
from streambin.core.views import View
from streambin.scorecard.card import Card
from streambin.scorecard.mover import Mover

# Categories are thin if they are more than so many, and shrinking leaves less than this of their differences.
FEW_CATEGORIES, THICK = 16, 0.95


class Groups(NamedTuple):
    """The groups of a categorical feature: the sorted keys that they list, and the place of each."""

    checksum: int
    keys: Floats
    places: Any

    @classmethod
    def of(cls, state: State, g: int) -> "Groups":
        keys, marks, _ = state.bins.categories.entries(g)
        listed = marks[:, GROUP] != UNLISTED
        return cls(state.bins.categories.checksum(g), keys[listed], marks[listed, GROUP].astype(np.intp))

    def place(self, keys: Floats, otherwise: int) -> Any:
        """Return the group of each of these keys, or `otherwise` for one that is in none."""
        found = np.full(len(keys), otherwise)
        _, theirs, ours = np.intersect1d(keys, self.keys, assume_unique=True, return_indices=True)
        found[theirs] = self.places[ours]
        return found


class Shape(NamedTuple):
    """A feature's home, and its groups if it is categorical."""

    home: int
    groups: Groups | None


def regroup(card: Card, f: int, state: State) -> None:
    """Carry the tables of the card's slot `f` over to the groups that the feature now has in `state`."""
    old, g = card.shapes[f].groups, state.slots[card.names[f]]
    if state.bins.categories.checksum(g) != old.checksum or state.bins.size[g] != card.intervals[f]:
        take_groups(card, f, state)


def take_groups(card: Card, f: int, state: State) -> None:
    """Do as `regroup` does even if the groups are the same, which gives them the counts to be expected."""
    (home, old), g = card.shapes[f], state.slots[card.names[f]]
    new, size = Groups.of(state, g), state.bins.size[g]
    keys, counts, shrunk = category_refresh.tracked(state, g)
    if state.settings.of(card.names[f]).groups:  # no label chose these groups, so their counts are fair
        labelled = counts[:, 1:].sum(axis=1, keepdims=True)
        shrunk = counts[:, 1:] / np.where(labelled > 0, labelled, 1.0)
    # The bin of rare values comes after the groups and the bin of missing values.
    before, after = old.place(keys, card.intervals[f] + 1), new.place(keys, size + 1)
    links = np.zeros((card.intervals[f] + 2, size + 2))
    np.add.at(links, (before, after), counts[:, 0])
    links[-1, -1] += state.bins.categories.entries(g)[2][0, 0] / state.layout.scales[0]
    mover = Mover(card, links.size + card.widths[f])
    for b, to in np.argwhere(links).tolist():
        mover.link(b, to, links[b, to])
    # Categories were grouped by their own labels, so the raw counts of thin ones promise more than new
    # rows will keep. Their shrunk shares do not.
    expected = np.zeros((size + 2, card.n + 1))
    columns = [card.labels.index(label) for label in state.classes]
    np.add.at(expected, np.ix_(after, columns), counts[:, 1:].sum(axis=1, keepdims=True) * shrunk)
    if state.bins.has_links:
        view = View(state)
        own, hosts = view.bins(card.names[f]), view.hosts(card.names[f])
        for joined, host in zip(own[size:], hosts[size:], strict=True):
            if host < size:
                expected[host, columns] += list(joined.class_counts.values())
    expected[:, -1] = expected.sum(axis=1)
    prior = _prior_if_thin(counts[:, 1:] / state.layout.weighting.unit, shrunk)
    mover.regroup(f, Shape(home, new), expected.data, size, prior)


def _prior_if_thin(counts: Floats, shrunk: Floats) -> float:
    """Return the rows of the prior that shrank these categories, or 0 if it hardly changed them."""
    rows = counts.sum(axis=1)
    if np.count_nonzero(rows) <= FEW_CATEGORIES:
        return 0.0
    counts, shrunk, rows = counts[rows > 0], shrunk[rows > 0], rows[rows > 0]
    usual = counts.sum(axis=0) / rows.sum()
    raw, left = (np.abs(shares - usual).sum(axis=1) for shares in (counts / rows[:, None], shrunk))
    kept = np.clip(left / np.maximum(raw, 1e-12), 1e-6, 1.0)
    if np.average(kept, weights=rows) > THICK:
        return 0.0
    return float(np.median(rows * (1 - kept) / kept))
