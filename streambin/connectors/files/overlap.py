"""Whether a file holds rows that were learned before, judged by the samples in a state's positions.

Equal rows prove little. A sensor has few likely values, and one day's sales by store share many rows with the
next day's. So only two findings count. Single rows show a file that was edited, sorted or thinned, if as many
are equal as when one file lies within the other. Stretches of consecutive rows show a smaller overlap, or one
of rows that are too alike to tell singly. Either must be far beyond chance, which is taken from how often the
file's rows repeat each other (Good and Turing's estimate).
"""

import enum
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from streambin.connectors.files import row_hashes
from streambin.connectors.files.row_hashes import Hashes
from streambin.connectors.files.samples import STRETCH, Sample
from streambin.schema.message import Message

_BLOCK_ROWS = 1 << 19
_TIMES_CHANCE, _ABOVE_CHANCE = 3, 0.4
"""The share of equal rows is beyond chance if it is so many times as large, or so much larger."""
_ENOUGH_ROWS = 8
"""Fewer equal rows than this may be a footer, or the idle hours of a day."""
_EDITED_SHARE = 0.2
"""A file is still the same when this share of its rows differs."""
_STANDARD_ERRORS = 3
_SPOILT_BY_AN_EDIT = 2
"""So many stretches may hold one row, since the last stretch may overlap another."""
_FALSE_ALARM = 1e-6
"""A chance that stays small when each day's file is held against those of years."""


class Overlap(enum.Enum):
    NONE = enum.auto()
    UNSURE = enum.auto()
    """Most rows are equal, as they would be after an edit, but also in a new file with such rows."""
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
        """Return how often each of `hashes` has come, in their shape."""
        return self._counts[np.searchsorted(self._wanted, hashes)]


def overlaps(batches: Iterable[Sequence[Message]], samples: Sequence[tuple[Sample, int]]) -> list[Overlap]:
    """Read a file's rows once, in bounded memory, and return what they share with each sample.

    A sample comes with the number of rows that it was taken from.
    """
    rows = _Tally(_rows_of(sample) for sample, _ in samples)
    stretches = _Tally(_hash_of_each(_stretches_of(sample)) for sample, _ in samples)
    before = np.zeros(0, np.uint32)
    for block in _blocks(batches):
        rows.add(block)
        joined = np.concatenate([before, block])
        stretches.add(_stretch_hashes(joined))
        before = joined[1 - STRETCH :]
    return [_judge(sample, learned, rows, stretches) for sample, learned in samples]


def _judge(sample: Sample, learned: int, rows: _Tally, stretches: _Tally) -> Overlap:
    sampled = np.unique(_rows_of(sample))
    if not (found := int(np.count_nonzero(rows.counts(sampled)))):
        return Overlap.NONE
    # A short file cannot show how much its rows would repeat, but the sample may.
    _, repeats = np.unique(_rows_of(sample[:-1]), return_counts=True)
    chance = max(rows.chance, _repeated_share(repeats))
    enough = max(2, min(_ENOUGH_ROWS, len(sampled) / 2, rows.total / 2))
    least_share = min(_TIMES_CHANCE * chance, chance + _ABOVE_CHANCE)
    is_beyond_chance = found >= enough + least_share * len(sampled)
    if is_beyond_chance and _is_within(found, len(sampled), min(1.0, rows.total / learned)):
        return Overlap.SURE

    own = _stretches_of(sample)
    # Files that list the same things in the same order have equal rows in the same places.
    in_place = max(0.0, found / len(sampled) - chance) ** STRETCH
    if _chance_of_stretches(own, rows, stretches, in_place) < _FALSE_ALARM:
        return Overlap.SURE

    if is_beyond_chance or len(own) <= _SPOILT_BY_AN_EDIT:
        return Overlap.UNSURE if found >= len(sampled) / 2 else Overlap.NONE
    lost = np.count_nonzero(stretches.counts(_hash_of_each(own)) == 0)
    return Overlap.UNSURE if lost <= _SPOILT_BY_AN_EDIT and lost < len(own) / 2 else Overlap.NONE


def _is_within(found: int, sampled: int, share: float) -> bool:
    """Tell whether `found` of the `sampled` rows would be in a file that kept a `share` of those learned."""
    expected = sampled * share
    error = math.sqrt(expected * (1 - share))
    return abs(found - expected) <= _EDITED_SHARE * expected + _STANDARD_ERRORS * error


def _chance_of_stretches(own: Hashes, rows: _Tally, stretches: _Tally, least: float) -> float:
    """Return about how likely an unrelated file is to hold the stretches of `own` that this one does.

    `least` is the least chance of any one stretch.
    """
    # A stretch that comes more than once is a pattern, such as a sensor at rest.
    found = np.unique(own[stretches.counts(_hash_of_each(own)) == 1], axis=0)
    counts = rows.counts(found)
    at_random = rows.total * np.prod(counts / rows.total, axis=1)
    # Rows that follow from each other repeat more often than at random, but only if they repeat at all.
    as_pattern = np.where(np.median(counts, axis=1) > 1, stretches.chance, 0.0)
    chances = np.minimum(1.0, least + at_random + as_pattern)
    return math.comb(len(own), len(found)) * float(chances.prod())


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
    """Return the rows of each stretch that is complete, with shape (stretches, STRETCH)."""
    complete = [stretch for stretch in sample if len(_rows_of([stretch])) == STRETCH]
    return _rows_of(complete).reshape(-1, STRETCH)


def _hash_of_each(stretches: Hashes) -> Hashes:
    return _stretch_hashes(stretches.ravel())[::STRETCH]


def _stretch_hashes(rows: Hashes) -> Hashes:
    """Return a hash of the stretch that starts at each row."""
    hashes = np.zeros(max(0, len(rows) - STRETCH + 1), np.uint32)
    for place in range(STRETCH):
        hashes = (hashes ^ (hashes >> np.uint32(15))) * np.uint32(0x2C1B3C6D) + rows[place:][: len(hashes)]
    return hashes
