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
from streambin.connectors.files.position import MAX_FORMER, START, Cursor, Fit, Mark
from streambin.connectors.files.source import PREVIEW_ROWS, FileSource
from streambin.connectors.files.tail import Content, Fingerprint, Tail
from streambin.connectors.files.trail import OpenFile, Trail
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Reading

POLL = 0.05
GRACE = 0.5
"""Seconds that a renamed file must have been quiet, since its writer may not have heard of the new one."""
_MAX_TOP = 1 << 20
"""The most characters above the rows that a position keeps, for a later file with no header."""


class Follower(FileSource):
    """Reads a log as it is written, through renames, copies and truncations, and across restarts.

    It makes batches and positions as a `FileSource` does. The lines come from a `Tail`, which notices when
    its file changes under it, and a `Trail` says which file is next. It polls, since that works on every file
    system, so a row may wait for `POLL` seconds.
    """

    def __init__(self, path: str, name: str, reading: Reading, *, stop_at_end: bool) -> None:
        super().__init__(path, name, reading)
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise StreambinError(f"{option('follow')} is for a file: a pipe is read to its end anyway")
        if not formats.codec_of(path, reading).is_text or path.lower().endswith(".gz"):
            raise StreambinError(f"{option('follow')} needs plain text, which {path} is not")
        self.name, self.replays = name, True
        self.moved = False
        """Whether the position must be committed before the next read. The worker clears it."""
        self._stop_at_end = stop_at_end
        self._file: OpenFile | None = None
        self._next: OpenFile | None = None  # It is entered once the present file's last rows are read.
        self._left: Tail | None = None  # The file before, which is watched in case it still grows.
        # A run that did not follow may have taken a last line with no end. That line is awaited.
        self._awaits_line = False
        self._was_replaced = False  # Whether the present file's bytes are gone, and not just renamed.

    def open(self, position: Any) -> None:
        self._reset(position)
        self.moved = True
        notes = position[-1] if self._former else None
        self._trail = Trail(self.path, self._reading, notes)
        if self._former and (file := self._trail.resume(self._former[0])):
            self._enter(file, self._former.pop(0))
            return
        self._former = [mark for mark in self._former if mark != START]
        if position is None and not os.path.exists(self.path):
            if self._stop_at_end:
                os.stat(self.path)  # It raises the system's own error.
            log.warning("%s is not there yet: waiting for it", self.path)
        if file := self._trail.after(None):
            self._enter(file)
            self._refuse_edited_copy(file)

    def read(self) -> Sequence[Message] | None:
        file, cursor = self._file, self._cursor
        if file and cursor:
            self._pass_last_batch(cursor)
            has_bytes = not file.tail.ended and file.tail.ready(0)
            if self._take_rows(cursor) or has_bytes:
                self.moved = self.moved or file.tail.ended
                return self._batch
        if self._next is not None:
            following = self._next
            self._enter(following)
            if self._was_replaced:
                self._refuse_edited_copy(following)
        elif not self._look_for_rotation():
            if self._stop_at_end:
                self._note_unfinished_row()
                return None
            time.sleep(POLL)
        return []

    def position(self, unused: int = 0) -> Any:
        marks = super().position(unused) if self._file else self.position_at(START)
        return [*marks, self._trail.notes(self._file)]

    def has_outgrown(self, digest: bytes, *, in_quotes: bool) -> bool:
        if self._cursor is None:
            return False
        if self._awaits_line and self._from.digest == digest:
            return True  # The line is done again in any case, once it is finished.
        return super().has_outgrown(digest, in_quotes=in_quotes)

    def close(self) -> None:
        for file in self._file, self._next:
            if file is not None:
                file.tail.close()
        self._file = self._next = None
        self._watch(None)
        super().close()

    def _refuse_edited_copy(self, file: OpenFile) -> None:
        """An editor's save looks like a rotation. A log's rows may well repeat, so doubt does not stop it."""
        if file.tail.name == self.path:
            with contextlib.suppress(FileNotFoundError):  # It was rotated just now.
                self._refuse_learned_rows(if_unsure=False)

    def _take_rows(self, cursor: Cursor) -> bool:
        """Make a batch of the whole rows at hand, and return whether there are any."""
        assert self._decoder is not None
        self._read_lines(cursor, 0)
        if self._awaits_line:
            if not cursor.has(self._from.lines - cursor.count):
                return False
            self._pass_over(cursor)
        if not self._refuse_cut_row(cursor):
            self._next_batch(self._decoder, cursor)
            self.doubt = None  # Nothing is taken before it is whole.
        return bool(self._batch)

    def _pass_over(self, cursor: Cursor) -> None:
        """Go past the lines that earlier runs have read, or as far as the last if that is not whole yet."""
        fit = cursor.approach(self._from)
        self._awaits_line = not cursor.pending
        self._cut = fit is not Fit.SAME and not self._awaits_line
        if fit is Fit.SAME:
            cursor.consume(1)

    def _note_unfinished_row(self) -> None:
        if self._file is None or self._cursor is None:
            return
        if self._file.tail.fragment.strip(b"\0") or "".join(self._cursor.pending).strip():
            log.warning("the last row of %s is not finished, and waits for the next run", self.path)

    def _look_for_rotation(self) -> bool:
        """With nothing to read, see whether a rotation has happened. Return whether there is work now."""
        if self._left and self._left.content.size() > self._left.offset:
            log.warning(
                "a file that was rotated from %s still grows, and its new rows are not read", self.path
            )
            self._watch(None)
        tail = self._file.tail if self._file else None
        if tail is not None:
            if not tail.lost and tail.content.is_at(self.path):
                return False
            is_deleted = tail.content.status().st_nlink == 0
            self._was_replaced = tail.lost or is_deleted
            if self._was_replaced and self._move_to_copy(tail):
                return True
        if (following := self._trail.after(tail)) is None:
            return False
        if tail is not None:
            if self._may_still_grow(tail):
                following.tail.close()
                return False
            self._finish(tail)
            log.info("%s was rotated: going on with %s", self.path, following.tail.name)
        self._next, self.moved = following, True
        return True

    def _move_to_copy(self, tail: Tail) -> bool:
        """Look for a tail's bytes in a copy, or in a longer file that has taken its name."""
        entries = rotation.Folder(self.path).candidates(None, live=not tail.lost)
        if (entry := next(rotation.find(entries, tail.continues_in), None)) is None:
            return False
        # If another file has the name by now, the next read finds the tail lost again.
        with contextlib.suppress(FileNotFoundError):
            tail.move_to(Content(entry.path))
        return True

    def _may_still_grow(self, tail: Tail) -> bool:
        if tail.ready(0):
            return True
        if tail.lost or self._stop_at_end:
            return False
        quiet = max(time.monotonic() - tail.heard, time.time() - tail.written / 1e9)
        return quiet < GRACE

    def _finish(self, tail: Tail) -> None:
        assert self._cursor is not None
        tail.finish()
        if tail.lost and not self._trail.whereabouts(rotation.Folder(self.path), tail):
            self._trail.warn_of_gap(self._cursor.count)
        if tail.fragment.strip(b"\0 \t"):
            log.warning("%s was rotated with no end to its last line, which is taken as it is", self.path)

    def _watch(self, tail: Tail | None) -> None:
        if self._left is not None:
            self._left.close()
        self._left = tail

    def _leave(self, tail: Tail) -> None:
        self._trail.leave(Fingerprint.of(tail.head))
        mark = self._mark()
        self._former = [mark, *self._former][:MAX_FORMER]
        samples = self._samples | {mark: self._sample_at(mark)}
        self._samples = {one: samples[one] for one in self._former if one in samples}
        self._watch(tail)
        if tail.lost or tail.content.packed:  # Nobody writes to it any more.
            self._watch(None)

    def _enter(self, file: OpenFile, mark: Mark = START) -> None:
        """Start on a file, after the lines of `mark`."""
        if self._file is not None:
            self._leave(self._file.tail)
        self._file, self._next, self.moved = file, None, True
        decoder = self._decoder = self._decoder_for(file.seen)
        top = [line.encode(errors="replace").decode() for line in file.seen[: decoder.start]]
        self._trail.top = top if sum(map(len, top)) < _MAX_TOP else []
        if file.borrowed:
            decoder.start = 0
        start = decoder.start
        sample, _ = decoder.messages(file.head[start : start + PREVIEW_ROWS], start, False)
        self.preview = dataclasses.replace(
            decoder.preview, sample=sample, resumed=mark != START, read_to=mark.lines
        )
        cursor = self._cursor = self._cursor_on(file.tail)
        cursor.pending = list(file.head)
        self._from, self._cut, self._awaits_line = mark, False, False
        if mark.lines:
            self._pass_over(cursor)
