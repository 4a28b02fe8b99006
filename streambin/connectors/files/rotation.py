"""The files that rotation has made of a followed one, and the order in which they were written."""

import collections
import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from streambin.connectors.files.tail import Content
from streambin.errors import StreambinError

_PACKED = r"(\.(?:gz|bz2|xz|zst|zip|lz4|Z))?"
_STAMP = r"[._-]\d[\d._:TZ-]*?"
_MAX_STRANGERS = 200
_MAX_COUNTER = 5
"""A number with more digits is a date."""


class Entry(NamedTuple):
    """A file in the folder. Its times are in nanoseconds, and `packing` is an extension such as .gz."""

    path: str
    inode: int
    written: int
    changed: int
    family: str | None
    """Its name without the numbers, if that is a name that rotation gives."""
    numbers: tuple[int, ...]
    packing: str

    @property
    def dated(self) -> bool:
        return len("".join(map(str, self.numbers))) > _MAX_COUNTER


class Folder:
    """The neighbours of a followed file, at one moment."""

    def __init__(self, path: str) -> None:
        real = os.path.realpath(path)
        own = {os.path.basename(one) for one in (path, real)}
        # The stamp comes after the name, as in app.csv.1, or before its extension, as in app-1.csv.
        forms = [(name, "") for name in own] + [os.path.splitext(name) for name in own]
        patterns = [
            re.compile(f"{re.escape(before)}({_STAMP}|\\.old){re.escape(after)}{_PACKED}")
            for before, after in sorted(forms)
        ]
        self._own = own
        self.live: Entry | None = None
        self.others: list[Entry] = []
        with os.scandir(os.path.dirname(real)) as found:
            for one in found:
                with contextlib.suppress(FileNotFoundError):
                    if one.is_file(follow_symlinks=False):
                        entry = _entry(one, patterns)
                        if one.path == real:
                            self.live = entry._replace(path=path, family=None)
                        else:
                            self.others.append(entry)
        self.rotated = [entry for entry in self.others if entry.family is not None]

    def names(self) -> set[tuple[str, int]]:
        """Return which file has which name. A rotation changes that."""
        entries = self.rotated if self.live is None else [*self.rotated, self.live]
        return {(entry.path, entry.inode) for entry in entries}

    def candidates(self, inode: int | None, *, live: bool = True) -> list[Entry]:
        """Return where a file may have gone, the likeliest place first."""
        strangers = sorted((one for one in self.others if one.family is None), key=lambda one: -one.changed)
        # A file that is being packed is there twice, and only the plain one is whole.
        rotated = sorted(self.rotated, key=lambda one: (bool(one.packing), -one.written))
        entries = [*rotated, *strangers[:_MAX_STRANGERS]]
        if live and self.live is not None:
            entries.insert(0, self.live)
        return sorted(entries, key=lambda entry: entry.inode != inode)

    def after(self, entry: Entry) -> list[Entry]:
        """Return the files that were rotated after `entry` was, in order."""
        family = _in_order([one for one in self.rotated if one.family == entry.family])
        return family[[one.numbers for one in family].index(entry.numbers) + 1 :]

    def since(self, written: int) -> list[Entry]:
        """Do as `after` does for a file that is gone. Here data-2.csv may well be another source."""
        families = collections.defaultdict(list)
        for one in self.rotated:
            if one.dated or os.path.basename(one.path).startswith(tuple(self._own)):
                families[one.family].append(one)
        return [one for family in families.values() for one in _in_order(family) if one.written >= written]


def find(entries: list[Entry], fits: Callable[[Content], bool]) -> Iterator[Entry]:
    """Yield the entries whose contents fit. A file that cannot be read does not."""
    for entry in entries:
        found = False
        with contextlib.suppress(OSError, StreambinError), contextlib.closing(Content(entry.path)) as content:
            found = fits(content)
        if found:
            yield entry


def _entry(file: os.DirEntry[str], patterns: list[re.Pattern[str]]) -> Entry:
    status = file.stat()
    facts = file.path, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    for pattern in patterns:
        if match := pattern.fullmatch(file.name):
            family = pattern.pattern + re.sub(r"\d+", "#", match[1])
            return Entry(*facts, family, tuple(map(int, re.findall(r"\d+", match[1]))), match[2] or "")
    return Entry(*facts, None, (), "")


def _in_order(family: list[Entry]) -> list[Entry]:
    """Dates rise. Counters fall, as logrotate's do, unless the times of the files show otherwise."""
    plain_last = sorted(family, key=lambda one: not one.packing)
    rising = sorted({one.numbers: one for one in plain_last}.values(), key=lambda one: one.numbers)
    # Packing may give a file a new time, so only files that were treated alike are compared.
    alike = max([one for one in rising if not one.packing], [one for one in rising if one.packing], key=len)
    if rising[0].dated or alike[0].written < alike[-1].written:
        return rising
    return rising[::-1]
