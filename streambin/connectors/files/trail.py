"""Which file holds a followed log's next rows: the one that a run stopped in, and each one after that."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streambin import formats
from streambin.connectors.files import rotation
from streambin.connectors.files.position import MAX_FORMER, Cursor, Mark
from streambin.connectors.files.source import MAX_HEAD, PREVIEW_ROWS
from streambin.connectors.files.tail import SPAN, Content, Print, Tail
from streambin.errors import SnapshotError, StreambinError, log
from streambin.formats.layout import Reading
from streambin.schema import names

_WORDS = re.compile(r"[^\s,;|\"']+")


class Part(NamedTuple):
    """A file that is open, with the lines that were read from it."""

    tail: Tail
    head: list[str]
    above: list[str]
    """The header of an earlier file, if this one has none."""
    seen: list[str]
    """All that shows its layout: `above`, `head`, and a last line that will never be ended."""


class Trail:
    """Starts from the `notes` of a position. A run that did not follow the file has left none."""

    def __init__(self, path: str, reading: Reading, notes: Any) -> None:
        self._path, self._reading = path, reading
        self.top: list[str] = []
        """The lines above the rows."""
        self._done: list[Print] = []
        self._print: Print | None = None
        self._inode, self._borrows = None, False
        # What was rotated before a job's first run is not its business.
        self._written = 1 + max((one.written for one in rotation.Folder(path).rotated), default=0)
        if not isinstance(notes, dict):
            return
        try:
            self._written, self.top = int(notes["written"]), [line + "" for line in notes["top"]]
            self._done = [Print.read(one) for one in notes["done"][:MAX_FORMER]]
            if "print" in notes:
                self._print = Print.read(notes["print"])
                self._inode, self._borrows = notes["inode"], notes["borrows"]
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def notes(self, part: Part | None) -> dict[str, Any]:
        notes = {"written": self._written, "done": list(map(list, self._done)), "top": self.top}
        if part is not None:
            notes |= {"written": part.tail.written, "print": list(Print.of(part.tail.head))}
            notes |= {"inode": part.tail.content.status().st_ino % (1 << 64), "borrows": bool(part.above)}
        return notes

    def leave(self, print: Print) -> None:
        self._done = [print, *self._done][:MAX_FORMER]

    def resume(self, mark: Mark) -> Part | None:
        """Open the file that the last run was reading, if it is still to be found."""
        print, copied = self._print, False
        if not (print or mark.lines):
            return None

        def places(folder: rotation.Folder) -> Iterator[Part | None]:
            nonlocal copied
            for entry in rotation.find(
                folder.candidates(self._inode), lambda one: not print or one.has(print)
            ):
                fits, lines = self._fit(entry.path, mark)
                if fits:
                    yield self._peek(entry.path, self.top if self._borrows else [], needs_row=False)
                # Rows that came between a copy and its truncation were read in time.
                copied = copied or bool(print and entry != folder.live and lines < mark.lines)

        if (part := self._first(places)) is None:
            if print:
                self.leave(print)
            if not copied:
                self.warn_of_gap(mark.lines)
        elif part.tail.name != self._path:
            log.info("%s was rotated: reading the rest of it from %s", self._path, part.tail.name)
        return part

    def after(self, tail: Tail | None) -> Part | None:
        """Open the first later file that has a row."""
        return self._first(lambda folder: map(self._follow_on, self._later(folder, tail)))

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
        log.warning(
            "%s: any rows after their row %d are lost, and any that it kept are learned again", problem, row
        )

    def _first(self, parts: Callable[[rotation.Folder], Iterator[Part | None]]) -> Part | None:
        """Look until no rotation has renamed a file meanwhile."""
        while True:
            folder, part = rotation.Folder(self._path), None
            with contextlib.suppress(FileNotFoundError):
                part = next(filter(None, parts(folder)), None)
                if folder.names() == rotation.Folder(self._path).names():
                    return part
            if part is not None:
                part.tail.close()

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
        here = self.whereabouts(folder, tail) if tail else None
        if here is not None and here.numbers:
            entries = folder.after(here)
        else:
            done = [*self._done, *([Print.of(tail.head)] if tail else [])]
            entries = folder.since(tail.written if tail else self._written)
            read = set(rotation.find(entries, lambda one: any(map(one.has, done))))
            entries = [entry for entry in entries if entry not in read]
        for entry in entries:
            if entry.packing not in ("", ".gz", ".bz2", ".xz"):
                advice = "unpack it where it is, and run again"
                raise StreambinError(f"{entry.path} has rows to read, in a form that cannot be: {advice}")
            if not (entry is entries[-1] and folder.live and self._is_fresh_copy(entry.path)):
                yield entry.path
        if folder.live is not None:
            yield self._path

    def _is_fresh_copy(self, path: str) -> bool:
        """Tell whether a rotation has copied the file, and not yet truncated it."""
        with contextlib.closing(Content(path)) as copy, contextlib.closing(Content(self._path)) as live:
            head = copy.at(0, 16 * SPAN)
            return live.at(0, len(head)) == head

    def _follow_on(self, path: str) -> Part | None:
        """Open a file as the next. It has a header if one of its first lines is mostly words of the last."""
        with self._open(path, quiet=True) as tail:
            cursor = Cursor(tail)
            if not cursor.has(len(self.top) + 1) and not tail.content.is_at(self._path):
                tail.finish()
                cursor.has(len(self.top) + 1)
        lines, known = list(map(_words, cursor.pending[: len(self.top) + 1])), _words("".join(self.top))
        if self.top and not any(lines):
            return None
        headed = any(words and 2 * len(words & known) >= len(words) for words in lines)
        return self._peek(path, [] if headed else self.top)

    def _peek(self, path: str, above: list[str], *, needs_row: bool = True) -> Part | None:
        with contextlib.ExitStack() as opened:
            tail, reading, head = opened.enter_context(self._open(path)), self._reading, list[str]()
            rows = PREVIEW_ROWS + (reading.data_row or reading.header_row or 0)
            while tail.ready(0) and len(head) <= rows and tail.offset < MAX_HEAD:
                head += tail.read(0)
            # No more will come to the only row of a file that has been rotated.
            closed = tail.fragment and not (needs_row and tail.content.is_at(self._path))
            seen = above + head + [tail.fragment.decode(errors="replace") + "\n"] * bool(closed)
            if len(seen) == len(above):
                return None
            if needs_row and formats.layout_of(self._path, seen, reading).rows_start(seen, reading) is None:
                return None
            opened.pop_all()
            return Part(tail, head, above, seen)

    def _open(self, path: str, *, quiet: bool = False) -> contextlib.closing[Tail]:
        return contextlib.closing(Tail(Content(path), self._reading.encoding, quiet=quiet))


def _words(text: str) -> set[str]:
    return set(map(names.fold, _WORDS.findall(text)))
