"""Parquet's entry among the formats of lines. It has none: `parquet_reader` gives its rows as columns."""

from typing import NoReturn

from streambin.errors import StreambinError
from streambin.formats.delimited import Delimited
from streambin.formats.layout import Reading

Rows = Delimited


def RowLines(path: str, reading: Reading) -> NoReturn:
    raise StreambinError(f"{path} is Parquet, which is not read as lines")
