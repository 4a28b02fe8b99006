"""From a path, "-" or "river:NAME" to its source or sink."""

import os
import stat
import weakref
from typing import Any

from streambin.connectors.datasets import DatasetSource
from streambin.connectors.files.sink import FileSink, StreamSink
from streambin.connectors.files.source import FileSource, format_of
from streambin.connectors.protocols import Sink, Source
from streambin.errors import StreambinError
from streambin.formats.writers import Table
from streambin.schema.fields import Fields
from streambin.snapshots.state_file import FileStore

__all__ = ["FileStore", "file_sink", "file_source"]

_UNWRITABLE = (".gz", ".bz2", ".xz", ".zst", ".zip", ".parquet", ".xlsx", ".xls")
_outputs: weakref.WeakKeyDictionary[Table, str] = weakref.WeakKeyDictionary()


def file_source(spec: str, *, fields: Fields, state_path: str | None = None, **reading: Any) -> Table:
    """Return the source for `spec`. `reading` are the keyword arguments of `FileSource`."""
    if spec.lower().startswith("river:"):
        return DatasetSource(spec[len("river:") :], fields)
    return FileSource(spec, _name(spec, state_path), fields, **reading)


def file_sink(spec: str | None, *, source: Source, state_path: str | None = None) -> Sink:
    """Return the sink for `spec`. A source's first sink takes its rows, and a second one its rejects."""
    path = "-" if spec in (None, "/dev/stdout") else str(spec)
    table = source if isinstance(source, Table) else None
    taken = {"the state": state_path, "the output": _outputs.get(table) if table else None}
    if isinstance(source, FileSource) and _is_same(path, 0 if source.path == "-" else source.path):
        raise StreambinError(f"{source.name} is both the source and the output")
    for role, other in taken.items():
        if other not in (None, "-") and _is_same(path, str(other)):
            raise StreambinError(f"{path} is already {role} file")
    if path.lower().endswith(_UNWRITABLE):
        raise StreambinError(f"cannot write {path}: output is plain CSV, TSV, JSON Lines or ARFF")
    repeats = table is not None and table.replays
    if table is not None and table in _outputs:
        table = None
    elif table is not None:
        _outputs[table] = path
    if path == "-":
        return StreamSink(path, "standard output", None, table)
    if os.path.exists(path) and not os.path.isfile(path):
        return StreamSink(path, path, format_of(path), table)
    name = _name(path, state_path)
    return FileSink(path, name, format_of(path), table, repeats=repeats, durable=state_path is not None)


def _name(path: str, state_path: str | None) -> str:
    """Name a file from the state's folder, so that the two can be moved together or used from anywhere."""
    if state_path is None:
        return path
    name = os.path.relpath(os.path.realpath(path), os.path.dirname(os.path.realpath(state_path)))
    return name.encode(errors="backslashreplace").decode()


def _is_same(output: str, other: str | int) -> bool:
    try:
        status = os.stat(1 if output == "-" else output)
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(other))
    except OSError:
        return isinstance(other, str) and os.path.realpath(output) == os.path.realpath(other)
