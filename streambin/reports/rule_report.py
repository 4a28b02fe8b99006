"""A feature's rule in words, and the parts of it that its counts do not meet."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from streambin.core.hand_edits import Apart
from streambin.core.keys import keys_of
from streambin.core.limits import USUAL_CATEGORIES
from streambin.core.settings import FeatureSettings, Settings
from streambin.core.views import Centroid
from streambin.methods import BY_NAME
from streambin.methods._solver import ALMOST
from streambin.methods.grouped import Grouped
from streambin.methods.ruled import Ruled
from streambin.reports import trends
from streambin.reports.layout import number, percent, plural

_NAMES = {kind: name for name, kind in BY_NAME.items()}


class Judged(NamedTuple):
    """A bin as the rules see it: together with those that are joined to it."""

    id: int
    share: float
    labelled: float
    outcome: float | None


def judged(bins: Sequence[Any], hosts: Sequence[int]) -> list[Judged]:
    """Return the intervals or groups among a feature's summaries of `bins`, given their `View.hosts`."""
    found = [Judged(one.id, one.share, one.labelled, one.outcome) for one in bins if one.id >= 0]
    for one, place in zip(bins, hosts, strict=True):
        if one.id < 0 and place < len(found):
            host = found[place]
            labelled = host.labelled + one.labelled
            total = sum(part.labelled * (part.outcome or 0.0) for part in (host, one))
            found[place] = Judged(
                host.id, host.share + one.share, labelled, total / labelled if labelled else None
            )
    return found


def _bin_of(value: Any) -> str:
    if isinstance(value, Apart):
        return "the missing bin" if value is Apart.MISSING else "the bin of rare values"
    return f"the bin of {value!r}"


class RuleReport:
    """What the rules ask of one feature, once the later ones have overridden the earlier."""

    def __init__(self, settings: Settings, own: FeatureSettings, categorical: bool) -> None:
        self._ruled = own.method if isinstance(own.method, Ruled) else Ruled(own.method)
        if categorical and isinstance(own.grouping, Grouped):
            self._ruled = Ruled(None, own.grouping.trend, own.grouping.min_share)
        self._settings, self._own, self._categorical = settings, own, categorical
        self._outcome = "mean target" if settings.numeric_target else "event rate"
        self.trend = self._ruled.trend

    def words(self) -> str | None:
        own, ruled = self._own, self._ruled
        parts = []
        if self._categorical:
            parts.append("categories are grouped by hand" if own.groups else "categories are grouped")
        if own.cuts is not None:
            cuts = ", ".join(number(cut, 17) for cut in own.cuts)
            parts.append(f"cut points are fixed at {cuts or 'none'}")
        if own.quantiles and not self._categorical:
            shares = ", ".join(f"{number(100 * share, 12)}%" for share in own.quantiles)
            parts.append(f"cut points are at {shares} of the weight")
        elif ruled.base is not None and ruled.base != self._settings.method:
            name = _NAMES.get(type(ruled.base))
            parts.append(f"method {name if name and ruled.base == BY_NAME[name]() else ruled.base}")
        if self.trend != "none":
            parts.append(f"the {self._outcome} {trends.WORDS[self.trend]}")
        if ruled.min_share:
            parts.append(f"each bin holds at least {number(100 * ruled.min_share)}%")
        if own.min_events:
            parts.append(
                f"each bin holds at least {plural(own.min_events, 'event')} and as many others, or is neutral"
            )
        is_fixed = own.cuts is not None or own.quantiles or own.groups
        if not is_fixed and own.max_bins != self._settings.max_bins:
            parts.append(f"at most {own.max_bins} bins")
        if self._categorical and own.max_categories != USUAL_CATEGORIES:
            parts.append(f"at most {own.max_categories:,} categories")
        if isinstance(ruled.round_to, float):
            parts.append(f"cut points are multiples of {number(ruled.round_to, 17)}")
        elif ruled.round_to:
            parts.append("cut points are the shortest decimals")
        if own.special:
            parts.append(f"special values {', '.join(map(repr, own.special))}")
        for source, target in own.join:
            if self._categorical or not (source is Apart.RARE or isinstance(target, str | bool)):
                parts.append(f"{_bin_of(source)} is joined to {_bin_of(target)}")
        for source in own.neutral:
            if self._categorical or source is not Apart.RARE:
                parts.append(f"{_bin_of(source)} is neutral")
        return "; ".join(parts) or None

    def unseen(self, categories: Sequence[Centroid]) -> list[str]:
        """Name the categories in `groups` and `join` that no row has had, since they may be misspelt."""
        own = self._own
        if not self._categorical:
            return []
        known = [one.category for one in categories if one.weight]
        held = set(keys_of("a rule", [*known, *own.special, Apart.RARE.value]))
        named = [*itertools.chain(*own.groups), *(to for _, to in own.join if not isinstance(to, Apart))]
        absent = {
            key: one for key, one in zip(keys_of("a rule", named), named, strict=True) if key not in held
        }
        return [f"no row has had {', '.join(map(repr, absent.values())):.200}"] if absent else []

    def unmet(self, bins: Sequence[Judged], row_weight: float) -> list[str]:
        """Judge the intervals or groups, in order."""
        faults = []
        if len(bins) > 1:  # A lone bin has none to join.
            faults += self._too_small(bins, row_weight)
        found = trends.shape(one.outcome for one in bins)
        if not trends.meets(found, self.trend):
            faults.append(f"the {self._outcome} {trends.WORDS[found]}")
        return faults

    def _too_small(self, bins: Sequence[Judged], row_weight: float) -> list[str]:
        least, faults = self._ruled.min_share, []
        for id, share, labelled, rate in bins:
            if share < least * (1 - 1e-9):
                faults.append(f"bin {id} holds {number(round(100 * share, 6), 4)}%, under {percent(least)}")
            fewest = labelled * min(rate or 0.0, 1 - (rate or 0.0)) / row_weight
            if self._own.min_events and fewest < self._own.min_events * ALMOST:
                kind = "events" if (rate or 0.0) <= 0.5 else "other labels"
                faults.append(f"bin {id} holds {number(fewest, 4)} {kind}, under {self._own.min_events:,}")
        return faults
