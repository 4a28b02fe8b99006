"""Each group against its own past: the shift of all groups together, and the groups that shifted most."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.errors import ConflictError
from streambin.reports import population, shift, stability
from streambin.reports.baseline import Baseline, of_binned
from streambin.reports.evidence import Evidence, plain_count
from streambin.reports.summary import chosen

# How often a report may name any group, although none has shifted.
_LEVEL = 0.01
_VALUES_IN_HAND = 200_000  # A check gathers so many values, since it counts each group's in one call.


class GroupShift(NamedTuple):
    """One group's stability index, and the probability of so high a one without any shift."""

    key: Any
    psi: float
    n_rows: float
    p_value: float


class FeatureShifts:
    """One feature's shifts, a group at a time.

    Many small groups each tell little, and some have a high index by chance. So a group has *shifted* only
    if its index is beyond chance among so many. For the index of all groups together, `deciles` adds up
    where the rows lie among their own group's learned values. It has a line for what would be expected,
    and one for what was found.
    """

    def __init__(self, name: Name) -> None:
        self.name = name
        self.groups: list[GroupShift] = []
        self.deciles: Any = 0.0

    def add(self, key: Any, baseline: Baseline, counts: Floats, rows: float) -> None:
        """Measure the `counts` of a group's cells, which are worth so many rows."""
        from scipy.special import chdtrc  # slow to import

        if rows <= 0 or counts.sum() <= 0 or not baseline.weights.any():
            return
        found = baseline.measure(counts, rows)
        # Times the rows that it rests on, the index has about a chi-square distribution.
        evidence = 1 / (1 / max(1.0, rows) + 1 / max(1.0, baseline.learned.rows))
        freedom = len(found.starts) + 1  # for the parts of the line less one, and the two ways to be apart
        self.groups.append(GroupShift(key, found.psi, rows, float(chdtrc(freedom, found.psi * evidence))))
        both = (baseline.by_decile(one * rows / one.sum()) for one in (baseline.weights, counts))
        self.deciles = self.deciles + np.array(list(both))

    @property
    def shares(self) -> Floats:
        shares: Floats = self.deciles.clip(min=0) / self.deciles.sum(axis=1, keepdims=True)
        return shares

    @property
    def psi(self) -> float:
        """The index of all groups together."""
        return float(shift.terms(self.shares[0], self.shares[1], self.deciles[1].sum()).sum())


class GroupShifts:
    """The findings of a check or a comparison. `features` leaves out those that no group could tell of."""

    def __init__(self, features: Iterable[FeatureShifts]) -> None:
        self.features = [one for one in features if one.groups]
        self._level = _LEVEL / max(1, sum(len(one.groups) for one in self.features))
        self.features.sort(key=lambda one: (-len(self.shifted(one)), -one.psi))

    def shifted(self, feature: FeatureShifts, least: float = shift.MODERATE) -> list[GroupShift]:
        """Return the groups whose index is above `least` and beyond chance, the highest first."""
        found = (one for one in feature.groups if one.psi > least and one.p_value < self._level)
        return sorted(found, key=lambda one: -one.psi)

    def indexes(self) -> dict[Name, float]:
        """Return each feature's highest index: that of all groups, or of one that is beyond chance."""
        return {one.name: max([one.psi, *(g.psi for g in self.shifted(one, 0.0))]) for one in self.features}

    def plain(self) -> list[dict[str, Any]]:
        return [
            {
                "name": one.name,
                "psi": one.psi,
                "n_shifted": len(self.shifted(one)),
                "deciles_then": one.shares[0].tolist(),
                "deciles_now": one.shares[1].tolist(),
                "groups": [
                    group._asdict() | {"shifted": group.psi > shift.MODERATE and group.p_value < self._level}
                    for group in sorted(
                        one.groups, key=lambda group: (group.p_value >= self._level, -group.psi)
                    )
                ],
            }
            for one in self.features
        ]


class GroupCheck:
    """Counts new rows into their own groups' bins. Its memory grows with the groups, and not with the rows.

    A row of a young or unknown group is not judged: that it is unlike the pooled rows would be no shift.
    """

    def __init__(self, view: View, features: Iterable[Name] | None = None) -> None:
        self._view, self._names = view, chosen(features, view.features())
        self.rows_without_key = 0
        self.rows_of_unknown = 0
        self._rows: dict[Any, int] = {}
        self._weights: dict[Any, float] = {}
        self._evidence = Evidence()
        self._held: dict[Any, list[tuple[dict[Any, Any], float]]] = {}
        self._n_held = 0
        self._counts: dict[Any, dict[Name, _Counts]] = {}

    def add(self, rows: Sequence[dict[Any, Any]], weights: Floats) -> None:
        view = self._view
        self._evidence.add(weights)
        for row, weight in zip(rows, weights.tolist(), strict=True):
            if (key := view.group_of(row)) is None:
                self.rows_without_key += 1
            elif view.has_group(key):
                self._held.setdefault(key, []).append((row, weight))
                self._n_held += len(row)
            else:
                self.rows_of_unknown += 1
        if self._n_held > _VALUES_IN_HAND:
            self._count()

    def _count(self) -> None:
        view = self._view
        for key, held in self._held.items():
            rows, weights = [row for row, _ in held], np.array([weight for _, weight in held])
            self._weights[key] = self._weights.get(key, 0.0) + float(weights.sum())
            self._rows[key] = self._rows.get(key, 0) + len(rows)
            if key not in self._counts:
                own = [name for name in self._names if not view.is_young(key, name)]
                longest = view.group(key).longest()
                self._counts[key] = {name: _Counts(longest, name) for name in own}
            for name, counts in self._counts[key].items():
                present, values = view.read_column(name, rows)
                counts.add(values, weights[present])
        self._held, self._n_held = {}, 0

    def findings(self) -> tuple[GroupShifts, dict[str, Any]]:
        """Return the shifts, and the other findings as plain data."""
        self._count()
        features, unit = {name: FeatureShifts(name) for name in self._names}, self._evidence.unit
        for key, own in self._counts.items():
            for name, counts in own.items():
                cells = counts.baseline.in_records(counts.cells / unit, self._weights[key] / unit)
                features[name].add(key, counts.baseline, cells, float(cells.sum()))
        shifts = GroupShifts(features.values())
        return shifts, {
            "by": list(self._view.settings.by or ()),
            "n_groups": self._view.n_groups,
            "rows_without_key": self.rows_without_key,
            "rows_of_unknown": self.rows_of_unknown,
            "rows_of_young": sum(n for key, n in self._rows.items() if not self._counts[key]),
            "absent_groups": [key for key in self._view.groups() if key not in self._rows],
            "features": [one | {"bins": self._bins(one["name"])} for one in shifts.plain()],
        }

    def _bins(self, name: Name) -> list[dict[str, Any]]:
        """Return the share of the rows at each place, if every group has as many intervals."""
        every = [own[name] for own in self._counts.values() if name in own and own[name].bins.any()]
        if self._view.is_categorical(name) or len({len(one.labels) for one in every}) != 1:
            return []
        now = np.sum([one.bins for one in every], axis=0)
        total = float(now.sum())
        then = np.sum([one.shares * one.bins.sum() for one in every], axis=0)
        return [
            {
                "bin": label,
                "count_now": plain_count(found),
                "share_then": expected / total,
                "share_now": found / total,
            }
            for label, expected, found in zip(every[0].labels, then.tolist(), now.tolist(), strict=True)
        ]


class _Counts:
    """New values of one group's feature, in the `cells` of its baseline and in its `bins`."""

    def __init__(self, view: View, name: Name) -> None:
        self._view, self._name, self.baseline = view, name, of_binned(view, name)
        bins = view.bins(name)
        self.labels = [one.interval if one.id < 0 else one.name or str(b + 1) for b, one in enumerate(bins)]
        self.shares = np.array([one.weight for one in bins]) / (math.fsum(one.weight for one in bins) or 1.0)
        self.cells, self.bins = np.zeros(len(self.baseline.weights)), np.zeros(len(bins))

    def add(self, values: Floats, weights: Floats) -> None:
        self.cells += self.baseline.count(values, weights)
        self.bins += np.bincount(self._view.look_up(self._name, values), weights, len(self.bins))


class GroupStability:
    """Compares each group of a model with the same group of an older one, with no rows at hand.

    If the model went on from the older one, a group is judged by the rows that it has learned since, where
    those are enough to tell. Its older rows would hide a shift.
    """

    def __init__(self, newer: View, older: View, features: Iterable[Name] | None = None) -> None:
        if newer.settings.by != older.settings.by:
            ours, theirs = (
                ", ".join(map(repr, one.settings.by or ())) or "nothing" for one in (newer, older)
            )
            problem = f"this model is grouped by {ours} and the older by {theirs}"
            raise ConflictError(f"{problem}, so their groups cannot be paired: compare one group at a time")
        new, old = copy.deepcopy(newer), copy.deepcopy(older)
        names = chosen(features, list(dict.fromkeys([*new.features(), *old.features()])))
        both = [name for name in names if name in new.features() and name in old.features()]
        changed_kind = [name for name in both if new.is_categorical(name) != old.is_categorical(name)]
        self._continued = stability.has_continued(new, old)
        found = {name: FeatureShifts(name) for name in both if name not in changed_kind}
        for key in filter(new.has_group, old.groups()):
            own = [
                one for name, one in found.items() if not (new.is_young(key, name) or old.is_young(key, name))
            ]
            now, then = new.group(key).longest(), old.group(key).longest()
            for feature in own:
                self._compare(feature, key, now, then)
        self.shifts = GroupShifts(found.values())
        self.facts: dict[str, Any] = {
            "by": list(new.settings.by or ()),
            "n_rows": new.rows,
            "older_n_rows": old.rows,
            "continued": self._continued,
            "n_groups": new.n_groups,
            "new_groups": [key for key in new.groups() if not old.has_group(key)],
            "gone_groups": [key for key in old.groups() if not new.has_group(key)],
            "only_newer": [name for name in names if name not in old.features()],
            "only_older": [name for name in names if name not in new.features()],
            "changed_kind": changed_kind,
        }

    def _compare(self, feature: FeatureShifts, key: Any, newer: View, older: View) -> None:
        baseline = of_binned(older, feature.name)
        now = baseline.with_absences(population.learned(newer, feature.name))
        counts, rows = baseline.count(now.values, now.weights), now.rows
        if self._continued and stability.has_grown(baseline.weights, counts):
            counts, rows = counts - baseline.weights, rows - baseline.learned.rows
        feature.add(key, baseline, counts, rows)

    def indexes(self) -> dict[Name, float]:
        """Return each feature's highest index. That of one which is gone, or of another kind, is infinite."""
        lost = [*self.facts["only_older"], *self.facts["changed_kind"]]
        return self.shifts.indexes() | dict.fromkeys(lost, math.inf)

    def plain(self) -> dict[str, Any]:
        return self.facts | {"features": self.shifts.plain()}
