"""Version numbers for a history that cannot be read back. They come from the clock."""

import secrets
import threading
import time

_EPOCH_NS = 1_577_836_800 * 10**9  # the start of 2020
# A tick is short enough that no run can outpace the clock, and long enough that versions stay below 2**53
# until 2091. Beyond that number, a consumer that reads JSON into doubles would round them.
_TICK_NS = 250
_FIRST_SIZE, _GROWTH = 256, 4


def _now() -> int:
    return (time.time_ns() - _EPOCH_NS) // _TICK_NS


class ClockVersions:
    """Gives one run its versions, in ranges of consecutive numbers.

    No checkpoint can say which numbers are free: it may be lost, or be an old copy, or another job's. So a
    run takes only numbers that are moments of its own life. Runs that follow each other then never meet, and
    their versions rise.

    Runs that live at the same time draw their ranges at random from the moments so far. A run draws only
    once it has lived for `least_seconds`, which gives it four million moments a second to choose from. Each
    range is larger than the last, so a run draws only a few times.
    """

    _lock = threading.Lock()
    _taken = 0
    """The end of the last range of this process, whose own runs need not leave anything to chance."""

    def __init__(self, least_seconds: float) -> None:
        self._born, self._first_draw = _now(), time.monotonic() + least_seconds
        self._size = _FIRST_SIZE
        self._last = self._end = 0

    def state(self) -> list[int]:
        return [self._last, self._end, self._size]

    def resume(self, last: int, end: int, size: int) -> None:
        """Go on in the range of an earlier `state`. The caller knows that nobody has used the rest of it."""
        self._last, self._end, self._size = last, end, size

    def can_follow(self, version: int) -> bool:
        """Tell whether `version` is the last that was given, and its range has room for another."""
        return version == self._last < self._end

    def after(self, version: int) -> int:
        """Return a number above `version`. Unless `can_follow` it, that is the first of a new range."""
        if self.can_follow(version):
            self._last += 1
        else:
            self._draw(version)
        return self._last

    def _draw(self, above: int) -> None:
        time.sleep(max(0.0, self._first_draw - time.monotonic()))
        with self._lock:
            lowest = max(above, self._born, ClockVersions._taken) + 1
            choices = max(1, _now() - self._size - lowest)
            self._last = lowest + secrets.randbelow(choices)
            self._end = ClockVersions._taken = self._last + self._size - 1
        self._size *= _GROWTH
