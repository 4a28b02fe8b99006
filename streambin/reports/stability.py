"""How a model differs from an older one: the population stability index, and the cuts that moved."""

import copy
import dataclasses
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports.binning_table import NAME_WIDTH, intervals, listed
from streambin.reports.distribution import Distribution
from streambin.reports.layout import Column, Section, Table, fixed, number, percent, plural, printable
from streambin.reports.summary import chosen

# An empty bin would make the index infinite.
_LEAST_SHARE = 1e-4
# A bin's estimated weight may be off by about this share of all the weight.
_ERROR = 0.01
# The difference of two estimates drowns in their errors until the weight has grown by this much.
_LEAST_GROWTH = 0.25


@dataclasses.dataclass(frozen=True)
class Change:
    """One feature's change. The shares are of the bins that `cut_points` make, then of missing values."""

    name: Name
    psi: float
    psi_since: float | None
    exact: bool
    deciles: bool
    cut_points: list[float]
    older_shares: list[float]
    newer_shares: list[float]
    since_shares: list[float] | None
    kept: list[float]
    moved: list[tuple[float, float]]
    added: list[float]
    removed: list[float]


class Stability:
    """The features that both models have, the least stable first."""

    def __init__(self, newer: View, older: View, features: Iterable[Name] | None = None) -> None:
        new, old = copy.deepcopy(newer), copy.deepcopy(older)
        self.n_rows, self.older_n_rows = new.rows, old.rows
        in_new, in_old = _in_use(new), _in_use(old)
        names = chosen(features, list(dict.fromkeys([*new.features(), *old.features()])))
        self.only_newer = [name for name in names if name in in_new and name not in in_old]
        self.only_older = [name for name in names if name in in_old and name not in in_new]
        pairs = {name: (in_old[name], in_new[name]) for name in names if name in in_old and name in in_new}
        grown = _may_continue(new, old) and not self.only_older
        changes = [
            _change(name, *pair, old.cut_points(name), new.cut_points(name), grown)
            for name, pair in pairs.items()
        ]
        self.features = sorted(changes, key=lambda change: -change.psi)
        self._digits = {
            change.name: pairs[change.name][0].digits(np.unique(_every_cut(change))) for change in changes
        }

    def plain(self) -> dict[str, Any]:
        head = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        return head | {"features": list(map(vars, self.features))}

    def table(self) -> Table:
        """Return a row for each feature."""
        keys = "psi", "psi_since", "exact", "kept", "moved", "added", "removed"
        rows = [{"feature": one.name} | {key: getattr(one, key) for key in keys} for one in self.features]
        return Table(rows, self.sections())

    def sections(self) -> list[Section]:
        return [self._ranking(), *(_shares(one, self._digits[one.name]) for one in self.features)]

    def _ranking(self) -> Section:
        changes = self.features
        title = f"{plural(self.n_rows, 'row')} against {self.older_n_rows:,} in the older state"
        columns = [
            Column("feature", [printable(one.name, NAME_WIDTH) for one in changes], left=True),
            Column("PSI", [_index(one.psi, one.exact) for one in changes]),
            Column("shift", [_verdict(one.psi) for one in changes], left=True),
        ]
        notes = ["PSI: population stability index of all that each state holds, on the older bins"]
        if any(one.since_shares for one in changes):
            columns.append(Column("PSI since", [_index(one.psi_since, one.exact) for one in changes]))
            columns.append(Column("shift since", [_verdict(one.psi_since) for one in changes], left=True))
            notes.append("since: the added rows alone; true only if this state continued from the older")
        columns.append(Column("cuts", [_tally(one) for one in changes], left=True))
        if not all(one.exact for one in changes):
            notes.append("~: estimated from the centroids")
        if not changes:
            columns, notes = [], ["the two states have no feature in common"]
        for side, names in (("newer", self.only_newer), ("older", self.only_older)):
            notes += [f"only in the {side} state: {listed(names)}"] if names else []
        return Section(title, columns, notes)


def _in_use(view: View) -> dict[Name, Distribution]:
    found = {name: Distribution(view, name) for name in view.features()}
    return {name: one for name, one in found.items() if one.in_bins(np.array([])).any()}


def _may_continue(new: View, old: View) -> bool:
    """Tell whether `new` could be `old` with more rows. A snapshot does not record where it came from."""
    return (
        new.rows > old.rows
        and new.settings == old.settings
        and new.settings.halflife is None
        and list(new.classes)[: len(old.classes)] == list(old.classes)
        and all(map(operator.ge, new.totals(), old.totals()))
    )


def _change(
    name: Name, old: Distribution, new: Distribution, before: list[float], after: list[float], grown: bool
) -> Change:
    if np.array_equal(old.means, new.means):  # no value has moved a centroid, so they are the values
        old.points[:] = new.points[:] = True
    # On a single bin every population looks the same.
    deciles = not before and len(old.means) > 0
    cuts = np.unique(old.quantiles(np.arange(1, 10) / 10)) if deciles else np.array(before)
    older, newer = old.in_bins(cuts), new.in_bins(cuts)
    exact = old.exact and new.exact
    error, growth = (1e-9, 1e-9) if exact else (_ERROR, _LEAST_GROWTH)
    added = newer - older
    grown = grown and added.sum() > growth * older.sum() and added.min() >= -error * newer.sum()
    older, newer = older / older.sum(), newer / newer.sum()
    since = added.clip(min=0) / added.clip(min=0).sum() if grown else None
    return Change(
        name,
        _psi(older, newer),
        None if since is None else _psi(older, since),
        exact,
        deciles,
        cuts.tolist(),
        older.tolist(),
        newer.tolist(),
        None if since is None else since.tolist(),
        *_moves(before, after),
    )


def _psi(expected: Floats, actual: Floats) -> float:
    expected, actual = expected.clip(min=_LEAST_SHARE), actual.clip(min=_LEAST_SHARE)
    return float((actual - expected) @ np.log(actual / expected))


def _moves(
    before: list[float], after: list[float]
) -> tuple[list[float], list[tuple[float, float]], list[float], list[float]]:
    """Return the cuts kept, moved, added and removed. Two are the same cut if each is the other's nearest."""
    pairs = {}
    if before and after:
        with np.errstate(over="ignore"):
            apart = abs(np.subtract.outer(before, after))
        pairs = {before[i]: after[j] for i, j in enumerate(apart.argmin(axis=1)) if apart[:, j].argmin() == i}
    return (
        [old for old, new in pairs.items() if old == new],
        [(old, new) for old, new in pairs.items() if old != new],
        sorted(set(after).difference(pairs.values())),
        sorted(set(before).difference(pairs)),
    )


def _every_cut(change: Change) -> list[float]:
    return [*change.cut_points, *(new for _, new in change.moved), *change.added]


def _shares(change: Change, digits: int) -> Section:
    columns = [Column("interval", [*intervals(change.cut_points, digits), "missing"], left=True)]
    shares = {"older": change.older_shares, "newer": change.newer_shares, "since": change.since_shares}
    columns += [Column(header, list(map(percent, cells))) for header, cells in shares.items() if cells]
    notes = ["the older state has one bin, so these are its deciles"] if change.deciles else []
    moves = [(old, f"moved    {number(old, digits)} -> {number(new, digits)}") for old, new in change.moved]
    moves += [(cut, f"added    {number(cut, digits)}") for cut in change.added]
    moves += [(cut, f"removed  {number(cut, digits)}") for cut in change.removed]
    return Section(str(change.name), columns, notes + [f"cut {text}" for _, text in sorted(moves)])


def _index(psi: float | None, exact: bool) -> str:
    return ("" if exact or psi is None else "~") + fixed(psi, 4)


def _verdict(psi: float | None) -> str:
    """Apply the rule of thumb from credit scoring."""
    return "-" if psi is None else "little" if psi < 0.1 else "moderate" if psi < 0.25 else "large"


def _tally(change: Change) -> str:
    kinds = {"moved": len(change.moved), "added": len(change.added), "removed": len(change.removed)}
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count) or "the same"
