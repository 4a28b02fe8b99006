"""The rows of a Parquet file, or of a folder of them, with a position that recognises their values."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from streambin import formats
from streambin.connectors.files.position import Mark, marks_of, samples_of
from streambin.connectors.files.samples import BatchSampler, Sample
from streambin.connectors.files.source import PREVIEW_ROWS, FileSource
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log, option
from streambin.formats import codec
from streambin.formats.arrow_batch import ArrowBatch, preview_of
from streambin.formats.arrow_digest import Digest
from streambin.formats.layout import Reading
from streambin.formats.parquet_reader import Parts, Rows
from streambin.schema.preview import Later
from streambin.snapshots.migrations import version_2_parquet

_PREVIEW_BYTES = 4 << 20


class ParquetSource(FileSource):
    """Gives its rows as columns. Its position is laid out as a text file's, and means the same.

    A mark is a number of rows and the `Digest` of their values, with 0 for a length. So going back to one
    reads the rows before it again, and neither row groups nor compression make a file new. A Parquet file is
    never half written, so there is no `doubt` about its last row.
    """

    _units = "rows"

    def __init__(self, path: str, name: str, reading: Reading, folder: str = "") -> None:
        super().__init__(path, name, reading, folder)
        if reading.sheet is not None:
            raise StreambinError(f"{option('sheet')} is for .xlsx workbooks, and {path} is not named as one")
        if path == "-" or (os.path.exists(path) and not self.replays):
            raise StreambinError("Parquet cannot be read from a pipe: give the path of a file")
        self._rows: Rows | None = None
        self._last: Any = None

    def open(self, position: Any) -> None:
        self._parts = Parts(self.path)
        self._former, self._samples = marks_of(position), samples_of(position)
        self._rewind()
        self._describe()
        self._resume()

    def read(self) -> Sequence[Message] | None:
        assert self._rows is not None
        if self._last is not None:
            self._pass(self._last)
        self._last = self._rows.next()
        return None if self._last is None else ArrowBatch(self._last, self._digest.rows, self.path)

    def position(self, unused: int = 0) -> Any:
        if self._rows is None:
            return None
        digest = self._digest.copy()
        if self._last is not None:
            digest.update(self._last.slice(0, len(self._last) - unused))
        return self.position_at(_mark(digest))

    def has_outgrown(self, digest: bytes, *, in_quotes: bool) -> bool:
        return False

    def lag(self) -> int | None:
        return None if self._rows is None else self._parts.rows - self._count()

    def share_read(self) -> float | None:
        return self._count() / self._parts.rows if self._rows and self._parts.rows else None

    def close(self) -> None:
        if self._rows is not None:
            self._rows.close()
        self._rows = None

    def _count(self) -> int:
        return self._digest.rows + (0 if self._last is None else len(self._last))

    def _pass(self, batch: Any) -> None:
        self._sampler.add(ArrowBatch(batch, self._digest.rows, self.path))
        self._digest.update(batch)

    def _sample_at(self, mark: Mark) -> Sample:
        if self._last is None:
            return self._sampler.sample()
        before = self._digest.rows
        return self._sampler.after(ArrowBatch(self._last, before, self.path)[: mark.lines - before]).sample()

    def _rewind(self) -> None:
        self.close()
        self._digest = Digest()  # of the rows before the last batch
        self._sampler = BatchSampler()  # likewise
        self._last = None
        self._rows = Rows(self._parts.batches())

    def _describe(self) -> None:
        if not self._parts.rows:
            log.warning("%s is empty", self.shown)
            return
        sample: list[Message] = []
        size = 0
        with contextlib.closing(Rows(self._parts.batches())) as rows:
            for batch in rows.take(PREVIEW_ROWS):
                sample += ArrowBatch(batch, len(sample), self.path).messages()
                if (size := size + batch.get_total_buffer_size()) > _PREVIEW_BYTES:
                    break
        self.preview = dataclasses.replace(
            preview_of(self._parts.schema),
            sample=sample,
            complete=len(sample) == self._parts.rows,
            later=Later(functools.partial(self._look_ahead, len(sample))),
            finished=True,
        )

    def _batches_after(self, count: int, reads: int) -> Iterator[Sequence[Message]]:
        with contextlib.closing(Rows(self._parts.batches())) as rows:
            for _ in rows.take(count):
                pass
            while (batch := rows.next(reads * PREVIEW_ROWS)) is not None:
                yield ArrowBatch(batch, count, self.path)
                count += len(batch)

    def _refuse_learned_additions(self, mark: Mark) -> None:
        if mark.lines < self._parts.rows:
            has_new_part = mark.lines in self._parts.ends  # It may be a copy of an earlier one.
            self._refuse_rows_of([name for name in self.known if has_new_part or name != self.name], mark)

    def _is_telling(self, mark: Mark, name: str) -> bool:
        # An old mark looks like one in text, and is slow to check.
        may_be_ours = name == self.name or formats.format_of(name) in (None, "parquet")
        return mark.lines > 0 and (may_be_ours or not version_2_parquet.is_old(mark))

    def _longest(self, path: str, marks: Collection[Mark]) -> Mark | None:
        return _longest(path, marks)

    def _go_to(self, mark: Mark) -> bool:
        """Go to just after `mark` if the rows start with it, and otherwise back to the first row."""
        assert self._rows is not None
        if mark.lines > self._parts.rows:
            return False
        for batch in self._rows.take(mark.lines):
            self._pass(batch)
        if not (
            _longest(self.path, [mark]) if version_2_parquet.is_old(mark) else _mark(self._digest) == mark
        ):
            self._rewind()
            return False
        self.preview = self.preview and dataclasses.replace(self.preview, resumed=True, read_to=mark.lines)
        return True


def _mark(digest: Digest) -> Mark:
    return Mark(digest.rows, 0, digest.value())


def _longest(path: str, marks: Collection[Mark]) -> Mark | None:
    """Return the furthest of `marks` that a file starts with."""
    old = set(filter(version_2_parquet.is_old, marks))
    found: list[Mark] = []
    with contextlib.suppress(OSError, StreambinError):
        if new := sorted(set(marks) - old):
            digest = Digest()
            with contextlib.closing(Rows(Parts(path).batches())) as rows:
                for mark in new:
                    for batch in rows.take(mark.lines - digest.rows):
                        digest.update(batch)
                    if _mark(digest) == mark:
                        found.append(mark)
        if old:
            with contextlib.closing(Parts(path, as_released=True).batches()) as batches:
                encode = functools.partial(codec.encode, format="json")
                found += map(Mark._make, version_2_parquet.fitting(old, batches, encode))
    return max(found, default=None)
