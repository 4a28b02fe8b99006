"""The rows of a file that grows and is rotated.

One file is read at a time, and left only when the next has a row. So a position is always in a file that can
be known by its contents, under whatever name it has by then, and the files after that one are still to read.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Sequence
from typing import Any

from streambin import formats
from streambin.connectors.files import rotation
from streambin.connectors.files.position import MAX_FORMER, START, Cursor, Fit, Mark, marks_of
from streambin.connectors.files.source import PREVIEW_ROWS, FileSource
from streambin.connectors.files.tail import Content, Print, Tail
from streambin.connectors.files.trail import Part, Trail
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Reading

POLL = 0.05
GRACE = 0.5
"""Seconds that a renamed file must have been quiet, since its writer may not have heard of the new one."""
_MAX_TOP = 1 << 20


class Follower(FileSource):
    def __init__(self, path: str, name: str, reading: Reading, *, stop_at_end: bool) -> None:
        super().__init__(path, name, reading)
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise StreambinError(f"{option('follow')} is for a file: a pipe is read to its end anyway")
        if formats.named(path, reading).lines or path.lower().endswith(".gz"):
            raise StreambinError(f"{option('follow')} needs plain text, which {path} is not")
        self.name, self.replays = name, True
        self.moved = False
        """Whether the position must be committed before the next read. The worker clears it."""
        self._stop_at_end = stop_at_end
        self._part: Part | None = None
        self._next: Part | None = None
        self._left: Tail | None = None

    def open(self, position: Any) -> None:
        self.close()
        self._layout, self._batch, self._taken, self.moved = None, [], 0, True
        self._former = marks_of(position)
        self._trail = Trail(self.path, self._reading, position[-1] if self._former else None)
        if self._former and (part := self._trail.resume(self._former[0])):
            self._enter(part, self._former.pop(0))
            return
        self._former = [mark for mark in self._former if mark != START]
        if position is None and not os.path.exists(self.path):
            if self._stop_at_end:
                os.stat(self.path)
            log.warning("%s is not there yet: waiting for it", self.path)
        if part := self._trail.after(None):
            self._enter(part)

    def read(self) -> Sequence[Message] | None:
        part, cursor = self._part, self._cursor
        if part and cursor:
            cursor.consume(self._taken)
            self._batch, self._taken = [], 0
            busy = not part.tail.ended and part.tail.ready(0)
            if self._take(cursor) or busy:
                self.moved = self.moved or part.tail.ended
                return self._batch
        if self._next is not None:
            self._enter(self._next)
        elif not self._look_around():
            if self._stop_at_end:
                if part and cursor and (part.tail.fragment.strip(b"\0") or "".join(cursor.pending).strip()):
                    log.warning("the last row of %s is not finished, and waits for the next run", self.path)
                return None
            time.sleep(POLL)
        return []

    def position(self, unused: int = 0) -> Any:
        marks = super().position(unused) if self._part else self.position_at(START)
        return [*marks, self._trail.notes(self._part)]

    def has_outgrown(self, digest: bytes, *, in_quotes: bool) -> bool:
        # A line that is not finished yet is done again in any case, when it is.
        return self._cursor is not None and (
            (self._awaited and self._from.digest == digest)
            or super().has_outgrown(digest, in_quotes=in_quotes)
        )

    def close(self) -> None:
        for tail in filter(
            None, [self._part and self._part.tail, self._next and self._next.tail, self._left]
        ):
            tail.close()
        self._part = self._next = self._left = None
        super().close()

    def _take(self, cursor: Cursor) -> bool:
        """Make a batch of the whole rows at hand, and return whether there are any."""
        assert self._layout is not None
        self._read_lines(cursor, 0)
        if self._awaited:
            if not cursor.has(self._from.lines - cursor.count):
                return False
            self._pass_over(cursor)
        if not self._refuse_cut_row(cursor):
            self._parse(self._layout, cursor)
            self.doubt = None  # Nothing is taken before it is whole.
        return bool(self._batch)

    def _pass_over(self, cursor: Cursor) -> None:
        """Go past what was read. A run that did not follow may have taken a line that still has no end."""
        fit = cursor.approach(self._from)
        self._awaited, self._cut = not cursor.pending, fit is not Fit.SAME and bool(cursor.pending)
        if fit is Fit.SAME:
            cursor.consume(1)

    def _look_around(self) -> bool:
        """With nothing to read, see whether a rotation has happened. Return whether there is work now."""
        if self._left and self._left.content.size() > self._left.offset:
            log.warning(
                "a file that was rotated from %s still grows, and its new rows are not read", self.path
            )
            self._keep_an_eye_on(None)
        tail = self._part.tail if self._part else None
        if tail and not tail.lost and tail.content.is_at(self.path):
            return False
        if tail and (tail.lost or not tail.content.status().st_nlink):
            # Its bytes may be in a copy now, or in a longer file that has taken its name.
            entries = rotation.Folder(self.path).candidates(None, live=not tail.lost)
            for entry in rotation.find(entries, tail.continues_in):
                with contextlib.suppress(FileNotFoundError):
                    tail.move_to(
                        Content(entry.path)
                    )  # If another has the name by now, the tail is lost again.
                return True
        if (part := self._trail.after(tail)) is None:
            return False
        if tail and self._cursor:
            quiet = max(time.monotonic() - tail.heard, time.time() - tail.written / 1e9)
            if tail.ready(0) or (quiet < GRACE and not (tail.lost or self._stop_at_end)):
                part.tail.close()
                return False
            tail.finish()
            if tail.lost and not self._trail.whereabouts(rotation.Folder(self.path), tail):
                self._trail.warn_of_gap(self._cursor.count)
            if tail.fragment.strip(b"\0 \t"):
                log.warning("%s was rotated with no end to its last line, which is taken as it is", self.path)
            log.info("%s was rotated: going on with %s", self.path, part.tail.name)
        self._next, self.moved = part, True
        return True

    def _keep_an_eye_on(self, tail: Tail | None) -> None:
        if self._left is not None:
            self._left.close()
        self._left = tail

    def _enter(self, part: Part, mark: Mark = START) -> None:
        if (old := self._part) is not None:
            self._trail.leave(Print.of(old.tail.head))
            self._former = [Mark(*super().position()[:3]), *self._former][:MAX_FORMER]
            self._keep_an_eye_on(old.tail)
            if old.tail.lost or old.tail.content.packed:
                self._keep_an_eye_on(None)
        self._part, self._next, self.moved = part, None, True
        layout = self._layout = self._layout_of(part.seen)
        top = [line.encode(errors="replace").decode() for line in part.seen[: layout.start]]
        self._trail.top = top if sum(map(len, top)) < _MAX_TOP else []
        start = layout.start = 0 if part.above else layout.start
        sample = layout.parse(part.head[start : start + PREVIEW_ROWS], start, False)[0]
        self.preview = dataclasses.replace(
            layout.preview, sample=sample, resumed=mark != START, read_to=mark.lines
        )
        cursor = self._cursor = Cursor(part.tail)
        cursor.pending = list(part.head)
        self._from, self._cut, self._awaited = mark, False, False
        if mark.lines:
            self._pass_over(cursor)
