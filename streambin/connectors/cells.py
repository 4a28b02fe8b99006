# cython: annotation_typing=False
"""The loop over the values of a row. It takes the plain ones, and leaves the rest to `Fields`."""

from typing import Any


def take_numbers(
    record: dict[Any, Any], numeric: set[Any], cells: bool, mark: str, x: dict[Any, Any]
) -> list[Any]:
    """Put into `x` the plain numbers of the `numeric` columns, and return the names of the other fields.

    `mark` is the decimal mark of cells, or empty when it is not known yet.
    """
    rest = []
    point = mark == "."
    comma = mark == ","
    for name, value in record.items():
        if name not in numeric:
            rest.append(name)
        elif not cells:
            if type(value) is float or type(value) is int:
                x[name] = value
            else:
                rest.append(name)
        else:
            cell = value
            # float() also takes 1_000 and 007, which in a file are text.
            if "_" in cell or (not point and "." in cell) or _has_leading_zero(cell):
                rest.append(name)
                continue
            if comma:
                cell = cell.replace(",", ".")
            try:
                x[name] = float(cell)
            except ValueError:
                rest.append(name)
    return rest


def _has_leading_zero(cell: str) -> bool:
    if len(cell) < 2 or cell[0] != "0":
        return False
    second = cell[1]
    return second >= "0" and second <= "9"
