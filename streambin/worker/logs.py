"""The log on standard error, as text or as one JSON object a line."""

import contextlib
import datetime
import json
import logging
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from streambin.errors import log
from streambin.reports.layout import printable


def facts(event: str, **values: Any) -> dict[str, Any]:
    """Return the `extra` of a log call whose JSON line has fields besides its message."""
    return {"facts": {"event": event, **values}}


def write(line: str) -> None:
    # With nobody listening there is still the run to finish.
    with contextlib.suppress(OSError):
        sys.stderr.write(line + "\n")
        sys.stderr.flush()


class _Handler(logging.Handler):
    def __init__(self, style: str) -> None:
        super().__init__()
        self.style = style

    def emit(self, record: logging.LogRecord) -> None:
        write(_as_json(record) if self.style == "json" else _as_text(record))


def _as_text(record: logging.LogRecord) -> str:
    prefix = "streambin: error: " if record.levelno >= logging.ERROR else "streambin: "
    return printable(prefix + record.getMessage())


def _as_json(record: logging.LogRecord) -> str:
    from streambin.formats import codec  # A command that reads no rows need not wait for the formats.

    time = datetime.datetime.fromtimestamp(record.created, datetime.UTC).isoformat(timespec="milliseconds")
    line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
    return json.dumps(codec.plain(line | getattr(record, "facts", {})))


def is_json() -> bool:
    return any(isinstance(handler, _Handler) and handler.style == "json" for handler in log.handlers)


def switch(style: str) -> None:
    """Print in this style, "text" or "json", until the enclosing `shown` ends."""
    log.handlers = [*(one for one in log.handlers if not isinstance(one, _Handler)), _Handler(style)]
    if style == "json":
        log.propagate = False  # A program's own handler would add lines of text.


@contextlib.contextmanager
def shown(style: str | None) -> Iterator[None]:
    """Print the log, and Python's warnings, one line each. With no `style`, leave them alone."""
    if style is None:
        yield
        return
    before = log.handlers, log.level, log.propagate
    switch(style)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    finally:
        log.handlers, level, log.propagate = before
        log.setLevel(level)
