"""What a rule fixes by hand, in the form that a feature's tables take: groups, and joined or neutral bins."""

import enum
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from streambin.core import keys
from streambin.core.category_flags import UNLISTED, UNNAMED
from streambin.core.method import Floats
from streambin.core.values import Name

if TYPE_CHECKING:
    from streambin.core.settings import FeatureSettings

JOINED, TARGET, LEAST_EVENTS = 0, 1, 2  # the last axis of `BinTable.links`


class Apart(enum.Enum):
    """The bins that no one value stands for, by the words that a rule has for them."""

    MISSING = "missing"
    RARE = "other"


def links(name: Name, own: "FeatureSettings", categorical: bool) -> list[tuple[float, float, float]]:
    """Return a line of `BinTable.links` for the missing bin, and for each bin that follows it."""
    if categorical:
        sources = [Apart.MISSING, Apart.RARE, *own.special]
    else:
        sources = [Apart.MISSING, *(x for x in own.special if not isinstance(x, str | bool))]
    targets, lines = dict(own.join), []
    for source in sources:
        least, target = math.inf if source in own.neutral else own.min_events, targets.get(source)
        if target is Apart.MISSING:
            lines.append((1.0, math.nan, least))
        elif target is not None and categorical:
            lines.append((1.0, keys.key_of(name, target), least))
        elif target is not None and not isinstance(target, str | bool):
            lines.append((1.0, float(target), least))
        else:  # a word is no target for a feature that has turned out to hold numbers
            lines.append((0.0, math.nan, least))
    return lines


def first_entries(name: Name, groups: tuple[tuple[Name, ...], ...]) -> tuple[Floats, Any, dict[float, Name]]:
    """Return the keys and the marks that a `CategoryTable` starts with, and the name of each key."""
    entries = [(keys.UNTRACKED, UNLISTED, 0, UNNAMED)]
    names = {}
    for place, group in enumerate(groups):
        for category, spelt in zip(group, keys.spelt_keys_of(name, group), strict=True):
            key, spelling = divmod(spelt, 1)
            entries.append((key, place, 0, int(spelling * keys.SPELLINGS)))
            names[key] = keys.canonical(category)
    table = np.array(sorted(entries))
    return table[:, 0], table[:, 1:].astype(np.short), names
