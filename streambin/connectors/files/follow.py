"""The rows of a file that grows and is rotated.

One file is read at a time, and left only when the next has a row. So a position is always in a file that can
be known by its contents, under whatever name it has by then, and the files after that one are still to read.
"""

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files import rotation
from streambin.connectors.files.position import MAX_FORMER, START, Cursor, Fit, Mark, marks_of
from streambin.connectors.files.source import MAX_HEAD, PREVIEW_ROWS, FileSource
from streambin.connectors.files.tail import SPAN, Content, Print, Tail
from streambin.connectors.protocols import Message
from streambin.errors import SnapshotError, StreambinError, log, option
from streambin.formats.layout import Layout, Reading
from streambin.schema import names, numerals

POLL = 0.05
GRACE = 0.5
"""Seconds that a renamed file must have been quiet, since its writer may not have heard of the new one."""
_MAX_ABOVE = 1 << 20
_WORDS = re.compile(r"[,;\t|]")


class _Part(NamedTuple):
    """A file that is open. It borrows the lines `above` its rows from an earlier one, if it has no header."""

    tail: Tail
    head: list[str]
    above: list[str]
    seen: list[str]
    """The head, and after it a line that will never be ended."""


class Follower(FileSource):
    def __init__(self, path: str, name: str, reading: Reading, folder: str, *, stop_at_end: bool) -> None:
        super().__init__(path, name, reading, folder)
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise StreambinError(
                f"{option('follow')} is for a file that grows: a pipe is read to its end anyway"
            )
        if formats.named(path, reading).lines or path.lower().endswith(".gz"):
            raise StreambinError(
                f"{option('follow')} needs plain text, and {path} cannot be read as it grows"
            )
        self.name, self.replays = name, True
        self.moved = False
        """Whether the position must be committed before the next read. The worker clears it."""
        self._stop_at_end = stop_at_end
        self._part: _Part | None = None
        self._next: _Part | None = None
        self._left: Tail | None = None

    def open(self, position: Any) -> None:
        self.close()
        self._layout, self._batch, self._taken = None, [], 0
        self._from, self._cut, self._awaited = START, False, False
        self._former = marks_of(position)
        self._top: list[str] = []
        self._done: list[Print] = []
        folder = rotation.Folder(self.path)
        # What was rotated before a job's first run is not its business.
        self._written = 1 + max((one.written for one in folder.rotated), default=0)
        print, inode, above, carry = self._read_notes(position)
        if self._former and (print or self._former[0].lines):
            self._find_place(print, inode, above, carry)
        if self._part is None:
            self._former = [mark for mark in self._former if mark != START]
            if folder.live is None and position is None:
                if self._stop_at_end:
                    os.stat(self.path)
                log.warning("%s is not there yet: waiting for it", self.path)
            if part := self._successor():
                self._enter(part)
        self.moved = True

    def read(self) -> list[Message] | None:
        part, cursor = self._part, self._cursor
        if part is not None and cursor is not None:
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
                if part is not None and (
                    part.tail.fragment.strip(b"\0") or (cursor and "".join(cursor.pending).strip())
                ):
                    log.warning("the last row of %s is not finished, and waits for the next run", self.path)
                return None
            time.sleep(POLL)
        return []

    def position(self, unused: int = 0) -> Any:
        notes: dict[str, Any] = {
            "written": self._written,
            "done": list(map(list, self._done)),
            "top": self._top,
        }
        if self._part is None:
            return [*self.position_at(START), notes]
        tail = self._part.tail
        notes |= {"print": list(Print.of(tail.head)), "inode": tail.content.status().st_ino % (1 << 64)}
        notes |= {"written": tail.written, "borrows": bool(self._part.above), "carry": tail.carry}
        return [*super().position(unused), notes]

    def has_outgrown(self, digest: bytes, *, in_quotes: bool) -> bool:
        # A line that is not finished yet is done again in any case, when it is.
        return self._cursor is not None and (
            (self._awaited and self._from.digest == digest)
            or super().has_outgrown(digest, in_quotes=in_quotes)
        )

    def close(self) -> None:
        for tail in (self._part and self._part.tail, self._next and self._next.tail, self._left):
            if tail:
                tail.close()
        self._part = self._next = self._left = self._cursor = None

    def _read_notes(self, position: Any) -> tuple[Print | None, int | None, list[str], bytes]:
        """A run that did not follow the file has left none."""
        if not (self._former and isinstance(notes := position[-1], dict)):
            return None, None, [], b""
        try:
            self._written, self._top = int(notes["written"]), [line + "" for line in notes["top"]]
            prints = [Print(min(abs(size), SPAN) | 0, digest) for size, digest in notes["done"]]
            self._done = prints[:MAX_FORMER]
            if "print" not in notes:
                return None, None, [], b""
            size, digest = notes["print"]
            above = self._top if notes["borrows"] else []
            return Print(min(abs(size), SPAN) | 0, digest), notes["inode"], above, b"" + notes["carry"]
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def _find_place(self, print: Print | None, inode: int | None, above: list[str], carry: bytes) -> None:
        """Open the file that the last run was reading, just after its last row."""
        mark, shorter = self._former[0], None
        while self._part is None:
            folder = rotation.Folder(self.path)
            for entry, content in rotation.find(
                folder.candidates(inode), lambda one: not print or one.has(print)
            ):
                with contextlib.closing(content):
                    fits, count = self._fit(entry.path, carry, mark)
                if fits and (part := self._peek(entry.path, above, carry, needs_row=False)):
                    del self._former[0]
                    self._enter(part, mark)
                    if entry != folder.live:
                        log.info("%s was rotated: reading the rest of it from %s", self.path, entry.path)
                    break
                if print and entry != folder.live and count < mark.lines:
                    shorter = entry  # Rows that came between a copy and its truncation were read in time.
            if folder.names() == rotation.Folder(self.path).names():
                break
            if self._part is not None:  # A name may have changed hands before it was opened.
                self.close()
                self._former.insert(0, mark)
        if self._part is None:
            self._done = [*filter(None, [print]), *self._done][:MAX_FORMER]
            if shorter is None:
                self._warn_of_gap(mark.lines)

    def _fit(self, path: str, carry: bytes, mark: Mark) -> tuple[Fit | None, int]:
        with contextlib.suppress(OSError, StreambinError):
            tail = Tail(Content(path), self._reading.encoding, carry, quiet=True)
            with contextlib.closing(tail):
                cursor = Cursor(tail)
                if not mark.lines or (fit := cursor.approach(mark)):
                    return Fit.SAME, mark.lines
                tail.finish(without_fragment=False)  # The last run may have taken a line with no end.
                fit = cursor.approach(mark)
                return fit, cursor.count + len(cursor.pending)
        return None, mark.lines

    def _warn_of_gap(self, row: int) -> None:
        problem = f"{self.path} has new contents, and no file beside it has the old ones"
        log.warning(
            "%s: any rows after their row %d are lost, and any that it kept are learned again", problem, row
        )

    def _take(self, cursor: Cursor) -> bool:
        """Make a batch of the whole rows at hand, and return whether there are any."""
        assert self._layout is not None
        cursor.pending += cursor.lines.read(0)
        if self._awaited:
            if not cursor.has(self._from.lines - cursor.count):
                return False
            self._pass_over(cursor)
        if self._cut and cursor.count < self._from.lines:
            error = "it was half written when an earlier run read it, and is not learned again"
            self._batch, self._taken = [Message({}, cursor.count + 1, True, cursor.pending[0], error)], 1
        else:
            self._parse(self._layout, cursor)
            self.doubt = None  # Nothing is taken before it is whole.
        return bool(self._batch)

    def _pass_over(self, cursor: Cursor) -> None:
        fit = cursor.approach(self._from)
        self._awaited, self._cut = not cursor.pending, fit is not Fit.SAME and bool(cursor.pending)
        if fit is Fit.SAME:
            cursor.consume(1)

    def _look_around(self) -> bool:
        """With nothing to read, see whether a rotation has happened. Return whether there is work now."""
        if (left := self._left) is not None and left.content.size() > left.offset:
            log.warning(
                "a file that was rotated from %s still grows, and its new rows are not read", self.path
            )
            self._left = None
            left.close()
        tail = self._part and self._part.tail
        if tail and not tail.lost and tail.content.is_at(self.path):
            return False
        if tail and (tail.lost or not tail.content.status().st_nlink):
            # Its bytes may be in a copy now, or in a longer file that has taken its name.
            entries = rotation.Folder(self.path).candidates(None, live=not tail.lost)
            for _, copy in rotation.find(entries, tail.continues_in):
                tail.move_to(copy)
                return True
        if (part := self._successor()) is None:
            return False
        if tail:
            renamed = not (tail.lost or self._stop_at_end)
            quiet = max(time.monotonic() - tail.heard, time.time() - tail.written / 1e9)
            if tail.ready(0) or (renamed and quiet < GRACE):
                part.tail.close()
                return False
            tail.finish(without_fragment=bool(part.tail.carry))
            self._take_leave(tail, part)
        self._next, self.moved = part, True
        return True

    def _take_leave(self, tail: Tail, part: _Part) -> None:
        assert self._cursor is not None
        if tail.lost and not self._whereabouts(rotation.Folder(self.path), tail):
            self._warn_of_gap(self._cursor.count)
        if tail.fragment.strip(b"\0 \t") and not part.tail.carry:
            log.warning("%s was rotated with no end to its last line, which is taken as it is", self.path)
        log.info("%s was rotated: going on with %s", self.path, part.tail.name)

    def _whereabouts(self, folder: rotation.Folder, tail: Tail) -> rotation.Entry | None:
        def fits(content: Content) -> bool:
            head = content.at(0, len(tail.head))
            # A copy lacks what was written between it and the truncation.
            partial = tail.lost and head.count(b"\n") > len(self._top) and tail.head.startswith(head)
            return head == tail.head or partial

        entries = folder.candidates(tail.content.status().st_ino, live=False)
        for entry, content in rotation.find(entries, fits):
            content.close()
            return entry
        return None

    def _successor(self) -> _Part | None:
        """Open the first later file that has a row."""
        while True:
            folder, part = rotation.Folder(self.path), None
            with contextlib.suppress(FileNotFoundError):
                part = next(filter(None, map(self._follow_on, self._later(folder))), None)
                if folder.names() == rotation.Folder(self.path).names():
                    return part
            if part is not None:  # It was caught in the middle of a rotation.
                part.tail.close()

    def _later(self, folder: rotation.Folder) -> Iterator[str]:
        tail = self._part and self._part.tail
        here = self._whereabouts(folder, tail) if tail else None
        if here is not None and here.numbers:
            entries = folder.after(here)
        else:
            done = [*self._done, *([Print.of(tail.head)] if tail else [])]
            entries = folder.since(tail.written if tail else self._written)
            for entry, content in rotation.find(list(entries), lambda one: any(map(one.has, done))):
                content.close()
                entries.remove(entry)
        for entry in entries:
            if entry.packing not in ("", ".gz", ".bz2", ".xz"):
                advice = "unpack it where it is, and run again"
                raise StreambinError(f"{entry.path} has rows to read, in a form that cannot be: {advice}")
            if not (entry is entries[-1] and folder.live and self._is_fresh_copy(entry.path)):
                yield entry.path
        if folder.live is not None:
            yield self.path

    def _is_fresh_copy(self, path: str) -> bool:
        """Tell whether a rotation has copied the file, and not yet truncated it."""
        with contextlib.closing(Content(path)) as copy, contextlib.closing(Content(self.path)) as live:
            head = copy.at(0, 16 * SPAN)
            return live.at(0, len(head)) == head

    def _follow_on(self, path: str) -> _Part | None:
        """Open a file as the next, seeing whether it has a header, and whether it starts in mid-line."""
        if not self._top and self._layout is None:
            return self._peek(path, [], b"")
        with contextlib.closing(Tail(Content(path), self._reading.encoding, quiet=True)) as tail:
            cursor = Cursor(tail)
            if not cursor.has(1):
                return None
            cursor.has(2)
        first = next((line for line in cursor.pending if line.strip()), "")
        carry = (
            self._part.tail.fragment
            if self._part and self._is_split(self._part.tail, cursor.pending[0])
            else b""
        )
        return self._peek(path, self._top if carry or self._is_row(first) else [], carry)

    def _cells(self, line: str) -> list[Any] | None:
        """Return the values of a line if it is a good row of the file so far."""
        head = [*self._top, line]
        layout = self._layout or self._layout_of(head)
        rows = layout.parse([line], len(self._top), True)[0]
        return list(rows[0].record.values()) if rows and rows[0].error is None else None

    def _is_row(self, line: str) -> bool:
        if not self._top or not line or line in self._top:
            return False
        words = {names.fold(word.strip("\"' \n")) for word in _WORDS.split(line)}
        known = {names.fold(word.strip("\"' \n")) for word in _WORDS.split(self._top[-1])}
        if 2 * len(words & known) > len(words):
            return False
        sample = self.table.sample[:20] if self.table else ()
        wordy = sample and not any(
            numerals.is_number(str(cell)) for one in sample for cell in one.record.values()
        )
        return any(map(numerals.is_number, words)) or bool(wordy and not words & known and self._cells(line))

    def _is_split(self, tail: Tail, rest: str) -> bool:
        """Tell whether a rotation came in the middle of a line, of which `rest` is the end."""
        if (
            not tail.fragment
            or b"\0" in tail.fragment
            or len(tail.fragment) > _MAX_ABOVE
            or rest in self._top
        ):
            return False
        start = tail.fragment.decode(errors="replace")
        rest = rest.encode(errors="replace").decode()
        if self._cells(start + rest) is None:
            return False
        return not self._cells(rest) or (
            (not self._top or self._is_row(rest)) and not self._cells(start + "\n")
        )

    def _peek(self, path: str, above: list[str], carry: bytes, *, needs_row: bool = True) -> _Part | None:
        with contextlib.ExitStack() as opened:
            tail = opened.enter_context(
                contextlib.closing(Tail(Content(path), self._reading.encoding, carry))
            )
            head: list[str] = []
            rows = PREVIEW_ROWS + (self._reading.data_row or self._reading.header_row or 0)
            while tail.ready(0) and len(head) <= rows and tail.offset < MAX_HEAD:
                head += tail.read(0)
            # No more will come to the only row of a file that has been rotated.
            closed = not needs_row or not tail.content.is_at(self.path)
            seen = head + [tail.fragment.decode(errors="replace") + "\n"] * bool(closed and tail.fragment)
            kind = formats.layout_of(self.path, above + seen, self._reading)
            if not seen or (needs_row and kind.rows_start(above + seen, self._reading) is None):
                return None
            opened.pop_all()
            return _Part(tail, head, above, seen)

    def _layout_of(self, head: list[str]) -> Layout:
        reading = self._reading
        try:
            return formats.layout_of(self.path, head, reading)(head, reading)
        except StreambinError as error:
            raise StreambinError(f"{self.path}: {error}") from None

    def _enter(self, part: _Part, mark: Mark = START) -> None:
        if (old := self._part) is not None:
            self._done = [Print.of(old.tail.head), *self._done][:MAX_FORMER]
            self._former.insert(0, Mark(*super().position()[:3]))
            del self._former[MAX_FORMER:]
            if self._left is not None:
                self._left.close()
            self._left = old.tail
            if old.tail.lost or old.tail.content.packed:
                self._left = None
                old.tail.close()
        self._part, self._next, self.moved = part, None, True
        head = part.above + part.seen
        layout = self._layout = self._layout_of(head)
        top = head[: layout.start]
        self._top = [
            line.encode(errors="replace").decode() for line in top if sum(map(len, top)) < _MAX_ABOVE
        ]
        layout.start = 0 if part.above else layout.start
        sample = layout.parse(part.head[layout.start : layout.start + PREVIEW_ROWS], layout.start, False)[0]
        self.table = dataclasses.replace(
            layout.table, sample=sample, resumed=mark != START, read_to=mark.lines
        )
        cursor = self._cursor = Cursor(part.tail)
        cursor.pending = list(part.head)
        self._from, self._cut, self._awaited = mark, False, False
        if mark.lines:
            self._pass_over(cursor)
