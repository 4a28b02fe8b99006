"""Whether a file holds rows that were learned before, judged by the samples in a state's positions.

Equal rows prove little where rows have few likely values. So what is found must be well above what chance
would give, and chance is taken from how often the file's rows repeat each other (Good and Turing's
estimate). Single rows show a file that was sorted or thinned. Stretches of consecutive rows show one whose
single rows are too alike to tell.
"""

import enum
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streambin.connectors.files import row_hashes
from streambin.connectors.files.row_hashes import Hashes
from streambin.connectors.files.samples import STRETCH, Sample
from streambin.schema.message import Message

_BLOCK_ROWS = 1 << 19
_TIMES_CHANCE = 3
_ENOUGH_ROWS = 8
"""Fewer equal rows than this may be a footer, or the idle hours of a day."""
_ENOUGH_STRETCHES = 3
"""One edit can spoil two, since the last stretch may overlap another."""


class Overlap(enum.Enum):
    NONE = enum.auto()
    TOO_SHORT = enum.auto()
    """Single rows are equal, as chance would have it too, and the sample has too few stretches to go by."""
    TOO_ALIKE = enum.auto()
    """Stretches are equal, as they would be in any file whose rows repeat so much."""
    SURE = enum.auto()


class _Tally:
    """Counts how often each of some hashes comes, and estimates the `chance` that an unrelated one would."""

    def __init__(self, wanted: Iterable[Hashes]) -> None:
        self._wanted = np.unique(np.concatenate(list(wanted)))
        self._counts = np.zeros(len(self._wanted), np.int64)
        self.total = 0
        self.chance = 0.0

    def add(self, block: Hashes) -> None:
        if not len(block):
            return
        values, counts = np.unique(block, return_counts=True)
        _, ours, theirs = np.intersect1d(self._wanted, values, assume_unique=True, return_indices=True)
        self._counts[ours] += counts[theirs]
        self.total += len(block)
        self.chance += _repeated_share(counts)

    def counts(self, hashes: Hashes) -> np.ndarray:
        """Return how often each different one of `hashes` has come."""
        return self._counts[np.searchsorted(self._wanted, np.unique(hashes))]


def overlaps(batches: Iterable[Sequence[Message]], samples: Sequence[Sample]) -> list[Overlap]:
    """Read a file's rows once, in bounded memory, and return what they share with each sample."""
    rows, stretches = _Tally(map(_rows_of, samples)), _Tally(map(_stretches_of, samples))
    before = np.zeros(0, np.uint32)
    for block in _blocks(batches):
        rows.add(block)
        joined = np.concatenate([before, block])
        stretches.add(_stretch_hashes(joined))
        before = joined[1 - STRETCH :]
    return [_judge(sample, rows, stretches) for sample in samples]


def _judge(sample: Sample, rows: _Tally, stretches: _Tally) -> Overlap:
    row_counts, stretch_counts = rows.counts(_rows_of(sample)), stretches.counts(_stretches_of(sample))
    if not (found := np.count_nonzero(row_counts)):
        return Overlap.NONE
    # A short file cannot show how much its rows would repeat, but the sample may.
    _, repeats = np.unique(_rows_of(sample[:-1]), return_counts=True)
    by_chance = max(rows.chance, _repeated_share(repeats)) * len(row_counts)
    enough = min(_ENOUGH_ROWS, len(row_counts) / 2, rows.total / 2)
    if found >= enough + _TIMES_CHANCE * by_chance:
        return Overlap.SURE
    # A stretch that comes more than once is a pattern, such as a sensor at rest.
    if np.count_nonzero(stretch_counts == 1) > _TIMES_CHANCE * stretches.chance * len(stretch_counts):
        return Overlap.SURE
    if np.count_nonzero(stretch_counts) > len(stretch_counts) / 2:
        return Overlap.TOO_ALIKE
    if len(_stretches_of(sample)) < _ENOUGH_STRETCHES and found >= len(row_counts) / 2:
        return Overlap.TOO_SHORT
    return Overlap.NONE


def _repeated_share(counts: np.ndarray) -> float:
    """Return the share of the rows that are equal to another, given how often each different one comes."""
    return float(counts[counts > 1].sum() / max(counts.sum(), 1))


def _blocks(batches: Iterable[Sequence[Message]]) -> Iterator[Hashes]:
    held: list[Hashes] = []
    count = 0
    for batch in batches:
        held.append(row_hashes.of_rows(batch))
        count += len(batch)
        if count >= _BLOCK_ROWS:
            yield np.concatenate(held)
            held, count = [], 0
    if held:
        yield np.concatenate(held)


def _rows_of(sample: Sample) -> Hashes:
    return np.frombuffer(b"".join(sample), "<u4")


def _stretches_of(sample: Sample) -> Hashes:
    """Return a hash for each stretch that is complete."""
    complete = [stretch for stretch in sample if len(_rows_of([stretch])) == STRETCH]
    return _stretch_hashes(_rows_of(complete))[::STRETCH]


def _stretch_hashes(rows: Hashes) -> Hashes:
    """Return a hash of the stretch that starts at each row."""
    hashes = np.zeros(max(0, len(rows) - STRETCH + 1), np.uint32)
    for place in range(STRETCH):
        hashes = (hashes ^ (hashes >> np.uint32(15))) * np.uint32(0x2C1B3C6D) + rows[place:][: len(hashes)]
    return hashes
