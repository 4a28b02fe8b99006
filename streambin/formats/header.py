"""Which row of a table is its header, judged by the shape of the rows below it."""

import collections
import itertools
import re
from typing import NamedTuple

from streambin.errors import StreambinError, log, option
from streambin.formats.dialect import Dialect, Row
from streambin.formats.layout import Reading
from streambin.formats.lines import fault
from streambin.schema.names import shown
from streambin.schema.numerals import MISSING, is_number

SAMPLE_ROWS = 100
_MAX_UNIT_LENGTH = 40
_MAX_COUNTER_DIGITS = 8
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|.*[°%‰²³µμΩ$€£].*|[^\W\d]+\^?\d?/\w+\^?\d?"
    r"|[nuμmcdhkMG]?(?:m[23]?|g|s|l|L|A|V|Wh?|J|N|Pa|Hz|B|bar|mol|cal|ohm)|[CFKh]"
    r"|(?i:deg(?:rees?)? ?[CF]?|celsius|kelvin|percent|pp[mb]|rpm|bpm|psi|dB|mmHg|mph|ft|lbs?|lux"
    r"|rad|usd|eur|gbp|(?:sec|second|min|minute|hour|day|year|met(?:er|re)|volt|watt|gram)s?"
    r"|[ymdhs]{2,4}(?:[-/:. ][ymdhs]{2,4})+)"
)


class Header(NamedTuple):
    names: list[str]
    start: int
    """How many lines are above the rows."""
    skipped: int
    """How many of those are neither the header nor blank."""


class Shape:
    """What a table's rows are like. The later half of `rows` decides, since notes come first."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        later = [row.cells for row in rows[len(rows) // 2 :]]
        self.width = _usual_length(later)
        body = [cells for cells in later if len(cells) == self.width]
        self.reach = sorted(map(span, body))[(len(body) - 1) // 2]
        """How many cells most rows fill, up to their last."""
        body = list(itertools.dropwhile(lambda cells: not _numbers(cells), body))
        self.numeric = [
            index
            for index, column in enumerate(zip(*body, strict=True))
            if sum(map(is_number, column)) >= max(1, sum(map(_is_word, column)))
        ]
        """The columns that have numbers, and no more words than numbers."""

    def is_wide(self, cells: list[str]) -> bool:
        """Tell whether a row goes over half way across the table, as a title seldom does."""
        return 2 * span(cells) > self.reach

    def is_filled(self, cells: list[str]) -> bool:
        return len(cells) >= self.width and span(cells) >= self.reach

    def is_data(self, cells: list[str]) -> bool:
        """Tell whether a row is filled, and has numbers in most of the places where the others do."""
        if not self.is_filled(cells):
            return False
        if not self.numeric:
            return any(map(is_number, cells))
        return 2 * sum(is_number(cells[index]) for index in self.numeric) > len(self.numeric)

    def names_all(self, cells: list[str]) -> bool:
        """Tell whether a row is as long as the others, with a word over each column of numbers."""
        if len(cells) < self.reach or span(cells) > self.width or any(map(is_number, cells)):
            return False
        if not self.numeric:
            return self.is_wide(cells)
        # A first column may have no name, as an index has none.
        named = [index for index in self.numeric if index > 0 or cells[0]]
        has_words = all(index < len(cells) and _is_word(cells[index]) for index in named)
        return self.is_wide(cells) and span(cells) >= self.reach and has_words

    def is_set_apart(self, index: int) -> bool:
        """Tell whether more empty lines follow a row than follow the others, as they do a title."""
        gaps = [below.start - row.end for row, below in itertools.pairwise(self.rows[index:])]
        return not gaps or gaps[0] > min(gaps[1:], default=0)

    def count_years(self, index: int) -> int:
        """Return how many years a row has, if it has no other number and no years stand under them."""
        if index + 1 >= len(self.rows):
            return 0
        numbers = {j: cell for j, cell in enumerate(self.rows[index].cells) if is_number(cell)}
        if not all(map(_YEAR.fullmatch, numbers.values())):
            return 0
        below = [cell for row in self.rows[index + 1 :] for j, cell in enumerate(row.cells) if j in numbers]
        years_below = [cell for cell in below if _YEAR.fullmatch(cell)]
        return len(numbers) if 10 * len(years_below) < len(below) else 0


def read(head: list[str], dialect: Dialect, reading: Reading) -> Header:
    """Return the header in a file's first lines. What `reading` does not say is judged from them."""
    above = lines_above(reading)
    rows = _sample(dialect, head, above)
    if not rows:
        raise StreambinError(f"there is no header on or after row {above + 1}")
    if reading.header_row == 0:
        names = _names([""] * len(rows[0].cells), rows)
        header = Header(names, above, _count_filled(head[:above], dialect))
        number = rows[0].start + 1
    else:
        header, number = _read_named(head, dialect, reading, rows)
    if reading.columns is not None:
        header = header._replace(names=list(reading.columns))
    for name, count in collections.Counter(header.names).items():
        if count > 1:
            raise StreambinError(
                f"row {number}: the header has a duplicate column {shown(name)}: "
                f"rename one, or name every column with {option('columns')}"
            )
    return header


def lines_above(reading: Reading) -> int:
    """Return how many lines the user says are above the header, or above the data if there is none."""
    first = reading.data_row if reading.header_row == 0 else reading.header_row
    return (first or 1) - 1


def is_spaced_table(head: list[str], delimiter: str) -> bool:
    """Tell whether lines that `delimiter` leaves whole are a table of numbers with spaces between them."""
    whole = _sample(Dialect(delimiter), head)
    later = [row.cells for row in whole[len(whole) // 2 :]]
    if not later or _usual_length(later) > 1:
        return False
    if all(is_number(cells[0]) for cells in later):
        return False  # 1 234 is one number.
    if not (rows := _sample(Dialect(" "), head)):
        return False
    shape = Shape(_with_row_names(rows, head))
    if shape.reach < 2 or not shape.numeric:
        return False
    has_header = any(shape.names_all(row.cells) for row in shape.rows[: len(rows) // 2 + 1])
    return has_header or len(shape.numeric) == shape.reach


def span(cells: list[str]) -> int:
    """Return how many cells there are up to the last that is not empty."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def _read_named(head: list[str], dialect: Dialect, reading: Reading, rows: list[Row]) -> tuple[Header, int]:
    """Return the header of a table that has one, and the number of its row."""
    shape = Shape(_with_row_names(rows, head))
    index = 0
    if reading.header_row is None:
        index = _find(shape, named=reading.columns is not None)
    row = shape.rows[index]
    number = row.start + 1
    if problem := fault("".join(head[row.start : row.end])) or row.error:
        raise StreambinError(f"row {number}: {problem}")
    if index > 0:
        log.warning("taking row %d as the header; if it is not, pass %s", number, option("header_row"))

    if reading.data_row is not None:
        start = reading.data_row - 1
        if start < row.end:
            raise StreambinError(f"{option('data_row')} must be below the header, which is row {number}")
    elif _has_units(shape, index):
        start = shape.rows[index + 1].end
    else:
        start = row.end

    names = _names(row.cells, shape.rows[index:])
    if not row.cells[0]:
        names[0] = ""  # The index, as pandas and R write it.
    skipped = _count_filled(head[: row.start] + head[row.end : start], dialect)
    return Header(names, start, skipped), number


def _names(cells: list[str], rows: list[Row]) -> list[str]:
    # Spreadsheets leave separators after the last column.
    width = max(span(row.cells) for row in rows if len(row.cells) <= len(cells))
    return [name or f"column_{number}" for number, name in enumerate(cells[:width], 1)]


def _count_filled(lines: list[str], dialect: Dialect) -> int:
    return len([line for line in lines if line.replace(dialect.delimiter, "").strip()])


def _sample(dialect: Dialect, head: list[str], start: int = 0) -> list[Row]:
    """Return the first rows from `start` on that are not empty, with no padding in their cells."""
    rows = dialect.rows(head, final=True, starts=range(start, len(head)))
    stripped = (row._replace(cells=[cell.strip() for cell in row.cells]) for row in rows)
    return list(itertools.islice((row for row in stripped if any(row.cells)), SAMPLE_ROWS))


def _find(shape: Shape, *, named: bool) -> int:
    """Return the index of the header: of the rows above the data, the first that names the columns best."""
    rows = shape.rows
    table = [row.cells for row in rows]
    data = next((i for i, cells in enumerate(table) if shape.is_data(cells)), len(table))
    numbers = next((i for i, cells in enumerate(table) if shape.is_filled(cells) and _numbers(cells)), data)

    def rank(i: int) -> tuple[bool, ...]:
        full = shape.names_all(table[i])
        attached = full and bool(shape.numeric) and not shape.is_set_apart(i)
        return shape.is_wide(table[i]), full, attached, span(table[i]) > 1

    above = [i for i in range(data) if shape.names_all(table[i]) or (i < numbers and not _numbers(table[i]))]
    best = max(above, key=rank, default=None)
    if best is not None and (numbers == len(table) or not _is_note(shape, best, numbers)):
        return best

    # No row of words will do, which leaves the first row of numbers.
    wide = [i for i, cells in enumerate(table) if shape.is_wide(cells) and _numbers(cells)]
    first = next((i for i in wide if shape.is_filled(table[i]) or not shape.is_set_apart(i)), 0)
    if shape.count_years(numbers):
        first = numbers
    number, headless = rows[first].start + 1, option("header_row", 0)
    # pandas names columns 0, 1, 2 and so on.
    if (shape.count_years(first) > 1 or _count_up(_numbers(table[first]))) and not named:
        if first == 0:  # The caller names any later row.
            log.warning("taking row %d as the header; if it is data, pass %s", number, headless)
        return first
    advice = f"pass {headless} if there is no header, or {option('header_row', number)} if this is it"
    if best is not None:
        advice += f", or {option('header_row', rows[best].start + 1)} if the header lacks some names"
    elif below := next((row for row in rows[first:] if shape.names_all(row.cells)), None):
        advice += f", or {option('header_row', below.start + 1)} if it is a note"
    raise StreambinError(f"row {number} holds numbers where a header should be: {advice}")


def _is_note(shape: Shape, index: int, numbers: int) -> bool:
    """Tell whether the best row of words is still no header, given the first full row that has `numbers`."""
    cells, has_years = shape.rows[index].cells, shape.count_years(numbers) > 0
    if shape.names_all(cells):
        return has_years and shape.is_set_apart(index)
    # A header is as wide as its rows. One that leaves a column or two unnamed must at least touch them.
    return has_years or not shape.is_wide(cells) or (span(cells) < shape.reach and shape.is_set_apart(index))


def _with_row_names(rows: list[Row], lines: list[str]) -> list[Row]:
    """Add the empty first name that R's `write.table` leaves out, if the rows start with R's row names."""
    width = Shape(rows).reach
    for i, (row, below) in enumerate(itertools.pairwise(rows)):
        if span(row.cells) == width - 1 and span(below.cells) == width:
            names = [other.cells[0] for other in rows[i + 1 :] if not other.error]
            # The last row is left out, since it may be cut short.
            quoted = all(lines[other.start].lstrip().startswith('"') for other in [*rows[i:-1], below])
            counted = len(names) > 2 and names[0] == "1" and _count_up(names)
            if (quoted or counted) and not _numbers(row.cells) and _numbers(below.cells):
                return [*rows[:i], row._replace(cells=["", *row.cells]), *rows[i + 1 :]]
        if span(row.cells) >= width:
            break
    return rows


def _has_units(shape: Shape, header: int) -> bool:
    """Tell whether the row under the header gives units.

    Any other row of words, there or after an empty row, may be units or the true header. It draws a note that
    names the flag for each.
    """
    rows = shape.rows
    for i, row in enumerate(rows[header + 1 : -1], header + 1):
        under_header, after_gap = i == header + 1, row.start > rows[i - 1].end
        if not (under_header or after_gap) or not (words := _odd_words(shape, i)):
            continue
        number = row.start + 1
        units = [word for word in words if _UNIT.fullmatch(word[:_MAX_UNIT_LENGTH])]
        if under_header and 2 * len(units) > len(words):
            advice = f"if it is data, pass {option('data_row', number)}"
            log.warning("skipping row %d, which gives units; %s", number, advice)
            return True
        advice = f"if it is the header, pass {option('header_row', number)}"
        if under_header:
            advice += f", and if it gives units, {option('data_row', row.end + 1)}"
        log.warning("row %d has words where the others have numbers: %s", number, advice)
        break
    return False


def _odd_words(shape: Shape, index: int) -> list[str]:
    """Return the words of a row that has no number, and a word where the later rows have numbers."""
    row = shape.rows[index]
    if row.error or _numbers(row.cells):
        return []
    words = {column: cell for column, cell in enumerate(row.cells) if _is_word(cell)}
    # A dash stands for no unit, but alone it may as well stand for no value.
    words = {column: word for column, word in words.items() if word != "-"} or words
    # A word that comes again in its column is a value, such as a spelling of missing.
    below = {pair for other in shape.rows[index + 1 :] for pair in enumerate(other.cells)}
    if words.keys().isdisjoint(shape.numeric) or not below.isdisjoint(words.items()):
        return []
    return list(words.values())


def _usual_length(rows: list[list[str]]) -> int:
    """Return how many cells most rows have. A tie goes to the longer."""
    lengths = collections.Counter(map(len, rows))
    return max(lengths, key=lambda length: (lengths[length], length))


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_number(cell)


def _numbers(cells: list[str]) -> list[str]:
    return list(filter(is_number, cells))


def _count_up(cells: list[str]) -> bool:
    """Tell whether the cells are whole numbers that rise by one."""
    whole = len(cells) > 1 and all(cell.isdecimal() and len(cell) <= _MAX_COUNTER_DIGITS for cell in cells)
    return whole and all(int(b) == int(a) + 1 for a, b in itertools.pairwise(cells))
