"""What time it is, going by rows whose clocks may be wrong. Half-lives and waits both ask this."""

import math

NAN, INF = float("nan"), float("inf")
FARTHEST = 1e15  # seconds from 1970; it keeps every difference of two times finite
LONGEST_STEP = 1e10  # seconds; a sum of steps then keeps its precision
HALFLIVES = 4.0  # no single row is believed to be further ahead than so many
BLOCK = 31  # rows, as in the .pxd
NO_LAGS = (0.0,) * BLOCK
SLACK_ROWS = 16.0  # a step may be as long as so many rows take; a random gap is longer once in 9 million
SPREADS = 3.0  # a time is apart from the others if it is so many spreads from their median
# A leap needs as witnesses this share of the rows that it would make old, and at least this many.
SHARE, FEW = 0.125, 3
WARY_SHARE, MANY = 0.5, 32  # the same, while there are wrong clocks about
WARY_ROWS = 10_000  # for so long after the last sign of one
VETO = 3  # witnesses that one row of the present cancels
NEGLIGIBLE = 0.125  # as a share of a length of time


class Present:
    """The latest time that most rows bear out.

    The latest time of any row will not do, since one fast clock would end every wait and wipe the model. A
    median would lag, so that even an ordered stream would be forgotten inexactly. So the present moves in
    three ways:

    - A *step* to a row's time is taken at once if the pace and the disorder of the rows explain it.
    - Any other row ahead is a *witness* of a *leap*, such as a night. The leap is made when the witnesses are
      many beside the rows that it would make old, and each row of the present cancels several. So a minority
      never gets there, and a burst only if it is too long to be told from a real gap.
    - It goes *back*, and no time passes, when the rows far behind it agree with each other and outnumber its
      `support`, as they do when most clocks are slow or a fast one was corrected.

    `span` is the half-life or the wait, whichever is shorter, and `reach` is the longest step. Both are in
    seconds. `held` counts the rows that agreed with the present, halving with each span, and so gives their
    pace.

    A row's *lag* is how far it was behind the present. `lags`, of shape (BLOCK,), has those of the `filled`
    rows of the current block, sorted. `usual` is the median of the last block, and `spread` is the narrowest
    range that held most of it.

    After `see`, `step` is the time that has passed, and `confirmed` is the number of latest rows that the
    present has only now caught up with.
    """

    def __init__(self) -> None:
        self.tune(INF, INF)
        self.time = NAN
        self.held = self.usual = self.spread = 0.0
        self.lags = list(NO_LAGS)
        self.filled = 0
        self.has_block = False  # whether a whole block has come since the present moved beyond its reach
        self.witnesses = 0  # those that are not cancelled
        self.first = self.last = self.before_last = 0.0  # their times
        self.doubted = 0  # rows since one last showed that the present is right
        self.support = self.against = 0.0  # rows that agreed with it, and rows from far behind
        self.blocks_behind = 0  # blocks in succession that agreed on a time far behind
        self.setback = 0.0  # how far it last went back
        self.wary = 0  # rows until wrong clocks are no longer expected
        self.step, self.confirmed = 0.0, 0

    def tune(self, halflife: float, wait: float) -> None:
        """Serve a half-life and a wait, in seconds. One that is infinite is not there."""
        self.halflife, self.wait = halflife, wait
        self.span, self.reach = min(halflife, wait), min(HALFLIVES * halflife, wait)

    def see(self, time: float) -> None:
        """Take the time of a row that has just come. NaN says nothing."""
        self.step, self.confirmed = 0.0, 0
        if not math.isnan(self.time):
            self.doubted += 1
        if math.isnan(time):
            return
        time = max(-FARTHEST, min(time, FARTHEST))
        if math.isnan(self.time):
            self.time = time
        self.wary = max(self.wary - 1, 0)
        follows_witness = self.witnesses > 0 and time >= self.last > self.time
        if self.time - time > self.reach:
            self.against += 1
        elif follows_witness or not self._explains(time):
            self._witness(time)
        else:
            self._agree(time)
        if self._note_lag(self.time - time):
            self._go_back_if_outvoted(time)

    def age_of(self, time: float, waited: float) -> float:
        """Return how old a row is that came `waited` seconds ago.

        It is no younger than that, whatever its clock said. But while no clock has proved wrong, a witness
        is taken at its word, and its age is below zero.
        """
        if math.isnan(time):
            return waited
        age = self.time - max(-FARTHEST, min(time, FARTHEST))
        if self.witnesses and not self.wary and waited == 0 and age >= -HALFLIVES * self.halflife:
            return age
        return max(age, waited)

    def _explains(self, time: float) -> bool:
        """Tell whether a time is not ahead, or no further than the pace and the disorder explain."""
        gap = time - self.time
        if gap <= 0:
            return True
        slack = SLACK_ROWS * self.span / (math.log(2.0) * max(self.held, 1.0))
        # From the median, or a minority could lead the present away in many small steps.
        return gap <= self.reach and gap + max(self.usual, 0.0) <= slack + SPREADS * self.spread

    def _agree(self, time: float) -> None:
        if time > self.time:
            self._move(time, time - self.time)
        self.held += 1
        self.support += 1
        if 0 < self.witnesses <= VETO and self.last - self.time > NEGLIGIBLE * self.span:
            self.wary = WARY_ROWS
        self.witnesses = max(self.witnesses - VETO, 0)
        if not self.witnesses:
            self.doubted = 0

    def _move(self, time: float, passed: float) -> None:
        self.time = time
        self.step += min(passed, LONGEST_STEP)
        left = math.pow(2.0, -passed / self.span)
        self.held *= left
        # No wait ends until the present goes back, so only recent rows have a say on that. Without a wait
        # all do, or the second part of a file that is sorted by label would be taken for a corrected clock.
        if self.wait < INF:
            self.support *= left
            self.against *= left

    def _witness(self, time: float) -> None:
        reached = min(time, self.last, self.before_last)  # what the last three all bear out
        self.before_last, self.last = self.last, time
        self.witnesses += 1
        if self.witnesses == FEW:
            self.first = reached
        if self.witnesses >= MANY:  # among so many, three in succession may well be fast
            reached = min(reached, self.time - self.usual + SPREADS * self.spread)
        if self.witnesses >= FEW and reached > self.time and self._is_borne_out(reached):
            self._leap(reached, time)

    def _is_borne_out(self, time: float) -> bool:
        """Tell whether there are witnesses enough for a leap to this time."""
        if self.witnesses >= MANY and time - self.first >= min(self.first - self.time, self.reach):
            return True  # Rows may have become few, and these have gone on as long as the gap before them.
        at_stake = self.held * (1 - math.pow(2.0, (self.time - time) / self.span))
        if self.wary:
            return self.witnesses >= max(WARY_SHARE * at_stake, MANY)
        return self.witnesses >= SHARE * at_stake

    def _leap(self, reached: float, time: float) -> None:
        """Move to the time that was `reached`, and on to that of the last row if that is only a step."""
        passed = reached - self.time
        if passed > self.reach:
            self._start_afresh()
        if abs(passed - self.setback) < NEGLIGIBLE * self.setback:  # The clocks that it left lead again.
            passed = self.setback = 0.0
        self._move(reached, passed)
        self.held += self.witnesses - (FEW - 1)
        self.support += self.witnesses - (FEW - 1)
        self.confirmed, self.witnesses = self.doubted, 0
        if self._explains(time):
            self._agree(time)
        else:  # The last two may be further ahead, as in a stream whose every gap is a leap.
            self.witnesses = self.doubted = FEW - 1

    def _note_lag(self, lag: float) -> bool:
        """Add a lag to the block. Return whether `usual` and `spread` were brought up to date."""
        j = self.filled
        while j > 0 and self.lags[j - 1] > lag:
            self.lags[j] = self.lags[j - 1]
            j -= 1
        self.lags[j] = lag
        n = self.filled + 1
        self.filled = n % BLOCK
        if n < BLOCK and (self.has_block or n < FEW):
            return False
        half = n // 2
        self.usual, self.spread = self.lags[half], INF
        for j in range(n - half):
            self.spread = min(self.spread, self.lags[j + half] - self.lags[j])
        self.has_block = n == BLOCK
        return True

    def _go_back_if_outvoted(self, time: float) -> None:
        """Go back to the last row's time if most rows agree with it, and not with the present."""
        least = self.usual - SPREADS * self.spread
        self.blocks_behind = self.blocks_behind + 1 if least > self.reach else 0
        if self.against <= self.support or (self.has_block and self.blocks_behind < FEW):
            return
        # The row must be in the newer half of them, which it never is in a file that has the newest first.
        if self.reach < least <= self.time - time <= self.usual:
            if self.support >= MANY:
                self.setback = self.time - time
            self.time, self.wary, self.witnesses, self.doubted = time, WARY_ROWS, 0, 0
            outvoting = self.against
            self._start_afresh()
            self.support = outvoting

    def _start_afresh(self) -> None:
        """Drop all that was measured from the old present."""
        self.usual = self.spread = self.support = self.against = 0.0
        self.filled = self.blocks_behind = 0
        self.has_block = False

    def join(self, other: "Present") -> None:
        """Take in the present of a model that is merged. The later one holds."""
        time, held, support = other.time, other.held, other.support
        if math.isnan(self.time) or other.time > self.time:
            time, held, support = self.time, self.held, self.support
            self.become(other)
        if not math.isnan(time):
            self.held += held * math.pow(2.0, (time - self.time) / self.span)
            self.support += support

    def reading(self) -> tuple[list[float], list[int]]:
        """Return what `set` needs to make another like this one."""
        numbers = [self.time, self.held, self.support, self.against, self.usual, self.spread, self.setback]
        numbers += [self.first, self.last, self.before_last]
        numbers += [self.lags[j] for j in range(self.filled)]
        return numbers, [self.witnesses, self.doubted, self.blocks_behind, self.wary, int(self.has_block)]

    def set(self, numbers: list[float], counts: list[int]) -> None:
        """Take a `reading`, or raise ValueError if it has the wrong size."""
        lags = numbers[10:]
        if len(lags) >= BLOCK:
            raise ValueError("the present has too many lags")
        self.time, self.held, self.support, self.against, self.usual, self.spread, self.setback = numbers[:7]
        self.first, self.last, self.before_last = numbers[7:10]
        self.witnesses, self.doubted, self.blocks_behind, self.wary, has_block = counts
        self.has_block, self.filled = bool(has_block), len(lags)
        for j in range(self.filled):
            self.lags[j] = lags[j]

    def become(self, other: "Present") -> None:
        """Take the other's reading without making lists, as `NaiveBayes` copies its clock for every row."""
        self.time, self.held, self.usual, self.spread = other.time, other.held, other.usual, other.spread
        self.first, self.last, self.before_last = other.first, other.last, other.before_last
        self.witnesses, self.doubted, self.wary = other.witnesses, other.doubted, other.wary
        self.support, self.against, self.setback = other.support, other.against, other.setback
        self.filled, self.has_block, self.blocks_behind = other.filled, other.has_block, other.blocks_behind
        for j in range(self.filled):
            self.lags[j] = other.lags[j]
