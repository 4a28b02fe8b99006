"""A Parquet file, or a folder of them, as lines that each carry a record."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from streambin.errors import StreambinError, needs_extra
from streambin.formats import codec
from streambin.formats.layout import Layout, Reading
from streambin.schema.kinds import NOMINAL
from streambin.schema.message import Message
from streambin.schema.names import shown
from streambin.schema.preview import Preview


class RowLines:
    """The rows of a file, or of a folder's files in the order of their names."""

    is_file, unended = True, False

    def __init__(self, path: str, reading: Reading) -> None:
        with needs_extra("parquet"):
            import pyarrow.dataset as ds

        from streambin.formats import arrow

        self._arrow = arrow
        self.ended = False
        self._path, self._count, self._total = path, 0, 0
        os.stat(path)
        with self._reading():
            # Folders such as year=2024 are columns. A path that is absolute is never taken for a URL.
            found = ds.dataset(os.path.abspath(path), partitioning="hive" if os.path.isdir(path) else None)
            parts = {
                one.path: ds.get_partition_keys(one.partition_expression) for one in found.get_fragments()
            }
            schemas = [found.schema]
            for part in parts:
                with arrow.pq.ParquetFile(part) as file:
                    self._total += file.metadata.num_rows
                    schemas.append(file.schema_arrow)
                own = file.schema_arrow.names
                for name in [name for name in set(own) if own.count(name) > 1]:
                    raise StreambinError(f"{part} has a duplicate column {shown(name)}: rename one")
                if {*own, *parts[part]} != set(found.schema.names):
                    raise StreambinError(f"{part} has other columns than the first file in {path}")
            schema = arrow.pa.unify_schemas(schemas, promote_options="permissive")
        self._batches = (
            arrow.with_keys(batch, parts[part], schema)
            for part in sorted(parts)
            for batch in arrow.batches(part)
        )

    def read(self, wait: float) -> list[str]:
        with self._reading():
            batch = next(self._batches, None)
            rows = [] if batch is None else self._arrow.records(batch)
        self.ended, self._count = batch is None, self._count + len(rows)
        lines: list[str] = []
        for place, record in enumerate(rows):
            line = self._arrow.Row(codec.encode(record, "json").decode() + "\n")
            line.record, line.batch, line.place = record, batch, place
            lines.append(line)
        return lines

    def ready(self, wait: float) -> bool:
        return True

    def share_read(self) -> float | None:
        return self._count / self._total if self._total else None

    def close(self) -> None:
        self._batches.close()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (self._arrow.pa.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = " ".join(str(error).split())[-200:]
            raise StreambinError(f"{self._path} cannot be read as Parquet: {cause}") from None


class Rows(Layout):
    def __init__(self, head: list[Any], reading: Reading) -> None:
        from streambin.formats.arrow import kind_of, narrow_columns

        schema = head[0].batch.schema
        declared = {field.name: kind for field in schema if (kind := kind_of(field.type))}
        # The index of a pandas frame names its rows, and is no feature.
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        declared |= {name: NOMINAL for name in index if isinstance(name, str)}
        self.preview = Preview("csv", schema.names, declared=declared, narrow=narrow_columns(schema))

    @staticmethod
    def rows_start(head: list[str], reading: Reading) -> int | None:
        return 0 if head else None

    def parse(self, lines: list[Any], before: int, final: bool) -> tuple[list[Message], int]:
        numbered = enumerate(lines, before + 1)
        return [Message(line.record, n, False, line, None, line) for n, line in numbered], len(lines)
