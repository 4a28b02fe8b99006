"""Bytes to records, and records to bytes. A format is one module and an entry in `FORMATS`."""

import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from streambin.errors import option
from streambin.formats import arff, delimited, json_lines, writers
from streambin.formats.layout import Layout, Reading


class Format(NamedTuple):
    extensions: tuple[str, ...]
    writer: type[writers.Writer]
    layout: type[Layout] = delimited.Delimited
    rows: Callable[[str, Reading], Iterable[dict[Any, Any]]] | None = None
    """In place of a layout, where a file is not lines of text: gives the records at a path."""


FORMATS = {
    "csv": Format((".csv",), writers.Writer),
    "tsv": Format((".tsv", ".tab"), writers.TabWriter),
    "jsonl": Format((".jsonl", ".ndjson", ".json"), json_lines.Writer, json_lines.JsonLines),
    "arff": Format((".arff",), arff.Writer, arff.Arff),
}


def format_of(path: str) -> str | None:
    extension = os.path.splitext(path)[1].lower()
    return next((name for name, format in FORMATS.items() if extension in format.extensions), None)


def named(path: str, reading: Reading) -> Format:
    return FORMATS[reading.format or format_of(path.lower().removesuffix(".gz")) or "csv"]


def layout_of(path: str, head: list[str], reading: Reading) -> type[Layout]:
    """Go by the user's word, then the extension, then the first lines. Anything may be named .csv."""
    layout = named(path, reading).layout
    if reading.format or layout is not delimited.Delimited:
        return layout
    return next((format.layout for format in FORMATS.values() if format.layout.recognises(head)), layout)


def reading(
    format: Any, encoding: Any, delimiter: Any, header_row: Any, columns: Any, data_row: Any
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
        ("columns", columns, is_list and all(isinstance(n, str) for n in names or ()), "a list of names"),
    ]:
        if value is not None and not fits:
            raise ValueError(f"{option(name)} must be {rule}, not {value!r}")
    return Reading(format, encoding, character, header_row, names, data_row)
