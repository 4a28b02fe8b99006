"""A feature's rule in words, and the parts of it that its counts do not meet."""

from collections.abc import Sequence

from streambin.core.limits import USUAL_CATEGORIES
from streambin.core.settings import FeatureSettings, Settings
from streambin.methods import BY_NAME
from streambin.methods.grouped import Grouped
from streambin.methods.ruled import Ruled
from streambin.reports import trends
from streambin.reports.layout import number, percent

_NAMES = {kind: name for name, kind in BY_NAME.items()}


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
            parts.append("categories are grouped")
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
        if own.cuts is None and not own.quantiles and own.max_bins != self._settings.max_bins:
            parts.append(f"at most {own.max_bins} bins")
        if self._categorical and own.max_categories != USUAL_CATEGORIES:
            parts.append(f"at most {own.max_categories:,} categories")
        if isinstance(ruled.round_to, float):
            parts.append(f"cut points are multiples of {number(ruled.round_to, 17)}")
        elif ruled.round_to:
            parts.append("cut points are the shortest decimals")
        if own.special:
            parts.append(f"special values {', '.join(map(repr, own.special))}")
        return "; ".join(parts) or None

    def unmet(
        self, ids: Sequence[int], shares: Sequence[float], outcomes: Sequence[float | None]
    ) -> list[str]:
        """Judge the intervals or groups, in order."""
        least, found = self._ruled.min_share, trends.shape(outcomes)
        faults = [
            f"bin {id} holds {number(round(100 * share, 6), 4)}%, under {percent(least)}"
            for id, share in zip(ids, shares, strict=True)
            if share < least * (1 - 1e-9) and len(ids) > 1  # a lone bin has none to join
        ]
        if not trends.meets(found, self.trend):
            faults.append(f"the {self._outcome} {trends.WORDS[found]}")
        return faults
