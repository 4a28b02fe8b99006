"""From a value of the target column to a class."""

import logging
import re
from collections.abc import Callable, Collection
from typing import Any

from streambin.connectors import names
from streambin.connectors.columns import Missing

log = logging.getLogger("streambin")

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")
_CACHED = 4096


class Labels:
    """Reads labels so that 1, 1.0 and the cell "1" are one class, whichever format they came in."""

    def __init__(self, missing: Missing, classes: Callable[[], Collection[Any]]) -> None:
        self._missing = missing
        self._classes = classes
        self._cells: dict[str, Any] = {}

    def read(self, value: Any, cells: bool) -> Any:
        if cells:
            if value not in self._cells:
                if len(self._cells) > _CACHED:
                    self._cells.clear()
                self._cells[value] = self._read_cell(value.strip())
            return self._cells[value]
        if isinstance(value, float):
            return int(value) if value.is_integer() else value
        return None if isinstance(value, str) and self._missing.label(value) else value

    def _read_cell(self, text: str) -> Any:
        classes = self._classes()
        if text in classes:
            return text
        if self._missing.label(text):
            return None
        if integer := _INTEGER.fullmatch(text):
            return int(integer[1])
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        for other in names.matches(text, classes)[:1]:
            log.warning("the labels %s and %s count as two classes", names.shown(other), names.shown(text))
        return text
