"""How a model differs from an older one: the population stability index, and the cuts that moved."""

import copy
import dataclasses
import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from streambin.core.method import Floats
from streambin.core.values import Name
from streambin.core.views import View
from streambin.reports import population, shift, wording
from streambin.reports.baseline import Baseline, Categories, Numbers, Shift, of_binned
from streambin.reports.layout import Column, ReportRows, Section, number, percent, plural, printable
from streambin.reports.population import Population, ScoredText
from streambin.reports.shift import index, verdict
from streambin.reports.summary import FeatureSummary, Summary, chosen
from streambin.reports.wording import NAME_WIDTH, intervals, listed

# A bin's estimated weight may be off by about this share of all the weight.
_ERROR = 0.01
# The difference of two estimates drowns in their errors until the weight has grown by this much.
_LEAST_GROWTH = 0.25


@dataclasses.dataclass(frozen=True)
class Change:
    """One feature's change. The shares are of the `groups` or intervals, the `others`, and missing values."""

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
    groups: list[list[Name]]
    others: list[str]
    regrouped: bool


class Stability:
    """Compares two models with no rows at hand. `features` has those in both, the least stable first.

    The newer model's weight is measured against the older one's `Baseline` as if it were rows, so the
    index is often an estimate. A model that went on from the older one still holds the old rows, which hide
    a shift. So there the older weights are also subtracted, which leaves the rows learned *since*.

    Between classifiers, `text` has the same two figures for each text feature that both score.
    """

    def __init__(
        self,
        newer: View,
        older: View,
        features: Iterable[Name] | None = None,
        text: tuple[ScoredText | None, ScoredText | None] = (None, None),
    ) -> None:
        new, old = copy.deepcopy(newer.longest()), copy.deepcopy(older.longest())
        self.n_rows, self.older_n_rows = new.rows, old.rows
        in_new, in_old = _in_use(new), _in_use(old)
        names = chosen(features, list(dict.fromkeys([*new.features(), *old.features()])))
        self.only_newer = [name for name in names if name in in_new and name not in in_old]
        self.only_older = [name for name in names if name in in_old and name not in in_new]
        pairs = {name: (in_old[name], in_new[name]) for name in names if name in in_old and name in in_new}
        self.changed_kind = [name for name, (a, b) in pairs.items() if a.categorical != b.categorical]
        self.continued = has_continued(new, old) and not self.only_older
        compared = [pair for name, pair in pairs.items() if name not in self.changed_kind]
        changes = [_change(*pair, old, new, self.continued) for pair in compared]
        self.text: list[dict[str, Any]] = []
        if features is None:
            self._compare_text(*text)
        self.features = sorted(changes, key=lambda change: -change.psi)
        self._older = in_old
        self._digits = {
            one.name: in_old[one.name].distribution.digits(np.unique(_every_cut(one))) for one in changes
        }

    def _compare_text(self, newer: ScoredText | None, older: ScoredText | None) -> None:
        if newer is None or older is None:
            return
        in_new, in_old = newer.names(), older.names()
        self.only_newer += [name for name in in_new if name not in in_old]
        self.only_older += [name for name in in_old if name not in in_new]
        for name in filter(in_new.__contains__, in_old):
            baseline = Categories(older.population(name))
            now = baseline.with_absences(newer.population(name))
            since = _shares_since(baseline.weights, baseline.count(now.values, now.weights), exact=False)
            psi, psi_since = _indexes(baseline, now, has_added=self.continued and since is not None)
            self.text.append({"name": name, "psi": psi.psi, "psi_since": psi_since})

    def indexes(self) -> dict[Name, float]:
        """Return each feature's higher index. That of one which is gone, or of another kind, is infinite."""
        every = [*map(vars, self.features), *self.text]
        lost = dict.fromkeys([*self.only_older, *self.changed_kind], math.inf)
        return {one["name"]: max(one["psi"], one["psi_since"] or 0.0) for one in every} | lost

    def plain(self) -> dict[str, Any]:
        head = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        return head | {"features": list(map(vars, self.features))}

    def table(self) -> ReportRows:
        """Return a row for each feature."""
        keys = "psi", "psi_since", "exact", "kept", "moved", "added", "removed"
        rows = [{"feature": one.name} | {key: getattr(one, key) for key in keys} for one in self.features]
        return ReportRows(rows, self.sections())

    def sections(self) -> list[Section]:
        shares = (_shares(one, self._older[one.name], self._digits[one.name]) for one in self.features)
        return [self._ranking(), *shares]

    def overlay(self) -> shift.Overlay:
        pairs = []
        for one in self.features:
            old, facts = self._older[one.name], f"PSI {index(one.psi, one.exact)}"
            if one.psi_since is not None:
                facts += f", since {index(one.psi_since, one.exact)}"
            labels = _labels(one, old, old.distribution.digits(np.array(one.cut_points), 3), 18)
            samples = [
                shift.BinFigures(s) for s in (one.older_shares, one.newer_shares, one.since_shares) if s
            ]
            pairs.append(shift.Pair(one.name, facts, labels, len(labels) - len(one.others) - 1, samples))
        legend = ["older", "newer"]
        if any(one.since_shares for one in self.features):
            legend.append("since")
        return shift.Overlay(self._ranking().title, legend, None, pairs)

    def _ranking(self) -> Section:
        changes = self.features
        title = f"{plural(self.n_rows, 'row')} against {self.older_n_rows:,} in the older state"
        columns = [
            Column("feature", [printable(one.name, NAME_WIDTH) for one in changes], left=True),
            Column("PSI", [index(one.psi, one.exact) for one in changes]),
            Column("shift", [verdict(one.psi) for one in changes], left=True),
        ]
        notes = [f"{wording.PSI} from one state to the other"]
        if any(one.since_shares for one in changes):
            columns.append(Column("PSI since", [index(one.psi_since, one.exact) for one in changes]))
            columns.append(Column("shift since", [verdict(one.psi_since) for one in changes], left=True))
            notes.append("since: the same for only the rows that were learned after the older state")
        elif not self.continued:
            notes.append(
                "the new rows are not judged alone, because this state is not known to continue the older"
            )
        columns.append(Column("cuts", [_tally(one) for one in changes], left=True))
        if not all(one.exact for one in changes):
            notes.append("~: the figure is an estimate")
        if not changes:
            columns, notes = [], ["the two states have no feature in common"]
        for one in self.text:
            since = "" if one["psi_since"] is None else f", since {index(one['psi_since'], True)}"
            notes.append(f"the text {listed([one['name']])}: PSI {index(one['psi'], True)}{since}")
        for side, names in (("newer", self.only_newer), ("older", self.only_older)):
            if names:
                notes.append(f"only in the {side} state: {listed(names)}")
        if self.changed_kind:
            notes.append(f"categorical in one state only: {listed(self.changed_kind)}")
        return Section(title, columns, notes)


def _in_use(view: View) -> dict[Name, FeatureSummary]:
    return {one.name: one for one in Summary(view).features if any(each.weight for each in one.every_bin)}


def has_continued(new: View, old: View) -> bool:
    """Tell whether `new` holds all that `old` does, and more rows."""
    return (
        new.rows > old.rows
        and new.continues(old)
        and new.settings.halflife is old.settings.halflife is None
        and list(new.classes)[: len(old.classes)] == list(old.classes)
        and all(map(operator.ge, new.totals(), old.totals()))
    )


def _indexes(baseline: Baseline, now: Population, has_added: bool) -> tuple[Shift, float | None]:
    """Return the shift of all of `now`, and if it `has_added` to the baseline, the added rows' index."""
    counts = baseline.count(now.values, now.weights)
    whole = baseline.measure(counts, now.rows)
    if not has_added:
        return whole, None
    return whole, baseline.measure(counts - baseline.weights, now.rows - baseline.learned.rows).psi


def _in_bins(rows: Population, view: View, cuts: list[float]) -> Floats:
    """Return the weight in the view's bins, as `every_bin` orders them, but with intervals by `cuts`."""
    ids = [id_ for id_, _ in view.places(rows.name)]
    own, places = ids.index(-1), view.look_up(rows.name, rows.values)
    missing, *others = np.bincount(places, rows.weights, len(ids))[own:]
    is_usual = places < own
    if not rows.categorical:
        own, places = len(cuts) + 1, np.searchsorted(cuts, rows.values).astype(np.intc)
    return np.array([*np.bincount(places[is_usual], rows.weights[is_usual], own), *others, missing])


def _change(
    old: FeatureSummary, new: FeatureSummary, old_view: View, new_view: View, continued: bool
) -> Change:
    baseline = of_binned(old_view, old.name)
    now = baseline.with_absences(population.learned(new_view, old.name))
    exact = _is_exact(old) and _is_exact(new)
    whole, psi_since = _indexes(baseline, now, continued)
    cuts = old.cut_points
    # A shift may lie inside a bin, so the table then shows the parts on which it was measured.
    if isinstance(baseline, Numbers) and (not cuts or max(whole.psi, psi_since or 0.0) >= shift.MODERATE):
        cuts = np.union1d(cuts, baseline.edges[whole.starts[1:] - 1]).tolist()
    older, newer = _in_bins(baseline.learned, old_view, cuts), _in_bins(now, old_view, cuts)
    since = _shares_since(older, newer, exact) if continued else None
    older, newer = older / (older.sum() or 1.0), newer / (newer.sum() or 1.0)
    kept, moved, added, removed = _moves(old.cut_points, new.cut_points)
    return Change(
        name=old.name,
        psi=whole.psi,
        psi_since=None if since is None else psi_since,
        exact=exact,
        deciles=cuts != old.cut_points,
        cut_points=cuts,
        older_shares=older.tolist(),
        newer_shares=newer.tolist(),
        since_shares=None if since is None else since.tolist(),
        kept=kept,
        moved=moved,
        added=added,
        removed=removed,
        groups=[one.values for one in old.bins] if old.categorical else [],
        others=[one.interval for one in old.others],
        regrouped=old.categorical and _groups(old) != _groups(new),
    )


def _is_exact(feature: FeatureSummary) -> bool:
    is_named = all(one.category is not None for one in feature.categories)
    return feature.distribution.exact and is_named


def has_grown(older: Floats, newer: Floats) -> bool:
    """Tell whether enough weight was added for the difference of two estimates to mean something."""
    return bool(newer.sum() > (1 + _LEAST_GROWTH) * older.sum())


def _shares_since(older: Floats, newer: Floats, exact: bool) -> Floats | None:
    """Return the shares of the weight that was added, or None if the difference is not to be trusted."""
    error, growth = (1e-9, 1e-9) if exact else (_ERROR, _LEAST_GROWTH)
    added = newer - older
    if not (added.sum() > growth * older.sum() and added.min() >= -error * newer.sum()):
        return None
    shares: Floats = added.clip(min=0) / added.clip(min=0).sum()
    return shares


def _groups(feature: FeatureSummary) -> set[tuple[Name, ...]]:
    return {tuple(one.values) for one in feature.bins}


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


def _shares(change: Change, old: FeatureSummary, digits: int) -> Section:
    columns = [Column(wording.bin_noun(old), _labels(change, old, digits), left=True)]
    shares = {"older": change.older_shares, "newer": change.newer_shares, "since": change.since_shares}
    columns += [Column(header, list(map(percent, cells))) for header, cells in shares.items() if cells]
    notes = wording.members(old)
    if change.deciles:
        notes = ["to show shifts within its bins, the older state is also cut at every tenth of its rows"]
    moves = [(old, f"moved    {number(old, digits)} -> {number(new, digits)}") for old, new in change.moved]
    moves += [(cut, f"added    {number(cut, digits)}") for cut in change.added]
    moves += [(cut, f"removed  {number(cut, digits)}") for cut in change.removed]
    return Section(str(change.name), columns, notes + [f"cut {text}" for _, text in sorted(moves)])


def _labels(change: Change, old: FeatureSummary, digits: int, width: int = NAME_WIDTH) -> list[str]:
    own = wording.labels(old, width)
    return own if old.categorical else intervals(change.cut_points, digits) + own[len(old.bins) :]


def _tally(change: Change) -> str:
    if change.regrouped:
        return "regrouped"
    kinds = {"moved": len(change.moved), "added": len(change.added), "removed": len(change.removed)}
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count) or "the same"
