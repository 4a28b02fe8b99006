"""Bytes to records, and records to bytes. A format is one module and an entry in `FORMATS`."""

import glob
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from streambin.errors import StreambinError, option
from streambin.formats import arff, delimited, excel, json_lines, parquet, writers
from streambin.formats.layout import Layout, Reader, Reading
from streambin.formats.lines import Lines


class Format(NamedTuple):
    extensions: tuple[str, ...]
    writer: type[writers.Writer] | None
    layout: type[Layout] = delimited.Delimited
    lines: Callable[[str, Reading], Reader] | None = None
    """Where a file is not text: gives its rows as lines."""


FORMATS = {
    "csv": Format((".csv",), writers.Writer),
    "tsv": Format((".tsv", ".tab"), writers.TabWriter),
    "jsonl": Format((".jsonl", ".ndjson", ".json"), json_lines.Writer, json_lines.JsonLines),
    "arff": Format((".arff",), arff.Writer, arff.Arff),
    "parquet": Format((".parquet", ".pq"), None, parquet.Rows, parquet.RowLines),
    "xlsx": Format((".xlsx", ".xlsm"), None, excel.Sheet, excel.SheetLines),
}


def format_of(path: str) -> str | None:
    extension = os.path.splitext(path)[1].lower()
    return next((name for name, format in FORMATS.items() if extension in format.extensions), None)


def named(path: str, reading: Reading) -> Format:
    parts = os.path.isdir(path) and any(glob.iglob("**/*.parquet", root_dir=path, recursive=True))
    name = "parquet" if parts else format_of(path.lower().removesuffix(".gz"))
    return FORMATS[reading.format or name or "csv"]


def is_parquet(path: str, reading: Reading) -> bool:
    """Tell whether a path is read as columns, by a source of its own, and never as lines."""
    return named(path, reading) is FORMATS["parquet"]


def lines_of(path: str, reading: Reading, *, quiet: bool = False) -> Reader:
    format = named(path, reading)
    if reading.sheet is not None and format is not FORMATS["xlsx"]:
        raise StreambinError(f"{option('sheet')} is for .xlsx workbooks, and {path} is not named as one")
    if format.lines is None:
        return Lines(path, reading.encoding, quiet=quiet)
    if path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        raise StreambinError("Parquet and workbooks cannot be read from a pipe: give the path of a file")
    return format.lines(path, reading)


def layout_of(path: str, head: list[str], reading: Reading) -> type[Layout]:
    """Go by the user's word, then the extension, then the first lines. Anything may be named .csv."""
    layout = named(path, reading).layout
    if reading.format or layout is not delimited.Delimited:
        return layout
    return next((format.layout for format in FORMATS.values() if format.layout.recognises(head)), layout)


def reading(
    format: Any,
    encoding: Any,
    delimiter: Any,
    header_row: Any,
    columns: Any,
    data_row: Any,
    sheet: Any,
    decimal: Any,
) -> Reading:
    """Return the reading options, or raise ValueError."""
    character = delimited.character(delimiter)
    is_list = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = list(columns) if is_list else None
    for name, value, fits, rule in [
        ("format", format, format in list(FORMATS), f"one of {', '.join(FORMATS)}"),
        ("encoding", encoding, isinstance(encoding, str), "a name such as 'utf-8'"),
        ("delimiter", delimiter, character, "one character, 'tab' or 'space'"),
        ("header_row", header_row, type(header_row) is int and header_row >= 0, "a line number, or 0"),
        ("data_row", data_row, type(data_row) is int and data_row > 0, "a line number"),
        ("sheet", sheet, type(sheet) in (str, int), "a name, or a number from 1"),
        ("columns", columns, is_list and all(isinstance(n, str) for n in names or ()), "a list of names"),
    ]:
        if value is not None and not fits:
            raise ValueError(f"{option(name)} must be {rule}, not {value!r}")
    return Reading(format, encoding, character, header_row, names, data_row, sheet, decimal)
