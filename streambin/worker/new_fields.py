"""Logging the fields that a job begins to use after its first rows, as when one is renamed."""

from typing import Any

from streambin.errors import log
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.pipeline.feed import Feed
from streambin.schema import names
from streambin.worker import logs


class NewFields:
    """Compares the features of the feed's model after each batch with those that it had before."""

    def __init__(self, feed: Feed) -> None:
        self._view, self._text = view_of(feed.discretizer), scored_text(feed.pipeline.model)
        self._binned, self._scored = set(self._view.numeric), set(self._scored_now())
        self._rows = self._view.rows

    def _scored_now(self) -> list[Any]:
        return [] if self._text is None else self._text.names()

    def note(self) -> None:
        view, scored = self._view, set(self._scored_now())
        # A model's first rows bring nothing but new features.
        if self._rows:
            binned = {name for name in view.numeric - self._binned if not view.is_identifier(name)}
            self._log("bin", binned)
            self._log("score", scored - self._scored)
        if view.numeric != self._binned:
            self._binned = set(view.numeric)
        self._scored |= scored
        self._rows = view.rows

    def _log(self, use: str, fields: set[Any]) -> None:
        if not fields:
            return
        listed = sorted(fields, key=str)
        extra = logs.facts("new_fields", fields=listed, learned_rows=self._rows)
        when = f"between {self._rows:,} and {self._view.rows:,} learned rows"
        log.info("%s, the job begins to %s %s", when, use, names.listed(listed), extra=extra)
