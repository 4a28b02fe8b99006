"""The compiled loops over delimited text, which make no Python object for a cell.

A cell is known by its span: where it starts and stops in UTF-8 bytes, without its padding or the quotes
around it. A quote inside a span is always doubled, as CSV writes it. Spans are int32 arrays whose last axis
is `START` and `STOP`. Compiled, `text` is a bare pointer to `data`, which ends in a line feed that stops
every scan.
"""

import math
from typing import Any

import numpy as np

START, STOP = 0, 1

_LINE_FEED, _RETURN, _SPACE, _QUOTE = 10, 13, 32, 34
_PLUS, _MINUS, _ZERO, _NINE, _UPPER_A, _UPPER_E, _LOWER_E = 43, 45, 48, 57, 65, 69, 101
_LAST_ASCII = 127
_HASH_START, _LOW_32_BITS = 2166136261, (1 << 32) - 1
_MAX_DIGITS = 19  # As many as 64 bits hold.
_MAX_EXACT = 1 << 53
_MAX_POWER = 22  # 1e22 is the last power of ten that a double holds exactly.
_POWERS: Any = np.array([float(10**power) for power in range(_MAX_POWER + 1)]).data
_NAN = math.nan


def split_lines(text: str) -> list[str]:
    """Return the lines with their line feeds. `str.splitlines` is slower, and knows other line ends."""
    lines = []
    start = 0
    while (stop := text.find("\n", start) + 1) > 0:
        lines.append(text[start:stop])
        start = stop
    if start < len(text):
        lines.append(text[start:])
    return lines


def cut(data: bytes, delimiter: int, longest: int, odd_starts: Any, plain: Any, spans: Any) -> int:
    """Find the plain lines of `data`, and return where the last of `len(plain)` lines ends.

    A plain line has at most `longest` bytes and a cell for each column, not all blank. Its quotes are well
    formed, its only padding is spaces, and its first cell is not in the set `odd_starts`. The k-th such line
    gets `spans[k]`, of shape (columns, 2). `spans` needs room for one line more than are plain.
    """
    text = data
    start = count = 0
    for line in range(len(plain)):
        end = _cut_line(data, start, delimiter, spans, count)
        is_plain = 0 <= end - start <= longest
        if is_plain:
            first, stop = spans[count, 0, START], spans[count, 0, STOP]
            # Most first cells are numbers, for which no look-up is needed.
            is_plain = text[first] < _UPPER_A or data[first:stop] not in odd_starts
        if is_plain:
            count += 1
        else:
            end = start
            while text[end] != _LINE_FEED:
                end += 1
        plain[line] = is_plain
        start = end + 1
    return start


def _cut_line(data: bytes, at: int, delimiter: int, spans: Any, row: int) -> int:
    """Fill `spans[row]` from the line at `at`. Return where its line feed is, or -1 if it is not plain."""
    text = data
    width = spans.shape[1]
    column = 0
    filled = False
    while True:
        while text[at] == _SPACE:
            at += 1
        if text[at] == _QUOTE:
            start = at + 1
            stop = _closing_quote(text, start)
            if stop < 0:
                return -1
            at = stop + 1
            if start < stop and _SPACE < text[start] <= _LAST_ASCII:
                filled = True
        else:
            start = at
            byte = text[at]
            while byte not in (delimiter, _LINE_FEED, _QUOTE, _RETURN):
                at += 1
                byte = text[at]
            stop = at
            while stop > start and text[stop - 1] == _SPACE:
                stop -= 1
            if start < stop:
                visible = _SPACE < text[start] <= _LAST_ASCII and _SPACE < text[stop - 1] <= _LAST_ASCII
                if not visible and _is_padded(data[start:stop]):
                    return -1
                filled = True
        if column < width:
            spans[row, column, START] = start
            spans[row, column, STOP] = stop
        elif start < stop:  # Spreadsheets leave empty cells after the last column.
            return -1
        column += 1
        if text[at] == _LINE_FEED:
            return at if filled and column >= width else -1
        if text[at] != delimiter:
            return -1
        at += 1


def _closing_quote(text: bytes, at: int) -> int:
    """Return where the quote that was opened before `at` closes, or -1 if not on this line."""
    while text[at] != _LINE_FEED and text[at] != _RETURN:
        if text[at] == _QUOTE:
            if text[at + 1] != _QUOTE:
                return at
            at += 1
        at += 1
    return -1


def _is_padded(cell: bytes) -> bool:
    decoded = cell.decode("utf-8", "replace")
    return decoded != decoded.strip()


def records(data: bytes, spans: Any, names: list[Any]) -> list[dict[Any, str]]:
    """Return a record for each row of `spans`, whose shape is (rows, columns, 2)."""
    found = []
    for row in range(len(spans)):
        record = {}
        for column in range(len(names)):
            record[names[column]] = _cell(data, spans[row, column, START], spans[row, column, STOP])
        found.append(record)
    return found


def distinct(data: bytes, spans: Any, places: Any) -> list[str]:
    """Return the different cells of a column, and put into `places` which of them each row holds."""
    text = data
    size = 2
    while size < 2 * len(spans):
        size *= 2
    # A hash table that is at most half full. A slot has the first row that held a cell.
    slots: Any = np.full(size, -1, np.intp).data
    cells: list[str] = []
    for row in range(len(spans)):
        start, stop = spans[row, START], spans[row, STOP]
        slot = _hash(text, start, stop) & (size - 1)
        while (first := slots[slot]) >= 0:
            if _is_same(text, start, stop, spans[first, START], spans[first, STOP]):
                break
            slot = (slot + 1) & (size - 1)
        if first >= 0:
            places[row] = places[first]
        else:
            slots[slot] = row
            places[row] = len(cells)
            cells.append(_cell(data, start, stop))
    return cells


def _hash(text: bytes, start: int, stop: int) -> int:
    """Return the 32-bit FNV-1a hash, with its high bits folded into the low ones that pick a slot."""
    value = _HASH_START
    for at in range(start, stop):
        value = ((value ^ text[at]) * 16777619) & _LOW_32_BITS
    return value ^ (value >> 16)


def _is_same(text: bytes, start: int, stop: int, other_start: int, other_stop: int) -> bool:
    if stop - start != other_stop - other_start:
        return False
    at = start
    while at < stop and text[at] == text[other_start + at - start]:
        at += 1
    return at == stop


def _cell(data: bytes, start: int, stop: int) -> str:
    cell = data[start:stop].decode("utf-8")
    return cell.replace('""', '"') if '"' in cell else cell


def read_decimals(data: bytes, spans: Any, mark: int, numbers: Any) -> int:
    """Put into `numbers` what float() gives for the usual decimals of a column, and NaN for other cells.

    `mark` is the byte of the decimal mark. Return how many cells were left.
    """
    text = data
    left = 0
    for row in range(len(spans)):
        number = _decimal(text, spans[row, START], spans[row, STOP], mark)
        numbers[row] = number
        if number != number:
            left += 1
    return left


def _decimal(text: bytes, at: int, stop: int, mark: int) -> float:
    if at + 1 < stop and text[at] == _ZERO and _ZERO <= text[at + 1] <= _NINE:
        return _NAN  # It may be a code, such as 007.
    negative = text[at] == _MINUS
    at += negative  # Signs come at random, so a branch here would be mispredicted for every other cell.
    first = at
    digits = 0
    while at < stop and _ZERO <= text[at] <= _NINE:
        digits = digits * 10 + (text[at] - _ZERO)
        at += 1
    count = at - first
    places = 0
    if at < stop and text[at] == mark:
        at += 1
        point = at
        while at < stop and _ZERO <= text[at] <= _NINE:
            digits = digits * 10 + (text[at] - _ZERO)
            at += 1
        places = at - point
        count += places
    if count == 0:
        return _NAN
    while count > _MAX_DIGITS and (text[first] == _ZERO or text[first] == mark):
        if text[first] == _ZERO:  # Leading zeros take up none of the 64 bits.
            count -= 1
        first += 1
    if at < stop:
        exponent = _exponent(text, at, stop)
        if exponent != exponent:
            return _NAN
        places -= int(exponent)
    if count > _MAX_DIGITS or not 0 <= places <= _MAX_POWER:
        return _NAN
    return _quotient(digits, _POWERS[places]) * (1 - 2 * negative)


def _exponent(text: bytes, at: int, stop: int) -> float:
    """Return the value of an exponent as programs write it, such as e-05, or NaN for anything else."""
    if stop - at != len("e-05") or not (text[at] == _LOWER_E or text[at] == _UPPER_E):
        return _NAN
    sign, tens, ones = text[at + 1], text[at + 2], text[at + 3]
    if not (_ZERO <= tens <= _NINE and _ZERO <= ones <= _NINE):
        return _NAN
    size = 10 * (tens - _ZERO) + ones - _ZERO
    if sign == _MINUS:
        return -size
    return size if sign == _PLUS else _NAN


def _quotient(digits: int, power: float) -> float:
    """Return the double nearest to `digits / power`, or NaN if that is too close to call."""
    rounded = float(digits)
    quotient = rounded / power
    if digits <= _MAX_EXACT:
        return quotient  # One division of two exact numbers is correctly rounded.
    # Both what the conversion lost and what the division left over can be had exactly.
    kept = int(rounded)
    lost = float(digits - kept) if digits >= kept else -float(kept - digits)
    product = quotient * power
    remainder = (rounded - product) - _product_error(quotient, power, product)
    correction = (remainder + lost) / power
    # The correction is right to far better than a billionth, so the true value lies between these two.
    one, other = quotient + correction * (1 - 1e-9), quotient + correction * (1 + 1e-9)
    return one if one == other else _NAN


def _product_error(a: float, b: float, product: float) -> float:
    """Return exactly `a * b - product`, by Dekker's splitting of each factor into two halves."""
    a_high, b_high = _high_half(a), _high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _high_half(number: float) -> float:
    scaled = number * 134217729.0  # 2 ** 27 + 1
    return scaled - (scaled - number)


def join(data: bytes, spans: Any, delimiter: int, out: Any) -> int:
    """Write as lines the cells of `spans`, whose shape is (columns, rows, 2). Return how many bytes it took.

    `out` needs room for the cells, and for three more bytes with each.
    """
    text = data
    size = 0
    for row in range(spans.shape[1]):
        for column in range(spans.shape[0]):
            start, stop = spans[column, row, START], spans[column, row, STOP]
            needs_quotes = False
            for at in range(start, stop):
                byte = text[at]
                out[size + at - start] = byte
                if byte in (delimiter, _QUOTE, _LINE_FEED, _RETURN):
                    needs_quotes = True
            if needs_quotes:
                out[size] = _QUOTE
                for at in range(start, stop):
                    out[size + 1 + at - start] = text[at]
                out[size + 1 + stop - start] = _QUOTE
                size += 2
            size += stop - start
            out[size] = delimiter
            size += 1
        out[size - 1] = _LINE_FEED
    return size
