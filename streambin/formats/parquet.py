"""Parquet's entry among the codecs. It has no lines: `parquet_reader` gives its rows as columns."""

from streambin.errors import StreambinError
from streambin.formats.file_codec import FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import LineSource


class Parquet(FileCodec):
    name = "parquet"
    extensions = (".parquet", ".pq")
    is_text = False

    def open(self, path: str, reading: Reading, *, quiet: bool = False) -> LineSource:
        raise StreambinError(f"{path} is Parquet, which is not read as lines")
