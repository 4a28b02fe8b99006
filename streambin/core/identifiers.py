"""Telling a column of categories from one of identifiers or dates, which no model should keep.

Both look alike for the first hundred rows if the categories are thousands. So a feature keeps only the hash
of a value until the value repeats, and keeps names from their first row only once it is plain that the
values come from a stock of modest size. A value whose form gives it away (`text_forms`) is never named.
"""

from typing import Any

import numpy as np

from streambin.core.category_flags import AT_ONCE, NEVER, WHEN_REPEATED
from streambin.core.keys import is_barred
from streambin.core.limits import USUAL_CATEGORIES

JUDGED_AT = 100  # values
REPEATED = 0.1  # the share of a category's values that are repeats, in the long run
# After this many values an identifier is no category that is slow to repeat, so it tracks only enough to
# notice if it becomes one. A verdict goes by twice as many values at most.
CERTAIN, WATCHED = 2 * USUAL_CATEGORIES, 512
LEAST_REPEATED = 20  # distinct values that must have repeated before their stock is estimated


def hardly_repeat(values: int, repeats: int) -> bool:
    """Tell whether so few repeats mark identifiers.

    While the values are few, that takes under half as many as USUAL_CATEGORIES equally likely ones give.
    """
    return values >= JUDGED_AT and repeats < values * min(REPEATED, values / (4 * USUAL_CATEGORIES))


def are_mostly_barred(keys: Any, weights: Any) -> bool:
    """Tell whether dates and identifiers, by their form, hold most of the weight of a feature's entries.

    The first entry, that of the untracked values, is taken to be of the same mix as the distinct tracked
    ones. Otherwise a placeholder such as "unknown" would in time outweigh all that there is room to track.
    """
    barred = is_barred(keys[1:])
    if not barred.any():
        return False
    return bool(weights[1:][barred].sum() + weights[0] * barred.mean() > weights.sum() / 2)


def naming(times: Any, passes: bool) -> int:
    """Return when a feature may keep a name, given how many `times` it has had each tracked value."""
    if passes:
        return NEVER
    once, twice = np.count_nonzero(times == 1), np.count_nonzero(times == 2)
    unseen = once * once / (2 * (twice + 1))  # Chao's estimate of the values that have not come yet
    is_modest = len(times) - once >= LEAST_REPEATED and unseen <= 2 * USUAL_CATEGORIES
    return AT_ONCE if is_modest else WHEN_REPEATED
