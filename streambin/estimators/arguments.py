"""From a Discretizer's arguments to its settings, and to and from a snapshot's plain data."""

import copy
import dataclasses
import datetime
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from streambin.core import times
from streambin.core.blocks import CLASSES, MEMORIES, TARGET, WEIGHT
from streambin.core.limits import (
    MAX_BINS,
    MAX_BY,
    MAX_CENTROIDS,
    MAX_CLASSES,
    MAX_FEATURES,
    MAX_GROUPS,
    MAX_RULES,
    USUAL_GROUPS,
)
from streambin.core.method import Method
from streambin.core.settings import OUTPUTS, Settings, positive, whole
from streambin.core.values import Name, as_label, as_name, listed, name_order
from streambin.errors import SETTINGS, option
from streambin.estimators.rules import Rule, check_settings, resolve
from streambin.methods import BY_NAME, Variance
from streambin.snapshots.packing import require

GROUP_SETTINGS = {"by": None, "max_groups": USUAL_GROUPS}
"""With their defaults, which a snapshot leaves out."""
_METHOD_NAMES = {kind: name for name, kind in BY_NAME.items()}


def checked(arguments: Mapping[str, Any], numeric: bool | None = None) -> Settings:
    """Return the settings, or raise ValueError. `numeric` is the kind of target that a model has learned."""
    given = dict(arguments)
    for name in ("features", "classes", "rules", "by"):
        given[name] = list(given[name]) if isinstance(given[name], Iterator) else copy.copy(given[name])
    method, max_bins, n_centroids, every, halflife, output, features, classes, event, rules, time, keep = (
        given[name] for name in SETTINGS if name not in GROUP_SETTINGS
    )
    if output not in OUTPUTS:
        raise ValueError(f"output must be one of {', '.join(OUTPUTS)}, not {output!r}")
    if keep not in (True, False):
        raise ValueError(f"keep_raw must be True or False, not {keep!r}")
    method, max_bins, rules = _method(method), whole("max_bins", max_bins, 2, MAX_BINS), _rules(rules)
    features = None if features is None else frozenset(_names("features", features, MAX_FEATURES))
    classes, event = None if classes is None else _names("classes", classes, MAX_CLASSES), as_label(event)
    if event is not None and event not in (classes or [event]):
        raise ValueError(f"the event {event!r} is not one of the classes {list(classes or ())}")
    usual, by_feature = resolve(rules, method, max_bins)
    n_centroids = whole("n_centroids", n_centroids, 2, MAX_CENTROIDS)
    for own in (usual, *by_feature.values()):
        check_settings(own, output, n_centroids)
    for feature in by_feature:
        if features is not None and feature not in features:
            raise ValueError(f"a rule names {feature!r}, which is not one of the features")
    methods = [method, *(_method(rule.method) for rule in rules if rule.method is not None)]
    time = None if time is None else as_name(time, "the name of the time")
    if time in by_feature or time in (features or ()):
        raise ValueError(f"{time!r} holds the time, so it cannot be a feature too")
    by = _by(given["by"])
    for field in by or ():
        if field in by_feature or field in (features or ()) or field == time:
            role = "hold the time" if field == time else "be a feature"
            raise ValueError(f"{field!r} names the group, so it cannot {role} too")
    halflife, numeric = _halflife(halflife, time), _is_numeric(methods, given, numeric)
    if halflife == "auto" and numeric:
        raise ValueError(
            "the halflife 'auto' is chosen by the log loss of classes, but the target is a number"
        )
    blocks = [WEIGHT, TARGET if numeric else CLASSES]
    if halflife == "auto":
        blocks += MEMORIES
    return Settings(
        method,
        max_bins,
        n_centroids,
        None if every is None else whole("refresh_every", every, 1),
        halflife,
        str(output),
        features,
        classes,
        event,
        rules or None,
        time,
        bool(keep),
        by,
        whole("max_groups", given["max_groups"], 1, MAX_GROUPS),
        given,
        usual,
        by_feature,
        tuple(blocks),
    )


def _by(given: Any) -> tuple[Name, ...] | None:
    if given is None:
        return None
    if isinstance(given, Set | Mapping | bool):  # the fields' order is that of a key's parts
        raise ValueError(f"by must be the name of a field or a list of them, not {given!r:.80}")
    fields = tuple(dict.fromkeys(as_name(name, "a field of by") for name in listed(given)))
    if not 0 < len(fields) <= MAX_BY:
        raise ValueError(f"by must name 1 to {MAX_BY} fields, or be None")
    return fields


def _halflife(given: Any, time: Name | None) -> float | datetime.timedelta | str | None:
    if isinstance(given, str):
        if given.strip().lower() == "auto":
            return "auto"
        if not times.duration(given):
            raise ValueError(
                f"halflife must be a number of rows, 'auto' or a time such as '7d', not {given!r}"
            )
        given = times.duration(given)
    if isinstance(given, np.timedelta64):  # or nanoseconds would pass for a number of rows
        given = given.astype("m8[us]").item()
    if not isinstance(given, datetime.timedelta):
        return None if given is None else positive("halflife", given)
    if time is None:
        raise ValueError(f"a halflife in time needs the field that holds it: pass {option('time')}")
    length = datetime.timedelta(seconds=given.total_seconds())  # as a snapshot gives it back
    positive("halflife", length.total_seconds(), 1e13)
    return length


def _is_numeric(methods: list[Method], given: dict[str, Any], learned: bool | None) -> bool:
    """Tell whether the target is a number, and refuse settings of which some need that and some classes."""
    classes = [f"the method {one!r}" for one in methods if one.supervised and not isinstance(one, Variance)]
    classes += [name for name in ("classes", "event") if given[name] is not None]
    if any(rule.min_events for rule in _rules(given["rules"])):
        classes.append("min_events")
    if given["output"] == "woe":
        classes.append("output 'woe'")
    variance = any(isinstance(one, Variance) for one in methods)
    if classes and (variance or learned):
        reason = "the method 'variance' takes" if variance else "this model has learned"
        raise ValueError(f"{classes[0]} needs classes, but {reason} a numeric target")
    if variance and learned is False:
        raise ValueError("the method 'variance' takes a numeric target, but this model has learned classes")
    if learned is not None:
        return learned
    return variance or (given["output"] == "mean" and not classes)


def _method(method: Any) -> Method:
    if isinstance(method, str) and method.lower() in BY_NAME:
        return BY_NAME[method.lower()]()
    if isinstance(method, Method) and not isinstance(method, type):
        return method
    raise ValueError(
        f"method must be one of {', '.join(BY_NAME)}, or an object with `supervised` and"
        f" `cut_points(centroids, max_bins)`, not {method!r}"
    )


def _rules(given: Any) -> tuple[Rule, ...]:
    if given is None:
        return ()
    rules = tuple(given) if isinstance(given, Iterable) else (given,)
    if len(rules) > MAX_RULES or not all(isinstance(rule, Rule) for rule in rules):
        raise ValueError(f"rules must be a list of up to {MAX_RULES:,} streambin.Rule, not {given!r:.80}")
    return rules


def _names(setting: str, given: Any, most: int) -> tuple[Name, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise ValueError(f"{setting} must be a list of names, such as [{given!r}]")
    what = "a label" if setting == "classes" else "a feature name"
    names = tuple(dict.fromkeys(as_name(name, what) for name in given))
    if not 0 < len(names) <= most:
        raise ValueError(f"{setting} must name 1 to {most:,} {setting}, or be None for all")
    return names


def is_built_in(method: Method) -> bool:
    return type(method) in _METHOD_NAMES


def stored(settings: Settings) -> dict[str, Any]:
    """Return plain data. A method of the user's own is left out."""
    rules = [
        rule.given() | (_store_method(_method(rule.method)) if rule.method else {})
        for rule in settings.rules or ()
    ]
    features = None if settings.features is None else sorted(settings.features, key=name_order)
    plain = {name: getattr(settings, name) for name in SETTINGS}
    for name, default in GROUP_SETTINGS.items():
        if plain[name] == default:
            del plain[name]
    if settings.timed:
        plain["halflife"] = {"seconds": settings.span}
    return plain | _store_method(settings.method) | {"features": features, "rules": rules or None}


def restored(data: dict[str, Any], own_method: Method | None, numeric: bool) -> Settings:
    """Return the settings that `stored` gave this data for. They are checked as a user's arguments are."""
    rules = data["rules"] and [Rule(**_restore_method(rule)) for rule in data["rules"]]
    given = _restore_method(data) if own_method is None else data | {"method": own_method}
    if isinstance(life := given["halflife"], dict):
        given = given | {"halflife": datetime.timedelta(seconds=positive("halflife", life["seconds"], 1e13))}
    given = GROUP_SETTINGS | given
    if isinstance(given["by"], list) and len(given["by"]) == 1:
        [given["by"]] = given["by"]
    return checked({name: given[name] for name in SETTINGS} | {"rules": rules}, numeric)


def _store_method(method: Any) -> dict[str, Any]:
    name = _METHOD_NAMES.get(type(method))
    return {"method": name, "method_settings": dataclasses.asdict(method) if name else {}}


def _restore_method(data: Any) -> dict[str, Any]:
    rest = dict(data)
    if "method" in rest:
        require(rest["method"] in BY_NAME, "its method is unknown")
        kind = BY_NAME[rest["method"]]
        method = kind(**rest.pop("method_settings"))
        rest["method"] = rest["method"] if method == kind() else method
    return rest
