"""What a modeller demands of a feature's bins."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

from streambin.core.bin_labels import MISSING_LABEL, UNKNOWN_LABEL
from streambin.core.limits import MAX_BINS, MAX_CATEGORIES, MAX_FEATURES, MAX_SPECIAL, USUAL_CATEGORIES
from streambin.core.method import Method
from streambin.core.settings import FeatureSettings, positive, whole
from streambin.core.values import Name, as_category, as_name, as_number, listed
from streambin.errors import option
from streambin.estimators import edit_rules
from streambin.methods import BY_NAME, CAMNA, Variance
from streambin.methods.at_quantiles import AtQuantiles
from streambin.methods.grouped import Grouped
from streambin.methods.ruled import TRENDS, Ruled

# Settings that cannot both hold, and why.
_CLASHES = [
    *(("cuts", other, "cuts are kept as given") for other in ("round_to", "method")),
    *(
        ("quantiles", other, "the quantiles alone say where to cut")
        for other in ("cuts", "trend", "min_share", "min_events", "round_to", "method")
    ),
    *(
        clash
        for one in ("categorical", "groups")
        for clash in [
            ("cuts", one, "categories have no order to cut"),
            ("quantiles", one, "categories have no order to cut"),
            ("names", one, "only the bins of cuts or quantiles take names"),
            (one, "round_to", "categories have no cut points to round"),
            (one, "method", "categories are grouped by their class mix or mean target"),
        ]
    ),
]
# What only says how to find bins, and so gives way to a later rule that sets a feature's by hand.
_SEARCH = "round_to", "method", "max_bins", "quantiles"


@dataclasses.dataclass(frozen=True, init=False, repr=False)
class Rule:
    """Demands on the bins of some features. In a list of rules, a later one overrides only what it sets.

    Parameters
    ----------
    features
        A name or a list of names. None: every feature.
    trend
        How the event rate, or the mean target, goes as the value rises: "up", "down", "monotonic" (the
        better of those), "peak", "valley", "auto" (monotonic unless one turn is clearly better) or "none".
    min_share
        The least part of the feature's weight in a bin, from 0 to 0.5. The bins of missing, special and
        rare values may hold less.
    min_events
        The least number of events in a bin, and of other labels. A bin of missing, special or rare values
        that has fewer is neutral.
    categorical
        True groups the feature's values, be they text, booleans or numeric codes. "auto" does so if they
        are text or booleans, and are not identifiers or dates.
    special
        Values that each get a bin of their own, and move no centroid.
    cuts
        Cut points to keep as they are. A trend still holds for a scorecard's points.
    quantiles
        Shares of the weight to cut at, such as `[0.05, 0.95]`.
    names
        The text of each bin of `cuts` or `quantiles`, from the lowest, which `output="interval"` gives.
    groups
        Lists of categories, each of which is one bin. Any other category is in the bin "other".
    join
        A dict from "missing", "other" or a special value, to a value whose bin it shares or to "missing".
    neutral
        Those of "missing", "other" and the special values whose bins get no evidence and no points.
    round_to
        A step that every cut point is a multiple of, or "auto" for the shortest decimals. 0: no rounding.
    method, max_bins
        As for the `Discretizer`. The other settings then choose among the method's cut points.
    max_categories
        The most categories that the feature counts one by one. None: 4,096.

    Examples
    --------
    >>> import streambin
    >>> d = streambin.Discretizer(rules=[streambin.Rule("age", trend="up", round_to=5, special=[-1])])
    >>> for age in [*range(18, 70), -1] * 4:
    ...     d.learn_one({"age": age}, age > 40)
    >>> [b.interval for b in d.bins("age")]
    ['(-inf, 40.0]', '(40.0, inf)', '-1.0']
    """

    features: tuple[Name, ...] | None
    trend: str | None
    min_share: float | None
    min_events: int | None
    categorical: bool | str | None
    special: tuple[Name, ...] | None
    cuts: tuple[float, ...] | None
    quantiles: tuple[float, ...] | None
    names: tuple[str, ...] | None
    groups: tuple[tuple[Name, ...], ...] | None
    join: tuple[tuple[Name, Name], ...] | None
    neutral: tuple[Name, ...] | None
    round_to: float | str | None
    method: str | Method | None
    max_bins: int | None
    max_categories: int | None

    def __init__(
        self,
        features: Name | Iterable[Name] | None = None,
        *,
        trend: str | None = None,
        min_share: float | None = None,
        min_events: int | None = None,
        categorical: bool | str | None = None,
        special: Name | Iterable[Name] | None = None,
        cuts: Iterable[float] | None = None,
        quantiles: float | Iterable[float] | None = None,
        names: Iterable[str] | None = None,
        groups: Iterable[Iterable[Name]] | None = None,
        join: Mapping[Any, Any] | None = None,
        neutral: Name | Iterable[Name] | None = None,
        round_to: float | str | None = None,
        method: str | Method | None = None,
        max_bins: int | None = None,
        max_categories: int | None = None,
    ) -> None:
        given = locals()
        for name, check in _CHECKS.items():
            object.__setattr__(self, name, None if given[name] is None else check(given[name]))
        _refuse_clashes(self.given(), "a rule")

    def given(self) -> dict[str, Any]:
        """Return the arguments that are set.

        Examples
        --------
        >>> streambin.Rule("age", trend="up").given()
        {'features': ('age',), 'trend': 'up'}
        """
        return {name: value for name, value in vars(self).items() if value is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle lacks the arguments that were added after its release.
        vars(self).update(dict.fromkeys(_CHECKS) | state)

    def __repr__(self) -> str:
        shown = {name: list(value) if type(value) is tuple else value for name, value in self.given().items()}
        if self.join is not None:
            shown["join"] = dict(self.join)
        if self.groups is not None:
            shown["groups"] = list(map(list, self.groups))
        return f"Rule({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


def _features(given: Any) -> tuple[Name, ...]:
    names = tuple(as_name(name, "a feature name") for name in listed(given))
    if not 0 < len(names) <= MAX_FEATURES:
        raise ValueError(f"a rule must name 1 to {MAX_FEATURES:,} features, or None for all")
    return names


def _word(name: str, words: Iterable[Any], given: Any) -> Any:
    for word in words:
        if (given.lower() if isinstance(given, str) else given) == word:
            return word
    raise ValueError(f"{name} must be one of {', '.join(map(repr, words))}, not {given!r}")


def _share(given: Any) -> float:
    share = as_number(given)
    if share is None or not 0 <= share <= 0.5:
        raise ValueError(f"min_share must be from 0 to 0.5, or no two bins could meet it; not {given!r}")
    return share


def _special(given: Any) -> tuple[Name, ...]:
    values = [as_category(value) for value in listed(given)]
    if None in values or math.inf in values or -math.inf in values or len(values) > MAX_SPECIAL:
        raise ValueError(f"special takes up to {MAX_SPECIAL} finite values; missing ones have a bin already")
    return tuple(values)


def _cuts(given: Any) -> tuple[float, ...]:
    cuts: list[Any] = list(map(as_number, given)) if isinstance(given, Iterable) else [None]
    if len(cuts) > 1 and cuts[0] == -math.inf and cuts[-1] == math.inf:  # as pandas' cut takes them
        cuts = cuts[1:-1]
    fit = all(cut is not None and math.isfinite(cut) for cut in cuts) and len(cuts) < MAX_BINS
    if not fit or any(a >= b for a, b in itertools.pairwise(cuts)):
        raise ValueError(
            f"cuts must be a list of under {MAX_BINS:,} finite, strictly increasing numbers,"
            f" not {given!r:.80}"
        )
    return tuple(cut + 0.0 for cut in cuts)


def _quantiles(given: Any) -> tuple[float, ...]:
    shares: list[Any] = [as_number(share) for share in listed(given)]
    if len(shares) > 2 and shares[0] == 0 and shares[-1] == 1:  # as pandas' qcut takes them
        shares = shares[1:-1]
    if not 0 < len(shares) < MAX_BINS or None in shares:
        raise ValueError(
            f"quantiles must be 1 to {MAX_BINS - 1:,} numbers, such as [0.05, 0.95], not {given!r:.80}"
        )
    for share in shares:
        if not 0 < share < 1:
            raise ValueError(
                f"quantiles are shares above 0 and below 1, not {share:g}: write 0.05 for 5%,"
                " or [0.25, 0.5, 0.75] for four equal bins"
            )
    if any(a >= b for a, b in itertools.pairwise(shares)):
        raise ValueError(f"quantiles must be strictly increasing, not {shares!r:.80}")
    return tuple(shares)


def _names(given: Any) -> tuple[str, ...]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Set | Mapping) else []
    if not 0 < len(names) <= MAX_BINS or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError(
            f"names must be a list with a text for each bin, such as ['low', 'high'], not {given!r:.80}"
        )
    for name, times in collections.Counter(names).items():
        if times > 1:
            raise ValueError(f"names must differ, but {name!r:.80} is given {times} times")
    return tuple(str(as_name(name, "a bin's name")) for name in names)


def _step(given: Any) -> float | str:
    if isinstance(given, str):
        return str(_word("round_to", ["auto"], given))
    return 0.0 if given == 0 else positive("round_to", given)


def _method(given: Any) -> Any:
    return given if type(given) in BY_NAME.values() else _word("a rule's method", BY_NAME, given)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "features": _features,
    "trend": lambda given: _word("trend", TRENDS, given),
    "min_share": _share,
    "min_events": lambda given: whole("min_events", given, 0),
    "categorical": lambda given: _word("categorical", [True, False, "auto"], given),
    "special": _special,
    "cuts": _cuts,
    "quantiles": _quantiles,
    "names": _names,
    "groups": edit_rules.groups,
    "join": edit_rules.join,
    "neutral": edit_rules.neutral,
    "round_to": _step,
    "method": _method,
    "max_bins": lambda given: whole("max_bins", given, 2, MAX_BINS),
    "max_categories": lambda given: whole("max_categories", given, 2, MAX_CATEGORIES),
}


def _refuse_clashes(given: dict[str, Any], whose: str) -> None:
    active = {name for name, value in given.items() if value not in ("none", 0)}
    if given.get("categorical") == "auto":
        active.remove("categorical")
    for one, other, reason in _CLASHES:
        if one in active and other in active:
            raise ValueError(f"{whose} cannot have both {one} and {other}: {reason}")
    if "groups" in given and given.get("categorical") is False:
        raise ValueError(f"{whose} cannot have groups with categorical=False")
    if len(given.get("groups", ())) > given.get("max_bins", math.inf):
        raise ValueError(f"{whose} has more groups than its max_bins={given['max_bins']}")
    if "categorical" in active and given.get("trend") in ("up", "down", "peak", "valley"):
        raise ValueError(
            f"{whose} cannot be categorical with the trend {given['trend']!r}: categories have no order"
        )
    for key in active & {"cuts", "quantiles"}:
        bins = len(given[key]) + 1
        if bins > given.get("max_bins", math.inf):
            raise ValueError(f"{whose} has {key} that make more bins than its max_bins={given['max_bins']}")
        if "names" in given and len(given["names"]) != bins:
            problem = f"{whose} has {key} that make {bins} bins"
            raise ValueError(f"{problem}, so it needs {bins} names, not {len(given['names'])}")


def _fixed_bins(given: dict[str, Any]) -> int:
    """Return how many bins the cuts or the quantiles make, or 0 if there are neither."""
    edges = given.get("cuts", given.get("quantiles"))
    return 0 if edges is None else len(edges) + 1


def _check_names(given: dict[str, Any], whose: str) -> None:
    """Refuse names that have no bins to go to, or that another bin has."""
    if not _fixed_bins(given):
        raise ValueError(f"names need cuts or quantiles, which {whose} lacks: other bins come and go")
    _refuse_clashes({key: given[key] for key in ("cuts", "quantiles", "names") if key in given}, whose)
    taken = {repr(float(x)): "a special value" for x in given.get("special", ()) if not isinstance(x, str)}
    taken[MISSING_LABEL] = "missing values"
    if "quantiles" in given:
        taken[UNKNOWN_LABEL] = "values that come before the quantiles are known"
    for name in given["names"]:
        if name in taken:
            raise ValueError(f"the name {name!r} is that of the bin of {taken[name]}: choose another")


def _override(settings: dict[str, Any], given: dict[str, Any]) -> None:
    """Lay a rule over the earlier ones."""
    edit_rules.give_way(settings, given)
    settings.update(given)


def resolve(
    rules: Sequence[Rule], method: Method, max_bins: int
) -> tuple[FeatureSettings, dict[Name, FeatureSettings]]:
    """Return the settings of a feature that no rule names, and those of each that one does."""
    general: dict[str, Any] = {}
    merged: dict[Name, dict[str, Any]] = {}  # for each feature that is named: all that holds for it
    own: dict[Name, dict[str, Any]] = {}  # and what was said of it by name
    for rule in rules:
        given = rule.given()
        for name in given.pop("features", ()):
            for settings in (merged.setdefault(name, dict(general)), own.setdefault(name, {})):
                if "cuts" in given or "groups" in given:
                    for key in _SEARCH:
                        settings.pop(key, None)
                _override(settings, given)
        if rule.features is None:
            for settings in (general, *merged.values()):
                _override(settings, given)
    _refuse_clashes(general, "the rules for every feature")
    for name, given in own.items():
        _refuse_clashes(given, f"feature {name!r}")
        _prefer_own(merged[name], given)
        if "names" in merged[name]:
            _check_names(merged[name], f"feature {name!r}")
    if "names" in general:
        if _fixed_bins(general) or not any("names" in given for given in merged.values()):
            _check_names(general, "the rule for every feature")
        else:  # they are for the features that have cuts or quantiles of their own
            del general["names"]
    _refuse_words(general, general)
    for name, given in own.items():
        _refuse_words(merged[name], given)
    each = {name: _settings(given, method, max_bins) for name, given in merged.items()}
    return _settings(general, method, max_bins), each


def _prefer_own(held: dict[str, Any], own: dict[str, Any]) -> None:
    """Take out of all that `held` for a feature whatever clashes with what was said of it by name."""
    for one, other, _ in _CLASHES:
        for winner, loser in ((one, other), (other, one)):
            if own.get(winner, 0) not in ("none", "auto", 0) and loser not in own:
                held.pop(loser, None)
    demands = [own.get(key, 0) for key in ("trend", "min_share", "min_events")]
    if "cuts" not in own and any(demand not in ("none", 0) for demand in demands):
        held.pop("cuts", None)  # those for all features would leave it nothing to choose
    if "names" not in own and len(held.get("names", ())) != _fixed_bins(held):
        held.pop("names", None)


def _refuse_words(held: dict[str, Any], own: dict[str, Any]) -> None:
    """Refuse a category among a feature's `own` values, unless what is `held` for it allows categories."""
    if held.get("categorical") or "groups" in held:
        return
    for value in own.get("special", ()):
        if isinstance(value, str | bool):
            problem = f"the special value {value!r} is not a number, so its feature must be categorical"
            raise ValueError(f"{problem}; write a number without quotes")
    edit_rules.check_numbers(own)


def check_settings(own: FeatureSettings, output: str, n_centroids: int) -> None:
    """Refuse what the rules ask of a feature, if the model's other settings cannot give it."""
    if own.names and output in ("id", "onehot"):
        raise ValueError(
            f"a rule gives the bins names, which the output {output!r} would not show:"
            f" pass {option('output', 'interval')} for the names,"
            f" or {option('output', 'ordinal')} for their places"
        )
    if (bins := len(own.quantiles) + 1) > n_centroids:
        raise ValueError(
            f"the quantiles make {bins} bins, too many for {n_centroids} centroids:"
            f" pass {option('n_centroids', 4 * bins)}"
        )


def _settings(given: dict[str, Any], method: Method, max_bins: int) -> FeatureSettings:
    method, max_bins = given.get("method", method), given.get("max_bins", max_bins)
    method = base = BY_NAME[method]() if isinstance(method, str) else method
    cuts, quantiles, names = given.get("cuts"), given.get("quantiles", ()), given.get("names", ())
    groups, most = given.get("groups", ()), given.get("max_categories", USUAL_CATEGORIES)
    categorical = cuts is None and (bool(groups) or given.get("categorical", False))
    trend, share, events = given.get("trend", "none"), given.get("min_share", 0.0), given.get("min_events", 0)
    step = (cuts is None and given.get("round_to")) or None
    if quantiles:
        method = AtQuantiles(quantiles, named=bool(names))
        max_bins = max(len(quantiles) + 1, max_bins if categorical else 0)
    elif trend != "none" or share or events or step:
        # The default methods stand for the best bins, so the rules may search every gap in their place.
        free = isinstance(base, CAMNA | Variance) and (trend != "none" or share or events or step != "auto")
        supervised = base.supervised or trend != "none" or events > 0
        method = Ruled(None if free else base, trend, share, step, supervised, events)
    if cuts is not None or groups:
        max_bins = len(groups) or len(given["cuts"]) + 1
    if sum(map(len, groups)) > most:
        raise ValueError(f"the groups list more than max_categories={most:,} categories")
    special, join, neutral = edit_rules.resolved(given)
    return FeatureSettings(
        method=method,
        max_bins=max_bins,
        special=special,
        cuts=cuts,
        categorical=categorical,
        grouping=Grouped("none" if trend == "none" else "up", share, events) if categorical else None,
        trend=trend,
        ruled=cuts is None and method is not base,
        max_categories=most,
        quantiles=quantiles,
        names=names,
        groups=groups,
        join=join,
        neutral=neutral,
        min_events=events,
    )
