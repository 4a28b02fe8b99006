"""CSV and TSV: finding the header, and cutting lines into rows."""

import collections
import csv
import itertools
import re
from typing import Any

from streambin.errors import StreambinError, log, option
from streambin.formats.layout import Layout, Reading
from streambin.formats.lines import fault
from streambin.schema import numerals
from streambin.schema.message import MAX_RECORD_BYTES, Message
from streambin.schema.names import shown
from streambin.schema.table import Table

DELIMITERS = ",;\t|"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_HEAD = 100
_TOTALS = frozenset(
    case(word) + end
    for word in ("total", "totals", "subtotal", "grand total", "sum", "average")
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)


class Delimited(Layout):
    def __init__(self, head: list[str], reading: Reading) -> None:
        header_row, columns = reading.header_row, reading.columns
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        skipped = (header_row or 1) - 1
        self.delimiter = reading.delimiter or ("\t" if reading.format == "tsv" else _sniff(head[skipped:]))
        self._saw_totals = False
        self._padded = re.compile(rf"\s(?:{re.escape(self.delimiter)}|\n)").search
        rows = self._rows(head[skipped : skipped + _HEAD], skipped)
        if not rows:
            raise StreambinError(f"there is no header on or after row {skipped + 1}")
        found = _find_header(rows, named=columns is not None) if header_row is None else 0
        first, self.start, cells = rows[found]
        if header_row == 0:
            self.start, cells = 0, [""] * len(cells)
        elif problem := fault("".join(head[first - 1 : self.start])):
            raise StreambinError(f"row {first}: {problem}")
        if found:
            log.warning("taking row %d as the header; if it is not, pass %s", first, option("header_row"))
        # Spreadsheets leave separators after the last column.
        width = max(_span(row) for _, _, row in rows[found:] if len(row) <= len(cells))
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
        self.table = Table(
            "tsv" if self.delimiter == "\t" else "csv", self.header, wary=self.delimiter == ";"
        )

    @staticmethod
    def rows_start(head: list[str], reading: Reading) -> int | None:
        enough = _has_a_row(head, reading.header_row) or sum(map(len, head)) > MAX_RECORD_BYTES
        # Comments alone may yet turn out to be the start of an ARFF file.
        comments = all(line.isspace() or line.startswith("%") for line in head)
        return (reading.header_row or 0) if enough and not comments else None

    def parse(self, lines: list[str], before: int, final: bool) -> tuple[list[Message], int]:
        messages: list[Message] = []
        header, width, padded = self.header, len(self.header), self._padded
        text = "".join(lines)
        suspect = fault(text) is not None
        if not suspect and (plain := self._parse_plain(text, lines, before)):
            return plain, len(lines)
        used = 0
        while used < len(lines):
            # A row that swallows the added empty line has a quote still open.
            base, error = used, None
            reader = self._reader([*lines[used:], "\n"])
            try:
                for row in reader:
                    end = base + reader.line_num
                    if end > len(lines):
                        break
                    raw = lines[used] if end == used + 1 else "".join(lines[used:end])
                    if " " in raw and padded(raw):
                        row = [cell.strip() for cell in row]
                    if (suspect or end > used + 1) and (error := fault(raw)):
                        break
                    if any(row) and not raw.isspace():
                        if len(row) != width and (error := self._ragged(row)):
                            break
                        if row[0] in _TOTALS and (error := self._totals(row, before + end)):
                            break
                        record = dict(zip(header, row))  # noqa: B905 (checked above; a keyword is slow)
                        messages.append(Message(record, before + used + 1, True, raw))
                    used = end
            except csv.Error:
                error = f"a field is longer than the limit of {MAX_RECORD_BYTES:,} characters"
            if used < len(lines):
                if error is None and not final and sum(map(len, lines[used:])) <= MAX_RECORD_BYTES:
                    break
                # Only the first line is given up, so that a stray quote costs no other row.
                error = error or "a quote is opened and never closed"
                messages.append(Message({}, before + used + 1, True, lines[used], error))
                used += 1
        return messages, used

    def _parse_plain(self, text: str, lines: list[str], before: int) -> list[Message] | None:
        """Do what `parse` does, faster, if no row needs more than splitting."""
        if '"' in text or " " in text:
            return None
        header, delimiter = self.header, self.delimiter
        rows = [line[:-1].split(delimiter) for line in lines]
        if any(len(row) != len(header) or not row[0].strip() or row[0] in _TOTALS for row in rows):
            return None
        records = map(dict, map(zip, itertools.repeat(header), rows))
        return list(map(Message, records, itertools.count(before + 1), itertools.repeat(True), lines))

    def _ragged(self, row: list[str]) -> str | None:
        width = len(self.header)
        if len(row) > width and not any(row[width:]):
            return None
        return (
            f"it has {len(row)} field{'s' * (len(row) != 1)} where the header has {width}: "
            f"fix the row, or pass {option('delimiter')} or {option('header_row')} if the file is misread"
        )

    def _totals(self, row: list[str], number: int) -> str | None:
        if not all(row[1 : len(self.header)]):
            return "it is a row of totals, not data: remove it"
        if not self._saw_totals:
            self._saw_totals = True
            log.warning("row %d starts with %r, and is read as data like any other", number, row[0])
        return None

    def _reader(self, lines: list[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _rows(self, lines: list[str], before: int) -> list[tuple[int, int, list[str]]]:
        """Return the first line, the last line and the cells of each row that is not empty."""
        rows, end = [], before
        reader = self._reader([line[:MAX_RECORD_BYTES] for line in lines])
        try:
            for row in reader:
                first, end = end + 1, before + reader.line_num
                if any(cells := [cell.strip() for cell in row]):
                    rows.append((first, end, cells))
        except csv.Error:
            pass  # `parse` reports it, at its row.
        return rows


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


def _sniff(head: list[str]) -> str:
    sample = "".join(itertools.islice((line[:2000].rstrip("\n") + "\n" for line in head if line.strip()), 30))
    if not any(delimiter in sample for delimiter in DELIMITERS[1:]):
        return ","
    import clevercsv  # Slow to import, and most files leave it nothing to choose.

    # It raises on what is not text, which must spoil one row only.
    dialect = clevercsv.Detector().detect(re.sub("[\0\ud800-\udfff]", "?", sample), delimiters=DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def _find_header(rows: list[tuple[int, int, list[str]]], *, named: bool) -> int:
    """Return the index of the header: the first full row above the data, passing over titles and notes."""
    table = [cells for _, _, cells in rows]
    lengths = collections.Counter(map(len, table))
    width = max(lengths, key=lambda length: (lengths[length], length))
    spans = max(_span(cells) for cells in table if len(cells) == width)

    def is_data(cells: list[str]) -> bool:
        return len(cells) >= width and 2 * _span(cells) > spans and any(map(numerals.is_number, cells))

    data = next((i for i, cells in enumerate(table) if is_data(cells)), len(table))
    above = [i for i in range(data) if 2 * _span(table[i]) > spans and not _numbers(table[i])]
    full = [i for i in above if not any(cell.casefold() in numerals.MISSING for cell in table[i][1:spans])]
    full = [i for i in full if _span(table[i]) >= spans]
    # A title can look just like a header, but an empty row sets it apart from the table.
    attached = [i for i in full if data < len(table) and rows[i + 1][0] == rows[i][1] + 1]
    if len(attached) > 1 and not attached[0]:
        log.warning(
            "taking row %d as the header; if it is a title, pass %s", rows[0][0], option("header_row")
        )
    if above or data == len(table):
        return (attached or full or above or [0])[0]
    short = data + 2 < len(table) and _span(table[data]) < spans <= _span(table[data + 1])
    if short and is_data(table[data + 2]) and not _numbers(table[data + 1]):
        return data + 1  # Under a title that holds a number, such as a year.
    numbers = _numbers(table[data])
    counting = len(numbers) > 1 and all(number.isdecimal() and len(number) < 9 for number in numbers)
    counting = counting and all(int(b) == int(a) + 1 for a, b in itertools.pairwise(numbers))
    if data and not _numbers(table[0]) and (_span(table[0]) > 1 or not counting):
        return 0  # A header that is too short, which `parse` reports.
    row, headless = rows[data][0], option("header_row", 0)
    if counting and not named:
        log.warning("taking row %d as the header; if it is data, pass %s", row, headless)
        return data
    advice = f"pass {headless} if there is no header, or {option('header_row', row)} if this is it"
    raise StreambinError(f"row {row} holds numbers where a header should be: {advice}")


def _numbers(cells: list[str]) -> list[str]:
    return [cell for cell in cells if numerals.is_number(cell)]


def _span(cells: list[str]) -> int:
    """Return how many cells there are up to the last that is not empty."""
    return max((i for i, cell in enumerate(cells, 1) if cell), default=0)
