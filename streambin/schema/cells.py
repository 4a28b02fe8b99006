"""The loop over the values of a row. It takes the plain ones, and leaves the rest to the `Reader`."""

import math
from typing import Any

import numpy as np

try:
    import cython
except ImportError:
    from streambin.core import uncompiled as cython

LONGEST_KEY = 40  # A longer key is kept as its hash, to bound the memory of a waiting row.


def take_numbers(
    record: dict[Any, Any], numeric: set[Any], cells: bool, mark: str, x: dict[Any, Any]
) -> list[Any]:
    """Put into `x` the plain numbers of the `numeric` columns, and return the names of the other fields.

    `mark` is the decimal mark of cells, or empty when it is not known yet.
    """
    rest = []
    if not cells:
        x.update(record)  # Taking from a copy is quicker than filling a new dict.
        for name, value in record.items():
            if not ((type(value) is float or type(value) is int) and name in numeric):
                rest.append(name)
                del x[name]
        return rest
    for name, value in record.items():
        number = _plain_number(value, mark) if name in numeric else None
        if number is None:
            rest.append(name)
        else:
            x[name] = number
    return rest


def is_tidy_key(value: Any) -> bool:
    """Tell whether a value is short ASCII text with no space or decimal mark, which is a key as it stands."""
    if type(value) is not str or not 0 < len(value) <= LONGEST_KEY:
        return False
    text: str = value
    for character in text:  # noqa: SIM110 (a generator is slow even when compiled)
        if not 32 < ord(character) < 127 or character in ".,":
            return False
    return True


def numbers_of(cells: list[str], mark: str) -> Any:
    """Return an array of the cells that `take_numbers` would take, with NaN for the others."""
    numbers = np.empty(len(cells))
    out: Any = numbers.data
    for row in range(len(cells)):
        number = _plain_number(cells[row], mark)
        out[row] = math.nan if number is None else number
    return numbers


def _plain_number(cell: str, mark: str) -> Any:
    if _has_leading_zero(cell):  # It may be a code, such as 007.
        return None
    # A loop over characters beats float() only once it is compiled.
    number = short_decimal(cell, mark) if cython.compiled else None
    return _any_decimal(cell, mark) if number is None else number


def short_decimal(cell: str, mark: str) -> float | None:
    """Return what float() would for a sign, up to 15 digits and a mark; None for anything else.

    The digits and the power of ten are both exact as floats, so their quotient is correctly rounded.
    """
    if len(cell) > 17 or not mark:
        return None
    point = mark[0]
    digits = 0.0
    scale = 1.0
    count = 0
    negative = fraction = False
    for character in cell:
        code = ord(character)
        if 48 <= code <= 57:
            digits = digits * 10 + (code - 48)
            count += 1
            if fraction:
                scale *= 10
        elif character == point and not fraction:
            fraction = True
        elif character == "-" and not (count or fraction or negative):
            negative = True
        else:
            return None
    if not 0 < count <= 15:
        return None
    return -digits / scale if negative else digits / scale


def _any_decimal(cell: str, mark: str) -> float | None:
    # float() also takes 1_000, which in a file is text.
    if "_" in cell or (mark != "." and "." in cell):
        return None
    try:
        return float(cell.replace(",", ".") if mark == "," else cell)
    except ValueError:
        return None


def _has_leading_zero(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == "0" and 48 <= ord(cell[1]) <= 57
