"""What a modeller demands of a feature's bins."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from streambin.core.limits import MAX_BINS, MAX_CATEGORIES, MAX_FEATURES, MAX_SPECIAL, USUAL_CATEGORIES
from streambin.core.method import Method
from streambin.core.settings import FeatureSettings, positive, whole
from streambin.core.values import Name, as_category, as_name, as_number, listed
from streambin.methods import BY_NAME, CAMNA, Variance
from streambin.methods.grouped import Grouped
from streambin.methods.ruled import TRENDS, Ruled

# Settings that cannot both hold, and why.
_CLASHES = [
    *(("cuts", other, "cuts are kept as given") for other in ("trend", "min_share", "round_to", "method")),
    ("cuts", "categorical", "categories have no order to cut"),
    ("categorical", "round_to", "categories have no cut points to round"),
    ("categorical", "method", "categories are grouped by their class mix or mean target"),
]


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
    categorical
        True groups the feature's values, be they text, booleans or numeric codes. "auto" does so if they
        are text or booleans, and are not identifiers or dates.
    special
        Values that each get a bin of their own, and move no centroid.
    cuts
        Cut points to keep as they are.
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
    categorical: bool | str | None
    special: tuple[Name, ...] | None
    cuts: tuple[float, ...] | None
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
        categorical: bool | str | None = None,
        special: Name | Iterable[Name] | None = None,
        cuts: Iterable[float] | None = None,
        round_to: float | str | None = None,
        method: str | Method | None = None,
        max_bins: int | None = None,
        max_categories: int | None = None,
    ) -> None:
        given = features, trend, min_share, categorical, special, cuts, round_to, method, max_bins
        for (name, check), value in zip(_CHECKS.items(), (*given, max_categories), strict=True):
            object.__setattr__(self, name, None if value is None else check(value))
        _refuse_clashes(self.given(), "a rule")

    def given(self) -> dict[str, Any]:
        """Return the arguments that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        shown = {name: list(value) if type(value) is tuple else value for name, value in self.given().items()}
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
    fit = all(cut is not None and math.isfinite(cut) for cut in cuts) and len(cuts) < MAX_BINS
    if not fit or any(a >= b for a, b in itertools.pairwise(cuts)):
        raise ValueError(
            f"cuts must be under {MAX_BINS:,} finite, strictly increasing numbers, not {given!r:.80}"
        )
    return tuple(cut + 0.0 for cut in cuts)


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
    "categorical": lambda given: _word("categorical", [True, False, "auto"], given),
    "special": _special,
    "cuts": _cuts,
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
    if "categorical" in active and given.get("trend") in ("up", "down", "peak", "valley"):
        raise ValueError(
            f"{whose} cannot be categorical with the trend {given['trend']!r}: categories have no order"
        )
    if len(given.get("cuts", ())) >= given.get("max_bins", math.inf):
        raise ValueError(f"{whose} has cuts that make more bins than its max_bins={given['max_bins']}")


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
            merged.setdefault(name, dict(general)).update(given)
            own.setdefault(name, {}).update(given)
        if rule.features is None:
            for settings in (general, *merged.values()):
                settings.update(given)
    _refuse_clashes(general, "the rules for every feature")
    for name, given in own.items():
        _refuse_clashes(given, f"feature {name!r}")
        # What was said of this very feature goes before what was said of all.
        for one, other, _ in _CLASHES:
            for winner, loser in ((one, other), (other, one)):
                if given.get(winner, 0) not in ("none", "auto", 0) and loser not in given:
                    merged[name].pop(loser, None)
    for name, given in [(None, general), *own.items()]:
        words = [value for value in given.get("special", ()) if isinstance(value, str | bool)]
        if words and not (general if name is None else merged[name]).get("categorical"):
            raise ValueError(
                f"the special value {words[0]!r} is not a number, so its feature must be categorical"
            )
    each = {name: _settings(given, method, max_bins) for name, given in merged.items()}
    return _settings(general, method, max_bins), each


def _settings(given: dict[str, Any], method: Method, max_bins: int) -> FeatureSettings:
    method, max_bins = given.get("method", method), given.get("max_bins", max_bins)
    method = base = BY_NAME[method]() if isinstance(method, str) else method
    special, categorical, cuts = given.get("special", ()), given.get("categorical", False), given.get("cuts")
    trend, share = given.get("trend", "none"), given.get("min_share", 0.0)
    step = given.get("round_to") or None
    if cuts is not None:
        return FeatureSettings(method, len(cuts) + 1, special, cuts)
    if trend != "none" or share or step:
        # The default methods stand for the best bins, so the rules may search every gap in their place.
        free = isinstance(base, CAMNA | Variance) and (trend != "none" or share or step != "auto")
        method = Ruled(None if free else base, trend, share, step, base.supervised or trend != "none")
    grouping = Grouped("none" if trend == "none" else "up", share) if categorical else None
    ruled, most = method is not base, given.get("max_categories", USUAL_CATEGORIES)
    return FeatureSettings(method, max_bins, special, None, categorical, grouping, trend, ruled, most)
