"""Bytes to records, and records to bytes. A file's format is one `FileCodec`, listed in `FORMATS`."""

import glob
import os
from collections.abc import Iterable
from typing import Any

from streambin.errors import StreambinError, option
from streambin.formats import arff, delimited, excel, json_lines, parquet
from streambin.formats.file_codec import FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import LineSource

FORMATS: dict[str, FileCodec] = {
    codec.name: codec
    for codec in (
        delimited.Csv(),
        delimited.Tsv(),
        json_lines.JsonLines(),
        arff.Arff(),
        parquet.Parquet(),
        excel.Workbook(),
    )
}


def format_of(path: str) -> str | None:
    """Return the name of the format that a path's extension stands for."""
    extension = os.path.splitext(path)[1].lower()
    return next((name for name, codec in FORMATS.items() if extension in codec.extensions), None)


def codec_of(path: str, reading: Reading, head: list[str] | None = None) -> FileCodec:
    """Return a file's codec, by the user's word, then its extension, then its first lines if given."""
    if reading.format:
        return FORMATS[reading.format]
    if os.path.isdir(path) and any(glob.iglob("**/*.parquet", root_dir=path, recursive=True)):
        return FORMATS["parquet"]
    name = format_of(path.lower().removesuffix(".gz")) or "csv"
    if head and name in ("csv", "tsv"):  # Anything may be named .csv.
        for codec in FORMATS.values():
            if codec.recognises(head):
                return codec
    return FORMATS[name]


def is_parquet(path: str, reading: Reading) -> bool:
    """Tell whether a path is read as columns, by a source of its own, and never as lines."""
    return codec_of(path, reading).name == "parquet"


def lines_of(path: str, reading: Reading, *, quiet: bool = False) -> LineSource:
    """Open a file's lines. A second reader of the same file is `quiet`, so that no note is given twice."""
    codec = codec_of(path, reading)
    if reading.sheet is not None and codec.name != "xlsx":
        raise StreambinError(f"{option('sheet')} is for .xlsx workbooks, and {path} is not named as one")
    is_pipe = path == "-" or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)))
    if is_pipe and not codec.is_text:
        raise StreambinError("Parquet and workbooks cannot be read from a pipe: give the path of a file")
    return codec.open(path, reading, quiet=quiet)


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
