"""A place in a file, known by the text before it.

A mark is a number of lines, their length and their hash. They are taken after decoding, so compressing a file
or changing its line ends does not make it new. A position is a mark, followed by the marks of what the file's
name held before, and then a list with a `Sample` for each of those marks. The releases stored no samples.
"""

import contextlib
import enum
import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files.samples import Sample, Sampler
from streambin.errors import StreambinError
from streambin.formats.encoding import HALF_A_CHARACTER
from streambin.formats.layout import Reading
from streambin.formats.lines import LineSource

MAX_FORMER = 10


class Mark(NamedTuple):
    lines: int
    size: int
    digest: bytes


START = Mark(0, 0, hashlib.sha256().digest())


class Fit(enum.Enum):
    SAME = enum.auto()
    CUT = enum.auto()
    """The mark was taken when its last line was half written."""


def marks_of(position: Any) -> list[Mark]:
    """Return a position's marks, the latest first. Another kind of source has none."""
    if not isinstance(position, list):
        return []
    fields = len(Mark._fields)
    listed = [position[:fields], *position[fields:]]
    kinds = [int, int, bytes]
    return [Mark(*mark) for mark in listed if isinstance(mark, list) and list(map(type, mark)) == kinds]


def samples_of(position: Any) -> dict[Mark, Sample]:
    """Return the samples of those of a position's marks that have one."""
    if not (marks := marks_of(position)):
        return {}
    samples = next(iter(position[len(Mark._fields) + len(marks) - 1 :]), None)
    if not isinstance(samples, list):
        return {}
    return {mark: sample for mark, sample in zip(marks, samples, strict=False) if _is_sample(sample)}


def _is_sample(sample: Any) -> bool:
    if not isinstance(sample, list) or not sample:
        return False
    return all(isinstance(stretch, bytes) and len(stretch) % 4 == 0 for stretch in sample)


class Cursor:
    """A place in a file's lines. `count` of them are behind it and hashed, and `pending` were read since."""

    def __init__(self, lines: LineSource, sampler: Sampler | None = None) -> None:
        self.lines = lines
        self._sampler = sampler
        self.pending: list[str] = []
        self.count = self._size = 0
        self._digest = hashlib.sha256()

    def consume(self, count: int) -> None:
        """Put the first `count` pending lines behind."""
        lines = self.pending[:count]
        del self.pending[:count]
        if self._sampler is not None:
            self._sampler.add(lines)
        text = "".join(lines)
        self._digest.update(_bytes(text))
        self.count += count
        self._size += len(text)

    def mark(self, ahead: int = 0) -> Mark:
        """Return the mark after `ahead` of the pending lines, without moving."""
        return self._after(ahead, "".join(self.pending[:ahead]))

    def sample(self, mark: Mark) -> Sample:
        """Return the sample of the lines before a mark, if that lies among the pending ones."""
        ahead = mark.lines - self.count
        if self._sampler is None or not 0 <= ahead <= len(self.pending):
            return []
        return self._sampler.after(self.pending[:ahead]).sample()

    def has(self, count: int) -> bool:
        """Read until `count` lines are pending, and return whether there are as many."""
        while len(self.pending) < count and not self.lines.ended and self.lines.ready(0):
            self.pending += self.lines.read(0)
        return len(self.pending) >= count

    def approach(self, mark: Mark) -> Fit | None:
        """Go to just before the last line of `mark`, and return how the file fits it, if it does."""
        while self.count < mark.lines - 1 and self.has(1):
            self.consume(min(len(self.pending), mark.lines - 1 - self.count))
        last = self.pending[0] if self.has(1) else ""
        if self._after(1, last) == mark:
            return Fit.SAME
        cuts = _cuts(last, max(0, mark.size - self._size - 1))
        return Fit.CUT if any(self._after(1, cut + "\n") == mark for cut in cuts) else None

    def _after(self, count: int, text: str) -> Mark:
        digest = self._digest.copy()
        digest.update(_bytes(text))
        return Mark(self.count + count, self._size + len(text), digest.digest())


def longest(path: str, reading: Reading, marks: Iterable[Mark]) -> Mark | None:
    """Return the furthest of `marks` that a file fits, reading it once."""
    found = None
    unreadable = contextlib.suppress(OSError, StreambinError)
    with unreadable, contextlib.closing(formats.lines_of(path, reading, quiet=True)) as lines:
        cursor = Cursor(lines)
        for mark in sorted(marks):
            if cursor.approach(mark):
                found = mark
    return found


def _cuts(line: str, size: int) -> Iterator[str]:
    """Yield what the start of a line may have been read as, if that came to `size` characters."""
    yield line[:size]
    yield line[: size - 1] + HALF_A_CHARACTER
    # Half of a UTF-8 character is also read as stray bytes, or makes its line pass for Windows-1252.
    for count in range(1, min(size, 3) + 1):
        whole = size - count
        yield line[:whole] + _bytes(line[whole : whole + 1])[:count].decode(errors="surrogateescape")
    yield _bytes(line)[:size].decode("cp1252", errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
