"""The time by which rows wait, read from the rows themselves."""

import dataclasses
import math

from streambin.snapshots.packing import require

# A time this many waits from the latest is doubted, until enough rows in a row agree with it.
REACH = 10
_TO_GO_AHEAD = 3
_TO_GO_BACK = 100


@dataclasses.dataclass(slots=True)
class Timer:
    """Tells how much time has passed, from rows whose times may be out of order or plainly wrong.

    `now` never falls. A time that is far from the latest is doubted, and moves nothing until enough rows in
    a row agree with it, as they do after a real gap or when a clock was corrected.
    """

    now: float = 0.0
    latest: float | None = None
    """The latest time that was believed."""
    base: float = 0.0
    anchor: float = 0.0
    """`now` was `base` when the time was `anchor`."""
    agreed: int = 0
    """How many rows have borne the anchor out."""
    ahead: list[float] = dataclasses.field(default_factory=list)
    behind: int = 0
    """The times of the last rows that were far ahead, and how many in a row were far behind."""
    first_ahead: int = 0
    """The number of the first of those ahead."""

    def tick(self, time: float, wait: float, number: int) -> int | None:
        """Take the time of the row with this `number`. After a leap, return the number of its first row."""
        if math.isnan(time):
            return None
        reach = REACH * wait
        if self.latest is None:
            self._set(time)
        elif time - self.latest > reach:
            self.behind = 0
            if not self.ahead:
                self.first_ahead = number
            self.ahead.append(time)
            if len(self.ahead) >= _TO_GO_AHEAD:
                self.now += reach  # As good as the whole leap, which might swallow every later step.
                self._set(sorted(self.ahead)[_TO_GO_AHEAD // 2])  # their median
                return self.first_ahead
        elif self.latest - time > reach:
            self.ahead, self.behind = [], self.behind + 1
            # A time that few rows bore out is soon given up.
            if self.behind >= min(_TO_GO_BACK, self.agreed + 2):
                self._set(time)
        else:
            self.agreed += 1
            if self.ahead or self.behind:
                self.ahead, self.behind = [], 0
            if time > self.latest:
                self.latest, self.now = time, self.base + (time - self.anchor)
        return None

    def _set(self, time: float) -> None:
        self.latest, self.anchor, self.base = time, time, self.now
        self.agreed, self.ahead, self.behind = 0, [], 0

    def check(self) -> None:
        """Raise ValueError or TypeError unless what was read from a snapshot is a timer's."""
        times = [self.now, self.base, self.anchor, self.latest or 0.0, *self.ahead]
        require(type(self.ahead) is list and all(map(math.isfinite, times)), "its timer is damaged")
        counts = self.agreed, self.behind, self.first_ahead
        require(all(type(count) is int for count in counts), "its timer is damaged")
