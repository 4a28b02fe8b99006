"""The records of the groups' own bins, in the history of a job with `by`."""

import functools
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.core.values import name_order
from streambin.estimators.discretizer import view_of
from streambin.formats import codec
from streambin.pipeline.feed import Feed
from streambin.worker.bin_records import BY, CLEARS, Records, described, digest

Record = dict[str, Any]


class GroupRecords:
    """Keeps track of what the history says of each group, and finds where the model differs from that.

    A group has records only for the features that have bins of their own, so the pooled record decodes the
    rest. Usually just the group that has refreshed is described. Where the history may hold a record that is
    no longer true, as of a dropped group, the feature is *listed*: its pooled record clears all groups, and
    each one's record follows in the same version.

    A hash for each group would make every commit as large as the fleet. So a checkpoint has only `sums`:
    for each feature, the XOR of its groups' hashes. A restart describes the model once, and need write
    nothing if that gives the same sums.

    `changed` may be called again until its records are written. Then `adopt` takes each, and `settle` ends.
    """

    def __init__(self, sums: dict[Any, int]) -> None:
        self.sums = sums
        self._hashes: dict[Any, dict[bytes, int]] = {}
        """By feature, then by the JSON of the group's fields. Of an absent feature only a sum is known."""

    def follow(self, feed: Feed) -> None:
        """Switch to the feed's present model, all of which must be compared."""
        self._view, self._columns = view_of(feed.discretizer), feed.reader.columns
        self._by = self._view.settings.by or ()
        _, self._revision = self._view.changed_groups()
        self._refreshed: dict[Any, None] = {}
        self._compared: dict[Any, bool] = {}
        """The features whose records are true but for the `_refreshed`, and whether groups may bin each."""
        self._being_compared: dict[Any, bool] = {}

    def is_behind(self) -> bool:
        """Tell whether a group has refreshed since `settle`."""
        keys, self._revision = self._view.changed_groups(self._revision)
        if keys:
            self._refreshed |= dict.fromkeys(keys)
        return bool(self._refreshed)

    def changed(self, pooled: Records, moved: Collection[Any], unwritten: Collection[Any]) -> list[Record]:
        """Return the records of the next version, given some of the `pooled` ones.

        The `moved` features are those whose pooled record differs. Of the `unwritten`, the history may hold
        anything.
        """
        self._being_compared = self._compared | {name: self._is_by_group(name) for name in pooled}
        records = []
        for name in sorted(self._being_compared, key=name_order):
            is_by_group = self._being_compared[name]
            if name in pooled and not pooled[name]["ids"]:
                # No output uses it, so its groups can wait until it is binned again. It may be another job's.
                del self._being_compared[name]
                if name in unwritten:
                    self._hashes.pop(name, None)
                    self.sums.pop(name, None)
                own = []
            elif name in unwritten or self._compared.get(name) != is_by_group:
                own = self._described(name, self._view.groups() if is_by_group else ())
                if name in unwritten or not self._is_mended_by(name, own):
                    records += [{"feature": name, CLEARS: True} | pooled[name], *own]
                    continue
            else:
                own = self._described(name, self._refreshed if is_by_group else ())
            if name in moved:
                records.append(pooled[name])
            records += [one for one in own if self._hashes[name].get(_group(one)) != _hash(one)]
        return records

    def _is_by_group(self, name: Any) -> bool:
        view = self._view
        return name in view.numeric and self._columns.gives_bins(name) and not view.is_identifier(name)

    def _described(self, name: Any, keys: Iterable[Any]) -> list[Record]:
        """Return the feature's record for each of these groups in which it is not young."""
        view, records = self._view, []
        with view.lock:
            for key in keys:
                if not view.is_young(key, name):
                    fields = dict(zip(self._by, key if len(self._by) > 1 else [key], strict=True))
                    bins = described(view.group(key), name, view.is_categorical(name))
                    records.append({"feature": name, BY: fields} | bins)
        return records

    def _is_mended_by(self, name: Any, records: list[Record]) -> bool:
        """Tell whether the history is known to have no group of a feature but those of these records."""
        hashes = {_group(one): _hash(one) for one in records}
        if name not in self._hashes:
            if self.sums.get(name) != functools.reduce(operator.xor, hashes.values(), 0):
                return False
            self._hashes[name] = hashes
        return self._hashes[name].keys() <= hashes.keys()

    def adopt(self, record: Mapping[str, Any]) -> None:
        """Take note that a record is in the history. It may be another job's, or a killed run's."""
        name = record["feature"]
        if record.get(CLEARS):
            self._hashes[name], self.sums[name] = {}, 0
        elif BY not in record:
            return
        elif name in self._hashes:
            group, new = _group(record), _hash(record)
            self.sums[name] ^= self._hashes[name].get(group, 0) ^ new
            self._hashes[name][group] = new
        else:
            self.sums.pop(name, None)
        self._compared.pop(name, None)

    def settle(self) -> None:
        """Take note that the history has what `changed` returned last."""
        self._compared, self._refreshed = dict(self._being_compared), {}


def _group(record: Mapping[str, Any]) -> bytes:
    return codec.encode(record[BY], "json")


def _hash(record: Mapping[str, Any]) -> int:
    return int.from_bytes(digest(record))
