"""Which row of a table is its header, judged by the shape of the rows below it."""

import collections
import itertools
import re

from streambin.errors import StreambinError, log, option
from streambin.formats.dialect import Row
from streambin.schema.numerals import MISSING, is_number

_UNIT = re.compile(
    r"\(.+\)|\[.+\]|.*[°%‰²³µμΩ$€£].*|[^\W\d]+\^?\d?/\w+\^?\d?"
    r"|[nuμmcdhkMG]?(?:m[23]?|g|s|l|L|A|V|Wh?|J|N|Pa|Hz|B|bar|mol|cal|ohm)|[CFKh]"
    r"|(?i:deg(?:rees?)? ?[CF]?|celsius|kelvin|percent|pp[mb]|rpm|bpm|psi|dB|mmHg|mph|ft|lbs?|lux"
    r"|rad|usd|eur|gbp|(?:sec|second|min|minute|hour|day|year|met(?:er|re)|volt|watt|gram)s?"
    r"|[ymdhs]{2,4}(?:[-/:. ][ymdhs]{2,4})+)"
)


class Shape:
    """What a table's rows are like. The later half of `rows` decides, since notes come first."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        later = [row.cells for row in rows[len(rows) // 2 :]]
        lengths = collections.Counter(map(len, later))
        self.width = max(lengths, key=lambda length: (lengths[length], length))
        body = [cells for cells in later if len(cells) == self.width]
        self.reach = sorted(map(span, body))[(len(body) - 1) // 2]
        """How many cells most rows fill, up to their last."""
        body = list(itertools.dropwhile(lambda cells: not _numbers(cells), body))
        self.numeric = [
            index
            for index, column in enumerate(zip(*body, strict=True))
            if sum(map(is_number, column)) >= max(1, sum(map(_is_word, column)))
        ]

    def is_wide(self, cells: list[str]) -> bool:
        return 2 * span(cells) > self.reach

    def is_filled(self, cells: list[str]) -> bool:
        return len(cells) >= self.width and span(cells) >= self.reach

    def is_data(self, cells: list[str]) -> bool:
        numbers = sum(is_number(cells[index]) for index in self.numeric if index < len(cells))
        typical = 2 * numbers > len(self.numeric) if self.numeric else any(map(is_number, cells))
        return typical and self.is_filled(cells)

    def names_all(self, cells: list[str]) -> bool:
        """Tell whether a row is as long as the others, with a word over each column of numbers."""
        if len(cells) < self.reach or span(cells) > self.width or any(map(is_number, cells)):
            return False
        words = (index < len(cells) and _is_word(cells[index]) for index in self.numeric if index or cells[0])
        return self.is_wide(cells) and (not self.numeric or (span(cells) >= self.reach and all(words)))


def find(shape: Shape, *, named: bool) -> int:
    """Return the index of the header: of the rows above the data, the first that names the columns best."""
    rows = shape.rows
    table = [row.cells for row in rows]
    data = next((i for i, cells in enumerate(table) if shape.is_data(cells)), len(table))
    numbers = next((i for i, cells in enumerate(table) if shape.is_filled(cells) and _numbers(cells)), data)

    def rank(i: int) -> tuple[bool, ...]:
        full = shape.names_all(table[i])
        # A title can look just like a header, but an empty row sets it apart from the table.
        attached = full and bool(shape.numeric) and rows[i].end in [row.start for row in rows[i + 1 : i + 2]]
        return shape.is_wide(table[i]), full, attached, span(table[i]) > 1

    above = [i for i in range(data) if shape.names_all(table[i]) or (i < numbers and not _numbers(table[i]))]
    best = max(above, key=rank, default=None)
    if best is not None and any(rank(best)):
        return best
    numbers = next((i for i, cells in enumerate(table) if shape.is_wide(cells) and _numbers(cells)), 0)
    row, headless = rows[numbers].start + 1, option("header_row", 0)
    if _counts(_numbers(table[numbers])) and not named:  # Such as years, or the names that pandas gives.
        log.warning("taking row %d as the header; if it is data, pass %s", row, headless)
        return numbers
    if best is not None:
        return best  # It is too short, which the first row will show.
    advice = f"pass {headless} if there is no header, or {option('header_row', row)} if this is it"
    below = next((other.start + 1 for other in rows[numbers:] if shape.names_all(other.cells)), None)
    advice += f", or {option('header_row', below)} if it is a note" if below else ""
    raise StreambinError(f"row {row} holds numbers where a header should be: {advice}")


def with_row_names(rows: list[Row], lines: list[str]) -> list[Row]:
    """Add the empty first name that R's `write.table` leaves out, if the rows start with R's row names."""
    width = Shape(rows).reach
    for i, row in enumerate(rows[:-1]):
        if span(row.cells) == width - 1 and span(rows[i + 1].cells) == width:
            names = [other.cells[0] for other in rows[i + 1 :] if not other.error]
            quoted = all(
                lines[other.start].lstrip().startswith('"') for other in rows[i:-1] + rows[i + 1 : i + 2]
            )
            counted = len(names) > 2 and names[0] == "1" and _counts(names)
            if (quoted or counted) and not _numbers(row.cells) and _numbers(rows[i + 1].cells):
                return [*rows[:i], row._replace(cells=["", *row.cells]), *rows[i + 1 :]]
        if span(row.cells) >= width:
            break
    return rows


def has_units(shape: Shape, header: int) -> bool:
    """Tell whether the row under the header gives units. Of a row that only may, say what settles it."""
    rows = shape.rows
    for i, row in enumerate(rows[header + 1 : -1], header + 1):
        under, apart = i == header + 1, row.start > rows[i - 1].end
        if not (under or apart) or row.error or _numbers(row.cells):
            continue
        # A word that comes again in its column is a value, such as a spelling of missing.
        below = {pair for other in rows[i + 1 :] for pair in enumerate(other.cells)}
        words = {j: cell for j, cell in enumerate(row.cells) if _is_word(cell)}
        # A dash stands for no unit, but alone it may as well stand for no value.
        words = {j: word for j, word in words.items() if word != "-"} or words
        if words.keys().isdisjoint(shape.numeric) or not below.isdisjoint(words.items()):
            continue
        if under and 2 * sum(bool(_UNIT.fullmatch(word[:40])) for word in words.values()) > len(words):
            advice = f"if it is data, pass {option('data_row', row.start + 1)}"
            log.warning("skipping row %d, which gives units; %s", row.start + 1, advice)
            return True
        units = f", and if it gives units, {option('data_row', row.end + 1)}" if under else ""
        advice = f"if it is the header, pass {option('header_row', row.start + 1)}{units}"
        log.warning("row %d has words where the others have numbers: %s", row.start + 1, advice)
        break
    return False


def span(cells: list[str]) -> int:
    """Return how many cells there are up to the last that is not empty."""
    return max((i for i, cell in enumerate(cells, 1) if cell), default=0)


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not is_number(cell)


def _numbers(cells: list[str]) -> list[str]:
    return list(filter(is_number, cells))


def _counts(cells: list[str]) -> bool:
    whole = len(cells) > 1 and all(cell.isdecimal() and len(cell) < 9 for cell in cells)
    return whole and all(int(b) == int(a) + 1 for a, b in itertools.pairwise(cells))
