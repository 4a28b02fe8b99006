"""Which file holds a followed log's next rows: the one that a run stopped in, and each one after that."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files import rotation
from streambin.connectors.files.position import MAX_FORMER, Cursor, Mark
from streambin.connectors.files.source import MAX_HEAD, PREVIEW_ROWS
from streambin.connectors.files.tail import SPAN, Content, Fingerprint, Tail
from streambin.errors import SnapshotError, StreambinError, log
from streambin.formats.layout import Reading
from streambin.schema import names

_WORDS = re.compile(r"[^\s,;|\"']+")
_COMPARED_BYTES = 16 * SPAN
_READABLE_PACKINGS = ("", ".gz", ".bz2", ".xz")


class OpenFile(NamedTuple):
    """One of a log's files, with the lines that were read in looking at it."""

    tail: Tail
    head: list[str]
    borrowed: list[str]
    """The header of an earlier file, if this one has none."""
    seen: list[str]
    """All that shows its layout: `borrowed`, `head`, and a last line that will never be ended."""


class Trail:
    """Finds the way through a log's rotations, by what the files hold and never by their names alone.

    Between runs it remembers, in the `notes` of a position, the fingerprints of the file being read and of
    the last few before it, when that file was last written, and the header. A run that did not follow the
    file has left no notes.
    """

    def __init__(self, path: str, reading: Reading, notes: Any) -> None:
        self._path, self._reading = path, reading
        self.top: list[str] = []
        """The lines above the rows, for a later file that has no header."""
        self._done: list[Fingerprint] = []
        # These three describe the file that the last run was reading.
        self._fingerprint: Fingerprint | None = None
        self._inode: int | None = None
        self._borrows = False
        # What was rotated before a job's first run is not its business.
        self._written = 1 + max((one.written for one in rotation.Folder(path).rotated), default=0)
        if isinstance(notes, dict):
            try:
                self._restore(notes)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                raise SnapshotError("the checkpoint in the state is damaged") from error

    def _restore(self, notes: dict[str, Any]) -> None:
        self._written, self.top = int(notes["written"]), list(notes["top"])
        if not all(isinstance(line, str) for line in self.top):
            raise TypeError("a line is text")
        self._done = [Fingerprint.from_stored(one) for one in notes["done"][:MAX_FORMER]]
        if "print" in notes:
            self._fingerprint = Fingerprint.from_stored(notes["print"])
            self._inode, self._borrows = notes["inode"], notes["borrows"]

    def notes(self, file: OpenFile | None) -> dict[str, Any]:
        """Return what a later run needs to find `file` again, as plain data."""
        notes = {"written": self._written, "done": list(map(list, self._done)), "top": self.top}
        if file is not None:
            notes["written"] = file.tail.written
            notes["print"] = list(Fingerprint.of(file.tail.head))
            notes["inode"] = file.tail.content.status().st_ino % (1 << 64)  # Windows has longer ones.
            notes["borrows"] = bool(file.borrowed)
        return notes

    def leave(self, fingerprint: Fingerprint) -> None:
        """Take note that a file is done with."""
        self._done = [fingerprint, *self._done][:MAX_FORMER]

    def resume(self, mark: Mark) -> OpenFile | None:
        """Open the file that the last run was reading, if it is still to be found."""
        fingerprint = self._fingerprint
        if not (fingerprint or mark.lines):
            return None
        borrowed = self.top if self._borrows else []
        has_short_copy = False

        def starts_alike(content: Content) -> bool:
            return fingerprint is None or content.has(fingerprint)

        def places(folder: rotation.Folder) -> Iterator[OpenFile | None]:
            nonlocal has_short_copy
            for entry in rotation.find(folder.candidates(self._inode), starts_alike):
                fits, lines = self._fit(entry.path, mark)
                if fits:
                    yield self._peek(entry.path, borrowed, needs_row=False)
                elif fingerprint and entry != folder.live and lines < mark.lines:
                    has_short_copy = True

        if (file := self._first(places)) is None:
            if fingerprint:
                self.leave(fingerprint)
            # A short copy lacks only the rows that came just before the truncation, which were read in time.
            if not has_short_copy:
                self.warn_of_gap(mark.lines)
        elif file.tail.name != self._path:
            log.info("%s was rotated: reading the rest of it from %s", self._path, file.tail.name)
        return file

    def after(self, tail: Tail | None) -> OpenFile | None:
        """Open the first later file that has a row."""
        return self._first(lambda folder: map(self._open_as_next, self._later(folder, tail)))

    def whereabouts(self, folder: rotation.Folder, tail: Tail) -> rotation.Entry | None:
        """Return the rotated file that has the bytes of `tail`."""

        def fits(content: Content) -> bool:
            head = content.at(0, len(tail.head))
            # A copy lacks what was written between it and the truncation.
            partial = tail.lost and head.count(b"\n") > len(self.top) and tail.head.startswith(head)
            return head == tail.head or partial

        return next(rotation.find(folder.candidates(tail.content.status().st_ino, live=False), fits), None)

    def warn_of_gap(self, row: int) -> None:
        problem = f"{self._path} has new contents, and no file beside it has the old ones"
        log.warning("%s: any rows after their row %d are lost", problem, row)

    def _first(self, find: Callable[[rotation.Folder], Iterator[OpenFile | None]]) -> OpenFile | None:
        """Return the first file that `find` opens. Look again if a rotation has renamed one meanwhile."""
        while True:
            folder, file = rotation.Folder(self._path), None
            with contextlib.suppress(FileNotFoundError):
                file = next(filter(None, find(folder)), None)
                if folder.names() == rotation.Folder(self._path).names():
                    return file
            if file is not None:
                file.tail.close()

    def _fit(self, path: str, mark: Mark) -> tuple[bool, int]:
        """Tell whether a file has the lines of `mark`, and if not, how many it has."""
        with contextlib.suppress(OSError, StreambinError), self._open(path, quiet=True) as tail:
            cursor = Cursor(tail)
            if not mark.lines or cursor.approach(mark):
                return True, mark.lines
            tail.finish()  # The last run may have taken a line with no end.
            return bool(cursor.approach(mark)), cursor.count + len(cursor.pending)
        return False, mark.lines

    def _later(self, folder: rotation.Folder, tail: Tail | None) -> Iterator[str]:
        """Yield the paths of the files that come after `tail`, in order and ending with the live one."""
        here = self.whereabouts(folder, tail) if tail else None
        if here is not None and here.numbers:
            entries = folder.after(here)
        else:
            entries = self._unread_since(folder, tail)
        for entry in entries:
            if entry.packing not in _READABLE_PACKINGS:
                advice = "unpack it where it is, and run again"
                raise StreambinError(
                    f"{entry.path} has unread rows, but its compression is not supported: {advice}"
                )
            if not (entry is entries[-1] and folder.live and self._is_fresh_copy(entry.path)):
                yield entry.path
        if folder.live is not None:
            yield self._path

    def _unread_since(self, folder: rotation.Folder, tail: Tail | None) -> list[rotation.Entry]:
        """Return the later files by their times, for when no name shows where the last one stands."""
        done, written = self._done, self._written
        if tail is not None:
            done, written = [*done, Fingerprint.of(tail.head)], tail.written
        entries = folder.since(written)
        read = set(rotation.find(entries, lambda content: any(map(content.has, done))))
        return [entry for entry in entries if entry not in read]

    def _is_fresh_copy(self, path: str) -> bool:
        """Tell whether a rotation has copied the file, and not yet truncated it."""
        with contextlib.closing(Content(path)) as copy, contextlib.closing(Content(self._path)) as live:
            head = copy.at(0, _COMPARED_BYTES)
            return live.at(0, len(head)) == head

    def _open_as_next(self, path: str) -> OpenFile | None:
        """Open a file as the next. It has a header if one of its first lines is mostly words of the last."""
        count = len(self.top) + 1
        with self._open(path, quiet=True) as tail:
            cursor = Cursor(tail)
            if not cursor.has(count) and not tail.content.is_at(self._path):
                tail.finish()  # It was rotated, so its last line will get no end.
                cursor.has(count)
        lines = list(map(_words, cursor.pending[:count]))
        if self.top and not any(lines):
            return None
        known = _words("".join(self.top))
        has_header = any(words and 2 * len(words & known) >= len(words) for words in lines)
        return self._peek(path, [] if has_header else self.top)

    def _peek(self, path: str, borrowed: list[str], *, needs_row: bool = True) -> OpenFile | None:
        """Open a file and read its first lines, unless it has too few yet to show its layout."""
        reading = self._reading
        with contextlib.ExitStack() as opened:
            tail = opened.enter_context(self._open(path))
            head: list[str] = []
            enough = PREVIEW_ROWS + (reading.data_row or reading.header_row or 0)
            while tail.ready(0) and len(head) <= enough and tail.offset < MAX_HEAD:
                head += tail.read(0)
            seen = borrowed + head
            # No more will come to the only row of a file that has been rotated.
            if tail.fragment and not (needs_row and tail.content.is_at(self._path)):
                seen.append(tail.fragment.decode(errors="replace") + "\n")
            if len(seen) == len(borrowed):
                return None
            if needs_row and formats.codec_of(self._path, reading, seen).rows_start(seen, reading) is None:
                return None
            opened.pop_all()
            return OpenFile(tail, head, borrowed, seen)

    def _open(self, path: str, *, quiet: bool = False) -> contextlib.closing[Tail]:
        return contextlib.closing(Tail(Content(path), self._reading.encoding, quiet=quiet))


def _words(text: str) -> set[str]:
    return set(map(names.fold, _WORDS.findall(text)))
