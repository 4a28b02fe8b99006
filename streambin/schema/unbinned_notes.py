"""Noticing what a user expects to be binned, and is not."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streambin.errors import option
from streambin.schema import columns, complaints, names, numerals
from streambin.schema.kinds import NUMBER, TEXT, holds_a_number, is_real
from streambin.schema.message import MAX_NESTING, Message
from streambin.schema.roles import Roles

ROWS = 100


class UnbinnedNotes:
    """Watches a run's first rows. It gives notes and nothing else, so no checkpoint holds any of it."""

    def __init__(self, roles: Roles, *, is_new_job: bool) -> None:
        self._roles, self._is_new_job = roles, is_new_job
        self._passed: set[Any] = set()
        self.is_on = True
        self._rows = 0
        self._met: dict[Any, None] = {}
        self._binned = False

    def survey(self, fields: Collection[Any], binned: Collection[Any]) -> None:
        self._met |= dict.fromkeys(fields)
        self._binned = bool(binned)

    def note_left_out(self, saved: dict[str, Any]) -> None:
        """Name the features that the last run, which `saved` this, binned and that this one does not."""
        roles, last_read = self._roles, set(columns.named(saved))
        if not roles.frozen and (left_out := [name for name in roles.left_out() if name in last_read]):
            advice = f"{option('features')} brings one back, and streambin edit drops it"
            problem = f"the job leaves out {names.listed(left_out)} from here"
            roles.say(f"{problem}, but their bins stay in the state: {advice}")

    def note_ids(self, messages: Iterable[Message]) -> None:
        """In a job's first run, name the fields that would be features, were they not called id or time."""
        roles = self._roles
        if roles.frozen or roles.options.lists_left_out or not self._is_new_job:
            return
        groups_text = roles.view.settings.usual.categorical
        found: dict[Any, None] = {}
        for message in messages:
            for name in filter(roles.passes_by_name, message.record.keys() - self._passed):
                if groups_text or _is_number(message.record[name], message.cells):
                    found[name] = None
        if found:
            self._passed.update(found)
            advice = (
                f"to bin one, name it in {option('categorical')}, or with the others in {option('features')}"
            )
            roles.say(f"ids and times pass through: {names.listed(sorted(found, key=str))}; {advice}")

    def see(self, message: Message, x: Mapping[Any, Any], grouped: bool) -> None:
        self.note_ids([message])
        self._met |= dict.fromkeys(message.record)
        self._binned = self._binned or grouped or any(map(is_real, x.values()))
        self._rows += 1
        if self._rows == ROWS:
            self.finish()

    def finish(self) -> None:
        """Speak of the rows so far, unless that was done. A short run calls it at its end."""
        if not (self.is_on and self._rows):
            return
        rows = "the first row" if self._rows == 1 else f"the first {self._rows} rows"
        named = self._roles.chosen or self._roles.ruled
        for name in sorted(named.difference(self._met), key=str):
            hint = names.hint(name, self._met.keys() - named)
            where = option("features") if self._roles.chosen else "a rule"
            self._roles.warn(name, f"is in {where}, but not in {rows}{hint}")
        for name in [name for name in self._roles.ignore if name not in self._met]:
            if (other := names.nearest(name, self._met.keys() - self._roles.named, cutoff=0.8)) is not None:
                self._roles.warn(other, f"is not the {names.shown(name)} that {option('ignore')} names")
        if not (self._binned or self._roles.predicts):
            self._roles.say(f"nothing was binned in {rows}: no field that may be binned holds a number")
        self.is_on, self._met = False, {}

    def nested(self, name: Any, value: Any, flattened: bool) -> None:
        if not self._roles.has_warned(name) and holds_a_number(value):
            problem = complaints.nested_numbers(value, flattened)
            self._roles.warn(name, f"{problem}; {option('ignore', [name])} ends this note")

    def unlearned(self, name: Any, value: Any, cells: bool, kind: str) -> None:
        """Take a value of a column that a frozen model lacks."""
        if self.is_on and self._holds_a_feature(name, value, MAX_NESTING):
            self.nested(name, value, False)
        news = kind in (NUMBER, TEXT) and not self._roles.has_warned(name)
        if news and _is_number(value, cells):
            self._roles.warn(name, "is not a numeric feature of the state, so it keeps its raw value")

    def note_awaited(self, numeric: Iterable[Any]) -> None:
        """Name the new numeric columns for which a subscriber's model has no cut points."""
        for name in sorted(filter(self._roles.awaits_bins, numeric), key=str):
            advice = f"{option('ignore', [name])} passes it through"
            self._roles.warn(name, f"has a single bin until a published model has learned it; {advice}")

    def _holds_a_feature(self, name: Any, value: Any, depth: int) -> bool:
        if not (isinstance(value, dict) and depth):
            return False
        inside = ((f"{name}.{key}", item) for key, item in value.items())
        return any(
            self._roles.is_feature(path) or self._holds_a_feature(path, item, depth - 1)
            for path, item in inside
        )


def _is_number(value: Any, cells: bool) -> bool:
    return numerals.is_number(value) if cells else value is not None and is_real(value)
