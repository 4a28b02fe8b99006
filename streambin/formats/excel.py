"""A sheet of a workbook as the lines of a CSV file, so that one rule finds the header and the types."""

import contextlib
import csv
import datetime
import functools
import io
import itertools
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from streambin.errors import StreambinError, needs_extra, option
from streambin.formats import header, workbook_archive
from streambin.formats.delimited import Csv, DelimitedDecoder
from streambin.formats.file_codec import Decoder
from streambin.formats.layout import Reading
from streambin.formats.lines import LineSource
from streambin.schema import names
from streambin.schema.numerals import Notation, is_number

_BATCH = 1000
_MAX_NOTES = 20
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
_STAND_INS = 0, datetime.time(), datetime.timedelta()
"""What XlsxWriter and its like store for a formula that they cannot calculate: 0, in the cell's format."""


class Workbook(Csv):
    name = "xlsx"
    extensions = (".xlsx", ".xlsm")
    is_text = False

    def open(self, path: str, reading: Reading, *, quiet: bool = False) -> LineSource:
        return SheetLines(path, reading)

    def decoder(self, head: list[str], reading: Reading) -> Decoder:
        return DelimitedDecoder(head, reading, ",")


class SheetLines:
    """One line for each row, so that a row has the number that the spreadsheet shows."""

    is_file, unended = True, False

    def __init__(self, path: str, reading: Reading) -> None:
        with needs_extra("excel"):
            import openpyxl

        self.ended = False
        self._path, self._count = path, 0
        self._formulas: Iterator[tuple[int, Any]] | None = None
        self._calculated: set[int] = set()  # the columns in which a formula is known to have a result
        with contextlib.ExitStack() as opened:
            file: IO[bytes] = opened.enter_context(open(path, "rb"))
            if file.read(4) == _OLD_OR_LOCKED:
                raise StreambinError(
                    f"{path} is an .xls workbook, or has a password: save it as .xlsx without one, or as CSV"
                )
            with self._reading():
                archive = zipfile.ZipFile(file)
                self._awaits_calculation = workbook_archive.awaits_calculation(archive)
                if workbook_archive.is_strict(archive):
                    file = opened.enter_context(tempfile.TemporaryFile())
                    workbook_archive.copy_as_usual(archive, file)
                self._load = functools.partial(openpyxl.load_workbook, file, read_only=True, keep_links=False)
                self._sheet = _choose(self._load(data_only=True).worksheets, reading.sheet, path)
                self._total = self._sheet.max_row
                rows = itertools.starmap(self._values, enumerate(_rows(self._sheet)))
                head = list(itertools.islice(rows, _BATCH))
            self._opened = opened.pop_all()
        self._rows = itertools.chain(head, rows)
        filled = {j for row in head for j, value in enumerate(row) if value is not None}
        # The table may have empty columns on either side.
        self._left, self._right = min(filled, default=0), max(filled, default=0) + 1
        # Where a point separates thousands in the cells of text, a true 1.234 must not be read as they are.
        texts = (value for row in head for value in row if isinstance(value, str))
        notation = Notation.given(reading.decimal).after(texts)
        self._mark = "."
        if notation.grouped and notation.mark:
            self._mark = notation.mark

    def read(self, wait: float) -> list[str]:
        with self._reading():
            rows = list(itertools.islice(self._rows, _BATCH))
        self.ended, self._count = len(rows) < _BATCH, self._count + len(rows)
        return list(map(self._line, rows))

    def ready(self, wait: float) -> bool:
        return True

    def can_read_ahead(self) -> bool:
        return False  # A read is slow, and gives rows enough.

    def share_read(self) -> float | None:
        return min(1.0, self._count / self._total) if self._total else None

    def close(self) -> None:
        self._opened.close()

    def _values(self, index: int, row: Any) -> list[Any]:
        """Return the values of the row at `index`."""
        self._check_formulas(index, row)
        values = [cell.value for cell in row]
        for j, cell in enumerate(row):
            if type(values[j]) is int and set(cell.number_format) == {"0"}:  # such as postal codes
                values[j] = str(values[j]).zfill(len(cell.number_format))
        return values

    def _check_formulas(self, index: int, row: Any) -> None:
        """Refuse a formula that was never calculated, which would pass for a missing value or for 0."""
        # A cell that is stored with no value has only a style, or such a formula.
        doubted = [
            cell for cell in row if cell.value is None and cell.data_type == "n" and hasattr(cell, "row")
        ]
        if self._awaits_calculation:
            doubted += [cell for cell in row if _is_stand_in(cell) and cell.column not in self._calculated]
        if not doubted:
            return
        self._formulas = self._formulas or enumerate(_rows(self._load()[self._sheet.title]))
        written = next(cells for i, cells in self._formulas if i == index)
        for cell in doubted:
            if written[cell.column - 1].data_type != "f":
                continue
            if cell.value is None or not self._has_a_result(cell.column):
                raise StreambinError(
                    f"{self._path}: the formula in {cell.coordinate} was never calculated: open the workbook"
                    " in a spreadsheet, calculate it (in LibreOffice with Ctrl+Shift+F9) and save it"
                )
            self._calculated.add(cell.column)

    def _has_a_result(self, column: int) -> bool:
        """Tell whether a column has a formula whose value is no stand-in, so that its zeros are true too."""
        sheets = (self._load(data_only=values)[self._sheet.title] for values in (True, False))
        pairs = zip(*(_rows(sheet, column) for sheet in sheets), strict=True)
        return any(
            written.data_type == "f" and cell.value is not None and not _is_stand_in(cell)
            for (cell,), (written,) in pairs
        )

    def _line(self, row: list[Any]) -> str:
        cells = [_text(value, self._mark) for value in row]
        # The margins go. A row that reaches into them keeps its length, and is refused for it.
        if not any(cells[: self._left]):
            cells = cells[self._left : header.span(cells)]
            cells += [""] * (self._right - self._left - len(cells))
        else:
            cells += [""] * (self._right - len(cells)) + ["?"]
        text = io.StringIO()
        csv.writer(text).writerow(cells)
        return text.getvalue()[:-2] + "\n"

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about what it would lose in saving
            try:
                yield
            except StreambinError:
                raise
            except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
                cause = str(error).partition("\n")[0][:200]
                raise StreambinError(f"{self._path} is damaged, or is no .xlsx workbook: {cause}") from None


def _rows(sheet: Any, column: int | None = None) -> Any:
    sheet.reset_dimensions()  # Some programs state them wrongly, which would lose rows.
    return sheet.iter_rows(min_col=column, max_col=column)


def _is_stand_in(cell: Any) -> bool:
    return cell.value in _STAND_INS and cell.value is not False


def _choose(sheets: list[Any], wanted: str | int | None, path: str) -> Any:
    if not sheets:
        raise StreambinError(f"{path} has no sheet of cells")
    titles = [sheet.title for sheet in sheets]
    if wanted is None:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        filled = [sheet for sheet in shown if len(shown) == 1 or _has_values(sheet)] or shown[:1]
        if len(filled) > 1:
            filled = [sheet for sheet in filled if not _holds_notes(sheet)]
        if len(filled) == 1:
            return filled[0]
        problem = "has several sheets"
    elif isinstance(wanted, str) and (found := names.matches(wanted, titles)):
        return sheets[titles.index(found[0])]
    elif str(wanted) in (numbers := [str(n) for n in range(1, len(sheets) + 1)]):
        return sheets[numbers.index(str(wanted))]
    else:
        problem = f"has no sheet {wanted!r}"
    raise StreambinError(
        f"{path} {problem}: pass {option('sheet')} with one of {names.listed(titles)}, or its number from 1"
    )


def _has_values(sheet: Any) -> bool:
    return any(cell.value is not None for row in _rows(sheet) for cell in row)


def _holds_notes(sheet: Any) -> bool:
    """Tell whether a sheet is a few lines of words, one cell to a line, as a "Read me" is."""
    rows = ([cell.value for cell in row if cell.value is not None] for row in _rows(sheet))
    lines = list(itertools.islice(filter(None, rows), _MAX_NOTES + 1))
    cells = list(itertools.chain.from_iterable(lines))
    are_words = all(isinstance(cell, str) and not is_number(cell) for cell in cells)
    return are_words and len(cells) == len(lines) <= _MAX_NOTES


def _text(value: Any, mark: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return repr(value).removesuffix(".0").replace(".", mark)
        case datetime.datetime() if value.time() == datetime.time():  # A sheet has no type for a date alone.
            return str(value.date())
    return str(value)
