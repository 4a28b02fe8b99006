"""Noticing a binned field whose numbers look like ids or times, though its name does not plainly say so."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from streambin.core.values import as_number
from streambin.errors import option
from streambin.schema import id_names
from streambin.schema.roles import Roles

VALUES = 50
"""A field is judged at this many, or when the run ends."""
_ENOUGH = 20  # for the values to say anything without the name
_MAX_FIELDS = 1000

_SERIALS = frozenset(
    ["id", "key", "no", "nr", "number", "seq", "sequence", "serial", "index", "idx", "offset", "row"]
)
_TIMES = frozenset(["time", "timestamp", "date", "t", "ts", "at", "epoch", "created", "updated"])
# Unix times from 2000 to 2100, in seconds, milliseconds, microseconds and nanoseconds.
_EPOCHS = [(9.46e8 * 1000**k, 4.11e9 * 1000**k) for k in range(4)]
_FIRST_DATE, _LAST_DATE = 1900_01_01, 2100_01_01
_LONG_ID = 1e14  # 15 digits, as card numbers have
_STRAY_STEPS = 0.1  # the share of the steps between values that may break a pattern


class Suspects:
    """Collects the first values of each numeric field, and says so if they look like ids or times."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._met: set[Any] = set()
        self.open: dict[Any, list[Any]] = {}
        """The first values of the fields that are still to be judged."""

    def meet(self, name: Any) -> None:
        """Start to watch a numeric field, unless it was met before, or the user has asked for it by name."""
        roles = self._roles
        if not (roles.frozen or name in self._met) and len(self._met) < _MAX_FIELDS:
            self._met.add(name)
            if name not in roles.chosen and name not in roles.ruled:
                self.open[name] = []

    def see(self, x: Mapping[Any, Any]) -> None:
        """Collect a row's values, and judge each field that now has enough."""
        if self.open.keys().isdisjoint(x):
            return
        for name in [name for name in x if name in self.open]:
            values = self.open[name]
            values.append(as_number(x[name]))
            if len(values) == VALUES:
                self._judge(name)

    def watches_any(self, names: Iterable[Any]) -> bool:
        return not self.open.keys().isdisjoint(names)

    def finish(self) -> None:
        for name in list(self.open):
            self._judge(name)

    def _judge(self, name: Any) -> None:
        values = [value for value in self.open.pop(name) if value is not None and math.isfinite(value)]
        if values and (kind := _likeness(name, values, alone=len(self._met) == 1)):
            advice = f"{option('ignore', [name])} passes it through"
            self._roles.warn(name, f"looks like {kind}, and is binned; {advice}", topic="suspect")


def _likeness(name: Any, values: list[float], *, alone: bool) -> str | None:
    """Return "a timestamp", "an id" or None, for a field that began with these finite numbers."""
    words = id_names.words(str(name).rpartition(".")[2])
    last = words[-1] if words else ""
    steps = [b - a for a, b in itertools.pairwise(values)]
    low, high, many = min(values), max(values), len(values) >= _ENOUGH
    whole = all(value.is_integer() for value in values)
    # Events come a little out of order, and a level that has changed once is not rising.
    falls, rises = sum(step < 0 for step in steps), sum(step > 0 for step in steps)
    rising = many and falls <= _STRAY_STEPS * len(steps) < rises
    named_as_time = not _TIMES.isdisjoint(words)
    epoch = any(first <= low and high <= end for first, end in _EPOCHS)
    dated = epoch or (whole and low >= _FIRST_DATE and high <= _LAST_DATE)
    if (named_as_time and (dated or rising)) or (epoch and rising):
        return "a timestamp"
    if not (many and whole and len(set(values)) == len(values)):
        return None
    named_as_id = last.endswith("id") or not _SERIALS.isdisjoint([last, *words[:1]])
    is_long = low >= _LONG_ID and high < 10 * low
    counts_up = steps.count(1) >= (1 - _STRAY_STEPS) * len(steps) and not alone  # A lone feature is meant.
    return "an id" if named_as_id or is_long or counts_up else None
