"""How a job reads the column that holds its rows' times."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from streambin.core import times
from streambin.errors import BadTimeError, StreambinError, option
from streambin.schema.missing import Missing
from streambin.schema.preview import Preview

_WITNESSES = 3
_SURVEYED_ROWS = 1000
_STRAY_SHARE = 0.25
_WITH_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+\s*")


class TimeColumn:
    """Reads every time of a job by one form (see `core.times`), which a checkpoint keeps.

    The user may give the form. Otherwise the bulk of a file's rows settles it, and on a queue a few rows in
    succession that show the same one. Until then, a time is read only if it can be read in one way.

    Parameters
    ----------
    given
        The option `time_format`.
    saved
        What `state` returned at the last checkpoint.
    """

    def __init__(self, given: str | None, saved: dict[str, Any] | None, missing: Missing) -> None:
        remembered = saved or {}
        self._missing = missing
        self._is_given: bool = remembered.get("given", False)
        self._form: str | None = remembered.get("form")
        self._witnesses: int = remembered.get("witnesses", 0)
        if given is not None:
            self._is_given = True
            self._settle(given)
        self.form = self._form if self._witnesses >= _WITNESSES else None
        """The form, once it is settled."""

    def state(self) -> dict[str, Any] | None:
        if self._form is None:
            return None
        return {"form": self._form, "witnesses": self._witnesses, "given": self._is_given}

    def read(self, value: Any, name: Any, *, decimal_comma: bool = False) -> float:
        """Return a time in seconds, or NaN if it is missing."""
        if self._missing.value(value):
            return float("nan")
        if decimal_comma:
            value = _with_point(value)
        form = self.form
        if form is None and self._form == times.SECONDS and times.needs_form(value):
            form = times.SECONDS  # The second row of a count from 0 may already look like a date.
        try:
            return times.seconds(value, name, form)
        except times.UnclearTimeError as error:
            raise BadTimeError(_with_advice(error)) from None
        except times.UnreadableTimeError as error:
            raise BadTimeError(f"{error}: fix it, or pass {option('time_format')}") from None

    def is_telling(self, value: Any) -> bool:
        """Tell whether a value may help to settle the form, or may be read otherwise after one that does."""
        if self.form is not None:
            return False
        value = _with_point(value)
        return times.form_shown(value) is not None or times.needs_form(value)

    def see(self, value: Any) -> None:
        """Count the time of a row that was taken while the form is not settled."""
        shown = None if self._missing.value(value) else times.form_shown(_with_point(value))
        if shown is None:
            return
        self._witnesses = self._witnesses + 1 if shown == self._form else 1
        self._form = shown
        if self._witnesses >= _WITNESSES:
            self.form = shown

    def survey(self, preview: Preview, name: Any) -> None:
        """Settle the form from a source's rows. One that does not show it is read as the last one was."""
        if self._is_given:
            return
        unclear: list[Any] = []
        for values in self._distinct_values(preview, name):
            if doubt := times.doubt_of_column(values, name):
                raise StreambinError(_with_advice(doubt))
            if form := times.form_of_column(values):
                self._settle(form)
                return
            found = list(filter(times.needs_form, values))
            if not unclear and len(found) <= _STRAY_SHARE * len(values):
                return  # The column needs no form, and a stray value that does is a bad row.
            unclear = found or unclear
        if preview.finished:
            try:
                for value in unclear:
                    self.read(value, name)
            except BadTimeError as error:
                raise StreambinError(str(error)) from None

    def _settle(self, form: str) -> None:
        self.form = self._form = form
        self._witnesses = _WITNESSES

    def _distinct_values(self, preview: Preview, name: Any) -> Iterator[list[Any]]:
        """Yield the distinct times of the first rows, then of as many more, and so on."""
        rows = itertools.chain(preview.sample, preview.later)
        while messages := list(itertools.islice(rows, len(preview.sample) or _SURVEYED_ROWS)):
            values = (message.record.get(name) for message in messages)
            plain = (value for value in values if isinstance(value, str | int | float))
            yield [_with_point(value) for value in dict.fromkeys(plain) if not self._missing.value(value)]


def _with_point(value: Any) -> Any:
    if isinstance(value, str) and _WITH_DECIMAL_COMMA.fullmatch(value):
        return value.replace(",", ".")
    return value


def _with_advice(error: times.UnclearTimeError) -> str:
    return f"{error.cause}: pass {' or '.join(option('time_format', form) for form in error.forms)}"
