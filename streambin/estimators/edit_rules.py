"""The checks of a rule's `groups`, `join` and `neutral`, and what they come to for one feature."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

from streambin.core import keys
from streambin.core.hand_edits import Apart
from streambin.core.limits import MAX_BINS, MAX_SPECIAL
from streambin.core.values import Name, as_category, listed, name_order

_BY_WORD: dict[Any, Apart] = {one.value: one for one in Apart}


def groups(given: Any) -> tuple[tuple[Name, ...], ...]:
    lists = list(given) if _is_list(given) and not isinstance(given, Set) else []
    if not 0 < len(lists) <= MAX_BINS or not all(map(_is_list, lists)):
        raise ValueError(
            f"groups must be 1 to {MAX_BINS:,} lists of categories, such as [['a', 'b'], ['c']],"
            f" not {given!r:.80}"
        )
    found, taken = [], set()
    for group in lists:
        members = [as_category(category) for category in group]
        if not members:
            raise ValueError("a group needs at least one category")
        for category in members:
            if category is None:
                raise ValueError("a group cannot list a missing value: use join={'missing': CATEGORY}")
            if _key(category) in taken:
                raise ValueError(f"the groups list the category {category!r:.80} twice")
            taken.add(_key(category))
        found.append(tuple(sorted(members, key=name_order) if isinstance(group, Set) else members))
    return tuple(found)


def join(given: Any) -> tuple[tuple[Name, Name], ...]:
    pairs = list(given) if _is_list(given) else [given]  # a snapshot has a list of pairs
    if isinstance(given, Mapping):
        pairs = list(given.items())
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"join must be a dict, such as {{'missing': 0, -1: 'missing'}}, not {given!r:.80}")
    return tuple((_value(source), _value(target)) for source, target in pairs)


def neutral(given: Any) -> tuple[Name, ...]:
    if isinstance(given, bool):
        raise ValueError(f"neutral takes 'missing', 'other' or special values, not {given!r}")
    return tuple(map(_value, listed(given)))


def _is_list(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)


def _value(given: Any) -> Name:
    """Text that spells a number is that number, since the keys of a file are all text."""
    value: Name | None = keys.canonical(given)
    return Apart.MISSING.value if value is None else value


def _key(value: Any) -> Any:
    """Return what is equal for two spellings of one value, and differs for True and 1."""
    return value if isinstance(value, Apart) else keys.key_of("a rule", value)


def _sources(given: dict[str, Any]) -> list[Name]:
    return [*(source for source, _ in given.get("join", ())), *given.get("neutral", ())]


def give_way(settings: dict[str, Any], given: dict[str, Any]) -> None:
    """Take out of `settings` what they say of the bins that a later rule joins or makes neutral."""
    edited = _sources(given)
    if "join" in settings:
        settings["join"] = tuple(pair for pair in settings["join"] if pair[0] not in edited)
    if "neutral" in settings:
        settings["neutral"] = tuple(source for source in settings["neutral"] if source not in edited)


def check_numbers(given: dict[str, Any]) -> None:
    """Refuse a category in the `join` or the `neutral` of a feature that cannot be categorical."""
    values = [one for one in _sources(given) if one != Apart.RARE.value]
    for value in (*values, *(target for _, target in given.get("join", ()))):
        if isinstance(value, str | bool) and value != Apart.MISSING.value:
            problem = f"{value!r} is not a number or 'missing'"
            raise ValueError(f"{problem}, so a feature must be categorical to have it in join or neutral")


def resolved(given: dict[str, Any]) -> tuple[Any, Any, Any]:
    """Return a feature's special values, joins and neutral bins. To be either makes a value special."""
    special = list(given.get("special", ()))
    by_key = {_key(value): value for value in special}

    def known(value: Name) -> Any:
        """A word stands for its bin, unless it is itself a special value."""
        return by_key.get(_key(value), _BY_WORD.get(value, value))

    sources = list(map(known, _sources(given)))
    if len(set(map(_key, sources))) < len(sources):
        raise ValueError("a bin can be joined to only one other, and cannot be neutral too")
    special += [one for one in sources if not isinstance(one, Apart) and _key(one) not in by_key]
    if len(special) > MAX_SPECIAL or math.inf in special or -math.inf in special:
        raise ValueError(f"up to {MAX_SPECIAL} finite values can be special, joined or neutral")
    in_groups = {_key(category) for group in given.get("groups", ()) for category in group}
    for value in special:
        if _key(value) in in_groups:
            raise ValueError(f"{value!r} is in a group, so it cannot be special, joined or neutral too")
    # As a target "other" is a category, which is in the bin of that name unless the feature has it.
    pairs = [
        (known(source), target if known(target) is Apart.RARE else known(target))
        for source, target in given.get("join", ())
    ]
    joined = {_key(source) for source, _ in pairs}
    for source, target in pairs:
        if _key(target) in joined:
            one, other = (x.value if isinstance(x, Apart) else x for x in (source, target))
            raise ValueError(
                f"{one!r} cannot join {other!r}, which is joined itself: name the bin they end in"
            )
    return tuple(special), tuple(pairs), tuple(sources[len(pairs) :])
