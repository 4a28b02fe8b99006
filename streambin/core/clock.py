"""How much older each row makes what came before it, in rows or in seconds."""

import math

from streambin.core.present import Present

NAN, INF = float("nan"), float("inf")
# Labels are out once this many rows, and this share of a half-life, have passed without one.
QUIET_ROWS, QUIET_SHARE = 32, 0.125
FOR_EVER = 256.0  # half-lives; a longer wait leaves nothing more to forget


class Clock:
    """Decides how much each row ages the model, for a half-life of `span` rows or, if `timed`, seconds.

    By rows, each is one step. By time, a row that is the newest so far ages the model by the gap, and an
    older one ages nothing but is worth less. How old a row is, `present` says, so no wrong clock can wipe the
    model. And a `patient` clock stands still when labels stop coming, or unlabelled rows would erase all that
    the labels taught.

    A row that waits for its label has its say on the present when it comes, and none when it is learned. The
    model ages only as far as the newest row that it has learned, or else late labels would all be worth less.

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
        self.present = Present()
        self.lag = 0.0  # how far the newest row that was learned is behind the present
        self.waited = NAN  # while a row is learned late: the seconds since `see` took its time

    def tune(self, span: float | None, timed: bool, patient: bool, by_labels: bool) -> None:
        """A `patient` clock stands still while labels are out; one that goes `by_labels` does so at once."""
        self.span, self.timed, self.patient = span or INF, timed, patient
        self.quiet_rows = 0 if by_labels else QUIET_ROWS
        self.present.tune(self.span, INF)

    def see(self, time: float) -> None:
        """Take the time of a row that has come. `tick` does this itself, unless the row has `waited`."""
        self.present.see(time)
        self.lag += self.present.step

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
        """Set `step` and `worth` by a row's time."""
        if math.isnan(self.waited):
            self.see(time)
            age = self.present.age_of(time, 0.0)
        else:
            age = self.present.age_of(time, self.waited)
        self.step = 0.0
        if max(age, 0.0) < self.lag:
            self.step = min(self.lag - max(age, 0.0), FOR_EVER * self.span)
            self.lag = max(age, 0.0)
        # A row that is ahead of the present is worth more than 1, and so exactly right once that catches up.
        if age != self.lag:
            self.worth = math.pow(2.0, max((self.lag - age) / self.span, -FOR_EVER))

    def behind(self, other: "Clock") -> float:
        """Return how much this clock must age to be level with `other`."""
        gap = (other.present.time - other.lag) - (self.present.time - self.lag)
        return min(gap, FOR_EVER * self.span) if self.timed and gap > 0 else 0.0

    def join(self, other: "Clock") -> None:
        """Take in the clock of a model that is merged."""
        ours, theirs = self.behind(other), other.behind(self)
        self.now += ours + other.now
        self.held *= math.pow(2.0, -ours / self.span)
        self.held += other.held * math.pow(2.0, -theirs / self.span)
        newest = other if ours or math.isnan(self.present.time) else self
        time, lag = newest.present.time, newest.lag
        self.present.join(other.present)
        if not math.isnan(time):
            self.lag = lag + (self.present.time - time)
        if other.unlabelled >= 0 and not 0 <= self.unlabelled <= other.unlabelled:
            self.unlabelled, self.quiet = other.unlabelled, other.quiet

    def reading(self) -> tuple[list[float], int]:
        """Return what `set` needs to make another clock like this one, but for its present."""
        return [self.now, self.quiet, self.held, self.lag], self.unlabelled

    def set(self, numbers: list[float], unlabelled: int) -> None:
        self.now, self.quiet, self.held, self.lag = numbers
        self.unlabelled = unlabelled

    def become(self, other: "Clock") -> None:
        """Take the other's reading and its present, and keep this one's half-life."""
        self.now, self.quiet, self.held, self.lag = other.now, other.quiet, other.held, other.lag
        self.unlabelled = other.unlabelled
        self.present.become(other.present)

    def copy(self) -> "Clock":
        """Return a clock that would take the next row just as this one will."""
        twin = Clock()
        twin.tune(self.span, self.timed, self.patient, not self.quiet_rows)
        twin.present.tune(self.span, self.present.wait)
        twin.become(self)
        twin.waited = self.waited
        return twin
