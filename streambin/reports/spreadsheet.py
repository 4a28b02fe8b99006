"""The binning table as a file for a spreadsheet. Users' text stays text."""

import csv
import io
import math
from typing import Any

from streambin.errors import StreambinError, needs_extra
from streambin.reports.layout import printable

Rows = list[dict[str, Any]]

_FORMULA = "=", "+", "-", "@"
_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_MAX_CELL, _MAX_ROWS = 32_767, 1_048_575  # Excel's limits


def as_csv(rows: Rows) -> bytes:
    """A CSV file has no types, so an apostrophe guards text that a spreadsheet would take for another."""
    text = io.StringIO()
    lines = [list(rows[0]), *(row.values() for row in rows)]
    csv.writer(text).writerows([_guarded(_cell(value)) for value in line] for line in lines)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel assumes a local code page


def as_xlsx(rows: Rows) -> bytes:
    with needs_extra("excel"):
        import openpyxl

    cells = [list(map(_cell, line)) for line in [list(rows[0]), *(row.values() for row in rows)]]
    if len(rows) > _MAX_ROWS or any(len(str(value)) > _MAX_CELL for line in cells for value in line):
        raise StreambinError(
            "the table has more rows, or a longer group, than a sheet holds: write a .csv file"
        )
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title, sheet.freeze_panes = "bins", "B2"
    for r, line in enumerate(cells, 1):
        for c, (key, value) in enumerate(zip(rows[0], line, strict=True), 1):
            cell = sheet.cell(r, c, value)
            if isinstance(value, str):
                # The prefix keeps it text when someone edits the cell.
                cell.data_type, cell.quotePrefix = "s", True
            elif key in ("share", "event_rate", "variance_explained"):
                cell.number_format = "0.0%"
    for cell, column in zip(sheet[1], zip(*cells, strict=True), strict=True):
        cell.font = openpyxl.styles.Font(bold=True)
        widest = max(len(value) for value in column if isinstance(value, str))
        sheet.column_dimensions[cell.column_letter].width = min(max(widest + 2, 10), 50)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def _cell(value: Any) -> Any:
    """A sheet holds no control character, NaN or infinity, and no more than 15 digits of a whole number."""
    if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**15):
        return printable(value) or None
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _guarded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    bare = value.strip()
    # Numbers, dates and times start with a digit or a sign, or else are a month and a number.
    dated = bare[:3].lower() in _MONTHS and bare[-1:].isdigit()
    typed = bare.lstrip("$€£.,")[:1].isdigit() or bare.lower() in ("true", "false") or dated
    return f"'{value}" if typed or bare.startswith((*_FORMULA, "'", "#")) else value
