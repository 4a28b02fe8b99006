"""A feature's bins as a record of the history, and noticing which features need a new one."""

import hashlib
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from streambin.core.values import as_name, name_order
from streambin.core.views import View
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.formats import codec
from streambin.pipeline.feed import Feed
from streambin.reports.population import ScoredText

Records = dict[Any, dict[str, Any]]
"""Each feature's record, without its version."""
BY, CLEARS = "by", "clears_groups"  # the keys that mark a group's record, and one that voids all such


def digest(record: Mapping[str, Any]) -> bytes:
    """Return a short hash of the bins that a record describes."""
    bins = [item for item in record.items() if item[0] not in ("version", "feature", CLEARS)]
    return hashlib.blake2b(codec.encode(bins, "json"), digest_size=8).digest()


def unbinned(name: Any) -> dict[str, Any]:
    """Return the record which says that a feature is binned no longer."""
    return {"feature": name, "cut_points": [], "ids": []}


def scored(text: ScoredText, name: Any) -> dict[str, Any]:
    """Return the record of a text feature that passes through, and that a classifier scores."""
    return unbinned(name) | {"text_groups": text.groups(name)}


def described(view: View, name: Any, categorical: bool) -> dict[str, Any]:
    """Return a feature's record. One that was never learned has the bins that its rules give it."""
    view = view.with_feature(name, categorical)
    places = view.places(name)
    own = [(id_, values) for id_, values in places if id_ >= 0]
    record = {"feature": name, "cut_points": view.cut_points(name), "ids": [id_ for id_, _ in own]}
    if view.settings.of(name).names and not view.is_categorical(name):
        record["names"] = [one.name for one in view.bins(name) if one.id >= 0]
    if view.is_categorical(name):
        record["groups"] = [[] if view.is_identifier(name) else list(values) for _, values in own]
    special = [(id_, values[0]) for id_, values in places if id_ < 0 and values]
    if special and not view.is_identifier(name):
        record["special_ids"], record["special"] = map(list, zip(*special, strict=True))
    return record


class Tracer:
    """Finds the features whose bins may have changed, without describing every one after every refresh.

    Bins change at a refresh, which `refreshed` finds by comparing the model's outlines. A feature also gets
    bins when a row first has it, before any value is learned, which `new_in_row` finds. Both may return a
    record that has not changed. `recorded` is always the digest of each feature's latest record.

    The `text` that a classifier scores is described along with the refreshes.
    """

    def __init__(self, feed: Feed) -> None:
        self._columns, self._is_wanted = feed.reader.columns, feed.roles.is_wanted
        self._view, self._text = view_of(feed.discretizer), scored_text(feed.pipeline.model)
        self.has_looked = False
        """Whether it has described everything, so that it can go on from there."""
        self._refreshes = 0
        self._text_revision: Hashable = None
        self._scored: set[Any] = set()
        self.settled: set[Any] = set()
        """The features whose bins only a refresh can change."""
        self._unlearned: dict[Any, bool] = {}
        """The features with a record but no learned value, and whether each was categorical in it."""
        self._outline: tuple[list[Any], Any] = [], None

    def is_behind(self) -> bool:
        """Tell whether `refreshed` may find anything."""
        if not self.has_looked or self._view.refreshes != self._refreshes:
            return True
        return self._text is not None and self._text.revision() != self._text_revision

    def everything(self, recorded: Mapping[Any, bytes]) -> Records:
        """Return the model's records, and an empty one for each of the `recorded` features that has gone."""
        view = self._view
        self.has_looked, self._refreshes, self._text_revision = True, view.refreshes, None
        self._outline, self.settled = view.outline(), set()
        unlearned, self._unlearned = self._unlearned, {}
        records = self._learned(view.numeric, recorded)
        for name in recorded.keys() - view.numeric:
            # A feature whose rows all wait for their labels is not in the model yet.
            if not (self._is_blank(name, recorded) and self._columns.gives_bins(name)):
                records[name] = unbinned(name)
        for name, categorical in unlearned.items():
            if self._columns.gives_bins(name) and not view.count(name):
                records[name], self._unlearned[name] = described(view, name, categorical), categorical
        return records | self._of_text()

    def refreshed(self, recorded: Collection[Any]) -> Records:
        """Return the records of the features that the refreshes since the last call have changed."""
        self._refreshes = self._view.refreshes
        (before, old), (names, new) = self._outline, self._view.outline()
        self._outline = names, new
        if names[: len(before)] == before and old is not None and old.shape[1] == new.shape[1]:
            moved = np.flatnonzero((old != new[: len(old)]).any(axis=1)).tolist()
            names = [names[f] for f in moved] + names[len(old) :]
        return (
            self._learned([name for name in names if name in self._view.numeric], recorded) | self._of_text()
        )

    def _of_text(self) -> Records:
        """Return the records of the scored text, and of any that is scored no longer, if it has changed."""
        text = self._text
        if text is None or text.revision() == self._text_revision:
            return {}
        before, self._scored = self._scored, set(filter(self._is_wanted, text.names()))
        self._text_revision = text.revision()
        gone = {name: unbinned(name) for name in before - self._scored - self._view.numeric}
        return gone | {name: scored(text, name) for name in self._scored}

    def new_in_row(self, x: Mapping[Any, Any], recorded: Mapping[Any, bytes]) -> Records:
        """Return the records that a row needs for its features that are new, or had no value so far."""
        view, records = self._view, Records()
        for name in x.keys() - self.settled:
            value = x[name]
            if type(value) is str and view.settings.rules is None:  # Only a rule can have text binned.
                continue
            if view.count(name):
                records |= self._learned([name], recorded)
            elif (categorical := view.is_categorical(name, value)) is not self._unlearned.get(name):
                known = value is None and (name in self._unlearned or self._is_blank(name, recorded))
                if view.read(name, value) is not None and not known:
                    records[name] = described(view, as_name(name, "a feature name"), categorical)
        self._unlearned |= {name: "groups" in records[name] for name in records if not view.count(name)}
        return records

    def _is_blank(self, name: Any, recorded: Mapping[Any, bytes]) -> bool:
        """Tell whether a feature's latest record has the bins that come before any value."""
        blanks = (described(self._view, name, categorical) for categorical in (False, True))
        return name in recorded and recorded[name] in map(digest, blanks)

    def _learned(self, names: Iterable[Any], recorded: Collection[Any]) -> Records:
        view, records = self._view, {}
        for name in sorted(names, key=name_order):
            self._unlearned.pop(name, None)
            if self._columns.gives_bins(name):
                if view.count(name):
                    self.settled.add(name)
                records[name] = described(view, name, view.is_categorical(name))
            elif name in recorded:
                records[name] = unbinned(name)
        return records
