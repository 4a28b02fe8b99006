"""Cutting delimited lines into cells, so that a stray quote costs its own line and no other."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from streambin.formats.lines import as_written, fault
from streambin.schema.message import MAX_RECORD_BYTES

UNCLOSED = "a quote is opened and never closed"
# The text between two quotes. Every repeat here is possessive, so that no line can make a search slow.
_INSIDE = r'(?:[^"]++|"")*+'


class Row(NamedTuple):
    start: int
    end: int
    """It takes `lines[start:end]`."""
    cells: list[str]
    error: str | None = None


class Dialect:
    """Reads as `csv` does, but for two things that it cannot do.

    Padding is dropped outside quotes and kept inside them. And a row goes on past its line only if all its
    quotes are well formed, since `csv` lets the next quote of any kind close a stray one.
    """

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        mark = re.escape(delimiter)
        self._padded = re.compile(rf"\s[{mark}\n]").search
        self._cells = re.compile(rf' *+(?:"({_INSIDE})")?([^{mark}\n]*+)[{mark}\n]').findall
        gap = rf"[^\S\n{mark}]*+"
        cell = rf' *+(?:"{_INSIDE}"{gap}|(?!")[^{mark}\n]*+)'
        # A line inside a quoted cell may close it and end the row, or close it and open another.
        self._closes = re.compile(rf'{_INSIDE}"{gap}(?:{mark}{cell})*+\n').fullmatch
        self._reopens = re.compile(rf'{_INSIDE}"{gap}{mark}(?:{cell}{mark})*+ *+"{_INSIDE}').fullmatch
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))

    def rows(
        self, lines: list[str], final: bool, width: int = 0, starts: range | None = None
    ) -> Iterator[Row]:
        """Yield a row for every line, blank or not. Unless `final`, stop at a quote that may yet close.

        A row of several lines must have `width` cells, if that is known. `starts` limits the lines on which
        a row may start.
        """
        feed: list[str] = []
        reader = csv.reader(iter(feed.pop, None), delimiter=self.delimiter, skipinitialspace=True)
        if starts is None:
            starts = range(len(lines))
        start = starts.start
        while start < starts.stop:
            # The reader takes the added quote only if the line leaves one open.
            line = lines[start]
            feed[:] = '"', line
            cells = next(reader)
            if feed:
                if " " in line and self._padded(line):
                    cells = self._split(line)
                row = Row(start, start + 1, cells)
            else:
                end = self._end(lines, start, width)
                if end > len(lines) and not final:
                    return
                row = self._spanning(lines, start, end, width)
            yield row
            start = row.end

    def _split(self, text: str) -> list[str]:
        return [
            quoted.replace('""', '"') + bare.rstrip() if quoted else bare.strip()
            for quoted, bare in self._cells(text)
        ]

    def _end(self, lines: list[str], start: int, width: int) -> int:
        """Return where the row that opens a quote ends: 0 if it cannot, past the lines if it has not yet."""
        size = len(lines[start])
        for index in range(start + 1, len(lines)):
            line = lines[index]
            size += len(line)
            if size > MAX_RECORD_BYTES + 1:
                return 0
            if '"' in line and '"' in line.replace('""', ""):
                if self._closes(line):
                    return index + 1
                # Each such line adds a cell, which bounds how often any line is searched.
                width -= 1
                if width == 0 or not self._reopens(line):
                    return 0
        return len(lines) + 1

    def _spanning(self, lines: list[str], start: int, end: int, width: int) -> Row:
        """Return the row of `lines[start:end]`, or if they make none, the first line as a bad row."""
        error: str | None = UNCLOSED
        if start < end <= len(lines):
            text = "".join(map(as_written, lines[start : end - 1])) + lines[end - 1]
            cells = self._split(text)
            if width and (len(cells) < width or any(cells[width:])):
                error = f"{UNCLOSED}, or the row has a wrong number of fields"
            elif not (error := fault(text)):
                return Row(start, end, cells)
        return Row(start, start + 1, lines[start][:-1].split(self.delimiter), error)
