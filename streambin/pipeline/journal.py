"""The rows that a model has been given since its snapshot, which are much cheaper to commit than another one.

They are kept as the model got them, so a replay needs neither the source nor the flags that read it.
"""

import zlib
from typing import Any

import msgpack

from streambin.core.learning import checked_weight
from streambin.core.limits import MAX_SNAPSHOT_BYTES
from streambin.core.values import name_order
from streambin.estimators.discretizer import Discretizer, state_of, view_of
from streambin.estimators.model import Model
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.stand_ins import without_identifiers
from streambin.pipeline.waiting import plain, unpacked
from streambin.snapshots import journal
from streambin.snapshots.packing import require

# At this many times its snapshot, snapshots are a small share of what is written and a replay is still quick.
GROWTH = 16
MAX_BYTES = 16 << 20
_BYTES_A_VALUE = 10
_OF_GROUPS = "groups", "keyless"  # the topics of a model's warnings
_ITEMS_A_STEP = 3  # the key, the label and the row
_KEYS, _LABELS, _ROWS = (slice(first, None, _ITEMS_A_STEP) for first in range(_ITEMS_A_STEP))


class Journal:
    """Extends a `snapshot`, just taken of a pipeline's model with the `notes` of its checkpoint.

    Each commit adds an entry with the pipeline's steps since the last one. Entries are cheap to write but
    must be replayed at a restart, so once they are large, or cannot describe a change, the journal ends, and
    its owner takes another snapshot. A plain pipeline's entries name each feature by its place in the model.
    """

    def __init__(self, snapshot: bytes, pipeline: Pipeline, notes: dict[str, Any]) -> None:
        self._pipeline, self._view = pipeline, view_of(pipeline.discretizer)
        self._data, self._size, self._crc = journal.Chain([snapshot]), len(snapshot), zlib.crc32(snapshot)
        # However many rows wait or groups there are, writing them again costs no more than the journal did.
        most = max(MAX_BYTES, self._size)
        self._limit = min(self._size + min(GROWTH * self._size, most), MAX_SNAPSHOT_BYTES)
        self._places = {name: place for place, name in enumerate(_names_by_place(pipeline.discretizer))}
        self._first_outline, self._rows = self._outline(), self._view.rows
        self._notes = unpacked(msgpack.packb(notes))
        pipeline.steps = []

    def end_if_costly(self) -> None:
        """Stop noting steps once a snapshot would be smaller than their entry."""
        steps = len(self._pipeline.steps or ()) // _ITEMS_A_STEP
        rows = steps if self._pipeline.is_plain else steps // 2  # About half of them are labels.
        if rows * (len(self._places) + 1) * _BYTES_A_VALUE >= self._size:
            self._pipeline.steps = None

    def extend(self, notes: dict[str, Any]) -> journal.Chain | None:
        """Return the whole checkpoint with one more entry, or None if it is time for a snapshot."""
        steps, self._pipeline.steps = self._pipeline.steps, []
        if steps is None or self._outline() != self._first_outline:
            return None
        if self._pipeline.is_plain and self._view.rows != self._rows + len(steps) // _ITEMS_A_STEP:
            return None  # The model has learned elsewhere too.
        notes = unpacked(msgpack.packb(notes))
        change = journal.difference(self._notes, notes)
        if not (steps or change):
            return self._data
        try:
            entry, crc = journal.frame(self._body(steps, change), self._crc)
        except (TypeError, ValueError, OverflowError):  # such as an integer past 64 bits
            return None
        if len(entry) > self._size or len(self._data) + len(entry) > self._limit:
            return None
        self._data, self._crc, self._rows, self._notes = self._data.plus(entry), crc, self._view.rows, notes
        return self._data

    def _body(self, steps: list[Any], change: Any) -> bytes:
        """Pack an entry, which `replay` reads. `change` is that of the checkpoint's notes.

        A plain pipeline's is `[[[x, y], ...], change]`, with a weight after `y` unless it is 1. Any other's
        is `[steps, change, frozen]`.
        """
        view = self._view
        if not self._pipeline.is_plain or view.settings.has_categories:
            steps = steps.copy()
            steps[_ROWS] = [without_identifiers(view, x) if type(x) is dict else x for x in steps[_ROWS]]
        if not self._pipeline.is_plain:
            return bytes(msgpack.packb([steps, change, self._pipeline.frozen], default=plain))
        # What passes through has left its name in the snapshot, and a model takes no more from it.
        places, rows = self._places, zip(steps[_ROWS], steps[_LABELS], strict=True)
        lines = [[{places[name]: x[name] for name in x if name in places}, y] for x, y in rows]
        if any(keys := steps[_KEYS]):
            lines = [line if key is None else [*line, key[1]] for line, key in zip(lines, keys, strict=True)]
        return bytes(msgpack.packb([lines, change], strict_types=True))

    def _outline(self) -> tuple[Any, ...]:
        """Return what must not change while the journal lasts."""
        view = self._view
        if not self._pipeline.is_plain:
            waiting = self._pipeline.waiting
            return view.settings, waiting and waiting.edits
        return list(view.numeric), set(view.text), list(view.classes), view.settings


def replay(model: Model, notes: Any, entries: list[bytes]) -> None:
    """Take the entries' steps, and make the `notes` of the checkpoint what they were after the last."""
    if not notes:
        raise ValueError("only a run's checkpoint can have a journal")
    pipeline = Pipeline.unpack(model, notes)
    pipeline.quiet = True
    names = dict(enumerate(_names_by_place(pipeline.discretizer)))
    rest = {name: kept for name, kept in notes.items() if name not in ("waiting", "scores")}
    # The run that took these steps has spoken of its groups, and whoever loads the model may yet need to.
    warned = state_of(pipeline.discretizer).warned
    warned.update(_OF_GROUPS)
    for entry in entries:
        try:
            lines, change, *frozen = unpacked(entry)
            if not frozen:
                for x, y, *weight in lines:
                    pipeline.learn(
                        {names[place]: value for place, value in dict(x).items()}, y, None, *weight
                    )
            else:
                pipeline.frozen = bool(frozen[0])
                _replay_steps(pipeline, lines)
            rest = dict(journal.patched(rest, change))
        except (LookupError, AttributeError, RecursionError):
            raise ValueError("its journal does not fit it") from None
    warned.difference_update(_OF_GROUPS)
    notes.clear()  # In place, since the model keeps them for its next `save`.
    notes.update(rest | pipeline.pack())


def _replay_steps(pipeline: Pipeline, steps: Any) -> None:
    items, waiting = iter(steps), pipeline.waiting
    for first, y, row in zip(items, items, items, strict=True):
        key, w = (first[0], checked_weight(first[1])) if type(first) is list else (first, 1.0)
        require(key is None or (type(key) is str and waiting is not None), "its journal does not fit it")
        if row is None:
            require(key is not None, "its journal does not fit it")
            pipeline.take_label(key, y)
        elif pipeline.frozen:
            guess, time = row
            pipeline.enter({}, y, key, guess, float(time), w)
        else:
            x = row
            if waiting and type(row) is bytes:
                x = waiting.decode(row)[1]
            pipeline.take_row(x, y, key, w)


def _names_by_place(model: Discretizer) -> list[Any]:
    """Return the features in order, with the identifiers that a model goes on judging, then time and `by`."""
    view = view_of(model)
    features, time = sorted(view.numeric, key=name_order), view.settings.time
    return [*features, *([] if time is None else [time]), *(view.settings.by or ())]
