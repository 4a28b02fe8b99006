"""The log on standard error, as text or as one JSON object a line."""

import contextlib
import datetime
import json
import logging
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from streambin.errors import log, option
from streambin.formats import codec
from streambin.reports.layout import printable

FORMATS = "text", "json"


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
        if self.style == "text":
            write(
                printable(f"streambin: {'error: ' * (record.levelno >= logging.ERROR)}{record.getMessage()}")
            )
            return
        time = datetime.datetime.fromtimestamp(record.created, datetime.UTC).isoformat(
            timespec="milliseconds"
        )
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        write(json.dumps(codec.plain(line | getattr(record, "facts", {}))))


def is_json() -> bool:
    return any(isinstance(handler, _Handler) and handler.style == "json" for handler in log.handlers)


@contextlib.contextmanager
def shown(style: str | None) -> Iterator[None]:
    """Print the log, and Python's warnings, one line each. With no `style`, leave them alone."""
    if style is None:
        yield
        return
    if style not in FORMATS:
        raise ValueError(f"{option('log_format')} must be 'text' or 'json', not {style!r}")
    before = log.handlers, log.level, log.propagate
    log.handlers = [*(one for one in log.handlers if not isinstance(one, _Handler)), _Handler(style)]
    log.propagate = log.propagate and style == "text"  # A program's own handler would add lines of text.
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    finally:
        log.handlers, level, log.propagate = before
        log.setLevel(level)
