"""The rows of a Parquet file, or of a folder of them."""

from streambin.connectors.files.source import FileSource


class ParquetSource(FileSource):
    pass
