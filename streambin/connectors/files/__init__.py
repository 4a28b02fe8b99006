"""From a path or "-" to its source or sink."""

import os
from collections.abc import Mapping

from streambin import formats
from streambin.connectors.files.follow import Follower
from streambin.connectors.files.history import HistoryFile
from streambin.connectors.files.sink import Describe, FileSink, StreamSink
from streambin.connectors.files.source import FileSource
from streambin.connectors.protocols import Source, Tabular
from streambin.errors import StreambinError, option
from streambin.formats.layout import Reading

_UNWRITABLE = (".gz", ".bz2", ".xz", ".zst", ".zip", ".xlsx", ".xlsm", ".xls")


def file_source(path: str, reading: Reading, state_path: str | None = None) -> Tabular:
    folder = os.path.dirname(os.path.realpath(state_path)) if state_path else ""
    sheet = "" if reading.sheet is None else f"[{reading.sheet}]"
    if formats.is_parquet(path, reading):
        from streambin.connectors.files.parquet_source import ParquetSource  # It needs an extra.

        return ParquetSource(path, _name(path, state_path), reading, folder)
    return FileSource(path, _name(path, state_path) + sheet, reading, folder)


def followed(source: object, reading: Reading, state_path: str | None, *, stop_at_end: bool) -> Follower:
    """Return a source that follows the file which `source` reads once."""
    if not isinstance(source, FileSource):
        raise StreambinError(
            f"{option('follow')} is for a file: any other source is read for as long as it lasts"
        )
    if os.path.islink(source.path):
        # A link may be turned to another file at each rotation, and must keep its name.
        folder, link = os.path.split(source.path)
        name = os.path.join(_name(folder or ".", state_path), link)
    else:
        name = _name(source.path, state_path)
    return Follower(source.path, name, reading, stop_at_end=stop_at_end)


def file_sink(
    path: str,
    source: Source,
    state_path: str | None = None,
    *,
    describe: Describe | None = None,
    output: str | None = None,
    escape: bool = False,
) -> StreamSink:
    """Return a sink for what comes of `source`. `output` is the file that its rows already go to, if any.

    The caller has had the `guard` check the paths.
    """
    if path == "/dev/stdout":
        path = "-"
    if path.lower().endswith(_UNWRITABLE):
        raise StreambinError(f"cannot write {path}: output is plain CSV, TSV, JSON Lines, ARFF or Parquet")
    follows = isinstance(source, Follower)
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        return StreamSink(path, describe, escape, follows=follows)
    name, durable, tabular = _name(path, state_path), state_path is not None, isinstance(source, Tabular)
    repeats, whole = tabular and source.replays, tabular and output is None
    kind = FileSink
    if formats.format_of(path) == "parquet":
        from streambin.connectors.files.parquet_sink import ParquetSink  # It needs an extra.

        kind = ParquetSink
    return kind(path, name, describe, escape, repeats=repeats, whole=whole, durable=durable, follows=follows)


def history_sink(
    path: str, source: Source, state_path: str | None, others: Mapping[str, str]
) -> HistoryFile | StreamSink:
    """Return where a history goes. `others` has the paths of the run's other sinks, by their roles."""
    if formats.format_of(path) not in (None, "jsonl") or path.lower().endswith(_UNWRITABLE):
        raise StreambinError(f"cannot write {path}: a history is plain JSON Lines, so name a .jsonl file")
    sink = file_sink(path, source, state_path)
    for role, other in others.items():
        if {sink.path, other} <= {"-", "/dev/stdout"}:
            raise StreambinError(f"standard output already takes the {role}: write the history elsewhere")
    return HistoryFile(path) if isinstance(sink, FileSink) else sink


def _name(path: str, state_path: str | None) -> str:
    """Name a file from the state's folder, so that the two can be moved together or used from anywhere."""
    if state_path is None:
        return path
    name = os.path.relpath(os.path.realpath(path), os.path.dirname(os.path.realpath(state_path)))
    return name.encode(errors="backslashreplace").decode()
