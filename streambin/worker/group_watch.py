"""Which groups have drifted from what the model has learned of them, and which have gone silent."""

import array
import dataclasses
import time
from typing import Any, NamedTuple

import numpy as np

from streambin.core.views import View
from streambin.reports import baseline, silence

LEAST_VALUES = 100
"""A group's drift is judged by its latest values of a feature: from so many to twice as many."""
_ROWS_FOR_A_GAP = 20


class GroupDrift(NamedTuple):
    key: Any
    feature: Any
    """The one that has drifted most."""
    psi: float


@dataclasses.dataclass(slots=True)
class _Seen:
    """What a run has seen of one group. Rows are numbered within the run."""

    first: int
    last: int
    rows: int = 0
    longest_gap: int = 0
    values: dict[Any, "array.array[float]"] = dataclasses.field(default_factory=dict)
    """Each feature's latest values, as the model reads them."""
    measured_at: int = 0
    """What `rows` was when `drift` was found."""
    drift: GroupDrift | None = None


class GroupWatch:
    """Keeps the latest values of each of a model's groups. The loop calls `see`, and a scrape the rest.

    It keeps its own count of rows, since a frozen model has none. Keys that the model does not have are
    passed over, so `max_groups` bounds this memory too.
    """

    def __init__(self, view: View, *, frozen: bool) -> None:
        self.view = view
        self.rows = self.rows_unknown = 0
        """The run's rows, and those of them whose key is that of no group of the model."""
        self._seen: dict[Any, _Seen] = {}
        self._start = None if frozen else view.rows

    def follow(self, view: View) -> None:
        """Switch to another model, as after a reload."""
        self.view = view
        self._seen = {key: seen for key, seen in self._seen.items() if view.has_group(key)}

    def see(self, x: dict[Any, Any]) -> None:
        self.rows += 1
        view, now = self.view, self.rows
        key = view.group_of(x)
        if (seen := self._seen.get(key)) is None:
            if not view.has_group(key):
                self.rows_unknown += key is not None
                return
            seen = self._seen[key] = _Seen(now, now)
        seen.longest_gap = max(seen.longest_gap, now - seen.last)
        seen.last = now
        seen.rows += 1
        for name, value in x.items():
            if (values := seen.values.get(name)) is None:
                if name not in view.numeric:
                    continue
                values = seen.values[name] = array.array("d")
            elif len(values) == 2 * LEAST_VALUES:
                del values[:LEAST_VALUES]
            is_plain = type(value) is float and not view.settings.has_categories
            if (number := value if is_plain else view.read(name, value)) is not None:
                values.append(number)

    def silent(self) -> list[Any]:
        """Return the groups that have had no row for far longer than is usual for them."""
        groups, found = self.view.group_rows(), []
        for key, rows, last_row in groups:
            gap, seen = last_row / max(rows, 1), self._seen.get(key)
            if seen is None:
                before = 0 if self._start is None else max(0, self._start - last_row)
                quiet, longest = before + self.rows, 0
            else:
                quiet, longest = self.rows - seen.last, seen.longest_gap
                if seen.rows >= _ROWS_FOR_A_GAP:
                    gap = (seen.last - seen.first) / (seen.rows - 1)
            if silence.is_silent(quiet, gap, len(groups), longest):
                found.append(key)
        return found

    def drifts(self, seconds: float) -> list[GroupDrift]:
        """Return the groups that have been measured, the worst first.

        Those with the most new rows are measured again, for up to so many `seconds`.
        """
        deadline, groups = time.monotonic() + seconds, list(self._seen.items())
        due = [(key, seen) for key, seen in groups if seen.rows >= max(LEAST_VALUES, seen.measured_at + 1)]
        for key, seen in sorted(due, key=lambda pair: pair[1].measured_at - pair[1].rows):
            seen.measured_at, seen.drift = seen.rows, self._worst(key, seen)
            if time.monotonic() >= deadline:
                break
        return sorted((seen.drift for _, seen in groups if seen.drift), key=lambda one: -one.psi)

    def _worst(self, key: Any, seen: _Seen) -> GroupDrift | None:
        view, found = self.view, []
        for name, kept in list(seen.values.items()):
            values = np.array(kept[:])  # The slice is a copy, which leaves the loop free to append.
            if len(values) < LEAST_VALUES:
                continue
            with view.lock:
                if not (view.has_group(key) and name in view.group(key).numeric):
                    continue
                learned = baseline.of_binned(view.group(key), name)
            if learned.weights.any():
                found.append(GroupDrift(key, name, learned.measure(learned.count(values), len(values)).psi))
        return max(found, key=lambda one: one.psi, default=None)
