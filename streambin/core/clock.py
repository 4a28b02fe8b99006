"""How much older each row makes what came before it, in rows or in seconds."""

import math

NAN, INF = float("nan"), float("inf")
# Labels are out once this many rows, and this share of a half-life, have passed without one.
QUIET_ROWS, QUIET_SHARE = 32, 0.125
# A time more than LEAP half-lives ahead is believed only when so many rows in a row bear it out.
LEAP, WITNESSES = 4.0, 3
FOR_EVER = 256.0  # half-lives; a longer wait leaves nothing more to forget


class Clock:
    """Decides how much each row ages the model, for a half-life of `span` rows or, if `timed`, seconds.

    By rows, each is one step. By time, a step is the gap since the `latest` time, and a row that comes late
    ages nothing but is worth less. One wrong time far in the future would wipe the model, so a leap is
    believed only when several rows bear it out, which delays a true one by those rows. And a `patient` clock
    stands still when labels stop coming, or unlabelled rows would erase all that the labels taught.

    `now` is all the age that has passed. After `tick`, `step` is the last row's part of it, and `worth` is
    the share of its weight that is left to that row.
    """

    def __init__(self) -> None:
        self.span, self.timed, self.patient, self.quiet_rows = INF, False, False, 0
        self.now = self.step = 0.0
        self.worth = 1.0
        self.held = 0.0  # the number of rows in a memory that goes by time
        self.unlabelled = -1  # rows since the last label, up to `quiet_rows`; -1 before the first label
        self.quiet = 0.0  # the age that has passed since then
        self.latest = NAN  # the time of the present
        self.doubts, self.ahead = 0, NAN  # rows in a row that leapt ahead, and the least of their times
        self.support = 0  # rows that agreed with the present, less those from long before it

    def tune(self, span: float | None, timed: bool, patient: bool, by_labels: bool) -> None:
        """A `patient` clock stands still while labels are out; one that goes `by_labels` does so at once."""
        self.span, self.timed, self.patient = span or INF, timed, patient
        self.quiet_rows = 0 if by_labels else QUIET_ROWS

    def tick(self, labelled: bool, time: float) -> None:
        """Age by one row. Its `time` may be NaN."""
        self.step, self.worth = 1.0, 1.0
        if self.timed:
            self._read(time)
        if labelled:
            self.unlabelled, self.quiet = 0, 0.0
        elif self.patient and self.unlabelled >= 0:
            if self.unlabelled < self.quiet_rows:
                self.unlabelled += 1
            elif not self.quiet_rows or self.quiet + self.step > QUIET_SHARE * self.span:
                self.step = 0.0
            self.quiet += self.step
        self.now += self.step
        if self.timed:
            self.held = self.held * math.pow(2.0, -self.step / self.span) + self.worth

    def _read(self, time: float) -> None:
        """Set `step` and `worth` by a row's time. One that is missing or not believed means the present."""
        self.step = 0.0
        if math.isnan(self.latest):
            self.latest = time
            return
        if math.isnan(time):
            return
        leap = LEAP * self.span
        if time - self.latest > leap:
            self.ahead = min(self.ahead, time) if self.doubts else time
            self.doubts += 1
            if self.doubts < WITNESSES:
                return
            self.step, self.latest, self.support = self.ahead - self.latest, self.ahead, WITNESSES
        self.doubts, self.ahead = 0, NAN
        gap = time - self.latest
        self.support += 1 if gap >= -leap else -1
        if self.support < 0:  # more rows speak against the present than for it
            self.latest, self.support = time, 0
        elif gap < 0:
            self.worth = math.pow(2.0, -min(-gap / self.span, FOR_EVER))
        elif gap <= leap:
            self.step, self.latest = self.step + gap, time
        self.step = min(self.step, FOR_EVER * self.span)

    def behind(self, other: "Clock") -> float:
        """Return how much this clock must age to be level with `other`."""
        lags = self.timed and other.latest > self.latest
        return min(other.latest - self.latest, FOR_EVER * self.span) if lags else 0.0

    def join(self, other: "Clock") -> None:
        """Take in the clock of a model that is merged."""
        ours, theirs = self.behind(other), other.behind(self)
        self.now += ours + other.now
        self.held *= math.pow(2.0, -ours / self.span)
        self.held += other.held * math.pow(2.0, -theirs / self.span)
        if ours or math.isnan(self.latest):
            self.latest, self.support, self.doubts, self.ahead = other.latest, other.support, 0, NAN
        if other.unlabelled >= 0 and not 0 <= self.unlabelled <= other.unlabelled:
            self.unlabelled, self.quiet = other.unlabelled, other.quiet

    def reading(self) -> tuple[list[float], list[int]]:
        """Return what `set` needs to make another clock like this one."""
        numbers = [self.now, self.quiet, self.held, self.latest, self.ahead]
        return numbers, [self.unlabelled, self.doubts, self.support]

    def set(self, numbers: list[float], counts: list[int]) -> None:
        self.now, self.quiet, self.held, self.latest, self.ahead = numbers
        self.unlabelled, self.doubts, self.support = counts

    def copy(self) -> "Clock":
        twin = Clock()
        twin.tune(self.span, self.timed, self.patient, not self.quiet_rows)
        twin.set(*self.reading())
        return twin
