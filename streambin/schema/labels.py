"""From a value of the target column to a class."""

import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Any

from streambin.errors import log
from streambin.schema import names, numerals
from streambin.schema.columns import Missing

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")
_CACHED = 4096


class Labels:
    """Reads labels so that 1, 1.0 and the cell "1" are one class, whichever format they came in."""

    def __init__(self, missing: Missing, classes: Callable[[], Collection[Any]]) -> None:
        self._missing = missing
        self._classes = classes
        self.declared = False
        """Whether the source lists the classes, so that a word such as NA is one of them."""
        self._known: dict[bool, dict[str, Any]] = {False: {}, True: {}}

    def read(self, value: Any, cells: bool) -> Any:
        if not isinstance(value, str):
            return int(value) if isinstance(value, float) and value.is_integer() else value
        known = self._known[cells]
        if value not in known:
            if len(known) > _CACHED:
                known.clear()
            known[value] = self._read_text(value, cells)
        return known[value]

    def _read_text(self, typed: str, cells: bool) -> Any:
        classes = self._classes()
        text = typed if typed in classes else unicodedata.normalize("NFC", typed.strip())
        if text in classes:
            return text
        if text.casefold() in self._missing.surely:
            return None
        if text.casefold() in numerals.MISSING and not self.declared:
            log.warning("the label %s is read as missing; if it is a class, rename it", names.shown(text))
            return None
        if cells and (integer := _INTEGER.fullmatch(text)):
            return int(integer[1])
        if cells and text.lower() in ("true", "false"):
            return text.lower() == "true"
        for other in names.matches(text, classes)[:1]:
            log.warning("the labels %s and %s count as two classes", names.shown(other), names.shown(text))
        return text
