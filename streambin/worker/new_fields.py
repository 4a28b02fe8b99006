"""Logging the fields that a job begins to use after its first rows, and groups that find no room."""

from typing import Any

from streambin.errors import log, option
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
        self._past_limit: int | None = self._view.rows_past_limit  # None once the log has spoken of those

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
        if self._past_limit is not None and view.rows_past_limit > self._past_limit:
            self._past_limit = None
            self._log_full()

    def _log_full(self) -> None:
        groups = self._view.n_groups
        if groups >= self._view.settings.max_groups:
            limit, cure = f"as many as {option('max_groups')} allows", "raise that limit"
        else:
            limit, cure = "and their features fill the memory that groups may have", "bin fewer features"
        problem = f"the model has {groups:,} groups, {limit}, so the rows of new ones get the pooled bins"
        extra = logs.facts("groups_full", groups=groups)
        log.warning("%s: %s, or drop groups with streambin edit", problem, cure, extra=extra)

    def _log(self, use: str, fields: set[Any]) -> None:
        if not fields:
            return
        listed = sorted(fields, key=str)
        extra = logs.facts("new_fields", fields=listed, learned_rows=self._rows)
        when = f"between {self._rows:,} and {self._view.rows:,} learned rows"
        log.info("%s, the job begins to %s %s", when, use, names.listed(listed), extra=extra)
