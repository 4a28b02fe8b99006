"""A few of the rows before a position, by which they are known again in a file that was changed."""

import abc
import copy
from collections.abc import Sequence
from typing import Any, Self

from streambin.connectors.files import row_hashes
from streambin.formats.file_codec import Decoder

STRETCH = 16
"""So many consecutive rows are rarely equal by chance, even if each has only a few likely values."""
_MAX_SPREAD = 8

Sample = list[bytes]
"""The hashes of the rows in each stretch, four bytes to a row. The last stretch ends at the position."""


class Sampler(abc.ABC):
    """Keeps up to eight evenly spread stretches of what it is given, and the last stretch.

    When a ninth is due, every other one is dropped. So a sample takes at most 576 bytes, depends on the
    rows alone and not on their batches, and costs nothing for the rows in between.
    """

    def __init__(self, skipped: int = 0) -> None:
        self._count = -skipped
        self._spread: dict[int, list[Any]] = {}  # by where each starts
        self._last: list[Any] = []
        self._hashed: dict[int, bytes] = {}  # of the stretches that are complete, and shared with copies

    def add(self, items: Sequence[Any]) -> None:
        if self._count < 0:
            skipped = min(-self._count, len(items))
            self._count, items = self._count + skipped, items[skipped:]
        if not items:
            return
        before, self._count = self._count, self._count + len(items)
        step = STRETCH
        while self._count > _MAX_SPREAD * step:
            step *= 2
        self._spread = {start: self._spread.get(start, []) for start in range(0, self._count, step)}
        for start, kept in self._spread.items():
            if len(kept) < STRETCH:
                first = start + len(kept) - before
                self._spread[start] = kept + self._keep(items[first : start + STRETCH - before])
        self._last = (self._last + self._keep(items[-STRETCH:]))[-STRETCH:]

    def after(self, more: Sequence[Any]) -> Self:
        """Return a sampler that has been given `more` too. This one stays as it is."""
        ahead = copy.copy(self)
        ahead.add(more)
        return ahead

    def sample(self) -> Sample:
        if not self._last:
            return []
        spread = [self._hash_once(kept, start) for start, kept in self._spread.items()]
        return [*spread, self._hash(self._last, self._count - len(self._last))]

    def _hash_once(self, kept: list[Any], start: int) -> bytes:
        if len(kept) < STRETCH:
            return self._hash(kept, start)
        if start not in self._hashed:
            self._hashed[start] = self._hash(kept, start)
        return self._hashed[start]

    @abc.abstractmethod
    def _keep(self, items: Sequence[Any]) -> list[Any]:
        """Return what must be held of each item."""

    @abc.abstractmethod
    def _hash(self, kept: list[Any], start: int) -> bytes: ...


class LineSampler(Sampler):
    """Takes a file's lines from the first. Only a whole stretch is decoded, since a row may have several."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder.start)
        self._decoder = decoder

    def _keep(self, items: Sequence[Any]) -> list[Any]:
        return list(items)

    def _hash(self, kept: list[Any], start: int) -> bytes:
        messages, _ = self._decoder.messages(kept, self._decoder.start + start, True)
        return row_hashes.of_rows(messages).astype("<u4").tobytes()


class BatchSampler(Sampler):
    """Takes batches of rows. It hashes them at once, since a part of a batch would keep all of it alive."""

    def _keep(self, items: Sequence[Any]) -> list[Any]:
        return [one.to_bytes(4, "little") for one in row_hashes.of_rows(items).tolist()]

    def _hash(self, kept: list[Any], start: int) -> bytes:
        return b"".join(kept)
