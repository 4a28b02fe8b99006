"""CSV and TSV: the delimiter, the names of the columns, and which lines are good rows."""

import collections
import itertools
import re
from collections.abc import Sequence
from typing import Any

from streambin.errors import StreambinError, log, option
from streambin.formats import header
from streambin.formats.cell_batch import plain_runs
from streambin.formats.dialect import Dialect, Row
from streambin.formats.layout import Layout, Reading
from streambin.formats.lines import fault
from streambin.schema import numerals
from streambin.schema.message import MAX_RECORD_BYTES, Message
from streambin.schema.names import shown
from streambin.schema.preview import Preview

DELIMITERS = ",;\t|"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_HEAD = 100
_TOTALS = frozenset(
    case(word) + end
    for word in ("total", "totals", "subtotal", "grand total", "sum", "average")
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
_TOTALS_AS_BYTES = frozenset(word.encode() for word in _TOTALS)


class Delimited(Layout):
    def __init__(self, head: list[str], reading: Reading) -> None:
        header_row, columns = reading.header_row, reading.columns
        above = (header_row or 1) - 1 if header_row != 0 else (reading.data_row or 1) - 1
        self.delimiter = reading.delimiter or ("\t" if reading.format == "tsv" else _sniff(head[above:]))
        self._dialect = Dialect(self.delimiter)
        self._saw_totals = self._saw_rows_in_a_cell = False
        rows = _sample(self._dialect, head, above)
        if not rows:
            raise StreambinError(f"there is no header on or after row {above + 1}")
        shape = header.Shape(rows if header_row == 0 else header.with_row_names(rows, head))
        found = header.find(shape, named=columns is not None) if header_row is None else 0
        top, end, cells, error = shape.rows[found]
        first = top + 1
        if header_row == 0:
            top, end, cells = 0, 0, [""] * len(cells)
        elif problem := fault("".join(head[top:end])) or error:
            raise StreambinError(f"row {first}: {problem}")
        if found:
            log.warning("taking row %d as the header; if it is not, pass %s", first, option("header_row"))
        if reading.data_row is not None:
            self.start = reading.data_row - 1
            if self.start < end:
                raise StreambinError(f"{option('data_row')} must be below the header, which is row {first}")
        else:
            self.start = rows[found + 1].end if header_row != 0 and header.has_units(shape, found) else end
        skipped = sum(
            bool(line.replace(self.delimiter, "").strip()) for line in head[:top] + head[end : self.start]
        )
        # Spreadsheets leave separators after the last column.
        width = max(header.span(row.cells) for row in shape.rows[found:] if len(row.cells) <= len(cells))
        self.header = [name or f"column_{i}" for i, name in enumerate(cells[:width], 1)]
        if header_row != 0 and not cells[0]:
            self.header[0] = ""  # The index, as pandas and R write it.
        if columns is not None:
            self.header = list(columns)
        for name, count in collections.Counter(self.header).items():
            if count > 1:
                raise StreambinError(
                    f"row {first}: the header has a duplicate column {shown(name)}: "
                    f"rename one, or name every column with {option('columns')}"
                )
        format = "tsv" if self.delimiter == "\t" else "csv"
        self.preview = Preview(format, self.header, wary=self.delimiter == ";", skipped=skipped)

    @staticmethod
    def rows_start(head: list[str], reading: Reading) -> int | None:
        start = reading.data_row - 1 if reading.data_row else reading.header_row
        enough = _has_a_row(head, start) or sum(map(len, head)) > MAX_RECORD_BYTES
        # Comments alone may yet turn out to be the start of an ARFF file.
        comments = all(line.isspace() or line.startswith("%") for line in head)
        return (start or 0) if enough and not comments else None

    def parse(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        batches, used = self.batches(lines, before, final)
        return list(itertools.chain.from_iterable(batches)), used

    def batches(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        """Give each long run of plain rows as columns, and the rows between the runs as messages."""
        batches: list[Sequence[Message]] = []
        used = 0
        for run in plain_runs(lines, before, self.header, self.delimiter, _TOTALS_AS_BYTES):
            start = run.first - before - 1
            stop = start + len(run)
            messages, used = self._messages(lines, range(used, start), before, final)
            batches.append(messages)
            if used < start:  # A quote is still open.
                break
            if used < stop:
                # The run's first lines may have turned out to be inside a quoted cell.
                batches.append(run.part(used - start, len(run)))
                used = stop
        else:
            messages, used = self._messages(lines, range(used, len(lines)), before, final)
            batches.append(messages)
        return [batch for batch in batches if batch], used

    def _messages(
        self, lines: list[str], starts: range, before: int, final: bool
    ) -> tuple[list[Message], int]:
        """Return the rows that start on these lines, and the index of the line after the last."""
        messages: list[Message] = []
        names, width, end = self.header, len(self.header), starts.start
        for start, end, row, error in self._dialect.rows(lines, final, width, starts):
            raw, number = lines[start], before + start + 1
            if end > start + 1:
                raw = "".join(lines[start:end])
                self._doubt(lines[start:end], number)
            error = fault(raw) or error
            if not error:
                if not (row and (row[0].strip() or "".join(row).strip())):
                    continue
                if len(row) != width:
                    error = self._ragged(row)
                if not error and row[0] in _TOTALS:
                    error = self._totals(row, number)
            record = {} if error else dict(zip(names, row))  # noqa: B905 (checked above; a keyword is slow)
            messages.append(Message(record, number, True, raw, error))
        return messages, end

    def _ragged(self, row: list[str]) -> str | None:
        width = len(self.header)
        if len(row) > width and not any(row[width:]):
            return None
        unnamed = f", or {option('columns')} if the header lacks a name" if len(row) == width + 1 else ""
        return (
            f"it has {len(row)} field{'s' * (len(row) != 1)} where the header has {width}: "
            f"fix the row, or pass {option('delimiter')} or {option('header_row')} if the file is misread"
            f"{unnamed}"
        )

    def _totals(self, row: list[str], number: int) -> str | None:
        if not all(row[1 : len(self.header)]):
            return "it is a row of totals, not data: remove it"
        if not self._saw_totals:
            self._saw_totals = True
            log.warning("row %d starts with %r, and is read as data like any other", number, row[0])
        return None

    def _doubt(self, lines: list[str], number: int) -> None:
        """Two stray quotes make a well-formed cell of the rows between them, which only the user can tell."""
        marks = len(self.header) - 1
        if (
            marks
            and not self._saw_rows_in_a_cell
            and all(line.count(self.delimiter) == marks for line in lines)
        ):
            self._saw_rows_in_a_cell = True
            advice = "if each is a row, remove the stray quotes"
            log.warning("quotes make one row of lines %d to %d; %s", number, number + len(lines) - 1, advice)


def character(typed: Any) -> str | None:
    """Return the delimiter that the user means, if it can be one."""
    found = _NAMED.get(typed.lower(), typed) if isinstance(typed, str) else ""
    return found if len(found) == 1 and found not in '"\r\n' else None


def _has_a_row(head: list[str], header_row: int | None) -> bool:
    """Tell whether the first lines of a pipe reach past the header."""
    lines = [line for line in head[header_row or 0 : (header_row or 0) + _HEAD] if line.strip()]
    if header_row is not None:
        return bool(lines)
    split = sum(any(delimiter in line for delimiter in DELIMITERS) for line in lines)
    return split > 1 or (len(lines) > 1 and any(map(numerals.is_number, lines[-1].split()))) or len(lines) > 9


def _sample(dialect: Dialect, head: list[str], start: int = 0) -> list[Row]:
    """Return the first rows from `start` on that are not empty, with no padding in their cells."""
    rows = (
        Row(row.start + start, row.end + start, [cell.strip() for cell in row.cells], row.error)
        for row in dialect.rows(head[start:], final=True)
    )
    return list(itertools.islice((row for row in rows if any(row.cells)), _HEAD))


def _sniff(head: list[str]) -> str:
    """Return the delimiter. Spaces are one only where no other splits the rows, and they give a table."""
    delimiter = _punctuation(head)
    whole = _sample(Dialect(delimiter), head)
    if not whole or header.Shape(whole).width > 1:
        return delimiter
    if all(numerals.is_number(row.cells[0]) for row in whole[len(whole) // 2 :]):
        return delimiter  # 1 234 is one number.
    if not (rows := _sample(Dialect(" "), head)):
        return delimiter
    shape = header.Shape(header.with_row_names(rows, head))
    named = any(shape.names_all(row.cells) for row in shape.rows[: len(rows) // 2 + 1])
    return (
        " "
        if shape.reach > 1 and shape.numeric and (named or len(shape.numeric) == shape.reach)
        else delimiter
    )


def _punctuation(head: list[str]) -> str:
    sample = "".join(itertools.islice((line[:2000].rstrip("\n") + "\n" for line in head if line.strip()), 30))
    if not any(delimiter in sample for delimiter in DELIMITERS[1:]):
        return ","
    import clevercsv  # Slow to import, and most files leave it nothing to choose.

    # It raises on what is not text, which must spoil one row only.
    dialect = clevercsv.Detector().detect(re.sub("[\0\ud800-\udfff]", "?", sample), delimiters=DELIMITERS)
    return (dialect and dialect.delimiter) or ","
